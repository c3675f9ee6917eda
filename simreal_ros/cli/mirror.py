"""Turn demonstrations into a twin of your arm and a task, and say how far to trust them.

DIR gets twin.yaml and task.yaml, ready for `simreal panel` and `simreal trials`, and report.html. The task
is short, and meant to be edited. From the source's videos it also gets bench.yaml, with the cameras,
their backgrounds and the real colours.

Example:
  simreal mirror my-lerobot-dataset --out bench
  simreal panel --task bench/task.yaml --twin bench/twin.yaml --bench bench/bench.yaml \\
      --policy scripted --out runs/bench
"""

import argparse
from pathlib import Path

from simreal_ros.cli._flags import SOURCE_HELP, add_source_arguments, check_output, read_source
from simreal_ros.cli._output import add_json_argument, emit
from simreal_ros.errors import InputError
from simreal_ros.mirror.cameras.aids import read_aids
from simreal_ros.mirror.cameras.fixed.clicks import CLICKS_PAGE
from simreal_ros.mirror.run import BENCH_FILE, REPORT_FILE, TASK_FILE, TWIN_FILE, check_folder, mirror_bench
from simreal_ros.report.mirror import as_json, as_text, offer_clicks, write_mirror_report
from simreal_ros.tasks.definition import MAX_TIME_LIMIT, MIN_TIME_LIMIT


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help=SOURCE_HELP)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder to write")
    parser.add_argument(
        "--overwrite", action="store_true", help="replace the twin, task and bench file in DIR"
    )
    parser.add_argument(
        "--time-limit",
        type=float,
        metavar="SECONDS",
        help="the task's (default: half as long again as most of the demonstrations)",
    )
    parser.add_argument(
        "--no-videos", action="store_true", help="read only the joints, and write no bench file"
    )
    parser.add_argument(
        "--skin",
        metavar="DIR",
        help="the makers' meshes: a folder, menagerie or none (default: menagerie, where it is installed)",
    )
    parser.add_argument(
        "--camera-motions",
        type=Path,
        metavar="DIR",
        help="place the cameras from this recording of `simreal capture --motions cameras`",
    )
    parser.add_argument(
        "--clicks",
        type=Path,
        metavar="FILE",
        help=f"place fixed cameras from the file that {CLICKS_PAGE} saved",
    )
    add_source_arguments(parser)
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    if args.no_videos and (args.camera_motions or args.clicks):
        raise InputError("--camera-motions and --clicks need the videos. Leave out --no-videos.")
    if args.time_limit is not None and not MIN_TIME_LIMIT <= args.time_limit <= MAX_TIME_LIMIT:
        raise InputError(f"--time-limit is {MIN_TIME_LIMIT} to {MAX_TIME_LIMIT} s, not {args.time_limit:g}.")
    for name in (TWIN_FILE, TASK_FILE, BENCH_FILE, REPORT_FILE):
        check_output(args.out / name, args.source, args.calibration)
    check_folder(args.out, overwrite=args.overwrite, videos=not args.no_videos)
    source = read_source(args.source, args)
    aids = read_aids(source, tour=args.camera_motions, clicks=args.clicks)
    mirror = mirror_bench(
        source,
        args.out,
        videos=not args.no_videos,
        skin=args.skin,
        aids=aids,
        time_limit=args.time_limit,
        progress=True,
    )
    write_mirror_report(mirror, args.calibration)
    offer_clicks(mirror, aids.clicks)
    emit(args, as_json(mirror), *as_text(mirror, args.calibration))
