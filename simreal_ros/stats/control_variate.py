"""Simulated runs as a control variate in a bet that may go on for any number of rounds.

A round has one simulated run on its own start, and a fresh block of runs on other starts. With any function
h of a simulated score, a bet's factor 1 + b·x becomes [1 + b·(x - h(paired))]·[1 + b·mean h(block)]. The two
parts are independent, so where x has a mean of at most 0 their product has a mean of at most
(1 - bη)(1 + bη) ≤ 1, with η the mean of h. That holds however bad the simulator.
"""

import numba

from simreal_ros.arm.joints import FloatArray

BLOCK_RUNS = 10
"""Extra simulated runs in each round's block."""
PILOT_RUNS = 100
"""Simulated runs that are set aside to choose the first bets. They serve as neither pairs nor blocks."""


@numba.njit(cache=True)
def control_terms(forecasts: FloatArray, stake: float) -> tuple[float, float]:
    """h(paired), and the block's factor, for a bet on an x of at least -1.

    ``forecasts`` is what the paired run, and then each run of the block, suggests of x's departure from its
    mean. h clips them just enough that neither factor can reach 0.
    """
    highest = 0.95 * (1 - stake) / stake
    block = 0.0
    for forecast in forecasts[1:]:
        block += min(max(forecast, -1.0), highest)
    return min(max(forecasts[0], -1.0), highest), 1 + stake * block / (len(forecasts) - 1)


def twin_weight(products: float, squares: float) -> float:
    """The slope of real on simulated scores, in 0..1, from centred sums over earlier rounds.

    It starts at 0.4, with the weight of a few pairs.
    """
    return min(max((0.2 + products) / (0.5 + squares), 0.0), 1.0)
