"""Run every benchmark, or the named ones, and print the table of docs/benchmarks.md."""

import argparse
import importlib
import os
import sys
from pathlib import Path

# `hidden_cameras` draws with MuJoCo's own renderer, which chooses its backend as MuJoCo is first imported.
os.environ.setdefault("MUJOCO_GL", "egl")

from benchmarks.rows import Row
from simreal_ros.graph.isolation import private_domain

_VERDICTS = {True: "yes", False: "**no**", None: ""}


def names() -> list[str]:
    sources = sorted(Path(__file__).parent.glob("[!_]*.py"))
    return [source.stem for source in sources if "\ndef run(" in source.read_text()]


def main() -> int:
    parser = argparse.ArgumentParser(prog="./run benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(names())}")
    parser.add_argument("--quick", action="store_true", help="small sizes, to check that they run")
    args = parser.parse_args()
    if unknown := set(args.names) - set(names()):
        parser.error(f"no benchmark named {', '.join(sorted(unknown))}; choose from {', '.join(names())}")
    print("| Benchmark | Measure | Result | Target | Met |\n|---|---|---|---|---|", flush=True)
    rows: list[Row] = []
    for name in args.names or names():
        for row in importlib.import_module(f"benchmarks.{name}").run(quick=args.quick):
            rows.append(row)
            print(
                f"| `{name}` | {row.measure} | {row.result} | {row.target} | {_VERDICTS[row.met]} |",
                flush=True,
            )
    return 1 if any(row.met is not None and not row.met for row in rows) else 0


if __name__ == "__main__":
    with private_domain():
        sys.exit(main())
