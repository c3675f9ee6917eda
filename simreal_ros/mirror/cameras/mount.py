"""Telling a fixed camera from one on the wrist, by how much of its picture moves when the hand does."""

import numpy as np

from simreal_ros.arm.geometry import Geometry
from simreal_ros.mirror.cameras.footage import Footage
from simreal_ros.mirror.cameras.tracks import track_footage

SURELY_FIXED, SURELY_WRIST = 0.3, 0.6
"""Of ``moving_share``. The arm moves in a fixed view, and the jaws stand still in the wrist's."""

_CELLS = 8
_MOVED = 2 / 640
"""Of the picture's longer side."""


def moving_share(footage: Footage, geometry: Geometry) -> float | None:
    """Of the parts of the picture that have corners, the share in which most move while the hand does.

    None if the hand never moves, or the pictures show nothing to follow.
    """
    votes = np.zeros((_CELLS, _CELLS, 2))
    for stretch in track_footage(footage, geometry, stretches=24, keys=2, most_clips=12):
        start, end = stretch.pixels[np.isfinite(stretch.pixels).all(axis=(1, 2))].swapaxes(0, 1)
        moved = np.linalg.norm(end - start, axis=1) > _MOVED * max(footage.size)
        cells = np.clip(start * _CELLS / footage.size, 0, _CELLS - 1).astype(int)
        np.add.at(votes, (*cells.T, moved.astype(int)), 1)
    still, moving = votes[votes.sum(axis=2) >= 3].T
    return float(np.mean(moving > still)) if len(still) >= 3 else None
