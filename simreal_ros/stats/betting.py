"""Confidence bounds on a mean in 0..1, by betting against each candidate mean.

Wealth bet against the true mean is a supermartingale. By Ville's inequality it ever reaches 2/α with
probability at most α/2, so the bounds hold at any stopping time.
"""

import math

import numba
import numpy as np

from simreal_ros.arm.joints import FloatArray

GRID = 500
"""Candidate means are multiples of 1/GRID."""
MAX_STAKE = 0.99
SIM_WEIGHTS = np.linspace(0.0, 1.0, 6)


def blocked_bounds(
    real: FloatArray, paired: FloatArray, extra: FloatArray, *, planned: int, alpha: float
) -> tuple[float, float]:
    """The blocked betting interval. ``extra`` is cut into one block for each planned trial."""
    size = len(extra) // planned
    blocks = extra[: size * len(real)].reshape(len(real), size).mean(axis=1)
    target = math.log(2 / alpha)
    below = _rejected_means(real, paired, blocks, size, SIM_WEIGHTS, planned, target)
    above = _rejected_means(1 - real, 1 - paired, 1 - blocks, size, SIM_WEIGHTS, planned, target)
    return below / GRID, (GRID - above) / GRID


def adaptive_bounds(real: FloatArray, *, planned: int, alpha: float) -> tuple[float, float]:
    """The blocked interval with no weight on the simulator."""
    unused, target = np.zeros(len(real)), math.log(2 / alpha)
    below = _rejected_means(real, unused, unused, 1, SIM_WEIGHTS[:1], planned, target)
    above = _rejected_means(1 - real, unused, unused, 1, SIM_WEIGHTS[:1], planned, target)
    return below / GRID, (GRID - above) / GRID


@numba.njit(cache=True)
def _rejected_means(
    real: FloatArray,
    paired: FloatArray,
    blocks: FloatArray,
    size: int,
    weights: FloatArray,
    planned: int,
    target: float,
) -> int:
    """Count the candidate means, from the lowest, that are rejected before one is not."""
    centres, spreads = _forecasts(real, paired, blocks, size, weights)
    for step in range(1, GRID):
        mean, log_wealth = step / GRID, 0.0
        for t in range(len(real)):
            centre, growth = centres[t], (target - log_wealth) / (planned - t)
            stake, weight = _best_bet(mean, centre, spreads[t], weights, growth)
            on_pair = 1 + stake * (real[t] - mean - weight * (paired[t] - centre))
            on_block = 1 + stake * weight * (blocks[t] - centre)
            log_wealth += math.log(on_pair * on_block)
            if log_wealth >= target:
                break
        if log_wealth < target:
            return step - 1
    return GRID - 1


@numba.njit(cache=True)
def _forecasts(
    real: FloatArray, paired: FloatArray, blocks: FloatArray, size: int, weights: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Predict from earlier trials only: the simulator's mean, and the deviation at each weight."""
    centres, spreads = np.empty(len(real)), np.empty((len(real), len(weights)))
    block_sum = mean_y = mean_f = s_yy = s_yf = s_ff = 0.0
    for t in range(len(real)):
        centres[t] = (0.5 + size * block_sum) / (1 + size * t)
        for k in range(len(weights)):
            sim_part = weights[k] ** 2 * (0.25 + s_ff) * (1 + 1 / size) - 2 * weights[k] * (0.125 + s_yf)
            spreads[t, k] = math.sqrt((0.25 + s_yy + sim_part) / (t + 1))
        block_sum += blocks[t]
        off_y, off_f = real[t] - mean_y, paired[t] - mean_f
        mean_y += off_y / (t + 1)
        mean_f += off_f / (t + 1)
        s_yy += off_y * (real[t] - mean_y)
        s_yf += off_y * (paired[t] - mean_f)
        s_ff += off_f * (paired[t] - mean_f)
    return centres, spreads


@numba.njit(cache=True, inline="always")
def _best_bet(
    mean: float, centre: float, spreads: FloatArray, weights: FloatArray, growth: float
) -> tuple[float, float]:
    """The stake and simulator weight that reach the wanted log ``growth`` with the least edge."""
    least, best_stake, best_weight = math.inf, 0.0, 0.0
    for k in range(len(weights)):
        worst_loss = max(mean + weights[k] * (1 - centre), weights[k] * centre)
        stake = min(math.sqrt(2 * growth) / spreads[k], MAX_STAKE / worst_loss)
        edge = growth / stake + stake * spreads[k] ** 2 / 2
        if edge < least:
            least, best_stake, best_weight = edge, stake, weights[k]
    return best_stake, best_weight


def wsr_bounds(values: FloatArray, *, planned: int, alpha: float) -> tuple[float, float]:
    """Waudby-Smith and Ramdas's interval, as arXiv 2510.04354 uses it."""
    counts = np.arange(2, len(values) + 2)
    means = (0.5 + np.cumsum(values)) / counts
    variances = (0.25 + np.cumsum((values - means) ** 2)) / counts
    stakes = np.sqrt(2 * math.log(2 / alpha) / (planned * np.append(0.25, variances[:-1])))
    return _wsr_lower(values, stakes, 2 / alpha), 1 - _wsr_lower(1 - values, stakes, 2 / alpha)


@numba.njit(cache=True)
def _wsr_lower(values: FloatArray, stakes: FloatArray, target: float) -> float:
    rejected, kept = 0.0, 1.0
    for _ in range(30):
        mean, wealth = (rejected + kept) / 2, 1.0
        for t in range(len(values)):
            wealth *= 1 + min(stakes[t], MAX_STAKE / mean) * (values[t] - mean)
            if wealth >= target:
                break
        rejected, kept = (mean, kept) if wealth >= target else (rejected, mean)
    return rejected
