"""The pictures that a fixed camera is placed from: the arm in motion, in poses as unlike as can be had."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from simreal_ros.arm.geometry import Geometry
from simreal_ros.arm.joints import FloatArray
from simreal_ros.arm.kinematics import gripper_pose, link_poses
from simreal_ros.mirror.cameras.fixed.shape import Indices
from simreal_ros.mirror.cameras.fixed.view import LAG, ZEROS
from simreal_ros.mirror.cameras.footage import Clip, Footage
from simreal_ros.vision.images import Image, Size

LONGEST_SIDE = 400
FLOW_CELLS = 80
"""Along the picture's longer side."""
LAGS = np.linspace(-0.2, 0.5, 71)

_MOST_CLIPS = 24
_BLOCK_SECONDS = 4.0
"""A few long episodes are dealt to the halves in blocks of this length."""
_STEP = 0.014
"""Metres that the hand should move between the two pictures of a flow."""
_LONGEST_GAP = 0.4
_CHANGED = 10
"""Grey levels."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Moment:
    episode: int
    picture: Image
    flow: FloatArray
    """Pixels by which each cell has moved in a later picture."""
    readings: FloatArray
    """Shape (2, len(LAGS), 6): what this picture and the later one show, at each lag."""


def poses(
    moments: Sequence[Moment], view: FloatArray, geometry: Geometry, *, later: bool = False
) -> FloatArray:
    """The links (T, 7, 3, 4) that the pictures show, with the view's lag and zeros."""
    place = float(np.interp(view[LAG], LAGS, np.arange(len(LAGS))))
    row = min(int(place), len(LAGS) - 2)
    around = np.array([moment.readings[int(later), row : row + 2] for moment in moments])
    readings = around[:, 0] + (place - row) * (around[:, 1] - around[:, 0])
    return link_poses(readings + np.append(0, view[ZEROS]), geometry)


def most_unlike(features: FloatArray, count: int) -> Indices:
    """Up to ``count`` distinct rows, each as far as possible from those before it."""
    chosen: list[int] = []
    distance = np.linalg.norm(features - features.mean(axis=0), axis=1) + 1
    while len(chosen) < count and distance.max() > 0:
        chosen.append(int(distance.argmax()))
        distance = np.minimum(distance, np.linalg.norm(features - features[chosen[-1]], axis=1))
    return np.array(chosen, dtype=np.intp)


def choose_frames(footage: Footage, geometry: Geometry, count: int) -> list[tuple[Clip, Indices]]:
    """For each clip, rows of a frame, a later frame and a half (0 or 1). Each half gets ``count`` in all."""
    clips = footage.spread(_MOST_CLIPS)
    found, places = [], []
    for number, clip in enumerate(clips):
        first, later = _moving_frames(clip, geometry)
        block = (clip.time[first] - clip.time[0]) // _BLOCK_SECONDS * (len(clips) < 4)
        found.append(np.column_stack([first, later, (number + block) % 2, np.full_like(first, number)]))
        places.append(link_poses(clip.positions(first), geometry)[:, 3:, :, 3].reshape(-1, 12))
    rows, features = np.vstack(found).astype(np.intp), np.vstack(places)
    halves = [np.flatnonzero(rows[:, 2] == half) for half in (0, 1)]
    if not all(map(len, halves)):
        return []
    rows = rows[np.sort(np.concatenate([half[most_unlike(features[half], count)] for half in halves]))]
    return [(clip, rows[rows[:, 3] == number, :3]) for number, clip in enumerate(clips)]


def _moving_frames(clip: Clip, geometry: Geometry) -> tuple[Indices, Indices]:
    """The frames after which the hand soon moves by a step, and the frames at which it has."""
    hand = gripper_pose(clip.positions(), geometry)[0]
    first = np.arange(len(hand))
    later = np.full(len(hand), -1)
    for gap in range(max(round(_LONGEST_GAP / np.median(np.diff(clip.time))), 2), 1, -1):
        moved = first[:-gap][np.linalg.norm(hand[gap:] - hand[:-gap], axis=1) >= _STEP]
        later[moved] = moved + gap
    return first[later >= 0], later[later >= 0]


def read_moments(clip: Clip, rows: Indices, size: Size) -> list[tuple[int, Moment]]:
    """Each with its half."""
    frames = np.unique(rows[:, :2])
    pictures = dict(zip(frames.tolist(), clip.pictures(frames, size), strict=False))
    return [
        (
            half,
            Moment(
                episode=clip.episode.index,
                picture=pictures[first],
                flow=_flow(pictures[first], pictures[later]),
                readings=np.stack([clip.positions([first, later], lag) for lag in LAGS], axis=1),
            ),
        )
        for first, later, half in rows.tolist()
        if later in pictures
    ]


def _flow(first: Image, later: Image) -> FloatArray:
    """Zero where nothing changed: dense flow spills from the arm onto a plain background."""
    solver = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    solver.setFinestScale(0)
    solver.setVariationalRefinementIterations(0)
    before, after = (cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in (first, later))
    flow = solver.calc(before, after, None)  # type: ignore[call-overload]
    changed = cv2.blur(cv2.absdiff(first, later), (3, 3)).max(axis=2) > _CHANGED
    flow *= cv2.morphologyEx(changed.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((11, 11), np.uint8))[
        ..., None
    ]
    scale = FLOW_CELLS / max(before.shape)
    return cv2.resize(flow, None, fx=scale, fy=scale, interpolation=cv2.INTER_NEAREST_EXACT).astype(float)
