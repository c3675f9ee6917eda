"""What may be claimed. Every interval and every difference holds together with probability 1 - α."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from simreal_ros import stats
from simreal_ros.arm.joints import FloatArray
from simreal_ros.errors import InputError
from simreal_ros.stats.samples import check_alpha
from simreal_ros.trials.log import TrialLog
from simreal_ros.trials.plan import DEFAULT_ALPHA, DEFAULT_SCORE
from simreal_ros.trials.schedule import compare_cautiously
from simreal_ros.verdict import validation
from simreal_ros.verdict.estimates import Estimate, estimate
from simreal_ros.verdict.evidence import PolicyRuns, TaskEvidence
from simreal_ros.verdict.validation import OrderCheck, Standing, Validation

ValueT = TypeVar("ValueT")


@dataclass(frozen=True, kw_only=True)
class Difference:
    first: str
    """The better one if that is established, and otherwise the one ahead."""
    second: str
    established_by: str | None
    """``N-SCORE`` or ``intervals``. None is undecided, which never means equal."""
    pairs: int
    """Starts that both ran."""
    scored_pairs: int
    """Those of them on which both have a score."""
    decided_after: int | None
    """Pairs, where the trials are in their true order."""
    observed: float | None
    """The mean of first less second over the scored pairs. It is no claim."""


@dataclass(frozen=True, kw_only=True)
class TaskVerdict:
    evidence: TaskEvidence
    estimates: Mapping[str, Estimate]
    """Those with trials first, and the highest first."""
    differences: Sequence[Difference]
    agreement: stats.Agreement | None
    validations: Mapping[str, Validation]
    order_check: OrderCheck | None

    @property
    def logs(self) -> list[TrialLog]:
        return _logs([self.evidence])

    @property
    def tried(self) -> dict[str, Estimate]:
        return {name: one for name, one in self.estimates.items() if one.interval is not None}

    @property
    def best(self) -> str | None:
        """The policy that is established as better than each other one in the trials."""
        rivals = sum(runs.tried for runs in self.evidence.policies.values()) - 1
        winners = [one.first for one in self.differences if one.established_by]
        return next((name for name in winners if winners.count(name) == rivals), None)

    @property
    def trials_saved(self) -> int | None:
        saved = [one.trials_saved for one in self.estimates.values() if one.trials_saved is not None]
        return sum(saved) if saved else None

    def standing(self, policy: str) -> Standing:
        return validation.standing(self.estimates[policy], self.validations)


@dataclass(frozen=True, kw_only=True)
class Verdict:
    alpha: float
    score: str
    claims: int
    tasks: Sequence[TaskVerdict]

    @property
    def risk(self) -> float:
        """Of each claim."""
        return self.alpha / max(self.claims, 1)


def decide(
    tasks: Sequence[TaskEvidence],
    *,
    alpha: float | None = None,
    score: str | None = None,
    known_order: Sequence[str] = (),
) -> Verdict:
    """``alpha`` and ``score`` are the plans' where there are any, and may not contradict them."""
    logs = _logs(tasks)
    alpha = _as_planned("alpha", alpha, logs, DEFAULT_ALPHA)
    score = _as_planned("score", score, logs, DEFAULT_SCORE)
    check_alpha(alpha)
    claims = sum(_count_claims(task) for task in tasks)
    risk = alpha / max(claims, 1)
    ordered = [task for task in tasks if set(known_order) <= set(task.policies)] or tasks[:1]
    verdicts = [
        _decide_task(task, score, alpha, risk, known_order if task in ordered else ()) for task in tasks
    ]
    return Verdict(alpha=alpha, score=score, claims=claims, tasks=verdicts)


def paired_scores(first: Estimate, second: Estimate) -> tuple[FloatArray, FloatArray]:
    """On the starts that both ran in one set of trials."""
    shared = [
        seed for seed in first.scores if seed in second.scores and _same_trials(first.runs, second.runs)
    ]
    return np.array([first.scores[seed] for seed in shared]), np.array(
        [second.scores[seed] for seed in shared]
    )


def _logs(tasks: Sequence[TaskEvidence]) -> list[TrialLog]:
    return list(dict.fromkeys(runs.log for task in tasks for runs in task.policies.values() if runs.log))


def _as_planned(key: str, given: ValueT | None, logs: Sequence[TrialLog], default: ValueT) -> ValueT:
    for log in logs:
        planned = getattr(log.plan, key)
        if given is not None and given != planned:
            raise InputError(
                f"The plan in {log.folder} fixed {key} as {planned} before the trials, so it cannot be "
                f"{given} now. Leave --{key} out, and give trials that were planned otherwise apart."
            )
        given = planned
    return default if given is None else given


def _same_trials(first: PolicyRuns, second: PolicyRuns) -> bool:
    return first.log is second.log


def _count_claims(task: TaskEvidence) -> int:
    """Planned policies count before they have run, so that the share of α is the same at each look."""
    tried = [runs for runs in task.policies.values() if runs.tried]
    return len(tried) + sum(_same_trials(*pair) for pair in itertools.combinations(tried, 2))


def _decide_task(
    task: TaskEvidence, score: str, alpha: float, risk: float, known_order: Sequence[str]
) -> TaskVerdict:
    estimates = sorted(
        (estimate(runs, score=score, alpha=risk) for runs in task.policies.values()), key=_rank
    )
    tried = [one for one in estimates if one.interval is not None]
    return TaskVerdict(
        evidence=task,
        estimates={one.runs.name: one for one in estimates},
        differences=[_difference(*pair, risk) for pair in itertools.combinations(tried, 2)],
        agreement=validation.agreement_of(tried, alpha),
        # A twin that agrees with itself validates nothing.
        validations={} if task.hardware_type == "mujoco" else validation.validate(estimates, alpha),
        order_check=validation.check_order(task, known_order, score=score, alpha=alpha)
        if known_order
        else None,
    )


def _rank(one: Estimate) -> tuple[bool, float, str]:
    return (
        one.interval is None,
        -(one.interval.estimate if one.interval else one.sim_mean or 0.0),
        one.runs.name,
    )


def _difference(first: Estimate, second: Estimate, risk: float) -> Difference:
    ones, others = paired_scores(first, second)
    in_order = first.runs.log is not None
    outcome = compare_cautiously(ones, others, alpha=risk, shuffle=not in_order)
    if outcome.better == "second":
        first, second, ones, others = second, first, others, ones
    by = None if outcome.better == "undecided" else "N-SCORE"
    # Intervals that do not overlap cost no further risk: they were each paid for.
    if by is None and first.interval and second.interval and first.interval.low > second.interval.high:
        by = "intervals"
    gains = (ones - others)[~np.isnan(ones - others)]
    return Difference(
        first=first.runs.name,
        second=second.runs.name,
        established_by=by,
        pairs=len(ones),
        scored_pairs=len(gains),
        decided_after=outcome.trials if by == "N-SCORE" and in_order else None,
        observed=float(gains.mean()) if len(gains) else None,
    )
