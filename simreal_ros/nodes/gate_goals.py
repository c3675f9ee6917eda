"""What a policy's node has asked of each joint in one episode. It needs no ROS."""

from collections.abc import Sequence

import numpy as np

from simreal_ros.arm.envelope import Refusal, joint_indices
from simreal_ros.arm.joints import JOINTS, JointVector
from simreal_ros.arm.trajectory import Knot, Trajectory


class NodeGoals:
    """The newest word on a joint counts. Times are the episode's, in seconds. Bad input raises Refusal."""

    def __init__(self) -> None:
        self._goals = np.zeros(len(JOINTS))
        self._known = np.zeros(len(JOINTS), bool)
        self._trajectory: Trajectory | None = None
        self._start_time = 0.0
        self._from: Knot | None = None

    def set(self, values: Sequence[float], names: Sequence[str]) -> None:
        """Without names, the values are for all joints. Without either, every joint holds."""
        if not (len(values) or names):
            return
        joints = joint_indices(names or JOINTS)
        if len(values) != len(joints):
            raise Refusal(f"It has {len(values)} positions for {len(joints)} joints.")
        if self._trajectory and not set(joints).isdisjoint(self._trajectory.joints):
            self._trajectory = None
        self._goals[joints], self._known[joints] = values, True

    def follow(self, trajectory: Trajectory | None, start_time: float) -> None:
        """Replace any trajectory. None ends the motion where it is."""
        self._trajectory, self._start_time, self._from = trajectory, start_time, None

    def at(self, time: float, position: JointVector) -> JointVector:
        """A joint with no goal keeps its first position. Following the measured one would let it sag."""
        self._goals, self._known[:] = np.where(self._known, self._goals, position), True
        if (trajectory := self._trajectory) and time >= self._start_time:
            joints, elapsed = trajectory.joints, time - self._start_time
            self._from = self._from or Knot(0.0, self._goals[None, joints])
            self._goals[joints] = trajectory.at(elapsed, start=self._from)[0]
        return self._goals.copy()
