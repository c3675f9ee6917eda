"""One policy's score on the arm, from its trials and its simulated runs."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from statistics import fmean, median

import numpy as np

from simreal_ros import stats
from simreal_ros.arm.joints import FloatArray
from simreal_ros.panels.scores import SCORES
from simreal_ros.stats.intervals import exact_bounds, sequence_interval
from simreal_ros.stats.planning import trials_saved
from simreal_ros.stats.ranking import correlation
from simreal_ros.stats.two_sample import is_binary
from simreal_ros.trials import race
from simreal_ros.trials.log import REPEATED, TrialLog
from simreal_ros.trials.plan import drawn
from simreal_ros.trials.schedule import score_values
from simreal_ros.verdict.agreement import is_large
from simreal_ros.verdict.evidence import PolicyRuns

FEWEST_TO_MEASURE = 5
"""The fewest trials for which a correlation or a saving is reported."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Estimate:
    runs: PolicyRuns
    sim_scores: dict[int, float]
    scores: dict[int, float] = field(default_factory=dict)
    """Trial scores by seed; NaN if unscored."""
    interval: stats.Interval | None = None
    correlation: float | None = None
    """Between its trials and the simulated runs on the same starts."""
    trials_saved: int | None = None

    @property
    def sim_mean(self) -> float | None:
        return fmean(self.sim_scores.values()) if self.sim_scores else None

    @property
    def sim_means(self) -> dict[str, float]:
        """Of each kind of score that the simulated runs have."""
        return _means({score: [row.value(score) for row in self.runs.sim.values()] for score in SCORES})

    @property
    def trial_means(self) -> dict[str, float]:
        """Of each kind of score that the trials have."""
        return _means({score: _trial_scores(self.runs, score).values() for score in SCORES})

    @property
    def scored(self) -> list[float]:
        return [value for value in self.scores.values() if not math.isnan(value)]

    @property
    def unscored(self) -> int:
        return len(self.scores) - len(self.scored)

    @property
    def trial_mean(self) -> float | None:
        """The plain mean. Unlike the interval's estimate, it is independent of the simulator."""
        return fmean(self.scored) if self.scored else None

    @property
    def repeated(self) -> int:
        attempts = self.runs.log.attempts if self.runs.log else []
        return sum(one.policy == self.runs.name and one.status in REPEATED for one in attempts)

    @property
    def corrected(self) -> int:
        attempts = self.runs.log.settled(self.runs.name) if self.runs.log else []
        return sum(one.scored_by == "operator" and one.proposed_progress is not None for one in attempts)

    @property
    def failures(self) -> int:
        return sum(bool(one.failure) for one in self.runs.log.settled(self.runs.name)) if self.runs.log else 0

    @property
    def success_times(self) -> list[float | None]:
        """Seconds for each success. None where the operator did not say when it was done."""
        attempts = self.runs.log.settled(self.runs.name) if self.runs.log else []
        successes = [one for one in attempts if one.status == "scored" and one.success]
        return [one.duration if one.ended_by == "done" else None for one in successes]

    @property
    def timed_successes(self) -> int:
        return sum(seconds is not None for seconds in self.success_times)

    @property
    def time_to_success(self) -> float | None:
        """The median of the successes that were timed."""
        timed = [seconds for seconds in self.success_times if seconds is not None]
        return median(timed) if timed else None

    @property
    def gap(self) -> float | None:
        """The score on the arm minus the simulated one."""
        if self.interval is None or self.sim_mean is None:
            return None
        return self.interval.estimate - self.sim_mean

    @property
    def large_gap(self) -> bool:
        return self.gap is not None and is_large(self.gap)


