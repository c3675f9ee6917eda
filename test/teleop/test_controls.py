import numpy as np
import pytest

from simreal_ros.arm.calibration import DEFAULT_CALIBRATION
from simreal_ros.arm.envelope import Envelope
from simreal_ros.arm.joints import FOLDED, GRIPPER, HOME
from simreal_ros.arm.kinematics import gripper_pose
from simreal_ros.arm.motion import PEAK_SPEED
from simreal_ros.policies.protocol import Observation
from simreal_ros.teleop.controls import KEY_SPEED, MAX_LEAD_RAD, KeyboardControls, LeaderControls
from support.datasets import FOLLOWER, LEADER, motion


def follow(leader_at, ticks, leader=None):
    """The goals for an arm that starts folded, and whether the controls were ready at each."""
    now = 0.0
    controls = LeaderControls(lambda: leader_at(now), FOLLOWER, leader, rate=30)
    goals, ready = [FOLDED], []
    for now in np.arange(ticks) / 30:
        goals.append(controls.act(Observation(time=now, position=goals[-1])))
        ready.append(controls.ready)
    return np.array(goals), ready


def test_the_follower_ramps_to_the_leader_holds_while_it_is_lost_and_ramps_again():
    other = HOME + 0.7
    goals, ready = follow(
        lambda time: HOME if time < 4 else None if time < 5 else other * [1, 1, 1, 0, 1, 1], 300
    )
    assert np.all(np.abs(np.diff(goals, axis=0)) * 30 <= PEAK_SPEED * 1.01)
    np.testing.assert_allclose(goals[110:151], np.tile(HOME, (41, 1)))
    assert [ready[tick] for tick in (10, 110, 130, 160, 299)] == [False, True, False, False, True]


def test_a_leader_that_keeps_moving_is_caught():
    def leader(time):
        return motion([3 * time])[0]

    goals, ready = follow(leader, 200)
    assert ready[-1]
    np.testing.assert_allclose(goals[-1], leader(199 / 30))


def test_the_whole_trigger_opens_the_whole_jaw_and_no_goal_is_refused():
    pose = np.array([3, -3, 3, -3, 3.1, LEADER.limits[1][GRIPPER]])
    goal = follow(lambda _: pose, 300, LEADER)[0][-1]
    assert goal[GRIPPER] == pytest.approx(FOLLOWER.limits[1][GRIPPER])
    Envelope(FOLLOWER).admit(goal, previous=goal)


def typed(keys, *, stuck=False):
    controls, goals = KeyboardControls(DEFAULT_CALIBRATION, rate=30), [HOME]
    for key in [*keys, *[""] * 30]:
        controls.press(key)
        goals.append(controls.act(Observation(time=0, position=HOME if stuck else goals[-1])))
    assert np.all(np.abs(np.diff(goals, axis=0)) * 30 <= KEY_SPEED * 1.001)
    return goals[-1]


@pytest.mark.parametrize(
    ("key", "axis", "sign"),
    [("up", 0, 1), ("down", 0, -1), ("left", 1, 1), ("right", 1, -1), ("i", 2, 1), ("k", 2, -1)],
)
def test_a_key_moves_the_gripper_straight_along_its_axis(key, axis, sign):
    (start, before), (end, after) = gripper_pose(HOME), gripper_pose(typed([key] * 6))
    np.testing.assert_allclose(end - start, 0.03 * sign * np.eye(3)[axis], atol=5e-4)
    assert after[2, 0] == pytest.approx(before[2, 0], abs=0.03)


def test_joint_keys_turn_one_joint_within_its_limits():
    np.testing.assert_allclose(
        np.degrees(typed(["3", "+", "+", "tab", "-"]) - HOME), [0, 0, 3.5, 0, 0, 0], atol=1e-9
    )
    assert typed("p" * 50)[GRIPPER] == pytest.approx(DEFAULT_CALIBRATION.limits[0][GRIPPER])


def test_a_key_held_against_an_obstacle_stores_up_no_motion():
    assert 0.2 < np.abs(typed(["k"] * 200, stuck=True) - HOME).max() <= MAX_LEAD_RAD
