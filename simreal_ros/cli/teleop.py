"""Drive the arm with a leader arm or the keyboard, and record demonstrations.

With --leader-port the follower ramps to the leader and then follows it. Without, the keyboard drives.
With --out each episode is recorded as one bag, numbered after those already in the folder.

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
from pathlib import Path

from simreal_ros.cli._flags import from_flags
from simreal_ros.cli._output import add_json_argument, emit
from simreal_ros.cli._rig import add_rig_arguments, rig_options
from simreal_ros.nodes.startup import open_rig
from simreal_ros.report import counted
from simreal_ros.teleop.run import teleoperate
from simreal_ros.teleop.session import FIRST_SEED, TeleopOptions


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
        default=TeleopOptions.reset_time,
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
        help="with --task, episode n starts as seed N + n does (default: %(default)s)",
    )
    parser.add_argument(
        "--use-cameras",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="record the rig's cameras (default: yes)",
    )
    add_json_argument(parser)
    add_rig_arguments(parser, leader=True, view=True)


def run(args: argparse.Namespace) -> None:
    args.out = args.out and args.out.expanduser()
    summary = teleoperate(from_flags(TeleopOptions, args), rig_options(args), open_rig)
    kept = counted(len(summary.kept), f"{summary.backend} episode")
    successes = list(summary.kept.values()).count(True)
    result = {
        "backend": summary.backend,
        "episodes": [{"path": path, "success": success} for path, success in summary.kept.items()],
        "discarded": summary.discarded,
    }
    text = f"Kept {kept} in {args.out}, {successes} marked as a success, and discarded {summary.discarded}."
    emit(args, result, text if args.out else "Nothing was recorded. Give --out DIR to record.")
    if summary.error:
        raise summary.error
