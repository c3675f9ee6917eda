import dataclasses
import math

import numpy as np
import pytest
import yaml

from simreal_ros.arm.joints import HOME
from simreal_ros.arm.kinematics import gripper_pose
from simreal_ros.errors import InputError
from simreal_ros.share import share_path
from simreal_ros.tasks.loading import load_task
from simreal_ros.tasks.objects import outlines_overlap
from support import REFERENCE_TASKS, ROOT, SAMPLES, simreal

PUSH = yaml.safe_load(share_path("config", "tasks", "push.yaml").read_text())
BOX = {"shape": "box", "size": 0.04}


def written(folder, **changes):
    path = folder / "mine.yaml"
    path.write_text(
        yaml.safe_dump({key: value for key, value in {**PUSH, **changes}.items() if value is not None})
    )
    return path


@pytest.mark.parametrize("name", REFERENCE_TASKS)
def test_starts_span_twelve_centimetres_at_any_yaw_and_far_from_the_goal(name):
    task = load_task(name)
    starts = [task.start(seed) for seed in range(1000)]
    x, y, _, yaw = np.array([dataclasses.astuple(start) for start in starts]).T
    assert min(np.ptp(x), np.ptp(y)) > 0.119
    assert np.histogram(yaw, bins=8, range=(-math.pi, math.pi))[0].min() > 90
    assert min(task.distance(gripper_pose(HOME)[0], start.pose) for start in starts) >= 0.08


def test_a_seed_means_the_same_start_in_every_release():
    assert dataclasses.astuple(load_task("push").start(1)) == pytest.approx(
        (0.146702, 0.087278, 0.015, -2.413112), abs=1e-6
    )


def test_the_sample_opens_with_the_digest_that_panels_recorded():
    task = load_task(SAMPLES / "task-v1.yaml")
    assert (task.name, task.kind, task.time_limit, task.digest) == ("sample", "pick_place", 9, "c9e7173fd9ce")
    assert task.target.extents == (0.028, 0.028, 0.035)
    assert list(task.props) == ["stand"]


def test_the_digest_follows_the_content_and_not_the_file(tmp_path):
    assert load_task(written(tmp_path)).digest == load_task("push").digest
    assert load_task(written(tmp_path, time_limit=7)).digest != load_task("push").digest


def test_letter_case_and_empty_keys_change_nothing(tmp_path):
    text = (
        written(tmp_path).read_text().replace("kind: push", "Kind: Push").replace("shape: box", "SHAPE: Box")
    )
    (tmp_path / "mine.yaml").write_text(f"{text}props:\n")
    assert load_task(tmp_path / "mine.yaml").digest == load_task("push").digest


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"time_limt": 5}, ["time_limt", "did you mean 'time_limit'"]),
        ({"object": {**BOX, "color": "red"}}, ["object.color", "did you mean 'colour'"]),
        ({"object": {**BOX, "colour": "rde"}}, ["object.colour", "rde"]),
        ({"object": {"shape": "box", "size": 30}}, ["object.size", "metres"]),
        ({"object": {"shape": "cylinder", "size": 0.03}}, ["object", "'size'", "diameter"]),
        ({"object": {"shape": "mesh", "file": "absent.stl"}}, ["object.file", "absent.stl"]),
        ({"object": {"shape": "mesh", "file": "mine.yaml"}}, ["object.file", "STL"]),
        ({"object": {"shape": "mesh", "file": str(ROOT / "examples/roof.obj")}}, ["object.scale", "0.001"]),
        ({"instruction": None}, ["'instruction' is missing"]),
        ({"goal": {"position": [0.7, 0]}}, ["goal.position", "unreachable"]),
        ({"goal": {"position": [0.02, 0]}}, ["goal.position", "unreachable"]),
        ({"goal": {"position": [0.17, 0.1]}}, ["goal.position", "already"]),
        ({"goal": {}}, ["goal.position", "missing"]),
        ({"kind": "reach", "goal": {"height": 0.8}}, ["goal.height", "unreachable"]),
        (
            {"kind": "pick_place", "goal": {"position": [0.2, -0.05], "height": 0.04}},
            ["goal.height", "props"],
        ),
        ({"start": {"x": [0.2, 0.6], "y": 0.1}}, ["start", "unreachable"]),
        ({"start": {"x": [0.24, 0.12], "y": 0.1}}, ["start.x", "lower end first"]),
        ({"start": {"x": 0.08, "y": 0.05}}, ["start", "base"]),
        (
            {"props": {"cup": {**BOX, "start": {"x": 0.17, "y": 0.1}}}},
            ["props.cup.start", "overlaps the object"],
        ),
        ({"props": {"cup": {**BOX, "start": {"x": 0.05, "y": 0}}}}, ["props.cup.start", "base"]),
        (
            {"props": {"cup": {**BOX, "fixed": True, "start": {"x": 0.2, "y": -0.05}}}},
            ["props.cup.start", "goal"],
        ),
        (
            {
                "props": {
                    "a": {**BOX, "start": {"x": 0.3, "y": 0}},
                    "b": {**BOX, "start": {"x": 0.32, "y": 0}},
                }
            },
            ["props.b.start", "overlaps props.a"],
        ),
        ({"version": 3}, ["version 3", "upgrade"]),
    ],
)
def test_a_bad_task_file_gets_a_message_that_names_the_key(tmp_path, changes, words):
    with pytest.raises(InputError) as caught:
        load_task(written(tmp_path, **changes))
    for word in ["mine.yaml", *words]:
        assert word in str(caught.value)


