"""N-SCORE (arXiv 2603.13616): a sequential test of which of two policies is better."""

import math
from dataclasses import dataclass
from typing import Literal

import numba
import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.arm.joints import FloatArray
from simreal_ros.stats.samples import as_pairs, check_alpha, shuffles, sorts_before

LEVELS = 11
STAKES = np.arange(0.005, 1, 0.01)
_GAPS = np.linspace(-1, 1, 2 * LEVELS - 1)
_GROWTH = np.log1p(np.outer(STAKES, _GAPS))


@dataclass(frozen=True, kw_only=True)
class Comparison:
    better: Literal["first", "second", "undecided"]
    """``undecided`` means that the trials ran out. It never means that the two are equal."""
    trials: int
    """The pairs that it took to decide, or all of them."""
    evidence: float
    """The highest wealth so far of a unit bet on either policy. The test decides at 2/alpha."""


def compare(*, first: ArrayLike, second: ArrayLike, alpha: float = 0.05, shuffle: bool = True) -> Comparison:
    """N-SCORE on scores paired by start. It names a wrong winner with probability at most alpha.

    Rows are shuffled as in ``real_interval``, which suits a finished table. To look after every trial and
    stop once it decides, give them in trial order with ``shuffle=False``.
    """
    check_alpha(alpha)
    ones, others = as_pairs(first=first, second=second, at_least=0)
    if shuffle:
        step = 1 if sorts_before(ones, others) else -1
        (pairs,) = next(shuffles(np.column_stack([ones, others][::step])))
        ones, others = pairs.T[::step].copy()
    target = math.log(2 / alpha)
    first_took, for_first = _bet_on(ones, others, target)
    second_took, for_second = _bet_on(others[:first_took], ones[:first_took], target)
    if for_second >= target:
        return Comparison(better="second", trials=second_took, evidence=math.exp(for_second))
    if for_first >= target:
        return Comparison(better="first", trials=first_took, evidence=math.exp(for_first))
    return Comparison(better="undecided", trials=len(ones), evidence=math.exp(max(for_first, for_second)))


@numba.njit(cache=True)
def _bet_on(backed: FloatArray, rival: FloatArray, target: float) -> tuple[int, float]:
    """Bet until log wealth reaches ``target``. Return the rounds played and its peak."""
    counts = np.zeros((2, LEVELS))
    log_wealth = highest = 0.0
    for t in range(len(backed)):
        log_wealth += math.log1p(_stake(counts) * (backed[t] - rival[t]))
        highest = max(highest, log_wealth)
        if highest >= target:
            return t + 1, highest
        counts[0, int(backed[t] * (LEVELS - 1) + 1e-9)] += 1
        counts[1, int(rival[t] * (LEVELS - 1) + 1e-9)] += 1
    return len(backed), highest


@numba.njit(cache=True)
def _stake(counts: FloatArray) -> float:
    """The Kelly stake, given both policies' histograms of scores so far."""
    # Use two levels while all earlier scores are binary.
    stride = 1 if counts[:, 1:-1].sum() else LEVELS - 1
    prior = 2 / ((LEVELS - 1) // stride + 1)
    chances = np.zeros(len(_GAPS))
    for mine in range(0, LEVELS, stride):
        for theirs in range(0, LEVELS, stride):
            chances[mine - theirs + LEVELS - 1] += (counts[0, mine] + prior) * (counts[1, theirs] + prior)
    if (chances * _GAPS).sum() <= 1e-12 * chances.sum():
        return 0.0
    best, fastest = 0.0, -math.inf
    for k in range(len(STAKES)):
        growth = 0.0
        for gap in range(len(_GAPS)):
            growth += chances[gap] * _GROWTH[k, gap]
        if growth <= fastest:
            break  # Growth is concave in the stake.
        best, fastest = STAKES[k], growth
    return best
