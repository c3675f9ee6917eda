"""Drive the arm with a leader arm or the keyboard, and record demonstrations.

With --leader-port the follower ramps to the leader and then follows it. Without, the keyboard drives.
With --out each episode becomes one bag, after any that the folder already has.

Keys:
  space  start, stop   y n  success, failure   x  discard   r  redo   q  quit
With no leader, also:
  arrows  forward, back, left, right   i k  up, down      o p  open, close
  1 to 6  choose a joint   + -  turn it   , .  tilt   j l  roll   tab  fine steps

Example:
  simreal teleop --hardware-type real --usb-port /dev/ttyACM0 --calibration my_follower \\
      --leader-port /dev/ttyACM1 --leader-calibration my_leader --top-camera 0 \\
      --out demos --instruction "Put the cube in the bowl"
"""

import argparse
import logging
import math
from pathlib import Path
from typing import TYPE_CHECKING

from simreal_ros.arm.calibration import Calibration, load_calibration
from simreal_ros.arm.cameras import CAMERAS
from simreal_ros.cli._output import add_json_argument, emit
from simreal_ros.cli._rig import add_rig_arguments, open_rig
from simreal_ros.errors import InputError
from simreal_ros.teleop.controls import Controls, KeyboardControls, LeaderControls
from simreal_ros.teleop.session import EPISODE_HELP, FIRST_SEED, Plan, Session, Summary
from simreal_ros.rig.terminal import has_terminal, open_key_terminal

if TYPE_CHECKING:
    from simreal_ros.nodes.rig import RosRig

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="DIR", help="where to record (default: only drive)")
    parser.add_argument("--instruction", default="", metavar="TEXT", help="the task's text, for training")
    parser.add_argument("--episodes", type=int, metavar="N", help="end once this many new episodes are kept")
    parser.add_argument(
        "--duration",
        type=float,
        metavar="SECONDS",
        help="end each episode after this long; with --episodes they also start by themselves",
    )
    parser.add_argument(
        "--reset-time",
        type=float,
        default=Plan.reset_time,
        metavar="SECONDS",
        help="the pause before an episode that starts by itself (default: %(default)s)",
    )
    parser.add_argument("--fps", type=int, default=30, metavar="N", help="commands a second (default: 30)")
    parser.add_argument("--task", metavar="TASK", help="a task's name or file: its scene and its instruction")
    parser.add_argument(
        "--seed",
        type=int,
        default=FIRST_SEED,
        metavar="N",
        help="with --task, episode n has the start of this seed plus n (default: %(default)s)",
    )
    parser.add_argument(
        "--use-cameras",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="record the rig's cameras (default: yes)",
    )
    add_json_argument(parser)
    add_rig_arguments(parser, leader=True)


def run(args: argparse.Namespace) -> None:
    plan = _plan(args)
    leader = _leader_calibration(args)
    _check_terminal(args, plan)
    cameras = _cameras(args) if plan.out else []
    question = "The arm will follow the leader." if args.leader_port else "The arm will follow your keys."
    with open_rig(args, record=plan.out, task=args.task, cameras=cameras, question=question) as rig:
        for camera in cameras:
            if not rig.await_camera(camera):
                logger.warning("The %s camera gives no frames, so episodes will lack its video.", camera)
        controls = _controls(rig, args, leader)
        with open_key_terminal() as terminal:
            if terminal.attended:
                keys = [EPISODE_HELP if plan.out else "  q  quit", controls.help]
                logger.info("Keys (Ctrl-C freezes the arm):\n%s", "\n".join(filter(None, keys)))
            summary = Session(rig, controls, terminal, plan).run()
        backend = rig.hardware_type
        logger.info("Moving the arm to rest.")
    _report(args, plan, summary, backend)
    if summary.error:
        raise summary.error


def _plan(args: argparse.Namespace) -> Plan:
    for name, least, most in (
        ("episodes", 1, math.inf),
        ("duration", 0.1, 86_400),
        ("reset_time", 0, 86_400),
        ("fps", 5, 100),
        ("seed", 0, 2**31),
    ):
        if (value := getattr(args, name)) is not None and not least <= value <= most:
            bounds = f"{least} or more" if most == math.inf else f"from {least} to {most}"
            raise InputError(f"--{name.replace('_', '-')} should be {bounds}, not {value:g}.")
    out = args.out and args.out.expanduser()
    if out is None and args.episodes:
        raise InputError("--episodes needs a folder to record into. Give --out DIR.")
    if out and ((out.exists() and not out.is_dir()) or (out / "meta" / "info.json").exists()):
        raise InputError(f"{out} is not a folder of recordings. Give --out a new folder, or one from teleop.")
    task = None
    if args.task:
        from simreal_ros.tasks.loading import load_task  # which loads MuJoCo

        task = load_task(args.task)
    return Plan(
        out=out,
        episodes=args.episodes,
        duration=args.duration,
        reset_time=args.reset_time,
        instruction=args.instruction or (task.instruction if task else ""),
        task=task.name if task else None,
        seed=args.seed,
        rate=args.fps,
    )


def _leader_calibration(args: argparse.Namespace) -> Calibration | None:
    if args.leader_calibration and not (args.leader_port or args.attach):
        raise InputError("--leader-calibration needs --leader-port, the leader's serial port.")
    if args.leader_port and not (args.leader_calibration or args.attach):
        raise InputError(
            "A leader arm needs its calibration. Give --leader-calibration a LeRobot file or id."
        )
    both_opened = args.hardware_type == "real" and args.leader_port and not args.attach
    if both_opened and Path(args.leader_port).resolve() == Path(args.usb_port).resolve():
        raise InputError(f"The leader and the follower cannot share {args.usb_port}. Give each its own port.")
    return load_calibration(args.leader_calibration, "leader") if args.leader_calibration else None


def _check_terminal(args: argparse.Namespace, plan: Plan) -> None:
    if has_terminal():
        return
    if not (args.leader_port or args.attach):
        raise InputError("There is no terminal to read keys from. Run this in one, or give --leader-port.")
    if plan.out and not plan.unattended:
        raise InputError(
            "There is no terminal to read the episode keys from. Run this in one, or record unattended with "
            "--episodes N --duration SECONDS."
        )


def _cameras(args: argparse.Namespace) -> list[str]:
    """A virtual rig has both, and a real one those that were named."""
    named = [name for name in CAMERAS if getattr(args, f"{name}_camera")]
    only_named = args.hardware_type == "real" and (named or not args.attach)
    return (named if only_named else list(CAMERAS)) if args.use_cameras else []


def _controls(rig: "RosRig", args: argparse.Namespace, leader: Calibration | None) -> Controls:
    if args.leader_port or leader or (args.attach and rig.has_leader()):
        return LeaderControls(rig.leader_position, rig.calibration, leader, rate=args.fps)
    if not has_terminal():
        raise InputError("The graph has no leader, and there is no terminal to read keys from.")
    rig.home()  # A folded arm is on its stops, where few keys could move it.
    return KeyboardControls(rig.calibration, rate=args.fps)


def _report(args: argparse.Namespace, plan: Plan, summary: Summary, backend: str) -> None:
    kept, successes = len(summary.kept), sum(map(bool, summary.kept.values()))
    result = {
        "backend": backend,
        "episodes": [{"path": path, "success": success} for path, success in summary.kept.items()],
        "discarded": summary.discarded,
    }
    text = (
        f"Kept {kept} {backend} episode{'s' * (kept != 1)} in {plan.out}, "
        f"{successes} marked as a success, and discarded {summary.discarded}."
    )
    emit(args, result, text if plan.out else "Nothing was recorded: --out DIR does that.")
