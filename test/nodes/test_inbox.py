import time

import pytest

from support import wait_for

pytest.importorskip("rclpy", reason="needs ROS 2, sourced or from the ros extra")

from std_msgs.msg import String

from simreal_ros.nodes import topics
from simreal_ros.nodes.base import GraphNode, ros_context, spinning
from simreal_ros.nodes.inbox import Inbox


def test_messages_wait_to_be_read_and_keep_the_time_of_their_arrival():
    with ros_context():
        node = GraphNode("inbox_test")
        every, last = (Inbox(node, String, "words", qos) for qos in (topics.LOSSLESS, topics.LATEST))
        publisher = node.create_publisher(String, "words", topics.RELIABLE)
        with spinning(node):
            wait_for(lambda: publisher.get_subscription_count() == 2)
            assert last.latest() is None
            sent = []
            for word in ("one", "two", "three"):
                sent.append(time.monotonic())
                publisher.publish(String(data=word))
                time.sleep(0.2)
            read = time.monotonic()
            taken = every.take()
            assert [received.message.data for received in taken] == ["one", "two", "three"]
            for received, earliest, latest in zip(taken, sent, [*sent[1:], read], strict=True):
                assert earliest - 0.05 < received.at < latest - 0.05
            assert every.take() == [] and every.latest() is taken[-1]
            assert [received.message.data for received in last.take()] == ["three"]
        node.destroy_node()
