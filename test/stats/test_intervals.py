import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from simreal_ros import stats
from simreal_ros.errors import InputError
from simreal_ros.stats.intervals import METHODS

_I = np.arange(1, 61)
REAL = (37 * _I % 101) / 100
PAIRED = np.clip(REAL + (13 * _I % 21 - 10) / 50, 0, 1)
EXTRA = (53 * np.arange(1, 721) % 101) / 100
DATA = {"real": REAL, "paired_sim": PAIRED, "extra_sim": EXTRA}

unit = st.floats(0, 1) | st.sampled_from([0.0, 1.0])


@pytest.mark.parametrize(
    ("method", "bounds"),
    [
        ("wsr", (0.4107, 0.6066)),
        ("real-only", (0.426, 0.590)),
        ("blocked", (0.454, 0.564)),
        ("ppi", (0.4682, 0.5347)),
    ],
)
def test_reference_vectors(method, bounds):
    found = stats.real_interval(**DATA, method=method, shuffle=False)
    assert (found.low, found.high) == pytest.approx(bounds, abs=5e-5)
    assert found.method == method


def test_constant_scores_still_carry_uncertainty():
    found = stats.real_interval(real=[0] * 30, method="wsr")
    assert (found.low, found.high) == pytest.approx((0, 0.117), abs=5e-4)
    perfect = stats.real_interval(real=[1] * 30, paired_sim=[1] * 30, extra_sim=[1] * 300)
    assert (perfect.estimate, perfect.high) == (1, 1)
    assert perfect.low < 0.9


@pytest.mark.parametrize("method", METHODS)
def test_the_same_rows_give_the_same_answer_in_any_order(method):
    order = np.argsort(-REAL)
    turned = stats.real_interval(
        real=REAL[order], paired_sim=PAIRED[order], extra_sim=np.sort(EXTRA), method=method
    )
    assert turned == stats.real_interval(**DATA, method=method)
    assert turned.low < 0.5 < turned.high


@given(
    st.lists(st.tuples(unit, unit), min_size=1, max_size=12),
    st.lists(unit, max_size=30),
    st.sampled_from(METHODS),
)
def test_the_estimate_lies_within_the_interval_and_that_within_the_scale(pairs, extra, method):
    real, paired = zip(*pairs, strict=True)
    found = stats.real_interval(real=real, paired_sim=paired, extra_sim=extra, method=method)
    assert 0 <= found.low <= found.estimate <= found.high <= 1


def test_too_few_extra_runs_give_the_real_only_interval_and_say_so():
    found = stats.real_interval(real=REAL, paired_sim=PAIRED, extra_sim=EXTRA[:59])
    alone = stats.real_interval(real=REAL, method="real-only")
    assert (found.low, found.high, found.method) == (alone.low, alone.high, "real-only")
    assert "59 extra" in found.note
    assert stats.real_interval(real=REAL, paired_sim=PAIRED, extra_sim=EXTRA[:60]).method == "blocked"


def test_sorted_scores_taken_as_trial_order_give_an_empty_interval():
    found = stats.real_interval(real=np.sort(REAL), method="real-only", shuffle=False)
    assert found.empty
    assert (found.low, found.high) == (0, 1)


def test_paired_runs_unlike_the_extra_ones_are_noticed():
    found = stats.real_interval(real=REAL, paired_sim=PAIRED, extra_sim=0.3 + 0.7 * EXTRA)
    alone = stats.real_interval(real=REAL, method="real-only")
    assert "picked by hand" in found.note
    assert found.low <= alone.low and alone.high <= found.high


def test_looks_at_planned_trials_are_nested_and_end_at_the_full_interval():
    looks = [
        stats.real_interval(real=REAL[:n], paired_sim=PAIRED[:n], extra_sim=EXTRA, shuffle=False, planned=60)
        for n in range(10, 61, 10)
    ]
    assert np.all(np.diff([look.low for look in looks]) >= 0)
    assert np.all(np.diff([look.high for look in looks]) <= 0)
    assert (looks[-1].low, looks[-1].high) == (0.454, 0.564)


@pytest.mark.parametrize("trials", [10, 20, 30, 50])
def test_success_rates_are_covered_exactly_at_every_rate(trials):
    """Each count has one shuffle for ever, so coverage can be summed rather than sampled."""
    found = [stats.real_interval(real=[1] * wins + [0] * (trials - wins)) for wins in range(trials + 1)]
    for rate in np.linspace(0.005, 0.995, 199):
        covered = [one.low <= rate <= one.high for one in found]
        assert binom.pmf(range(trials + 1), trials, rate) @ covered >= 0.95


def test_a_difference_turns_over_with_its_arguments():
    worse = np.clip(PAIRED - 0.25, 0, 1)
    gain = stats.difference_interval(first=REAL, second=worse)
    loss = stats.difference_interval(first=worse[::-1], second=REAL[::-1])
    assert 0 < gain.low < np.mean(REAL - worse) < gain.high
    assert (loss.low, loss.high) == (-gain.high, -gain.low)
    same = stats.difference_interval(first=REAL, second=REAL)
    assert same.low < 0 < same.high


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"real": [*REAL[:-1], 1.2]}, r"real\[59\] is 1.2"),
        ({"paired_sim": [np.nan, *PAIRED[1:]]}, r"paired_sim\[0\]"),
        ({"extra_sim": [-0.1]}, "extra_sim"),
        ({"real": []}, "at least 1"),
        ({"real": [REAL]}, "flat"),
        ({"real": ["good"]}, "numbers"),
        ({"paired_sim": PAIRED[1:]}, "pairs"),
        ({"paired_sim": None}, "pairs"),
        ({"alpha": 5}, "alpha"),
        ({"method": "blockd"}, "Did you mean 'blocked'"),
        ({"planned": 50, "shuffle": False}, "cannot be extended"),
        ({"planned": 70}, "trial order"),
        ({"planned": 70, "shuffle": False, "method": "suresim"}, "trial order"),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        stats.real_interval(**{**DATA, **change})


def test_the_planner_gives_the_trials_of_the_published_widths():
    assert stats.trials_needed(width=0.126, correlation=0.8) == pytest.approx(60, abs=5)
    assert stats.trials_needed(width=0.159) == pytest.approx(60, abs=4)
    assert stats.trials_needed(width=0.3, scores=[0, 1]) > 2 * stats.trials_needed(width=0.3)
    with pytest.raises(InputError, match="width"):
        stats.trials_needed(width=0.001)


def test_statistics_import_without_ros_or_mujoco():
    code = "import sys, simreal_ros.stats; sys.exit(bool({'rclpy', 'mujoco', 'cv2'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
