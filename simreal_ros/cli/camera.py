"""Check a camera, calibrate it, and make the twin look like your bench.

The steps build one bench file, which the tracker, `panel --bench` and `up --bench` take.

Example:
  simreal camera check 0
  simreal camera board --out board.pdf
  simreal camera calibrate bench.yaml --camera 0 --port /dev/ttyACM0 --calibration my_arm
  simreal camera match bench.yaml --camera 0 --port /dev/ttyACM0 --calibration my_arm --task pick_place
  simreal camera overlay bench.yaml --camera 0 --port /dev/ttyACM0 --calibration my_arm --out overlay.png
"""

import argparse
import math
import os
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from simreal_ros.arm.cameras import CameraConfig, parse_rotation, parse_size
from simreal_ros.arm.units import UNITS
from simreal_ros.cli import documented_by
from simreal_ros.cli._flags import explained, from_flags
from simreal_ros.cli._output import add_json_argument, emit, format_table
from simreal_ros.errors import InputError
from simreal_ros.rig import terminal
from simreal_ros.vision.bench_file import check_textured
from simreal_ros.vision.board import PAPERS_MM, SQUARE_M, write_board
from simreal_ros.vision.camera import Camera
from simreal_ros.vision.images import write_image

CAMERA_HELP = "an index such as 0, a device path, a stream's URL, a video or a picture"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    steps = parser.add_subparsers(required=True, metavar="STEP", dest="step")

    def step(name: str, act: Callable[[argparse.Namespace], int | None]) -> argparse.ArgumentParser:
        added = steps.add_parser(name, help=(act.__doc__ or "").partition("\n")[0], **documented_by(act))
        added.set_defaults(act=act)
        return added

    _add_check_arguments(step("check", _check))
    board = step("board", _board)
    board.add_argument("--out", type=Path, required=True, metavar="F.pdf", help=".pdf, .svg or .png")
    board.add_argument("--paper", type=str.lower, choices=PAPERS_MM, default="a4", help="default: a4")
    _add_calibrate_arguments(step("calibrate", _calibrate))
    _add_match_arguments(step("match", _match))
    overlay = step("overlay", _overlay)
    _add_scene_arguments(overlay, required=True)
    overlay.add_argument("--out", type=Path, required=True, metavar="F.png")


def run(args: argparse.Namespace) -> int | None:
    return args.act(args)


def _add_rotation_argument(parser: argparse.ArgumentParser) -> None:
    about = "turn the camera's frames clockwise, as the rig will: 90, 180 or 270"
    parser.add_argument("--rotation", type=explained(parse_rotation), default=0, metavar="DEG", help=about)


def _add_check_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help=CAMERA_HELP)
    _add_rotation_argument(parser)
    parser.add_argument("--size", type=explained(parse_size), metavar="WxH", help="the size to ask for")
    parser.add_argument("--fps", type=positive, help="the rate to ask for")
    parser.add_argument("--out", type=Path, metavar="F.png", help="save a frame")
    add_json_argument(parser)


def _check(args: argparse.Namespace) -> int:
    """Measure a camera's size and rate.

    Exits 1 if it stalls, or is slower than --fps.

    Example:
      simreal camera check /dev/video0 --size 640x480 --fps 30 --out frame.png
    """
    with Camera(args.source, size=args.size, fps=args.fps, rotation=args.rotation) as camera:
        frame, status = camera.measure()
    if args.out:
        write_image(args.out, frame.rgb)
    emit(args, asdict(status), status.message)
    return 0 if status.state == "ok" else 1


def _board(args: argparse.Namespace) -> None:
    """Write the ChArUco board, to print.

    Example:
      simreal camera board --out board.pdf --paper letter
    """
    write_board(args.out, args.paper)
    print(f"Wrote {args.out}. Print it at 100%, and glue it to something flat and stiff.")


