import os
import signal
import time
from pathlib import Path

import numpy as np
import pytest
import yaml
from rosbags.highlevel import AnyReader

from simreal_ros.arm.joints import HOME
from simreal_ros.episodes.bags.storage import Bag
from simreal_ros.episodes.bags.streams import Scan
from simreal_ros.episodes.source import load_source
from simreal_ros.panels.scores import read_scores
from support import simreal
from support.graph import Probe, background, seconds
from support.parameters import set_parameter


def test_the_services_make_one_bag_an_episode_and_a_kill_loses_under_a_second(tmp_path):
    bags = tmp_path / "bags"
    (kept := bags / "episode_000004").mkdir(parents=True)
    (kept / "notes.txt").write_text("mine")
    environment = {**os.environ, "MUJOCO_GL": "disable"}
    with background(tmp_path, "up", "--record", bags, env=environment) as up, Probe() as probe:
        probe.connect()
        up.wait_for_log("Recording to")
        assert "Running without cameras" in up.log
        assert probe.call("episode_recorder/stop_recording").message == str(bags / "episode_000005")
        assert not probe.call("episode_recorder/stop_recording").success
        discarded = Path(probe.call("episode_recorder/start_recording").message)
        assert discarded.is_dir() and probe.call("episode_recorder/discard_episode").success
        assert not discarded.exists()

        killed = Path(probe.call("episode_recorder/start_recording").message)
        probe.states.clear()
        assert probe.call("follower/home").success
        last_heard = seconds(probe.states[-1])
        os.kill(up.pid("node recorder"), signal.SIGKILL)
        assert up.finish() == 2
    assert (kept / "notes.txt").read_text() == "mine"
    (episode,) = load_source(killed).episodes
    assert episode.metadata["backend"] == "mujoco" and episode.metadata["twin"]
    with AnyReader([killed]) as reader:
        states = [c for c in reader.connections if c.topic == "/follower/joint_states"]
        stamps = [seconds(reader.deserialize(data, c.msgtype)) for c, _, data in reader.messages(states)]
    assert last_heard - stamps[-1] < 1.0
    heard = {seconds(state) for state in probe.states if seconds(state) <= stamps[-1]}
    assert {stamp for stamp in heard if stamp >= stamps[0]} <= set(stamps)


@pytest.mark.end_to_end
def test_log_times_never_go_back_while_several_topics_are_busy(tmp_path):
    """A bag that was cut short has no index, and rosbags then refuses one that is out of order."""
    bags = tmp_path / "bags"
    with background(tmp_path, "up", "--record", bags, "--no-use-cameras") as up, Probe() as probe:
        up.wait_for_log("Recording to")
        pose = probe.connect().position
        for _ in range(1500):
            probe.command(pose)
            probe.command_bare(pose)
            time.sleep(0.0005)
        folder = Path(probe.call("episode_recorder/stop_recording").message)
    times = [message.log_time for message in Bag(folder).messages()]
    assert len(times) > 1000 and np.diff(times).min() >= 0


@pytest.mark.parametrize("mode", ["shadow", "closed_loop"])
@pytest.mark.end_to_end
def test_a_paired_run_has_both_sides_in_one_bag(tmp_path, mode):
    flags = ["--mode", mode, "--duration", 2, "--seed", 3, "--no-use-cameras", "--out", tmp_path / "pair"]
    flags += ["--task", "reach"] if mode == "shadow" else []
    with background(tmp_path, "ab", *flags, "--no-auto-enable") as ab, Probe("/real") as real:
        ab.wait_for_log("Waiting for real/follower/enable")
        assert not real.connect().applied
        assert real.call("follower/enable", True).success
        assert ab.finish() == 0
        real.hears(mode="off")
    with AnyReader([tmp_path / "pair" / "episode_000000"]) as reader:
        topics = set(reader.topics)
    assert {
        f"/{side}/follower/{name}"
        for side in ("sim", "real")
        for name in ("joint_states", "applied_commands")
    } <= topics
    assert ("/sim/follower/joint_commands" in topics) == (mode == "closed_loop")
    source = load_source(tmp_path / "pair")
    arm, twin = source.episodes[0], source.sim_episodes[0]
    assert source.backend == "emulated"
    assert (arm.metadata["mode"], arm.metadata["policy"], arm.metadata["seed"]) == (mode, "sweep", 3)
    assert arm.metadata["settings"]["p_gain"] == 16 and arm.metadata["settings"]["supply_voltage"]
    assert np.abs(arm.position[0] - HOME).max() < 0.1
    assert np.abs(arm.position[0] - twin.position[0]).max() < 0.05
    assert np.ptp(arm.position, axis=0).max() > 0.2
    assert np.abs(np.ptp(arm.position, axis=0) - np.ptp(twin.position, axis=0)).max() < 0.15
    if mode == "shadow":
        copied = {tuple(goal) for goal in twin.command}
        assert np.mean([tuple(goal) in copied for goal in arm.command]) > 0.8
        assert {"/sim/evaluation/score", "/real/evaluation/score"} <= topics
        assert abs(arm.metadata["progress"] - twin.metadata["progress"]) < 0.2
        assert "Shadow twin: 0 successes in 1" in ab.log
        assert [row.backend for row in read_scores(tmp_path / "pair" / "scores.csv")] == ["emulated"]
    assert "Tracking gap" in ab.log


def test_a_paired_run_needs_an_arm(tmp_path):
    assert (
        "real or emulated" in simreal("ab", "--hardware-type", "mujoco", "--out", tmp_path, expect=2).stderr
    )


def test_a_bag_has_what_so101_ros_physical_ais_keyboard_and_converter_need(tmp_path):
    bags, forward = tmp_path / "bags", "/follower/forward_controller/commands"
    with background(tmp_path, "up", "--record", bags, "--no-use-cameras") as up, Probe() as probe:
        up.wait_for_log("Recording to")
        assert set_parameter(probe.connect(), "episode_recorder", "task", "Fold: the cloth").successful
        probe.command([0.5], names=["gripper"])
        probe.cycles(100)
        folder = Path(probe.call("episode_recorder/stop_recording").message)
    described = yaml.safe_load((folder / "metadata.yaml").read_text())["rosbag2_bagfile_information"]
    assert described["custom_data"] == {"task": "Fold: the cloth"}
    with AnyReader([folder]) as reader:
        copies = [c for c in reader.connections if c.topic == forward]
        goals = [reader.deserialize(data, c.msgtype).data for c, _, data in reader.messages(copies)]
    assert len(goals) > 25 and len(goals[-1]) == 6 and goals[-1][5] == pytest.approx(0.5, abs=0.01)
    assert forward not in Scan(Bag(folder), every_topic=True).joints
    assert load_source(folder).episodes[0].metadata["instruction"] == "Fold: the cloth"
