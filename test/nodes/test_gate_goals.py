import numpy as np
import pytest

from simreal_ros.arm.envelope import Refusal
from simreal_ros.arm.joints import HOME
from simreal_ros.arm.trajectory import Trajectory, Waypoint
from simreal_ros.nodes.gate_goals import NodeGoals


def test_a_joint_without_a_goal_keeps_its_first_position():
    goals = NodeGoals()
    goals.set([0.8], ["gripper"])
    goals.at(0.0, HOME)
    goals.set([], [])
    assert np.array_equal(goals.at(0.1, HOME - 0.05), [*HOME[:5], 0.8])


def test_a_trajectory_runs_from_its_start_until_a_goal_for_one_of_its_joints_replaces_it():
    goals = NodeGoals()
    goals.follow(Trajectory(["shoulder_pan"], [Waypoint(2.0, [1.0])]), 1.0)
    assert [goals.at(time, HOME)[0] for time in (0.5, 1.0, 1.5)] == pytest.approx([0, 0, 0.25])
    goals.set([0.8], ["gripper"])
    assert goals.at(2.0, HOME)[[0, 5]] == pytest.approx([0.5, 0.8])
    goals.set([-0.2], ["shoulder_pan"])
    assert goals.at(2.5, HOME)[0] == -0.2


@pytest.mark.parametrize(("values", "names"), [([0.0] * 5, []), ([], ["gripper"]), ([0.0], ["jaw"])])
def test_a_malformed_command_is_refused(values, names):
    with pytest.raises(Refusal):
        NodeGoals().set(values, names)