def _add_calibrate_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bench", type=Path, metavar="BENCH.yaml", help="made, or brought up to date")
    lens = parser.add_mutually_exclusive_group()
    lens.add_argument(
        "--views", type=Path, nargs="+", metavar="F", help="pictures of the tilted board, or a folder"
    )
    lens.add_argument(
        "--keep-lens", action="store_true", help="the camera has only moved: keep the file's lens"
    )
    parser.add_argument("--table", type=Path, metavar="F", help="a picture of the board where it was touched")
    parser.add_argument(
        "--touches", type=Path, metavar="F.csv", help="columns: corner and the arm's five joints"
    )
    parser.add_argument("--camera", metavar="SOURCE", help=f"take the pictures here: {CAMERA_HELP}")
    _add_rotation_argument(parser)
    parser.add_argument("--size", type=explained(parse_size), metavar="WxH", help="the size to ask for")
    _add_arm_arguments(parser, "--touches")
    parser.add_argument(
        "--square", type=positive, default=SQUARE_M * 1000, metavar="MM", help="as printed (default: 35)"
    )
    parser.add_argument(
        "--thickness", type=finite, default=0.0, metavar="MM", help="of the board's backing (default: 0)"
    )
    add_json_argument(parser)


def _calibrate(args: argparse.Namespace) -> None:
    """Find the top camera's lens and its place beside the arm.

    It needs views of the tilted board, touches of the board's four corners as it lies on the table, and a
    picture of it lying there. What is not given as files is asked for, and kept beside the bench file.

    Example:
      simreal camera calibrate bench.yaml --camera 0 --port /dev/ttyACM0 --calibration my_arm
      simreal camera calibrate bench.yaml --views views/ --table table.png --touches touches.csv
    """
    from simreal_ros.vision.guided_calibration import CameraCalibrationOptions, calibrate_camera

    camera, lens, board, views = calibrate_camera(from_flags(CameraCalibrationOptions, args), _wait_for_enter)
    result = {
        "camera": camera.model_dump(),
        "views": views,
        "reprojection_px": lens.error_px,
        "touch_error_mm": board.error * 1000,
        "touch_height_mm": board.touch_height * 1000,
    }
    fitted = f"from {views} views, with {lens.error_px:.2f} pixels of error" if views else "kept"
    lines = [
        f"Lens: focal length {camera.focal[0]:.1f} pixels at {camera.size[0]}x{camera.size[1]}, {fitted}.",
        "Place: x {:.3f}, y {:.3f}, z {:.3f} m from the arm's base.".format(*camera.position),
        f"Touches: off by {board.error * 1000:.1f} mm, and {board.touch_height * 1000:+.1f} mm in height.",
        f"Wrote {args.bench}. Next: simreal camera match",
    ]
    emit(args, result, "\n".join(lines))


def _wait_for_enter(instruction: str) -> None:
    terminal.ask(
        f"{instruction} Then press Enter.",
        unanswered="There is no more input, and this step needs a person. Run it in a terminal.",
    )


def _photo(args: argparse.Namespace) -> Any:
    """A picture's path, or the camera that is to take it."""
    return CameraConfig(name="top", source=args.camera, rotation=args.rotation) if args.camera else args.photo


def _add_scene_arguments(parser: argparse.ArgumentParser, *, required: bool) -> None:
    parser.add_argument("bench", type=Path, metavar="BENCH.yaml")
    picture = parser.add_mutually_exclusive_group(required=required)
    picture.add_argument("--photo", type=Path, metavar="F", help="a picture from the top camera")
    picture.add_argument("--camera", metavar="SOURCE", help=f"take it now: {CAMERA_HELP}")
    _add_rotation_argument(parser)
    parser.add_argument("--joints", type=finite, nargs=6, metavar="A", help="the arm's six angles in it")
    _add_arm_arguments(parser, "--joints")
    parser.add_argument("--task", help="the task whose object and goal are in it")
    parser.add_argument(
        "--object-at",
        type=finite,
        nargs=3,
        metavar=("X", "Y", "YAW"),
        help="in metres and degrees (default: where the tracker finds it)",
    )
    add_json_argument(parser)


