"""Measures of how far a prediction is from a recording."""

from collections.abc import Sequence

import numpy as np

from simreal_ros.arm.joints import JOINTS, FloatArray, JointVector
from simreal_ros.episodes.episode import Episode

Pose = tuple[FloatArray, FloatArray]

MAX_LAG = 0.3
_LAG_STEP = 0.01


def pose_errors(real: Pose, predicted: Pose) -> tuple[FloatArray, FloatArray]:
    """The distances in metres and angles in radians between two series of ``gripper_pose``."""
    moved, turned = predicted[0] - real[0], predicted[1] - real[1]
    half_sine = np.sqrt(np.einsum("nij,nij->n", turned, turned) / 8)
    return np.sqrt(np.einsum("ni,ni->n", moved, moved)), 2 * np.arcsin(np.minimum(half_sine, 1))


def simpler_losses(distance: FloatArray, angle: FloatArray) -> FloatArray:
    """SIMPLER's loss at each step: metres plus half the angle."""
    return distance + angle / 2


def lags(episodes: Sequence[Episode], predictions: Sequence[FloatArray]) -> JointVector:
    """Seconds by which each predicted joint trails the real one; NaN without a clear minimum.

    The lag minimises the mean absolute error about the median, so a constant bias does not affect it.
    """
    shifts = np.arange(-MAX_LAG, MAX_LAG + _LAG_STEP / 2, _LAG_STEP)
    found = np.full(len(JOINTS), np.nan)
    for joint in range(len(JOINTS)):
        real = np.concatenate([episode.position[:, joint] for episode in episodes])
        costs = np.array([_spread(_shifted(episodes, predictions, joint, shift) - real) for shift in shifts])
        best = int(np.argmin(costs))
        if 0 < best < len(shifts) - 1 and costs[best] < 0.9 * min(costs[0], costs[-1]):
            before, at, after = costs[best - 1 : best + 2] ** 2
            found[joint] = shifts[best] + _LAG_STEP * (before - after) / (2 * (before + after - 2 * at))
    return found


def _shifted(
    episodes: Sequence[Episode], predictions: Sequence[FloatArray], joint: int, shift: float
) -> FloatArray:
    pairs = zip(episodes, predictions, strict=True)
    return np.concatenate([np.interp(e.time + shift, e.time, angles[:, joint]) for e, angles in pairs])


def _spread(errors: FloatArray) -> float:
    return float(np.abs(errors - np.median(errors)).mean())
