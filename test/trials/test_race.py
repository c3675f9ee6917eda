"""Races from the plan to the log, without an arm."""

import shutil
from collections import Counter
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from simreal_ros import stats
from simreal_ros.errors import InputError
from simreal_ros.panels.folder import Panel
from simreal_ros.panels.run import PanelRequest, run_panel
from simreal_ros.tasks.loading import load_task
from simreal_ros.trials import folder as trial_folder
from simreal_ros.trials import plan as trial_plan
from simreal_ros.trials import race
from simreal_ros.trials.folder import TrialRequest
from simreal_ros.trials.log import TrialLog
from simreal_ros.trials.schedule import most_trials_left, policies_to_load, remaining_turns
from simreal_ros.trials.starts import off_the_shortlist
from support import SAMPLES
from support.scores import command, play, race_log, rows, score
from support.trials import short_panel

MEANS = {"a": 0.6, "b": 0.45, "c": 0.2, "d": 0.8}
THREE = {name: MEANS[name] for name in "abc"}


def source(names="abcd"):
    """Policies and a task, with no panel."""
    digests = dict.fromkeys(names, "digest")
    return SimpleNamespace(task=load_task("push"), policies=digests, checkpoints={}, check_policy=digests.get)


def sitting(folder, given=None, **request):
    log = trial_folder.prepare(given or source(), folder, TrialRequest(**request), "real")
    trial_folder.commit(log, "real")
    return log


def reopened(folder):
    return TrialLog(folder, trial_plan.read_plan(folder))


def ran(log):
    return [(one.trial, one.seed, one.policy) for one in log.attempts]


def test_the_trials_are_those_of_find_best(tmp_path):
    log = play(race_log(tmp_path, THREE, 100), THREE)
    starts = log.plan.starts
    extra = [*range(100), *(seed for trial in range(1, 51) for seed in log.plan.block(trial))]

    def table(seeds, backend):
        return [[score(mean, seed, name, backend) for name, mean in THREE.items()] for seed in seeds]

    expected = stats.find_best(
        real=table(starts, "real"), paired_sim=table(starts, "sim"), extra_sim=table(extra, "sim")
    )
    assert race.replay(reopened(tmp_path)).result() == expected
    each = Counter(one.policy for one in log.attempts)
    assert expected.best == 0 and each["c"] < each["b"] == each["a"] and each.total() == expected.trials
    assert policies_to_load(log) == ["a"]
    assert not set(starts) & set(extra)


def test_a_raised_budget_gives_the_trials_that_it_would_have_at_once(tmp_path):
    first = play(sitting(tmp_path / "twice", policies="abc", budget=11, seed=3), MEANS)
    assert len(first.attempts) == 9 and most_trials_left(first) == 0
    twice = play(sitting(tmp_path / "twice", policies="abc", budget=200), MEANS)
    once = play(sitting(tmp_path / "once", policies="abc", budget=200, seed=3), MEANS)
    assert ran(twice) == ran(once) and race.replay(twice).result().best == 0
    assert not (tmp_path / "once" / "sim.csv").exists()
    assert len({tuple(one.policy for one in once.attempts[at : at + 3]) for at in range(0, 21, 3)}) > 2


def test_a_half_run_round_does_not_count_and_is_finished_without_a_joiner(tmp_path):
    log = play(sitting(tmp_path, policies="abc", budget=200, seed=1), MEANS, turns=7)
    waiting = remaining_turns(log)
    assert race.replay(log).trials == 6 and len(waiting) == 2 and most_trials_left(log) == 193
    log = sitting(tmp_path, policies="d")
    assert remaining_turns(log) == waiting and log.plan.race.joined == {"d": 4}
    play(log, MEANS)
    assert log.settled("d")[0].trial == 4 and race.replay(reopened(tmp_path)).result().best == 3


def test_a_policy_joins_a_finished_race_once_the_budget_has_room(tmp_path):
    used = len(play(sitting(tmp_path, policies="ac", budget=60, seed=1), MEANS).attempts)
    before = trial_plan.read_plan(tmp_path)
    with pytest.raises(InputError, match=f"no room for a round of 2 policies.*--budget {used + 30}"):
        sitting(tmp_path, policies="acd", budget=used + 1)
    with pytest.raises(InputError, match=f"has begun {used} trials"):
        sitting(tmp_path, budget=used - 1)
    assert trial_plan.read_plan(tmp_path) == before
    log = play(sitting(tmp_path, policies="acd", budget=160), MEANS)
    assert {one.policy for one in log.attempts[used:]} == {"a", "d"}
    assert race.replay(log).result().best == 2


def test_a_margin_ends_a_tie_and_a_smaller_one_goes_on(tmp_path):
    tied = dict.fromkeys("ab", 0.5)
    log = play(sitting(tmp_path, policies="ab", budget=300, margin=0.25, seed=1), tied)
    assert len(log.attempts) < 80 and 0.15 < race.replay(log).result().shortfall <= 0.25
    assert not remaining_turns(sitting(tmp_path))
    assert race.replay(play(sitting(tmp_path, margin=0.15), tied)).result().shortfall <= 0.15


def test_a_lone_policy_runs_to_its_budget(tmp_path):
    assert len(play(sitting(tmp_path, policies="a", budget=7), MEANS).attempts) == 7
    assert len(play(sitting(tmp_path, policies="b", budget=12), MEANS).attempts) == 11


