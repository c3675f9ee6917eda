"""Score policies in the twin, each on the same seeded starts.

Writes DIR/scores.csv and DIR/report.html. Run it again on the same folder to resume, or to add seeds,
policies or ramps: finished episodes are kept. It needs no ROS.

Example:
  simreal panel --task pick_place --policy scripted --policy scripted:skill=0.7 --seeds 100 --out runs/panel
  simreal panel --task push --policy outputs/train/act --twin my_arm.yaml --ramps --out runs/push
"""

import argparse
import contextlib
import logging
import sys
from pathlib import Path

from simreal_ros.cli._flags import from_flags
from simreal_ros.cli._output import add_json_argument, emit
from simreal_ros.cli._policy import POLICY_HELP, add_loop_arguments, read_loop_options
from simreal_ros.panels.beliefs import keep_beliefs
from simreal_ros.panels.reruns import best_and_worst_clips
from simreal_ros.panels.run import PanelRequest, run_panel
from simreal_ros.panels.summary import summarise
from simreal_ros.policies.loading import expand_runs
from simreal_ros.report.panel_tables import as_json, as_text
from simreal_ros.tasks import TASK_HELP
from simreal_ros.tasks.factors import FACTORS, LAYERS, select_factors

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--task", required=True, help=TASK_HELP)
    parser.add_argument(
        "--policy", action="append", required=True, help=f"{POLICY_HELP}; give it once for each"
    )
    parser.add_argument("--seeds", type=int, default=100, metavar="N", help="starts (default: %(default)s)")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--twin", default="default", help="a file from `simreal sysid`, default or stock")
    parser.add_argument(
        "--calibration",
        metavar="F",
        help="your arm's, for its limits and a policy's units (default: the twin's)",
    )
    parser.add_argument("--bench", metavar="F.yaml", help="your bench's camera, photograph and colours")
    parser.add_argument("--retry-failed", action="store_true", help="run episodes with a failure again")
    parser.add_argument("--no-report", action="store_true", help="do not write report.html")
    add_json_argument(parser)
    group = parser.add_argument_group("perturbations")
    group.add_argument(
        "--ramps",
        nargs="*",
        metavar="FACTOR",
        help=f"ramp every factor, or these layers ({', '.join(LAYERS)}) and factors ({', '.join(FACTORS)})",
    )
    group.add_argument("--variants", action="store_true", help="also average over variants of the scene")
    group.add_argument(
        "--perturbed-seeds",
        type=int,
        default=20,
        metavar="N",
        help="starts for each level of a ramp, and each variant (default: %(default)s)",
    )
    where = parser.add_argument_group("where episodes run").add_mutually_exclusive_group()
    where.add_argument("--workers", type=int, metavar="N", help="processes (default: one for each core)")
    where.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler, such as tcp://host:8786")
    add_loop_arguments(parser)


def run(args: argparse.Namespace) -> None:
    report = None if args.no_report else args.out / "report.html"
    with contextlib.redirect_stdout(sys.stderr):  # Users' modules may print as they are imported.
        ramps = () if args.ramps is None else select_factors(args.ramps or ["all"])
        request = from_flags(
            PanelRequest,
            args,
            policies=expand_runs(args.policy),
            options=read_loop_options(args),
            ramps=ramps,
        )
        panel = run_panel(args.out, request, workers=args.workers, scheduler=args.scheduler)
        keep_beliefs(panel.folder, panel.plan)
        summary = summarise(panel)
        if report is not None:
            from simreal_ros.report.panel import write_panel_report  # matplotlib is slow to import.

            write_panel_report(report, panel, summary, *best_and_worst_clips(panel, args.workers))
    emit(args, as_json(panel, summary, report), *as_text(panel, summary))
    logger.info("Wrote %s%s", args.out / "scores.csv", f" and {report}" if report else "")
