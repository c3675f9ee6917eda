"""The maximum a posteriori servo parameters, given a recording and a prior twin, and their covariance.

A point has one column for each joint: its parameters in the coordinates of ``twin.parameters``, then the
payload. The data's cost is a sum over joints. The prior correlates the joints, since they share a supply,
gains and a host, so joints with good data inform those with little.
"""

import os
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from simreal_ros.arm.joints import GRIPPER, JOINTS, TICK_RAD, WRIST_ROLL, FloatArray, constant
from simreal_ros.sysid.rollouts import Rollouts
from simreal_ros.twin import parameters
from simreal_ros.twin.dynamics import LANES
from simreal_ros.twin.file import MAX_PAYLOAD, Twin

NAMES = (*parameters.PARAMETERS, "payload")
CORRELATION_SECONDS = 0.5
"""Seconds of recording that count as one independent sample."""
MOST_SAMPLES = 600
"""The cap on independent samples, since the model's own error does not average out."""

# The payload is one mass, so its six copies may hardly differ.
SHARED_SPREAD = constant([*parameters.ARM_SPREAD, 0.05])
OWN_SPREAD = constant([*parameters.SERVO_SPREAD, 0.003])
_KP_SPREAD = 0.15
"""The relative standard deviation of kp between one arm's servos."""
_LOWEST = constant([*np.where(parameters.LOGARITHMIC, -np.inf, 0), 0])
_HIGHEST = constant(
    [*np.where(parameters.LOGARITHMIC | parameters.PER_KP, np.inf, parameters.HIGHEST), MAX_PAYLOAD]
)
_FINITE_DIFFERENCES = constant(OWN_SPREAD * 0.01)

_UNLOADED = (WRIST_ROLL, GRIPPER)
"""Joints whose kp ignores the data. Their gravity load is 1% of their friction, so a fitted kp would reflect
model error, and would set the strength of the grip.
"""

_ROUNDING = TICK_RAD / 2
_LEAST_SCALE = TICK_RAD / 100
_OUTLIER = constant(np.radians([0.5 if joint == GRIPPER else 2.0 for joint in range(len(JOINTS))]))
"""Larger errors are down-weighted, as collisions, glitches or an object in the jaws."""

# Pairs of Levenberg-Marquardt damping and step length, all tried at once. The first is no step.
_TRIAL_STEPS = (
    (0, 0),
    (0, 0.3),
    *((damping, length) for damping in (0, 1e-4, 1e-3, 1e-2, 0.1, 1, 10) for length in (1, 2.2)),
)
# Limits have no gradient until they bind, and delay and stiffness may start far off.
_SCANNED = ("delay", "damping", "max_acceleration", "max_torque", "max_velocity", "kp")

ResultT = TypeVar("ResultT")


def point_of(twin: Twin) -> FloatArray:
    return np.vstack([parameters.to_coordinates(twin.table()), np.full(len(JOINTS), twin.payload)])


def twin_at(point: FloatArray, like: Twin) -> Twin:
    return like.with_table(parameters.from_coordinates(point[:-1]), payload=float(point[-1].mean()))


def _kp_covariance(mean: FloatArray) -> FloatArray:
    """The covariance from a change in kp alone, which moves every torque's ratio to it the other way."""
    per_kp, logarithmic = (
        np.append(mask, False)[:, None] for mask in (parameters.PER_KP, parameters.LOGARITHMIC)
    )
    direction = np.equal(NAMES, "kp")[:, None] - per_kp * np.where(logarithmic, 1.0, mean)
    return _KP_SPREAD**2 * np.outer(direction, direction)


