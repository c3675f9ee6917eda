import itertools
import re

import numpy as np
import pytest

from simreal_ros.arm.calibration import DEFAULT_CALIBRATION
from simreal_ros.arm.joints import FOLDED, HOME, JOINTS
from simreal_ros.arm.kinematics import clearance
from simreal_ros.episodes.source import load_source
from simreal_ros.errors import InputError
from simreal_ros.policies.builtin.sweep import SWEEP_LOWER, SWEEP_UPPER
from simreal_ros.policies.loading import load_policy, policy_digest
from simreal_ros.tables import write_table
from support import ROOT
from support.sensors import Sensors


def margins(poses):
    return np.array([clearance(np.array(pose)) for pose in poses])


def speeds(goals, start, rate=30):
    return np.abs(np.diff([start, *goals], axis=0)) * rate


def test_hold_keeps_its_first_position_when_the_arm_sags(start):
    loop, sensors = start(load_policy("hold")), Sensors()
    sensors.run(loop, 1)
    sensors.position = HOME - 0.1
    assert sensors.run(loop, 1)[0] == pytest.approx(HOME)


def test_the_whole_box_of_the_sweep_is_clear():
    grid = itertools.product(*np.linspace(SWEEP_LOWER, SWEEP_UPPER, 4).T)
    assert (margins(grid) > 0.05).all()


@pytest.mark.parametrize("pose", [HOME, FOLDED, np.zeros(6)], ids=["home", "folded", "level"])
@pytest.mark.parametrize("seed", [0, 1])
def test_sweep_moves_every_joint_smoothly_and_sometimes_quickly(start, pose, seed):
    goals = np.array(Sensors(pose).run(start(load_policy("sweep"), seed=seed), 450))
    assert goals[0] == pytest.approx(pose)
    assert (margins(goals) >= np.minimum(margins([pose]), 0.02) - 1e-3).all()
    assert (np.ptp(goals[120:], axis=0) > 0.4).all()
    fastest = speeds(goals, pose).max(axis=0)
    assert (fastest > 2).all() and (fastest < 3.1).all()


def test_sweep_rises_from_where_real_arms_were(start, shared_data):
    for episode in load_source(shared_data / "two-arm-desk", arm="right", episodes="0-9").episodes:
        for pose in episode.position[::100]:
            goals = Sensors(pose).run(start(load_policy("sweep")), 120)
            assert (margins(goals) >= np.minimum(margins([pose]), 0.0) - 0.002).all()


def test_sweep_follows_its_seed(start):
    first, again, other = (
        np.array(Sensors().run(start(load_policy("sweep"), seed=s), 200)) for s in (4, 4, 5)
    )
    assert (first == again).all() and not np.allclose(first, other, atol=0.1)


@pytest.fixture
def trajectory(tmp_path):
    """Two episodes at 25 Hz, in radians."""
    times = np.arange(50) / 25
    commands = [HOME + 0.3 * np.sin(times * (2 + episode))[:, None] - 0.1 for episode in (0, 1)]
    header = ["episode", "time", *(f"{joint}.{end}" for end in ("cmd", "pos") for joint in JOINTS)]
    rows = [[e, t, *goal, *(goal + 0.01)] for e in (0, 1) for t, goal in zip(times, commands[e], strict=True)]
    write_table(tmp_path / "a,b.csv", header, rows)
    return tmp_path / "a,b.csv", commands


def test_replay_goes_slowly_to_the_first_pose_and_plays_every_frame_once(start, trajectory):
    path, commands = trajectory
    policy = load_policy(f"replay:{path},episode=1,units=radians")
    goals = np.array(Sensors(FOLDED).run(start(policy), 200))
    begins = np.flatnonzero(np.isclose(goals, commands[1][0]).all(axis=1))[0]
    assert policy.spec.rate == 25
    assert speeds(goals[:begins], FOLDED, 25).max() <= 1.5
    assert goals[begins - 1] == pytest.approx(commands[1][0] + 0.01)
    assert goals[begins : begins + 50] == pytest.approx(commands[1], abs=1e-6)
    assert np.allclose(goals[begins + 50 :], commands[1][-1]) and policy.finished
    assert policy_digest(f"replay:{path},episode=1") != policy_digest(f"replay:{path}")


def test_replay_of_a_real_dataset(start, shared_data):
    policy = load_policy(f"replay:{shared_data / 'two-arm-desk'},arm=right,episode=3")
    (episode,) = load_source(
        shared_data / "two-arm-desk", arm="right", episodes=[3], commands_only=True
    ).episodes
    goals = np.array(Sensors().run(start(policy), len(episode.command) + 200))
    first_pose = np.clip(episode.position[0], *DEFAULT_CALIBRATION.limits)
    begins = np.flatnonzero((goals == first_pose).all(axis=1))[-1] + 1
    assert (goals[begins:][: len(episode.command)] == episode.command).all()


@pytest.mark.parametrize(
    ("options", "words"),
    [("episode=7", "It has 0-1"), ("episode=0-1", "one number"), ("epsode=1", "episode")],
)
def test_replay_names_a_bad_option(trajectory, options, words):
    with pytest.raises(InputError, match=words):
        load_policy(f"replay:{trajectory[0]},{options}")


def test_the_example_waves_clear_of_the_table(start):
    loop = start(load_policy(f"{ROOT}/examples/wave_policy.py:Wave:amplitude=0.5"))
    goals = np.array(Sensors(FOLDED).run(loop, 200))
    assert np.ptp(goals[:, 0]) == pytest.approx(1.0, abs=0.01)
    assert speeds(goals, FOLDED).max() < 1.1 and (margins(goals[30:]) > 0).all()


def test_the_manuals_policy_runs(start, tmp_path):
    (source,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/policies.md").read_text(), re.DOTALL)
    (tmp_path / "nod.py").write_text(source)
    goals = np.array(Sensors().run(start(load_policy(f"{tmp_path}/nod.py:Nod:depth=0.3")), 100))
    assert np.ptp(goals, axis=0) == pytest.approx([0, 0, 0, 0.6, 0, 0], abs=0.01)