def _parse_texture(text: str) -> tuple[str, Path]:
    surface, equals, name = text.partition("=")
    if not equals:
        raise InputError("give it as object=face.jpg")
    return check_textured(surface), Path(name).expanduser()


def _add_match_arguments(parser: argparse.ArgumentParser) -> None:
    _add_scene_arguments(parser, required=False)
    parser.add_argument("--empty", action="store_true", help="the picture shows no arm and no objects")
    parser.add_argument(
        "--texture",
        type=explained(_parse_texture),
        action="append",
        default=[],
        metavar="SURFACE=F",
        help="a close picture of one face of object, goal, table or prop_<name>; may be repeated",
    )
    parser.add_argument("--skin", metavar="DIR", help="the makers' meshes: their folder, menagerie or none")


def _match(args: argparse.Namespace) -> None:
    """Take the background, colours and textures from photographs.

    The arm and the task's objects give their colours, and are then painted out of the photograph. What is
    left becomes the top view's background and the table's texture. The rest of the file is kept.

    Example:
      simreal camera match bench.yaml --camera 0 --port /dev/ttyACM0 --calibration my_arm --task pick_place
      simreal camera match bench.yaml --photo bench.jpg --joints 0 -52 26 83 0 20 --units degrees
      simreal camera match bench.yaml --texture object=face.jpg --skin SO-ARM100
    """
    from simreal_ros.tasks.staging import Staging
    from simreal_ros.vision.bench_matching import match_bench

    photo = _photo(args)
    if photo and args.empty and (args.joints or args.port or args.task):
        raise InputError(
            "An --empty picture shows no arm and no objects. Leave out --joints, --port and --task."
        )
    stage = None if args.empty else from_flags(Staging, args).build
    changes, colours, pictures = match_bench(args.bench, photo, stage, textures=args.texture, skin=args.skin)
    rows = [(name, *(f"{part:.2f}" for part in colour)) for name, colour in colours.items()]
    table = format_table(("surface", "red", "green", "blue"), rows) + "\n" if rows else ""
    written = ", ".join(map(str, [args.bench, *pictures]))
    emit(args, changes, f"{table}Wrote {written}. Next: simreal camera overlay")


def _overlay(args: argparse.Namespace) -> None:
    """Show how well the twin's top view agrees with a photograph.

    Use another photograph, with the arm in another pose, than the one that was matched.

    Example:
      simreal camera overlay bench.yaml --camera 0 --port /dev/ttyACM0 --calibration my_arm --out overlay.png
    """
    from simreal_ros.tasks.staging import Staging
    from simreal_ros.vision.bench_matching import write_overlay

    found = write_overlay(args.bench, _photo(args), from_flags(Staging, args).build, args.out)
    lines = ["Outline: nothing of the twin is in view. Check the angles and the camera's calibration."]
    if found.shift_px is not None:
        lines = [
            f"Outline: {found.outline_px:.1f} pixels from the photograph's edges on average; it fits best "
            f"moved by {found.shift_px[0]:+d} across and {found.shift_px[1]:+d} down."
        ]
    rows = [(name, f"{value:.1f}") for name, value in found.colour_difference.items()]
    lines += [format_table(("surface", "colour difference (ΔE)"), rows), f"Wrote {args.out}."]
    figures = {key: value for key, value in vars(found).items() if key != "picture"}
    emit(args, figures, "\n".join(lines))


def finite(text: str) -> float:
    if not math.isfinite(number := float(text.rstrip(","))):
        raise argparse.ArgumentTypeError(f"{text!r} is not a finite number")
    return number


def positive(text: str) -> float:
    if (number := finite(text)) <= 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not above zero")
    return number


def _add_arm_arguments(parser: argparse.ArgumentParser, angles: str) -> None:
    parser.add_argument("--port", type=os.path.expanduser, help="read the follower here; it is never moved")
    parser.add_argument("--calibration", metavar="F", help="the follower's calibration file or LeRobot id")
    parser.add_argument("--units", choices=UNITS, default="radians", help=f"of {angles} (default: radians)")
