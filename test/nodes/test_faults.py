"""Faults that only a running graph shows: ROS time, a second sender, a dead camera and a late power loss."""

import json
import os
import signal

import numpy as np
import pytest

from simreal_ros.arm.joints import FOLDED, HOME
from simreal_ros.episodes.source import load_source
from simreal_ros.twin.render import gl_problem
from support import wait_for
from support.emulator import CALIBRATION_FILE, emulated_arm
from support.graph import Probe, background


def test_a_driver_on_ros_time_that_never_ticks_still_controls_protects_and_ends(tmp_path):
    with emulated_arm(tmp_path / "arm") as arm:
        values = {"use_sim_time": True, "hardware_type": "emulated", "usb_port": str(arm.link)}
        values["calibration"] = str(CALIBRATION_FILE)
        flags = [word for name, value in values.items() for word in ("-p", f"{name}:={json.dumps(value)}")]
        with background(tmp_path, "node", "backend", "--ros-args", *flags) as driver, Probe() as probe:
            assert probe.connect().call("follower/home").success
            arm.inject("heat:67")
            probe.hears(mode="off")
            assert np.abs(probe.position - FOLDED).max() < 0.15 and probe.status["fault"]["cause"] == "heat"
            driver.process.send_signal(signal.SIGINT)
            assert driver.finish() == 0 and "use_sim_time is ignored" in driver.log


def test_a_second_sender_is_reported_and_cuts_the_episode_short(tmp_path):
    flags = ["--policy", "sweep", "--duration", 100, "--no-use-cameras", "--record", tmp_path / "bags"]
    with background(tmp_path, "up", *flags) as up, Probe() as probe:
        probe.connect()
        up.wait_for_log("Running sweep")
        start = probe.position
        wait_for(lambda: np.abs(probe.position - start).max() > 0.3, "the policy to move the arm")
        assert "senders" not in up.log
        wait_for(lambda: probe.command(HOME) or "runs again on enable" in up.log, "the episode to end")
        probe.hears(mode="stopped")
        # However soon the policy gave up, two that go on are named.
        wait_for(lambda: probe.command(HOME) or probe.command_bare(HOME) or probe.said("Two senders"))
        up.wait_for_log("End all but one of /policy, /probe.")
        assert probe.status["mode"] == "stopped"
    assert "Another node sent commands" in load_source(tmp_path / "bags").episodes[0].metadata["arm_fault"]


@pytest.mark.skipif(bool(gl_problem()), reason="needs rendered cameras")
@pytest.mark.end_to_end
def test_a_dead_camera_and_a_power_loss_while_the_scene_settles_are_faults_of_the_rig(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from simreal_ros import PolicySpec\n"
        "class Looks:\n"
        "    spec = PolicySpec(rate=5, cameras={'top': (32, 24)})\n"
        "    def reset(self, seed): pass\n"
        "    def act(self, seen):\n"
        "        print('acting' if seen.time < 3.7 else 'ending', flush=True)\n"
        "        return seen.position\n"
    )
    with emulated_arm(tmp_path / "arm", "--task", "reach") as arm:
        flags = [
            "--hardware-type",
            "real",
            "--usb-port",
            arm.link,
            "--calibration",
            CALIBRATION_FILE,
            "--yes",
        ]
        flags += ["--top-camera", f"{arm.url}/top", "--camera-fps", 5, "--task", "reach", "--duration", 4]
        with (
            background(tmp_path, "up", *flags, "--policy", "mine:Looks", cwd=tmp_path) as up,
            Probe() as probe,
        ):
            up.wait_for_log("acting")
            os.kill(camera := up.pid("node camera"), signal.SIGSTOP)
            up.wait_for_log("runs again on enable. The top camera has stopped")
            os.kill(camera, signal.SIGCONT)
            probe.connect().hears(mode="stopped")
            endings = up.log.count("ending")
            assert probe.call("follower/enable", True).success
            wait_for(lambda: up.log.count("ending") > endings, "the last goal")
            arm.inject("power-loss:at=0.5")
            wait_for(lambda: up.log.count("runs again on enable") == 2, "the episode to be cut short")
            probe.hears(mode="lost")
            assert probe.status["fault"]["cause"] == "lost" and "Progress" not in up.log
