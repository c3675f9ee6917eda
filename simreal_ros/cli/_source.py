"""The options of every command that reads a SOURCE."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from simreal_ros.arm.calibration import Calibration
from simreal_ros.arm.units import UNITS

if TYPE_CHECKING:
    from simreal_ros.episodes.source import Source

SOURCE_HELP = "a recording, a rosbag2, a LeRobot dataset or a trajectory CSV"


def add_source_arguments(parser: argparse.ArgumentParser) -> None:
    """The command adds the positional argument itself, since some take several."""
    group = parser.add_argument_group("reading a SOURCE")
    group.add_argument(
        "--units",
        choices=UNITS,
        type=str.lower,
        help="the source's unit, where it cannot be inferred; degrees and percent have the gripper in 0..100",
    )
    group.add_argument(
        "--calibration", metavar="F", help="the follower's LeRobot calibration: a file or an id"
    )
    group.add_argument("--arm", metavar="NAME", help="which arm, where the source holds several")
    group.add_argument("--episodes", metavar="RANGES", help="such as 0-39 or 2,5,10- (default: all)")


def read_source(
    path: str | Path,
    args: argparse.Namespace,
    *,
    commands_only: bool = False,
    likely_calibration: Calibration | None = None,
) -> "Source":
    from simreal_ros.episodes.source import load_source

    return load_source(
        path,
        units=args.units,
        calibration=args.calibration,
        arm=args.arm,
        episodes=args.episodes,
        commands_only=commands_only,
        likely_calibration=likely_calibration,
    )
