"""Calibrate an arm by hand, step by step, into a file that LeRobot reads too.

It also records a zero trim and, for a follower, the table's height and the rest pose, in NAME.simreal.yaml
beside that file. The arm is never driven. Cancelled at any point, the servos and the files stay as they were.

Example:
  simreal calibrate --port /dev/ttyACM0 --id my_follower
  simreal calibrate --port /dev/ttyACM1 --id my_leader --leader
  simreal calibrate --port /dev/ttyACM0 --poses-only    # keep LeRobot's calibration
"""

import argparse
import os
import shutil
import sys
import time
from pathlib import Path

import numpy as np

from simreal_ros import files
from simreal_ros.arm.calibration import Calibration, Role, lerobot_path
from simreal_ros.arm.joints import ARM_JOINTS, GRIPPER, JOINTS, WRIST_ROLL, JointVector
from simreal_ros.arm.profile import ArmProfile, load_profile, profile_path
from simreal_ros.cli import _port
from simreal_ros.cli._output import format_table
from simreal_ros.errors import InputError, SimrealError
from simreal_ros.rig import terminal as _questions
from simreal_ros.servo import checks, configuration
from simreal_ros.servo.bus import Bus
from simreal_ros.servo.calibrating import FULL_SHARE, LEAST_SHARE, Encoders, Sweep, storing
from simreal_ros.servo.identity import KnownArm, identify, ids_of, named_arm
from simreal_ros.servo.inventory import read_present, roll_call
from simreal_ros.servo.pacing import on_signals

MAX_TRIM_RAD = 0.35
"""A zero that is off by more was not swept fully, or the arm is not in the pose that was asked for."""
MAX_TOUCH_M, MAX_REST_M = 0.06, 0.15
"""How high a gripper can compute to be while it touches the table, and while the arm is folded."""

_NO_INPUT = "The input ended, so nothing was changed. Run `simreal calibrate` in a terminal."
_ZERO_POSE = "base facing forward, upper arm upright, forearm and hand level, the moving jaw on top"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _port.add_port_argument(parser)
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
    path = None if args.restore or args.poses_only is not None else _destination(args, role)
    with on_signals(_cancel), Bus(args.port, passive=True) as bus:
        servos = _limp_servos(bus, ids_of(arm))
        if path is not None:
            _calibrate(bus, servos, path, role)
        elif args.restore and arm:
            _restore(bus, servos, arm)
        else:
            _record_poses(bus, servos, arm or identify(servos), args.leader)


def _cancel() -> None:
    raise KeyboardInterrupt


def _ask(question: str) -> str:
    return _questions.ask(f"\n{question}", unanswered=_NO_INPUT)


def _destination(args: argparse.Namespace, role: Role) -> Path:
    if args.id is not None and (not args.id or Path(args.id).name != args.id):
        raise InputError(f"--id {args.id!r} should be a plain name. Give a path with --out.")
    path = args.out.expanduser() if args.out else lerobot_path(args.id or role, role)
    # Now, and not after minutes of somebody's work.
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"Cannot write {path}. Choose another file with --out.")
    load_profile(path)
    return path


def _limp_servos(bus: Bus, ids: tuple[int, ...]) -> checks.Servos:
    roll = roll_call(bus, ids)
    checks.refuse(checks.check_roll_call(roll, ids, bus.port.port_name))
    servos = read_present(bus, ids, roll)
    checks.refuse(found for found in checks.check_servos(servos) if found.check in ("model", "voltage"))
    if any(servo.holding for servo in servos.values()):
        _questions.ask_to_hold("The arm is holding, and must be limp.", unanswered=_NO_INPUT)
        if holding := configuration.release(bus, ids):
            raise SimrealError(f"Servo {checks.listed(holding)} may still be holding. Try again.")
        servos = read_present(bus, ids, roll)
    return {
        name: configuration.store(bus, servo, configuration.common_values(servo))
        for name, servo in servos.items()
    }


def _calibrate(bus: Bus, servos: checks.Servos, path: Path, role: Role) -> None:
    if (known := identify(servos)) and known.path.resolve() != path.resolve():
        _questions.say(f"This arm is the {known.role} of {known.path}. That file will no longer match it.")
    encoders = Encoders(bus, servos)
    _ask(f"Hold each joint in the middle of its range: {_ZERO_POSE} and half open. Press Enter.")
    calibration = _sweep(Sweep(encoders))
    # Of an older profile, only what the user chose outlives the zeros that it was measured under.
    profile = _poses(encoders, calibration, role, ArmProfile(home=load_profile(path).home))
    # Once the file is written there is no way back, so this last moment is not interrupted.
    with on_signals(lambda: None), storing(bus, servos, calibration):
        for old in filter(Path.exists, (path, profile_path(path))):
            shutil.copyfile(old, f"{old}.previous")
        with files.replacing(profile_path(path)) as scratch:
            files.write_yaml(scratch, profile.model_dump(exclude_none=True))
            files.write_json(path, calibration.to_dict())
    print(f"Wrote {path} and {profile_path(path).name}. The servos hold the same calibration.")


