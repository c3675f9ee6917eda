import json

import numpy as np
import pytest

from simreal_ros.arm.joints import JOINTS
from simreal_ros.arm.units import from_radians
from simreal_ros.episodes.source import load_source
from simreal_ros.errors import InputError
from support.datasets import FOLLOWER, teleoperated, write_lerobot_v2

TIME, COMMAND, POSITION = teleoperated()
DEGREES = (TIME, *(from_radians(values, "degrees", FOLLOWER) for values in (COMMAND, POSITION)))
MOTORS = [f"motor_{number}" for number in range(1, 7)]


@pytest.mark.parametrize(
    "names",
    [
        [f"{joint}.pos" for joint in JOINTS],
        [f"main_{joint}" for joint in JOINTS],
        {"motors": JOINTS},
        [JOINTS],
        {joint: JOINTS.index(joint) for joint in sorted(JOINTS)},
        ["Rotation", "Pitch", "Elbow", "Wrist_Pitch", "Wrist_Roll", "Jaw"],
        MOTORS,
        ["joint0", "joint1", "joint2", "joint3", "joint4", "gripper"],
        None,
        ["state"],
    ],
)
def test_every_style_of_naming(tmp_path, names):
    source = load_source(write_lerobot_v2(tmp_path, [DEGREES] * 2, names=names, version="v2.0"))
    np.testing.assert_allclose(source.episodes[1].position, POSITION, atol=1e-6)
    np.testing.assert_array_equal(source.episodes[1].time, TIME)
    assert source.episodes[1].metadata == {"instruction": "Stack the cubes"}


def test_a_dataset_is_found_in_lerobots_cache_by_its_name(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_LEROBOT_HOME", str(tmp_path))
    with pytest.raises(InputError, match="hf download"):
        load_source("me/desk")
    (tmp_path / "me" / "desk").mkdir(parents=True)
    write_lerobot_v2(tmp_path / "me" / "desk", [DEGREES])
    assert load_source("me/desk").path == tmp_path / "me" / "desk"


def test_joints_are_found_by_name_among_other_values(tmp_path):
    names = ["x.vel", "arm_gripper.load", *(f"arm_{joint}.pos" for joint in reversed(JOINTS))]
    episode = (TIME, *(np.c_[TIME, TIME, values[:, ::-1]] for values in DEGREES[1:]))
    source = load_source(write_lerobot_v2(tmp_path, [episode], names=names))
    np.testing.assert_allclose(source.episodes[0].command, COMMAND, atol=1e-6)


@pytest.mark.parametrize(
    ("names", "second"),
    [
        ([f"{arm}.{joint}.pos" for arm in ("arm1", "arm2") for joint in JOINTS], "arm2"),
        ([f"{joint}_{arm}" for arm in ("left", "right") for joint in JOINTS], "right"),
        ([f"{arm}_arm_{joint}.pos" for arm in ("left", "right") for joint in JOINTS], "right"),
        (MOTORS + [f"{motor}_secondary" for motor in MOTORS], "secondary"),
        ({"left": JOINTS, "right": JOINTS}, "right"),
        (JOINTS * 2, "2"),
        (None, "2"),
    ],
)
def test_two_arms_in_twelve_columns(tmp_path, names, second):
    episode = (TIME, *(np.c_[values / 2, values] for values in DEGREES[1:]))
    write_lerobot_v2(tmp_path, [episode], names=names)
    with pytest.raises(InputError, match=r"2 arms.*--arm"):
        load_source(tmp_path)
    np.testing.assert_allclose(load_source(tmp_path, arm=second).episodes[0].position, POSITION, atol=1e-6)


def test_the_old_name_settles_a_zero_pose_that_the_range_does_not(tmp_path):
    old = np.round((45 + np.degrees(POSITION) / 4) * 4096 / 360) * 360 / 4096
    source = load_source(write_lerobot_v2(tmp_path, [(TIME, old, old)], names=[f"main_{j}" for j in JOINTS]))
    np.testing.assert_allclose(np.degrees(source.episodes[0].position[:, 2]), old[:, 2] - 90, atol=0.05)


def test_a_damaged_file_costs_only_its_own_episodes(tmp_path):
    write_lerobot_v2(tmp_path, [DEGREES] * 3)
    first, second, third = sorted(tmp_path.glob("data/*/*.parquet"))
    second.write_bytes(second.read_bytes()[:-20])
    source = load_source(tmp_path)
    assert [episode.index for episode in source.episodes] == [0, 2] and second.name in source.notes[0]
    for path in (first, third):
        path.write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(InputError, match="git lfs pull"):
        load_source(tmp_path)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"codebase_version": "v4.0"}, "upgrade"),
        ({"codebase_version": "v1.6"}, "Convert"),
        ({"fps": 0}, "fps"),
        ({"features": {"action": {}}}, "observation.state"),
        (
            {"features": {key: {"names": list("xyzabcg")} for key in ("action", "state")}},
            "lacks the SO-101's",
        ),
    ],
)
def test_other_datasets_are_refused_with_the_reason(tmp_path, change, words):
    info = write_lerobot_v2(tmp_path, [DEGREES]) / "meta" / "info.json"
    info.write_text(json.dumps(json.loads(info.read_text()) | change))
    with pytest.raises(InputError, match=words):
        load_source(tmp_path)


def test_a_dataset_over_the_limit_is_refused_until_episodes_are_chosen(tmp_path, monkeypatch):
    monkeypatch.setattr("simreal_ros.episodes.lerobot.reader.MAX_FRAMES", 100)
    with pytest.raises(InputError, match="--episodes"):
        load_source(write_lerobot_v2(tmp_path, [DEGREES] * 2))
    assert len(load_source(tmp_path, episodes="1").episodes) == 1


@pytest.mark.parametrize("index", ["0.0", '"0"'])
@pytest.mark.parametrize("name", ["tasks", "episodes"])
def test_task_text_survives_an_index_that_was_saved_as_a_float_or_text(tmp_path, name, index):
    root = write_lerobot_v2(tmp_path / "a", [teleoperated()])
    (root / "meta/tasks.jsonl").unlink()
    line = f'{{"{name[:-1]}_index": {index}, "task": "Push", "tasks": ["Push"]}}'
    (root / f"meta/{name}.jsonl").write_text(line)
    assert load_source(root).episodes[0].metadata["instruction"] == "Push"
