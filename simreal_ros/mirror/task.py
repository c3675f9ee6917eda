"""The task that demonstrations show: an object, where it starts, and where it should go."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from simreal_ros.arm.geometry import Geometry
from simreal_ros.arm.joints import FloatArray
from simreal_ros.episodes.source import Source
from simreal_ros.errors import InputError
from simreal_ros.mirror.demonstrations import LEAST_RISE, Demonstration, find_demonstrations
from simreal_ros.mirror.goal import goal_keys, releases
from simreal_ros.mirror.objects import fit_object, grasp_heights, grasp_widths
from simreal_ros.mirror.placement import object_start, spread
from simreal_ros.sysid.limits import assumed_range
from simreal_ros.tasks.checks import check_task
from simreal_ros.tasks.objects import Start, TableObject
from simreal_ros.tasks.recorded import recorded_task
from simreal_ros.tasks.task import Task
from simreal_ros.twin.file import Twin

MOST = 0.6
"""The share of the episodes that must agree. The rest may be fumbled, or empty."""
NO_INSTRUCTION = "Do the task as it was demonstrated."
_CARRIED_DISTANCE = 0.06
"""Metres. A lift that ends nearer to where it began was a fumble."""
_HIGHEST_GRASP = 0.15
_SHARES = (0.9, 0.8, 0.6, 0.4)
"""Of the demonstrations, that a range covers. Its corners may be out of reach, and then it is narrowed."""


@dataclass(frozen=True, kw_only=True, eq=False)
class MirroredTask:
    document: dict[str, Any]
    """The keys of the task file."""
    no_scene: str | None = None
    """Why the task has no scene."""
    starts: Sequence[Start] = ()
    releases: FloatArray = field(default_factory=lambda: np.empty((0, 3)))
    """Shape (N, 3): where the bottom of the object was when it was let go."""


def mirror_task(source: Source, twin: Twin, *, name: str, time_limit: float | None = None) -> MirroredTask:
    recorded = recorded_task(source.episodes)
    plain = {"version": recorded["version"], "name": name, **recorded}
    plain["instruction"] = recorded["instruction"] or NO_INSTRUCTION
    plain["time_limit"] = time_limit or recorded["time_limit"]
    demonstrations = find_demonstrations(source.episodes, twin.geometry_on())
    episodes = len({episode.index for episode in source.episodes})
    if reason := _not_one_object(demonstrations, episodes, twin.geometry_on()):
        return MirroredTask(document=plain, no_scene=reason)
    item = fit_object(twin, demonstrations, assumed_range(source, twin.likely_calibration))
    starts = [object_start(demonstration, item, twin.geometry_on()) for demonstration in demonstrations]
    let_go = releases(demonstrations, item, twin.geometry_on())
    for share in _SHARES:
        scene = {"object": _object_keys(item), "start": _start_keys(starts, item, share)}
        scene |= goal_keys(demonstrations, item, scene["start"], twin.geometry_on(), share)
        document = {**plain, "kind": scene.pop("kind"), **scene}
        try:
            check_task(Task(document))
        except InputError as error:
            reason = f"the scene that they suggest is not possible ({str(error).partition(': ')[2]})"
        else:
            return MirroredTask(document=document, starts=starts, releases=let_go)
    return MirroredTask(document=plain, no_scene=reason)


def _not_one_object(demonstrations: Sequence[Demonstration], episodes: int, geometry: Geometry) -> str | None:
    count = len(demonstrations)
    if count < MOST * episodes:
        return f"in {episodes - count} of {episodes} episodes, no grasp rises {1000 * LEAST_RISE:g} mm"
    several = sum(_carries(one, geometry) > 1 for one in demonstrations)
    if count - several < MOST * count:
        return f"in {several} of {episodes} episodes, the arm carries something more than once"
    widths = grasp_widths(demonstrations, geometry)
    usual = np.median(widths)
    if np.mean(np.abs(widths - usual) <= max(0.004, usual / 3)) < MOST:
        low, high = 1000 * np.quantile(widths, [0.1, 0.9])
        return f"the jaws hold things of different widths, from {low:.0f} to {high:.0f} mm"
    if (height := np.median(grasp_heights(demonstrations, geometry))) > _HIGHEST_GRASP:
        return f"the jaws close {100 * height:.0f} cm above the table, and not on something that lies on it"
    return None


def _carries(demonstration: Demonstration, geometry: Geometry) -> int:
    paths = (demonstration.path(lift, geometry) for lift in demonstration.lifts)
    return sum(math.dist(path[0, :2], path[-1, :2]) >= _CARRIED_DISTANCE for path in paths)


def _object_keys(item: TableObject) -> dict[str, Any]:
    size = item.height if len(set(item.extents)) == 1 else list(item.extents)
    return {"shape": item.shape, "size": size, "mass": item.mass, "friction": item.friction}


def _start_keys(starts: Sequence[Start], item: TableObject, share: float) -> dict[str, Any]:
    """Yaws that differ by a turn which leaves the object looking the same count as one."""
    turns = 2 * math.pi / item.symmetry
    phases = np.exp(1j * turns * np.array([start.yaw for start in starts]))
    middle = np.angle(phases.mean())
    yaws = np.degrees((middle + np.angle(phases * np.exp(-1j * middle))) / turns)
    return {
        "x": spread([start.x for start in starts], share),
        "y": spread([start.y for start in starts], share),
        "yaw": [round(yaw) for yaw in spread(yaws, share)],
    }
