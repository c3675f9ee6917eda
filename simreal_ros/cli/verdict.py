"""Say which policy to use, how sure that is, and how many more trials would settle it.

Give panel folders (the trials inside them are found), trials folders, LeRobot's eval_info.json, or your own
CSVs, which need only a policy and a score. With several panels, each twin is judged against the same trials.
The verdict is printed, and written as an HTML page, with a clip of each trial beside the twin's run.

Example:
  simreal verdict runs/panel
  simreal verdict my-trials.csv --backend real --column policy=condition --column seed=position+repeat
  simreal verdict runs/panel runs/panel-refitted --json
  simreal verdict runs/panel --known-order step_30000.yaml step_10000.yaml step_1000.yaml
"""

import argparse
import logging
from pathlib import Path

from simreal_ros.cli._flags import explained
from simreal_ros.cli._output import add_json_argument, emit
from simreal_ros.errors import InputError
from simreal_ros.panels.scores import BACKENDS, SCORES
from simreal_ros.report import clips as clip_wording
from simreal_ros.report.verdict import as_text, task_sections, write_verdict
from simreal_ros.report.verdict_json import as_json
from simreal_ros.verdict.claims import decide
from simreal_ros.verdict.clips import DEFAULT_SECONDS, clips_folder, film_trials
from simreal_ros.verdict.gathering import gather
from simreal_ros.verdict.own_tables import TableOptions, parse_column

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scores", type=Path, nargs="+", metavar="SCORES")
    parser.add_argument(
        "--alpha", type=float, help="the risk that any claim at all is wrong (default: the plan's, or 0.05)"
    )
    parser.add_argument(
        "--score", choices=SCORES, help="default: the plan's, or else progress if the tables have it"
    )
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
    parser.add_argument(
        "--clip-seconds",
        type=float,
        default=DEFAULT_SECONDS,
        metavar="S",
        help="begin no new clip after this long. Clips are kept, and 0 makes none (default: %(default)g)",
    )
    add_json_argument(parser)
    own = parser.add_argument_group("your own tables")
    own.add_argument(
        "--backend", type=str.lower, choices=BACKENDS, help="what they ran on, if they have no such column"
    )
    own.add_argument(
        "--column",
        type=explained(parse_column),
        action="append",
        default=[],
        metavar="OURS=THEIRS",
        help="your heading for policy, success, progress, seed (the start), task, successes or trials. "
        "A+B joins two, A/5 scales a progress out of 5, and nothing after = means that there is none",
    )
    own.add_argument(
        "--success",
        action="append",
        default=[],
        metavar="WORD",
        help="a cell that means success, so that any other is a failure (default: 1, yes, pass and the like)",
    )


def run(args: argparse.Namespace) -> None:
    folders = [path for path in args.scores if path.is_dir()]
    report = args.report or (folders[-1] if folders else Path()) / "verdict.html"
    if report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is a web page, so {report} should end in .html.")
    if not args.clip_seconds >= 0:
        raise InputError(f"--clip-seconds is 0 or more, not {args.clip_seconds:g}.")
    options = TableOptions(backend=args.backend, columns=dict(args.column), success_words=args.success)
    tasks = gather(args.scores, options)
    verdict = decide(tasks, alpha=args.alpha, score=args.score, known_order=args.known_order)
    sections = task_sections(verdict)
    evidence = [task.evidence for task in verdict.tasks]
    clips = film_trials(evidence, clips_folder(report), args.clip_seconds)
    write_verdict(report, verdict, sections, clips)
    values = as_json(verdict, sections)
    for task, own in zip(values["tasks"].values(), clips, strict=True):
        task["clips"] = clip_wording.as_json(own)
    emit(args, {**values, "report": report}, *as_text(sections))
    for note in clip_wording.notes([clip for own in clips for clip in own]):
        logger.info("%s", note)
    logger.info("Wrote %s", report)
