"""Episodes in which the arm picks something up."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simreal_ros.arm.geometry import Geometry
from simreal_ros.arm.joints import FloatArray
from simreal_ros.arm.kinematics import gripper_pose
from simreal_ros.episodes.episode import Episode
from simreal_ros.sysid.grasps import Grasp, find_grasps

LEAST_RISE = 0.015
"""Metres by which the hand must rise during a grasp for it to be a lift."""


@dataclass(frozen=True, eq=False)
class Demonstration:
    episode: Episode
    first_grasp: Grasp
    """It shows where the object began, even if the operator then let go and tried again."""
    lifts: tuple[Grasp, ...]
    """The grasps that rose. Never empty."""

    def path(self, grasp: Grasp, geometry: Geometry) -> FloatArray:
        """The gripper frame's position during a grasp, shape (frames, 3)."""
        return gripper_pose(self.episode.position[grasp.first : grasp.end], geometry)[0]

    def raised_frames(self, geometry: Geometry) -> tuple[np.ndarray, FloatArray]:
        """The frames of the first lift in which the hand was up, and how far it had risen in each."""
        lift = self.lifts[0]
        heights = self.path(lift, geometry)[:, 2]
        rise = heights - heights[0]
        # In another fold's geometry, a lift that barely counted may fall a hair short.
        raised = np.flatnonzero(rise >= min(LEAST_RISE, rise.max()))
        return lift.first + raised, rise[raised]


def find_demonstrations(episodes: Sequence[Episode], geometry: Geometry) -> list[Demonstration]:
    """One for each episode with a grasp that rises. Of an episode split at gaps, the first such piece."""
    found: dict[int, Demonstration] = {}
    for episode, grasps in zip(episodes, find_grasps(episodes), strict=True):
        heights = gripper_pose(episode.position, geometry)[0][:, 2]
        lifts = [g for g in grasps if heights[g.first : g.end].max() - heights[g.first] >= LEAST_RISE]
        if lifts:
            found.setdefault(episode.index, Demonstration(episode, grasps[0], tuple(lifts)))
    return list(found.values())
