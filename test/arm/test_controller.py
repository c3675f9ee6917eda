"""The controller over the twin, in simulated time. test/servo has the same through the serial path."""

import numpy as np
import pytest

from simreal_ros.arm.controller import Controller
from simreal_ros.arm.envelope import Refusal
from simreal_ros.arm.joints import FOLDED, HOME, JOINTS
from simreal_ros.arm.kinematics import clearance
from simreal_ros.arm.mode import Mode
from simreal_ros.arm.profile import ArmProfile
from simreal_ros.twin.file import load_twin
from simreal_ros.twin.simulation import Simulation

RESTS = ArmProfile(rest=dict(zip(JOINTS, FOLDED.tolist(), strict=True)))
REACHING = np.array([0.4, 0.3, -0.2, 0.2, 0.0, 0.5])


def start(pose=HOME, profile=RESTS):
    twin = Simulation(load_twin("default"))
    twin.restart(pose)
    controller = Controller(twin, profile=profile)
    controller.enable()

    def run(seconds):
        positions = []
        for _ in range(round(seconds * 100)):
            controller.cycle(0.01)
            twin.advance(0.01)
            positions.append(controller.state.position)
        return np.array(positions)

    return twin, controller, run


def test_stopping_and_enabling_again_and_again_does_not_let_the_arm_sink():
    _, controller, run = start(REACHING)
    held = run(1)[-1]
    for _ in range(5):
        controller.stop()
        run(0.5)
        controller.enable()
        assert np.abs(run(0.5) - held).max() < 0.005


def test_a_stop_in_mid_move_ends_near_where_it_was_called():
    _, controller, run = start()
    controller.command([1.8], names=["shoulder_pan"])
    measured = run(0.6)[-1]
    controller.stop()
    assert abs(run(1)[-1][0] - measured[0]) < 0.06
    with pytest.raises(Refusal, match="until it is enabled"):
        controller.command(HOME)


@pytest.mark.parametrize("pose", [REACHING, [1.2, 0.6, -0.3, 0.5, 1.5, 1.0], [0, -1.2, -1.0, 0, 0, 0]])
def test_rest_is_slow_keeps_off_the_table_and_lets_go_only_on_arrival(pose):
    twin, controller, run = start(np.array(pose, float))
    controller.rest()
    path = []
    while controller.mode is Mode.RESTING:
        assert twin.torque_on
        path.extend(run(0.01))
    assert controller.mode is Mode.OFF and not twin.torque_on
    assert np.abs(path[-1] - FOLDED)[:5].max() < 0.12
    assert np.abs(np.diff(path[::10], axis=0))[:, :5].max() / 0.1 < 1.2
    assert min(clearance(pose)[0] for pose in path) > min(clearance(path[0])[0], 0) - 0.01


@pytest.mark.parametrize("pose", [[0, 0.76, 1.56, -1.8, 0, 0.3], [-1.14, 0.58, 1.67, -1.69, 0.66, 1.9]])
def test_home_goes_around_the_table_where_the_straight_way_goes_through(pose):
    assert min(clearance(between)[0] for between in np.linspace(pose, HOME, 50)) < -0.008
    twin, controller, _ = start(np.array(pose))
    controller.home()
    heights = []
    while controller.mode is Mode.HOMING:
        heights.append(clearance(controller.cycle(0.01))[0])
        twin.advance(0.01)
    assert controller.mode is Mode.ACTIVE and min(heights) > min(heights[0], 0.02) - 0.004


@pytest.mark.parametrize("limp_seconds", [1, 2, 5])
def test_an_arm_that_fell_on_its_fingers_lifts_them_and_gets_home(limp_seconds):
    twin, controller, run = start()
    controller.disable()
    assert clearance(run(limp_seconds)[-1])[0] < 0.001
    controller.enable()
    controller.home()
    run(4)
    assert controller.mode is Mode.ACTIVE and np.abs(twin.read().position - HOME).max() < 0.1


def test_with_no_rest_pose_the_arm_is_not_dropped():
    twin, controller, run = start(profile=ArmProfile())
    with pytest.raises(Refusal, match="Hold it in your hand"):
        controller.rest()
    assert twin.torque_on and np.abs(run(1) - HOME).max() < 0.1


def test_a_rest_pose_that_cannot_be_reached_keeps_torque_on():
    through_the_table = ArmProfile(rest=dict(zip(JOINTS, [0, 1.2, 0.3, 0.5, 0, 0], strict=True)))
    twin, controller, run = start(profile=through_the_table)
    controller.rest()
    run(8)
    assert controller.mode is Mode.STOPPED and twin.torque_on
    assert "in the way" in controller.reason


def test_a_move_to_a_folded_pose_is_slow_and_clear_of_the_table():
    _, controller, run = start(REACHING)
    controller.move_to(np.add(FOLDED, [0, -0.1, 0.1, -0.2, 0, 0]))  # Past two limits.
    path = run(8)
    assert controller.mode is Mode.ACTIVE
    assert path[-1, 1:3] == pytest.approx(
        [controller.envelope.lower[1], controller.envelope.upper[2]], abs=0.05
    )
    assert np.abs(path[10:] - path[:-10])[:, :5].max() / 0.1 < 1.1
    assert min(clearance(pose)[0] for pose in path) > 0


def test_a_move_can_be_stopped_and_a_bad_pose_moves_nothing():
    _, controller, run = start()
    for pose, words in (([0, 1.7, 0, 0, 0, 0], "floor"), ([0, -100, 90, 0, 0, 0], "degrees"), ([0], "six")):
        with pytest.raises(Refusal, match=words):
            controller.move_to(pose)
    assert np.abs(run(0.5)[-1] - HOME).max() < 0.03
    controller.move_to(FOLDED)
    stopped_at = run(0.8)[-1]
    controller.stop()
    with pytest.raises(Refusal, match="stopped"):
        controller.move_to(FOLDED)
    assert np.abs(run(2)[-1] - stopped_at).max() < 0.08 < np.abs(stopped_at - FOLDED).max()
