"""The printed ChArUco board: its page, and finding it in a picture.

Its frame is OpenCV's: the origin at the top left, x to the right, y down the page and z into the paper.
"""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from simreal_ros import files
from simreal_ros.arm.joints import FloatArray
from simreal_ros.errors import InputError
from simreal_ros.vision.images import Image, Size, grey_for_markers, size_of

SQUARES = (7, 5)
SQUARE_M = 0.035
PAPERS_MM = {"a4": (297.0, 210.0), "letter": (279.4, 215.9)}
CORNERS = {1: (0, 0), 2: (SQUARES[0], 0), 3: SQUARES, 4: (0, SQUARES[1])}
"""The outer corners that the gripper touches, by their printed numbers, in squares."""
LEAST_CORNERS = 8

_MARKER_SHARE = 0.7


def _board() -> cv2.aruco.CharucoBoard:
    # Not the objects' dictionary, so that a board left on the table is never taken for an object.
    dictionary = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_5X5_50)
    return cv2.aruco.CharucoBoard(SQUARES, 1.0, _MARKER_SHARE, dictionary)


def board_image(pixels_a_square: int = 420) -> Image:
    """Grey, without a margin. A multiple of 20 pixels gives every cell of a marker the same width."""
    return np.asarray(_board().generateImage((SQUARES[0] * pixels_a_square, SQUARES[1] * pixels_a_square)))


def write_board(path: Path, paper: str = "a4") -> None:
    from matplotlib.figure import Figure

    if (kind := path.suffix.lower().lstrip(".")) not in ("pdf", "svg", "png"):
        raise InputError(f"Cannot tell a format from the name {path}. End it in .pdf, .svg or .png.")
    (page_width, page_height), square = PAPERS_MM[paper], SQUARE_M * 1000
    width, height = SQUARES[0] * square, SQUARES[1] * square
    figure = Figure(figsize=(page_width / 25.4, page_height / 25.4))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.imshow(board_image(), cmap="gray", extent=(0, width, height, 0), interpolation="none", aspect="auto")
    axes.set_xlim((width - page_width) / 2, (width + page_width) / 2)
    axes.set_ylim((height + page_height) / 2, (height - page_height) / 2)
    axes.set_axis_off()
    for number, (column, row) in CORNERS.items():
        place = (column * square + (6 if column else -6), row * square + (6 if row else -6))
        axes.text(*place, str(number), size=20, weight="bold", ha="center", va="center")
    advice = (
        f"Print at 100%. From corner 1 to corner 2 should measure {width:g} mm; if not, divide what you "
        f"measure by {SQUARES[0]} and give it as --square."
    )
    axes.text(width / 2, height + 8, advice, size=9, ha="center", va="center")
    with files.replacing(path) as scratch:
        figure.savefig(scratch, format=kind, dpi=304.8)


@dataclass(frozen=True, eq=False)
class BoardView:
    """The board's inner corners as found in one picture."""

    squares: FloatArray
    """Shape (N, 3): where they are on the board, in squares."""
    pixels: FloatArray
    size: Size


def find_board(rgb: Image) -> BoardView | None:
    """Detect the board. None if too few corners are seen, or they lie on one line."""
    board, (grey, zoom) = _board(), grey_for_markers(rgb)
    corners, ids, _, _ = cv2.aruco.CharucoDetector(board).detectBoard(grey)
    if ids is None or len(ids) < LEAST_CORNERS or board.checkCharucoCornersCollinear(ids):
        return None
    squares = np.asarray(board.getChessboardCorners(), dtype=float).reshape(-1, 3)[ids.ravel().astype(int)]
    # Versions of OpenCV differ by half a pixel in what the detector returns; this settles it.
    pixels = np.ascontiguousarray(corners, dtype=np.float32).reshape(-1, 1, 2)
    spacing = np.sort(np.linalg.norm(pixels - pixels[:, 0], axis=-1), axis=1)[:, 1].min()
    reach = max(2, round(spacing * (1 - _MARKER_SHARE) / 2))
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 0.005)
    exact = cv2.cornerSubPix(
        cv2.GaussianBlur(grey, (0, 0), 0.8 * zoom), pixels, (reach, reach), (-1, -1), stop
    )
    return BoardView(squares, (exact.reshape(-1, 2).astype(float) + 0.5) / zoom - 0.5, size_of(rgb))
