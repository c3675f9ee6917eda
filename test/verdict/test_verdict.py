import re
import shlex
import shutil
from dataclasses import replace

import numpy as np
import pytest

from simreal_ros import stats
from simreal_ros.panels.plan import read_plan
from simreal_ros.panels.scores import read_scores, write_scores
from simreal_ros.trials.schedule import remaining_turns
from support import SAMPLES, simreal
from support.scores import command, planned_log, play, rows

MEANS = {"good": 0.8, "close": 0.78, "bad": 0.2}


def verdict(*sources):
    return command("verdict", *sources, "--json")["tasks"]["push"]


@pytest.fixture
def table(tmp_path):
    def write(some_rows, name="scores-elsewhere.csv"):
        write_scores(tmp_path / name, some_rows)
        return tmp_path / name

    return write


def established(task):
    return {(one["first"], one["second"]) for one in task["differences"] if one["established_by"]}


def test_six_columns_made_elsewhere_give_intervals_differences_and_a_page(table, tmp_path):
    path = table(rows(MEANS, range(330)) + rows(MEANS, range(30), "real"))
    result = command("verdict", path, "--json")
    task = result["tasks"]["push"]
    assert (result["claims"], result["alpha_per_claim"]) == (6, 0.05 / 6)
    for name, mean in MEANS.items():
        interval = task["policies"][name]["interval"]
        assert interval["method"] == "blocked"
        assert interval["low"] < mean < interval["high"] < interval["low"] + 0.3
    assert established(task) == {("good", "bad"), ("close", "bad")}
    assert task["best"] is None
    text = simreal("verdict", path).stdout
    assert "undecided after 30 pairs" in text
    assert all(
        part in text and part in (tmp_path / "verdict.html").read_text()
        for part in ("What is not known", "What to run next")
    )


def test_neither_the_order_of_rows_nor_their_files_matter(table):
    sim, real = rows(MEANS, range(120)), rows(MEANS, range(10), "real")
    by_score = sorted(sim + real, key=lambda row: row.progress)
    assert verdict(table(by_score)) == verdict(table(real, "real.csv"), table(sim, "sim.csv"))


def test_alpha_is_divided_across_tasks_too(table):
    one = rows({"a": 0.5}, range(20), "real")
    alone = verdict(table(one))["policies"]["a"]["interval"]
    shared = verdict(table(one + rows({"a": 0.5, "b": 0.5}, range(20), "real", task="reach")))["policies"][
        "a"
    ]["interval"]
    for found, alpha in ((alone, 0.05), (shared, 0.05 / 4)):
        expected = stats.real_interval(real=[row.progress for row in one], alpha=alpha)
        assert (found["low"], found["high"]) == (expected.low, expected.high)


def test_simulation_alone_claims_nothing(table):
    task = verdict(table(rows(MEANS, range(100))))
    assert (task["best"], task["differences"], task["hardware_type"]) == (None, [], None)
    assert {(one["interval"], one["validation"]) for one in task["policies"].values()} == {
        (None, "unvalidated")
    }
    assert "nothing is claimed" in task["warning"]


@pytest.mark.parametrize("kind", ["emulated", "mujoco"])
def test_virtual_trials_are_labelled_as_no_evidence(tmp_path, kind):
    means = {"good": 0.8, "bad": 0.2}
    play(planned_log(tmp_path / "t", means, 20, hardware_type=kind), means)
    task = verdict(tmp_path / "t")
    assert (task["hardware_type"], task["best"]) == (kind, "good")
    assert "real arm" not in task["headline"]
    assert (
        "no evidence" in task["warning"] and task["warning"] in (tmp_path / "t" / "verdict.html").read_text()
    )
    assert "--hardware-type real" in task["next"][-1]["command"]


def test_real_trials_in_a_panel_displace_its_rehearsals(tmp_path):
    write_scores(tmp_path / "p" / "scores.csv", rows(MEANS, range(33), twin="twin-a"))
    for kind in ("emulated", "real"):
        play(planned_log(tmp_path / "p" / f"trials-{kind}", MEANS, 3, hardware_type=kind), MEANS)
    assert verdict("p")["hardware_type"] == "real"
    assert verdict("p", "p/trials-emulated")["hardware_type"] == "emulated"
    assert "Mixed backends" in command("verdict", "p/trials-real", "p/trials-emulated", expect=2)


def test_a_twin_that_tracks_each_start_saves_trials_and_a_useless_one_does_not(table):
    values = np.random.default_rng(0).random(720).round(3)
    sim = [replace(row, progress=values[row.seed]) for row in rows({"a": 0.5}, range(660))]
    for offset, least, most in ((0, 30, 100), (660, -25, 10)):
        real = [replace(row, backend="real", progress=values[row.seed + offset]) for row in sim[:60]]
        assert least <= verdict(table(sim + real))["trials_saved"] <= most