def test_unscored_trials_keep_a_loser_in_until_they_are_scored(tmp_path):
    log = sitting(tmp_path, policies="ac", budget=50, seed=1)
    play(log, MEANS, unscored=lambda turn: turn.policy == "c")
    assert race.replay(log).candidates == [0, 1]
    for one in log.attempts:
        if one.status == "unscored":
            log.update(replace(one, status="scored", progress=0.1, success=False))
    log = reopened(tmp_path)
    assert [one.scored_late for one in log.settled("c")] == [True] * 24 + [False]
    assert race.replay(log).candidates == [0]


def test_starts_without_a_twin_are_even_draws_from_any_dataset():
    starts = trial_plan.free_starts(1, 1000)
    assert len(set(starts)) == 1000 and starts[:10] == trial_plan.free_starts(1, 10)
    assert np.ptp(np.bincount(np.array(starts) % 5)) < 60


@pytest.mark.parametrize(
    ("request_keys", "message"),
    [
        ({"budget": 3}, "no room for a round of 4"),
        ({"budget": 1001}, "from 1 to 1000"),
        ({"budget": 40, "trials": 5}, "--trials does not apply"),
        ({"budget": 40, "stop_early": True}, "--stop-early does not apply"),
        ({"budget": 40, "shortlist": 2}, "needs a twin"),
        ({"budget": 40, "margin": 10}, "margin is a difference"),
        ({"margin": 0.1}, "Add --budget"),
    ],
)
def test_a_new_study_refuses_flags_that_do_not_fit(tmp_path, request_keys, message):
    with pytest.raises(InputError, match=message):
        sitting(tmp_path, **request_keys)


def test_a_study_keeps_its_kind_its_risk_and_its_policies(tmp_path):
    sitting(tmp_path / "fixed", trials=2)
    with pytest.raises(InputError, match="cannot become a race"):
        sitting(tmp_path / "fixed", budget=40)
    sitting(tmp_path / "race", budget=40)
    with pytest.raises(InputError, match="cannot change"):
        sitting(tmp_path / "race", alpha=0.2)
    retrained = source()
    retrained.policies["b"] = "another"
    with pytest.raises(InputError, match="differ in policies"):
        sitting(tmp_path / "race", retrained)


def test_a_log_whose_lineup_was_edited_is_refused(tmp_path):
    play(sitting(tmp_path, policies="abc", budget=6), MEANS)
    path = tmp_path / "log.csv"
    path.write_text(path.read_text().replace("1+2+3", "1+2", 1))
    with pytest.raises(InputError, match="lineup"):
        reopened(tmp_path)


def test_the_twin_fixes_a_shortlist_and_the_panel_grows_with_the_study(tmp_path):
    names = ["hold", "scripted:skill=0.5", "scripted"]
    panel, folder = Panel(short_panel(tmp_path, time_limit=0.5, policies=names)), tmp_path / "study"
    first = sitting(folder, panel, policies=names, budget=4, shortlist=2)
    assert list(first.plan.policies) == names[1:] and list(first.plan.race.left_out) == ["hold"]
    assert Counter(row.policy for row in panel.rows()) == dict(zip(names, (100, 122, 122), strict=True))
    means = dict.fromkeys([*names, "sweep"], 0.5)
    play(first, means)
    again = sitting(folder, panel, policies=names, budget=6, shortlist=2)
    assert again.plan.policies == first.plan.policies and again.plan.starts[:2] == first.plan.starts
    assert [panel.plan.seeds_of(name) for name in names] == [100, 133, 133]
    for asked in ({"policies": ["hold"]}, {"shortlist": 3}):
        log = trial_folder.prepare(panel, folder, TrialRequest(budget=7, **asked), "real")
        assert log.plan.race.joined == {"hold": 3} and not log.plan.race.left_out
    log = play(sitting(folder, panel, policies=[*names, "sweep"], budget=7), means)
    assert "sweep" in Panel(panel.folder).policies and "hold" not in log.plan.policies
    assert [len(own) for own in reopened(folder).simulated.values()] == [133] * 3
    alone = sitting(tmp_path / "alone", panel, budget=100, no_twin=True)
    assert len(alone.plan.policies) == 4 and not alone.plan.twin
    before = panel.rows()
    rerun = run_panel(
        panel.folder, PanelRequest(task=str(tmp_path / "task.yaml"), policies=["hold"], seeds=2)
    )
    assert len(rerun.seeds) == 2 and rerun.rows() == before


def test_a_twin_that_cannot_rank_says_so(caplog):
    flat = SimpleNamespace(plan=SimpleNamespace(seeds_of=lambda name: 100), missing=list)
    for spread, warned in ((0.0, True), (0.2, False)):
        caplog.clear()
        flat.rows = partial(rows, {"a": 0.5 - spread, "b": 0.5, "c": 0.5 + spread}, range(100))
        assert len(off_the_shortlist(flat, "abc", "progress", size=2)) == 1
        assert ("hardly tells" in caplog.text) == warned


def test_the_sample_of_version_2_opens_with_the_same_claims(tmp_path):
    folder = shutil.copytree(SAMPLES / "trials-v2", tmp_path / "study")
    (task,) = command("verdict", folder, "--json")["tasks"].values()
    claims = task["race"]
    assert (claims["recommended"], claims["shortfall"], claims["trials"]) == ("scripted", 0.95, 10)
    assert (claims["joined"], claims["left_out"]) == ({"scripted:skill=0.7": 3}, ["sweep"])
