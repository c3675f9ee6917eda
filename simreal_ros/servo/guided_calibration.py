"""The steps of ``simreal calibrate``, in which a person moves the limp arm by hand."""

import contextlib
import os
import shutil
import signal
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from simreal_ros import files
from simreal_ros.arm.calibration import Calibration, Role
from simreal_ros.arm.joints import ARM_JOINTS, GRIPPER, JOINTS, WRIST_ROLL, JointVector
from simreal_ros.arm.profile import ArmProfile, load_profile, profile_path, save_profile
from simreal_ros.errors import InputError, SimrealError
from simreal_ros.servo import checks, configuration
from simreal_ros.servo.bus import Bus
from simreal_ros.servo.calibrating import FULL_SHARE, LEAST_SHARE, Encoders, RangeSweep, storing
from simreal_ros.servo.identity import KnownArm, identify, ids_of
from simreal_ros.servo.prompts import Prompter
from simreal_ros.signals import on_signals

MAX_TRIM_RAD = 0.35
"""A zero that is off by more was not swept fully, or the arm is not in the pose that was asked for."""
MAX_TOUCH_M, MAX_REST_M = 0.06, 0.15
"""How high a gripper can compute to be while it touches the table, and while the arm is folded."""

_NO_INPUT = "The input ended, so nothing was changed. Run `simreal calibrate` in a terminal."
_ZERO_POSE = "base facing forward, upper arm upright, forearm and hand level, the moving jaw on top"


