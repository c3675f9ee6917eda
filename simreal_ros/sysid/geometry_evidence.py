"""What a recording shows of an arm's geometry: its touches of the table, its grasps, and where jaws meet."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter, minimum_filter1d

from simreal_ros.arm.geometry import Geometry
from simreal_ros.arm.joints import GRIPPER, FloatArray
from simreal_ros.arm.kinematics import clearance, fingertip_height, gripper_pose
from simreal_ros.episodes.cleaning import period
from simreal_ros.episodes.episode import Episode
from simreal_ros.sysid.grasps import Grasp, find_grasps
from simreal_ros.sysid.samples import Samples
from simreal_ros.tasks.jaws import gap_at

_CELL = np.array([0.015, np.radians(8)])
"""Of reach and pitch. Links bend, so poses this alike share one error, and count as one observation."""
_MOST_OBSERVATIONS = 30
"""Of one kind. An operator's habits do not average out, however long the recording."""
_SAMPLES_A_CELL = 8
_LOW = 0.09
"""Metres above the lowest fingertip. Zeros that are 8° off tilt the table by less."""
_LEAST_PUSH = 0.0025
_PUSH_SECONDS = 0.15
_STILL_SPEED = 0.03
"""Metres a second, vertically."""
_CLEAR_OF_ITSELF = 0.03
"""Of ``clearance``. Nearer than this, the arm may be held up by its own shoulder."""
_THIN = 0.008
"""Metres. A wider object in the jaws may reach the table before the fingers do."""
_NEAR_SHUT = np.radians(2)
_FRICTION = np.radians([0.7, 4.0])
"""The least and the most by which friction alone holds jaws short of their goal."""


@dataclass(frozen=True, eq=False)
class Poses:
    position: FloatArray
    """Shape (N, 6)."""
    weight: FloatArray
    """Each one's share of an independent observation."""


@dataclass(frozen=True, eq=False)
class Evidence:
    touches: Poses
    """Where something held the fingers up: most often the table."""
    lowest: Poses
    """The lowest pose at each reach and pitch. The table is no higher."""
    grasps: Poses
    """Where each episode's first grasp closed."""
    releases: Poses
    """Where the first ``len(releases.weight)`` of those grasps were let go."""
    width: float
    """Of what was grasped, in metres."""
    places_touched: int
    held_up: list[NDArray[np.bool_]]
    """For each episode, the frames that ``touches`` were drawn from."""


def gather(episodes: Sequence[Samples], free: Sequence[FloatArray], geometry: Geometry) -> Evidence:
    """``free`` is where the servos would have gone in free air. ``geometry`` need only be near the truth."""
    used = [samples.seconds[:, :GRIPPER].sum(axis=1) > 0 for samples in episodes]
    found = find_grasps([samples.episode for samples in episodes])
    smooth = [median_filter(samples.position, size=(3, 1), mode="nearest") for samples in episodes]
    position = np.concatenate(smooth)
    height = fingertip_height(position, geometry)
    is_low = np.concatenate(used)
    is_low &= height < np.quantile(height[is_low], 0.01) + _LOW
    pushes = height - fingertip_height(np.concatenate(free), geometry)
    # Three standard deviations, from the median, so that the servo model's own error is no touch.
    least = max(_LEAST_PUSH, 3 * 1.4826 * float(np.median(np.abs(pushes))))
    ends = np.cumsum([len(angles) for angles in smooth])[:-1]
    pressing = np.split((pushes > least) & is_low, ends)
    held_up = [
        _held_up(samples.episode, pressed, grasps, geometry)
        for samples, pressed, grasps in zip(episodes, pressing, found, strict=True)
    ]
    low = position[is_low][np.argsort(height[is_low], kind="stable")]
    _, lowest = np.unique(_cells(low, geometry), axis=0, return_index=True)
    firsts = [
        (angles, grasps[0])
        for angles, grasps, kept in zip(smooth, found, used, strict=True)
        if grasps and kept[grasps[0].first]
    ]
    firsts.sort(key=lambda first: first[1].end >= len(first[0]) - 5)
    closed = np.array([angles[grasp.first] for angles, grasp in firsts]).reshape(-1, 6)
    opened = np.array([angles[grasp.end - 1] for angles, grasp in firsts if grasp.end < len(angles) - 5])
    opened = opened.reshape(-1, 6)
    both = np.hstack([_cells(closed[: len(opened)], geometry), _cells(opened, geometry)])
    touched = position[np.concatenate(held_up)]
    return Evidence(
        touches=_thinned(touched, geometry),
        lowest=Poses(low[lowest], np.ones(len(lowest))),
        grasps=Poses(closed, _shares(_cells(closed, geometry))),
        releases=Poses(opened, _shares(both)),
        width=float(np.median([gap_at(grasp.jaw, geometry) for _, grasp in firsts] or [0.0])),
        places_touched=len(np.unique(_cells(touched, geometry), axis=0)),
        held_up=held_up,
    )


