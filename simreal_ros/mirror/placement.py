"""The one rule by which a recording says where its object stood."""

import math

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.arm.geometry import Geometry
from simreal_ros.arm.joints import GRIPPER
from simreal_ros.arm.kinematics import gripper_pose
from simreal_ros.mirror.demonstrations import Demonstration
from simreal_ros.tasks import jaws
from simreal_ros.tasks.objects import Start, TableObject

CLEARANCE = 0.006
"""Metres from the fixed finger: twice the twin's usual error at the gripper."""
_FINGER_HALF_WIDTH = 0.005
_CLOSING_SECONDS = 1.0


def object_start(demonstration: Demonstration, item: TableObject, geometry: Geometry) -> Start:
    """On the table, square to the jaws where they first closed, and clear of the fixed finger's way there.

    Closing pushes an object against the fixed finger, so it did not begin touching that finger, nor
    anywhere that the finger passed through on its way down. It did begin between the open jaws. The rule
    reads no frame after the jaws closed, and runs no simulation.
    """
    episode, closed = demonstration.episode, demonstration.first_grasp.first
    width, length, height = item.extents
    positions, rotations = gripper_pose(episode.position[: closed + 1], geometry)
    yaw = math.atan2(rotations[-1, 1, 2], rotations[-1, 0, 2])
    opening, sideways = np.array([[math.cos(yaw), math.sin(yaw)], [-math.sin(yaw), math.cos(yaw)]])
    spare = jaws.gap_at(episode.position[: closed + 1, GRIPPER], geometry) - width
    closing = episode.time[: closed + 1] >= episode.time[closed] - _CLOSING_SECONDS
    room = max(float(spare[closing].max()), 0.0)

    tips = positions + jaws.FINGER_OVERHANG * rotations[:, :, 0]
    offsets = tips[:, :2] - positions[-1, :2]
    in_the_way = (
        (spare > CLEARANCE)
        & (tips[:, 2] < height)
        & (np.abs(offsets @ sideways) < length / 2 + _FINGER_HALF_WIDTH)
        & (offsets @ opening < room)
    )
    passed = float((offsets @ opening)[in_the_way].max(initial=0.0))
    x, y = positions[-1, :2] + opening * (width / 2 + min(passed + CLEARANCE, (passed + room) / 2))
    return Start(float(x), float(y), height / 2, yaw)


def spread(values: ArrayLike, share: float) -> list[float]:
    """The range that holds the middle ``share`` of the values, as a task file states one."""
    return np.quantile(np.asarray(values), [(1 - share) / 2, (1 + share) / 2]).round(3).tolist()