class GuidedCalibration:
    """Checks the servos and switches their torque off. Until the last step, cancelling loses nothing."""

    def __init__(self, bus: Bus, ids: tuple[int, ...], prompter: Prompter) -> None:
        self._bus, self._prompter = bus, prompter
        servos = checks.read_all(bus, ids)
        checks.refuse(found for found in checks.check_servos(servos) if found.check in ("model", "voltage"))
        if any(servo.holding for servo in servos.values()):
            prompter.ask_to_hold("The arm is holding, and must be limp.", unanswered=_NO_INPUT)
            configuration.release_or_raise(bus, ids)
            servos = checks.read_all(bus, ids)
        self._servos = configuration.store_common(bus, servos)
        self._encoders = Encoders(bus, self._servos)

    def calibrate(self, path: Path, role: Role, show: Callable[[RangeSweep], None]) -> None:
        """Write a new calibration to the servos and to ``path``. ``show`` displays the sweep as it goes."""
        if (known := identify(self._servos)) and known.path.resolve() != path.resolve():
            self._prompter.say(
                f"This arm is the {known.role} of {known.path}. That file will no longer match it."
            )
        self._ask(f"Hold each joint in the middle of its range: {_ZERO_POSE} and half open. Press Enter.")
        calibration = self._sweep(show)
        # Of an older profile, only what the user chose outlives the zeros that it was measured under.
        profile = self._poses(calibration, role, ArmProfile(home=load_profile(path).home))
        # Once the file is written there is no way back, so this last moment is not interrupted.
        with on_signals(signal.SIG_IGN), storing(self._bus, self._servos, calibration):
            for old in filter(Path.exists, (path, profile_path(path))):
                shutil.copyfile(old, f"{old}.previous")
            with files.replacing(profile_path(path)) as scratch:
                save_profile(scratch, profile)
                files.write_json(path, calibration.to_dict())

    def restore(self, arm: KnownArm) -> None:
        """Write an existing calibration to the servos."""
        if not checks.offsets_match(self._servos, arm.calibration):
            other = identify(self._servos)
            held = f"that of the {other.role} in {other.path}" if other else "one that is in no file here"
            question = f"The servos' calibration is {held}. Another arm's would send joints into their stops."
            if self._ask(f"{question} Replace it with {arm.path}? [y/N]") not in ("y", "yes"):
                raise SimrealError("Nothing was changed.")
        with storing(self._bus, self._servos, arm.calibration):
            pass

    def record_poses(self, arm: KnownArm | None, *, leader: bool) -> Path:
        """Update only the profile of ``arm``, or of the file that the servos match. Returns its path."""
        if (arm := arm or identify(self._servos)) is None:
            raise InputError(
                "No file in LeRobot's folders matches these servos. Name one: --poses-only FILE."
            )
        checks.refuse(checks.check_calibration(self._servos, arm.calibration, self._bus.port.port_name))
        role = "leader" if leader else arm.role
        profile = self._poses(arm.calibration, role, load_profile(arm.path))
        save_profile(profile_path(arm.path), profile)
        return profile_path(arm.path)

    def _ask(self, question: str) -> str:
        return self._prompter.ask(f"\n{question}", unanswered=_NO_INPUT)

    def _sweep(self, show: Callable[[RangeSweep], None]) -> Calibration:
        sweep = RangeSweep(self._encoders)
        question = "Move each joint but wrist_roll gently from stop to stop. Then press Enter."
        warned: list[str] = []

        def follow() -> None:
            sweep.update()
            show(sweep)

        while True:
            self._prompter.ask(f"\n{question}", unanswered=_NO_INPUT, meanwhile=follow)
            short, still = sweep.short_of(FULL_SHARE), sweep.short_of(LEAST_SHARE)
            if not short or (short == warned and not still):
                return sweep.calibration()
            warned = short
            question = (
                f"{checks.listed(still)} hardly moved. Move each from stop to stop, then press Enter."
                if still
                else f"{checks.listed(short)} moved less than usual, and a joint's zero is the middle of its "
                "sweep. Go on to both stops, or accept it as it is, then press Enter."
            )

    def _poses(self, calibration: Calibration, role: Role, old: ArmProfile) -> ArmProfile:
        """A step that is skipped keeps what ``old`` has."""
        trim = self._trim(calibration)
        profile = old if trim is None else _with_trim(old, trim)
        if role == "leader":
            return profile

        def measure(question: str, highest: float) -> tuple[JointVector, float] | None:
            from simreal_ros.arm.kinematics import gripper_pose  # which loads numba

            while self._ask(f"{question} Press Enter, or s and Enter to skip.") not in ("s", "skip"):
                angles = self._encoders.angles(calibration) + profile.trim_rad
                if (height := float(gripper_pose(angles, profile.geometry)[0][2])) <= highest:
                    return angles, height
                self._prompter.say(
                    f"The gripper is {height * 100:.0f} cm above the base, which is too high for that."
                )
            return None

        heights = []
        for where in ("close to the base", "as far out as you will work"):
            if not (touch := measure(f"Touch the table with the closed fingertips, {where}.", MAX_TOUCH_M)):
                break
            heights.append(touch[1])
        rest = measure("Fold the arm into its rest pose, and let go of it.", MAX_REST_M)
        update = {"floor": round(min(heights), 4), "floor_geometry": profile.geometry} if heights else {}
        return profile.model_copy(update=update | ({"rest": _by_name(rest[0])} if rest else {}))

    def _trim(self, calibration: Calibration) -> JointVector | None:
        question = (
            "A trim corrects each joint's zero, and makes a leader and a follower agree. To record one, set "
            f"the arm with a square ({_ZERO_POSE}), then type t and Enter. Enter alone skips it."
        )
        while self._ask(question) == "t":
            trim = -self._encoders.angles(calibration)
            trim[GRIPPER] = 0.0
            # The roll's zero is wherever a hand once held it, so it may be off by any angle.
            off = [name for joint, name in enumerate(JOINTS[:WRIST_ROLL]) if abs(trim[joint]) > MAX_TRIM_RAD]
            if not off:
                return trim
            self._prompter.say(
                f"{checks.listed(off)} is over {np.degrees(MAX_TRIM_RAD):.0f}° from that pose."
            )
        return None


@contextlib.contextmanager
def guided_calibration(port: str, arm: KnownArm | None, prompter: Prompter) -> Iterator[GuidedCalibration]:
    """Open the port. Within the block, any stop signal cancels as Ctrl-C does."""
    with on_signals(signal.default_int_handler), Bus(port, passive=True) as bus:
        yield GuidedCalibration(bus, ids_of(arm), prompter)


def check_destination(path: Path) -> None:
    """Refuse an unwritable path or an unreadable profile now, not after minutes of somebody's work."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"Cannot write {path}. Choose another file with --out.")
    load_profile(path)


def _with_trim(profile: ArmProfile, trim: JointVector) -> ArmProfile:
    """The rest pose is a place, so its angles move with the zeros. The floor must be touched again."""
    rest = profile.rest_rad
    return profile.model_copy(
        update={
            "trim": {name: angle for name, angle in _by_name(trim).items() if name in ARM_JOINTS},
            "rest": None if rest is None else _by_name(rest - profile.trim_rad + trim),
            "floor": None,
        }
    )


def _by_name(angles: JointVector) -> dict[str, float]:
    return dict(zip(JOINTS, (np.round(angles, 4) + 0.0).tolist(), strict=True))
