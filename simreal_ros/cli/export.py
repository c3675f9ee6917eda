"""Write a LeRobot v3.0 dataset from any source.

Each frame is an observation and the first command issued after it. A source at a fixed rate keeps its rate
and its values. Videos and task text are exported where the source has them. LeRobot is not needed.

Example:
  simreal export demos --out datasets/stack-cubes --successful-only
"""

import argparse
import dataclasses
from pathlib import Path

from simreal_ros.arm.units import UNITS
from simreal_ros.cli._flags import SOURCE_HELP, add_source_arguments, read_source
from simreal_ros.cli._output import add_json_argument, emit
from simreal_ros.errors import InputError
from simreal_ros.report import counted

MAX_FPS = 240
_MERGING = "The videos are H.264. To merge with datasets that LeRobot recorded, export with --codec av1."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help=SOURCE_HELP)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    parser.add_argument(
        "--out-units", choices=UNITS, default="degrees", help="the dataset's unit (default: %(default)s)"
    )
    parser.add_argument("--fps", type=int, metavar="N", help="resample to this rate (default: the source's)")
    parser.add_argument("--instruction", metavar="TEXT", help="the task's text, in place of the source's")
    parser.add_argument("--no-videos", action="store_true", help="leave out the cameras")
    parser.add_argument(
        "--codec",
        choices=("h264", "av1"),
        type=str.lower,
        default="h264",
        help="of the videos; LeRobot records av1, and merges only datasets of one codec (default: h264)",
    )
    parser.add_argument(
        "--robot-type",
        default="so_follower",
        metavar="NAME",
        help="to match an older dataset that you will merge with, such as so101_follower",
    )
    parser.add_argument(
        "--object-pose", action="store_true", help="keep the object's pose as observation.environment_state"
    )
    parser.add_argument("--successful-only", action="store_true", help="only episodes marked as a success")
    add_json_argument(parser)
    add_source_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from simreal_ros.episodes.export import export_dataset
    from simreal_ros.episodes.lerobot.writer import check_destination

    if args.fps is not None and not 1 <= args.fps <= MAX_FPS:
        raise InputError(f"--fps should be from 1 to {MAX_FPS}, not {args.fps}.")
    out = args.out.expanduser()
    check_destination(out)
    result = export_dataset(
        read_source(args.source, args),
        out,
        units=args.out_units,
        fps=args.fps,
        instruction=args.instruction,
        videos=not args.no_videos,
        successful_only=args.successful_only,
        codec=args.codec,
        object_pose=args.object_pose,
        robot_type=args.robot_type,
    )
    kind = f"{result.backend} " if result.backend else ""
    dropped = ", ".join(f"{name} {count:,}" for name, count in result.dropped_frames.items() if count)
    emit(
        args,
        dataclasses.asdict(result),
        f"Wrote {counted(result.episodes, f'{kind}episode')} to {result.path}: "
        f"{result.frames:,} frames at {result.fps:g} fps, in {result.units}, "
        f"with {' and '.join(result.cameras) or 'no'} video.\n"
        f"Dropped frames: {dropped or 'none'}.",
        _MERGING if result.cameras and result.codec == "h264" else "",
    )
