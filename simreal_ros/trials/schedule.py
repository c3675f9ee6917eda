"""Which trial comes next, and when a plan may stop early."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simreal_ros import stats
from simreal_ros.arm.joints import FloatArray
from simreal_ros.trials import race
from simreal_ros.trials.log import SETTLED, Attempt, TrialLog


@dataclass(frozen=True)
class Turn:
    trial: int
    policy: str
    lineup: tuple[str, ...] = ()
    """In a race, all the policies that run this start."""


def score_values(attempts: Sequence[Attempt], score: str) -> FloatArray:
    """Each attempt's score, with NaN where a trial ran and has none."""
    return np.array([one.value(score) for one in attempts])


def compare_cautiously(
    first: FloatArray, second: FloatArray, *, alpha: float, shuffle: bool
) -> stats.Comparison:
    """Compare two policies. A winner must win even if every unscored trial went wholly against it.

    Leaving those trials out would flatter a policy that knocks the object out of sight.
    """
    outcomes = []
    for winner, fill in (("first", 0.0), ("second", 1.0)):
        ones, others = np.nan_to_num(first, nan=fill), np.nan_to_num(second, nan=1 - fill)
        outcome = stats.compare(first=ones, second=others, alpha=alpha, shuffle=shuffle)
        if outcome.better == winner:
            return outcome
        outcomes.append(outcome)
    return stats.Comparison(
        better="undecided", trials=len(first), evidence=min(one.evidence for one in outcomes)
    )


def remaining_turns(log: TrialLog) -> list[Turn]:
    """The trials left, in order, as far as they are known: in a race, those of one round."""
    if not log.plan.race:
        return _fixed_turns(log)
    if (current := race.next_round(log)) is None:
        return []
    order = log.plan.order(log.plan.starts[current.trial - 1])
    return [Turn(current.trial, policy, current.lineup) for policy in order if policy in current.waiting]


def most_trials_left(log: TrialLog) -> int:
    turns = remaining_turns(log)
    if turns and log.plan.race:
        return log.plan.race.budget - sum(one.status in SETTLED for one in log.attempts)
    return len(turns)


def policies_to_load(log: TrialLog) -> list[str]:
    return race.policies_in_play(log) if log.plan.race else list(log.plan.policies)


def _fixed_turns(log: TrialLog) -> list[Turn]:
    """With ``stop_early``, a policy leaves once its comparisons are decided."""
    plan = log.plan
    values = {policy: score_values(log.settled(policy), plan.score) for policy in plan.policies}
    last = dict.fromkeys(plan.policies, plan.trials)
    if plan.stop_early and len(plan.policies) > 1:
        last = dict.fromkeys(plan.policies, 0)
        for first, second in itertools.combinations(plan.policies, 2):
            shared = min(len(values[first]), len(values[second]))
            outcome = compare_cautiously(
                values[first][:shared], values[second][:shared], alpha=plan.alpha / plan.claims, shuffle=False
            )
            needed = plan.trials if outcome.better == "undecided" else outcome.trials
            last[first], last[second] = max(last[first], needed), max(last[second], needed)
    return [
        Turn(trial, policy)
        for trial, start in enumerate(plan.starts, 1)
        for policy in plan.order(start)
        if len(values[policy]) < trial <= last[policy]
    ]
