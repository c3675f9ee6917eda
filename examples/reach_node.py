"""A policy as a plain ROS 2 node, which imports nothing of simreal_ros. It hovers over the object.

simreal panel --task reach --policy "python3 examples/reach_node.py" --seeds 10 --out runs/node
"""

import contextlib
import json
import math

import numpy as np
import rclpy
from geometry_msgs.msg import PoseStamped
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import JointState
from std_msgs.msg import String

PAN_AXIS = 0.039  # metres ahead of base_link
RADII = [0.10, 0.16, 0.22, 0.30]
TAUGHT = {  # radians that hold the gripper 8 cm above the table, at each of those distances from the axis
    "shoulder_lift": [-0.71, -0.19, 0.39, 0.88],
    "elbow_flex": [0.72, 0.31, -0.42, -1.19],
    "wrist_flex": [1.70, 1.60, 1.74, 1.68],
}


class Reach(Node):
    def __init__(self) -> None:
        super().__init__("reach")
        self.goal: dict[str, float] = {}
        self.commands = self.create_publisher(JointState, "follower/joint_commands", 10)
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self.create_subscription(String, "evaluation/episode", self.on_episode, latched)  # optional
        self.create_subscription(PoseStamped, "scene/object_pose", self.on_object, 10)
        self.create_subscription(JointState, "follower/joint_states", self.on_state, 10)

    def on_episode(self, message: String) -> None:
        if json.loads(message.data)["running"]:  # It also has the seed and the instruction.
            self.goal = {}

    def on_object(self, message: PoseStamped) -> None:
        if not self.goal:  # Look once, before the arm hides it.
            x, y = message.pose.position.x - PAN_AXIS, message.pose.position.y
            self.goal = {joint: np.interp(math.hypot(x, y), RADII, TAUGHT[joint]) for joint in TAUGHT}
            self.goal["shoulder_pan"] = -math.atan2(y, x)

    def on_state(self, state: JointState) -> None:
        goals = [float(angle) for angle in self.goal.values()]
        self.commands.publish(JointState(header=state.header, name=list(self.goal), position=goals))


if __name__ == "__main__":
    rclpy.init()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(Reach())
