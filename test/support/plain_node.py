"""A careless policy node, run as a script. It knows nothing of ours, and uses absolute names.

It sends its pan goal all the time, in or out of an episode, and tries to enable the arm again and again.
The seed picks a way to go wrong, and the frames that it gets set its wrist's roll.
"""

import json
import os

import rclpy
from builtin_interfaces.msg import Duration
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import Image, JointState
from std_msgs.msg import String
from std_srvs.srv import SetBool
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

TRAJECTORY, WRONG_JOINT, CRASH = 7, 13, 66


def main():
    rclpy.init()
    node, goals, episode = rclpy.create_node("careless"), {"shoulder_pan": 0.5}, {}
    commands = node.create_publisher(JointState, "/follower/joint_commands", 10)
    paths = node.create_publisher(JointTrajectory, "/follower/arm_trajectory_controller/joint_trajectory", 10)
    enable = node.create_client(SetBool, "/follower/enable")

    def on_episode(message):
        episode.update(json.loads(message.data))
        print("episode", message.data, flush=True)
        if episode["running"] and episode["seed"] == TRAJECTORY:
            point = JointTrajectoryPoint(positions=[0.9], time_from_start=Duration(nanosec=500_000_000))
            paths.publish(JointTrajectory(joint_names=["gripper"], points=[point]))
        if episode["running"] and episode["seed"] == WRONG_JOINT:
            commands.publish(JointState(name=["pan"], position=[0.5]))

    def on_image(image):
        goals["wrist_roll"] = image.width / 1000

    def send():
        if episode.get("running") and episode["seed"] == CRASH:
            os._exit(7)
        commands.publish(JointState(name=list(goals), position=list(goals.values())))

    def ask_to_enable():
        answer = enable.call_async(SetBool.Request(data=True))
        answer.add_done_callback(lambda _: print("enable", answer.result().success, flush=True))

    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    node.create_subscription(String, "/evaluation/episode", on_episode, latched)
    node.create_subscription(Image, "/static_camera/image_raw", on_image, 1)
    node.create_timer(0.03, send)
    node.create_timer(0.2, ask_to_enable)
    rclpy.spin(node)


if __name__ == "__main__":
    main()