def test_a_validation_covers_one_family_and_flags_a_gap_that_keeps_the_ranking(table):
    sims = {"a": 0.8, "b": 0.55, "c": 0.2}
    sim = rows({**sims, "sibling": 0.6}, range(130), family="act") + rows(
        {"other": 0.7}, range(130), family="pi0"
    )
    real = rows({**sims, "b": 0.65, "c": 0.45}, range(12), "real")
    task = verdict(table(sim + real))
    assert {name: one["validation"] for name, one in task["policies"].items()} == {
        "a": "spot-checked",
        "b": "spot-checked",
        "c": "failed spot check",
        "sibling": "covered",
        "other": "unvalidated",
    }
    assert task["agreement"]["mmrv"] == 0 and task["policies"]["c"]["large_gap"]
    assert task["policies"]["sibling"]["interval"] is None
    checked = verdict(table(sim + real + rows({"other": 0.7}, range(10), "real")))
    assert checked["policies"]["other"]["validation"] == "spot-checked"
    reversed_ = verdict(table(sim + rows({"a": 0.2, "b": 0.55, "c": 0.8}, range(12), "real")))
    assert reversed_["policies"]["sibling"]["validation"] == "unvalidated"
    assert {one["family"]: one["status"] for one in reversed_["validations"]} == {
        "act": "failed",
        "pi0": "not tested",
    }


def test_the_panel_is_checked_against_a_known_order(table):
    path = table(rows(MEANS, range(100)))
    assert verdict(path, "--known-order", "good", "bad")["known_order"]["kept"]
    wrong = verdict(path, "--known-order", "bad", "good")["known_order"]
    assert wrong["swaps"] == [{"better": "bad", "worse": "good", "beyond_chance": True}]
    assert "Did you mean 'good'" in command("verdict", path, "--known-order", "god", "bad", expect=2)


def test_a_plan_stops_early_and_its_interval_is_for_the_planned_number(tmp_path):
    means = {"good": 0.8, "bad": 0.2}
    log = play(planned_log(tmp_path / "t", means, 60, stop_early=True), means)
    task, done = verdict("t"), len(log.settled("good"))
    assert task["differences"][0]["decided_after"] == done == len(log.settled("bad")) < 20
    real = [one.progress for one in log.settled("good")]
    as_if_fixed = stats.real_interval(real=real, alpha=0.05 / 3, shuffle=False)
    interval = task["policies"]["good"]["interval"]
    assert interval["low"] < 0.8 < interval["high"]
    assert interval["high"] - interval["low"] > as_if_fixed.width
    shutil.copy("t/scores.csv", "copy.csv")
    assert "give the trials' folder" in command("verdict", "copy.csv", expect=2)
    assert "fixed alpha" in command("verdict", "t", "--alpha", "0.2", expect=2)
    assert "fixed score" in command("verdict", "t", "--score", "success", expect=2)


def test_only_a_policy_whose_comparisons_are_all_decided_leaves(tmp_path):
    log = play(planned_log(tmp_path / "t", MEANS, 25, stop_early=True), MEANS)
    assert len(log.settled("bad")) < 20
    assert len(log.settled("good")) == len(log.settled("close")) == 25


def test_a_later_look_lies_within_an_earlier_one_and_a_grown_panel_changes_nothing(tmp_path):
    log = play(planned_log(tmp_path / "p" / "trials-real", MEANS, 20), MEANS, turns=31)
    early = verdict(log.folder)
    assert f"{len(remaining_turns(log))} trials left" in early["next"][0]["advice"]
    play(log, MEANS)
    late = verdict(log.folder)
    write_scores(tmp_path / "p" / "scores.csv", rows(MEANS, range(500), twin="twin-a", family="act"))
    assert verdict("p")["policies"] == late["policies"]
    for name in MEANS:
        wide, narrow = (task["policies"][name]["interval"] for task in (early, late))
        assert wide["low"] < narrow["low"] and narrow["high"] < wide["high"]


def test_unscored_trials_count_against_a_claim(tmp_path):
    means = {"good": 0.8, "bad": 0.2}
    play(
        planned_log(tmp_path / "t", means, 20),
        means,
        unscored=lambda turn: turn.policy == "good" and turn.trial % 3,
    )
    task = verdict("t")
    good = task["policies"]["good"]
    assert (good["trials"], good["unscored"], task["best"]) == (20, 14, None)
    assert good["interval"]["low"] < 0.8 * 6 / 20
    assert any("14 of the 20" in line for line in task["unknown"])
    assert [(one["pairs"], one["scored_pairs"]) for one in task["differences"]] == [(20, 6)]
    assert "on 6 of 20 starts" in " ".join(command("verdict", "t").split())


