"""Measures, regression and the report's text, on panel folders whose rows are written here."""

import json
import shutil

import numpy as np
import pytest

from simreal_ros.errors import InputError
from simreal_ros.panels.folder import Panel
from simreal_ros.panels.plan import PolicyEntry, Run, read_plan, write_plan
from simreal_ros.panels.regression import compare_panels, fall_p_values
from simreal_ros.panels.results import Result, file_of, write_results
from simreal_ros.panels.summary import breaking_point, summarise
from simreal_ros.policies.failure import Failure, FailureKind
from simreal_ros.report.panel import write_panel_report
from support import SAMPLES, simreal

SAMPLE = SAMPLES / "panel-v1"


def panel_of(folder, outcomes, seeds=30, ramps=None, **setup):
    """``outcomes`` maps each policy to a function from a run to its progress or its result."""
    shutil.copytree(SAMPLE, folder, ignore=shutil.ignore_patterns("*.csv"))
    sample = read_plan(SAMPLE)
    changes = {
        "seeds": seeds,
        "ramps": ramps or {},
        "variants": 0,
        "setup": sample.setup.model_copy(update=setup),
    }
    plan = sample.model_copy(update={**changes, "policies": dict.fromkeys(outcomes, PolicyEntry(digest="0"))})
    results = {run: outcomes[run.policy](run) for run in plan.runs()}
    results = {
        run: r if isinstance(r, Result) else Result(progress=r, success=r > 0.9) for run, r in results.items()
    }
    write_plan(folder, plan)
    for name in set(map(file_of, results)):
        write_results(folder, name, plan, results)
    return Panel(folder)


def good(run):
    return 0.95 + 0.001 * (run.seed % 7)


def test_the_sample_panel_opens_and_a_newer_one_is_refused(tmp_path):
    panel = Panel(SAMPLE)
    found = summarise(panel).policies["scripted"]
    assert (panel.plan.task_name, len(panel.rows()), found.success) == ("reach", 1, 1)
    assert (list(found.ramps), len(found.variants), panel.twin.name) == (["shove"], 9, "stock")
    newer = shutil.copytree(SAMPLE, tmp_path / "newer") / "panel.json"
    newer.write_text(json.dumps({**json.loads(newer.read_text()), "version": 99}))
    with pytest.raises(InputError, match="upgrade"):
        Panel(newer.parent)


def test_the_sample_panel_can_still_be_enlarged(tmp_path):
    panel = Panel(shutil.copytree(SAMPLE, tmp_path / "panel"))
    before = panel.rows()
    panel.extend(2, workers=1)
    assert panel.rows()[:1] == before and panel.rows()[1].success


def test_a_breaking_point_is_where_a_quarter_of_the_progress_is_first_lost():
    levels = [0, 0.25, 0.5, 0.75, 1]
    assert breaking_point(levels, [0.8, 0.8, 0.4, 0.8, 0.1]) == pytest.approx(0.375)
    assert breaking_point(levels, [0.8, 0.8, 0.7, 0.7, 0.61]) is None
    assert breaking_point(levels, [0.01, 0, 0, 0, 0]) is None


def test_the_measures_follow_their_definitions(tmp_path):
    def outcome(run):
        success = run.seed < 3 and (run.factor != "shove" or run.level < 0.5)
        progress = 0.8 - 0.4 * run.level * (run.factor == "mass")
        return Result(progress=progress, success=success, final_distance=0.01 * run.seed, drops=run.seed % 2)

    panel = panel_of(tmp_path / "one", {"a": outcome}, seeds=4, ramps={"shove": 4, "mass": 4})
    found = summarise(panel).policies["a"]
    assert (found.success, found.drops, found.shove_recovery) == (0.75, 0.5, 0.25)
    assert found.placement_error == pytest.approx(0.01)
    assert found.time_between_failures == 4 * panel.plan.time_limit
    assert found.ramps["mass"].drop == pytest.approx(0.25)
    assert found.drop_by_layer == {"execution": pytest.approx(0.125)}


def test_compare_exits_with_one_when_a_skill_is_lost_and_names_the_seeds(tmp_path):
    panel_of(tmp_path / "old", {"v1": good, "hold": lambda run: 0.0})
    panel_of(
        tmp_path / "new", {"v2": lambda run: 0.2 if run.seed % 4 == 0 else good(run), "hold": lambda run: 0.0}
    )
    found = json.loads(simreal("compare", "old", "new", "--json", cwd=tmp_path, expect=1).stdout)
    control, lost = found["comparisons"]
    assert (control["regressed"], lost["regressed"]) == (False, True)
    assert (lost["old_policy"], lost["new_policy"], lost["lost_seeds"]) == ("v1", "v2", list(range(0, 30, 4)))
    assert "Now succeeds on 8 seeds" in simreal("compare", "new", "old", cwd=tmp_path).stdout


def compared(old, new, margin=0.05):
    (found,) = compare_panels(old, new, margin=margin, alpha=0.05).comparisons
    return found


def test_a_fall_within_the_margin_passes_and_is_cleared_only_with_enough_seeds(tmp_path):
    for seeds, cleared in ((10, False), (300, True)):
        old = panel_of(tmp_path / f"old{seeds}", {"a": good}, seeds)
        new = panel_of(tmp_path / f"new{seeds}", {"a": lambda run: good(run) - 0.01}, seeds)
        assert (compared(old, new).regressed, compared(old, new).cleared) == (False, cleared)
        assert compared(old, new, margin=0).regressed


def test_a_skill_lost_only_under_a_perturbation_is_a_regression(tmp_path):
    ramps = {"mass": 10, "latency": 10}
    old = panel_of(tmp_path / "old", {"a": good}, ramps=ramps)
    new = panel_of(tmp_path / "new", {"a": lambda run: good(run) * (run.factor != "mass")}, ramps=ramps)
    assert [name for name, change in compared(old, new).changes.items() if change.regressed] == ["mass"]


def test_panels_that_cannot_be_compared_are_refused(tmp_path):
    old = panel_of(tmp_path / "old", {"a": good})
    with pytest.raises(InputError, match="differ in twin"):
        compared(old, panel_of(tmp_path / "twin", {"a": good}, twin="other"))
    with pytest.raises(InputError, match="only 4 seeds"):
        compared(old, panel_of(tmp_path / "few", {"a": good}, seeds=4))
    with pytest.raises(InputError, match="--new-policy"):
        compared(old, panel_of(tmp_path / "two", {"b": good, "c": good}))


def test_false_alarms_stay_within_alpha_over_many_scores():
    rng = np.random.default_rng(0)
    alarms = [fall_p_values(list(rng.normal(size=(6, 10)))).min() <= 0.1 for _ in range(500)]
    assert 0.06 < np.mean(alarms) < 0.13
    assert fall_p_values([-np.ones(5), np.zeros(5)]).tolist() == [1 / 32, 1]
    assert fall_p_values([np.zeros(40)]).tolist() == [1]


def test_users_text_stays_text_in_the_report_and_the_table(tmp_path):
    name, failure = "=<b>$x^$</b>", Failure(FailureKind.CRASHED, "<script>alert(1)</script>")
    panel = panel_of(
        tmp_path / "one", {name: lambda run: Result(failure=failure, start_x=0.2, start_y=0.1)}, seeds=3
    )
    assert panel.results[Run(name, 2)].failure == failure
    assert ",'=<b>" in (panel.folder / "scores.csv").read_text()
    write_panel_report(tmp_path / "report.html", panel, summarise(panel), [], None)
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;" in page and "<script>" not in page and "<b>" not in page
