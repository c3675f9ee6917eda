"""Studies with no panel, from their flags to their verdict. Made-up scores stand in for the sitting."""

import shlex
import shutil
import sys
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from simreal_ros import files
from simreal_ros.arm.calibration import DEFAULT_CALIBRATION
from simreal_ros.arm.profile import ArmProfile
from simreal_ros.policies.checkpoints.environment import PYTHON_VARIABLE
from simreal_ros.rig.episode import start_pose
from simreal_ros.tasks.loading import load_task
from simreal_ros.trials import folder as trial_folder
from simreal_ros.trials.plan import read_plan
from support import SAMPLES
from support.scores import command, play
from support.stand_in_lerobot import save_checkpoint
from support.study import SIZES, START, video_of, write_dataset

MEANS = {"hold": 0.2, "sweep": 0.8, "mine.py:Mine": 0.5}
POLICIES = ("--policy", "hold", "--policy", "sweep")
CAMERAS = ("--camera", "front=0", "--camera", "side=1,rotation=90", "--camera", "wrist=2")
FOLD = ("--instruction", "Fold it", "--time-limit", 20)
STUDY = Path("study")


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("recorded") / "cubes")


@pytest.fixture(autouse=True)
def sitting(recorded, tmp_path, monkeypatch):
    """What the last sitting was given. Set ``turns`` to end one early."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(recorded, "cubes")
    Path("mine.py").write_text("class Mine:\n    reset = act = print\n")
    last = SimpleNamespace(turns=4)

    def run_on_rig(source, log, options, open_rig):
        last.source, last.task = source, load_task(source.task_name)
        start_pose(last.task, DEFAULT_CALIBRATION, ArmProfile())
        trial_folder.commit(log, options.rig.graph.hardware_type)
        play(log, MEANS, last.turns)

    monkeypatch.setattr("simreal_ros.trials.session._run_on_rig", run_on_rig)
    return last


def trials(*flags, expect=0, kind="real"):
    return command("trials", *flags, "--hardware-type", kind, expect=expect)


def begin(*flags, **options):
    return trials(*POLICIES, "--out", STUDY, "--seed", 1, *flags, **options)


def verdict(folder=STUDY):
    (task,) = command("verdict", folder, "--json")["tasks"].values()
    return task


def test_a_dataset_fills_in_the_task_and_the_cameras(sitting):
    begin("--dataset", "cubes", "--stages", "grasped, lifted,placed", *CAMERAS, "--budget", 60)
    task, cameras = sitting.task, sitting.source.graph.rig_cameras
    assert (task.name, task.instruction, task.time_limit) == ("cubes", "Stack the cubes", 2)
    assert task.stages == ("grasped", "lifted", "placed") and not task.has_scene
    assert task.arm_start[:5] == pytest.approx(START[:5], abs=0.002)
    assert {name: camera.size for name, camera in cameras.items()} == SIZES
    assert task.digest == read_plan(STUDY).task_digest and not (STUDY / "sim.csv").exists()


def test_flags_come_before_a_task_file_and_that_before_the_dataset(sitting):
    Path("fold.yaml").write_text("instruction: Fold it\nstages: [a, b]\n")
    begin("--dataset", "cubes", "--task", "fold.yaml", "--stages", "c", "--trials", 3, kind="emulated")
    task = sitting.task
    assert (task.name, task.instruction, task.stages, task.time_limit) == ("fold", "Fold it", ("c",), 2)
    assert list(sitting.source.graph.rig_cameras) == list(SIZES)


def test_starts_are_drawn_evenly_and_with_replacement_from_the_episodes_that_have_pictures():
    video_of(Path("cubes"), 2, "side").unlink()
    video_of(Path("cubes"), 3, "wrist").unlink()
    begin("--dataset", "cubes", "--episodes", "1-", *CAMERAS, "--trials", 600)
    plan = read_plan(STUDY)
    drawn = [plan.episode(trial) for trial in range(1, 601)]
    assert set(drawn) == {1, 3, 4} and all(160 < count < 240 for count in Counter(drawn).values())
    assert 160 < np.sum(np.diff(drawn) == 0) < 240


def test_a_dataset_without_videos_gives_the_task_and_leaves_the_starts_to_the_operator(sitting):
    shutil.rmtree("cubes/videos")
    begin("--dataset", "cubes", *CAMERAS, "--trials", 3)
    assert sitting.task.instruction == "Stack the cubes" and "operator chose" in verdict()["starts"]


def test_the_same_command_or_the_folder_alone_resumes_from_anywhere(sitting, monkeypatch):
    first = ("--dataset", "cubes", "--stages", "a,b", *CAMERAS, "--budget", 60, "--execution", "async")
    begin(*first, "--policy", "mine.py:Mine")
    planned = read_plan(STUDY)
    sitting.turns = 5
    begin(*first, "--policy", "mine.py:Mine")
    monkeypatch.chdir("cubes")
    sitting.turns = 6
    assert "6 scored" in trials("../study")
    assert read_plan(Path("../study")) == planned and sitting.source.options.execution == "async"
    sitting.turns = 7
    trials("../study", "--camera", "side=4")
    side = sitting.source.graph.rig_cameras["side"]
    assert (side.source, side.rotation, side.size) == ("4", 90, SIZES["side"])


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--stages", "a,b,c"), "stages ['a', 'b'], not ['a', 'b', 'c']"),
        (("--time-limit", 9), "time_limit 2.0, not 9.0"),
        (("--instruction", "Wave"), "instruction"),
        (("--task", "reach"), "scene"),
        (("--episodes", "0-2"), "not the dataset"),
        (("--horizon", 5), "--horizon unset, not 5"),
        (("--camera", "front=1"), "which side last had"),
        (("--unattended",), "needs a person"),
        (("--out", "other"), "is a study already"),
    ],
)
def test_a_change_to_a_study_is_refused(flags, words):
    begin("--dataset", "cubes", "--stages", "a,b", *CAMERAS, "--budget", 60)
    before = {path: path.read_bytes() for path in STUDY.iterdir()}
    assert words in trials(STUDY, *flags, expect=2)
    assert before == {path: path.read_bytes() for path in STUDY.iterdir()}


def test_a_dataset_may_move_but_neither_it_nor_the_task_nor_a_policy_may_change(sitting):
    begin("--dataset", "cubes", *CAMERAS, "--budget", 60, "--policy", "mine.py:Mine")
    Path("cubes").rename("moved")
    assert "Say where it is now" in trials(STUDY, expect=2)
    write_dataset(Path("cubes"), start=START + 0.01)
    assert "not the dataset" in trials(STUDY, expect=2)
    trials(STUDY, "--dataset", "moved")
    trials(STUDY)
    Path("mine.py").write_text("class Mine:\n    reset = act = repr\n")
    assert "mine.py:Mine has changed" in trials(STUDY, expect=2)
    stored = STUDY / "trials-task.yaml"
    files.write_yaml(stored, files.read_yaml(stored) | {"time_limit": 3})
    assert "has been edited" in trials(STUDY, expect=2)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ((), "Say what the task is"),
        (("--instruction", "Fold it"), "Give --time-limit"),
        ((*FOLD, "--stages", "a,A"), "same name"),
        ((*FOLD, "--episodes", "3"), "how to read a --dataset"),
        ((*FOLD, "--policy", "hodl"), "Did you mean 'hold'"),
        ((*FOLD, "--budget", 9, "--shortlist", 2), "needs a twin"),
        (("--task", "reach", "--time-limit", 5), "only to a task with no scene"),
        (("--dataset", "cubes"), "--camera front=SOURCE --camera side=SOURCE --camera wrist=SOURCE"),
        (("--dataset", "cubes", *CAMERAS[2:], "--top-camera", 0), "front=SOURCE in place of top"),
        (("--task", "low.yaml"), "low.yaml: arm_start"),
    ],
)
def test_what_cannot_be_planned_is_refused_and_leaves_no_folder(flags, words):
    Path("low.yaml").write_text("instruction: Dig\ntime_limit: 5\narm_start: [0, 1.4, 0, 0, 0, 0]\n")
    assert words in begin(*flags, expect=2)
    assert not STUDY.exists()


def test_a_task_with_a_scene_needs_no_panel_either(sitting):
    begin("--task", "reach", "--trials", 3)
    sitting.turns = None
    assert "6 scored" in trials(STUDY) and sitting.task.has_scene
    assert "from the task's scene" in verdict()["starts"]


@pytest.mark.parametrize("size", [("--budget", 80), ("--trials", 20)])
@pytest.mark.parametrize("from_dataset", [True, False])
def test_the_verdict_names_its_starts_and_speaks_of_no_twin(sitting, size, from_dataset):
    sitting.turns = None
    begin(*(("--dataset", "cubes") if from_dataset else FOLD), *CAMERAS, *size)
    text = command("verdict", STUDY)
    assert "Use sweep." in text and ("overfitted" in text) == from_dataset
    starts = f"5 episodes in {Path('cubes').resolve()}" if from_dataset else "the operator chose"
    shown = (STUDY / "verdict.html").read_text().partition("</style>")[2]
    for words in (text, shown):
        assert starts in words
        words = words.replace(str(Path.cwd()), "").lower()
        assert not [word for word in ("twin", "simulated", "panel", "scene", "tracker") if word in words]


def test_each_command_that_the_verdict_gives_runs_as_printed(sitting):
    def follow():
        for step in verdict()["next"]:
            words = shlex.split(step["command"])[1:]
            command(*words, *(CAMERAS if "real" in words else ()))

    begin("--dataset", "cubes", "--episodes", "1-3", "--stages", "a,b", "--horizon", 7, kind="emulated")
    sitting.turns = None
    follow()
    rehearsed, real = read_plan(STUDY), read_plan(Path("study-real"))
    assert verdict()["policies"]["hold"]["trials"] == 30 and verdict("study-real")["hardware_type"] == "real"
    assert (real.study.dataset, real.study.options) == (rehearsed.study.dataset, rehearsed.study.options)
    assert sitting.task.stages == ("a", "b")


def test_a_training_run_stands_for_its_checkpoints_and_a_later_one_joins(sitting, monkeypatch, tmp_path):
    monkeypatch.setenv(PYTHON_VARIABLE, sys.executable)
    steps = [f"run/checkpoints/{step}" for step in (10, 20, 30)]
    for step in steps:
        monkeypatch.setitem(MEANS, step, 0.5)
    for step in steps[:2]:
        save_checkpoint(Path(step), cameras=["front"])
    trials("--policy", "run", "--dataset", "cubes", *CAMERAS, "--budget", 60, "--out", STUDY)
    assert list(read_plan(STUDY).policies) == steps[:2]
    save_checkpoint(Path(steps[2]), cameras=["front"])
    monkeypatch.chdir("cubes")
    trials(tmp_path / STUDY, "--policy", "run")
    assert list(read_plan(tmp_path / STUDY).policies) == steps
    (tmp_path / steps[0] / "pretrained_model/model.safetensors").write_text("retrained")
    assert f"{steps[0]} has changed" in trials(tmp_path / STUDY, expect=2)


def test_with_no_dataset_a_virtual_rig_gains_the_checkpoints_cameras(sitting, monkeypatch):
    monkeypatch.setenv(PYTHON_VARIABLE, sys.executable)
    monkeypatch.setitem(MEANS, name := "step,units=degrees,rate=30", 0.5)
    save_checkpoint(Path("step"), cameras=["side"])
    assert "units=degrees,rate=30" in begin(*FOLD, "--policy", "step", kind="emulated", expect=2)
    begin(*FOLD, "--policy", name, kind="emulated")
    assert sitting.source.graph.rig_cameras["side"].size == (64, 48)


def test_the_sample_opens_without_its_dataset():
    shutil.copytree(SAMPLES / "study-v2", STUDY)
    plan, task = read_plan(STUDY), verdict()
    assert [plan.episode(trial) for trial in (1, 2, 3)] == [1, 2, 2]
    assert load_task(STUDY / "trials-task.yaml").digest == plan.task_digest
    assert task["recommended"] == "sweep" and "5 episodes in /data/cubes" in task["starts"]
