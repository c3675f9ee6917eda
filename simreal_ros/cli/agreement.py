"""Measure how well simulated scores rank policies as the real arm does.

The table has the columns task,policy,real,sim, with mean scores in 0..1. Trial counts in n_real and n_sim
give intervals. With a perturbation or severity column, the order of the severities is checked too.

Example:
  simreal agreement results.csv --plot agreement.png
  simreal agreement results.csv --evaluator sim --evaluator video_model --json
"""

import argparse
from pathlib import Path

from simreal_ros.cli._output import add_json_argument, emit
from simreal_ros.report.agreement import as_json, as_text
from simreal_ros.verdict.agreement import evaluate_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", type=Path, metavar="TABLE.csv")
    parser.add_argument(
        "--evaluator",
        action="append",
        default=[],
        metavar="COLUMN",
        help="a column to compare with real; may be repeated (default: sim, and each X that has an n_X)",
    )
    parser.add_argument("--alpha", type=float, default=0.05, help="each interval's risk (default: 0.05)")
    parser.add_argument("--plot", type=Path, metavar="F.png", help="draw a scatter plot: .png, .svg or .pdf")
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    found = evaluate_table(args.table, args.evaluator, args.alpha)
    if args.plot:
        from simreal_ros.report.agreement_figure import write_scatter  # matplotlib is slow to import.

        write_scatter(args.plot, found, args.alpha)
    emit(args, as_json(found, args.alpha), *as_text(found, args.alpha))
