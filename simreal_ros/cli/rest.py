"""Park an arm slowly in its rest pose, and only then switch its torque off.

Where no rest pose is known, it asks you to hold the arm instead. Ctrl-C freezes the arm where it is.

Example:
  simreal rest --port /dev/ttyACM0
  simreal rest --port /dev/ttyACM0 --release
"""

import argparse
import contextlib
from typing import TYPE_CHECKING

from simreal_ros.cli._port import add_port_argument, how_to_release
from simreal_ros.errors import SimrealError
from simreal_ros.rig.terminal import ask_to_hold, say

if TYPE_CHECKING:
    from simreal_ros.servo.identity import KnownArm


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_port_argument(parser)
    parser.add_argument(
        "--calibration", metavar="F", help="a file or a LeRobot id (default: the one that the servos match)"
    )
    parser.add_argument("--release", action="store_true", help="do not move: let go while you hold the arm")
    parser.add_argument("--yes", action="store_true", help="with --release: you hold the arm, so do not ask")


def run(args: argparse.Namespace) -> None:
    from simreal_ros.arm.profile import load_profile
    from simreal_ros.servo import checks, configuration
    from simreal_ros.servo.bus import Bus
    from simreal_ros.servo.identity import identify, ids_of, named_arm
    from simreal_ros.servo.inventory import read_present, roll_call

    arm = named_arm(args.calibration) if args.calibration else None
    with Bus(args.port, passive=True) as bus:
        roll = roll_call(bus, ids := ids_of(arm))
        missing = list(checks.check_roll_call(roll, ids, args.port))
        if missing and not (args.release and roll.present):
            hint = " --release lets go of those that answer." if roll.present else ""
            raise SimrealError(f"{missing[0]}{hint}")
        servos = read_present(bus, ids, roll)
        if not any(servo.holding for servo in servos.values()):
            print("Torque is already off.")
            return
        arm = None if args.release else arm or identify(servos)
        if arm is None or arm.role == "leader" or load_profile(arm.path).rest is None:
            _confirm_release(args)
            if holding := configuration.release(bus, roll.present):
                raise SimrealError(f"Servo {checks.listed(holding)} may still be holding. Try again.")
            print("Torque is off.")
            return
    _park(args.port, arm)


def _confirm_release(args: argparse.Namespace) -> None:
    reason = "Releasing the arm where it is." if args.release else "No rest pose is known for this arm."
    # --yes alone is what a script passes to every command, and is no sign of a hand on the arm.
    if not (args.release and args.yes):
        ask_to_hold(
            reason,
            unanswered="Nobody answered, so the arm goes on holding. Hold it and pass --release --yes, or "
            "record a rest pose with `simreal calibrate`.",
        )


def _park(port: str, arm: "KnownArm") -> None:
    from simreal_ros.arm.controller import Controller, Mode
    from simreal_ros.arm.profile import load_profile
    from simreal_ros.servo.follower import ServoFollower
    from simreal_ros.servo.pacing import paced

    profile = load_profile(arm.path)
    try:
        with contextlib.closing(ServoFollower(port, arm.calibration, profile)) as follower:
            controller = Controller(follower, arm.calibration, profile)
            with paced(controller) as cycle:
                say("Moving to rest. Ctrl-C freezes the arm.")
                controller.rest()
                while controller.mode is Mode.RESTING:
                    cycle()
            if controller.mode is not Mode.OFF or follower.torque_on:
                raise SimrealError(controller.reason)
    except KeyboardInterrupt:
        say(f"The arm is frozen, and holds. {how_to_release(port)}")
        raise
    except SimrealError as error:
        raise SimrealError(f"{error} The arm was not released. {how_to_release(port)}") from error
    print("The arm is at rest, and torque is off.")
