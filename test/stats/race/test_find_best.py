import numpy as np
import pytest

from benchmarks.race import TARGETS, Model
from simreal_ros.errors import InputError
from simreal_ros.stats import find_best

STAGES = Model("stages", (0.4, 0.8, 0.6))


def drawn(twin=None, model=STAGES, seed=0):
    return model.draw(np.random.default_rng(seed), twin)


@pytest.mark.parametrize("twin", [None, "good", "reversed"])
def test_the_best_is_named_and_nothing_is_left_to_lose(twin):
    result = find_best(**drawn(twin))
    assert (result.best, result.candidates, result.recommended, result.shortfall) == (1, (1,), 1, 0)


def test_only_as_many_cells_are_read_as_trials_are_counted():
    real = drawn()["real"]
    result, known = find_best(real=real), np.full_like(real, np.nan)
    while True:  # Run each trial only once the race asks for it.
        try:
            assert find_best(real=known) == result
            break
        except InputError as error:
            cell = tuple(map(int, str(error).removeprefix("real[").partition("]")[0].split(",")))
            known[cell] = real[cell]
    each = np.isfinite(known).sum(axis=0)
    assert each.sum() == result.trials
    assert each[0] < each[2] == each[1]


def test_more_rows_or_a_larger_budget_only_continue_the_race():
    tables = drawn("good", Model("stages", (0.5, 0.62, 0.6)))
    results = [find_best(**tables, budget=budget) for budget in (0, 20, 40, 80, 160)]
    assert [one.trials for one in results[:3]] == [0, 18, 39]
    assert results[0].shortfall == 1 > results[-1].shortfall > 0
    rows = {"real": 13, "paired_sim": 13, "extra_sim": 230}
    assert find_best(**{name: table[: rows[name]] for name, table in tables.items()}) == results[2]


def test_with_no_trials_the_twin_chooses_and_nothing_is_claimed():
    result = find_best(real=np.zeros((0, 3)), extra_sim=drawn("good")["extra_sim"])
    assert (result.best, result.candidates, result.recommended, result.shortfall) == (None, (0, 1, 2), 1, 1)


def test_a_margin_ends_a_tie():
    real = drawn(model=Model("progress", (0.6, 0.6, 0.6)))["real"]
    endless, result = find_best(real=real), find_best(real=real, margin=0.2)
    assert endless.best is result.best is None
    assert 0 < result.shortfall <= 0.2
    assert result.trials < 150 < endless.trials


def test_the_order_of_columns_does_not_matter():
    tables = drawn("good", list(TARGETS)[2])
    forward = find_best(**tables, budget=90)
    backward = find_best(**{name: table[:, ::-1] for name, table in tables.items()}, budget=90)
    assert sorted(5 - one for one in backward.candidates) == list(forward.candidates)
    assert (5 - backward.recommended, backward.shortfall) == (forward.recommended, forward.shortfall)


def test_one_policy_is_the_best_at_once():
    result = find_best(real=[[0.3], [0.4]])
    assert (result.best, result.shortfall, result.trials) == (0, 0, 0)


GOOD = np.full((4, 2), 0.5)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"real": [0.1, 0.2]}, "a column for each policy"),
        ({"real": np.zeros((3, 0))}, "a column for each policy"),
        ({"real": [[0.1, 0.2], [0.3]]}, "rows of one length"),
        ({"real": [["yes", "no"]]}, "numbers in 0..1"),
        ({"real": [[0.5, 80]]}, r"real\[0, 1\] is 80"),
        ({"real": [[0.5, -np.inf]]}, "must lie in 0..1"),
        ({"real": [[0.5, 0.5], [np.nan, 1]]}, r"real\[1, 0\] is NaN"),
        ({"real": GOOD, "paired_sim": GOOD[:3]}, r"paired_sim \(3, 2\)"),
        ({"real": GOOD, "extra_sim": GOOD.T}, "extra_sim has 4"),
        ({"real": GOOD, "extra_sim": GOOD * np.nan}, r"extra_sim\[0, 0\] is NaN"),
        ({"real": GOOD.repeat(51, axis=1)}, "at most 100 policies"),
        ({"real": GOOD, "alpha": 5}, "alpha"),
        ({"real": GOOD, "margin": 10}, "margin"),
        ({"real": GOOD, "budget": -1}, "budget"),
    ],
)
def test_bad_arguments_are_refused_by_name(arguments, words):
    with pytest.raises(InputError, match=words):
        find_best(**arguments)
