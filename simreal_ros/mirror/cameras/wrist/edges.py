"""The edges that stay in place in a wrist camera's pictures while the scene moves: those of the jaws."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from simreal_ros.arm.geometry import Geometry
from simreal_ros.arm.joints import GRIPPER
from simreal_ros.mirror.cameras.footage import Shot
from simreal_ros.mirror.cameras.tracks import Stretch, hand_motion
from simreal_ros.vision.images import Image

_MOST_SHOTS = 60
_LEAST_SHOTS = 5
_MOST_OPENINGS = 6
_SAME_OPENING = np.radians(0.4)
_OTHER_OPENING = np.radians(2.5)
_FAINTEST = 2.5
"""Grey levels a pixel: the slope at which an edge counts half."""


@dataclass(frozen=True, eq=False)
class Edges:
    field: NDArray[np.float32]
    """Shape (height, width, 2): cosine and sine of twice the gradient's angle, averaged over pictures.

    An edge that every picture has gives a length near 1, whichever side is brighter. The scene's cancel.
    """
    count: int
    shot: Shot
    """One of those pictures."""
    opening: float | None
    """The gripper's reading in them, or None if they have any, and so show only the fixed finger."""


def lasting_edges(stretches: Sequence[Stretch], geometry: Geometry, lag: float) -> list[Edges]:
    """First for the fixed finger, then at the commonest openings. Empty if the hand hardly moves."""
    shots, readings = [], []
    for stretch in stretches:
        positions = stretch.clip.positions(stretch.frames, lag)
        for number in np.flatnonzero(hand_motion(positions, geometry) > 0.02).tolist():
            shots.append(stretch.shots[number])
            readings.append(positions[number, GRIPPER])
    if len(shots) < _LEAST_SHOTS:
        return []
    openings, found = np.array(readings), [_averaged(shots, None)]
    alike = np.abs(openings[:, None] - openings) < _SAME_OPENING
    counts = alike.sum(axis=1)
    while len(found) <= _MOST_OPENINGS and counts[best := np.argmax(counts)]:
        group = [shots[number] for number in np.flatnonzero(alike[best])]
        found.append(_averaged(group, float(np.median(openings[alike[best]]))))
        counts[np.abs(openings - openings[best]) < _OTHER_OPENING] = 0
    return found


def _averaged(shots: Sequence[Shot], opening: float | None) -> Edges:
    chosen = shots[:: -(-len(shots) // _MOST_SHOTS)]
    field = np.asarray(sum(_oriented_edges(shot.picture) for shot in chosen)) / len(chosen)
    return Edges(
        field.astype(np.float32), len(shots), max(chosen, key=lambda shot: shot.picture.mean()), opening
    )


def _oriented_edges(picture: Image) -> NDArray[np.float32]:
    smooth = cv2.GaussianBlur(picture.astype(np.float32), (0, 0), 0.7)
    x, y = (cv2.Sobel(smooth, cv2.CV_32F, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    xx, xy, yy = (cv2.transform(a * b, np.full((1, 3), 1 / 3)) for a, b in ((x, x), (x, y), (y, y)))
    # Against the strongest slope nearby, so that a bold edge is no wider than a faint one.
    strongest = cv2.dilate(xx + yy, np.ones((3, 3), np.uint8)) + _FAINTEST**2
    return np.dstack([(xx - yy) / strongest, 2 * xy / strongest]).astype(np.float32)
