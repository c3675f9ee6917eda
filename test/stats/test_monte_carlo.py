"""The benchmark's simulations, small and seeded."""

import pytest

from benchmarks import monte_carlo


def test_the_blocked_interval_is_narrower_than_suresim_and_real_only():
    found = {
        method: monte_carlo.measure(monte_carlo.correlated(0.8), 60, method, 400)
        for method in ("blocked", "suresim", "real-only", "wsr")
    }
    assert all(coverage >= 0.95 for coverage, _ in found.values())
    assert found["blocked"][1] <= 0.128
    assert [found[method][1] for method in ("suresim", "real-only", "wsr")] == pytest.approx(
        [0.164, 0.159, 0.179], abs=0.004
    )


@pytest.mark.parametrize("name", monte_carlo.BAD_SIMULATORS)
def test_coverage_holds_with_a_bad_simulator(name):
    assert monte_carlo.measure(monte_carlo.BAD_SIMULATORS[name], 30, "blocked", 200)[0] >= 0.95


def test_coverage_holds_at_every_look():
    assert monte_carlo.coverage_at_every_look(monte_carlo.correlated(0.8), 30, 200) >= 0.95


def test_looking_after_every_pair_fools_a_t_test_but_not_n_score():
    assert monte_carlo.sequential((0.55, 0.55), 0.05, 400)[0] <= 0.05
    assert monte_carlo.repeated_t_test(400) > 0.2


def test_progress_decides_in_half_the_pairs_that_success_takes():
    assert monte_carlo.sequential((0.75, 0.55), 0.1, 400) == pytest.approx((0.996, 57), rel=0.08)
    assert monte_carlo.sequential((0.75, 0.55), 0.1, 400, binary=True) == pytest.approx((0.83, 111), rel=0.08)


def test_all_claims_of_a_verdict_hold_together():
    assert monte_carlo.wrong_verdicts(200) <= 0.05
