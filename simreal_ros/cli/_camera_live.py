"""What the camera steps share: their arguments, and reading an arm that a person moves."""

import argparse
import contextlib
import math
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from simreal_ros.arm.calibration import DEFAULT_CALIBRATION, Calibration, load_calibration
from simreal_ros.arm.joints import JointVector
from simreal_ros.arm.profile import load_profile
from simreal_ros.arm.units import UNITS
from simreal_ros.errors import ArmLostError, BusError, InputError
from simreal_ros.graph.options import parse_size
from simreal_ros.rig import terminal as _questions
from simreal_ros.vision.images import Size

CAMERA_HELP = "an index such as 0, a device path, a stream's URL, a video or a picture"

_SAMPLES = 9


def size(text: str) -> Size:
    try:
        return parse_size(text)
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def finite(text: str) -> float:
    if not math.isfinite(number := float(text.rstrip(","))):
        raise argparse.ArgumentTypeError(f"{text!r} is not a finite number")
    return number


def positive(text: str) -> float:
    if (number := finite(text)) <= 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not above zero")
    return number


def add_arm_arguments(parser: argparse.ArgumentParser, angles: str) -> None:
    parser.add_argument("--port", type=os.path.expanduser, help="read the follower here; it is never moved")
    parser.add_argument("--calibration", metavar="F", help="the follower's calibration file or LeRobot id")
    parser.add_argument("--units", choices=UNITS, default="radians", help=f"of {angles} (default: radians)")


def arm_calibration(args: argparse.Namespace) -> Calibration:
    if args.calibration is None and args.units in ("percent", "ticks"):
        raise InputError(f"Angles in {args.units} depend on the arm. Give its file with --calibration.")
    return DEFAULT_CALIBRATION if args.calibration is None else load_calibration(args.calibration)


@contextlib.contextmanager
def open_arm(args: argparse.Namespace, *, limp: bool = False) -> Iterator[Callable[[], JointVector]]:
    """Yields a function that reads the angles. The bus is opened so that it cannot carry a goal."""
    from simreal_ros.servo.connection import Connection
    from simreal_ros.servo.identity import follower_on

    class Onlooker(Connection):
        passive = True

    known = follower_on(args.port, args.calibration or "")

    def read() -> JointVector:
        positions: list[JointVector] = []
        # A bus that goes on failing ends this with ArmLostError.
        while len(positions) < _SAMPLES:
            try:
                positions.append(arm.read().position)
            except BusError as error:
                if isinstance(error, ArmLostError):
                    raise
        return np.median(positions, axis=0)

    with contextlib.closing(Onlooker(args.port, known.calibration, load_profile(known.path))) as arm:
        if limp and any(servo.holding for servo in arm.servos.values()):
            raise InputError(
                f"The arm on {args.port} is holding its pose, and must be moved by hand here. Release it "
                f"with `simreal rest --port {args.port}`."
            )
        yield read


def ask(instruction: str) -> None:
    """Wait for Enter."""
    _questions.ask(
        f"{instruction} Then press Enter.",
        unanswered="There is no more input, and this step needs a person. Run it in a terminal.",
    )


def beside(bench: Path, name: str) -> Path:
    """Where a file that belongs to a bench file goes: ``bench.table.png`` for ``bench.yaml``."""
    return bench.with_name(f"{bench.stem}.{name}")
