"""The steps of ``simreal camera calibrate``. Each of its three inputs comes from files or from the rig."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from simreal_ros.arm.geometry import driving
from simreal_ros.arm.units import Units
from simreal_ros.errors import InputError
from simreal_ros.servo.observer import ServoObserver, geometry_of
from simreal_ros.vision import calibrating
from simreal_ros.vision.bench_file import BenchFile, beside, read_bench_file, write_bench_file
from simreal_ros.vision.board import CORNERS, SQUARE_M, BoardView, find_board
from simreal_ros.vision.calibrating import BoardPlace, Lens, Touch
from simreal_ros.vision.calibration import CameraCalibration
from simreal_ros.vision.camera import Camera
from simreal_ros.vision.images import PICTURE_SUFFIXES, Size, read_image, write_image

logger = logging.getLogger(__name__)

MAX_VIEWS = 100

_EDGES = ("top", "bottom", "left", "right")
_CORNERS = ("top left", "top right", "bottom right", "bottom left")
_POSES = [
    *(f"in the middle of the picture, with its {edge} edge tilted away" for edge in _EDGES),
    *(f"at the {corner} of the picture, a little tilted" for corner in _CORNERS),
]


@dataclass(frozen=True, kw_only=True)
class CameraCalibrationOptions:
    """The command's flags, by the same names. ``square`` and ``thickness`` are in millimetres."""

    bench: Path
    views: list[Path] | None = None
    keep_lens: bool = False
    table: Path | None = None
    touches: Path | None = None
    camera: str | None = None
    size: Size | None = None
    rotation: int = 0
    port: str | None = None
    calibration: str | None = None
    units: Units = "radians"
    square: float = SQUARE_M * 1000
    thickness: float = 0.0


def calibrate_camera(
    options: CameraCalibrationOptions, wait: Callable[[str], object]
) -> tuple[CameraCalibration, Lens, BoardPlace, int]:
    """Write the top camera into the bench file. Returns it, the fits behind it, and the number of views.

    ``wait`` shows an instruction, and returns once the person has followed it.
    """
    bench = read_bench_file(options.bench) if options.bench.exists() else BenchFile()
    _check_options(options, bench)
    square, folder = options.square / 1000, beside(options.bench, time.strftime("%Y%m%d-%H%M%S"))
    if options.touches:
        arm_calibration = calibrating.calibration_for(options.units, options.calibration)
        touches = calibrating.read_touches(options.touches, options.units, arm_calibration)
    geometry = geometry_of(options.calibration, options.port)
    with contextlib.ExitStack() as stack:
        # Both are opened first, so that a wrong port is not found only after all the views.
        arm = take = None
        if options.port:
            arm = ServoObserver(options.port, options.calibration, limp=True)
            stack.callback(arm.close)
        if options.camera:
            size = options.size or (bench.camera.size if bench.camera and options.keep_lens else None)
            live = stack.enter_context(Camera(options.camera, size=size, rotation=options.rotation))
            take = _photographer(live, folder, wait)
        views = _read_views(options.views) if options.views else []
        if take and not (options.views or options.keep_lens):
            for number, pose in enumerate(_POSES, start=1):
                ask = f"View {number} of {len(_POSES)}: hold the board near the camera, {pose}."
                views.append(take(ask, f"views/{number}.png"))
        if views:
            # Views that will not do are better refused before the touches than after.
            calibrating.fit_lens(views)
        if arm:
            touches = _touch(arm, folder / "touches.csv", wait)
        source = options.touches or folder / "touches.csv"
        with driving(geometry):
            board = calibrating.place_board(
                touches, square=square, thickness=options.thickness / 1000, source=source
            )
        if options.table:
            on_table = _read_table_view(options.table)
        elif take:
            on_table = take("Leave the board where it is, and fold the arm out of the way.", "table.png")
    lens = _lens(views, on_table, bench.camera)
    camera = calibrating.place_camera(lens, on_table, board, square=square)
    if "top" in bench.backgrounds:
        logger.warning("The photograph belongs to the old calibration. Run `simreal camera match` again.")
    backgrounds = {name: pictures for name, pictures in bench.backgrounds.items() if name != "top"}
    changes = {"cameras": {**bench.cameras, "top": camera}, "backgrounds": backgrounds}
    write_bench_file(options.bench, bench.model_copy(update=changes))
    if board.error > calibrating.TOUCH_WARNING_M or abs(board.touch_height) > 2 * calibrating.TOUCH_WARNING_M:
        logger.warning(
            "The touches do not fit the board well, so tracked places will be off by about as much. Check "
            "--square and the arm's calibration, and touch with the very tip."
        )
    return camera, lens, board, len(views)


def _check_options(options: CameraCalibrationOptions, bench: BenchFile) -> None:
    if options.keep_lens and bench.camera is None:
        raise InputError(f"{options.bench} has no lens to keep. Calibrate once without --keep-lens.")
    if options.keep_lens and bench.camera and bench.camera.fisheye:
        raise InputError("The board cannot place a fisheye lens. Calibrate without --keep-lens.")
    if not options.camera and not (options.table and (options.views or options.keep_lens)):
        raise InputError("Give --camera to take the pictures now, or both --views and --table.")
    if bool(options.port) == bool(options.touches):
        raise InputError("Give either --port, to touch the corners now, or --touches.")
    if not 10 <= options.square <= 100 or not 0 <= options.thickness <= 100:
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


def _photographer(
    camera: Camera, folder: Path, wait: Callable[[str], object]
) -> Callable[[str, str], BoardView]:
    camera.fresh_frame()

    def take(instruction: str, name: str) -> BoardView:
        while True:
            wait(instruction)
            rgb = camera.fresh_frame().rgb
            if (view := find_board(rgb)) is not None:
                write_image(folder / name, rgb)
                return view
            write_image(folder / "missed.png", rgb)
            logger.warning(
                "Too little of the board was seen. The camera's picture is %s.", folder / "missed.png"
            )

    return take


def _touch(arm: ServoObserver, path: Path, wait: Callable[[str], object]) -> list[Touch]:
    logger.info("Tape the board face up on the table, in the camera's view and the arm's reach.")
    touches = []
    for corner in CORNERS:
        wait(
            f"Corner {corner}: by hand, rest the tip of the fixed finger on the black square's outer corner."
        )
        touches.append((corner, arm.angles()))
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
