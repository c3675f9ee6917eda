"""The race's guarantee: exactly where that can be computed, and by small seeded simulations elsewhere."""

import copy
import itertools

import numpy as np
import pytest

from benchmarks import race as benchmark
from simreal_ros.stats.confidence_sequence import sequence_bounds
from simreal_ros.stats.race.rounds import Race


def started(policies, **settings):
    race = Race(**{"alpha": 0.05, **settings})
    race.join(np.zeros((0, policies)))
    return race


def wealth(race, policy, rival, handicap):
    """Against ``policy``, with a handicap for one rival."""
    bets, step = race._bets, round(200 * handicap)
    on_rivals = bets._on_rival[policy, :, 0].sum() - bets._on_rival[policy, rival, 0].sum()
    own = bets._on_field[policy, rival, step].sum() + bets._on_rival[policy, rival, step].sum()
    return bets._reserve[policy] + on_rivals + own


def test_at_the_true_gap_the_wealth_against_the_best_is_fair():
    """Its mean over every outcome of a round, also with a biased twin."""
    race = Race(alpha=1e-6)
    race.join(np.tile([0.5, 0.7, 0.4], (100, 1)))
    race.add_round([0, 1, 2], [0.5, 0.75, 0.75], simulated=np.array([[0.5, 1, 0.5], [0.5, 0.5, 0.5]]))
    rates = np.array([0.6, 0.4, 0.6])
    outcomes = [np.array(one) for one in itertools.product([0.0, 1.0], repeat=3)]
    chances = [np.prod(np.where(one, rates, 1 - rates)) for one in outcomes]

    def mean_growth(twin, handicap):
        total = 0.0
        for (real, chance), (other, other_chance) in itertools.product(
            zip(outcomes, chances, strict=True), repeat=2
        ):
            future = copy.deepcopy(race)
            future.add_round([0, 1, 2], real, simulated=twin and np.array([twin(real), twin(other)]))
            total += chance * other_chance * wealth(future, 0, 1, handicap)
        return total / wealth(race, 0, 1, handicap)

    assert mean_growth(None, 0.2) == pytest.approx(1, abs=1e-12)
    assert 0.9 < mean_growth(lambda real: real * [0.5, 1, 0.2] + [0.5, 0, 0], 0.2) <= 1
    assert mean_growth(None, 0.15) < 1 < mean_growth(None, 0.25)


def test_a_join_creates_no_wealth():
    race = started(2)
    race.add_round([0, 1], [0.75, 0.5])
    before = [wealth(race, 0, 1, 0.1), wealth(race, 1, 0, 0)]
    race.join(np.zeros((0, 2)))
    assert [wealth(race, 0, 1, 0.1), wealth(race, 1, 3, 0.4)] == pytest.approx(before)
    assert wealth(race, 3, 0, 0) == pytest.approx(1)


@pytest.mark.parametrize("name", benchmark.HAZARDS)
def test_no_look_is_wrong_more_often_than_alpha(name):
    # A large α makes errors common enough to count in few runs.
    assert benchmark.error_rate(benchmark.HAZARDS[name], 60, rounds=20, alpha=0.3) <= 0.3


def test_the_error_count_can_fail():
    assert benchmark.error_rate(benchmark.HAZARDS["near ties"], 60, rounds=20, alpha=0.9) > 0.3


def test_unscored_trials_never_help_to_drop_a_policy():
    hidden, seen = started(2), started(2)
    for _ in range(30):
        hidden.add_round([0, 1], [1.0, np.nan])
        seen.add_round([0, 1], [1.0, 0.0])
    assert seen.result().best == 0
    assert hidden.result().candidates == (0, 1)


def test_a_score_given_late_only_adds_to_the_bets_that_were_made():
    real = benchmark.CLOSE.draw(np.random.default_rng(0), None, 25)["real"]
    late = np.random.default_rng(1).random(real.shape) < 0.1
    unscored, filled = started(4), started(4)
    for scores, missed in zip(real, late, strict=True):
        unscored.add_round(range(4), np.where(missed, np.nan, scores))
        filled.add_round(range(4), scores, scored_late=missed)
    assert filled.recommended == unscored.recommended
    assert filled.result().shortfall <= unscored.result().shortfall
    assert all(wealth(filled, one, 0, 0) > wealth(unscored, one, 0, 0) for one in range(4))


def test_a_better_policy_that_joins_a_finished_race_wins_it():
    real = benchmark.Model("stages", (0.55, 0.2, 0.85)).draw(np.random.default_rng(0), None)["real"]
    race, winners = started(2), []
    for _ in range(2):
        while lineup := race.lineup():
            race.add_round(lineup, real[race.rounds, lineup])
        winners.append(race.result().best)
        race.join(np.zeros((0, 1)))
        assert race.result().shortfall == 1
    assert winners == [0, 2]
    assert race.trials < 120


def test_the_race_takes_half_the_trials_and_bounds_the_shortfall_closer():
    model = list(benchmark.TARGETS)[1]
    alone, helped = (benchmark.mean_trials(model, twin, 40)[0] for twin in (None, "good"))
    assert helped < alone < benchmark.mean_trials_stopping_early(model, 40) / 2
    bound, true, planned = benchmark.mean_shortfalls(model, None, 40, 20)
    assert true < bound < planned / 2


@pytest.mark.parametrize("twin", [None, "good", "contrary"])
def test_a_policys_own_interval_holds_after_every_trial(twin):
    covered, width = benchmark.own_interval(benchmark.Model("success", (0.8,)), twin, 30, 100)
    assert covered >= 0.95
    assert width < 0.42


def test_own_intervals_only_tighten_and_unscored_trials_widen_them():
    real = np.random.default_rng(0).random(40)
    lows, highs = np.transpose([sequence_bounds(real[:done], alpha=0.05) for done in range(41)])
    assert (lows[0], highs[0]) == (0, 1)
    assert np.all(np.diff(lows) >= 0)
    assert np.all(np.diff(highs) <= 0)
    real[::8] = np.nan
    low, high = sequence_bounds(real, alpha=0.05)
    assert low < lows[-1] < highs[-1] < high
