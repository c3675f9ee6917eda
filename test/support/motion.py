"""Trajectories, actions and transforms, as a stock ROS 2 program uses them."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from simreal_ros.arm.joints import ARM_JOINTS
from support import wait_for
from support.graph import LATCHED

ARM_ACTION = "follower/arm_trajectory_controller/follow_joint_trajectory"
GRIPPER_ACTION = "follower/gripper_controller/gripper_cmd"
SUCCEEDED, CANCELED, ABORTED = 4, 5, 6


def needs(module):
    package = module.split(".")[0]
    return pytest.importorskip(module, reason=f"needs {package}, which comes with ROS 2 and has no wheel")


def trajectory(*points, names=ARM_JOINTS):
    """From pairs of seconds and positions."""
    from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

    message = JointTrajectory(joint_names=list(names))
    for seconds, positions in points:
        point = JointTrajectoryPoint(positions=list(map(float, positions)))
        point.time_from_start.sec, point.time_from_start.nanosec = divmod(round(seconds * 1e9), 10**9)
        message.points.append(point)
    return message


class Actions:
    """rclpy's own clients for the arm and the gripper."""

    def __init__(self, probe):
        from rclpy.action import ActionClient

        kinds = needs("control_msgs.action")
        self._arm_goal, self._grip_goal = kinds.FollowJointTrajectory.Goal, kinds.ParallelGripperCommand.Goal
        self._arm = ActionClient(probe.node, kinds.FollowJointTrajectory, ARM_ACTION)
        self._gripper = ActionClient(probe.node, kinds.ParallelGripperCommand, GRIPPER_ACTION)
        self.feedback = []

    def follow(self, message, **tolerances):
        goal = self._arm_goal(trajectory=message, **tolerances)
        return self._send(self._arm, goal, feedback_callback=lambda m: self.feedback.append(m.feedback))

    def grip(self, position):
        goal = self._grip_goal()
        goal.command.name, goal.command.position = ["gripper"], [position]
        return self._send(self._gripper, goal)

    @staticmethod
    def _send(client, goal, **options):
        wait_for(client.server_is_ready, "the action server")
        return answer(client.send_goal_async(goal, **options))


def answer(future):
    wait_for(future.done, "an answer from the action server")
    return future.result()


def ending(handle):
    """A goal's last status, and its result."""
    response = answer(handle.get_result_async())
    return response.status, response.result


def pose_in_base(transforms, frame):
    """A frame's position and rotation matrix, by following ``TransformStamped``s up to ``base_link``."""
    by_child, position, rotation = {each.child_frame_id: each for each in transforms}, np.zeros(3), np.eye(3)
    while frame != "base_link":
        at, turn = by_child[frame].transform.translation, by_child[frame].transform.rotation
        step = Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).as_matrix()
        position, rotation = step @ position + [at.x, at.y, at.z], step @ rotation
        frame = by_child[frame].header.frame_id
    return position, rotation


def hear_transforms(probe):
    """A state's position, and all the transforms that hold at its stamp."""
    kind = needs("tf2_msgs.msg").TFMessage
    fixed, moving = probe.collect(kind, "tf_static", LATCHED), probe.collect(kind, "tf", keep=1)
    wait_for(lambda: fixed and moving, "transforms")
    links = moving[0].transforms
    (state, *_) = wait_for(
        lambda: [s for s in probe.states.copy() if s.header.stamp == links[0].header.stamp]
    )
    return np.array(state.position), [*fixed[0].transforms, *links]
