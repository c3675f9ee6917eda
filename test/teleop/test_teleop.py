"""``simreal teleop`` on a real terminal, with a leader that speaks through the serial path."""

import json

import numpy as np
import pytest

from simreal_ros.arm.joints import HOME
from simreal_ros.arm.kinematics import gripper_pose
from simreal_ros.episodes.source import load_source
from simreal_ros.twin.render import gl_problem
from support import simreal, wait_for
from support.datasets import write_csv
from support.emulator import CALIBRATION_FILE, RemoteArm, emulated_arm
from support.graph import Probe
from support.terminal import OnTerminal

SWAY = np.array([0.4, 0.1, 0.1, -0.1, 0.4, 0.2])


@pytest.fixture
def leader(tmp_path):
    """Flags for an emulated leader that sways about the home pose."""
    time = np.arange(121) / 30
    poses = HOME + np.sin(np.pi * time)[:, None] * SWAY
    source = write_csv(tmp_path / "sway.csv", [(time, poses, poses)])
    with emulated_arm(tmp_path / "leader", "--play", source):
        yield ["--leader-port", tmp_path / "leader", "--leader-calibration", CALIBRATION_FILE]


@pytest.mark.end_to_end
def test_keys_keep_mark_discard_and_redo_episodes_and_a_lost_leader_is_held(tmp_path, leader):
    out = tmp_path / "demos"
    flags = ["--hardware-type", "emulated", "--no-use-cameras", "--reset-time", 0, "--instruction", "Wave"]
    with OnTerminal("teleop", "--out", out, *leader, *flags) as teleop, Probe() as probe:
        teleop.expect("ramping to the leader")
        teleop.type(" ", then="REC episode 0")
        probe.connect().states.clear()
        wait_for(lambda: np.ptp([s.position[0] for s in probe.states.copy()] or [0]) > 0.5, "the sway")
        teleop.type("y", then="Saved episode_000000")
        teleop.type(" ", then="REC episode 1")
        teleop.type("x", then="Discarded episode_000001")
        teleop.type(" ", then="REC episode 1")
        teleop.type("r", then="Discarded episode_000001")
        teleop.expect("REC episode 1")

        RemoteArm(leader[1]).inject("unplug")
        teleop.expect("LEADER LOST")
        wait_for(lambda: len({tuple(goal.position) for goal in list(probe.applied)[-50:]}) == 1, "a hold")
        RemoteArm(leader[1]).clear("unplug")
        teleop.expect("following the leader")
        teleop.type(" ", then="Saved episode_000001")
        teleop.type("n", then="Marked episode_000001 as a failure")
        teleop.type("x", then="again to discard")
        teleop.type("q", then="Kept 2 emulated episodes")
        assert teleop.finish() == 0 and teleop.echoes
        probe.hears(mode="off")
    said = {episode.index: episode.metadata for episode in load_source(out).episodes}
    assert [(m["success"], m.get("leader_lost")) for m in said.values()] == [(True, None), (False, True)]
    assert (said[0]["instruction"], said[0]["backend"]) == ("Wave", "emulated")


@pytest.mark.skipif(bool(gl_problem()), reason="needs rendered cameras")
@pytest.mark.end_to_end
def test_an_unattended_run_resumes_a_folder_and_exports(tmp_path, leader):
    (tmp_path / "demos" / "episode_000002").mkdir(parents=True)
    flags = ["--episodes", 2, "--duration", 2, "--reset-time", 0, "--task", "push", "--camera-size", "96x72"]
    done = simreal("teleop", "--out", tmp_path / "demos", *leader, *flags, "--json", start_new_session=True)
    kept = [episode["path"][-6:] for episode in json.loads(done.stdout)["episodes"]]
    assert kept == ["000003", "000004"]
    simreal("export", tmp_path / "demos", "--out", tmp_path / "dataset")
    dataset = load_source(tmp_path / "dataset")
    assert set(dataset.contents.raw_episodes[0].cameras) == {"top", "wrist"}
    assert {episode.metadata["seed"] for episode in dataset.episodes} == {1_000_003, 1_000_004}
    assert all(np.ptp(episode.position[:, 0]) > 0.3 for episode in dataset.episodes)
    assert all(episode.metadata["task"] == "push" for episode in dataset.episodes)


def test_the_keyboard_drives_a_stop_waits_for_a_person_and_ctrl_c_freezes(tmp_path):
    with OnTerminal("teleop", "--out", tmp_path / "demos", "--no-use-cameras") as teleop, Probe() as probe:
        teleop.expect("READY")
        probe.connect().cycles(5)
        start = gripper_pose(probe.goal)[0]
        teleop.type("\x1b[A" * 4)
        wait_for(lambda: 0.015 < gripper_pose(probe.goal)[0][0] - start[0] < 0.03, "20 mm forward")
        teleop.type(" ", then="REC")
        assert probe.call("follower/stop").success
        teleop.expect("Saved episode_000000")
        teleop.expect("STOPPED")
        teleop.type("e", then="READY")
        teleop.type(" ", then="REC")
        pan = probe.position[0]
        teleop.type("1++++")
        wait_for(lambda: probe.position[0] > pan + 0.1, "the base to turn")
        teleop.type("\x03")
        assert teleop.finish() == 130 and teleop.echoes
        assert probe.status["torque"] and probe.states[-1].position[0] > pan + 0.05
    said = {episode.index: episode.metadata for episode in load_source(tmp_path / "demos").episodes}
    assert "stopped" in said[0]["arm_fault"] and said[1]["interrupted"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "no terminal"),
        (["--episodes", 2], "--out"),
        (["--duration", "nan"], "--duration"),
        (["--leader-port", "absent"], "--leader-calibration"),
        (["--leader-port", "absent", "--leader-calibration", CALIBRATION_FILE, "--out", "a"], "unattended"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_starts(tmp_path, flags, words):
    assert words in simreal("teleop", *flags, expect=2, start_new_session=True, cwd=tmp_path).stderr
