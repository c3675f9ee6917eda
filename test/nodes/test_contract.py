"""One suite for both backends, over DDS between processes."""

import importlib.util
import time
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest

from simreal_ros.arm.calibration import DEFAULT_CALIBRATION
from simreal_ros.arm.geometry import DEFAULT_GEOMETRY
from simreal_ros.arm.joints import FOLDED, HOME, JOINTS
from simreal_ros.arm.kinematics import gripper_pose
from simreal_ros.arm.motion import folded_on_table
from simreal_ros.twin.model import TOP_CAMERA_POSITION, TOP_CAMERA_TARGET
from simreal_ros.twin.render import gl_problem
from support import simreal, wait_for
from support.graph import LATCHED, Probe, background, seconds
from support.motion import (
    ABORTED,
    CANCELED,
    SUCCEEDED,
    Actions,
    ending,
    hear_transforms,
    needs,
    pose_in_base,
    trajectory,
)

LOWER, UPPER = DEFAULT_CALIBRATION.limits

ARM_TOPIC = "follower/arm_trajectory_controller/joint_trajectory"
PAN = ["shoulder_pan"]

RESTS = {"mujoco": folded_on_table(DEFAULT_GEOMETRY), "emulated": FOLDED}


@pytest.fixture(scope="module", params=["mujoco", "emulated"])
def graph(request, tmp_path_factory):
    flags = [
        "--hardware-type",
        request.param,
        "--namespace",
        "arm",
        "--no-auto-enable",
        "--camera-size",
        "160x120",
    ]
    with background(tmp_path_factory.mktemp("graph"), "up", *flags) as running, Probe("/arm") as probe:
        probe.connect()
        probe.hardware_type, probe.running = request.param, running
        yield probe


@pytest.fixture
def arm(graph):
    """Enabled, and at home."""
    assert graph.call("follower/enable", True).success
    assert graph.call("follower/home").success
    graph.cycles(3)
    graph.diagnostics.clear()
    return graph


def test_starting_moves_nothing_and_goals_wait_for_enable(graph):
    graph.cycles(50)
    start = graph.position
    assert np.abs(start - RESTS[graph.hardware_type]).max() < 0.15
    graph.command(HOME)
    wait_for(lambda: graph.said("refused. The arm is not enabled"))
    graph.cycles(30)
    assert np.abs(graph.position - start).max() < 0.02
    assert not graph.applied
    assert (graph.status["torque"], graph.status["backend"]) == (False, graph.hardware_type)


def test_enable_holds_the_pose_and_then_ramps_to_the_first_command(graph):
    start = graph.position
    assert graph.call("follower/enable", True).success
    graph.cycles(20)
    assert np.abs(graph.position - start).max() < 0.03
    graph.command(start + np.array([0.5, 0, 0, 0, 0, 0]))
    wait_for(lambda: graph.goal[0] > start[0] + 0.49)
    moving = [goal for goal in graph.applied.copy() if 0.02 < goal.position[0] - start[0] < 0.44]
    speed = (moving[-1].position[0] - moving[0].position[0]) / (seconds(moving[-1]) - seconds(moving[0]))
    assert speed < 1.3


def test_states_are_named_radians_on_encoder_ticks_with_rising_stamps(arm):
    states = list(arm.states)[-100:]
    assert all(tuple(state.name) == JOINTS and len(state.velocity) == 6 for state in states)
    ticks = DEFAULT_CALIBRATION.to_ticks([state.position for state in states])
    assert np.abs(ticks - np.rint(ticks)).max() < 1e-6
    stamps = [seconds(state) for state in states]
    assert np.all(np.diff(stamps) > 0) and abs(stamps[-1] - time.time()) < 30
    assert np.abs(arm.position - HOME).max() < 0.1


def test_named_goals_are_matched_by_name_and_bare_ones_by_order(arm):
    goal = HOME + np.array([0.3, 0.2, -0.25, -0.3, 0.4, 0.35])
    arm.command(goal[::-1], names=JOINTS[::-1])
    arm.reaches(goal)
    assert arm.goal == pytest.approx(goal)
    arm.command([-0.1], names=["wrist_roll"])
    goal[4] = -0.1
    wait_for(lambda: np.allclose(arm.goal, goal))
    arm.command_bare(HOME)
    arm.reaches(HOME)


def test_a_flood_of_commands_buys_neither_more_writes_nor_more_speed(arm):
    arm.applied.clear()
    for pan in np.linspace(0, 1.5, 150):
        arm.command([pan], names=["shoulder_pan"])
    wait_for(lambda: arm.applied and arm.goal[0] == pytest.approx(1.5))
    moving = [goal for goal in arm.applied.copy() if 0 < goal.position[0] < 1.5]
    took = seconds(moving[-1]) - seconds(moving[0])
    assert moving[-1].position[0] - moving[0].position[0] <= 6 * (took + 0.02)
    assert len(moving) <= 100 * took + 3


