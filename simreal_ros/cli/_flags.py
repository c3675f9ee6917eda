"""The flags that several commands share, and how flags become the library's arguments."""

import argparse
import dataclasses
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simreal_ros.arm.units import UNITS, ZEROS
from simreal_ros.errors import InputError

if TYPE_CHECKING:
    from simreal_ros.episodes.source import Source

SOURCE_HELP = "a recording, a rosbag2, a LeRobot dataset or a trajectory CSV"
TWIN_HELP = "a file from `simreal sysid`, default (fitted to two real arms) or stock (the makers' parameters)"
HELD_CALIBRATION_HELP = "a file or a LeRobot id (default: the one that the servos match)"


def from_flags(kind: Any, args: argparse.Namespace, **others: Any) -> Any:
    """An instance of the dataclass ``kind``, from the flags named like its fields, and ``others``."""
    names = [field.name for field in dataclasses.fields(kind) if field.name not in others]
    return kind(**{name: getattr(args, name) for name in names}, **others)


def explained(parse: Callable[..., Any], **options: Any) -> Callable[[str], Any]:
    """``parse`` as a flag's type. argparse would replace its error's text with "invalid value"."""

    def convert(text: str) -> Any:
        try:
            return parse(text, **options)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert


def add_port_argument(parser: argparse.ArgumentParser, *, required: bool = True) -> None:
    about = "the arm's serial port, such as /dev/ttyACM0"
    parser.add_argument("--port", required=required, type=os.path.expanduser, metavar="P", help=about)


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
    add_layout_arguments(group)


def add_layout_arguments(group: argparse._ArgumentGroup) -> None:
    """The flags for a source that another stack recorded."""
    for flag, what in (("--positions", "measured positions"), ("--commands", "commands")):
        group.add_argument(
            flag,
            metavar="NAME",
            help=f"where the {what} are, if they are not found: a bag's topic, a dataset's feature, "
            "or what a CSV's six headings share",
        )
    group.add_argument(
        "--true-fps",
        type=float,
        metavar="HZ",
        help="the rate at which frames were really recorded, where a dataset or CSV states another",
    )
    group.add_argument(
        "--zero",
        choices=ZEROS,
        type=str.lower,
        default="middle",
        help="where the source's angles are 0: the middle of each range, as in LeRobot, or tick 2048, as in "
        "ros2_control's Feetech driver (default: middle)",
    )


def read_source(path: str | Path, args: argparse.Namespace, **overrides: Any) -> "Source":
    from simreal_ros.episodes.source import load_source

    names = ("units", "calibration", "arm", "episodes", "positions", "commands", "true_fps", "zero")
    given = {name: getattr(args, name) for name in names}
    return load_source(path, **given | overrides)


def check_output(out: Path, *inputs: str | Path | None) -> None:
    """Refuse an output file that is unwritable or is also an input, before any work."""
    if out.is_dir():
        raise InputError(f"{out} is a folder. Give the name of a file to write.")
    if out.exists() and any(path and Path(path).exists() and out.samefile(path) for path in inputs):
        raise InputError(f"{out} is also an input, and would be lost. Give another name.")
    folder = next(parent for parent in out.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write {out}: {folder} is not a folder that you may write in.")