def estimate(runs: PolicyRuns, *, score: str, alpha: float) -> Estimate:
    sim = {seed: row.value(score) for seed, row in runs.sim.items()}
    scores = _trial_scores(runs, score)
    found = Estimate(runs=runs, sim_scores=sim, scores=scores)
    if not found.scored:
        return found
    real = np.array(list(scores.values()))
    if runs.log and runs.log.plan.race:
        return _in_race(found, runs.log, real, alpha)
    planned = runs.log.plan.trials if runs.log else None
    alone = _exact(real, alpha) if planned is None and is_binary(real) else _interval(real, planned, alpha)
    if not scores.keys() <= sim.keys():
        return replace(found, interval=alone)
    paired = np.array([sim[seed] for seed in scores])
    # Exclude planned starts from the extra runs, so that the blocks do not change between interim verdicts.
    spare = set(sim) - set(runs.log.plan.starts if runs.log else scores)
    extra = np.array([sim[seed] for seed in drawn(spare, "extra")])
    interval = _interval(real, planned, alpha, paired, extra)
    if interval.method == "real-only" and alone.method == "exact":
        interval = alone
    seen = ~np.isnan(real)
    if seen.sum() < FEWEST_TO_MEASURE:
        return replace(found, interval=interval)
    saved = trials_saved(real=real[seen], width=interval.width, real_only_width=alone.width, alpha=alpha)
    pearson = float(correlation(real[seen], paired[seen]))
    return replace(
        found,
        interval=interval,
        correlation=None if math.isnan(pearson) else pearson,
        trials_saved=None if interval.empty or alone.empty else saved,
    )


def _in_race(found: Estimate, log: TrialLog, real: FloatArray, alpha: float) -> Estimate:
    """A race has no fixed size, so its intervals are confidence sequences."""
    if not log.plan.twin:
        return replace(found, interval=sequence_interval(real, alpha=alpha))
    name, seen = found.runs.name, ~np.isnan(real)
    simulated = np.array([race.twin_scores(log, name, one.trial) for one in log.settled(name)])
    interval = sequence_interval(
        real, simulated=simulated, pilot=race.pilot_scores(log, name).tolist(), alpha=alpha
    )
    pearson = (
        float(correlation(real[seen], simulated[seen, 0])) if seen.sum() >= FEWEST_TO_MEASURE else math.nan
    )
    return replace(found, interval=interval, correlation=None if math.isnan(pearson) else pearson)


def _means(values: Mapping[str, Iterable[float]]) -> dict[str, float]:
    known = {score: [value for value in own if not math.isnan(value)] for score, own in values.items()}
    return {score: fmean(own) for score, own in known.items() if own}


def _trial_scores(runs: PolicyRuns, score: str) -> dict[int, float]:
    if runs.log is None:
        return {seed: runs.real[seed].value(score) for seed in sorted(runs.real)}
    attempts = runs.log.settled(runs.name)
    return dict(zip((one.seed for one in attempts), score_values(attempts, score).tolist(), strict=True))


def _exact(real: FloatArray, alpha: float) -> stats.Interval:
    """For a table of successes. An unscored trial counts as in ``_interval``."""
    low = exact_bounds(float(np.nan_to_num(real, nan=0.0).mean()), len(real), alpha)[0]
    high = exact_bounds(float(np.nan_to_num(real, nan=1.0).mean()), len(real), alpha)[1]
    return stats.Interval(estimate=float(np.nanmean(real)), low=low, high=high, method="exact")


def _interval(
    real: FloatArray,
    planned: int | None,
    alpha: float,
    paired: FloatArray | None = None,
    extra: FloatArray | None = None,
) -> stats.Interval:
    """An unscored trial counts as 0 toward the lower bound, and as 1 toward the upper."""

    def filled(value: float) -> stats.Interval:
        return stats.real_interval(
            real=np.nan_to_num(real, nan=value),
            paired_sim=paired,
            extra_sim=extra,
            alpha=alpha,
            method="real-only" if paired is None else "blocked",
            shuffle=planned is None,
            planned=planned,
        )

    middle = filled(float(np.nanmean(real)))
    if not np.isnan(real).any():
        return middle
    return replace(middle, low=min(filled(0.0).low, middle.low), high=max(filled(1.0).high, middle.high))
