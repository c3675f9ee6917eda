"""Switching an arm's torque off safely: at its rest pose, or while a person holds it."""

import contextlib

from simreal_ros.arm.profile import load_profile
from simreal_ros.errors import SimrealError
from simreal_ros.servo import checks, configuration
from simreal_ros.servo.bus import Bus
from simreal_ros.servo.identity import KnownArm, identify, ids_of
from simreal_ros.servo.inventory import read_present, roll_call
from simreal_ros.servo.pacing import paced
from simreal_ros.servo.prompts import Prompter, how_to_release

_UNANSWERED = (
    "Nobody answered, so the arm goes on holding. Hold it and pass --release --yes, or record a rest pose "
    "with `simreal calibrate`."
)


def park(port: str, arm: KnownArm | None, prompter: Prompter, *, in_place: bool, held: bool) -> str:
    """Move to the rest pose and switch torque off. Returns a sentence that says what was done.

    With ``in_place``, or with no rest pose, the arm does not move, and a person is asked to hold it unless
    it is ``held`` already.
    """
    with Bus(port, passive=True) as bus:
        roll = roll_call(bus, ids := ids_of(arm))
        missing = list(checks.check_roll_call(roll, ids, port))
        if missing and not (in_place and roll.present):
            hint = " --release lets go of those that answer." if roll.present else ""
            raise SimrealError(f"{missing[0]}{hint}")
        servos = read_present(bus, ids, roll)
        if not any(servo.holding for servo in servos.values()):
            return "Torque is already off."
        arm = None if in_place else arm or identify(servos)
        if arm is None or arm.role == "leader" or load_profile(arm.path).rest is None:
            if not held:
                reason = (
                    "Releasing the arm where it is." if in_place else "No rest pose is known for this arm."
                )
                prompter.ask_to_hold(reason, unanswered=_UNANSWERED)
            configuration.release_or_raise(bus, roll.present)
            return "Torque is off."
    _move_to_rest(port, arm, prompter)
    return "The arm is at rest, and torque is off."


def _move_to_rest(port: str, arm: KnownArm, prompter: Prompter) -> None:
    # These load numba, which a release in place should not wait for.
    from simreal_ros.arm.controller import Controller, Mode
    from simreal_ros.servo.follower import ServoFollower

    profile = load_profile(arm.path)
    try:
        with contextlib.closing(ServoFollower(port, arm.calibration, profile)) as follower:
            controller = Controller(follower, arm.calibration, profile)
            with paced(controller) as cycle:
                prompter.say("Moving to rest. Ctrl-C freezes the arm.")
                controller.rest()
                while controller.mode is Mode.RESTING:
                    cycle()
            if controller.mode is not Mode.OFF or follower.torque_on:
                raise SimrealError(controller.reason)
    except KeyboardInterrupt:
        prompter.say(f"The arm is frozen, and holds. {how_to_release(port)}")
        raise
    except SimrealError as error:
        raise SimrealError(f"{error} The arm was not released. {how_to_release(port)}") from error
