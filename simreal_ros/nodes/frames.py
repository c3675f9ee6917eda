"""Subscribing to raw images without losing most of them."""

from collections.abc import Callable

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

from simreal_ros.nodes import topics

_LOOK_S = 0.5


def subscribe_to_frames(node: Node, topic: str, subscribe: Callable[[QoSProfile], object]) -> None:
    """Call ``subscribe`` with a reliable quality of service, or with best effort if the camera needs that.

    A 640x480 frame overflows Fast DDS's default shared memory segment and Linux's socket buffers, and only a
    reliable reader gets the lost fragments again. But it gets nothing from a best-effort camera driver.
    """

    def is_best_effort() -> bool:
        publishers = node.get_publishers_info_by_topic(node.resolve_topic_name(topic))
        return any(each.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT for each in publishers)

    def look_again() -> None:
        if is_best_effort():
            timer.cancel()
            subscribe(topics.LATEST)

    if is_best_effort():
        subscribe(topics.LATEST)
    else:
        subscribe(topics.NEWEST_FRAME)
        timer = node.create_timer(_LOOK_S, look_again)
