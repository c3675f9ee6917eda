"""Grasp detection without a contact sensor."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from simreal_ros.arm.geometry import Geometry, driven_geometry
from simreal_ros.arm.joints import GRIPPER, FloatArray
from simreal_ros.arm.kinematics import gripper_pose
from simreal_ros.tasks import jaws

if TYPE_CHECKING:  # It loads MuJoCo.
    from simreal_ros.tasks.objects import TableObject

SQUEEZE = 0.008
"""Fingers bend and gears have play, so a held object seems up to this much narrower than it is."""
PLAY = 0.003
SHUT = 0.005
SHORTEST_GRASP = 0.3
DROP_HEIGHT = 0.015
LET_GO_WITHIN = 0.03


@dataclass(frozen=True, eq=False)
class Trace:
    """One row a tick. Poses are NaN where the object was not seen."""

    time: FloatArray
    position: FloatArray
    pose: FloatArray
    geometry: Geometry = field(default_factory=driven_geometry)

    @cached_property
    def seen(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.pose[:, 0])

    @cached_property
    def _frames(self) -> tuple[FloatArray, FloatArray]:
        return gripper_pose(self.position, self.geometry)

    @property
    def gripper(self) -> FloatArray:
        return self._frames[0]

    @property
    def opening(self) -> FloatArray:
        """The direction in which the jaws open."""
        return self._frames[1][:, :, 2]

    @cached_property
    def gap(self) -> FloatArray:
        return jaws.gap_at(self.position[:, GRIPPER], self.geometry)

    @cached_property
    def between_jaws(self) -> FloatArray:
        return self.gripper + self.opening * self.gap[:, None] / 2


@dataclass(frozen=True)
class Grasp:
    lift: float
    """The most that the gripper rose while it held on."""
    release_height: float | None
    """How far above the pick-up it let go; None where it never did."""

    def is_drop(self, goal_height: float) -> bool:
        return self.release_height is not None and self.release_height > goal_height + DROP_HEIGHT


def is_released(trace: Trace, item: "TableObject", pose: FloatArray) -> bool:
    """Whether, at the end, the jaws are clear of the object or open wider than it."""
    if math.dist(trace.between_jaws[-1], pose[:3]) > _reach(item):
        return True
    return bool(trace.gap[-1] > item.width_along(trace.opening[-1], pose) + PLAY)


def may_be_held(trace: Trace, item: "TableObject", *, highest_surface: float) -> bool:
    """Whether the jaws may hold the object at the end, wherever it was last seen.

    They may if they have been at one of its widths ever since they were low enough to pick it up.
    """
    fits = (trace.gap >= min(item.extents) - SQUEEZE) & (trace.gap <= math.hypot(*item.extents) + PLAY)
    since = np.logical_and.accumulate(fits[::-1])[::-1]
    return bool(np.any(trace.between_jaws[since, 2] <= highest_surface + item.height / 2 + _reach(item)))


def _reach(item: "TableObject") -> float:
    """The furthest that a held object's centre can be from the point between the jaws."""
    return math.hypot(item.radius, item.height / 2) + 0.005


def find_grasps(trace: Trace, item: "TableObject", *, tracked: bool) -> list[Grasp]:
    """The periods in which the jaws were around the object, at its width.

    A tracker loses a carried object. There a grasp lasts while the jaws keep that width, and counts only
    if the object is then seen where they opened.
    """
    grasps = []
    for first, end in _closed_spans(trace, item, tracked):
        if trace.time[end - 1] - trace.time[first] < SHORTEST_GRASP:
            continue
        if tracked and not _turned_up(trace, first, end):
            continue
        heights = trace.between_jaws[first:end, 2] - trace.between_jaws[first, 2]
        grasps.append(Grasp(float(heights.max()), float(heights[-1]) if end < len(trace.time) else None))
    return grasps


def _closed_spans(trace: Trace, item: "TableObject", tracked: bool) -> Iterator[tuple[int, int]]:
    latest = trace.pose[np.maximum.accumulate(np.where(trace.seen, np.arange(len(trace.time)), 0))]
    around = np.linalg.norm(trace.between_jaws - latest[:, :3], axis=1) <= _reach(item)
    fits = (trace.gap >= max(min(item.extents) - SQUEEZE, SHUT)) & (trace.gap <= 2 * _reach(item))
    lasts = fits if tracked else fits & around
    end = 0
    for first in np.flatnonzero(fits & around).tolist():
        if first < end or trace.gap[first] > item.width_along(trace.opening[first], latest[first]) + PLAY:
            continue
        gap = trace.gap[first:]
        over = ~lasts[first:] | (gap > np.minimum.accumulate(gap) + PLAY)
        end = first + int(np.append(over, True).argmax())
        yield first, end


def _turned_up(trace: Trace, first: int, end: int) -> bool:
    later = trace.pose[end - 1 :][trace.seen[end - 1 :], :2]
    from_release = np.linalg.norm(later - trace.between_jaws[end - 1, :2], axis=1)
    from_pickup = np.linalg.norm(later - trace.between_jaws[first, :2], axis=1)
    return bool(np.any(from_release <= np.minimum(from_pickup, LET_GO_WITHIN)))
