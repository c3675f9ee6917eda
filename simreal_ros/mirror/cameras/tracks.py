"""Corners followed from picture to picture, in the stretches of a recording where the hand moves most."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from simreal_ros.arm.geometry import Geometry
from simreal_ros.arm.joints import FloatArray
from simreal_ros.arm.kinematics import gripper_pose
from simreal_ros.episodes.cleaning import period
from simreal_ros.episodes.raw import Rows
from simreal_ros.mirror.cameras.footage import Clip, Footage, Shot
from simreal_ros.vision.images import Image, Size

KEY_SECONDS = 1 / 6
"""Between the pictures in which tracks are noted: five frames at 30 a second."""
SHOT_SIDE = 320

_TRACKED_SIDE = 640
_MOST_CORNERS = 150
_ROUND_TRIP = 0.3
"""Pixels by which a corner, followed into the next picture and back, may miss its start."""
_USUAL_DEPTH = 0.25
"""Metres to what a wrist camera sees. It weighs the hand's travel against its turning."""
_LEAST_MOTION = 0.02
"""Radians between two key pictures."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Stretch:
    """A few seconds of one clip."""

    shots: tuple[Shot, ...]
    """Its key pictures, at no more than ``SHOT_SIDE``."""
    pixels: FloatArray
    """Shape (corners, shots, 2), at the footage's size. NaN where a corner was not seen."""

    @property
    def clip(self) -> Clip:
        return self.shots[0].clip

    @property
    def frames(self) -> Rows:
        return np.array([shot.frame for shot in self.shots])


def hand_motion(positions: FloatArray, geometry: Geometry) -> FloatArray:
    """Roughly the radians by which a view from the hand shifts, from each pose (N, 6) to the next."""
    place, rotation = gripper_pose(positions, geometry)
    turn = np.linalg.norm(np.diff(rotation, axis=0), axis=(1, 2)) / np.sqrt(2)
    return turn + np.linalg.norm(np.diff(place, axis=0), axis=1) / _USUAL_DEPTH


def track_footage(
    footage: Footage, geometry: Geometry, *, stretches: int, keys: int, most_clips: int
) -> list[Stretch]:
    """Up to this many stretches of ``keys`` key pictures each, shared evenly among the clips."""
    ranked = [(clip, _moving_stretches(clip, geometry, keys)) for clip in footage.spread(most_clips)]
    turns = [(rank, clip, frames) for clip, found in ranked for rank, frames in enumerate(found)]
    chosen = sorted(turns, key=lambda turn: turn[0])[:stretches]
    shown = tqdm(chosen, f"Tracking in {footage.name}", unit="stretch", leave=False, disable=None)
    tracked = (_track(footage, clip, frames) for _, clip, frames in shown)
    return [stretch for stretch in tracked if len(stretch.shots) > 1]


def _moving_stretches(clip: Clip, geometry: Geometry, keys: int) -> list[Rows]:
    """The key frames of each stretch in which the hand moves, best first."""
    frames = np.arange(0, len(clip.time), max(round(KEY_SECONDS / period(clip.time)), 1))
    motion = hand_motion(clip.positions(frames), geometry)
    # Beyond a point, speed only blurs.
    worth = np.where(motion > _LEAST_MOTION, np.minimum(motion, 5 * _LEAST_MOTION), 0)
    steps, found = min(keys - 1, len(worth)), []
    while steps and np.max(sums := np.convolve(worth, np.ones(steps), "valid")) > 0:
        first = int(np.argmax(sums))
        found.append(frames[first : first + steps + 1])
        worth[first : first + steps] = -1e3
    # Of equals, each episode offers another first, so that not all show the same part of the task.
    good = -(-len(found) // 2)
    turn = clip.episode.index % max(good, 1)
    return found[turn:good] + found[:turn] + found[good:]


def _track(footage: Footage, clip: Clip, key_frames: Rows) -> Stretch:
    size, spacing = footage.size_within(_TRACKED_SIDE), int(key_frames[1] - key_frames[0])
    frames = np.union1d(np.arange(key_frames[0], key_frames[-1], max(spacing // 5, 1)), key_frames)
    pixels = np.full((_MOST_CORNERS * len(key_frames), len(key_frames), 2), np.nan)
    corners, numbers, begun = np.empty((0, 2), np.float32), np.empty(0, np.intp), 0
    shots: list[Shot] = []
    previous = None
    for frame, picture in zip(frames.tolist(), clip.pictures(frames, size), strict=False):
        grey = np.asarray(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), dtype=np.uint8)
        if previous is not None and len(corners):
            corners, kept = _follow(previous, grey, corners)
            corners, numbers = corners[kept], numbers[kept]
        if frame in key_frames:
            fresh = _new_corners(grey, corners)
            corners, numbers = np.vstack([corners, fresh]), np.append(numbers, begun + np.arange(len(fresh)))
            begun += len(fresh)
            pixels[numbers, len(shots)] = corners
            small = cv2.resize(picture, footage.size_within(SHOT_SIDE), interpolation=cv2.INTER_AREA)
            shots.append(Shot(clip=clip, frame=frame, picture=np.asarray(small)))
        previous = grey
    return Stretch(shots=tuple(shots), pixels=rescale(pixels[:begun, : len(shots)], size, footage.size))


def rescale(pixels: FloatArray, size: Size | Sequence[int], wanted: Size) -> FloatArray:
    return (pixels + 0.5) * np.divide(wanted, size) - 0.5


def _follow(before: Image, after: Image, corners: NDArray) -> tuple[NDArray, NDArray[np.bool_]]:
    """Lucas-Kanade: where the corners went, and which of them can be trusted."""
    window = (21, 21) if max(after.shape) > 400 else (13, 13)
    there, found, _ = cv2.calcOpticalFlowPyrLK(before, after, corners, corners.copy(), winSize=window)
    back, returned, _ = cv2.calcOpticalFlowPyrLK(after, before, there, there.copy(), winSize=window)
    inside = ((there >= 2) & (there <= np.subtract(after.shape[::-1], 3))).all(axis=1)
    near = np.linalg.norm(back - corners, axis=1) < _ROUND_TRIP
    return there, np.logical_and(found, returned).ravel() & inside & near


def _new_corners(grey: Image, corners: NDArray) -> NDArray[np.float32]:
    spacing, free = max(max(grey.shape) // 40, 3), np.full(grey.shape, 255, np.uint8)
    for x, y in corners.round().astype(int).tolist():
        cv2.circle(free, (x, y), spacing, (0,), -1)
    wanted = _MOST_CORNERS - len(corners)
    found = cv2.goodFeaturesToTrack(grey, wanted, 0.005, spacing, mask=free, blockSize=7) if wanted else None
    return np.empty((0, 2), np.float32) if found is None else np.asarray(found, np.float32).reshape(-1, 2)
