from collections import Counter

import pytest

from simreal_ros.errors import InputError, SimrealError
from simreal_ros.panels.folder import Panel
from simreal_ros.panels.scores import read_scores
from simreal_ros.trials import folder as trial_folder
from simreal_ros.trials import plan as trial_plan
from simreal_ros.trials.folder import TrialRequest
from simreal_ros.trials.log import TrialLog
from simreal_ros.trials.operator.prompts import Answer, Prompt
from simreal_ros.trials.operator.terminal import parse_answer
from simreal_ros.trials.schedule import remaining_turns
from support.scores import planned_log, play
from support.trials import short_panel

MEANS = {"a": 0.7, "b": 0.5, "c": 0.3}


def test_policies_take_turns_in_a_random_order_on_each_start(tmp_path):
    turns = remaining_turns(planned_log(tmp_path, MEANS, 120))
    assert [turn.trial for turn in turns] == [trial for trial in range(1, 121) for _ in MEANS]
    orders = Counter(tuple(turn.policy for turn in turns[first : first + 3]) for first in range(0, 360, 3))
    assert len(orders) == 6 and min(orders.values()) >= 10
    assert all(sorted(order) == list(MEANS) for order in orders)


def test_a_log_read_again_goes_on_where_it_was(tmp_path):
    log = planned_log(tmp_path, MEANS, 4)
    turns = remaining_turns(log)
    play(log, MEANS, turns=5)
    log.begin(turns[5].trial, turns[5].policy, "=operator")
    again = TrialLog(tmp_path, trial_plan.read_plan(tmp_path))
    assert again.attempts == log.attempts
    assert remaining_turns(again) == turns[5:]


@pytest.mark.parametrize(
    ("edit", "message"),
    [(lambda lines: lines[:1] + lines[2:], "removed"), (lambda lines: lines + lines[1:2], "duplicate")],
)
def test_a_log_with_rows_removed_or_repeated_is_refused(tmp_path, edit, message):
    log = play(planned_log(tmp_path, MEANS, 2), MEANS)
    path = tmp_path / "log.csv"
    path.write_text("\n".join(edit(path.read_text().splitlines())))
    with pytest.raises(InputError, match=message):
        TrialLog(tmp_path, log.plan)


def test_a_plan_extends_its_panel_and_then_cannot_change(tmp_path):
    panel, folder = Panel(short_panel(tmp_path, time_limit=0.5)), tmp_path / "trials"
    log = trial_folder.prepare(panel, folder, TrialRequest(trials=3, policies=["hold"]), "real")
    plan = log.plan
    assert len(panel.seeds) == 33 and len(set(plan.starts) & set(panel.seeds)) == 3
    draws = {
        trial_folder.prepare(panel, folder, TrialRequest(trials=3), "real").plan.starts for _ in range(5)
    }
    assert len(draws) > 1
    trial_folder.commit(log, "real")
    assert [row.policy for row in read_scores(folder / "sim.csv")] == ["hold"] * 33
    assert trial_folder.prepare(panel, folder, TrialRequest(trials=3), "real").plan == plan
    for change in (
        {"trials": 4},
        {"alpha": 0.1},
        {"score": "success"},
        {"stop_early": True},
        {"policies": ["scripted"]},
    ):
        with pytest.raises(InputError, match="cannot change"):
            trial_folder.prepare(panel, folder, TrialRequest(**change), "real")
    with pytest.raises(InputError, match="must not be mixed"):
        trial_folder.commit(log, "emulated")
    with pytest.raises(InputError, match="no plan of trials"):
        trial_folder.prepare(panel, panel.folder, TrialRequest(), "real")
    with (
        trial_folder.claimed(folder),
        pytest.raises(SimrealError, match="already running"),
        trial_folder.claimed(folder),
    ):
        pass


def test_typed_answers():
    proposed, blind = (
        Prompt(kind="review", text="", progress=0.5, success=False),
        Prompt(kind="review", text=""),
    )
    assert parse_answer("", proposed) == Answer(action="confirm", progress=0.5, success=False)
    assert parse_answer("0,9 Y it rolled", blind) == Answer(
        action="confirm", progress=0.9, success=True, reason="it rolled"
    )
    assert parse_answer("40% n", blind).progress == 0.4
    assert parse_answer("r cat on table", blind) == Answer(action="redo", reason="cat on table")
    for line in ("", "0.4", "7 y", "nan y", "redo", "start", "confirm"):
        with pytest.raises(InputError):
            blind.check(parse_answer(line, blind))
