"""Fast rollouts of many candidate servo parameters at once, for the fit.

The joints are weakly coupled, and the recorded motion gives the torque of each on the others. So a fit
computes those torques once, and then steps the servo law on single joints, sixteen at a time and without
MuJoCo. Reported errors come from ``replay`` instead, which sees no recorded motion.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import mujoco
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d, median_filter

from simreal_ros.arm.geometry import DEFAULT_GEOMETRY, Geometry
from simreal_ros.arm.joints import JOINTS, FloatArray, JointVector
from simreal_ros.episodes.cleaning import period
from simreal_ros.episodes.episode import Episode
from simreal_ros.sysid.replay import Schedule
from simreal_ros.sysid.samples import Samples, interpolate
from simreal_ros.twin import dynamics
from simreal_ros.twin.file import Stops
from simreal_ros.twin.model import build_spec
from simreal_ros.twin.parameters import PARAMETERS
from simreal_ros.twin.simulation import add_payload

_SMOOTHING = 0.025
"""Seconds. Enough to differentiate encoder ticks twice."""


@dataclass(frozen=True, eq=False)
class Example:
    """One episode, prepared for fitting."""

    samples: Samples
    assumed: FloatArray
    """Each joint's limits, used where no stop was found."""
    loads: FloatArray
    """Shape (N, 6, 2, 3), at each position: see ``dynamics.step_joints``."""


def total_seconds(examples: Sequence[Example]) -> float:
    return sum(example.samples.episode.duration for example in examples)


class LinkLoads:
    """The inverse dynamics of the links, without the servos."""

    def __init__(self, geometry: Geometry = DEFAULT_GEOMETRY) -> None:
        bare, loaded = build_spec(geometry), build_spec(geometry)
        add_payload(loaded, 1.0)
        self._models = [bare.compile(), loaded.compile()]

    def along(self, episode: Episode) -> FloatArray:
        step = period(episode.time)
        position = median_filter(episode.position, size=(5, 1), mode="nearest")
        width = min(_SMOOTHING / step, len(position))
        velocity = np.gradient(gaussian_filter1d(position, width, axis=0, mode="nearest"), step, axis=0)
        acceleration = np.gradient(velocity, step, axis=0)
        bare, loaded = (_inverse(model, position, velocity, acceleration) for model in self._models)
        return np.stack([bare, loaded - bare], axis=2)


def _inverse(
    model: mujoco.MjModel, position: FloatArray, velocity: FloatArray, acceleration: FloatArray
) -> FloatArray:
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONSTRAINT
    data = mujoco.MjData(model)
    qpos, qvel, qacc, bias, total, inertia = (
        data.qpos, data.qvel, data.qacc, data.qfrc_bias, data.qfrc_inverse, data.M
    )  # fmt: skip
    diagonal = model.M_rowadr + model.M_rownnz - 1
    loads = np.empty((3, *position.shape))
    for row in range(len(position)):
        qpos[:], qvel[:], qacc[:] = position[row], velocity[row], acceleration[row]
        mujoco.mj_inverse(model, data)
        loads[0, row], loads[1, row], loads[2, row] = bias, total, inertia[diagonal]
    # The rollout simulates a joint's own inertia, so take it out of the load.
    loads[1] -= loads[2] * acceleration
    return np.moveaxis(loads, 0, -1)


class Rollouts:
    """``position`` and ``seconds`` have shape (N, 6), over all examples in order."""

    def __init__(
        self, examples: Sequence[Example], stops: Mapping[str, Stops], max_duty: JointVector
    ) -> None:
        self.position = np.concatenate([example.samples.position for example in examples])
        self.seconds = np.concatenate([example.samples.seconds for example in examples])
        self.lengths = [len(example.samples.position) for example in examples]
        self._schedules = [
            Schedule.of(example.samples.episode, example.assumed, stops) for example in examples
        ]
        self._loads = list(map(_midpoint_loads, examples, self._schedules))
        self._starts = [_initial_state(schedule, max_duty) for schedule in self._schedules]

    def angles(self, joints: NDArray[np.int64], servos: FloatArray, payloads: FloatArray) -> FloatArray:
        """Predicted angles, shape (N, lanes). Lane i has ``joints[i]``, ``servos[:, i]``, ``payloads[i]``."""
        lanes = np.minimum(np.arange(dynamics.LANES), len(joints) - 1)
        padded, servos, payloads = joints[lanes], servos[:, lanes], payloads[lanes]
        parts = []
        for schedule, loads, start in zip(self._schedules, self._loads, self._starts, strict=True):
            table = start.take(padded, axis=1)
            table[: len(PARAMETERS)] = servos
            angles = np.empty((len(schedule.ends), dynamics.LANES))
            dynamics.step_joints(table, padded, payloads, schedule.ends, schedule.goals, loads, angles)
            parts.append(angles[schedule.sampled, : len(joints)])
        return np.concatenate(parts)


def _midpoint_loads(example: Example, schedule: Schedule) -> FloatArray:
    """The loads in the middle of each of the schedule's intervals."""
    middles = schedule.ends - np.diff(schedule.ends, prepend=0) / 2
    times, loads = schedule.ends[schedule.sampled], example.loads
    return interpolate(middles, times, loads.reshape(len(times), -1)).reshape(len(middles), *loads.shape[1:])


def _initial_state(schedule: Schedule, max_duty: JointVector) -> FloatArray:
    table = np.zeros((dynamics.ROWS, len(JOINTS)))
    dynamics.hold(table, schedule.held)
    table[dynamics.MAX_DUTY] = max_duty
    table[[dynamics.LOWEST_GOAL, dynamics.HIGHEST_GOAL]] = schedule.limits.goals
    table[[dynamics.LOWER_STOP, dynamics.UPPER_STOP]] = schedule.limits.stops
    table[dynamics.ANGLE] = np.clip(schedule.start, *schedule.limits.stops)
    return table
