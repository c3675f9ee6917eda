"""The README's first way in: a task with no scene, from the command to a named winner, in a real browser."""

import pytest

from simreal_ros.episodes.source import load_source
from simreal_ros.trials.plan import read_plan
from simreal_ros.twin.render import gl_problem
from support import wait_for
from support.browser import CHROMIUM, browser_tab, open_page
from support.graph import Probe, background
from support.scores import command
from support.study import START, rendered_dataset
from support.trials import logged

pytest.importorskip("playwright.sync_api", reason="needs Playwright, from the test extra")
pytestmark = [
    pytest.mark.readme,
    pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH"),
    pytest.mark.skipif(bool(gl_problem()), reason="the page shows rendered cameras"),
]

SIZES = {"front": (320, 240), "side": (240, 320), "wrist": (160, 120)}
NOD = 0.15
POLICIES = f"""
from simreal_ros import PolicySpec

class Still:
    spec = PolicySpec(rate=15, cameras={SIZES})
    def reset(self, seed): pass
    def act(self, seen): return {START.tolist()}

class Nods(Still):
    def act(self, seen): return [{START[0] + NOD}, *super().act(seen)[1:]]

class Late(Still): pass
"""


def run_trial(tab, arm):
    """The operator is blind, and scores by what the arm did. Returns the text that asked for the start."""
    tab.wait_for_selector("#start")
    request = tab.inner_text("#text")
    ghosts = tab.locator("figcaption", has_text="ghost").all_inner_texts()
    assert [caption.partition(",")[0] for caption in ghosts] == ["front", "side"]
    tab.click("#start")
    tab.wait_for_selector("#stage-3")
    tab.click("#stage-3" if arm.position[0] > START[0] + NOD / 3 else "#stage-0")
    tab.wait_for_selector("#stage-3", state="hidden")
    return request


def is_over(tab):
    tab.wait_for_selector("#start:visible, #ending:visible")
    return tab.is_visible("#ending")


def test_a_study_goes_from_a_dataset_to_a_winner_with_a_policy_added_after_a_restart(tmp_path):
    rendered_dataset(tmp_path / "my-dataset", SIZES, turned="side")
    (tmp_path / "mine.py").write_text(POLICIES)
    study, requests = tmp_path / "study", []
    first = (
        "trials --dataset my-dataset --policy mine.py:Still --policy mine.py:Nods --budget 60 --out study "
        "--stages grasped,lifted,placed --hardware-type emulated --time-limit 0.5 --alpha 0.2 --seed 1 "
        "--camera-fps 10"
    )
    with browser_tab() as tab:
        with background(tmp_path, *first.split(), cwd=tmp_path) as trials, Probe() as arm:
            open_page(tab, trials)
            wait_for(lambda: tab.locator("figure img:visible").count() == 3, "three live pictures")
            tab.wait_for_selector("#guidance:has-text('side camera has moved since the dataset')")
            assert "front" not in tab.inner_text("#guidance")
            tab.click("#continue")
            requests += [run_trial(tab, arm) for _ in range(2)]
            tab.wait_for_selector("#start")
            tab.click("#quit")
            assert trials.finish() == 0
        steps = command("verdict", study, "--json")["tasks"]["my-dataset"]["next"]
        assert steps[0]["command"] == f"simreal trials {study} --hardware-type emulated"

        again = [*steps[0]["command"].split()[1:], "--policy", "mine.py:Late"]
        with background(tmp_path, *again) as trials, Probe() as arm:
            open_page(tab, trials)
            while not is_over(tab):
                requests.append(run_trial(tab, arm))
            assert trials.finish() == 0 and "The race is over." in trials.log

    rows, plan = logged(study), read_plan(study)
    assert {row["policy"] for row in rows} == {"mine.py:Still", "mine.py:Nods", "mine.py:Late"}
    for row, request in zip(rows, requests, strict=True):
        assert f"episode {plan.episode(int(row['trial']))}." in request
    assert {row["status"] for row in rows} == {"scored"}
    # At this focal length a degree is 6.7 px.
    assert [float(row["camera_shift"]) for row in rows] == pytest.approx(
        [6.7, *[0] * len(rows[1:])], rel=0.25
    )
    assert set(load_source(study / rows[-1]["recording"]).segments[0].raw.cameras) == set(SIZES)
    text = command("verdict", study)
    assert "Use mine.py:Nods." in text and "has the best mean progress" in text and "overfitted" in text
    assert "The study began with a camera out of place." in text
