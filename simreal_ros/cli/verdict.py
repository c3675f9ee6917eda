"""Say what may be claimed of each policy on the real arm, and what may not.

Give panel folders (the trials inside them are found), trials folders, or CSVs made elsewhere with the
columns task,policy,seed,backend,progress,success. The verdict is printed, and written as one HTML page.

Example:
  simreal verdict runs/panel
  simreal verdict sim.csv real.csv --report verdict.html --json
  simreal verdict runs/panel --known-order step_30000.yaml step_10000.yaml step_1000.yaml
"""

import argparse
import logging
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from simreal_ros.cli._output import add_json_argument, emit, format_table
from simreal_ros.errors import InputError
from simreal_ros.panels.scores import SCORES
from simreal_ros.report.verdict import Section, risk_statement, sections, write_verdict
from simreal_ros.verdict.claims import TaskVerdict, decide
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
    said = sections(verdict)
    write_verdict(report, verdict, said)
    result = {
        "score": verdict.score,
        "alpha": verdict.alpha,
        "claims": verdict.claims,
        "alpha_per_claim": verdict.risk,
        "tasks": {
            task.evidence.name: _as_json(task, one) for task, one in zip(verdict.tasks, said, strict=True)
        },
        "report": report,
    }
    emit(args, result, "\n\n".join(block for one in said for block in _blocks(one, risk_statement(verdict))))
    logger.info("Wrote %s", report)


def _as_json(task: TaskVerdict, said: Section) -> dict[str, Any]:
    policies = {
        name: {
            "checkpoint": one.runs.checkpoint,
            "family": one.runs.family,
            "sim_mean": one.sim_mean,
            "sim_runs": len(one.runs.sim),
            "trials": len(one.scores),
            "unscored": one.unscored,
            "repeated": one.repeated,
            "corrected": one.corrected,
            "trial_mean": one.trial_mean,
            "interval": one.interval and asdict(one.interval),
            "correlation": one.correlation,
            "trials_saved": one.trials_saved,
            "gap": one.gap,
            "large_gap": one.large_gap,
            "validation": task.standing(name),
        }
        for name, one in task.estimates.items()
    }
    return {
        "hardware_type": task.evidence.hardware_type,
        "twin": task.evidence.twin,
        "warning": said.warning,
        "headline": said.headline,
        "best": task.best,
        "policies": policies,
        "differences": [asdict(one) for one in task.differences],
        "trials_saved": task.trials_saved,
        "agreement": task.agreement and asdict(task.agreement),
        "validations": [asdict(one) for one in task.validations.values()],
        "known_order": task.order_check and {"kept": task.order_check.kept, **asdict(task.order_check)},
        "unknown": said.unknowns,
        "next": [asdict(step) for step in said.steps],
    }


def _blocks(said: Section, risk: str) -> Iterator[str]:
    yield "\n".join(filter(None, [said.title, said.warning, said.headline]))
    yield "\n".join(filter(None, [format_table(said.header, said.rows), risk, *said.notes]))
    steps = [step.advice + (f"\n      {step.command}" if step.command else "") for step in said.steps]
    lists: dict[str, Sequence[str]] = {
        "Differences": said.differences,
        "The twin": said.twin,
        "What is not known": said.unknowns,
        "What to run next": steps,
    }
    for heading, lines in lists.items():
        if lines:
            yield "\n".join([heading, *(f"  - {line}" for line in lines)])
