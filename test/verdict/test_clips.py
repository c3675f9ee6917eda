"""A verdict's clips, from real bags and a real panel."""

import shutil
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pytest

from simreal_ros import files
from simreal_ros.episodes.bags import messages
from simreal_ros.episodes.bags.storage import Bag
from simreal_ros.episodes.bags.writer import BagWriter
from simreal_ros.panels.clips import EPOCH_NS
from simreal_ros.panels.plan import Run
from simreal_ros.panels.scores import write_scores
from simreal_ros.trials import plan as trial_plan
from simreal_ros.trials.log import TrialLog
from simreal_ros.twin.render import gl_problem
from simreal_ros.verdict import clips
from support.browser import CHROMIUM, browser_tab, layout_faults
from support.panels import run_quick, workspace
from support.scores import command

pytestmark = pytest.mark.skipif(bool(gl_problem()), reason="needs OpenGL")
TOP = f"/{messages.camera_topic('top')}/compressed"


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """Three trials, each recorded as the twin's run of seed 0 after a white second. The second one failed."""
    home = workspace(tmp_path_factory.mktemp("clips"))
    with files.inside(home):
        panel = run_quick(home / "panel", ["scripted"], 3)
        panel.rerun({Run("scripted", 0): {"bag": str(home / "bag"), "views": 1, "size": [128, 96]}})
    folder = home / "panel" / "trials"
    plan = trial_plan.TrialPlan(
        created="2025-01-01T00:00:00+00:00",
        panel="..",
        task=panel.plan.task_name,
        task_digest=panel.plan.setup.task.digest,
        twin=panel.plan.setup.twin,
        hardware_type="emulated",
        policies=panel.policies,
        trials=3,
        alpha=0.05,
        score="progress",
        seed=1,
        starts=(1, 0, 2),
    )
    trial_plan.write_plan(folder, plan)
    write_scores(folder / trial_plan.SIM_FILE_NAME, panel.rows())
    log = TrialLog(folder, plan)
    for trial, seed in enumerate(plan.starts, 1):
        attempt = log.begin(trial, "scripted", "operator", recording=f"recordings/episode_{trial:06d}")
        with BagWriter(folder / attempt.recording, {}) as bag:
            for stamp in range(EPOCH_NS // 10, EPOCH_NS, EPOCH_NS // 10):
                white = messages.encode_image(stamp, np.full((96, 128, 3), 255, np.uint8))
                bag.write(TOP, messages.COMPRESSED_IMAGE, stamp, white)
            for message in Bag(home / "bag").messages():
                bag.write(*message)
        twin = panel.results[Run("scripted", seed)]
        progress = {1: twin.progress, 0: 0.0, 2: twin.progress - 0.1}[seed]
        log.update(replace(attempt, status="scored", progress=progress, success=twin.success and seed != 0))
    return home


@pytest.fixture
def trials(recorded):
    return shutil.copytree(recorded / "panel", Path("panel")) / "trials"


def filmed(*flags):
    (task,) = command("verdict", "panel", "--json", *flags)["tasks"].values()
    return task["clips"]


def frames(path):
    with av.open(path) as video:
        return np.array([frame.to_ndarray(format="gray") for frame in video.decode(video=0)], float)


def test_the_largest_disagreement_is_filmed_first_in_step_and_kept(trials):
    first, *others = filmed("--clip-seconds", 1e-9)
    assert [one["trial"] for one in (first, *others)] == [2, 3, 1]
    assert first["beside_twin"] and not first["note"] and not any(one["clip"] for one in others)
    assert "2 clips are still to be made" in Path("panel/verdict.html").read_text()
    rig, twin = np.split(frames(first["clip"])[:, 40:], 2, axis=2)
    rig, twin = np.diff(rig, axis=0), np.diff(twin, axis=0)
    likeness = {lag: (np.roll(rig, lag, axis=0) * twin).sum() for lag in range(-10, 11)}
    assert max(likeness, key=likeness.get) == 0 and len(rig) == 26
    shutil.rmtree(trials / "recordings")
    assert [one["clip"] for one in filmed()] == [first["clip"], None, None]
    assert "No clip of 2 trials. The recording is missing." in Path("panel/verdict.html").read_text()


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_without_gl_or_with_a_damaged_bag_the_rest_still_plays_on_a_phone(trials, monkeypatch):
    monkeypatch.setattr(clips, "gl_problem", lambda: "There is no OpenGL.")
    next(trials.glob("recordings/episode_000001/*.mcap")).write_bytes(b"not a bag")
    page = Path("a #1 page?.html").absolute()
    found = filmed("--report", page)
    assert [bool(one["clip"]) for one in found] == [True, True, False] and "damaged" in found[2]["note"]
    assert "No twin&#39;s run beside 2 trials. There is no OpenGL." in page.read_text()
    with browser_tab() as tab:
        assert not layout_faults(tab, page)
        tab.evaluate("document.querySelector('video').play()")
        tab.wait_for_function("document.querySelector('video').currentTime > 0")
    Path(found[0]["clip"]).write_bytes(b"")
    assert len(frames(filmed("--report", page)[0]["clip"])) > 20


def test_running_trials_are_not_filmed_and_an_unfinished_studys_clips_are_folded_away(trials):
    with files.locked(trials, busy=""):
        assert all(not one["clip"] and "running" in one["note"] for one in filmed())
    assert "unfinished. Whoever" not in Path("panel/verdict.html").read_text()
    log = TrialLog(trials, trial_plan.read_plan(trials))
    log.attempts.pop()
    log.save()
    assert len(filmed("--clip-seconds", 0)) == 2
    assert "<details>\n<summary>The study is unfinished" in Path("panel/verdict.html").read_text()


def test_a_changed_policy_is_not_shown_as_the_one_that_was_tried(trials):
    plan = trial_plan.read_plan(trials)
    trial_plan.write_plan(trials, plan.model_copy(update={"policies": {"scripted": "older"}}))
    (task,) = command("verdict", trials, "--json", "--clip-seconds", 1e-9)["tasks"].values()
    first = task["clips"][0]
    assert first["clip"] and not first["beside_twin"] and "no longer the panel" in first["note"]
