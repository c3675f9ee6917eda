"""Progress and success from what any rig can measure: time, joint positions and the object's pose."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from simreal_ros.arm.joints import FloatArray, JointVector
from simreal_ros.errors import InputError
from simreal_ros.tasks.ending import Ending
from simreal_ros.tasks.grasps import Trace, find_grasps, is_released
from simreal_ros.tasks.stages import stages_reached

if TYPE_CHECKING:
    from simreal_ros.tasks.task import Task

SETTLE_TIME = 1.0
"""Seconds for which the arm holds after the policy's last action, before the final distance is read."""
START_WINDOW = 0.25
END_WINDOW = 0.5
STILL = {False: 0.001, True: 0.004}
"""Metres that a still object may move within the last window, by whether the measurement is noisy."""
KNOCKED = 0.02
"""Metres. A smaller shift of a half-hidden object may be the tracker's error."""


@dataclass(frozen=True, kw_only=True)
class Score:
    progress: float
    """The share of the starting distance that was closed, clipped to 0..1, or of the stages reached."""
    success: bool
    distance_closed: float
    """Metres; negative where the episode made things worse."""
    start_distance: float
    final_distance: float
    lift: float
    drops: int
    regrasps: int

    def voided(self) -> "Score":
        """A score of no progress, for an episode whose end cannot be trusted."""
        return replace(
            self, progress=0.0, success=False, distance_closed=0.0, final_distance=self.start_distance
        )


class Scorer:
    """Scores an episode. Call ``add`` every tick, from before any action until the scene has settled."""

    def __init__(self, task: "Task", *, tracked: bool = False) -> None:
        """``tracked`` poses come from one camera, which cannot tell height."""
        self._task, self._tracked = task, tracked
        self._times: list[float] = []
        self._positions: list[JointVector] = []
        self._poses: list[FloatArray] = []
        self._goal_poses: list[FloatArray] = []

    def add(
        self, time: float, position: JointVector, pose: FloatArray | None, goal_pose: FloatArray | None = None
    ) -> None:
        """``pose`` is None while the object is not seen. ``goal_pose`` is the goal's prop's, if known."""
        if goal_pose is not None:
            self._goal_poses.append(goal_pose)
        self._times.append(time)
        self._positions.append(position.copy())
        self._poses.append(np.full(7, np.nan) if pose is None else pose.copy())

    def trace(self) -> Trace:
        return Trace(np.array(self._times), np.array(self._positions), np.array(self._poses))

    def score(self) -> Score | None:
        """The score, or None if the object was not seen at the start or at the end, or its goal was not."""
        if not self._times or (self._tracked and not self._task.trackable):
            return None
        at_start = task = self._task
        goal, trace = task.definition.goal, self.trace()
        if self._goal_poses:
            at_start, task = (task.with_goal_prop_at(self._goal_poses[tick]) for tick in (0, -1))
        elif goal.prop is not None and not task.definition.props[goal.prop].fixed:
            return None
        start_pose = self._start_pose(trace)
        pose = None if start_pose is None else self._final_pose(trace, start_pose)
        if start_pose is None or pose is None:
            return None
        grasps = find_grasps(trace, task.target, tracked=self._tracked)
        rises = [grasp.lift for grasp in grasps] if self._tracked else trace.pose[:, 2] - start_pose[2]
        ending = Ending(
            gripper=trace.gripper[-1],
            pose=pose,
            start_pose=start_pose,
            distance=float(task.distance(trace.gripper[-1], pose)),
            lift=float(np.nanmax([0.0, *rises])),
            released=is_released(trace, task.target, pose),
            still=self._is_still(trace),
        )
        start_distance = float(at_start.distance(trace.gripper[0], start_pose))
        closed = start_distance - ending.distance
        if not math.isfinite(closed):
            raise InputError(f"{task.source}: distance should return a finite number of metres.")
        progress, success = (
            min(max(closed / max(start_distance, 1e-6), 0.0), 1.0),
            bool(task.succeeded(ending)),
        )
        if task.stages:
            progress, _ = task.stage_score(stages_reached(task, trace, lift=ending.lift, success=success))
        surface = task.props[goal.prop].height if goal.prop else goal.height
        # Letting go over a container, from any height, is no drop.
        releases = grasps[:-1] if goal.inside and success else grasps
        return Score(
            progress=progress,
            success=success,
            distance_closed=closed,
            start_distance=start_distance,
            final_distance=ending.distance,
            lift=ending.lift,
            drops=sum(grasp.is_drop(surface) for grasp in releases),
            regrasps=max(len(grasps) - 1, 0),
        )

    def _start_pose(self, trace: Trace) -> FloatArray | None:
        """The first pose seen, unless the gripper may have moved the object by then."""
        if not trace.seen.any():
            return None
        first = int(trace.seen.argmax())
        reach = np.linalg.norm(trace.gripper[:first] - trace.pose[first, :3], axis=1)
        if np.any(reach < self._task.target.radius + 0.02):
            return None
        if not self._tracked:
            return trace.pose[first]
        return _typical(trace.pose[trace.seen & (trace.time <= trace.time[first] + START_WINDOW)])

    def _final_pose(self, trace: Trace, start_pose: FloatArray) -> FloatArray | None:
        recent = trace.pose[trace.seen & (trace.time >= trace.time[-1] - END_WINDOW)]
        if self._tracked and self._task.kind == "reach":
            # The gripper ends above the object, where it is apt to hide it.
            last = trace.pose[trace.seen][-1]
            return last if math.dist(last[:2], start_pose[:2]) > KNOCKED else start_pose
        if not len(recent):
            return None
        return _typical(recent) if self._tracked else recent[-1]

    def _is_still(self, trace: Trace) -> bool:
        is_reach = self._task.kind == "reach"
        recent = (trace.time >= trace.time[-1] - END_WINDOW) & (trace.seen | is_reach)
        path = (trace.gripper if is_reach else trace.pose[:, :3])[recent]
        if len(path) < 2:
            return False
        early, late = (np.median(half, axis=0) for half in np.array_split(path, 2))
        # An arm's encoder ticks are coarse, and a tracker is noisy.
        return math.dist(early, late) <= STILL[self._tracked or is_reach]


def _typical(poses: FloatArray) -> FloatArray:
    """The median position, with the latest orientation."""
    return np.concatenate([np.median(poses[:, :3], axis=0), poses[-1, 3:]])
