"""The race, one round at a time: who runs next, who has lost, and which policy to use meanwhile."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.arm.joints import FloatArray
from simreal_ros.errors import InputError
from simreal_ros.stats.race.bets import STAKE_SHARES, STAKES, Bets
from simreal_ros.stats.race.forecast import Forecast
from simreal_ros.stats.samples import check_alpha

MAX_POLICIES = 100
BINARY_STAKE_SCALE = 0.8
"""Successes lose a whole stake far more often than graded scores do, so their best stakes are lower."""
FIELD_DEPTH = 0.05
"""The field backs the rivals whose forecast is within this of the best rival's."""
SAFE_LEAD = 0.1
"""The field's stakes against a policy fall to 0 as its forecast lead grows to this. The wealth that this
saves is there for a better policy that joins later."""


@dataclass(frozen=True, kw_only=True)
class RaceResult:
    """With probability 1 - alpha, a best policy is among the candidates and the shortfall holds."""

    best: int | None
    """The one policy left, which is the best or tied for it."""
    candidates: tuple[int, ...]
    """The policies that may still be the best."""
    recommended: int
    """The one to use if you must choose now."""
    shortfall: float
    """How far the recommended policy's mean score can be behind the best's."""
    trials: int
    """The real trials that were used."""


def check_margin(margin: float) -> None:
    if not 0 <= margin < 1:
        raise InputError(
            f"margin is a difference in mean score from 0 to below 1, such as 0.1, not {margin!r}."
        )


class Race:
    """Policies are numbered in the order that they join. The result holds after any number of rounds."""

    def __init__(self, *, alpha: float, margin: float = 0.0) -> None:
        check_alpha(alpha)
        check_margin(margin)
        self.margin = margin
        self.rounds = self.trials = 0
        self.dropped_after: dict[int, int] = {}
        """The round after which each loser left."""
        self._bets, self._forecast = Bets(alpha), Forecast()

    @property
    def candidates(self) -> list[int]:
        return [policy for policy in range(len(self._forecast.means)) if policy not in self.dropped_after]

    @property
    def recommended(self) -> int:
        return max(self.candidates, key=lambda policy: self._forecast.means[policy])

    def join(self, pilot: FloatArray) -> None:
        """Enter a policy for each column of ``pilot`` (runs, policies), before the first round or any other.

        Its rows are simulated scores on starts that no round uses. Without a twin it has none.
        """
        if (count := len(self._forecast.means) + pilot.shape[1]) > MAX_POLICIES:
            raise InputError(f"A race takes at most {MAX_POLICIES} policies, not {count}. Make a shortlist.")
        self._forecast.join(pilot)
        twin = self._forecast.pilot_means
        promise = np.exp(12 * twin)
        stake_shares = np.tile(STAKE_SHARES, (count, 1))
        if len(pilot):
            # The growth that each stake would have over ten rounds at the twin's gap, to second order.
            gaps = np.maximum(twin.max() - twin, 0.1)
            stake_shares *= np.exp(10 * (np.outer(gaps, STAKES) - 0.25 * STAKES**2 / 2))
        self._bets.open(0.8 * promise / promise.sum() + 0.2 / count, stake_shares)

    def lineup(self) -> list[int]:
        """Who runs next: the leader, and each candidate that may still beat it by more than the margin.

        Nobody does once there is no such candidate, and the race is then over.
        """
        leader = self.recommended
        rivals = [one for one, lead in self._possible_leads(leader).items() if lead > self.margin]
        return sorted([leader, *rivals]) if rivals else []

    def add_round(
        self,
        policies: Sequence[int],
        scores: ArrayLike,
        *,
        simulated: FloatArray | None = None,
        scored_late: ArrayLike = False,
    ) -> None:
        """Count a round that is complete. Who ran must have been settled before its start was seen.

        A score of NaN is a trial that nobody scored. It counts as 0 in bets on its policy, and as 1 in bets
        against it. ``simulated`` (1 + block, policies) has the twin's scores on the round's start, and then
        on fresh ones. Scores that were ``scored_late``, after later rounds had been bet on, settle the bets
        but do not guide them, so that filling one in changes no bet that was already made.
        """
        lineup, values = np.array(policies, dtype=np.intp), np.asarray(scores, dtype=float)
        if len(lineup) > 1:
            self._settle(lineup, values, simulated)
        known = ~(np.isnan(values) | scored_late)
        self._forecast.learn(lineup[known], values[known], None if simulated is None else simulated[:, known])
        self.rounds += 1
        self.trials += len(lineup)
        leader, left = self.recommended, self.candidates
        beaten = [policy for policy in left if self._bets.is_beaten(policy)]
        for policy in beaten:
            if len(beaten) < len(left) or policy != leader:
                self.dropped_after[policy] = self.rounds

    def result(self) -> RaceResult:
        candidates, leader = self.candidates, self.recommended
        return RaceResult(
            best=leader if len(candidates) == 1 else None,
            candidates=tuple(candidates),
            recommended=leader,
            shortfall=max(self._possible_leads(leader).values(), default=0.0),
            trials=self.trials,
        )

    def _possible_leads(self, leader: int) -> dict[int, float]:
        return {one: self._bets.most_ahead(one, leader) for one in self.candidates if one != leader}

    def _settle(self, lineup: np.ndarray, scores: FloatArray, simulated: FloatArray | None) -> None:
        means = self._forecast.means
        ran, least = np.zeros(len(means), dtype=bool), np.zeros(len(means))
        ran[lineup], least[lineup] = True, np.where(np.isnan(scores), 0.0, scores)
        controls = np.zeros((2 if simulated is None else len(simulated), len(means)))
        if simulated is not None:
            controls[:, lineup] = self._forecast.controls(simulated, lineup)
        stakes = STAKES * BINARY_STAKE_SCALE if self._forecast.binary else STAKES
        for policy, most in zip(lineup, np.where(np.isnan(scores), 1.0, scores), strict=True):
            field, rivals = np.zeros(len(means)), lineup[lineup != policy]
            field[rivals] = np.maximum(means[rivals] - means[rivals].max() + FIELD_DEPTH, 0)
            field /= field.sum()
            lead = means[policy] - field @ means
            self._bets.settle(
                policy,
                gains=least - most,
                ran=ran,
                field=field,
                field_stakes=stakes * min(max(1 - lead / SAFE_LEAD, 0.0), 1.0),
                rival_stakes=stakes,
                twin_gains=controls - controls[:, policy, None],
            )
