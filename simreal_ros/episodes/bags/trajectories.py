"""The setpoints that ros2_control's joint_trajectory_controller makes of JointTrajectory messages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from simreal_ros.arm.joints import FloatArray

IMMEDIATE = 0.05
"""Seconds. A lone point that is due this soon is a streamed goal, and counts from when it was sent."""
CONTROL_PERIOD = 0.01


@dataclass(frozen=True, eq=False)
class Trajectory:
    time: FloatArray
    """Shape (N,): each point's ``time_from_start``, in seconds."""
    position: FloatArray
    velocity: FloatArray | None

    def of_joints(self, places: Sequence[int]) -> "Trajectory":
        """Only these columns. -1 gives one of NaN."""

        def chosen(values: FloatArray) -> FloatArray:
            return np.where(np.array(places) < 0, np.nan, values[:, places])

        velocity = None if self.velocity is None else chosen(self.velocity)
        return Trajectory(self.time, chosen(self.position), velocity)

    def at(self, seconds: FloatArray, start: FloatArray) -> FloatArray:
        """Setpoints from rest at ``start``: linear between points, or cubic where they have velocities."""
        time, position = np.append(0.0, self.time), np.vstack([start, self.position])
        end = np.searchsorted(time, seconds, "right").clip(1, len(time) - 1)
        duration = np.maximum(time[end] - time[end - 1], 1e-9)[:, None]
        share = ((seconds - time[end - 1])[:, None] / duration).clip(0, 1)
        step = position[end] - position[end - 1]
        if self.velocity is None:
            return position[end - 1] + share * step
        velocity = np.vstack([np.zeros_like(start), self.velocity])
        first, last = velocity[end - 1] * duration - step, velocity[end] * duration - step
        return position[end - 1] + share * (step + (1 - share) * ((1 - share) * first - share * last))


def read_points(message: Any) -> tuple[list[float], Trajectory | None]:
    """A message's last point, and its whole trajectory unless that is one immediate goal."""
    points = message.points
    time = np.array([point.time_from_start.sec + point.time_from_start.nanosec / 1e9 for point in points])
    last = points[-1].positions.tolist() if points else []
    if not last or (len(points) == 1 and time[0] <= IMMEDIATE):
        return last, None
    if np.any(np.diff(time, prepend=0) < 0):
        raise ValueError("a trajectory's points go back in time")
    has_velocities = all(len(point.velocities) == len(last) for point in points)
    velocity = np.array([point.velocities for point in points]) if has_velocities else None
    return last, Trajectory(time, np.array([point.positions for point in points]), velocity)


def setpoints(
    sent: FloatArray,
    goals: FloatArray,
    trajectories: Mapping[int, Trajectory],
    states: tuple[FloatArray, FloatArray],
) -> tuple[FloatArray, FloatArray]:
    """Times and values of one topic's commands, with each trajectory sampled until the next replaces it.

    A trajectory starts from the measured position, as the controller's does by default.
    """
    times, values = [], []
    order = np.argsort(states[0])
    sampled, measured = states[0][order], states[1][order]
    for number, (start, end) in enumerate(zip(sent, np.append(sent[1:], sampled[-1]), strict=True)):
        if (trajectory := trajectories.get(number)) is None:
            times.append(sent[number : number + 1])
            values.append(goals[number : number + 1])
            continue
        # Only while the bag has states, however long the message says that it takes.
        first = max(sampled[0] - start, 0)
        last = min(trajectory.time[-1] + CONTROL_PERIOD, end - start, sampled[-1] - start)
        seconds = np.arange(first, max(last, first + 1e-9), CONTROL_PERIOD)
        pose = measured[max(np.searchsorted(sampled, start, "right") - 1, 0)]
        times.append(start + seconds)
        values.append(trajectory.at(seconds, pose))
    return np.concatenate(times), np.concatenate(values)
