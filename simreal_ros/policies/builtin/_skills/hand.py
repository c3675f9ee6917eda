"""Moving a downward gripper along straight lines, with the loop closed on the measured joints.

Each motion is a generator that yields once a tick, so that a script reads as a list of steps.
"""

import math
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from typing import TypeAlias, TypeVar

import numpy as np

from simreal_ros.arm.calibration import Calibration
from simreal_ros.arm.joints import GRIPPER, JOINTS, WRIST_ROLL, FloatArray, JointVector
from simreal_ros.arm.kinematics import gripper_pose, solve_ik
from simreal_ros.arm.motion import smoothstep
from simreal_ros.policies.protocol import Observation

ResultT = TypeVar("ResultT")
Steps: TypeAlias = Generator[None, None, ResultT]

DOWN = (0.0, 0.0, -1.0)
JOINT_SPEED = 1.9
"""Mean radians a second. The peak is half as much again, which a loaded servo on 5 V still follows."""
KNOT_SPACING = 0.03
SHORTEST_MOVE = 0.2
CORRECTION_RATE = 7.0
"""The integral gain on a still joint's error, in 1/s."""
MAX_CORRECTION = 0.12
STILL_SPEED = 0.12
SQUEEZE = 0.075
"""Radians by which a gripping jaw's goal leads it: the most that a servo can sustain."""


@dataclass(frozen=True)
class Waypoint:
    point: FloatArray
    heading: float
    """The direction, about the vertical, from the fixed finger to the moving one."""
    jaw: float
    offset: float = 0.0
    """Metres from the fixed finger toward the moving one, of the spot to bring to ``point``."""

    def at_height(self, height: float) -> "Waypoint":
        return replace(self, point=np.array([*self.point[:2], height]))


def wrap(angle: float, period: float = 2 * math.pi) -> float:
    return (angle + period / 2) % period - period / 2


def heading_of(vector: FloatArray) -> float:
    return math.atan2(vector[1], vector[0])


class Hand:
    """Call ``observe``, advance the script by one step, then send ``goal``."""

    def __init__(self, calibration: Calibration, observation: Observation) -> None:
        self.limits = calibration.limits
        self.observation = self._before = observation
        self.reference: JointVector = np.clip(observation.position, *self.limits)
        """Where the joints should be."""
        # A servo makes torque only from error, so gravity and friction hold each joint short of its goal.
        self._correction = np.zeros(len(JOINTS))
        self.squeeze: float | None = None
        """While it grips, the jaw's goal, which follows the jaw as it closes and overrides the reference."""

    def observe(self, observation: Observation) -> None:
        self._before, self.observation = self.observation, observation
        if self.squeeze is not None:
            self.squeeze = max(min(self.squeeze, self.jaw - SQUEEZE), self.limits[0][GRIPPER])

    @property
    def goal(self) -> JointVector:
        goal = self.reference + self._correction
        if self.squeeze is not None:
            goal[GRIPPER] = self.squeeze
        return goal

    @property
    def jaw(self) -> float:
        return float(self.observation.position[GRIPPER])

    @property
    def time(self) -> float:
        return self.observation.time

    def solve(self, to: Waypoint, seed: JointVector | None = None) -> JointVector:
        """Joint angles for a waypoint. Where the fingers cannot point straight down, they lean."""
        angles = self.reference if seed is None else seed
        roll = angles[WRIST_ROLL]
        for _ in range(3):
            angles = self._angles(to.point, to.offset, roll, angles)
            # Turning the wrist moves the point a little, and with it the heading.
            if abs((roll := self._roll_for(to.heading, angles)) - angles[WRIST_ROLL]) < 0.01:
                break
        angles[GRIPPER] = min(max(to.jaw, self.limits[0][GRIPPER]), self.limits[1][GRIPPER])
        return angles

    def _angles(self, point: FloatArray, offset: float, roll: float, seed: JointVector) -> JointVector:
        return solve_ik(point, seed=seed, limits=self.limits, approach=DOWN, roll=roll, offset=(0, 0, offset))

    def roll_needed(self, point: FloatArray, heading: float) -> float:
        """The wrist's angle that gives this heading there, whether or not it is within its limits."""
        return self._roll_for(heading, self._angles(point, 0.0, 0.0, self.reference))

    @staticmethod
    def _roll_for(heading: float, angles: JointVector) -> float:
        return wrap(angles[WRIST_ROLL] + heading - heading_of(gripper_pose(angles)[1][:, 2]))

    def move(self, to: Waypoint, speed: float, *, unless: Callable[[], bool] | None = None) -> Steps[None]:
        """Along a straight line at a mean ``speed`` in metres a second, until ``unless`` is true."""
        start, end = self.reference, self.solve(to)
        position, rotation = gripper_pose(start)
        origin = position + rotation[:, 2] * to.offset
        length = math.dist(origin, to.point)
        count = max(math.ceil(length / KNOT_SPACING), 1)
        knots = [start]
        for share in (index / count for index in range(1, count)):
            blend = start + share * (end - start)
            point = origin + share * (to.point - origin)
            knots.append(self._angles(point, to.offset, blend[WRIST_ROLL], blend))
        yield from self._follow([*knots, end], length / speed, unless)

    def move_joints(self, to: JointVector, seconds: float = 0.0) -> Steps[None]:
        yield from self._follow([self.reference, np.clip(to, *self.limits)], seconds, None)

    def _follow(
        self, knots: list[JointVector], seconds: float, unless: Callable[[], bool] | None
    ) -> Steps[None]:
        changes = np.diff(knots, axis=0)
        seconds = max(seconds, SHORTEST_MOVE, float(np.abs(changes).sum(axis=0).max()) / JOINT_SPEED)
        began = self._before.time
        while (share := (self.time - began) / seconds) < 1:
            if unless is not None and unless():
                return
            along = smoothstep(share) * len(changes)
            index = min(int(along), len(changes) - 1)
            self.reference = knots[index] + (along - index) * changes[index]
            yield
        self.reference = knots[-1]

    def settle(self, tolerance: float, patience: float) -> Steps[None]:
        """Correct the goal until the gripper is within ``tolerance`` metres of where it should be."""
        wanted, until = gripper_pose(self.reference)[0], self.time + patience
        yield
        while self.time < until:
            position, period = self.observation.position, self.time - self._before.time
            if math.dist(gripper_pose(position)[0], wanted) <= tolerance:
                return
            # A joint that is still on its way lags for other reasons, which would wind the correction up.
            still = np.abs(position - self._before.position) <= STILL_SPEED * period
            still[GRIPPER] = False
            change = min(CORRECTION_RATE * period, 0.5) * still * (self.reference - position)
            self._correction = (self._correction + change).clip(-MAX_CORRECTION, MAX_CORRECTION)
            yield

    def grip(self) -> Steps[None]:
        """Close the jaw until something stops it, and go on pressing until ``loosen``."""
        self.squeeze = self.reference[GRIPPER]
        yield from self.wait(0.1)
        before = math.inf
        while before - self.jaw > 0.005:
            before = self.jaw
            yield from self.wait(0.12)

    def loosen(self) -> None:
        self.reference = np.append(self.reference[:GRIPPER], self.goal[GRIPPER])
        self.squeeze = None

    def wait(self, seconds: float) -> Steps[None]:
        until = self.time + seconds
        while self.time < until:
            yield
