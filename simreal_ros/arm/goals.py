"""What a trajectory or a gripper command asks of the arm, and when it has succeeded or failed.

The rules are those of ros2_control's ``joint_trajectory_controller`` and ``parallel_gripper_controller``.
"""

import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simreal_ros.arm.controller import ARRIVED_RAD, SETTLE_S, STEADY_S, STILL_SPEED
from simreal_ros.arm.envelope import Refusal, joint_indices
from simreal_ros.arm.joints import GRIPPER, JOINTS, TICK_RAD, FloatArray
from simreal_ros.arm.trajectory import Trajectory, Waypoint

GRIPPER_TOLERANCE_RAD = 0.04
"""Friction leaves free jaws 0.02 from their goal, which ros2_control's 0.01 would take for a stall."""
GRIPPER_STALL_S = 1.0
GRIPPER_STALL_RAD = 2.5 * TICK_RAD
"""Jaws that move less than this in ``GRIPPER_STALL_S`` have stalled."""


class Ending(enum.Enum):
    REACHED = enum.auto()
    STALLED = enum.auto()
    """The jaws have closed on something, which is a success."""
    CANCELLED = enum.auto()
    PREEMPTED = enum.auto()
    HALTED = enum.auto()
    """The arm no longer follows commands, or refused this one."""
    OFF_PATH = enum.auto()
    OFF_GOAL = enum.auto()


class Outcome(NamedTuple):
    ending: Ending
    reason: str

    @property
    def succeeded(self) -> bool:
        return self.ending in (Ending.REACHED, Ending.STALLED)


@dataclass(frozen=True, kw_only=True)
class Progress:
    """One control cycle of a goal. Arrays are in the order of its trajectory's joints."""

    time: float
    """Seconds from the trajectory's start."""
    desired: FloatArray
    desired_velocity: FloatArray
    position: FloatArray
    velocity: FloatArray
    steady_s: float
    """How long the envelope's goal for these joints has stood still."""
    hindrance: str
    """What keeps these joints from their target, if anything."""


class Goal:
    """A trajectory that nobody waits on: it is over once its last point is the arm's target."""

    def __init__(self, trajectory: Trajectory) -> None:
        self.trajectory = trajectory

    def judge(self, progress: Progress) -> Outcome | None:
        """Called once a cycle, until it gives an outcome."""
        return Outcome(Ending.REACHED, "") if progress.time >= self.trajectory.duration else None


class JointTolerance(NamedTuple):
    """In radians and radians a second. As in ``control_msgs``, 0 is the default, and -1 is no limit."""

    name: str
    position: float = 0.0
    velocity: float = 0.0


class TrajectoryGoal(Goal):
    """A ``FollowJointTrajectory`` goal. ``goal_time`` is 0 for the default, and -1 for no limit.

    By default the path is free, and the arm must come to rest as near its end as after a slow move.
    """

    def __init__(
        self,
        trajectory: Trajectory,
        *,
        path: Sequence[JointTolerance] = (),
        goal: Sequence[JointTolerance] = (),
        goal_time: float = 0.0,
    ) -> None:
        super().__init__(trajectory)
        at_rest = np.tile([ARRIVED_RAD, STILL_SPEED], (len(JOINTS), 1))
        at_rest[GRIPPER, 0] = math.inf  # It may hold something.
        self._path = _limits(path, np.full_like(at_rest, math.inf))[trajectory.joints]
        self._goal = _limits(goal, at_rest)[trajectory.joints]
        self._goal_time = _limit(goal_time, 0.0)

    def judge(self, progress: Progress) -> Outcome | None:
        overdue = progress.time - self.trajectory.duration
        if overdue < 0:
            violation = self._violation(progress, self._path, "path")
            return Outcome(Ending.OFF_PATH, violation) if violation else None
        # The envelope may still be on its way, so the default time runs from when it has arrived.
        late = overdue > self._goal_time if self._goal_time else min(overdue, progress.steady_s) > SETTLE_S[1]
        # A servo reads as still until it has begun to move.
        if progress.steady_s < STEADY_S and not late:
            return None
        if progress.hindrance:
            return Outcome(Ending.OFF_GOAL, progress.hindrance)
        if violation := self._violation(progress, self._goal, "goal"):
            return Outcome(Ending.OFF_GOAL, violation) if late else None
        return Outcome(Ending.REACHED, "The goal was reached.")

    def _violation(self, progress: Progress, limits: FloatArray, kind: str) -> str:
        errors = np.abs([progress.desired - progress.position, progress.desired_velocity - progress.velocity])
        for quantity, joint in np.argwhere(errors > limits.T):
            unit = ("rad", "rad/s")[quantity]
            return (
                f"{self.trajectory.names[joint]} is {errors[quantity, joint]:.3f} {unit} off, "
                f"and its {kind} tolerance is {limits[joint, quantity]:g} {unit}."
            )
        return ""


def _limits(tolerances: Sequence[JointTolerance], defaults: FloatArray) -> FloatArray:
    """Shape (6, 2): each joint's limits on the errors of position and of velocity."""
    limits = defaults.copy()
    for joint, given in zip(joint_indices([each.name for each in tolerances]), tolerances, strict=True):
        limits[joint] = _limit(given.position, limits[joint, 0]), _limit(given.velocity, limits[joint, 1])
    return limits


def _limit(given: float, default: float) -> float:
    if given == -1:
        return math.inf
    if not given >= 0:
        raise Refusal(f"It has a tolerance of {given:g}. Give more than 0, 0 for the default or -1 for none.")
    return given or default


class GripperGoal(Goal):
    """Moves the jaws from ``start`` to ``position``, at no more than ``speed`` unless that is 0."""

    def __init__(self, position: float, *, start: float, speed: float = 0.0) -> None:
        if not speed >= 0:
            raise Refusal(f"Its velocity is {speed:g}. Give a speed above 0, or none.")
        seconds = abs(position - start) / speed if speed else 0.0
        super().__init__(Trajectory([JOINTS[GRIPPER]], [Waypoint(seconds, [position])]))
        self._moved_to, self._moved_at = start, 0.0

    def judge(self, progress: Progress) -> Outcome | None:
        position = float(progress.position[0])
        if abs(position - self._moved_to) > GRIPPER_STALL_RAD or progress.time < self.trajectory.duration:
            self._moved_to, self._moved_at = position, progress.time
        if progress.time < self.trajectory.duration:
            return None
        if abs(progress.desired[0] - position) < GRIPPER_TOLERANCE_RAD:
            return Outcome(Ending.REACHED, "The goal was reached.")
        if progress.time - self._moved_at > GRIPPER_STALL_S:
            return Outcome(Ending.STALLED, "The jaws have stalled, and keep their grip.")
        return None
