"""Every launch file under the real `ros2 launch`, from a colcon build."""

import importlib.util
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest

from simreal_ros.arm.joints import HOME
from simreal_ros.arm.kinematics import gripper_pose
from simreal_ros.episodes.source import load_source
from simreal_ros.vision.bench_file import read_bench_file
from simreal_ros.vision.images import write_image
from support import ROOT, simreal, wait_for

# Not `launch`: our own launch/ folder imports under that name.
if not importlib.util.find_spec("launch_ros") or not shutil.which("ros2") or not shutil.which("colcon"):
    pytest.skip(
        "needs launch_ros, ros2 and colcon, which come with a ROS 2 installation", allow_module_level=True
    )

from support.emulator import CALIBRATION_FILE, emulated_arm
from support.graph import Probe, Running
from support.motion import SUCCEEDED, Actions, ending, hear_transforms, needs, pose_in_base, trajectory
from support.terminal import OnTerminal


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workspace")
    ignore = shutil.ignore_patterns(".*", "out", "build", "install", "log", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT, folder / "src" / "simreal_ros", ignore=ignore)
    subprocess.run([sys.executable, "-m", "colcon", "build"], cwd=folder, check=True)
    return folder


@pytest.fixture
def launch_line(workspace):
    def command(file, **arguments):
        line = [
            "ros2",
            "launch",
            "simreal_ros",
            file,
            *(f"{name}:={value}" for name, value in arguments.items()),
        ]
        script = f"source {shlex.quote(str(workspace))}/install/setup.bash && exec {shlex.join(line)}"
        return ["bash", "-c", script]

    return command


@pytest.fixture
def launch(launch_line, tmp_path):
    return lambda file, **arguments: Running(launch_line(file, **arguments), tmp_path, cwd=tmp_path)


@pytest.mark.parametrize("hardware_type", ["mujoco", "emulated"])
def test_bringup_runs_a_policy_to_its_end(launch, tmp_path, hardware_type):
    arguments = {
        "policy": "sweep",
        "duration": 2,
        "record": "bags",
        "namespace": "left",
        "camera_size": "160x120",
    }
    with launch("bringup.launch.py", hardware_type=hardware_type, **arguments) as run:
        assert run.finish() == 0 and "at rest" in run.log and "[ERROR]" not in run.log
    assert load_source(tmp_path / "bags").backend == hardware_type


@pytest.mark.parametrize("hardware_type", ["mujoco", "real"])
def test_a_stock_action_client_moves_an_arm_whose_cameras_are_in_tf(launch, tmp_path, hardware_type):
    needs("control_msgs.action")
    bench = ROOT / "test/samples/bench-v2.yaml"
    with emulated_arm(tmp_path / "arm") as servos:
        arguments = {"hardware_type": hardware_type, "bench": bench, "calibration": CALIBRATION_FILE}
        if hardware_type == "real":
            arguments["usb_port"] = servos.link
        with launch("bringup.launch.py", **arguments) as run, Probe() as probe:
            actions = Actions(probe.connect())
            assert probe.call("follower/enable", True).success
            for goal in (actions.follow(trajectory((2.0, HOME[:5]))), actions.grip(0.8)):
                assert ending(goal)[0] == SUCCEEDED
            assert probe.position == pytest.approx([*HOME[:5], 0.8], abs=0.1)
            position, transforms = hear_transforms(probe)
            for name, camera in read_bench_file(bench).cameras.items():
                placed = camera.in_base(*gripper_pose(position))
                eye, rotation = pose_in_base(transforms, f"{name}_camera_optical_frame")
                assert eye == pytest.approx(placed.position, abs=1e-5)
                assert rotation == pytest.approx(placed.rotation, abs=1e-5)
            run.press_ctrl_c()
            run.finish()


@pytest.mark.parametrize("end", ["ctrl-c", "policy killed"])
def test_a_launched_arm_holds_however_the_graph_ends(launch, tmp_path, end):
    with (
        emulated_arm(tmp_path / "arm") as servos,
        launch(
            "bringup.launch.py",
            hardware_type="real",
            usb_port=servos.link,
            calibration=CALIBRATION_FILE,
            policy="sweep",
            record="bags",
        ) as run,
        Probe() as probe,
    ):
        assert not probe.connect().status["torque"]
        assert probe.call("follower/enable", True).success
        run.wait_for_log("Running sweep")
        probe.cycles(100)
        if end == "ctrl-c":
            run.press_ctrl_c()
        else:
            os.kill(run.pid("node policy"), signal.SIGKILL)
        run.finish()
        assert all(servos.state()["torque"]) and "To release it" in run.log
    assert load_source(tmp_path / "bags").episodes[0].metadata["interrupted"]


@pytest.mark.parametrize("mode", ["shadow", "closed_loop"])
def test_ab_records_pairs(launch, tmp_path, mode):
    with launch("ab.launch.py", mode=mode, episodes=2, duration=1, use_cameras="false", record="bags") as run:
        assert run.finish() == 0 and "[ERROR]" not in run.log
    assert len(load_source(tmp_path / "bags").sim_episodes) == 2


def test_capture_records(launch, tmp_path):
    with launch("capture.launch.py", hardware_type="emulated", duration=10) as run:
        assert run.finish() == 0 and "[ERROR]" not in run.log
    assert load_source(tmp_path / "capture").episodes[0].duration > 8


