"""Run blinded trials on the arm, paired with a panel's starts.

With --budget the policies race: losers leave early, and the trials end when the best is known. The same
command resumes the study. A larger --budget continues it, and another --policy joins it. Without --budget,
each policy runs a fixed number of trials. The operator uses a page on this host, or the terminal.
`simreal verdict PANEL_DIR` then says what the trials show.

Example:
  simreal trials runs/panel --hardware-type real --usb-port /dev/ttyACM0 --calibration my_follower \\
      --top-camera 0 --bench bench.yaml --budget 60
  simreal trials runs/panel --hardware-type emulated --budget 20 --unattended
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
    race = parser.add_argument_group("a race, which may go on later")
    race.add_argument("--budget", type=int, metavar="N", help="the most trials in all, earlier ones included")
    race.add_argument(
        "--margin",
        type=float,
        metavar="M",
        help="also stop once the recommended policy is sure to be within M of the best (default: 0)",
    )
    race.add_argument(
        "--shortlist",
        type=int,
        metavar="K",
        help="race the K policies that do best in the twin (default: one for each 12 trials, and at least 3)",
    )
    plan = parser.add_argument_group("the plan, which is fixed before the first trial")
    plan.add_argument(
        "--policy", action="append", help="may be repeated, and may join a race later (default: the panel's)"
    )
    plan.add_argument("--no-twin", action="store_true", default=None, help="use no simulated scores at all")
    plan.add_argument(
        "--trials",
        type=int,
        metavar="N",
        help=f"for each policy, without --budget (default: {trial_plan.DEFAULT_TRIALS})",
    )
    plan.add_argument("--alpha", type=float, help="the risk that the verdict is wrong (default: 0.05)")
    plan.add_argument("--score", choices=SCORES, help="default: progress")
    plan.add_argument(
        "--stop-early",
        action="store_true",
        default=None,
        help="without --budget, drop a policy once its comparisons are decided",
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
        no_twin=args.no_twin,
        budget=args.budget,
        margin=args.margin,
        shortlist=args.shortlist,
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
