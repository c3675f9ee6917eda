"""Say how many real trials an interval of a wanted width will take.

The width is from the low end to the high end, on a score in 0..1. How much the twin helps depends on its
correlation with the arm, start by start, which `simreal verdict` measures after a few trials.

Example:
  simreal plan --width 0.2
  simreal plan --width 0.15 --policies 3 --correlation 0.8 --like runs/panel
"""

import argparse
from pathlib import Path

from simreal_ros.cli._output import add_json_argument, emit
from simreal_ros.panels.scores import SCORES
from simreal_ros.report.planning import as_text
from simreal_ros.verdict.planning import budget_trials


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--width", type=float, required=True, help="of each policy's interval, such as 0.2")
    parser.add_argument("--policies", type=int, default=1, help="how many go through the trials (default: 1)")
    parser.add_argument("--correlation", type=float, help="between twin and arm (default: a range of them)")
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
    budget = budget_trials(args.width, args.policies, args.correlation, args.alpha, args.score, args.like)
    emit(args, budget, *as_text(budget))