def test_teleop_follows_a_leader(launch, tmp_path):
    with emulated_arm(tmp_path / "leader") as leader:
        arguments = {
            "leader_port": leader.link,
            "leader_calibration": CALIBRATION_FILE,
            "use_cameras": "false",
        }
        with launch(
            "teleop.launch.py", record="bags", instruction="it's: 1", episodes=1, duration=1, **arguments
        ) as run:
            assert run.finish() == 0 and "[ERROR]" not in run.log
    assert load_source(tmp_path / "bags").episodes[0].metadata["instruction"] == "it's: 1"


def test_named_cameras_reach_the_nodes_and_the_command(launch, tmp_path):
    write_image(tmp_path / "my view.png", np.zeros((48, 64, 3), np.uint8))
    with emulated_arm(tmp_path / "arm") as arm, emulated_arm(tmp_path / "leader") as leader:
        arguments = {
            "hardware_type": "real",
            "usb_port": arm.link,
            "calibration": CALIBRATION_FILE,
            "leader_port": leader.link,
            "leader_calibration": CALIBRATION_FILE,
            "cameras": "front='my view.png' side='my view.png',rotation=90",
            "camera_size": "64x48",
            "camera_fps": 5,
        }
        with launch(
            "teleop.launch.py", record="bags", episodes=1, duration=2, flags="--yes", **arguments
        ) as run:
            assert run.finish() == 0 and "[ERROR]" not in run.log
    simreal("export", tmp_path / "bags", "--out", tmp_path / "dataset", "--instruction", "Look")
    features = json.loads((tmp_path / "dataset/meta/info.json").read_text())["features"]
    assert features["observation.images.front"]["shape"] == [48, 64, 3]
    assert features["observation.images.side"]["shape"] == [64, 48, 3]


def test_a_bad_argument_is_named(launch):
    with launch("bringup.launch.py", policy="swep", hardware="real") as run:
        assert run.finish() == 1
        assert "Did you mean 'sweep'" in run.log and "Did you mean 'hardware_type'" in run.log


def test_rviz_that_is_not_installed_starts_nothing(launch):
    if not subprocess.run(["ros2", "pkg", "prefix", "rviz2"], capture_output=True).returncode:
        pytest.skip("RViz is installed")
    with launch("bringup.launch.py", use_rviz="true") as run:
        assert run.finish() == 1 and "RViz needs" in run.log and "process started" not in run.log


def test_a_real_arms_question_is_shown_before_it_is_answered(launch_line, tmp_path):
    with emulated_arm(tmp_path / "arm") as servos:
        arguments = {"usb_port": servos.link, "calibration": CALIBRATION_FILE, "record": tmp_path / "bags"}
        with OnTerminal(
            program=launch_line("capture.launch.py", hardware_type="real", **arguments)
        ) as terminal:
            terminal.expect("Go on? [y/N]")
            terminal.type("n\n", then="Nothing was moved")
            assert terminal.finish() == 1 and not any(servos.state()["torque"])


def test_two_includes_run_side_by_side_and_one_may_end_alone(launch_line, tmp_path):
    (tmp_path / "params.yaml").write_text(
        "/left/policy: {ros__parameters: {policy: sweep, duration: 1}}\n"
        "/right/backend: {ros__parameters: {hardware_type: emulated}}\n"
        "/**: {ros__parameters: {use_cameras: false}}\n"
    )
    includes = "".join(
        f"""<group><push_ros_namespace namespace="{side}"/>
        <include file="$(find-pkg-share simreal_ros)/launch/bringup.launch.py">
          <arg name="shutdown_on_exit" value="false"/><arg name="params_file" value="params.yaml"/>
        </include></group>"""
        for side in ("left", "right")
    )
    (tmp_path / "both.launch.xml").write_text(f"<launch>{includes}</launch>")
    line = [part.replace("simreal_ros both", "./both") for part in launch_line("both.launch.xml")]
    with Running(line, tmp_path, cwd=tmp_path) as run, Probe("/right") as right:
        assert right.connect().status["backend"] == "emulated"
        run.wait_for_log("at rest")
        wait_for(lambda: not any("__ns:=/left" in line for line in run.processes.values()), "left to end")
        right.cycles(100)
        assert right.status["mode"] == "active"
        run.press_ctrl_c()
        assert run.finish() == 0 and "[ERROR]" not in run.log


@pytest.mark.parametrize(
    ("file", "arguments", "moment"),
    [
        ("bringup.launch.py", {"policy": "scripted", "task": "push", "record": "bags"}, "Running scripted"),
        ("ab.launch.py", {"duration": 60}, "Running sweep"),
        ("capture.launch.py", {}, "Recording to"),
    ],
)
def test_ctrl_c_is_no_failure(launch, file, arguments, moment):
    with launch(file, hardware_type="emulated", **arguments) as run:
        run.wait_for_log(moment)
        run.press_ctrl_c()
        assert run.finish() == 0
    assert "[ERROR]" not in run.log and "USB" not in run.log and "error:" not in run.log


def test_a_plain_node_is_a_policy_of_bringup_and_is_scored(launch, tmp_path):
    node = shlex.join([sys.executable, str(ROOT / "examples" / "reach_node.py")])
    with launch("bringup.launch.py", task="reach", policy=node, record="bags", use_cameras="false") as run:
        assert run.finish() == 0 and "and a success" in run.log
    assert load_source(tmp_path / "bags").episodes[0].metadata["success"]
