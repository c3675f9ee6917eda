"""A task with no scene and a start of its own, through each command that runs episodes."""

import numpy as np
import pytest
import yaml

from simreal_ros.episodes.source import load_source
from support import simreal, wait_for
from support.graph import Probe
from support.terminal import OnTerminal

pytest.importorskip("rclpy")

START = np.array([0.3, -1.8, 1.72, 0.9, -0.3, -0.1])
"""Folded, with the elbow past its limit."""


@pytest.fixture
def task(tmp_path):
    document = {"instruction": "Fold the towel.", "time_limit": 1, "arm_start": START.tolist()}
    (tmp_path / "fold.yaml").write_text(yaml.safe_dump(document))
    return tmp_path / "fold.yaml"


def assert_from_the_start(episodes):
    assert episodes
    for episode in episodes:
        assert episode.position[0] == pytest.approx(START, abs=0.08)
        assert (episode.metadata["task"], episode.metadata["instruction"]) == ("fold", "Fold the towel.")


@pytest.mark.end_to_end
def test_both_sides_of_a_pair_begin_there(task, tmp_path):
    simreal("ab", "--task", task, "--policy", "hold", "--no-use-cameras", "--out", tmp_path / "bags")
    source = load_source(tmp_path / "bags")
    assert_from_the_start(source.episodes)
    assert_from_the_start(source.sim_episodes)


def test_lockstep_begins_there_and_lasts_the_limit(task, tmp_path):
    flags = ["--task", task, "--policy", "sweep", "--episodes", 2, "--record", tmp_path / "bags"]
    simreal("up", "--lockstep", "--no-use-cameras", *flags)
    episodes = load_source(tmp_path / "bags").episodes
    assert_from_the_start(episodes)
    assert [len(episode.command) for episode in episodes] == [30, 30]


def test_the_keyboard_returns_there_before_an_episode(task, tmp_path):
    flags = ["--task", task, "--out", tmp_path / "bags", "--no-use-cameras"]
    with OnTerminal("teleop", *flags) as teleop, Probe() as probe:
        teleop.expect("READY")
        probe.connect()
        teleop.type("1" + "-" * 9, then="shoulder_pan is")
        teleop.type(" ", then="REC")
        probe.applied.clear()
        wait_for(lambda: len(probe.applied) > 30, "some goals")
        teleop.type("q", then="Kept 1")
        assert teleop.finish() == 0
    assert_from_the_start(load_source(tmp_path / "bags").episodes)
