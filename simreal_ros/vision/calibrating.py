"""Calibrating the top camera: its lens from tilted views of the board, and its place from the board on the
table, which the gripper ties to the arm's base by touching the corners.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from simreal_ros import tables
from simreal_ros.arm import links
from simreal_ros.arm.calibration import DEFAULT_CALIBRATION, Calibration, load_calibration
from simreal_ros.arm.joints import ARM_JOINTS, JOINTS, FloatArray, JointVector
from simreal_ros.arm.kinematics import gripper_pose
from simreal_ros.arm.units import Units, to_radians
from simreal_ros.errors import InputError
from simreal_ros.vision.board import CORNERS, SQUARE_M, BoardView
from simreal_ros.vision.calibration import MAX_SIDE, CameraCalibration
from simreal_ros.vision.images import Size

MIN_VIEWS = 5
MIN_TILT_DEG = 20
MAX_REPROJECTION = 0.004
"""As a share of the picture's height: about 2 pixels of 480."""
MAX_FOCAL_UNCERTAINTY = 0.02
TOUCH_WARNING_M, TOUCH_LIMIT_M = 0.005, 0.02
MAX_ANGLE_RAD = 3.6

_MAX_TOUCH_BYTES = 1 << 20

Touch = tuple[int, JointVector]
"""A corner's printed number, and the arm's angles as its fixed fingertip rested there."""


@dataclass(frozen=True, eq=False)
class Lens:
    size: Size
    matrix: FloatArray
    distortion: FloatArray
    error_px: float | None = None
    """The root mean square reprojection error of its views."""


@dataclass(frozen=True, eq=False)
class BoardPlace:
    """The board's frame in the base frame, and what the touches left unexplained, in metres."""

    rotation: FloatArray
    position: FloatArray
    error: float
    touch_height: float
    """The mean height of the computed fingertip above the board. It is zero for a perfect arm."""


def fit_lens(views: Sequence[BoardView]) -> Lens:
    again = "Take more, with the board near the camera and tilted by about 30° to each side."
    if len(views) < MIN_VIEWS:
        raise InputError(f"The lens needs {MIN_VIEWS} views that show the board, not {len(views)}. {again}")
    size = views[0].size
    if max(size) > MAX_SIDE:
        raise InputError(
            f"The views are over the limit of {MAX_SIDE} pixels a side. Use the size that you run with."
        )
    # k3 is left at zero: with a hand-held board it trades off against k2, and goes wild in the corners.
    error, matrix, distortion, turns, _, deviations, *_ = cv2.calibrateCameraExtended(
        [view.squares.astype(np.float32) for view in views],
        [view.pixels.astype(np.float32) for view in views],
        size,
        np.eye(3),
        np.zeros(5),
        flags=cv2.CALIB_FIX_K3,
    )
    if not error < MAX_REPROJECTION * size[1]:
        raise InputError(
            f"No one lens explains these views: {error:.1f} pixels of error are left. Fix the board to "
            "something flat, hold it still, and turn off the camera's autofocus."
        )
    normals = np.array([cv2.Rodrigues(turn)[0][:, 2] for turn in turns])
    tilt = math.degrees(math.acos(np.clip((normals @ normals.T).min(), -1, 1)))
    if tilt < MIN_TILT_DEG or not np.ravel(deviations)[0] < MAX_FOCAL_UNCERTAINTY * matrix[0, 0]:
        raise InputError(f"The views are too alike to tell the focal length. {again}")
    return Lens(size, np.asarray(matrix, dtype=float), np.ravel(distortion).astype(float), error)


def fingertip(position: JointVector) -> FloatArray:
    origin, rotation = gripper_pose(position)
    return origin + rotation @ links.FINGERTIP


def place_board(
    touches: Sequence[Touch],
    *,
    square: float = SQUARE_M,
    thickness: float = 0.0,
    source: Path | str = "Touches",
) -> BoardPlace:
    """Fit the board's pose to the touches. It is assumed flat, as an arm measures height poorly."""
    if len({corner for corner, _ in touches}) < 3:
        raise InputError(f"{source}: at least three different corners are needed. Touch all four.")
    tips = np.array([fingertip(position) for _, position in touches])
    touched = tips[:, :2] @ (1, 1j)
    # Seen from above, y runs up the page.
    printed = np.array([CORNERS[corner] for corner, _ in touches]) @ (square, -1j * square)
    turn = np.exp(1j * np.angle(np.vdot(printed - printed.mean(), touched - touched.mean())))
    origin = touched.mean() - turn * printed.mean()
    error = math.sqrt(np.mean(np.abs(origin + turn * printed - touched) ** 2))
    if error > TOUCH_LIMIT_M:
        raise InputError(
            f"{source}: the fingertip's places miss the board's corners by {error * 1000:.0f} mm. Check each "
            "corner's number, the units, the arm's calibration, and that the board did not slide."
        )
    rotation = np.array([[turn.real, turn.imag, 0], [turn.imag, -turn.real, 0], [0, 0, -1]])
    position = np.array([origin.real, origin.imag, thickness])
    return BoardPlace(rotation, position, error, float(tips[:, 2].mean() - thickness))


def place_camera(
    lens: Lens, on_table: BoardView, board: BoardPlace, *, square: float = SQUARE_M
) -> CameraCalibration:
    seen = (on_table.squares * square, on_table.pixels, lens.matrix, lens.distortion)
    _, turn, shift = cv2.solvePnP(*seen, flags=cv2.SOLVEPNP_IPPE)
    turn, shift = cv2.solvePnPRefineLM(*seen, turn, shift)
    rotation = board.rotation @ cv2.Rodrigues(turn)[0].T
    position = board.position - rotation @ shift.ravel()
    return CameraCalibration.from_opencv(lens.size, lens.matrix, lens.distortion, rotation, position)


def calibration_for(units: Units, name: str | None) -> Calibration:
    """The named arm calibration, which angles in ``percent`` or ``ticks`` cannot be converted without."""
    if name is None and units in ("percent", "ticks"):
        raise InputError(f"Angles in {units} depend on the arm. Give its file with --calibration.")
    return DEFAULT_CALIBRATION if name is None else load_calibration(name)


def angles_in_radians(
    values: FloatArray, units: Units, calibration: Calibration, *, source: Path | str
) -> FloatArray:
    angles = to_radians(values, units, calibration)
    if not np.all(np.abs(angles[..., : len(ARM_JOINTS)]) < MAX_ANGLE_RAD):
        raise InputError(
            f"{source}: these are not an arm's angles in {units}. Name their units with --units."
        )
    return angles


def read_touches(
    path: Path, units: Units = "radians", calibration: Calibration = DEFAULT_CALIBRATION
) -> list[Touch]:
    aliases = {f"{joint}.pos": joint for joint in JOINTS}
    table = tables.read_table(path, ("corner", *ARM_JOINTS), aliases=aliases, max_bytes=_MAX_TOUCH_BYTES)
    corners = table.integers("corner").tolist()
    for row, corner in enumerate(corners):
        if corner not in CORNERS:
            raise table.error(row, "corner", "should be 1, 2, 3 or 4, as printed on the board")
    # The gripper's angle does not move the fixed finger.
    values = np.column_stack([*(table.numbers(joint) for joint in ARM_JOINTS), np.zeros(len(table))])
    return list(zip(corners, angles_in_radians(values, units, calibration, source=path), strict=True))


def write_touches(path: Path, touches: Sequence[Touch]) -> None:
    rows = ([corner, *position[: len(ARM_JOINTS)].round(5).tolist()] for corner, position in touches)
    tables.write_table(path, ("corner", *ARM_JOINTS), rows)
