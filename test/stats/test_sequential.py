import numpy as np
import pytest

from simreal_ros import stats


def _reference_stop(better, worse, threshold):
    """N-SCORE on eleven levels, straight from its definition."""
    levels, stakes = np.linspace(0, 1, 11), np.arange(0.005, 1, 0.01)
    growth = np.log1p(stakes[:, None, None] * (levels[None, :] - levels[:, None]))
    p, q, wealth = np.full(11, 2 / 11), np.full(11, 2 / 11), 1.0
    for count, (high, low) in enumerate(zip(better, worse, strict=True), 1):
        stake = (
            stakes[(growth * np.outer(p, q)).sum(axis=(1, 2)).argmax()]
            if q @ levels > p @ levels + 1e-9
            else 0
        )
        wealth *= 1 + stake * (high - low)
        if wealth >= threshold:
            return count, wealth
        p[int(low * 10)] += 1
        q[int(high * 10)] += 1
    raise AssertionError("undecided")


@pytest.mark.parametrize("seed", range(5))
def test_it_stops_where_the_definition_does(seed):
    rng = np.random.default_rng(seed)
    better, worse = rng.beta(3, 2, 300), rng.beta(2, 3, 300)
    count, wealth = _reference_stop(better, worse, 40)
    found = stats.compare(first=worse, second=better, shuffle=False)
    assert (found.better, found.trials) == ("second", count)
    assert found.evidence == pytest.approx(wealth)
    early = stats.compare(first=worse[: count - 1], second=better[: count - 1], shuffle=False)
    assert (early.better, early.trials) == ("undecided", count - 1)


def test_identical_policies_are_undecided_and_never_equal():
    assert stats.compare(first=[0.5] * 500, second=[0.5] * 500).better == "undecided"
    assert stats.compare(first=[], second=[]).better == "undecided"


def test_a_sorted_table_makes_no_winner():
    """In this order the first policy wins a hundred pairs before it loses a hundred."""
    first = np.linspace(1, 0, 200)
    assert stats.compare(first=first, second=1 - first, shuffle=False).better == "first"
    assert stats.compare(first=first, second=1 - first).better == "undecided"


def test_neither_row_order_nor_argument_order_matters():
    rng = np.random.default_rng(0)
    better, worse = rng.beta(3, 2, 90), rng.beta(2, 3, 90)
    one, other = (
        stats.compare(first=better, second=worse),
        stats.compare(first=worse[::-1], second=better[::-1]),
    )
    assert (one.better, other.better) == ("first", "second")
    assert (one.trials, one.evidence) == (other.trials, other.evidence)
