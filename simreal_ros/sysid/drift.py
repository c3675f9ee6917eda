"""Detecting that an arm changed, within one recording or between two, from a twin's errors."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from simreal_ros.arm.joints import JOINTS, TICK_RAD, FloatArray, JointVector
from simreal_ros.episodes.cleaning import period
from simreal_ros.sysid.fidelity import PredictionErrors

BLOCK_SECONDS = 10.0
"""Errors are averaged over blocks of this length, because they are correlated for seconds."""
LEAST_BLOCKS = 3
ALPHA = 0.05


@dataclass(frozen=True, eq=False)
class Drift:
    """Each joint's change in error and bias: later minus earlier, in radians."""

    between: str
    error_change: JointVector
    bias_change: JointVector
    drifted: list[str]
    """Joints where either change is over one encoder tick and statistically significant."""


def blocks(comparison: PredictionErrors) -> tuple[FloatArray, FloatArray]:
    """Each block's middle in recorded seconds, and its mean absolute error and bias: (blocks, 2, 6)."""
    clock = np.cumsum(np.concatenate([np.full(len(e.time), period(e.time)) for e in comparison.episodes]))
    count = max(1, round(clock[-1] / BLOCK_SECONDS))
    edges = np.linspace(0, clock[-1], count + 1)
    parts = np.split(comparison.errors, np.searchsorted(clock, edges[1:-1]))
    figures = [[np.abs(part).mean(axis=0), part.mean(axis=0)] for part in parts if len(part)]
    return ((edges[:-1] + edges[1:]) / 2)[[len(part) > 0 for part in parts]], np.array(figures)


def drift_within(comparison: PredictionErrors) -> Drift | None:
    """Compare a recording's first and last thirds. None if it is too short."""
    _, figures = blocks(comparison)
    third = len(figures) // 3
    return _drift(
        figures[:third], figures[len(figures) - third :], "the first and last thirds of the recording"
    )


def drift_between(earlier: PredictionErrors, later: PredictionErrors) -> Drift | None:
    return _drift(blocks(earlier)[1], blocks(later)[1], "the earlier recording and this one")


def _drift(earlier: FloatArray, later: FloatArray, between: str) -> Drift | None:
    if min(len(earlier), len(later)) < LEAST_BLOCKS:
        return None
    change = later.mean(axis=0) - earlier.mean(axis=0)
    # The standard deviation has a floor, since it is zero for a joint that never moved.
    summaries = [
        (x.mean(axis=0), np.hypot(x.std(axis=0, ddof=1), TICK_RAD / 10), len(x)) for x in (earlier, later)
    ]
    # With equal counts, the pooled test tolerates unequal variances, and beats Welch's on few blocks.
    pooled = len(earlier) == len(later)
    p_values = stats.ttest_ind_from_stats(*summaries[0], *summaries[1], equal_var=pooled).pvalue
    moved = ((p_values < ALPHA / change.size) & (np.abs(change) > TICK_RAD)).any(axis=0)
    return Drift(between, change[0], change[1], [JOINTS[joint] for joint in np.flatnonzero(moved)])
