"""A task's goal, from where the demonstrations let go: held up, on the table, on a stand, or in a box."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from simreal_ros.arm.geometry import Geometry
from simreal_ros.arm.joints import FloatArray
from simreal_ros.arm.kinematics import gripper_pose
from simreal_ros.mirror.demonstrations import Demonstration
from simreal_ros.mirror.placement import spread
from simreal_ros.tasks.objects import TableObject

_ON_TABLE = 0.012
"""Metres. An object that is let go lower than this was put on the table."""
_SAME_HEIGHT = 0.008
"""The interquartile range of heights within which it was set down on something, and not dropped."""
_ONE_PLACE = 0.06
"""Releases within this of their middle were aimed at one place. Beyond it, the place itself moved."""
_SMALLEST_RADIUS = 0.02
_STAGES = ["reached", "grasped", "lifted", "placed"]
_MAT_HEIGHT = 0.002
_PROP_COLOUR = "seagreen"


def releases(demonstrations: Sequence[Demonstration], item: TableObject, geometry: Geometry) -> FloatArray:
    """Shape (N, 3): the middle of the object's bottom, in those episodes that end with it let go."""
    places = []
    for demonstration in demonstrations:
        episode, lift = demonstration.episode, demonstration.lifts[-1]
        if lift.end < len(episode.time):
            (taken, left), rotations = gripper_pose(episode.position[[lift.first, lift.end - 1]], geometry)
            centre = left + rotations[1, :, 2] * item.extents[0] / 2
            places.append([*centre[:2], left[2] - taken[2]])
    return np.reshape(places, (-1, 3))


def goal_keys(
    demonstrations: Sequence[Demonstration],
    item: TableObject,
    start: dict[str, Any],
    geometry: Geometry,
    share: float,
) -> dict[str, Any]:
    """The task file's ``kind``, ``stages``, ``goal`` and ``props``, to suit ``share`` of the episodes."""
    rises = [one.raised_frames(geometry)[1].max() for one in demonstrations]
    lift = round(float(np.median(rises)) / 2, 3)
    places = releases(demonstrations, item, geometry)
    if len(places) < len(demonstrations) / 2:
        return {"kind": "lift", "stages": _STAGES[:-1], "goal": {"lift": min(lift, 0.2)}}
    placing = _placing(places, item, start, share)
    placing["goal"]["lift"] = min(lift, 0.03)
    return {"kind": "pick_place", "stages": _STAGES, **placing}


def _placing(places: FloatArray, item: TableObject, start: dict[str, Any], share: float) -> dict[str, Any]:
    x, y, height = np.median(places, axis=0).round(3).tolist()
    scatter = float(np.quantile(np.linalg.norm(places[:, :2] - (x, y), axis=1), share))
    radius = round(max(scatter, _SMALLEST_RADIUS), 3)
    nearest_start = np.clip((x, y), *np.transpose([start["x"], start["y"]]))
    stays = scatter <= _ONE_PLACE and math.dist((x, y), nearest_start) > radius + 2 * item.radius
    if stays and height < _ON_TABLE:
        return {"goal": {"position": [x, y], "radius": radius, "disk": False}}

    where = (
        {"x": x, "y": y} if stays else {"x": spread(places[:, 0], share), "y": spread(places[:, 1], share)}
    )
    radius = radius if stays else _SMALLEST_RADIUS
    lower, upper = np.quantile(places[:, 2], [0.25, 0.75])
    if height < _ON_TABLE or upper - lower < _SAME_HEIGHT:
        edge = round(max(2 * radius, *item.extents[:2]) if stays else 1.5 * max(item.extents[:2]), 3)
        name, size = ("mat", _MAT_HEIGHT) if height < _ON_TABLE else ("stand", height)
        goal, prop = {"on_top_of": name}, {"shape": "box", "size": [edge, edge, size]}
    else:
        # The object came in over the rim, and may have been lowered before it fell.
        edge, name = round(max(2 * (radius + item.radius), 0.08), 3), "box"
        rim = round(float(np.clip(lower / 2, 0.015, 0.06)), 3)
        goal, prop = {"inside": name}, {"shape": "open_box", "size": [edge, edge, rim]}
    return {"goal": goal, "props": {name: {**prop, "fixed": True, "colour": _PROP_COLOUR, "start": where}}}
