"""Score recorded episodes on a task, from the object's poses in their bags.

Each score is stored beside its bag, where `simreal export --successful-only` finds it. A success or failure
that a person marked still counts there. Both sides of a paired recording are scored.

Example:
  simreal score recordings --task pick_place
  simreal score recordings --task my_task.yaml --out scores.csv
"""

import argparse
from dataclasses import asdict
from pathlib import Path

from simreal_ros.cli._flags import add_source_arguments, check_output, read_source
from simreal_ros.cli._output import add_json_argument, emit
from simreal_ros.panels.recorded import add_rows, read_rows, score_again
from simreal_ros.report.recorded import as_text
from simreal_ros.tasks import TASK_HELP


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="a recording or a rosbag2")
    parser.add_argument("--task", help=f"{TASK_HELP} (default: the recording's, if it is built in)")
    parser.add_argument("--out", type=Path, metavar="F.csv", help="also write a table for `simreal verdict`")
    add_json_argument(parser)
    add_source_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if args.out:
        check_output(args.out, args.source)
        read_rows(args.out)  # Refuses another table, before any work.
    entries = score_again(read_source(args.source, args), args.task)
    if args.out:
        add_rows(args.out, entries)
    result = {"episodes": [asdict(entry) for entry in entries], "scores": args.out}
    emit(args, result, *as_text(entries), f"Wrote {args.out}." if args.out else "")
