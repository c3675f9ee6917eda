"""The state of a race, rebuilt from its log, and the trials that it asks for next."""

from dataclasses import dataclass

import numpy as np

from simreal_ros.arm.joints import FloatArray
from simreal_ros.stats.control_variate import PILOT_RUNS
from simreal_ros.stats.race.rounds import Race
from simreal_ros.trials.log import SETTLED, Attempt, TrialLog


@dataclass(frozen=True)
class Round:
    trial: int
    lineup: tuple[str, ...]
    """The policies that were chosen to run its start."""
    settled: dict[str, Attempt]

    @property
    def waiting(self) -> list[str]:
        return [policy for policy in self.lineup if policy not in self.settled]


def begun_rounds(log: TrialLog) -> list[Round]:
    rounds: dict[int, Round] = {}
    for one in log.attempts:
        own = rounds.setdefault(one.trial, Round(one.trial, log.lineup(one), {}))
        if one.status in SETTLED:
            own.settled[one.policy] = one
    return [rounds[trial] for trial in sorted(rounds)]


def committed_trials(log: TrialLog) -> int:
    """The trials of the rounds that were begun, which count against the budget."""
    return sum(len(one.lineup) for one in begun_rounds(log))


def replay(log: TrialLog) -> Race:
    """The race after its last whole round. Its policies are numbered in the plan's order."""
    plan, names, rounds = log.plan, list(log.plan.policies), begun_rounds(log)
    assert plan.race is not None
    if rounds and rounds[-1].waiting:
        rounds.pop()
    race = Race(alpha=plan.alpha, margin=plan.race.margin)
    first_rounds = {name: plan.race.joined.get(name, 1) for name in names}
    for trial in range(1, max(len(rounds), *first_rounds.values()) + 1):
        if joining := [name for name in names if first_rounds[name] == trial]:
            race.join(np.column_stack([pilot_scores(log, name) for name in joining]))
        if trial <= len(rounds):
            lineup, settled = rounds[trial - 1].lineup, rounds[trial - 1].settled
            # An old trial that is to be run again has no score meanwhile.
            race.add_round(
                [names.index(name) for name in lineup],
                [settled[name].value(plan.score) if name in settled else np.nan for name in lineup],
                simulated=np.column_stack([twin_scores(log, name, trial) for name in lineup])
                if plan.twin
                else None,
                scored_late=[name in settled and settled[name].scored_late for name in lineup],
            )
    return race


def pilot_scores(log: TrialLog, policy: str) -> FloatArray:
    """Empty without a twin."""
    return np.array(log.simulated_scores(policy, range(PILOT_RUNS if log.plan.twin else 0)))


def twin_scores(log: TrialLog, policy: str, trial: int) -> FloatArray:
    """On the round's start, and then on its block."""
    return np.array(log.simulated_scores(policy, [log.plan.starts[trial - 1], *log.plan.block(trial)]))


def next_round(log: TrialLog) -> Round | None:
    """A round that is half run, or else a new one. None once the race is over or its budget is spent."""
    plan, names, rounds = log.plan, list(log.plan.policies), begun_rounds(log)
    assert plan.race is not None
    if unfinished := [one for one in rounds if one.waiting]:
        return unfinished[0]
    # A policy with no rival runs alone, for the sake of its own interval.
    lineup = [names[number] for number in replay(log).lineup()] if len(names) > 1 else names
    if not lineup or committed_trials(log) + len(lineup) > plan.race.budget:
        return None
    return Round(len(rounds) + 1, tuple(lineup), {})


def policies_in_play(log: TrialLog) -> list[str]:
    """Those that may have to run again. A loser's server need not be running any more."""
    names = list(log.plan.policies)
    needed = {names[number] for number in replay(log).candidates}
    needed |= {name for one in begun_rounds(log) for name in one.waiting}
    needed |= {one.policy for one in log.attempts if one.status == "unscored"}  # The operator may redo it.
    return [name for name in names if name in needed]
