"""What a budget can tell apart, found by running the race itself on made-up trials. None of it is a claim."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from simreal_ros.arm.joints import FloatArray
from simreal_ros.stats.control_variate import BLOCK_RUNS, PILOT_RUNS
from simreal_ros.stats.race.arrays import find_best
from simreal_ros.stats.race.rounds import Race, RaceResult

POWER = 0.8
START_SHARE = 1 / 3
"""Of the variance in made-up scores, the part that all policies share on a start."""
FEWEST_SHORTLISTED, ROUNDS_FOR_EACH = 3, 12


def shortlist_size(budget: int) -> int:
    """The most policies that a budget can usefully race: even a wide gap takes a dozen rounds to show."""
    return max(FEWEST_SHORTLISTED, budget // ROUNDS_FOR_EACH)


@dataclass(frozen=True, kw_only=True)
class Resolution:
    gap: float | None
    """The least lead over all the others at which the best is named four times in five. None if none is."""
    shortfall: float
    """The median shortfall that is reported when the policies are all equal."""


def resolution(
    *, budget: int, policies: int, sample: FloatArray, correlation: float | None, alpha: float
) -> Resolution:
    """What ``budget`` trials tell apart, where scores spread like ``sample``.

    With a ``correlation`` there is a twin, which ranks the policies rightly.
    """
    levels, rounds = np.sort(sample), budget // 2
    repeats = int(np.clip(3000 // budget, 15, 60))

    def scores(latent: FloatArray) -> FloatArray:
        return levels[np.minimum(ndtr(latent) * len(levels), len(levels) - 1).astype(int)]

    def races(lead: float) -> list[RaceResult]:
        shifts, results = np.append(np.full(policies - 1, -lead / 2), lead / 2), []
        for repeat in range(repeats):
            rng = np.random.default_rng(repeat)
            latent, other = _latent(rng, rounds, policies), _latent(rng, rounds, policies)
            paired = extra = None
            if correlation is not None:
                paired = scores(correlation * latent + math.sqrt(1 - correlation**2) * other + shifts)
                extra = scores(_latent(rng, PILOT_RUNS + BLOCK_RUNS * rounds, policies) + shifts)
            real = scores(latent + shifts)
            results.append(
                find_best(real=real, paired_sim=paired, extra_sim=extra, alpha=alpha, budget=budget)
            )
        return results

    too_small, enough, gap = 0.0, 16 * math.sqrt(policies / budget), None
    normal = np.random.default_rng(0).normal(size=20_000)
    for _ in range(6):
        lead = (too_small + enough) / 2
        if np.mean([one.best == policies - 1 for one in races(lead)]) >= POWER:
            enough, gap = lead, float(np.mean(scores(normal + lead / 2) - scores(normal - lead / 2)))
        else:
            too_small = lead
    return Resolution(gap=gap, shortfall=float(np.median([one.shortfall for one in races(0.0)])))


def _latent(rng: np.random.Generator, starts: int, policies: int) -> FloatArray:
    shared, own = rng.normal(size=(starts, 1)), rng.normal(size=(starts, policies))
    return math.sqrt(START_SHARE) * shared + math.sqrt(1 - START_SHARE) * own


def trials_to_finish(race: Race, scores: dict[int, FloatArray], *, most: int) -> int | None:
    """The further trials within which the race ends four times in five, if scores go on as they have.

    ``scores`` has each candidate's so far. None where that takes more than ``most``.
    """
    taken = []
    for repeat in range(20):
        rng, future = np.random.default_rng(repeat), copy.deepcopy(race)
        while (lineup := future.lineup()) and future.trials - race.trials <= most:
            future.add_round(lineup, [rng.choice(scores[policy]) for policy in lineup])
        taken.append(future.trials - race.trials)
        if sum(trials > most for trials in taken) > 4:
            return None
    return sorted(taken)[15]


def trials_for_new_race(scores: Sequence[FloatArray], *, alpha: float, most: int) -> int | None:
    """As ``trials_to_finish``, for a race that has yet to begin, with a sample of each policy's scores."""
    race = Race(alpha=alpha)
    race.join(np.zeros((0, len(scores))))
    return trials_to_finish(race, dict(enumerate(scores)), most=most)