def _held_up(
    episode: Episode, pressing: NDArray[np.bool_], grasps: Sequence[Grasp], geometry: Geometry
) -> NDArray[np.bool_]:
    """The frames in which the fingers keep their height, though the servos should have lowered them."""
    if len(episode.time) < 2:
        return np.zeros(len(episode.time), bool)
    speed = np.gradient(fingertip_height(episode.position, geometry), episode.time)
    frames = min(max(round(_PUSH_SECONDS / period(episode.time)), 1), len(pressing))
    held = minimum_filter1d(pressing, frames) & (np.abs(speed) < _STILL_SPEED)
    for grasp in grasps:
        held[grasp.first : grasp.end] &= gap_at(grasp.jaw, geometry) < _THIN
    held[held] = [clearance(pose, geometry)[1] > _CLEAR_OF_ITSELF for pose in episode.position[held]]
    return held


def _cells(position: FloatArray, geometry: Geometry) -> NDArray[np.int64]:
    place, rotation = gripper_pose(position * (0, 1, 1, 1, 1, 1), geometry)
    pitch = np.arctan2(-rotation[:, 2, 0], rotation[:, 0, 0])
    return np.floor(np.column_stack([place[:, 0], pitch]) / _CELL).astype(np.int64)


def _shares(cells: NDArray[np.int64]) -> FloatArray:
    _, cell, counts = np.unique(cells, axis=0, return_inverse=True, return_counts=True)
    return 1 / counts[cell.ravel()] / (1 + len(counts) / _MOST_OBSERVATIONS)


def _thinned(position: FloatArray, geometry: Geometry) -> Poses:
    """A few poses of each cell, evenly spread in time."""
    cells = _cells(position, geometry)
    kept = np.zeros(len(position), bool)
    for cell in np.unique(cells, axis=0):
        rows = np.flatnonzero((cells == cell).all(axis=1))
        kept[rows[np.linspace(0, len(rows) - 1, _SAMPLES_A_CELL).round().astype(int)]] = True
    return Poses(position[kept], _shares(cells[kept]))


def shut_reading(episodes: Sequence[Samples], usual: float) -> float | None:
    """The gripper's reading with its jaws together, or None if the recording never clearly shuts them.

    That is the lowest reading, unless the jaws stood there on an object, or were merely told to.
    """
    jaw = np.concatenate([samples.position[:, GRIPPER] for samples in episodes])
    goal = np.concatenate([samples.command[:, GRIPPER] for samples in episodes])
    lowest = float(np.quantile(jaw, 0.01))
    short = np.median((jaw - goal)[jaw < lowest + _NEAR_SHUT])
    if lowest < usual + _FRICTION[1]:
        return lowest if short > _FRICTION[0] or lowest < usual else None
    # Far above the calibrated end, only jaws that are empty count, as they are when episodes begin.
    if np.mean([samples.position[0, GRIPPER] < lowest + _FRICTION[1] for samples in episodes]) < 0.25:
        return None
    found = find_grasps([samples.episode for samples in episodes])
    if any(grasp.jaw < lowest + _NEAR_SHUT for grasps in found for grasp in grasps):
        return None
    squeezes = [
        samples.command[grasp.first : grasp.end, GRIPPER].min()
        for samples, grasps in zip(episodes, found, strict=True)
        for grasp in grasps
        if grasp.jaw > lowest + 2 * _FRICTION[1]
    ]
    # An operator squeezes the trigger all the way, on an object as on nothing.
    fully_squeezed = bool(squeezes) and np.median(squeezes) < lowest + _NEAR_SHUT
    return lowest if short > _FRICTION[1] or fully_squeezed else None
