"""Where a model's bodies are, and where they were a moment ago, for cameras that lag."""

from collections import deque
from typing import NamedTuple

import mujoco

from simreal_ros.arm.joints import FloatArray


class Poses(NamedTuple):
    """All of an ``MjData`` that a picture depends on."""

    qpos: FloatArray
    mocap_pos: FloatArray
    mocap_quat: FloatArray

    @classmethod
    def of(cls, data: mujoco.MjData) -> "Poses":
        return cls(data.qpos.copy(), data.mocap_pos.copy(), data.mocap_quat.copy())

    def write(self, data: mujoco.MjData) -> None:
        data.qpos, data.mocap_pos, data.mocap_quat = self


class PoseHistory:
    """The poses of the last ``span`` seconds."""

    def __init__(self, span: float) -> None:
        self.span = span
        self._past: deque[tuple[float, Poses]] = deque()

    def clear(self) -> None:
        self._past.clear()

    def record(self, time: float, poses: Poses) -> None:
        self._past.append((time, poses))
        while len(self._past) > 1 and self._past[1][0] <= time - self.span:
            self._past.popleft()

    def ago(self, seconds: float, now: float, present: Poses) -> Poses:
        """Interpolated between the records on either side. Before the first, they are the first."""
        wanted, later_time, later = now - seconds, now, present
        for time, poses in reversed(self._past):
            if later_time <= wanted:
                break
            if time < wanted:
                # MuJoCo normalises the quaternions. Mocap bodies jump, so they are not blended.
                share = (wanted - time) / (later_time - time)
                return poses._replace(qpos=poses.qpos + share * (later.qpos - poses.qpos))
            later_time, later = time, poses
        return later
