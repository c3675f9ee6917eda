"""Sample-size planning, by running the interval or test itself on synthetic trials."""

import math

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.arm.joints import FloatArray
from simreal_ros.errors import InputError
from simreal_ros.stats import betting
from simreal_ros.stats.samples import as_scores, check_alpha

EXTRA_PER_TRIAL = 10
LEAST_WIDTH = 0.03


def trials_needed(
    *, width: float, correlation: float | None = None, scores: ArrayLike | None = None, alpha: float = 0.05
) -> int:
    """The real trials, for one policy, at which ``real_interval`` is ``width`` wide on average.

    ``correlation`` is between real and simulated scores on the same start, with ten extra simulated runs
    for each trial; without it no simulator is used. ``scores`` is a sample of what the policy scores, by
    default spread evenly over 0..1. ``[0, 1]`` is the worst case, a success rate of a half.
    """
    check_alpha(alpha)
    if not LEAST_WIDTH <= width < 1:
        raise InputError(f"width should be at least {LEAST_WIDTH} and below 1, such as 0.15, not {width!r}.")
    if correlation is not None and not -1 <= correlation <= 1:
        raise InputError(f"correlation should lie in -1..1, not {correlation!r}.")
    sample = np.linspace(0.005, 0.995, 100) if scores is None else np.sort(as_scores(scores, "scores"))
    too_few, enough = 0, 16
    while (found := mean_width(enough, sample, correlation, alpha)) > width:
        too_few, enough = enough, math.ceil(enough * max((found / width) ** 1.5, 1.2))
    while enough - too_few > max(1, enough // 50):
        middle = (too_few + enough) // 2
        if mean_width(middle, sample, correlation, alpha) > width:
            too_few = middle
        else:
            enough = middle
    return enough


def mean_width(trials: int, sample: FloatArray, correlation: float | None, alpha: float) -> float:
    """The mean width of intervals on scores drawn from ``sample``.

    The simulator repeats the real score with probability ``correlation``, and otherwise draws afresh. That
    gives the wanted correlation whatever the shape of the scores.
    """
    widths = []
    for repeat in range(int(np.clip(6000 // trials, 4, 150))):
        # One row per trial, so that more trials extend the same draws and the width falls smoothly.
        uniform = np.random.default_rng(repeat).random((trials, 3 + EXTRA_PER_TRIAL))
        draws = sample[(uniform * len(sample)).astype(int)]
        real = draws[:, 0].copy()
        if correlation is None:
            low, high = betting.adaptive_bounds(real, planned=trials, alpha=alpha)
        else:
            paired = np.where(uniform[:, 1] < correlation, real, draws[:, 2])
            low, high = betting.blocked_bounds(
                real, paired, draws[:, 3:].ravel(), planned=trials, alpha=alpha
            )
        widths.append(high - low)
    return float(np.mean(widths))


def trials_saved(*, real: FloatArray, width: float, real_only_width: float, alpha: float) -> int:
    """About how many more real trials would narrow the real-only interval to ``width``. Negative if fewer.

    Widths fall faster than 1/√n while trials are few, so the usual square law would flatter the simulator.
    The rate is measured instead, on the real scores resampled.
    """
    sample, trials = np.sort(real), len(real)
    rate = math.log2(mean_width(trials, sample, None, alpha) / mean_width(2 * trials, sample, None, alpha))
    return round(trials * ((real_only_width / width) ** (1 / max(rate, 0.5)) - 1))
