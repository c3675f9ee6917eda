"""Run blinded trials on the arm, paired with a panel's starts.

The plan is written before the first trial, and the same command resumes it. The operator uses a page on
this host, or the terminal. `simreal verdict PANEL_DIR` then says what the trials show.

Example:
  simreal trials runs/panel --hardware-type real --usb-port /dev/ttyACM0 --calibration my_follower \\
      --top-camera 0 --bench bench.yaml --trials 30 --stop-early
  simreal trials runs/panel --hardware-type emulated --trials 5 --unattended
"""

import argparse
import shlex
from pathlib import Path

from simreal_ros.cli._output import add_json_argument, emit
from simreal_ros.cli._rig import add_rig_arguments, rig_options
from simreal_ros.errors import SimrealError
from simreal_ros.nodes import require_ros
from simreal_ros.nodes.startup import open_rig
from simreal_ros.panels.folder import Panel
from simreal_ros.panels.scores import SCORES
from simreal_ros.report.trials import summarise_trials
from simreal_ros.trials import folder as trial_folder
from simreal_ros.trials import plan as trial_plan
from simreal_ros.trials.session import SessionOptions, run_trials


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("panel", type=Path, metavar="PANEL_DIR")
    parser.add_argument(
        "--hardware-type",
        required=True,
        choices=trial_plan.HARDWARE_TYPES,
        help="only real trials are evidence about an arm",
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: PANEL_DIR/trials-HARDWARE_TYPE")
    plan = parser.add_argument_group("the plan, which is fixed before the first trial")
    plan.add_argument("--policy", action="append", help="one of the panel's; may be repeated (default: all)")
    plan.add_argument(
        "--trials", type=int, metavar="N", help=f"for each policy (default: {trial_plan.DEFAULT_TRIALS})"
    )
    plan.add_argument("--alpha", type=float, help="the risk that any claim at all is wrong (default: 0.05)")
    plan.add_argument("--score", choices=SCORES, help="default: progress")
    plan.add_argument(
        "--stop-early",
        action="store_true",
        default=None,
        help="drop a policy once its comparisons are decided",
    )
    plan.add_argument("--seed", type=int, help="of the draw of starts and turns (default: a random one)")
    operator = parser.add_argument_group("the operator")
    where = operator.add_mutually_exclusive_group()
    where.add_argument("--terminal", action="store_true", help="ask in the terminal, not on a page")
    where.add_argument(
        "--unattended", action="store_true", help="ask nobody; a trial that is not seen stays unscored"
    )
    where.add_argument(
        "--page-port", type=int, default=0, metavar="N", help="the page's port (default: a free one)"
    )
    operator.add_argument(
        "--reset",
        choices=("hand", "scripted"),
        help="who puts the object on its start: a hand, which a virtual rig stands in for, or the arm itself "
        "(default: hand, or scripted when unattended)",
    )
    add_rig_arguments(parser, without=("hardware_type", "twin"))
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    request = trial_folder.TrialRequest(
        policies=args.policy,
        trials=args.trials,
        alpha=args.alpha,
        score=args.score,
        stop_early=args.stop_early,
        seed=args.seed,
    )
    options = SessionOptions(
        rig=rig_options(args),
        terminal=args.terminal,
        unattended=args.unattended,
        page_port=args.page_port,
        scripted_reset=args.reset == "scripted" if args.reset else args.unattended,
    )
    require_ros()
    folder = args.out or trial_plan.default_folder(args.panel, args.hardware_type)
    log, problem = run_trials(Panel(args.panel), folder, request, options, open_rig)
    values, text = summarise_trials(log)
    sources = [args.panel, folder] if args.out else [args.panel]
    emit(args, values, f"{text}\nNext: simreal verdict {shlex.join(map(str, sources))}")
    if problem:
        raise SimrealError(f"{problem} The same command resumes the trials.")
