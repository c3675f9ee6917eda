"""Whether a fixed camera has moved between two pictures in which the arm, hands and objects have too.

Small patches on the first picture's edges are sought in the second. What moved may outnumber what stayed, so
the majority cannot decide. But when the camera moves, nothing stays: a shift counts only if hardly any patch
fits better where it was.
"""

import math
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from simreal_ros.vision.images import Image, fit_image, size_of

LEAST_SHIFT = 2.0
"""Pixels, at a width of 640 or less. In a usual webcam that is a fifth of a degree."""
_WIDTHS = (640, 160)
"""Pictures are compared at the first, and then at the second for a shift beyond the first's search."""
_PATCH, _SEARCH, _CELL = 8, 36, 10
"""Pixels: a patch's radius, how far it is sought, and the spacing of patches."""
_MOST_PATCHES, _FEWEST_PATCHES = 500, 8
_EDGE = 12.0
"""The least Sobel gradient of an edge, which is well above a sensor's noise."""
_MATCH, _BETTER = 0.85, 0.03
"""Normalised correlations: of a patch that is found, and by which one place must beat another."""
_ROLLS = np.radians(sorted(np.arange(-5, 5.1, 0.5), key=abs))


@dataclass(frozen=True)
class CameraShift:
    """How the scene has moved in the picture, in the live picture's pixels. All zero if it has not."""

    right: float = 0.0
    down: float = 0.0
    clockwise_deg: float = 0.0
    pixels: float = 0.0
    """How far the patches moved, on average."""

    @property
    def moved(self) -> bool:
        return self.pixels > 0


def measure_shift(reference: Image, live: Image) -> CameraShift | None:
    """The shift from ``reference`` to ``live``, or None if too little of the scene is found in both."""
    width, height = size_of(live)
    for most in _WIDTHS:
        scale = max(width / most, 1.0)
        size = round(width / scale), round(height / scale)
        shift = _compare(_grey(fit_image(reference, size)), _grey(fit_image(live, size)), scale)
        # Only the finest pictures can show that a camera is still.
        if shift and (shift.moved or most == _WIDTHS[0]):
            return shift
    return None


def blend(reference: Image, live: Image) -> Image:
    """Both pictures at half strength. Still things look double until the camera is back in its place."""
    return np.asarray(cv2.addWeighted(fit_image(reference, size_of(live)), 0.5, live, 0.5, 0))


def _grey(rgb: Image) -> NDArray:
    # The mean of the channels, since a strong colour can have the table's luminance.
    return cv2.GaussianBlur(cv2.transform(rgb.astype(np.float32), np.full((1, 3), 1 / 3)), (0, 0), 0.8)


def _compare(reference: NDArray, live: NDArray, scale: float) -> CameraShift | None:
    points = _edge_points(reference)
    if len(points) < _FEWEST_PATCHES:
        return None
    patches, enough = _Patches(reference, live, points), max(_FEWEST_PATCHES, 0.08 * len(points))
    in_place = patches.at(np.zeros_like(points))
    # No other place can beat a near-perfect match, so only the rest are sought. That is most of the cost.
    unmoved = in_place > 1 - _BETTER
    sought = np.flatnonzero(~unmoved)
    if len(sought) < enough <= unmoved.sum():
        return CameraShift()
    scores = patches.everywhere(sought)
    # A pixel of slack, since a turned camera does not move the whole picture alike.
    nearby = np.array([cv2.dilate(score, np.ones((3, 3))) for score in scores])
    votes = (nearby > _MATCH) & (nearby > in_place[sought, None, None] + _BETTER)
    offsets = points - np.array(size_of(live)) / 2
    # An exact match counts for a little more than one that needs the slack.
    roll, step = _most_voted((votes * (100 + 50 * scores)).astype(np.uint8), offsets[sought])
    moves = np.clip(step + _roll_moves(offsets, roll), -_SEARCH, _SEARCH)
    at_move = np.max([patches.at(moves + slack) for slack in product((-1, 0, 1), repeat=2)], axis=0)
    moved = (at_move > _MATCH) & (at_move > in_place + _BETTER)
    stayed = (in_place > _MATCH) & (in_place > at_move + _BETTER)
    pixels = float(np.linalg.norm(moves[moved], axis=1).mean()) if moved.any() else 0.0
    # After a shift of a patch's radius or more, some edges happen to lie where others did.
    by_chance = 4 + min(0.15 * moved.sum(), 20) * min(pixels / _PATCH, 1) ** 2
    if moved.sum() >= enough and stayed.sum() < by_chance and pixels >= LEAST_SHIFT:
        right, down = (step * scale).tolist()
        return CameraShift(right, down, math.degrees(roll), pixels * scale)
    unmoved[sought] = in_place[sought] > np.maximum(_MATCH, scores.max(axis=(1, 2)) - _BETTER)
    return (
        CameraShift() if unmoved.sum() >= enough or (moved.sum() >= enough and pixels < LEAST_SHIFT) else None
    )


