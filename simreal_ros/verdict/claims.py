"""The verdict: intervals and differences that all hold together with probability 1 - α."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, TypeVar

from simreal_ros import stats
from simreal_ros.errors import InputError
from simreal_ros.stats.samples import check_alpha
from simreal_ros.trials.log import TrialLog
from simreal_ros.trials.plan import DEFAULT_ALPHA, DEFAULT_SCORE
from simreal_ros.verdict import validation
from simreal_ros.verdict.choice import Choice, choose
from simreal_ros.verdict.differences import Difference, difference
from simreal_ros.verdict.drift import Drift, find_drift
from simreal_ros.verdict.estimates import Estimate, estimate
from simreal_ros.verdict.evidence import TaskEvidence
from simreal_ros.verdict.labels import short_labels
from simreal_ros.verdict.race import RaceClaims, race_claims
from simreal_ros.verdict.twins import TwinScore, judge_twins
from simreal_ros.verdict.validation import OrderCheck, Validation

ValueT = TypeVar("ValueT")
ValidationStatus = Literal["spot-checked", "failed spot check", "covered", "unvalidated"]


@dataclass(frozen=True, kw_only=True)
class TaskVerdict:
    evidence: TaskEvidence
    estimates: Mapping[str, Estimate]
    """Policies with trials first, then by falling score."""
    choice: Choice
    differences: Sequence[Difference]
    drift: Sequence[Drift]
    twins: Sequence[TwinScore]
    agreement: stats.Agreement | None
    validations: Mapping[str, Validation]
    order_check: OrderCheck | None
    race: RaceClaims | None = None
    """If the trials were a race. It claims these in place of differences, at an α of their own."""

    @property
    def tried(self) -> dict[str, Estimate]:
        return {name: one for name, one in self.estimates.items() if one.interval is not None}

    @property
    def entered(self) -> list[str]:
        """The policies that are in the trials, with a score or not."""
        return [name for name, one in self.estimates.items() if one.runs.tried]

    @property
    def best(self) -> str | None:
        return self.choice.best

    @property
    def ranking(self) -> list[str]:
        """As ``estimates``, but with the recommended policy first."""
        return sorted(self.estimates, key=lambda name: name != self.choice.recommended)

    @property
    def is_simulated(self) -> bool:
        return any(one.runs.sim for one in self.estimates.values())

    @property
    def unvalidated(self) -> list[str]:
        if self.evidence.hardware_type == "mujoco":
            return []
        simulated = [name for name, one in self.estimates.items() if one.runs.sim]
        return [name for name in simulated if self.validation_status(name) == "unvalidated"]

    @cached_property
    def _labels(self) -> dict[str, str]:
        paths = {name: name for name in (self.race.left_out if self.race else ())}
        return short_labels(
            paths | {name: one.runs.checkpoint or name for name, one in self.estimates.items()}
        )

    def label(self, policy: str) -> str:
        return self._labels[policy]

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
        found = self.validations[family]
        # A twin that ranks a family well can still be far off in every score.
        far_off = sum(self.estimates[name].large_gap for name in found.policies) > len(found.policies) / 2
        is_covered = family and found.status == "validated" and not (one.large_gap or far_off)
        return "covered" if is_covered else "unvalidated"


@dataclass(frozen=True, kw_only=True)
class Verdict:
    alpha: float
    score: str
    claims: int
    tasks: Sequence[TaskVerdict]
    risk: float
    """Each claim's share of α."""


class _Risks(NamedTuple):
    whole: float
    claim: float
    rival: float
    """For each bound that a shortfall rests on. Together these take an α of their own."""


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
    lacks = {name: path for task in tasks for name, path in task.lacks.items()}
    score = _as_planned("score", score, logs, "success" if DEFAULT_SCORE in lacks else DEFAULT_SCORE)
    if score in lacks:
        raise InputError(
            f"The verdict is about {score}, which {lacks[score]} lacks. Choose a --score that every table "
            f"has, or name its column with --column {score}=HEADING."
        )
    check_alpha(alpha)
    claims = sum(_count_claims(task) for task in tasks)
    risk = alpha / max(claims, 1)
    rivals = sum(max(sum(runs.tried for runs in task.policies.values()) - 1, 0) for task in tasks)
    risks = _Risks(whole=alpha, claim=risk, rival=alpha / max(rivals, 1))
    ordered = [task for task in tasks if set(known_order) <= set(task.policies)] or tasks[:1]
    verdicts = [_decide_task(task, score, risks, known_order if task in ordered else ()) for task in tasks]
    return Verdict(alpha=alpha, score=score, claims=claims, tasks=verdicts, risk=risk)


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


def _decide_task(task: TaskEvidence, score: str, risks: _Risks, known_order: Sequence[str]) -> TaskVerdict:
    estimates = [estimate(runs, score=score, alpha=risks.claim) for runs in task.policies.values()]
    estimates.sort(key=_rank)
    by_name = {one.runs.name: one for one in estimates}
    tried = [one for one in estimates if one.interval is not None]
    drift, race = find_drift(tried), race_claims(task.race_log) if task.race_log else None
    differences = (
        [] if race else [difference(*pair, risks.claim) for pair in itertools.combinations(tried, 2)]
    )
    return TaskVerdict(
        evidence=task,
        estimates=by_name,
        choice=Choice.of_race(race)
        if race
        else choose(by_name, differences, risks.rival, drifted=bool(drift)),
        differences=differences,
        drift=drift,
        twins=judge_twins(task, tried, score),
        agreement=validation.agreement_of(tried, risks.whole),
        # A twin that agrees with itself validates nothing.
        validations={} if task.hardware_type == "mujoco" else validation.validate(estimates, risks.whole),
        order_check=validation.check_order(task, known_order, score, risks.whole) if known_order else None,
        race=race,
    )


def _rank(one: Estimate) -> tuple[bool, float, str]:
    score = one.interval.estimate if one.interval else one.sim_mean or 0.0
    return one.interval is None, -score, one.runs.name
