"""Comparing two samples whose sizes were fixed beforehand. None of it holds after an early stop."""

import numpy as np
from scipy.special import bdtr

from simreal_ros.arm.joints import FloatArray
from simreal_ros.stats.samples import shuffles


def is_binary(*samples: FloatArray) -> bool:
    """Whether every score is 0 or 1, or is missing."""
    return all(np.isin(np.nan_to_num(sample), (0, 1)).all() for sample in samples)


def mcnemar_p(first: FloatArray, second: FloatArray) -> float:
    """The exact one-sided p-value that ``first`` succeeds more often, on shared starts."""
    wins, losses = int((first > second).sum()), int((first < second).sum())
    return float(bdtr(losses, wins + losses, 0.5)) if wins else 1.0


def fisher_p(wins: int, trials: int, other_wins: int, other_trials: int) -> float:
    """The exact one-sided p-value that the first succeeds more often, on independent starts."""
    from scipy.stats import hypergeom  # which is slow to import

    return float(hypergeom.sf(wins - 1, trials + other_trials, wins + other_wins, trials))


def matched(first: FloatArray, second: FloatArray) -> list[FloatArray]:
    """Two independent samples as random pairs, so that the methods for pairs apply to them.

    Each score of the smaller sample meets the mean of a block of the larger. No score is used twice.
    """
    pairs = min(len(first), len(second))
    blocks = (np.array_split(sample, pairs) for sample in next(shuffles(first, second)))
    return [np.array([block.mean() for block in own]) for own in blocks]
