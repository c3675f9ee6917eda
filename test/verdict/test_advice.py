"""Every suggested command goes through the command line as printed, on a real panel and a made-up arm."""

import shlex
import shutil
from pathlib import Path

import pytest

from simreal_ros.panels.folder import Panel
from simreal_ros.panels.plan import write_plan
from simreal_ros.panels.results import Result, write_results
from simreal_ros.trials import folder as trial_folder
from simreal_ros.trials.plan import read_plan
from support.scores import command, play, score
from support.trials import short_panel

pytest.importorskip("rclpy", reason="`simreal trials` needs ROS")

MEANS = {"scripted": 0.8, "scripted:skill=0.7": 0.55, "scripted:skill=0.5": 0.5, "sweep": 0.45, "hold": 0.2}
PANEL = "my panel"


@pytest.fixture(scope="module")
def large_panel(tmp_path_factory):
    """Its scores are made up too, so that no plan needs more simulation."""
    panel = Panel(short_panel(tmp_path_factory.mktemp("advice"), time_limit=0.5, policies=list(MEANS)))
    plan = panel.plan.model_copy(update={"seeds": 1200})
    values = {run: score(MEANS[run.policy], run.seed, run.policy) for run in plan.runs()}
    write_plan(panel.folder, plan)
    results = {run: Result(progress=value, success=value > 0.8) for run, value in values.items()}
    write_results(panel.folder, "scores.csv", plan, results)
    return panel.folder


@pytest.fixture
def arm(large_panel, monkeypatch):
    """Set ``turns`` to end a sitting early."""
    shutil.copytree(large_panel, PANEL)
    settings = {"turns": None}

    def run_trials(panel, folder, request, options, open_rig):
        kind = options.rig.graph.hardware_type
        log = trial_folder.prepare(panel, folder, request, kind)
        trial_folder.commit(log, kind)
        return play(log, MEANS, settings["turns"]), None

    monkeypatch.setattr("simreal_ros.cli.trials.run_trials", run_trials)
    return settings


def trials(*flags, on=("scripted", "scripted:skill=0.7"), kind="real"):
    command("trials", PANEL, "--hardware-type", kind, *(f"--policy={name}" for name in on), *flags)


def verdict(*flags):
    (task,) = command("verdict", PANEL, *flags, "--json")["tasks"].values()
    return task


def follow(task):
    commands = [shlex.split(step["command"]) for step in task["next"] if step["command"]]
    assert commands
    for program, *words in commands:
        assert program == "simreal"
        command(*words)


def test_from_a_panel_the_advised_race_names_the_winner_within_its_forecast(arm):
    task = verdict("--alpha", 0.1)
    follow(task)
    plan = read_plan(Path(PANEL, "trials-real"))
    assert (plan.race.budget, plan.alpha, [*plan.policies]) == (task["more_trials"], 0.1, [*MEANS][:3])
    assert verdict()["best"] == "scripted"


@pytest.mark.parametrize("kind", ["real", "emulated"])
def test_an_interrupted_plan_is_finished(arm, kind):
    arm["turns"] = 3
    trials("--trials", 3, "--out", f"{PANEL}/it's mine", kind=kind)
    arm["turns"] = None
    follow({"next": verdict()["next"][:1]})
    assert verdict()["policies"]["scripted"]["trials"] == 3


def test_a_new_race_and_a_spot_check_get_folders_of_their_own_and_race_all_that_they_name(arm):
    trials("--trials", 2, on=[*MEANS][:4])
    follow(verdict())
    race, check = (read_plan(Path(PANEL, f"trials-real-{number}")) for number in (2, 3))
    assert set(race.policies) == {*MEANS} - {"hold"} and not race.race.left_out
    assert (list(check.policies), check.trials) == (["hold"], 10)


def test_a_spent_budget_is_raised_and_a_policy_off_the_shortlist_joins(arm):
    trials("--budget", 14, "--shortlist", 2, on=[*MEANS][:3])
    task = verdict()
    assert task["best"] is None and str(task["more_trials"]) in task["next"][0]["advice"]
    follow(task)
    race = verdict()["race"]
    assert race["trials"] > 14 and list(race["joined"]) == ["scripted:skill=0.5"]


def test_a_settled_table_is_offered_the_planner():
    Path("t.csv").write_text("policy,successes,trials\na,27,30\nb,12,30\n")
    follow(command("verdict", "t.csv", "--backend", "real", "--json")["tasks"]["unnamed"])