def _edge_points(grey: NDArray) -> NDArray[np.intp]:
    """The x and y of the strongest edge in each cell that has one."""
    gradient = cv2.magnitude(cv2.Sobel(grey, -1, 1, 0), cv2.Sobel(grey, -1, 0, 1))[
        _PATCH:-_PATCH, _PATCH:-_PATCH
    ]
    if min(gradient.shape) < _CELL:
        return np.empty((0, 2), np.intp)
    cells = sliding_window_view(gradient, (_CELL, _CELL))[::_CELL, ::_CELL]
    rows, columns = np.nonzero(cells.max(axis=(2, 3)) > _EDGE)
    down, across = np.divmod(cells[rows, columns].reshape(-1, _CELL**2).argmax(axis=1), _CELL)
    points = np.column_stack([columns * _CELL + across, rows * _CELL + down]) + _PATCH
    return np.random.default_rng(0).permutation(points)[:_MOST_PATCHES]


class _Patches:
    """The reference's patch around each point, and its correlation with the live picture."""

    def __init__(self, reference: NDArray, live: NDArray, points: NDArray[np.intp]) -> None:
        self._corners, self._side = points - _PATCH, 2 * _PATCH + 1
        self._patches = self._cut(reference, self._corners)
        self._live = np.pad(live, _SEARCH, mode="edge")
        # Where the live picture is flat, rounding alone would decide the correlation.
        self._live += np.random.default_rng(0).standard_normal(self._live.shape, np.float32)

    def _cut(self, grey: NDArray, corners: NDArray[np.intp]) -> NDArray:
        """Each with a mean of 0 and a norm of 1."""
        cut = sliding_window_view(grey, (self._side, self._side))[corners[:, 1], corners[:, 0]]
        cut -= cut.mean(axis=(1, 2), keepdims=True)
        return np.asarray(cut / np.linalg.norm(cut, axis=(1, 2), keepdims=True))

    def at(self, moves: NDArray[np.intp]) -> NDArray:
        """For each patch, at its own step across and down."""
        live = self._cut(self._live, self._corners + _SEARCH + np.clip(moves, -_SEARCH, _SEARCH))
        return np.asarray((self._patches * live).sum(axis=(1, 2)))

    def everywhere(self, chosen: NDArray[np.intp]) -> NDArray:
        """For the chosen patches, at every step down and across."""
        side, scores = self._side + 2 * _SEARCH, []
        for (left, top), patch in zip(self._corners[chosen], self._patches[chosen], strict=True):
            window = self._live[top : top + side, left : left + side]
            scores.append(cv2.matchTemplate(window, patch, cv2.TM_CCOEFF_NORMED))
        return np.array(scores)


def _roll_moves(offsets: NDArray, roll: float) -> NDArray[np.intp]:
    """How a small roll about the picture's centre moves each point."""
    return np.rint(roll * offsets[:, ::-1] * (-1, 1)).astype(np.intp)


def _most_voted(votes: NDArray[np.uint8], offsets: NDArray) -> tuple[float, NDArray[np.intp]]:
    """The roll, and the step across and down, for which most patches vote."""
    side = 2 * _SEARCH + 1
    padded = np.pad(votes, ((0, 0), (side, side), (side, side)))
    windows = sliding_window_view(padded, (side, side), axis=(1, 2))
    tallies = []
    for roll in _ROLLS:
        left, top = (side + _roll_moves(offsets, roll)).T
        tallies.append(windows[np.arange(len(votes)), top, left].sum(axis=0, dtype=np.int32))
    best, down, across = np.unravel_index(np.argmax(tallies), np.shape(tallies))
    return float(_ROLLS[best]), np.array([across, down]) - _SEARCH