def _restore(bus: Bus, servos: checks.Servos, arm: KnownArm) -> None:
    if not checks.offsets_match(servos, arm.calibration):
        other = identify(servos)
        held = f"that of the {other.role} in {other.path}" if other else "one that is in no file here"
        question = f"The servos' calibration is {held}. Another arm's would send joints into their stops."
        if _ask(f"{question} Replace it with {arm.path}? [y/N]") not in ("y", "yes"):
            raise SimrealError("Nothing was changed.")
    with storing(bus, servos, arm.calibration):
        print(f"The servos hold the calibration in {arm.path}.")


def _record_poses(bus: Bus, servos: checks.Servos, arm: KnownArm | None, leader: bool) -> None:
    if arm is None:
        raise InputError("No file in LeRobot's folders matches these servos. Name one: --poses-only FILE.")
    checks.refuse(checks.check_calibration(servos, arm.calibration, bus.port.port_name))
    role = "leader" if leader else arm.role
    profile = _poses(Encoders(bus, servos), arm.calibration, role, load_profile(arm.path))
    files.write_yaml(profile_path(arm.path), profile.model_dump(exclude_none=True))
    print(f"Wrote {profile_path(arm.path)}.")


class _LiveTable:
    """Redraws itself on a terminal. In a log it prints only when a joint's sweep becomes full."""

    def __init__(self, sweep: Sweep) -> None:
        self._sweep = sweep
        self._drawn_at = 0.0
        self._short: list[str] | None = None

    def __call__(self) -> None:
        sweep, live = self._sweep, sys.stderr.isatty()
        sweep.update()
        short = sweep.short_of(FULL_SHARE)
        if short == self._short and not (live and time.monotonic() - self._drawn_at > 0.1):
            return
        states = [
            "not swept" if j == WRIST_ROLL else "more" if n in short else "ok" for j, n in enumerate(JOINTS)
        ]
        rows = zip(JOINTS, sweep.low, sweep.now, sweep.high, states, strict=True)
        rewind = f"\033[{len(JOINTS) + 1}F\033[J" if live and self._short is not None else ""
        _questions.say(rewind + format_table(("joint", "  min", "  now", "  max", "range"), rows))
        self._short, self._drawn_at = short, time.monotonic()


def _sweep(sweep: Sweep) -> Calibration:
    question = "Move each joint but wrist_roll gently from stop to stop. Then press Enter."
    warned: list[str] = []
    while True:
        _questions.ask(f"\n{question}", unanswered=_NO_INPUT, meanwhile=_LiveTable(sweep))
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


def _poses(encoders: Encoders, calibration: Calibration, role: Role, old: ArmProfile) -> ArmProfile:
    """A step that is skipped keeps what ``old`` has."""
    trim = _trim(encoders, calibration)
    profile = old if trim is None else _with_trim(old, trim)
    if role == "leader":
        return profile

    def measure(question: str, highest: float) -> tuple[JointVector, float] | None:
        from simreal_ros.arm.kinematics import gripper_pose

        while _ask(f"{question} Press Enter, or s and Enter to skip.") not in ("s", "skip"):
            angles = encoders.angles(calibration) + profile.trim_rad
            if (height := float(gripper_pose(angles)[0][2])) <= highest:
                return angles, height
            _questions.say(
                f"The gripper is {height * 100:.0f} cm above the base, which is too high for that."
            )
        return None

    heights = []
    for where in ("close to the base", "as far out as you will work"):
        if not (touch := measure(f"Touch the table with the closed fingertips, {where}.", MAX_TOUCH_M)):
            break
        heights.append(touch[1])
    rest = measure("Fold the arm into its rest pose, and let go of it.", MAX_REST_M)
    update = {"floor": round(min(heights), 4)} if heights else {}
    return profile.model_copy(update=update | ({"rest": _by_name(rest[0])} if rest else {}))


def _trim(encoders: Encoders, calibration: Calibration) -> JointVector | None:
    question = (
        "A trim corrects each joint's zero, and makes a leader and a follower agree. To record one, set the "
        f"arm with a square ({_ZERO_POSE}), then type t and Enter. Enter alone skips it."
    )
    while _ask(question) == "t":
        trim = -encoders.angles(calibration)
        trim[GRIPPER] = 0.0
        # The roll's zero is wherever a hand once held it, so it may be off by any angle.
        off = [name for joint, name in enumerate(JOINTS[:WRIST_ROLL]) if abs(trim[joint]) > MAX_TRIM_RAD]
        if not off:
            return trim
        _questions.say(f"{checks.listed(off)} is over {np.degrees(MAX_TRIM_RAD):.0f}° from that pose.")
    return None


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
