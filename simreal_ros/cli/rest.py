"""Park an arm slowly in its rest pose, and only then switch its torque off.

Where no rest pose is known, it asks you to hold the arm instead. Ctrl-C freezes the arm where it is.

Example:
  simreal rest --port /dev/ttyACM0
  simreal rest --port /dev/ttyACM0 --release
"""

import argparse

from simreal_ros.cli._flags import HELD_CALIBRATION_HELP, add_port_argument
from simreal_ros.rig import terminal
from simreal_ros.servo.identity import named_arm
from simreal_ros.servo.parking import park


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_port_argument(parser)
    parser.add_argument("--calibration", metavar="F", help=HELD_CALIBRATION_HELP)
    parser.add_argument("--release", action="store_true", help="do not move: let go while you hold the arm")
    parser.add_argument("--yes", action="store_true", help="with --release: you hold the arm, so do not ask")


def run(args: argparse.Namespace) -> None:
    arm = named_arm(args.calibration) if args.calibration else None
    # Scripts pass --yes to every command, so alone it does not mean that somebody holds the arm.
    print(park(args.port, arm, terminal, in_place=args.release, held=args.release and args.yes))
