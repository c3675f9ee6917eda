import numpy as np
import pytest

from simreal_ros.arm.joints import HOME
from support import wait_for

pytest.importorskip("rclpy", reason="needs ROS 2, sourced or from the ros extra")

from simreal_ros.nodes.base import GraphNode, ros_context, spinning
from simreal_ros.nodes.calls import ServiceCaller
from simreal_ros.nodes.conversions import joint_message
from simreal_ros.nodes.images import CameraPublisher
from simreal_ros.nodes.inbox import Received
from simreal_ros.nodes.subscriptions import SensorSubscriptions, Snapshot


def test_ticks_that_meet_one_sample_are_shown_one_frame():
    with ros_context():
        node = GraphNode("senses_test")
        subscriptions, camera = SensorSubscriptions(ServiceCaller(node, "/")), CameraPublisher(node, "top")
        subscriptions.watch("top")

        def film(stamp):
            camera.publish(stamp, np.full((4, 4, 3), stamp, np.uint8))
            wait_for(lambda: (frame := subscriptions.frame("top")) and frame.stamp == stamp)

        def tick(stamp, before=None):
            return Snapshot(subscriptions, Received(joint_message(stamp, HOME)), 0.0, node.now_ns, before)

        with spinning(node):
            wait_for(lambda: camera.wanted)
            film(10)
            first = tick(30)
            assert first.image("top").max() == 10
            film(20)
            again = tick(30, first)
            assert again.frame_stamps == {"top": 10} and again.image("top").max() == 10
            assert tick(31, again).image("top").max() == 20
        node.destroy_node()
