"""How a verdict opens, and what it lists."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from simreal_ros.panels.scores import write_scores
from simreal_ros.stats.drift import find_shift
from simreal_ros.verdict.labels import short_labels
from support.scores import command, planned_log, play, rows

MEANS = {"good": 0.7, "fair": 0.6, "bad": 0.2}


def verdict(*sources):
    return command("verdict", *sources, "--json")["tasks"]["push"]


def test_an_undecided_plan_opens_with_a_choice_its_cost_and_the_trials_to_settle_it(tmp_path):
    play(planned_log(tmp_path / "t", MEANS, 25), MEANS)
    task = verdict("t")
    assert (task["best"], task["recommended"], task["candidates"]) == (None, "good", ["good", "fair"])
    assert 0 < task["shortfall"] < 0.3 and f"--budget {task['more_trials']}" in task["next"][0]["command"]
    opening = command("verdict", "t").split("\n\n")[1].splitlines()
    assert "use good" in opening[0] and "95%" in opening[1] and str(task["more_trials"]) in opening[2]
    page = Path("t/verdict.html").read_text()
    assert max(map(page.index, opening)) < page.index("<table")
    assert task["drift"] == task["cautions"] == task["irregular"] == []


def test_one_lucky_trial_does_not_beat_a_long_record():
    Path("t.csv").write_text("task,policy,successes,trials\npush,lucky,1,1\npush,steady,27,30\n")
    assert verdict("t.csv", "--backend", "real")["recommended"] == "steady"


def test_success_stands_beside_progress_and_a_disagreement_is_flagged(tmp_path):
    base = rows({"near": 0.5, "sure": 0.5}, range(23), "real")
    outcomes = {"near": (11, 0.9), "sure": (19, 0.0)}

    def scored(row):
        wins, otherwise = outcomes[row.policy]
        return replace(row, success=row.seed < wins, progress=1.0 if row.seed < wins else otherwise)

    write_scores(tmp_path / "t.csv", map(scored, base))
    task = verdict("t.csv")
    assert task["recommended"] == "near" and "83%, against 48%" in task["cautions"][0]
    assert task["policies"]["sure"]["trial_means"] == {"progress": 19 / 23, "success": 19 / 23}
    assert verdict("t.csv", "--score", "success")["recommended"] == "sure"


def test_stops_redos_and_discards_are_listed_with_their_reasons(tmp_path):
    log = planned_log(tmp_path / "t", {"a": 0.5}, 3)
    log.update(replace(log.begin(1, "a", "operator"), status="redone", reason="<b>cat</b> on the table"))
    stop = {"status": "scored", "progress": 0.1, "success": False, "reason": "stopped by the operator"}
    log.update(replace(log.begin(1, "a", "operator"), **stop))
    log.update(replace(log.begin(2, "a", "operator"), status="discarded", reason="lamp fell"))
    play(log, {"a": 0.5})
    assert [(one["trial"], one["status"]) for one in verdict("t")["irregular"]] == [
        (1, "redone"),
        (1, "scored"),
        (2, "discarded"),
    ]
    text, page = command("verdict", "t"), Path("t/verdict.html").read_text()
    assert all(part in text and part in page for part in ("trial 2, discarded: lamp fell", stop["reason"]))
    assert "<b>cat</b>" in text and "<b>" not in page


@pytest.mark.parametrize(
    ("paths", "labels"),
    [
        (["o/act/checkpoints/02/model", "o/act/checkpoints/06/model", "hold"], ["02", "06", "hold"]),
        (["o/act/checkpoints/02/model", "o/pi0/checkpoints/06/model"], ["act/…/02", "pi0/…/06"]),
        (["o/act/02"], ["o/act/02"]),
        (["ws://a:1", "ws://a:2"], ["ws://a:1", "ws://a:2"]),
        (["p/hold", "p/b", "hold"], ["p/hold", "p/b", "hold"]),
    ],
)
def test_paths_are_shortened_to_what_differs_unless_that_confuses_them(paths, labels):
    assert list(short_labels({path: path for path in paths}).values()) == labels


def test_served_checkpoints_are_shown_by_their_steps_and_commanded_by_their_names(tmp_path):
    means = {"ws://h:1": 0.7, "ws://h:2": 0.6}
    served = {name: f"out/act/checkpoints/0{name[-1]}0000/pretrained_model" for name in means}
    play(planned_log(tmp_path / "t", means, 6, checkpoints=served), means)
    task = verdict("t")
    assert "use 010000." in task["headline"] and served["ws://h:1"] in task["headline"]
    assert task["recommended"] == "ws://h:1" and "--policy ws://h:2" in task["next"][0]["command"]


def test_several_twins_are_judged_against_one_set_of_trials_and_change_no_claim(tmp_path):
    play(planned_log(tmp_path / "t", MEANS, 12), MEANS)
    alone = verdict("t")
    backwards = dict(zip(MEANS, reversed(MEANS.values()), strict=True))
    write_scores(tmp_path / "b.csv", rows(backwards | {"more": 0.5}, range(132), twin="backwards"))
    write_scores(
        tmp_path / "c.csv", rows({name: m + 0.1 for name, m in MEANS.items()}, range(132), twin="rosy")
    )
    task = verdict("b.csv", "c.csv", "t")
    assert [(one["twin"], one["used"]) for one in task["twins"]] == [
        ("twin-a", True),
        ("rosy", False),
        ("backwards", False),
    ]
    assert [round(one["mmrv"], 1) for one in task["twins"]] == [0, 0, 0.5]
    assert task["policies"] == alone["policies"] and alone["twins"] == []
    assert "rosy" in Path("t/verdict.html").read_text()


def test_drift_is_found_where_it_is_and_seldom_elsewhere():
    rng = np.random.default_rng(0)
    assert sum(bool(find_shift(rng.random(30), 0.05)) for _ in range(100)) <= 10
    assert find_shift(np.append(rng.uniform(0.5, 1, 12), rng.uniform(0, 0.5, 28)), 0.005).after == 12


def test_time_to_success_is_the_median_of_the_successes_that_were_marked_done(tmp_path):
    means = {"good": 0.7}
    log = play(planned_log(tmp_path / "t", means, 6), means)
    assert "time to success" not in command("verdict", "t")
    endings = [(True, "done", 4), (True, "done", 6), (True, "done", 17), (True, "limit", 20)]
    endings += [(False, "done", 1), (False, "stop", 2)]
    for one, (success, ended_by, duration) in zip(log.settled("good"), endings, strict=True):
        log.update(replace(one, success=success, ended_by=ended_by, duration=duration))
    policy = verdict("t")["policies"]["good"]
    assert (policy["time_to_success"], policy["timed_successes"]) == (6, 3)
    assert "6.0 s (3 of 4 timed)" in Path("t/verdict.html").read_text()
