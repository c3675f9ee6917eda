"""Comparing two policies in a table or a plan of fixed size: which is better, and by how much at most."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import harmonic_mean

import numpy as np

from simreal_ros import stats
from simreal_ros.arm.joints import FloatArray
from simreal_ros.stats.two_sample import fisher_p, is_binary, matched, mcnemar_p
from simreal_ros.trials.plan import drawn
from simreal_ros.trials.schedule import compare_cautiously
from simreal_ros.verdict.estimates import Estimate


@dataclass(frozen=True, kw_only=True)
class Difference:
    first: str
    """The better one if that is established, and otherwise the one ahead."""
    second: str
    established_by: str | None
    """``McNemar``, ``Fisher``, ``betting``, ``N-SCORE`` or ``intervals``. None is undecided, never equal."""
    pairs: int
    """The number of starts that both ran."""
    scored_pairs: int
    """Those of them on which both have a score."""
    decided_after: int | None
    """The pairs that N-SCORE needed, if the trials' order is known."""
    observed: float | None
    """The mean of first minus second; descriptive only. If ``paired``, it is over the scored pairs."""
    paired: bool
    p_value: float | None
    """Two-sided, where an exact test applies."""


def paired_scores(first: Estimate, second: Estimate) -> tuple[FloatArray, FloatArray]:
    """Both policies' scores on the starts that they share in one set of trials."""
    shared = [seed for seed in first.scores if seed in second.scores and first.runs.log is second.runs.log]
    ones, others = (np.array([one.scores[seed] for seed in shared]) for one in (first, second))
    return ones, others


def _samples(first: Estimate, second: Estimate) -> tuple[FloatArray, FloatArray, bool]:
    """The scores to compare, and whether they are paired. That depends on the starts, never on the scores."""
    ones, others = paired_scores(first, second)
    if first.runs.log or second.runs.log:
        return ones, others, True
    shared = first.scores.keys() & second.scores.keys()
    apart = {one: [one.scores[seed] for seed in one.scores if seed not in shared] for one in (first, second)}
    # Unpaired samples must be independent, so each shared start counts for one policy only.
    for seed in drawn(shared, "apart"):
        shorter = min(apart, key=lambda one: (len(apart[one]), one.runs.name))
        apart[shorter].append(shorter.scores[seed])
    if len(shared) >= harmonic_mean([len(own) for own in apart.values()]):
        return ones, others, True
    return np.array(apart[first]), np.array(apart[second]), False


def _against_first(ones: FloatArray, others: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Fill in the unscored trials as badly for the first policy as they could have gone."""
    return np.nan_to_num(ones, nan=0.0), np.nan_to_num(others, nan=1.0)


def difference(first: Estimate, second: Estimate, risk: float) -> Difference:
    """Each way round, no test names the worse policy with probability above ``risk`` / 2."""
    ahead = _one_way(first, second, risk)
    if ahead.established_by:
        return ahead
    behind = _one_way(second, first, risk)
    return behind if behind.established_by else ahead


def _one_way(first: Estimate, second: Estimate, risk: float) -> Difference:
    in_order = first.runs.log is not None
    ones, others, paired = _samples(first, second)
    gains = np.subtract(*paired_scores(first, second))
    seen = gains[~np.isnan(gains)]
    observed = float(seen.mean()) if len(seen) else None
    if not paired and first.trial_mean is not None and second.trial_mean is not None:
        observed = first.trial_mean - second.trial_mean
    p_value = None
    if not in_order and len(ones) and is_binary(ones, others):
        wins, rival_wins = _against_first(ones, others)
        counts = int(wins.sum()), len(wins), int(rival_wins.sum()), len(rival_wins)
        p_value = min(2 * (mcnemar_p(wins, rival_wins) if paired else fisher_p(*counts)), 1.0)
    sequential = compare_cautiously(*paired_scores(first, second), alpha=risk, shuffle=not in_order)

    def passed() -> Iterator[str]:
        if p_value is not None and p_value <= risk:
            yield "McNemar" if paired else "Fisher"
        if p_value is None and not paired and _least_gain(first, second, risk / 2) > 0:
            yield "betting"
        # An early win stands only if the later trials have not reversed it, as drift can.
        if sequential.better == "first" and seen.mean() > 0:
            yield "N-SCORE"
        # Disjoint intervals need no further α: each already has its share.
        if first.interval and second.interval and first.interval.low > second.interval.high:
            yield "intervals"

    by = next(passed(), None)
    return Difference(
        first=first.runs.name,
        second=second.runs.name,
        established_by=by,
        pairs=len(gains),
        scored_pairs=len(seen),
        decided_after=sequential.trials if by == "N-SCORE" and in_order else None,
        observed=observed,
        paired=paired,
        p_value=p_value,
    )


def most_behind(first: Estimate, second: Estimate, risk: float) -> float:
    """How far ``first`` can be behind ``second``. It is further with probability at most ``risk``."""
    if first.interval is None or second.interval is None:
        return 1.0
    if first.runs.log is not second.runs.log:
        return second.interval.high - first.interval.low
    return -_least_gain(first, second, risk)


def _least_gain(first: Estimate, second: Estimate, risk: float) -> float:
    """A one-sided lower bound on the mean of first minus second."""
    ones, others, paired = _samples(first, second)
    ones, others = _against_first(ones, others)
    alpha = min(2 * risk, 0.5)
    if log := first.runs.log:
        halved = (1 + ones - others) / 2
        found = stats.real_interval(real=halved, alpha=alpha, shuffle=False, planned=log.plan.trials)
        return 2 * found.low - 1
    if not paired:
        ones, others = matched(ones, others)
    return stats.difference_interval(first=ones, second=others, alpha=alpha).low