class Posterior:
    """The cost to minimise. Parameters named in ``fixed`` keep the prior's values."""

    def __init__(self, rollouts: Rollouts, prior: Twin, fixed: Collection[str] = ()) -> None:
        self._rollouts = rollouts
        self._mean = point_of(prior)
        self._free = np.repeat(~np.isin(NAMES, list(fixed)), len(JOINTS))
        same_arm, same_servo = np.ones((len(JOINTS),) * 2), np.eye(len(JOINTS))
        covariance = np.kron(np.diag(SHARED_SPREAD**2), same_arm)
        covariance += np.kron(np.diag(OWN_SPREAD**2), same_servo)
        covariance += _kp_covariance(self._mean) * np.kron(np.ones((len(NAMES),) * 2), same_servo)
        self._precision = np.linalg.inv(covariance)
        self._weights = rollouts.seconds / (CORRELATION_SECONDS + rollouts.seconds.sum(axis=0) / MOST_SAMPLES)

    def scan(self, point: FloatArray) -> FloatArray:
        """Grid-search each parameter whose gradient may be flat or misleading."""
        for row in map(NAMES.index, _SCANNED):
            if self._free[row * len(JOINTS)]:
                candidates = np.repeat(point[None], LANES, axis=0)
                candidates[1:, row] += SHARED_SPREAD[row] * np.linspace(-2, 2, LANES - 1)[:, None] ** 3 / 3
                point, _ = self._best(candidates)
        return point

    def descend(self, point: FloatArray, iterations: int, on_step: Callable[[], object]) -> FloatArray:
        """Reweighted Gauss-Newton. ``on_step`` is called ``iterations`` times, even after convergence."""
        settled = False
        for _ in range(iterations):
            if not settled:
                point, gain = self._best(self._steps(point))
                settled = gain < 0.1 + 5e-5 * self._weights.sum()
            on_step()
        return point

    def covariance(self, point: FloatArray) -> FloatArray:
        """Each joint's covariance in the Laplace approximation: shape (6, names, names)."""
        curvature, _ = self._linearise(point)
        whole = np.linalg.inv(curvature).reshape(len(NAMES), len(JOINTS), len(NAMES), len(JOINTS))
        return np.einsum("ajbj->jab", whole)

    def _steps(self, point: FloatArray) -> FloatArray:
        curvature, gradient = self._linearise(point)
        outward = np.where(
            gradient.reshape(point.shape) > 0, point <= _LOWEST[:, None], point >= _HIGHEST[:, None]
        )
        free = self._free & ~outward.ravel()
        curvature = curvature[np.ix_(free, free)]
        steps = np.zeros((len(_TRIAL_STEPS), point.size))
        for step, (damping, length) in zip(steps, _TRIAL_STEPS, strict=True):
            damped = curvature + damping * np.diag(np.diag(curvature))
            step[free] = -length * np.linalg.solve(damped, gradient[free])
        return point + steps.reshape(-1, *point.shape)

    def _best(self, candidates: FloatArray) -> tuple[FloatArray, float]:
        """Choose a candidate for each joint. Return that point, and its cost's fall from the first."""
        candidates = np.clip(candidates, _LOWEST[:, None], _HIGHEST[:, None])
        costs = np.array(_each_joint(lambda joint: self._costs(joint, candidates[:, :, joint].T))).T
        joints = np.arange(len(JOINTS))

        def total(choice: np.ndarray) -> float:
            deviation = (candidates[choice, :, joints].T - self._mean).ravel()
            return costs[choice, joints].sum() + deviation @ self._precision @ deviation / 2

        unmixed = [np.full(len(JOINTS), number) for number in range(len(candidates))]
        choice = min(unmixed, key=total)
        for joint in joints:
            choice = min((np.where(joints == joint, other, choice) for other in unmixed), key=total)
        return candidates[choice, :, joints].T, total(unmixed[0]) - total(choice)

    def _errors(self, joint: int, columns: FloatArray) -> FloatArray:
        if joint in _UNLOADED:
            columns = np.where(np.equal(NAMES, "kp")[:, None], self._mean[:, joint, None], columns)
        servos = parameters.from_coordinates(columns[:-1])
        angles = self._rollouts.angles(np.full(columns.shape[1], joint), servos, columns[-1])
        angles -= self._rollouts.position[:, joint, None]
        return angles

    def _scale(self, joint: int, errors: FloatArray) -> FloatArray:
        """The mean of a loss that is quadratic within a tick, then absolute, then logarithmic."""
        outlier, weights = _OUTLIER[joint], self._weights[:, joint]
        losses = outlier * np.log((outlier + np.sqrt(errors**2 + _ROUNDING**2)) / (outlier + _ROUNDING))
        return np.einsum("n,n...", weights, losses) / weights.sum() + _LEAST_SCALE

    def _costs(self, joint: int, columns: FloatArray) -> FloatArray:
        """The negative log likelihood of each column, at its maximum-likelihood error scale."""
        if not (count := self._weights[:, joint].sum()):
            return np.zeros(columns.shape[1])
        return count * np.log(self._scale(joint, self._errors(joint, columns)))

    def _linearise(self, point: FloatArray) -> tuple[FloatArray, FloatArray]:
        curvature, gradient = self._precision.copy(), self._precision @ (point - self._mean).ravel()
        for joint, (block, slope) in enumerate(_each_joint(lambda j: self._linearise_joint(j, point[:, j]))):
            own = slice(joint, None, len(JOINTS))
            curvature[own, own] += block
            gradient[own] += slope
        return curvature, gradient

    def _linearise_joint(self, joint: int, column: FloatArray) -> tuple[FloatArray, FloatArray]:
        if not self._weights[:, joint].any():
            return np.zeros((len(NAMES), len(NAMES))), np.zeros(len(NAMES))
        errors = self._errors(
            joint, np.column_stack([column, column[:, None] + np.diag(_FINITE_DIFFERENCES)])
        )
        error, slopes = errors[:, 0], (errors[:, 1:] - errors[:, :1]) / _FINITE_DIFFERENCES
        size = np.sqrt(error**2 + _ROUNDING**2)
        weights = self._weights[:, joint] / (size * (1 + size / _OUTLIER[joint]) * self._scale(joint, error))
        weighted = slopes * weights[:, None]
        # Not through BLAS, whose sums depend on its number of threads.
        return np.einsum("na,nb", weighted, slopes), np.einsum("na,n", weighted, error)


def _each_joint(work: Callable[[int], ResultT]) -> list[ResultT]:
    with ThreadPoolExecutor(min(os.cpu_count() or 1, len(JOINTS))) as pool:
        return list(pool.map(work, range(len(JOINTS))))