def test_names_stay_text_in_the_page_and_in_commands(tmp_path):
    name = "<script>$x$ '; rm"
    play(planned_log(tmp_path / "p", {name: 0.5}, 2, hardware_type="emulated"), {name: 0.5})
    assert name in shlex.split(verdict("p")["next"][0]["command"])
    assert "<script>" not in (tmp_path / "p" / "verdict.html").read_text()


def test_tables_that_do_not_fit_get_a_clear_error(table):
    sim, real = rows(MEANS, range(5), twin="one"), rows(MEANS, range(2), "real")
    cases = {
        "line 2, column 'progress': '1.5' is out of range": [replace(sim[0], progress=1.5)],
        "should be 0 or 1": [replace(sim[0], success=0.5)],
        "should be sim, real or emulated": [replace(sim[0], backend="robot")],
        "lines 2 and 17: duplicate rows": [*sim, sim[0]],
        "unpaired seed. There is no sim row for policy 'good' on seed 99": [*sim, replace(real[0], seed=99)],
        "Mixed twins": [*sim, *rows({"new": 0.5}, range(5), twin="two")],
        "Mixed backends": [*real, *rows(MEANS, [3], "emulated")],
        "no scores": [],
    }
    for message, some_rows in cases.items():
        assert message in command("verdict", table(some_rows), expect=2)
    assert "duplicate rows" in command("verdict", table(sim), table(sim[:1], "again.csv"), expect=2)
    assert ".html" in command("verdict", table(sim), "--report", "again.csv", expect=2)


def test_trials_that_were_edited_pooled_or_given_another_twin_are_refused(tmp_path, table):
    for name in ("t", "again"):
        play(planned_log(tmp_path / name, MEANS, 2), MEANS)
    assert "cannot be pooled" in command("verdict", "t", "again", expect=2)
    strangers = table(rows({"new": 0.5}, range(22), twin="refitted"))
    assert "Mixed twins" in command("verdict", "t", strangers, expect=2)
    path = tmp_path / "t" / "scores.csv"
    write_scores(path, [replace(row, progress=1.0) for row in read_scores(path)])
    assert "differs from the log" in command("verdict", "t", expect=2)


def test_the_samples_open_and_a_newer_plan_is_refused(tmp_path):
    assert verdict(SAMPLES / "scores-v1.csv")["policies"]["act"]["trials"] == 2
    shutil.copytree(SAMPLES / "trials-v1", "t")
    policies = verdict("t")["policies"]
    assert [(one["trials"], one["unscored"], one["repeated"]) for one in policies.values()] == [
        (1, 0, 1),
        (1, 1, 0),
    ]
    plan = tmp_path / "t" / "plan.yaml"
    plan.write_text(plan.read_text().replace("version: 1", "version: 3"))
    assert "newer release" in command("verdict", "t", expect=2)


def test_the_planner_asks_for_more_trials_with_more_claims_and_fewer_with_a_twin(table):
    one, three = (
        command("plan", "--width", 0.3, "--correlation", 0.9, "--policies", n, "--json") for n in (1, 3)
    )
    assert one["with_twin"][0]["trials"] < one["real_only"] < three["real_only"]
    steady = command(
        "plan", "--width", 0.3, "--correlation", 0.9, "--like", table(rows(MEANS, range(30))), "--json"
    )
    assert steady["real_only"] < one["real_only"]


def test_changed_scores_and_other_plans_are_owned_up_to(tmp_path):
    play(planned_log(tmp_path / "first", MEANS, 2), MEANS)
    log = play(planned_log(tmp_path / "second", MEANS, 2), MEANS)
    log.update(replace(log.attempts[0], scored_by="operator", proposed_progress=0.99))
    unknown = " ".join(verdict(tmp_path / "second")["unknown"])
    assert f"the trials in {tmp_path / 'first'}" in unknown
    assert unknown.count("the operator changed") == 1


def test_two_policies_under_one_name_are_refused(tmp_path):
    panel = shutil.copytree(SAMPLES / "panel-v1", tmp_path / "panel")
    plan = read_plan(panel)
    same = {"task": "reach", "task_digest": plan.setup.task.digest, "twin": plan.setup.twin}
    planned_log(panel / "trials", {"scripted": 0.5}, 1, **same)
    assert "One name stood for two policies" in command("verdict", panel, expect=2)


def test_a_panel_forecasts_more_trials_for_a_closer_pair(table):
    def forecast(gap):
        steps = verdict(table(rows({"a": 0.7, "b": 0.7 - gap}, range(100))))["next"]
        return int(re.search(r"(\d+) trials in all name it", steps[0]["advice"])[1])

    assert 3 * forecast(0.45) < forecast(0.06)
