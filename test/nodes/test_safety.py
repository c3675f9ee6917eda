"""What the arm does when things end badly. The emulator outlives the graph, so it can be asked after."""

import os
import shutil
import signal
import time

import numpy as np
import pytest

from simreal_ros.arm.joints import FOLDED, HOME
from simreal_ros.episodes.source import load_source
from support import simreal, wait_for
from support.emulator import CALIBRATION_FILE, emulated_arm
from support.graph import Probe, background, seconds


@pytest.fixture
def servos(tmp_path):
    with emulated_arm(tmp_path / "arm") as arm:
        arm.flags = ["--hardware-type", "real", "--usb-port", arm.link, "--calibration", CALIBRATION_FILE]
        yield arm


def assert_frozen_in_the_air(servos):
    state = servos.state()
    assert all(state["torque"])
    assert np.abs(np.subtract(state["goal"], state["position"])).max() < 0.2
    assert np.abs(np.subtract(state["position"], FOLDED)).max() > 0.25


def raised(servos):
    return np.abs(np.subtract(servos.state()["position"], FOLDED))[1:3].min() > 0.45


@pytest.mark.parametrize("end", ["ctrl-c", "policy killed", "command killed"])
def test_the_arm_holds_however_the_graph_ends(servos, tmp_path, end):
    with background(
        tmp_path, "up", *servos.flags, "--yes", "--policy", "sweep", "--record", tmp_path / "bags"
    ) as up:
        up.wait_for_log("Running sweep")
        wait_for(lambda: raised(servos), "the arm to rise")
        if end == "ctrl-c":
            up.press_ctrl_c()
        else:
            os.kill(up.pid("node policy") if end == "policy killed" else up.process.pid, signal.SIGKILL)
        assert up.finish() == {"ctrl-c": 130, "policy killed": 2, "command killed": -9}[end]
        assert "To release it: simreal rest --port" in up.log
    assert_frozen_in_the_air(servos)
    source = load_source(tmp_path / "bags")
    assert source.backend == "emulated", "a pty is never reported as hardware"
    assert source.episodes[-1].metadata["interrupted"]


def test_a_real_arm_waits_for_enable_and_again_after_each_loss(servos, tmp_path):
    with background(tmp_path, "up", "--hardware-type", "real", "--port", servos.link), Probe() as probe:
        probe.connect().cycles(20)
        assert not any(servos.state()["torque"]) and not servos.state()["goal_writes"]
        for fault in ("unplug", "power-loss"):
            assert probe.call("follower/enable", True).success
            servos.inject(fault)
            probe.hears(mode="lost")
            lost = time.time()
            assert not probe.call("follower/enable", True).success
            back = time.time()
            servos.clear(fault)
            probe.hears(mode="off")
            writes = servos.state()["goal_writes"]
            probe.command(HOME)
            probe.cycles(20)
            assert servos.state()["goal_writes"] == writes
            assert not any(lost < seconds(state) < back for state in probe.states.copy())
        assert probe.call("follower/enable", True).success
        assert probe.call("follower/home").success

        servos.inject("heat:58")
        wait_for(lambda: probe.said("The arm rests at 65"))
        assert probe.status["mode"] == "active"
        servos.inject("heat:67")
        probe.hears(mode="off")
        assert np.abs(probe.position - FOLDED).max() < 0.15 and not any(servos.state()["torque"])
        assert "hot" in probe.call("follower/enable", True).message


def test_a_twin_that_starts_over_a_task_holds_while_it_waits_for_enable(tmp_path):
    flags = ["--task", "push", "--no-auto-enable", "--no-use-cameras"]
    with background(tmp_path, "up", *flags), Probe() as probe:
        probe.connect().hears(mode="off", torque=True)
        probe.cycles(50)
        assert np.abs(probe.position - HOME).max() < 0.1 and not probe.applied


def test_without_a_rest_pose_a_finished_run_leaves_the_arm_holding(servos, tmp_path):
    (bare := tmp_path / "no-profile.json").write_text(CALIBRATION_FILE.read_text())
    done = simreal("up", *servos.flags, "--calibration", bare, "--yes", "--policy", "sweep", "--duration", 2)
    assert "No rest pose is known" in done.stderr
    assert_frozen_in_the_air(servos)


def test_a_policy_that_returns_nan_leaves_the_arm_holding_and_the_reason_in_the_bag(tmp_path):
    (tmp_path / "mine.py").write_text(
        "class Bad:\n"
        "    def reset(self, seed): pass\n"
        "    def act(self, seen): return seen.position * (1 if seen.time < 0.5 else float('nan'))\n"
    )
    done = simreal(
        "up", "--policy", "mine:Bad", "--no-use-cameras", "--record", "bags", cwd=tmp_path, expect=2
    )
    assert "The policy failed, and the arm holds" in done.stderr and "moving to rest" not in done.stderr
    assert load_source(tmp_path / "bags").episodes[0].metadata["failure"].startswith("invalid")


def test_a_goal_that_the_trimmed_arm_refuses_is_a_failure_as_in_a_panel(tmp_path):
    shutil.copy(CALIBRATION_FILE, tmp_path / "arm.json")
    (tmp_path / "arm.simreal.yaml").write_text("trim: {wrist_roll: 1.5}\n")
    (tmp_path / "mine.py").write_text(
        "class Rolled:\n"
        "    def reset(self, seed): pass\n"
        "    def act(self, seen): return [*seen.position[:4], -2.5, seen.position[5]]\n"
    )
    flags = ["--calibration", "arm.json", "--duration", 0.5, "--no-use-cameras", "--record", "bags"]
    done = simreal("up", "--policy", "mine:Rolled", *flags, cwd=tmp_path, expect=2)
    failure = load_source(tmp_path / "bags").episodes[0].metadata["failure"]
    kind, _, reason = failure.partition(": ")
    assert kind == "refused" and "wrist_roll" in reason and failure in done.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--hardware-type", "real", "--usb-port", "/dev/ttyNOPE"], "no port /dev/ttyNOPE"),
        (["--calibration", "setup.cfg"], "setup.cfg"),
        (["--policy", "swep"], "Did you mean 'sweep'"),
        (["--hardware-type", "emulated", "--lockstep"], "Only the twin runs in lockstep"),
        (["--namespace", "my arm"], "no ROS name"),
    ],
)
def test_bad_input_is_named_before_anything_starts(flags, message):
    assert message in simreal("up", *flags, expect=2).stderr


def test_another_arms_calibration_is_refused(servos, shared_data):
    other = shared_data / "calibration" / "other-follower.json"
    done = simreal("up", *servos.flags, "--calibration", other, "--yes", expect=2)
    assert "offset" in done.stderr and not any(servos.state()["torque"])


def test_a_leader_is_never_driven(servos, tmp_path):
    (leader := tmp_path / "my_leader.json").write_text(CALIBRATION_FILE.read_text())
    done = simreal("up", *servos.flags, "--calibration", leader, "--yes", expect=2)
    assert "never sent a goal" in done.stderr and not servos.state()["goal_writes"]


def test_commands_do_not_queue_up_behind_a_slow_bus(servos, tmp_path):
    with background(tmp_path, "up", *servos.flags, "--yes"), Probe() as probe:
        start = probe.connect().position
        servos.inject("drop:0.1")
        for pan in np.linspace(0, 0.01, 150):
            probe.command([start[0] + pan], names=["shoulder_pan"])
        wait_for(lambda: probe.applied and probe.goal[0] == pytest.approx(start[0] + 0.01))
        assert len({goal.position[0] for goal in probe.applied.copy()}) < 75
