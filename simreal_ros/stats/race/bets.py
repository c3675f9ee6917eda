"""The bets against each policy being the best. The race's guarantee rests on this file alone.

Each policy j has a wealth of 1, divided among a bet that the field outscores it, a bet on each single rival,
and a reserve for rivals that join later. The field is a mixture of the rivals, chosen before each round.
Every bet is spread over several stakes b, and a round multiplies it by 1 + b·(gain + s)/(1 - s), where gain
is the backed score less j's, and s is a handicap.

If j is the best and s is the true gap to what is backed, j's wealth is a nonnegative supermartingale, so it
ever reaches 1/α with probability at most α. The wealth rises with s, and no true gap is below 0. So unless
that happens, j's wealth stays under 1/α with no handicap, and with any handicap for one rival up to its gap.
"""

import numba
import numpy as np
from numpy.typing import NDArray

from simreal_ros.arm.joints import FloatArray
from simreal_ros.stats.control_variate import control_terms

HANDICAPS = 200
"""Handicaps, and so shortfalls, are multiples of 1/HANDICAPS."""
STAKES = np.array([0.12, 0.3, 0.5, 0.7, 0.82, 0.92])
STAKE_SHARES = np.array([0.02, 0.05, 0.1, 0.2, 0.33, 0.3])
"""Gaps that tens of rounds can show call for high stakes. The low ones keep a long study going."""
FIELD_SHARE, RIVALS_SHARE, RESERVE_SHARE = 0.85, 0.12, 0.03


class Bets:
    """Arrays are indexed by the policy that is bet against, then the rival, the handicap and the stake."""

    def __init__(self, alpha: float) -> None:
        self._threshold = 1 / alpha
        self._on_field = np.zeros((0, 0, HANDICAPS, len(STAKES)))
        self._on_rival = np.zeros_like(self._on_field)
        self._reserve = np.zeros(0)
        self._least_rejected = np.zeros((0, 0), dtype=np.int64)

    def open(self, rival_shares: FloatArray, stake_shares: FloatArray) -> None:
        """Open the bets of the policies that have just joined, and those on them.

        ``rival_shares`` (policies,) says how promising each one is, and ``stake_shares`` (policies, stakes)
        how to spread the bets against each. Both cover old and new policies, and need not sum to 1.
        """
        old, count = len(self._reserve), len(rival_shares)
        pad = [(0, count - old), (0, count - old), (0, 0), (0, 0)]
        self._on_field, self._on_rival = np.pad(self._on_field, pad), np.pad(self._on_rival, pad)
        self._least_rejected = np.pad(self._least_rejected, pad[:2], constant_values=HANDICAPS)
        self._reserve = np.append(self._reserve / 2, np.full(count - old, RESERVE_SHARE))
        for policy in range(count):
            stakes = stake_shares[policy] / stake_shares[policy].sum()
            if policy < old:
                rivals, wealth = np.arange(old, count), self._reserve[policy]  # The half that was just taken.
                self._on_field[policy, old:] = self._on_field[policy, policy, 0]
            else:
                rivals, wealth = np.delete(np.arange(count), policy), RIVALS_SHARE
                self._on_field[policy] = FIELD_SHARE * stakes
            for rival in rivals:
                self._on_rival[policy, rival] = (
                    wealth * rival_shares[rival] / rival_shares[rivals].sum() * stakes
                )

    def settle(
        self,
        policy: int,
        *,
        gains: FloatArray,
        ran: NDArray[np.bool_],
        field: FloatArray,
        field_stakes: FloatArray,
        rival_stakes: FloatArray,
        twin_gains: FloatArray,
    ) -> None:
        """Settle one round's bets against ``policy``.

        ``gains`` (policies,) is each rival's score less this policy's. ``twin_gains`` (runs, policies) is the
        control variate for each, on the round's start and then on its block. ``field`` weighs the rivals that
        ``ran``, and sums to 1. The field and the stakes must owe nothing to this round.
        """
        on_field, on_rival = self._on_field[policy], self._on_rival[policy]
        least_rejected = self._least_rejected[policy]
        _multiply(on_field, least_rejected, field, float(field @ gains), twin_gains @ field, field_stakes)
        for rival in np.flatnonzero(ran):
            if rival != policy:
                one = slice(rival, rival + 1)
                controls = np.ascontiguousarray(twin_gains[:, rival])
                _multiply(on_rival[one], least_rejected[one], _WHOLE, gains[rival], controls, rival_stakes)
        _reject(on_field, on_rival, least_rejected, self._threshold - self._reserve[policy])

    def is_beaten(self, policy: int) -> bool:
        """Whether the wealth against it has reached 1/α with no handicap."""
        return bool(self._least_rejected[policy, policy] == 0)

    def most_ahead(self, policy: int, of: int) -> float:
        """How far ``policy`` can be ahead of another, if it is the best."""
        return int(self._least_rejected[policy, of]) / HANDICAPS


_WHOLE = np.ones(1)


@numba.njit(cache=True)
def _multiply(
    wealth: FloatArray,
    least_rejected: NDArray[np.int64],
    weights: FloatArray,
    gain: float,
    controls: FloatArray,
    stakes: FloatArray,
) -> None:
    """One bet's ``wealth`` (rivals, handicaps, stakes), with each rival in turn given each open handicap."""
    for k, stake in enumerate(stakes):
        if stake > 0:
            control, block_factor = control_terms(controls, stake)
            for rival in range(len(wealth)):
                for step in range(least_rejected[rival]):
                    handicap = weights[rival] * step / HANDICAPS
                    edge = (gain + handicap) / (1 - handicap) - control
                    wealth[rival, step, k] *= (1 + stake * edge) * block_factor


@numba.njit(cache=True)
def _reject(
    on_field: FloatArray, on_rival: FloatArray, least_rejected: NDArray[np.int64], needed: float
) -> None:
    """Lower each rival's least rejected handicap for as long as the wealth with it is what is ``needed``."""
    plain = on_rival[:, 0].sum(axis=1)
    for rival in range(len(plain)):
        others = plain.sum() - plain[rival]
        while least_rejected[rival] > 0:
            step = least_rejected[rival] - 1
            if on_field[rival, step].sum() + on_rival[rival, step].sum() + others < needed:
                break
            least_rejected[rival] = step
