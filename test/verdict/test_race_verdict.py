import shlex
import shutil

from simreal_ros.panels.scores import write_scores
from simreal_ros.trials import plan as trial_plan
from support.scores import command, planned_log, play, race_log, rows

MEANS = {"good": 0.7, "fair": 0.58, "bad": 0.2}


def verdict(*sources):
    return command("verdict", *sources, "--json")["tasks"]["push"]


def test_a_finished_race_names_the_best_and_bounds_each_mean(tmp_path):
    play(race_log(tmp_path / "study", MEANS, 200), MEANS)
    task = verdict("study")
    assert task["best"] == task["race"]["recommended"] == "good" and task["race"]["ended"] == "best"
    assert task["race"]["dropped_after"]["bad"] < task["race"]["dropped_after"]["fair"]
    for name, mean in MEANS.items():
        interval = task["policies"][name]["interval"]
        assert interval["low"] < mean < interval["high"] and interval["method"] == "sequence"
    assert "separate risk" in command("verdict", "study")


def test_a_spent_budget_still_gives_an_answer_and_a_budget_that_settles_it(tmp_path):
    play(race_log(tmp_path / "short", MEANS, 40), MEANS)
    task = verdict("short")
    assert task["best"] is None and task["race"]["candidates"] == ["good", "fair"]
    assert task["race"]["recommended"] == "good" and 0 < task["race"]["shortfall"] < 0.3
    words = shlex.split(task["next"][0]["command"])
    budget = int(words[words.index("--budget") + 1])
    assert budget == task["race"]["trials"] + task["race"]["more_trials"]
    play(race_log(tmp_path / "long", MEANS, budget + task["race"]["more_trials"]), MEANS)
    assert verdict("long")["best"] == "good"


def test_an_interval_does_not_depend_on_the_budget(tmp_path):
    for budget in (30, 300):
        play(race_log(tmp_path / str(budget), MEANS, budget), MEANS, turns=21)
    small, large = (verdict(budget)["policies"]["fair"]["interval"] for budget in ("30", "300"))
    assert small == large


def test_equal_policies_are_advised_a_margin(tmp_path):
    means = {"one": 0.5, "other": 0.5}
    play(race_log(tmp_path / "study", means, 100), means)
    task = verdict("study")
    assert task["race"]["too_close"] and "--margin" in task["next"][0]["command"]


def test_policies_off_the_shortlist_are_named_as_never_tried(tmp_path):
    play(race_log(tmp_path / "study", MEANS, 200, left_out={"early": "digest"}), MEANS)
    task = verdict("study")
    assert "shortlisted" in task["headline"]
    assert any("early" in line and "never tried" in line for line in task["unknown"])
    assert any("--policy early" in step["command"] for step in task["next"])


def test_a_race_with_no_trials_yet_claims_nothing(tmp_path):
    race_log(tmp_path / "study", MEANS, 20)
    task = verdict("study")
    assert task["race"]["shortfall"] == 1 and "guess" in task["headline"]


def test_a_races_scores_are_refused_without_its_log_or_beside_other_trials(tmp_path):
    two = {"good": 0.7, "fair": 0.58}
    play(race_log(tmp_path / "study", two, 10), two)
    shutil.copy(tmp_path / "study" / "scores.csv", "copy.csv")
    assert "race" in command("verdict", "copy.csv", expect=2)
    play(planned_log(tmp_path / "other", {"bad": 0.2}, 3), MEANS)
    assert "verdict of its own" in command("verdict", "other", "study", expect=2)


def test_a_panel_with_a_second_study_reports_the_newer_and_names_the_other(tmp_path):
    write_scores(tmp_path / "panel" / "scores.csv", rows(MEANS, range(50), twin="twin-a"))
    play(planned_log(tmp_path / "panel" / "trials-real", MEANS, 4), MEANS)
    log = play(race_log(tmp_path / "panel" / "again", MEANS, 12), MEANS)
    trial_plan.write_plan(log.folder, log.plan.model_copy(update={"created": "2025-02-01T00:00:00+00:00"}))
    task = verdict("panel")
    assert task["race"]["trials"] == 12
    assert any("trials-real" in line for line in task["unknown"])


def test_plan_says_what_a_budget_tells_apart():
    large = command("plan", "--budget", 40, "--policies", 10, "--json")
    assert large["without_twin"]["gap"] is None
    assert large["with_twin"]["raced"] == 3 and 0.2 < large["with_twin"]["gap"] < 0.5
    assert large["with_twin"]["shortfall"] < large["without_twin"]["shortfall"]
    assert "2 to 100" in command("plan", "--budget", 40, "--policies", 1, expect=2)
