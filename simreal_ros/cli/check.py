"""Find out why a policy that trained well fails, and whether it takes a twin for real. It needs no arm.

The policy is shown the source's real frames, and its actions are compared with the demonstrated ones. Other
units, zero poses, camera orders and colour orders are tried, to see whether one explains the error. With
--twin or --bench it is also shown the twin's pictures of the same moments, and panels and verdicts carry
that finding. None of this ranks policies.

Example:
  simreal check outputs/train/act my-lerobot-dataset
  simreal check outputs/train/act my-lerobot-dataset --twin bench/twin.yaml --bench bench/bench.yaml
  simreal check outputs/train/act my-lerobot-dataset --twin default --task bench/task.yaml
"""

import argparse
import contextlib
import logging
import sys
from pathlib import Path

from simreal_ros.check import record
from simreal_ros.check.run import CheckRequest, check_policy
from simreal_ros.cli._flags import SOURCE_HELP, add_source_arguments, check_output, from_flags, read_source
from simreal_ros.cli._output import add_json_argument, emit
from simreal_ros.cli._policy import POLICY_HELP
from simreal_ros.report.check import as_json, as_text, write_check_report

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("policy", metavar="POLICY", help=POLICY_HELP)
    parser.add_argument("source", metavar="SOURCE", help=SOURCE_HELP)
    parser.add_argument("--twin", help="a file from `simreal mirror` or `sysid`, default or stock")
    parser.add_argument("--bench", metavar="F.yaml", help="your bench's cameras, backgrounds and colours")
    parser.add_argument(
        "--task", help="whose scene to draw (default: task.yaml beside the bench or the twin)"
    )
    parser.add_argument(
        "--horizon", type=int, metavar="STEPS", help="steps of each chunk to compare (default: all)"
    )
    parser.add_argument(
        "--max-seconds",
        type=float,
        default=CheckRequest.max_seconds,
        metavar="S",
        help="a slow policy is shown fewer episodes, to end within this (default: %(default)g)",
    )
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="for the page and the finding (default: checks/ beside the bench, or else here)",
    )
    parser.add_argument("--no-report", action="store_true", help="do not write the page")
    add_source_arguments(parser)
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    request = from_flags(CheckRequest, args)
    folder = args.out or record.default_folder(request.bench_path)
    if request.has_twin or not args.no_report:
        check_output(folder / f"policy{record.SUFFIX}")
    with contextlib.redirect_stdout(sys.stderr):  # Users' policies may print.
        check = check_policy(request, read_source(args.source, args), progress=True)
    finding = report = None
    if check.belief:
        record.save_belief(finding := folder / f"{check.name}{record.SUFFIX}", check.belief)
    if not args.no_report:
        write_check_report(report := folder / f"{check.name}.html", check)
    emit(args, as_json(check) | {"finding": finding, "report": report}, *as_text(check))
    if written := [str(path) for path in (finding, report) if path]:
        logger.info("Wrote %s", " and ".join(written))