def test_the_command_refuses_a_bad_task_and_leaves_no_folder(tmp_path):
    task = written(tmp_path, goal={"position": [0.7, 0]})
    done = simreal("panel", "--task", task, "--policy", "hold", "--out", tmp_path / "out", expect=2)
    assert "goal.position" in done.stderr
    assert not (tmp_path / "out").exists()


def test_a_misspelt_name_gets_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'pick_place'"):
        load_task("pick-place")


def test_props_that_share_the_starts_are_drawn_clear_of_each_other(tmp_path):
    clutter = {name: {**BOX, "start": PUSH["start"]} for name in "ab"}
    task = load_task(written(tmp_path, props=clutter))
    for seed in range(50):
        one, other = (task.props[name].outline(start) for name, start in task.prop_starts(seed).items())
        target = task.target.outline(task.start(seed))
        assert not any(outlines_overlap(*pair) for pair in ((one, other), (one, target), (other, target)))
        assert task.start(seed) == load_task("push").start(seed)


def test_a_mesh_keeps_the_axes_of_its_file():
    assert load_task(ROOT / "examples/mesh_task.yaml").target.extents == pytest.approx((0.04, 0.026, 0.028))


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("class Mine:\n    pass", "subclass"),
        ("class Mine(Task):\n    pass", "'instruction' is missing"),
        (
            f"class Mine(Task):\n    document = {PUSH}\n    def distance(self, *_): return 1 / 0",
            "ZeroDivisionError.*line 4",
        ),
        (f"class Mine(Task):\n    document = {PUSH}\n    def distance(self, *_): return 0", "no progress"),
        (
            f"import dataclasses\nclass Mine(Task):\n    document = {PUSH}\n"
            "    def start(self, seed): return dataclasses.replace(super().start(seed), yaw=90)",
            "looks like degrees",
        ),
    ],
)
def test_a_bad_class_says_what_is_wrong(tmp_path, body, words):
    (tmp_path / "mine.py").write_text(f"from simreal_ros import Task\n{body}\n")
    with pytest.raises(InputError, match=words):
        load_task(f"{tmp_path}/mine.py:Mine")


def test_a_misspelt_method_is_pointed_out(tmp_path, caplog):
    body = "    def success(self, ending): return True\n    def tilt(self): pass"
    (tmp_path / "mine.py").write_text(
        f"from simreal_ros import Task\nclass Mine(Task):\n    document = {PUSH}\n{body}"
    )
    load_task(f"{tmp_path}/mine.py:Mine")
    [warning] = caplog.messages
    assert "'success'. Did you mean 'succeeded'" in warning
