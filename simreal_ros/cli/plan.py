"""Say how many real trials an interval of a wanted width will take.

The width is from the low end to the high end, on a score in 0..1. How much the twin helps depends on its
correlation with the arm, start by start, which `simreal verdict` measures after a few trials.

Example:
  simreal plan --width 0.2
  simreal plan --width 0.15 --policies 3 --correlation 0.8 --like runs/panel
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

from simreal_ros import stats
from simreal_ros.cli._output import add_json_argument, emit, format_table
from simreal_ros.errors import InputError
from simreal_ros.panels import scores
from simreal_ros.stats.samples import check_alpha
from simreal_ros.trials.plan import count_claims

CORRELATIONS = (0.0, 0.6, 0.8, 0.95)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--width", type=float, required=True, help="of each policy's interval, such as 0.2")
    parser.add_argument("--policies", type=int, default=1, help="how many go through the trials (default: 1)")
    parser.add_argument("--correlation", type=float, help="between twin and arm (default: a range of them)")
    parser.add_argument("--alpha", type=float, default=0.05, help="over all claims together (default: 0.05)")
    parser.add_argument("--score", choices=scores.SCORES, default="progress")
    parser.add_argument(
        "--like",
        type=Path,
        metavar="SCORES",
        help="a panel folder or CSV: expect scores to spread like its most variable policy's "
        "(default: progress spread evenly, or success half the time)",
    )
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    check_alpha(args.alpha)
    if not 1 <= args.policies <= 100:
        raise InputError(f"--policies is a count from 1 to 100, not {args.policies}.")
    risk = args.alpha / count_claims(args.policies)
    usual = [0.0, 1.0] if args.score == "success" else None
    sample = _most_variable(args.like, args.score) if args.like else usual
    needed = {
        correlation: stats.trials_needed(width=args.width, correlation=correlation, scores=sample, alpha=risk)
        for correlation in (None, *(CORRELATIONS if args.correlation is None else [args.correlation]))
    }
    rows = [
        ["no twin" if correlation is None else f"{correlation:g}", trials, trials * args.policies]
        for correlation, trials in needed.items()
    ]
    result = {
        "width": args.width,
        "policies": args.policies,
        "alpha_per_claim": risk,
        "real_only": needed.pop(None),
        "with_twin": [
            {"correlation": correlation, "trials": trials} for correlation, trials in needed.items()
        ],
    }
    heading = f"Real trials for intervals {args.width:g} wide on average, each with α = {risk:.2g}:"
    emit(args, result, f"{heading}\n{format_table(['correlation', 'each policy', 'in all'], rows)}")


def _most_variable(path: Path, score: str) -> list[float]:
    by_policy = defaultdict(list)
    for row in scores.read_scores(path / scores.FILE_NAME if path.is_dir() else path):
        by_policy[row.task, row.policy, row.backend].append(float(getattr(row, score)))
    if not by_policy:
        raise InputError(f"{path} holds no scores. Run the panel, or leave --like out.")
    return max(by_policy.values(), key=np.var)
