"""Compare two panels seed by seed, and exit with 1 if the new one has lost a skill.

Policies are paired by name. Where each panel has one policy that the other lacks, those two are paired.
The exit code is 0 without a regression, 1 with one, and 2 for panels that cannot be compared.

Example:
  simreal compare runs/release runs/candidate
  simreal compare runs/panel runs/panel --old-policy old.yaml --new-policy new.yaml --margin 0.1 --strict
"""

import argparse
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from simreal_ros.cli._output import add_json_argument, emit, format_table

if TYPE_CHECKING:
    from simreal_ros.panels.regression import Comparison

REGRESSED = 1
_MOST_SEEDS_LISTED = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", type=Path, metavar="OLD_PANEL")
    parser.add_argument("new", type=Path, metavar="NEW_PANEL")
    parser.add_argument("--old-policy", metavar="NAME", help="the policy of the old panel to compare")
    parser.add_argument("--new-policy", metavar="NAME", help="the policy of the new panel to compare")
    parser.add_argument(
        "--margin", type=float, default=0.05, help="a fall in score that is tolerated (default: 0.05)"
    )
    parser.add_argument("--alpha", type=float, default=0.05, help="the risk of a false alarm (default: 0.05)")
    parser.add_argument(
        "--strict", action="store_true", help="also fail unless a fall beyond the margin is ruled out"
    )
    add_json_argument(parser)


def run(args: argparse.Namespace) -> int:
    from simreal_ros.panels.folder import Panel
    from simreal_ros.panels.regression import compare_panels

    old, new = (Panel(path.parent if path.is_file() else path) for path in (args.old, args.new))
    found = compare_panels(
        old, new, old_policy=args.old_policy, new_policy=args.new_policy, margin=args.margin, alpha=args.alpha
    )
    regressed = any(one.regressed for one in found)
    passed = not regressed and (not args.strict or all(one.cleared for one in found))
    paired = {name for one in found for name in (one.old_policy, one.new_policy)}
    unpaired = [name for name in {**old.policies, **new.policies} if name not in paired]
    result = {
        "task": new.plan.task_name,
        "regressed": regressed,
        "passed": passed,
        "alpha": args.alpha,
        "margin": args.margin,
        "comparisons": [{**asdict(one), "regressed": one.regressed} for one in found],
        "not_compared": unpaired,
    }
    lines = [*map(_describe, found), *[f"Not compared: {', '.join(unpaired)}."] * bool(unpaired)]
    emit(args, result, "\n\n".join([*lines, _conclusion(regressed, passed, args.margin)]))
    return 0 if passed else REGRESSED


def _describe(one: "Comparison") -> str:
    rows = [
        (
            name,
            c.seeds,
            f"{c.old:.3f}",
            f"{c.new:.3f}",
            f"{c.change:+.3f}",
            f"{c.low:+.3f}",
            f"{c.p_value:.4f}",
            "REGRESSED" * c.regressed,
        )
        for name, c in one.changes.items()
    ]
    lines = [
        f"{one.old_policy} -> {one.new_policy}, in simulation",
        format_table(("", "seeds", "old", "new", "change", "at worst", "p", ""), rows),
    ]
    for label, seeds in (("No longer succeeds", one.lost_seeds), ("Now succeeds", one.gained_seeds)):
        if seeds:
            listed = ", ".join(map(str, seeds[:_MOST_SEEDS_LISTED])) + ", ..." * (
                len(seeds) > _MOST_SEEDS_LISTED
            )
            lines.append(f"{label} on {len(seeds)} seed{'s' * (len(seeds) > 1)}: {listed}")
    return "\n".join(lines)


def _conclusion(regressed: bool, passed: bool, margin: float) -> str:
    if regressed:
        return "The new panel has regressed. `simreal episode` shows what happens on a seed."
    if passed:
        return "No regression was found. A fall as large as 'at worst' is not ruled out."
    return f"A fall of more than {margin:g} is not ruled out. More seeds tighten the bound."
