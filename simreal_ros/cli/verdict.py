"""Report what the scores establish about each policy on the real arm, and what they do not.

Give panel folders (the trials inside them are found), trials folders, or CSVs made elsewhere with the columns
task,policy,seed,backend,progress,success. The verdict is printed, and written as one HTML page.

Example:
  simreal verdict runs/panel
  simreal verdict sim.csv real.csv --report verdict.html --json
  simreal verdict runs/panel --known-order step_30000.yaml step_10000.yaml step_1000.yaml
"""

import argparse
import logging
from pathlib import Path

from simreal_ros.cli._output import add_json_argument, emit
from simreal_ros.errors import InputError
from simreal_ros.panels.scores import SCORES
from simreal_ros.report.verdict import as_json, as_text, task_sections, write_verdict
from simreal_ros.verdict.claims import decide
from simreal_ros.verdict.evidence import gather

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scores", type=Path, nargs="+", metavar="SCORES")
    parser.add_argument(
        "--alpha", type=float, help="the risk that any claim at all is wrong (default: the plan's, or 0.05)"
    )
    parser.add_argument("--score", choices=SCORES, help="default: the plan's, or progress")
    parser.add_argument(
        "--known-order",
        nargs="+",
        default=[],
        metavar="POLICY",
        help="check the simulated scores against an order that you know, the best first",
    )
    parser.add_argument(
        "--report",
        type=Path,
        metavar="F.html",
        help="where to write the page (default: verdict.html in the last folder given, or else here)",
    )
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    folders = [path for path in args.scores if path.is_dir()]
    report = args.report or (folders[-1] if folders else Path()) / "verdict.html"
    if report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is a web page, so {report} should end in .html.")
    verdict = decide(gather(args.scores), alpha=args.alpha, score=args.score, known_order=args.known_order)
    sections = task_sections(verdict)
    write_verdict(report, verdict, sections)
    emit(args, {**as_json(verdict, sections), "report": report}, *as_text(verdict, sections))
    logger.info("Wrote %s", report)
