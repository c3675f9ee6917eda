"""The policy to use if you must choose now, and how much that choice can cost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from simreal_ros.verdict.differences import Difference, most_behind
from simreal_ros.verdict.estimates import Estimate
from simreal_ros.verdict.race import RaceClaims

LEAST_SHORTFALL = 0.01
"""Only an established winner is said to have none."""


@dataclass(frozen=True, kw_only=True)
class Choice:
    recommended: str
    best: str | None
    """The recommended policy, if it is established as the best of those in the trials."""
    candidates: Sequence[str]
    """The policies in the trials that may be the best."""
    shortfall: float | None
    """How far the recommended one can be behind their best. None without a rival in the trials."""

    @classmethod
    def of_race(cls, race: RaceClaims) -> "Choice":
        shortfall = race.shortfall if race.candidates[1:] or race.dropped_after else None
        return cls(
            recommended=race.recommended, best=race.best, candidates=race.candidates, shortfall=shortfall
        )


def choose(
    estimates: Mapping[str, Estimate], differences: Sequence[Difference], risk: float, *, drifted: bool
) -> Choice:
    """``risk`` is for each rival. The best is one fixed policy, so only the bounds against it must hold."""
    entered = [name for name, one in estimates.items() if one.runs.tried]
    if not entered:
        return Choice(recommended=next(iter(estimates)), best=None, candidates=(), shortfall=None)
    winners = [one.first for one in differences if one.established_by]
    beaten = {one.second for one in differences if one.established_by}
    if best := next((name for name in winners if winners.count(name) == len(entered) - 1), None):
        return Choice(recommended=best, best=best, candidates=[best], shortfall=0.0)
    candidates = [name for name in entered if name not in beaten] or entered
    chosen = max(candidates, key=lambda name: _promise(estimates[name]))
    gaps = [most_behind(estimates[chosen], estimates[name], risk) for name in entered if name != chosen]
    shortfall = None if not gaps else 1.0 if drifted else max(*gaps, LEAST_SHORTFALL)
    return Choice(recommended=chosen, best=None, candidates=candidates, shortfall=shortfall)


def _promise(one: Estimate) -> float:
    """The estimate by Laplace's rule of succession, so that 1 success in 1 does not beat 27 in 30."""
    if one.interval is None:
        return -1.0
    return (one.interval.estimate * len(one.scored) + 1) / (len(one.scored) + 2)
