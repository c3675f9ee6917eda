"""The verdict: intervals and differences that all hold together with probability 1 - α."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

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
from simreal_ros.verdict.evidence import TaskEvidence
from simreal_ros.verdict.race import RaceClaims, race_claims
from simreal_ros.verdict.validation import OrderCheck, Validation

ValueT = TypeVar("ValueT")
ValidationStatus = Literal["spot-checked", "failed spot check", "covered", "unvalidated"]


@dataclass(frozen=True, kw_only=True)
class Difference:
    first: str
    """The better one if that is established, and otherwise the one ahead."""
    second: str
    established_by: str | None
    """``N-SCORE`` or ``intervals``. None is undecided, which never means equal."""
    pairs: int
    """The number of starts that both ran."""
    scored_pairs: int
    """Those of them on which both have a score."""
    decided_after: int | None
    """The pairs that N-SCORE needed, if the trials' order is known."""
    observed: float | None
    """The mean of first minus second over the scored pairs; descriptive only."""


@dataclass(frozen=True, kw_only=True)
class TaskVerdict:
    evidence: TaskEvidence
    estimates: Mapping[str, Estimate]
    """Policies with trials first, then by falling score."""
    differences: Sequence[Difference]
    agreement: stats.Agreement | None
    validations: Mapping[str, Validation]
    order_check: OrderCheck | None
    race: RaceClaims | None = None
    """If the trials were a race. It claims these in place of differences, at an α of their own."""

    @property
    def tried(self) -> dict[str, Estimate]:
        return {name: one for name, one in self.estimates.items() if one.interval is not None}

    @property
    def best(self) -> str | None:
        """The policy that is established as better than each other one in the trials."""
        if self.race:
            return self.race.best
        rivals = sum(runs.tried for runs in self.evidence.policies.values()) - 1
        winners = [one.first for one in self.differences if one.established_by]
        return next((name for name in winners if winners.count(name) == rivals), None)

    @property
    def trials_saved(self) -> int | None:
        saved = [one.trials_saved for one in self.estimates.values() if one.trials_saved is not None]
        return sum(saved) if saved else None

    def validation_status(self, policy: str) -> ValidationStatus:
        """How far the twin's score of this policy has been validated."""
        one = self.estimates[policy]
        family = one.runs.family
        if not one.runs.sim or family not in self.validations:
            return "unvalidated"
        if len(one.scored) >= validation.SPOT_CHECK_TRIALS:
            return "failed spot check" if one.large_gap else "spot-checked"
        is_covered = family and self.validations[family].status == "validated" and not one.large_gap
        return "covered" if is_covered else "unvalidated"


@dataclass(frozen=True, kw_only=True)
class Verdict:
    alpha: float
    score: str
    claims: int
    tasks: Sequence[TaskVerdict]
    risk: float
    """Each claim's share of α."""


def decide(
    tasks: Sequence[TaskEvidence],
    *,
    alpha: float | None = None,
    score: str | None = None,
    known_order: Sequence[str] = (),
) -> Verdict:
    """Compute the verdict. ``alpha`` and ``score`` default to the plans', and must not contradict them."""
    logs = [log for task in tasks for log in task.logs]
    alpha = _as_planned("alpha", alpha, logs, DEFAULT_ALPHA)
    score = _as_planned("score", score, logs, DEFAULT_SCORE)
    check_alpha(alpha)
    claims = sum(_count_claims(task) for task in tasks)
    risk = alpha / max(claims, 1)
    ordered = [task for task in tasks if set(known_order) <= set(task.policies)] or tasks[:1]
    verdicts = [
        _decide_task(task, score, alpha, risk, known_order if task in ordered else ()) for task in tasks
    ]
    return Verdict(alpha=alpha, score=score, claims=claims, tasks=verdicts, risk=risk)


def paired_scores(first: Estimate, second: Estimate) -> tuple[FloatArray, FloatArray]:
    """Both policies' scores on the starts that they share in one set of trials."""
    shared = [seed for seed in first.scores if seed in second.scores and first.runs.log is second.runs.log]
    ones, others = (np.array([one.scores[seed] for seed in shared]) for one in (first, second))
    return ones, others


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


def _count_claims(task: TaskEvidence) -> int:
    """Count planned policies too, so that α is split alike in every interim verdict."""
    tried = [runs for runs in task.policies.values() if runs.tried]
    if task.race_log:
        return len(tried)
    return len(tried) + sum(first.log is second.log for first, second in itertools.combinations(tried, 2))


def _decide_task(
    task: TaskEvidence, score: str, alpha: float, risk: float, known_order: Sequence[str]
) -> TaskVerdict:
    estimates = [estimate(runs, score=score, alpha=risk) for runs in task.policies.values()]
    estimates.sort(key=_rank)
    tried = [one for one in estimates if one.interval is not None]
    pairs = [] if task.race_log else itertools.combinations(tried, 2)
    return TaskVerdict(
        evidence=task,
        estimates={one.runs.name: one for one in estimates},
        differences=[_difference(*pair, risk) for pair in pairs],
        agreement=validation.agreement_of(tried, alpha),
        # A twin that agrees with itself validates nothing.
        validations={} if task.hardware_type == "mujoco" else validation.validate(estimates, alpha),
        order_check=validation.check_order(task, known_order, score, alpha) if known_order else None,
        race=race_claims(task.race_log) if task.race_log else None,
    )


def _rank(one: Estimate) -> tuple[bool, float, str]:
    score = one.interval.estimate if one.interval else one.sim_mean or 0.0
    return one.interval is None, -score, one.runs.name


def _difference(first: Estimate, second: Estimate, risk: float) -> Difference:
    ones, others = paired_scores(first, second)
    in_order = first.runs.log is not None
    outcome = compare_cautiously(ones, others, alpha=risk, shuffle=not in_order)
    if outcome.better == "second":
        first, second, ones, others = second, first, others, ones
    by = None if outcome.better == "undecided" else "N-SCORE"
    # Disjoint intervals need no further α: each already has its share.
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