def test_a_goal_a_little_past_the_limits_is_clamped(arm):
    arm.command([LOWER[5] - 0.3, UPPER[3] + 0.2], names=["gripper", "wrist_flex"])
    wait_for(lambda: np.allclose(arm.goal[[5, 3]], [LOWER[5], UPPER[3]]))


def test_bad_goals_are_refused_with_the_reason(arm):
    held = arm.goal
    for send, reason in (
        (lambda: arm.command([np.nan] * 6), "NaN"),
        (lambda: arm.command_bare([0.1] * 5), "5 values"),
        (lambda: arm.command([0.1], names=["elbow"]), "unknown joint 'elbow'"),
        (lambda: arm.command(HOME + 0.2, stamp=time.time() - 5), "stale"),
        (lambda: arm.command(np.degrees(HOME)), "looks like degrees"),
    ):
        send()
        wait_for(lambda reason=reason: arm.said(reason), reason)
    assert np.array_equal(arm.goal, held)


def test_stop_freezes_a_moving_arm_and_latches_until_enable(arm):
    arm.command([1.8], names=["shoulder_pan"])
    wait_for(lambda: arm.position[0] > 0.1)
    assert arm.call("follower/stop").success
    arm.cycles(30)
    frozen = arm.position
    arm.command(HOME)
    assert not arm.call("follower/home").success
    assert not arm.call("follower/rest").success
    arm.cycles(30)
    assert np.abs(arm.position - frozen).max() < 0.01 and frozen[0] < 1.7
    assert arm.call("follower/enable", True).success
    arm.cycles(20)
    assert np.abs(arm.position - frozen).max() < 0.01
    arm.command(HOME)
    arm.reaches(HOME)


def test_a_trajectory_is_followed_through_its_points_while_the_gripper_is_commanded(arm):
    via, end = HOME[:5] + np.array([0.2, 0.1, -0.1, 0, 0]), HOME[:5] + np.array([0.1, 0, 0, -0.2, 0.2])
    arm.applied.clear()
    arm.publish(ARM_TOPIC, trajectory((0.4, via), (0.7, end)))
    wait_for(lambda: arm.goal[0] > 0.02)
    arm.command([0.6], names=["gripper"])
    wait_for(lambda: np.allclose(arm.goal, [*end, 0.6]))
    arm.reaches([*end, 0.6])
    outward = [goal for goal in arm.applied.copy() if goal.position[0] > 0 and goal.position[4] == HOME[4]]
    pans, lifts = np.array([goal.position[:2] for goal in outward]).T
    assert lifts - HOME[1] == pytest.approx(pans / 2) and pans[-1] > 0.14
    assert pans[-1] - pans[0] <= 0.5 * (seconds(outward[-1]) - seconds(outward[0]) + 0.11)
    arm.publish("follower/trajectory_controller/joint_trajectory", trajectory((0.1, HOME), names=JOINTS))
    wait_for(lambda: np.allclose(arm.goal, HOME))
    arm.publish(ARM_TOPIC, trajectory((1, np.degrees(via))))
    wait_for(lambda: arm.said("looks like degrees"))


def test_a_command_an_empty_trajectory_and_stop_each_end_a_trajectory(arm):
    from std_msgs.msg import Float64MultiArray

    def stop():
        assert arm.call("follower/stop").success and arm.call("follower/enable", True).success

    def is_held():
        arm.cycles(15)
        return np.ptp([goal.position[0] for goal in list(arm.applied)[-12:]]) == 0

    for end in (
        lambda: arm.publish("follower/arm_forward_controller/commands", Float64MultiArray(data=HOME[:5])),
        lambda: arm.publish(ARM_TOPIC, trajectory(names=[])),
        stop,
    ):
        start = arm.goal[0]
        arm.publish(ARM_TOPIC, trajectory((30, [1.8]), names=PAN))
        wait_for(lambda start=start: arm.goal[0] > start + 0.005)
        end()
        wait_for(is_held)
        assert arm.goal[0] < 1.5


@pytest.fixture(scope="module")
def actions(graph):
    return Actions(graph)


def test_actions_move_the_arm_and_the_gripper_side_by_side(actions, arm):
    end = HOME[:5] + 0.2
    moving, gripping = actions.follow(trajectory((0.8, end))), actions.grip(0.9)
    status, result = ending(moving)
    assert (status, result.error_code) == (SUCCEEDED, 0) and np.abs(arm.position[:5] - end).max() < 0.1
    last = actions.feedback[-1]
    assert np.subtract(last.desired.positions, last.actual.positions) == pytest.approx(last.error.positions)
    status, result = ending(gripping)
    assert (status, result.reached_goal, result.stalled) == (SUCCEEDED, True, False)
    assert result.state.position[0] == pytest.approx(0.9, abs=0.05)


