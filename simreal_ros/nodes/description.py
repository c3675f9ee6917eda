"""What other programs need to place an arm in space and time: its URDF, its transforms and its clock."""

import importlib.util
from collections.abc import Sequence

from rosgraph_msgs.msg import Clock
from std_msgs.msg import String

from simreal_ros.arm.cameras import CameraConfig
from simreal_ros.arm.envelope import Envelope
from simreal_ros.arm.joints import JointVector
from simreal_ros.arm.urdf import urdf
from simreal_ros.nodes import topics
from simreal_ros.nodes.arms import Arm
from simreal_ros.nodes.base import GraphNode
from simreal_ros.nodes.conversions import to_time


class DescriptionPublisher:
    def __init__(
        self, node: GraphNode, arm: Arm, envelope: Envelope, cameras: Sequence[CameraConfig]
    ) -> None:
        description = String(data=urdf(arm.geometry, envelope.lower, envelope.upper))
        node.create_publisher(String, topics.DESCRIPTION, topics.LATCHED).publish(description)
        lockstep = arm.bridge is not None and arm.bridge.lockstep
        self._clock = node.create_publisher(Clock, topics.CLOCK, topics.RELIABLE) if lockstep else None
        self._transforms = None
        if node.option("publish_tf") and importlib.util.find_spec("tf2_msgs"):  # It has no wheel.
            from simreal_ros.nodes.transforms import TransformPublisher

            self._transforms = TransformPublisher(node, arm, cameras)

    def publish(self, stamp_ns: int, position: JointVector) -> None:
        """Call this for each state."""
        if self._clock is not None:
            self._clock.publish(Clock(clock=to_time(stamp_ns)))
        if self._transforms is not None:
            self._transforms.publish(stamp_ns, position)
