"""Calibrate an arm by hand, step by step, into a file that LeRobot reads too.

It also records a zero trim and, for a follower, the table's height and the rest pose, in NAME.simreal.yaml
beside that file. The arm is never driven. Cancelled at any point, the servos and the files stay as they were.

Example:
  simreal calibrate --port /dev/ttyACM0 --id my_follower
  simreal calibrate --port /dev/ttyACM1 --id my_leader --leader
  simreal calibrate --port /dev/ttyACM0 --poses-only    # keep LeRobot's calibration
"""

import argparse
import sys
import time
from pathlib import Path

from simreal_ros.arm.calibration import Role, lerobot_path
from simreal_ros.arm.joints import JOINTS, WRIST_ROLL
from simreal_ros.arm.profile import profile_path
from simreal_ros.cli._flags import add_port_argument
from simreal_ros.cli._output import format_table
from simreal_ros.errors import InputError
from simreal_ros.rig import terminal
from simreal_ros.servo.calibrating import FULL_SHARE, RangeSweep
from simreal_ros.servo.guided_calibration import check_destination, guided_calibration
from simreal_ros.servo.identity import named_arm


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_port_argument(parser)
    parser.add_argument("--leader", action="store_true", help="the arm is a leader")
    job = parser.add_mutually_exclusive_group()
    job.add_argument("--id", metavar="NAME", help="the arm's name in LeRobot's folder (default: its role)")
    job.add_argument("--out", type=Path, metavar="F", help="write this file instead")
    job.add_argument(
        "--poses-only",
        nargs="?",
        const="",
        metavar="F",
        help="keep this calibration (default: the one that the servos match) and record only the poses",
    )
    job.add_argument("--restore", metavar="F", help="write an existing calibration into the servos")


def run(args: argparse.Namespace) -> None:
    role: Role = "leader" if args.leader else "follower"
    arm = named_arm(name, role) if (name := args.restore or args.poses_only) else None
    if args.restore and arm:
        with guided_calibration(args.port, arm, terminal) as steps:
            steps.restore(arm)
        print(f"The servos hold the calibration in {arm.path}.")
    elif args.poses_only is not None:
        with guided_calibration(args.port, arm, terminal) as steps:
            print(f"Wrote {steps.record_poses(arm, leader=args.leader)}.")
    else:
        if args.id is not None and (not args.id or Path(args.id).name != args.id):
            raise InputError(f"--id {args.id!r} should be a plain name. Give a path with --out.")
        path = args.out.expanduser() if args.out else lerobot_path(args.id or role, role)
        check_destination(path)
        with guided_calibration(args.port, arm, terminal) as steps:
            steps.calibrate(path, role, _LiveTable())
        print(f"Wrote {path} and {profile_path(path).name}. The servos hold the same calibration.")


class _LiveTable:
    """Redraws itself on a terminal. In a log it prints only when a joint's sweep becomes full."""

    def __init__(self) -> None:
        self._drawn_at = 0.0
        self._short: list[str] | None = None

    def __call__(self, sweep: RangeSweep) -> None:
        live, short = sys.stderr.isatty(), sweep.short_of(FULL_SHARE)
        if short == self._short and not (live and time.monotonic() - self._drawn_at > 0.1):
            return
        states = [
            "not swept" if j == WRIST_ROLL else "more" if n in short else "ok" for j, n in enumerate(JOINTS)
        ]
        rows = zip(JOINTS, sweep.low, sweep.now, sweep.high, states, strict=True)
        rewind = f"\033[{len(JOINTS) + 1}F\033[J" if live and self._short is not None else ""
        terminal.say(rewind + format_table(("joint", "  min", "  now", "  max", "range"), rows))
        self._short, self._drawn_at = short, time.monotonic()
