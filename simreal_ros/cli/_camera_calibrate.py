"""``simreal camera calibrate``: each of its three inputs comes from files or from the live rig."""

import argparse
import contextlib
import logging
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from simreal_ros.arm.joints import JointVector
from simreal_ros.cli import _camera_live as live
from simreal_ros.cli._output import add_json_argument, emit
from simreal_ros.errors import InputError
from simreal_ros.vision import calibrating
from simreal_ros.vision.bench_file import BenchFile, read_bench_file, write_bench_file
from simreal_ros.vision.board import CORNERS, SQUARE_M, BoardView, find_board
from simreal_ros.vision.calibrating import BoardPlace, Lens, Touch
from simreal_ros.vision.calibration import CameraCalibration
from simreal_ros.vision.camera import Camera
from simreal_ros.vision.images import PICTURE_SUFFIXES, read_image, write_image

logger = logging.getLogger(__name__)

MAX_VIEWS = 100

_POSES = [
    f"{where} of the picture, {how}"
    for where, how in (
        ("in the middle", "with its top edge tilted away"),
        ("in the middle", "with its bottom edge tilted away"),
        ("in the middle", "with its left edge tilted away"),
        ("in the middle", "with its right edge tilted away"),
        ("at the top left", "a little tilted"),
        ("at the top right", "a little tilted"),
        ("at the bottom right", "a little tilted"),
        ("at the bottom left", "a little tilted"),
    )
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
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
    parser.add_argument("--camera", metavar="SOURCE", help=f"take the pictures here: {live.CAMERA_HELP}")
    parser.add_argument("--size", type=live.size, metavar="WxH", help="the size to ask the camera for")
    live.add_arm_arguments(parser, "--touches")
    parser.add_argument(
        "--square", type=live.positive, default=SQUARE_M * 1000, metavar="MM", help="as printed (default: 35)"
    )
    parser.add_argument(
        "--thickness", type=live.finite, default=0.0, metavar="MM", help="of the board's backing (default: 0)"
    )
    add_json_argument(parser)


def calibrate(args: argparse.Namespace) -> int:
    """Find the top camera's lens and its place beside the arm.

    It needs views of the tilted board, touches of the board's four corners as it lies on the table, and a
    picture of it lying there. What is not given as files is asked for, and kept beside the bench file.

    Example:
      simreal camera calibrate bench.yaml --camera 0 --port /dev/ttyACM0 --calibration my_arm
      simreal camera calibrate bench.yaml --views views/ --table table.png --touches touches.csv
    """
    bench = read_bench_file(args.bench) if args.bench.exists() else BenchFile()
    _check_arguments(args, bench)
    square, folder = args.square / 1000, live.beside(args.bench, time.strftime("%Y%m%d-%H%M%S"))
    touches = args.touches and calibrating.read_touches(args.touches, args.units, live.arm_calibration(args))
    with contextlib.ExitStack() as stack:
        # Both are opened first, so that a wrong port is not found only after all the views.
        read_arm = None if args.touches else stack.enter_context(live.open_arm(args, limp=True))
        take = None
        if args.camera:
            size = args.size or (bench.camera.size if bench.camera and args.keep_lens else None)
            take = _photographer(stack.enter_context(Camera(args.camera, size=size)), folder)
        views = _read_views(args.views) if args.views else []
        if take and not (args.views or args.keep_lens):
            for number, pose in enumerate(_POSES, start=1):
                ask = f"View {number} of {len(_POSES)}: hold the board near the camera, {pose}."
                views.append(take(ask, f"views/{number}.png"))
        if views:
            # Views that will not do are better refused before the touches than after.
            calibrating.fit_lens(views)
        if read_arm:
            touches = _touch(read_arm, folder / "touches.csv")
        source = args.touches or folder / "touches.csv"
        board = calibrating.place_board(
            touches, square=square, thickness=args.thickness / 1000, source=source
        )
        if take and not args.table:
            on_table = take("Leave the board where it is, and fold the arm out of the way.", "table.png")
        else:
            on_table = _read_table_view(args.table)
    lens = _lens(views, on_table, bench.camera)
    camera = calibrating.place_camera(lens, on_table, board, square=square)
    write_bench_file(args.bench, _with_camera(bench, camera))
    _report(args, camera, lens, board, len(views))
    return 0


def _check_arguments(args: argparse.Namespace, bench: BenchFile) -> None:
    if args.keep_lens and bench.camera is None:
        raise InputError(f"{args.bench} has no lens to keep. Calibrate once without --keep-lens.")
    if not args.camera and not (args.table and (args.views or args.keep_lens)):
        raise InputError("Give --camera to take the pictures now, or both --views and --table.")
    if bool(args.port) == bool(args.touches):
        raise InputError("Give either --port, to touch the corners now, or --touches.")
    if not 10 <= args.square <= 100 or not 0 <= args.thickness <= 100:
        raise InputError("--square (10 to 100) and --thickness (0 to 100) are in millimetres.")


def _read_views(given: Iterable[Path]) -> list[BoardView]:
    paths: list[Path] = []
    for path in given:
        inside = (file for file in path.glob("[!.]*") if file.suffix.lower() in PICTURE_SUFFIXES)
        paths += sorted(inside) if path.is_dir() else [path]
    if len(paths) > MAX_VIEWS:
        raise InputError(f"{len(paths)} views are over the limit of {MAX_VIEWS}. Twenty are plenty.")
    views: list[BoardView] = []
    for path in paths:
        if (view := find_board(read_image(path))) is None:
            logger.warning("%s does not show enough of the board, and is left out.", path)
        elif views and view.size != views[0].size:
            raise InputError(
                f"{path} has another size than the views before it. Use one camera, at one size."
            )
        else:
            views.append(view)
    if not views:
        raise InputError("None of --views shows the board. It must be the one from `simreal camera board`.")
    return views


def _read_table_view(path: Path) -> BoardView:
    if (view := find_board(read_image(path))) is None:
        raise InputError(f"{path} does not show enough of the board. Move the arm aside, and avoid glare.")
    return view


def _photographer(camera: Camera, folder: Path) -> Callable[[str, str], BoardView]:
    camera.fresh_frame()

    def take(instruction: str, name: str) -> BoardView:
        while True:
            live.ask(instruction)
            rgb = camera.fresh_frame().rgb
            if (view := find_board(rgb)) is not None:
                write_image(folder / name, rgb)
                return view
            write_image(folder / "missed.png", rgb)
            logger.warning(
                "Too little of the board was seen. The camera's picture is %s.", folder / "missed.png"
            )

    return take


def _touch(read_arm: Callable[[], JointVector], path: Path) -> list[Touch]:
    logger.info("Tape the board face up on the table, in the camera's view and the arm's reach.")
    touches = []
    for corner in CORNERS:
        live.ask(
            f"Corner {corner}: by hand, rest the tip of the fixed finger on the black square's outer corner."
        )
        touches.append((corner, read_arm()))
    calibrating.write_touches(path, touches)
    logger.info("The pictures and touches are kept in %s.", path.parent)
    return touches


def _lens(views: list[BoardView], on_table: BoardView, known: CameraCalibration | None) -> Lens:
    if not views and known is not None:
        kept = known.for_frames(on_table.size, "The picture of the board on the table")
        return Lens(kept.size, kept.matrix, np.array(kept.distortion))
    if on_table.size != views[0].size:
        raise InputError(
            "The picture of the table has another size than the views. Use one camera, at one size."
        )
    return calibrating.fit_lens([*views, on_table])


def _with_camera(bench: BenchFile, camera: CameraCalibration) -> BenchFile:
    if bench.photograph is not None:
        logger.warning("The photograph belongs to the old calibration. Run `simreal camera match` again.")
    return bench.model_copy(update={"camera": camera, "photograph": None})


def _report(
    args: argparse.Namespace, camera: CameraCalibration, lens: Lens, board: BoardPlace, views: int
) -> None:
    if board.error > calibrating.TOUCH_WARNING_M or abs(board.touch_height) > 2 * calibrating.TOUCH_WARNING_M:
        logger.warning(
            "The touches do not fit the board well, so tracked places will be off by about as much. Check "
            "--square and the arm's calibration, and touch with the very tip."
        )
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
