"""Whether a series of scores changed level while it was being taken."""

from dataclasses import dataclass

import numpy as np

from simreal_ros.arm.joints import FloatArray

SHUFFLES = 4000
FEWEST_ON_EACH_SIDE = 5


@dataclass(frozen=True, kw_only=True)
class Shift:
    after: int
    """The number of values before the change."""
    earlier: float
    later: float
    """The means on each side."""


def find_shift(values: FloatArray, alpha: float) -> Shift | None:
    """A permutation test of the cumulative sum's largest excursion. False alarms have probability alpha."""
    side = FEWEST_ON_EACH_SIDE
    if len(values) < 2 * side:
        return None

    def excursions(series: FloatArray) -> FloatArray:
        return np.abs(np.cumsum(series - values.mean(), axis=-1))[..., side - 1 : -side]

    seen = excursions(values)
    by_chance = excursions(np.random.default_rng(0).permuted(np.tile(values, (SHUFFLES, 1)), axis=1))
    as_large = np.sum(by_chance.max(axis=1) >= seen.max() - 1e-9)
    if (as_large + 1) / (SHUFFLES + 1) > alpha:
        return None
    after = side + int(seen.argmax())
    return Shift(after=after, earlier=float(values[:after].mean()), later=float(values[after:].mean()))
