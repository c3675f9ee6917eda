"""Run blinded trials on the arm, paired with a panel's starts.

The plan is written before the first trial, and the same command resumes it. The operator uses a page on
this host, or the terminal. `simreal verdict PANEL_DIR` then says what the trials show.

Example:
  simreal trials runs/panel --hardware-type real --usb-port /dev/ttyACM0 --calibration my_follower \\
      --top-camera 0 --bench bench.yaml --trials 30 --stop-early
  simreal trials runs/panel --hardware-type emulated --trials 5 --unattended
"""

import argparse
import contextlib
import dataclasses
import logging
import shlex
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from simreal_ros.cli._output import add_json_argument, emit
from simreal_ros.cli._rig import add_rig_arguments, rig_options
from simreal_ros.errors import InputError, SimrealError
from simreal_ros.nodes import require_ros
from simreal_ros.nodes.startup import open_rig
from simreal_ros.panels import plan as panel_plan
from simreal_ros.panels.folder import Panel
from simreal_ros.panels.scores import SCORES
from simreal_ros.policies.loading import close_policy, spec_of
from simreal_ros.policies.protocol import PolicySpec
from simreal_ros.trials import folder as trial_folder
from simreal_ros.trials import plan as trial_plan
from simreal_ros.trials.log import SETTLED, STATUSES, TrialLog
from simreal_ros.trials.operator.prompts import Operator, OperatorConsole
from simreal_ros.trials.operator.terminal import terminal_operator
from simreal_ros.trials.run import Trials
from simreal_ros.trials.schedule import remaining_turns
from simreal_ros.twin.file import settings_warning
from simreal_ros.vision.bench_file import read_bench_file
from simreal_ros.vision.calibration import CameraCalibration, rendered_camera

if TYPE_CHECKING:
    from simreal_ros.nodes.rig import RosRig

logger = logging.getLogger(__name__)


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
    request = trial_folder.Request(
        policies=args.policy,
        trials=args.trials,
        alpha=args.alpha,
        score=args.score,
        stop_early=args.stop_early,
        seed=args.seed,
    )
    args.reset = args.reset or ("scripted" if args.unattended else "hand")
    if args.unattended and args.reset == "hand" and args.hardware_type == "real":
        raise InputError("An unattended real arm has no hand to place the object. Leave out --reset hand.")
    require_ros()
    panel = Panel(args.panel)
    args.twin, args.bench = (
        str(panel.folder / panel_plan.TWIN_FILE_NAME),
        args.bench or str(panel.bench_path or ""),
    )
    folder = args.out or trial_plan.default_folder(args.panel, args.hardware_type)
    with trial_folder.claimed(folder):
        log = TrialLog(folder, trial_folder.prepare(panel, folder, request, args.hardware_type))
        to_score = not args.unattended and any(one.status == "unscored" for one in log.attempts)
        left = _run_on_rig(args, panel, log) if remaining_turns(log) or to_score else None
    _summarise(args, log)
    if left:
        raise SimrealError(f"{left} The same command resumes the trials.")


def _run_on_rig(args: argparse.Namespace, panel: Panel, log: TrialLog) -> str | None:
    wrist = args.wrist_camera or any(
        "wrist" in panel.plan.policies[name].cameras for name in log.plan.policies
    )
    with contextlib.ExitStack() as stack:
        rig = stack.enter_context(
            open_rig(
                rig_options(args),
                record=log.folder / "recordings",
                task=_task_name(panel),
                cameras=("top", "wrist") if wrist else ("top",),
                # The panel imposed a latency to stand for the one that is now real.
                loop=dataclasses.replace(panel.options, latency=0.0),
                question="The trials will move the arm.",
            )
        )
        if mismatch := settings_warning(panel.twin, rig.settings):
            logger.warning("%s", mismatch)
        policies = {}
        for name in log.plan.policies:
            policies[name] = panel.load_policy(name, rig.calibration)
            stack.callback(close_policy, policies[name])
            _check(rig, spec_of(policies[name]), f"Policy {name} cannot run")
        if args.reset == "scripted":
            _check(rig, PolicySpec(needs_object_pose=True), "The scripted reset needs the tracker")
        log.plan = trial_folder.commit(panel, log.folder, log.plan, rig.hardware_type)
        logger.info("The plan is in %s.", log.folder / trial_plan.FILE_NAME)
        console = OperatorConsole(rig, panel.task, _top_camera(args.bench, rig.hardware_type))
        operator = stack.enter_context(_operator(args, console, log.folder))
        bar = stack.enter_context(tqdm(desc="Trials", unit="run", disable=args.terminal or None))

        def show(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)
            if bar.disable and not args.terminal:
                logger.info("%d of %d runs are done.", done, total)

        return Trials(log, console, policies, operator=operator, scripted_reset=args.reset == "scripted").run(
            show
        )


def _check(rig: "RosRig", spec: PolicySpec, context: str) -> None:
    try:
        rig.check(spec)
    except InputError as error:
        raise InputError(f"{context}. {error}") from None


def _task_name(panel: Panel) -> str:
    """As nodes that start in another directory than the panel did can find it."""
    given = panel.plan.setup.task.given
    path = panel.directory / Path(given).expanduser()
    return str(path) if path.is_file() or Path(str(path).rpartition(":")[0]).is_file() else given


def _top_camera(bench: str, hardware_type: str) -> CameraCalibration | None:
    camera = (
        read_bench_file(Path(bench).expanduser()).camera if bench and hardware_type != "emulated" else None
    )
    if camera is None and hardware_type == "real":
        logger.warning(
            "Without a calibrated top camera (--top-camera and --bench) there is no ghost or proposed score."
        )
        return None
    return camera or rendered_camera()


@contextlib.contextmanager
def _operator(args: argparse.Namespace, console: OperatorConsole, folder: Path) -> Iterator[Operator | None]:
    if args.unattended:
        yield None
    elif args.terminal:
        with terminal_operator(console, folder) as terminal:
            yield terminal
    else:
        from simreal_ros.trials.operator.page import page_operator

        with page_operator(console, args.page_port) as page:
            logger.info("Open %s to run the trials. (--terminal and --unattended need no browser.)", page.url)
            yield page


def _summarise(args: argparse.Namespace, log: TrialLog) -> None:
    """No score is shown here: a look at them is the verdict's business."""
    counts, left = Counter(one.status for one in log.attempts), len(remaining_turns(log))
    plan, failures = log.plan, sum(bool(one.failure) for one in log.attempts)
    settled = sum(counts[status] for status in SETTLED)
    stopped_early = not left and settled < plan.trials * len(plan.policies)
    tally = ", ".join(f"{count} {status}" for status, count in counts.items()) or "none yet"
    lines = [
        f"Trials ({plan.hardware_type}) in {log.folder}: {tally}.",
        "They are no evidence about hardware." * (plan.hardware_type != "real"),
        f"A policy failed in {failures} of them; the log says how." * bool(failures),
        "Each policy stopped once its comparisons were decided, as planned." * stopped_early,
        f"{left} left to run. The same command resumes the trials." * bool(left),
        f"Next: simreal verdict {shlex.join(map(str, [args.panel, *[log.folder] * bool(args.out)]))}",
    ]
    result = {
        "folder": log.folder,
        "hardware_type": plan.hardware_type,
        "attempts": {status: counts[status] for status in STATUSES},
        "policy_failures": failures,
        "remaining": left,
        "stopped_early": stopped_early,
    }
    emit(args, result, "\n".join(filter(None, lines)))
