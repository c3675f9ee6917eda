import pytest
from std_msgs.msg import String

from simreal_ros.nodes.base import GraphNode, ros_context


def test_a_node_ends_cleanly_after_ctrl_c_in_the_middle_of_subscribing():
    def ctrl_c(_):
        raise KeyboardInterrupt

    with ros_context():
        node = GraphNode("interrupted")
        node.add_waitable = ctrl_c  # the last step of rclpy's create_subscription
        with pytest.raises(KeyboardInterrupt):
            node.create_subscription(String, "topic", print, 1)
        node.destroy_node()
        assert not list(node.subscriptions) and not list(node.timers)
