"""Say what a budget of real trials can tell apart, or how many trials an interval of a wanted width takes.

--budget is about a race, as `simreal trials --budget` runs it. --width is about a plan of fixed size.
The width is from the low end to the high end, on a score in 0..1. How much the twin helps depends on its
correlation with the arm, start by start, which `simreal verdict` measures after a few trials.

Example:
  simreal plan --budget 60 --policies 3 --score success
  simreal plan --width 0.2
  simreal plan --width 0.15 --policies 3 --correlation 0.8 --like runs/panel
"""

import argparse
from pathlib import Path

from simreal_ros.cli._output import add_json_argument, emit
from simreal_ros.panels.scores import SCORES
from simreal_ros.report.planning import as_text, race_as_text
from simreal_ros.verdict.planning import budget_trials, race_outlook


def add_arguments(parser: argparse.ArgumentParser) -> None:
    wanted = parser.add_mutually_exclusive_group(required=True)
    wanted.add_argument("--budget", type=int, metavar="N", help="the most trials in all, such as 60")
    wanted.add_argument("--width", type=float, help="of each policy's interval, such as 0.2")
    parser.add_argument(
        "--policies", type=int, help="how many there are (default: 3 for --budget, 1 for --width)"
    )
    parser.add_argument(
        "--correlation",
        type=float,
        help="between twin and arm (default: 0.7 for --budget, a range for --width)",
    )
    parser.add_argument("--alpha", type=float, default=0.05, help="over all claims together (default: 0.05)")
    parser.add_argument("--score", choices=SCORES, default="progress")
    parser.add_argument(
        "--like",
        type=Path,
        metavar="SCORES",
        help="a panel folder or CSV: expect scores to spread like its most variable policy's "
        "(default: progress spread evenly, or success half the time)",
    )
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    assumed = (args.correlation, args.alpha, args.score, args.like)
    if args.budget is None:
        needed = budget_trials(args.width, 1 if args.policies is None else args.policies, *assumed)
        emit(args, needed, *as_text(needed))
    else:
        outlook = race_outlook(args.budget, 3 if args.policies is None else args.policies, *assumed)
        emit(args, outlook, *race_as_text(outlook))
