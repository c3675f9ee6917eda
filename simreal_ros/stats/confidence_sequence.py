"""Bounds on one policy's mean that hold after every trial, with no number of trials fixed beforehand."""

from collections.abc import Sequence

import numba
import numpy as np

from simreal_ros.arm.joints import FloatArray
from simreal_ros.stats.betting import GRID
from simreal_ros.stats.control_variate import control_terms, twin_weight

STAKES = np.array([0.05, 0.12, 0.25, 0.4, 0.55, 0.75, 0.92])
"""Shares of the wealth that a score of 0 loses. The wealth is spread evenly over them."""


def sequence_bounds(
    real: FloatArray, *, simulated: FloatArray | None = None, pilot: Sequence[float] = (), alpha: float
) -> tuple[float, float]:
    """Bounds that hold the mean at every length of ``real``, all at once, with probability 1 - alpha.

    ``real`` is in trial order, and NaN counts as 0 toward the lower bound and 1 toward the upper. Each row of
    ``simulated`` (trials, 1 + block) has the twin's score on that trial's start, and then on fresh ones.
    ``pilot`` has its scores on yet others. The bounds cross if the scores drift enough.
    """
    low, high = np.nan_to_num(real, nan=0.0), np.nan_to_num(real, nan=1.0)
    controls = np.zeros((len(real), 2)) if simulated is None else _controls(real, simulated, pilot)
    below, above = _rejected_means(low, controls, 2 / alpha), _rejected_means(1 - high, -controls, 2 / alpha)
    return below / GRID, (GRID - above) / GRID


def _controls(real: FloatArray, simulated: FloatArray, pilot: Sequence[float]) -> FloatArray:
    """What each simulated run suggests of a real score's departure from its mean, by earlier trials only."""
    controls = np.empty_like(simulated)
    twin_total, twin_runs = 0.5 + sum(pilot), 1 + len(pilot)
    real_total, real_runs, products, squares = 0.5, 1, 0.0, 0.0
    for trial, (score, runs) in enumerate(zip(real, simulated, strict=True)):
        centred = runs - twin_total / twin_runs
        controls[trial] = twin_weight(products, squares) * centred
        twin_total, twin_runs = twin_total + runs[1:].sum(), twin_runs + len(runs) - 1
        if not np.isnan(score):
            products += centred[0] * (score - real_total / real_runs)
            squares += centred[0] ** 2
            real_total, real_runs = real_total + score, real_runs + 1
    return controls


@numba.njit(cache=True)
def _rejected_means(real: FloatArray, controls: FloatArray, threshold: float) -> int:
    """How many candidate means, counted from the lowest, are rejected before the first that is not."""
    for step in range(1, GRID):
        mean, wealth = step / GRID, np.full(len(STAKES), 1 / len(STAKES))
        for trial in range(len(real)):
            relative = controls[trial] / mean
            for k, stake in enumerate(STAKES):
                control, block_factor = control_terms(relative, stake)
                wealth[k] *= (1 + stake * (real[trial] / mean - 1 - control)) * block_factor
            if wealth.sum() >= threshold:
                break
        else:
            return step - 1
    return GRID - 1
