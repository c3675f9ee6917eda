"""What a race claims: which policies may be the best, which to use, and how much that choice can cost."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from simreal_ros.stats.race.planning import trials_to_finish
from simreal_ros.trials import race
from simreal_ros.trials.log import TrialLog
from simreal_ros.trials.plan import MAX_TRIALS
from simreal_ros.trials.schedule import score_values

FEWEST_TO_FORECAST = 5
"""Scored trials of each candidate."""


@dataclass(frozen=True, kw_only=True)
class RaceClaims:
    """With probability 1 - α, a best policy of those that raced is a candidate, and the shortfall holds."""

    best: str | None
    """The one policy left, of at least two."""
    candidates: tuple[str, ...]
    recommended: str
    shortfall: float
    trials: int
    """Of the rounds that are complete, which alone count."""
    rounds: int
    budget: int
    margin: float
    ended: Literal["best", "margin", "budget"] | None
    """Why no more trials are due. None while some are."""
    dropped_after: Mapping[str, int]
    """The round after which each loser left."""
    joined: Mapping[str, int]
    """The first round of each policy that joined late."""
    left_out: tuple[str, ...]
    """The policies that missed the shortlist, the twin's best first. Nothing is claimed of them."""
    more_trials: int | None
    """About how many more would end the race four times in five. It is a forecast, and no claim."""
    too_close: bool
    """Whether the forecast is that no budget within the limit would end it."""


def race_claims(log: TrialLog) -> RaceClaims:
    rules, names, state = log.plan.race, list(log.plan.policies), race.replay(log)
    assert rules is not None
    result, is_open = state.result(), bool(state.lineup())
    best = names[result.best] if result.best is not None and len(names) > 1 else None
    ended: Literal["best", "margin", "budget"] | None = None
    if race.next_round(log) is None:
        ended = "budget" if is_open or len(names) == 1 else "best" if best else "margin"
    values = {
        number: score_values(log.settled(names[number]), log.plan.score) for number in result.candidates
    }
    scores = {number: own[~np.isnan(own)] for number, own in values.items()}
    can_forecast = is_open and min(map(len, scores.values())) >= FEWEST_TO_FORECAST
    more_trials = trials_to_finish(state, scores, most=MAX_TRIALS - result.trials) if can_forecast else None
    return RaceClaims(
        best=best,
        candidates=tuple(names[number] for number in result.candidates),
        recommended=names[result.recommended],
        shortfall=result.shortfall,
        trials=result.trials,
        rounds=state.rounds,
        budget=rules.budget,
        margin=rules.margin,
        ended=ended,
        dropped_after={names[number]: after for number, after in state.dropped_after.items()},
        joined=rules.joined,
        left_out=tuple(rules.left_out),
        more_trials=more_trials,
        too_close=can_forecast and more_trials is None,
    )