def test_actions_are_preempted_cancelled_aborted_and_rejected(actions, arm):
    slow = trajectory((30, [1.5]), names=PAN)
    first, second = actions.follow(slow), actions.follow(slow)
    status, result = ending(first)
    assert (status, result.error_code) == (ABORTED, result.INVALID_GOAL)
    assert not actions.follow(trajectory((1, [0.1]), names=["elbow"])).accepted
    wait_for(lambda: arm.said("unknown joint 'elbow'"))
    second.cancel_goal_async()
    assert ending(second)[0] == CANCELED

    tight = needs("control_msgs.msg").JointTolerance(name=PAN[0], position=0.02)
    status, result = ending(actions.follow(trajectory((0.5, [-1.5]), names=PAN), path_tolerance=[tight]))
    assert (status, result.error_code) == (ABORTED, result.PATH_TOLERANCE_VIOLATED) and arm.goal[0] > -1

    stopped = actions.follow(slow)
    assert arm.call("follower/stop").success
    status, result = ending(stopped)
    assert status == ABORTED and "stopped" in result.error_string
    assert not actions.follow(slow).accepted and not actions.grip(0.5).accepted


def test_an_episode_hears_a_trajectory_or_a_goal_as_another_sender(arm):
    from simreal_ros.nodes.commands import CommandSender

    sender = CommandSender(SimpleNamespace(node=arm.node, name=str))
    sender.listen()
    assert not sender.heard_another()
    wait_for(lambda: arm.publish(ARM_TOPIC, trajectory((0.1, HOME[:5]))) or sender.heard_another())
    if importlib.util.find_spec("control_msgs"):
        arm.cycles(10)
        sender.listen()
        actions = Actions(arm)
        wait_for(lambda: actions.grip(0.3).accepted and sender.heard_another())


def test_the_description_is_latched(graph):
    from std_msgs.msg import String

    heard = graph.collect(String, "robot_description", LATCHED)
    (description,) = wait_for(lambda: heard)
    assert {joint.get("name") for joint in ElementTree.fromstring(description.data).iter("joint")} > {*JOINTS}


def test_transforms_place_the_gripper_and_both_cameras(graph):
    position, transforms = hear_transforms(graph)
    tip, _ = gripper_pose(position)
    assert pose_in_base(transforms, "gripper_frame_link")[0] == pytest.approx(tip, abs=1e-6)
    if gl_problem():
        return
    eye, rotation = pose_in_base(transforms, "top_camera_optical_frame")
    sight = np.subtract(TOP_CAMERA_TARGET, eye)
    assert eye == pytest.approx(TOP_CAMERA_POSITION) and rotation[2, 1] < 0
    assert rotation[:, 2] == pytest.approx(sight / np.linalg.norm(sight))
    eye, rotation = pose_in_base(transforms, "wrist_camera_optical_frame")
    assert rotation[:, 2] @ (tip - eye) > 0.9 * np.linalg.norm(tip - eye)


def test_stop_cuts_a_slow_move_short(arm):
    resting = arm.send("follower/rest")
    arm.hears(mode="resting")
    assert arm.call("follower/stop").success
    wait_for(resting.done)
    assert not resting.result().success
    arm.hears(mode="stopped", torque=True)


def test_rest_releases_torque_only_in_the_rest_pose(arm):
    assert arm.call("follower/rest").success
    arm.hears(torque=False)
    arrived = arm.position
    arm.cycles(40)
    assert np.abs(arrived - RESTS[arm.hardware_type]).max() < 0.15
    assert np.abs(arm.position - arrived).max() < 0.1


def test_diagnostics_give_each_joints_load(graph):
    def loads():
        entries = [entry for array in graph.diagnostics.copy() for entry in array.status]
        return {entry.name for entry in entries if any(pair.key == "load" for pair in entry.values)}

    assert wait_for(loads) == {f"follower: {joint}" for joint in JOINTS}


def test_a_second_arm_on_the_same_topics_is_refused(graph):
    assert "already runs" in simreal("up", "--namespace", "arm", "--policy", "sweep", expect=2).stderr


def test_both_cameras_publish_raw_compressed_and_info(graph):
    from sensor_msgs.msg import CameraInfo, CompressedImage, Image

    if problem := gl_problem():
        pytest.skip(problem)
    pictures = []
    for camera in ("static_camera", "follower"):
        raw, jpeg, info = (
            graph.collect(kind, f"{camera}/{topic}", keep=1)
            for kind, topic in (
                (Image, "image_raw"),
                (CompressedImage, "image_raw/compressed"),
                (CameraInfo, "camera_info"),
            )
        )
        wait_for(lambda received=(raw, jpeg, info): all(received), camera)
        assert (raw[0].width, raw[0].height, raw[0].encoding) == (160, 120, "rgb8")
        assert bytes(jpeg[0].data[:2]) == b"\xff\xd8" and info[0].width == 160
        pictures.append(np.frombuffer(raw[0].data, np.uint8).astype(int))
    assert pictures[0].std() > 5 and np.abs(pictures[0] - pictures[1]).mean() > 5


def test_ctrl_c_ends_everything(graph):
    graph.running.press_ctrl_c()
    assert graph.running.finish() == 130
