"""Arrays to and from rclpy's messages."""

import array
from types import SimpleNamespace

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import PoseStamped
from numpy.typing import NDArray
from sensor_msgs.msg import Image, JointState

from simreal_ros.arm.joints import JOINTS, FloatArray, JointVector
from simreal_ros.episodes.bags.messages import image_rgb
from simreal_ros.nodes.topics import BASE_FRAME


def to_time(stamp_ns: int) -> Time:
    seconds, nanoseconds = divmod(stamp_ns, 10**9)
    return Time(sec=seconds, nanosec=nanoseconds)


def joint_message(
    stamp_ns: int, position: JointVector | None, velocity: JointVector | None = None
) -> JointState:
    """With no position, an empty message: in lockstep that is the command to hold."""
    message = JointState()
    message.header.stamp = to_time(stamp_ns)
    if position is not None:
        message.name = list(JOINTS)
        message.position = array.array("d", position.tolist())
    if velocity is not None:
        message.velocity = array.array("d", velocity.tolist())
    return message


def joint_positions(message: JointState) -> JointVector | None:
    """Matched by name. None unless the message has all six."""
    named = dict(zip(message.name, message.position, strict=False))
    return np.array([named[name] for name in JOINTS]) if all(name in named for name in JOINTS) else None


def pose_message(stamp_ns: int, pose: FloatArray) -> PoseStamped:
    message = PoseStamped()
    message.header.stamp, message.header.frame_id = to_time(stamp_ns), BASE_FRAME
    at, turn = message.pose.position, message.pose.orientation
    at.x, at.y, at.z, turn.w, turn.x, turn.y, turn.z = pose.tolist()
    return message


def pose_array(message: PoseStamped) -> FloatArray:
    at, turn = message.pose.position, message.pose.orientation
    return np.array([at.x, at.y, at.z, turn.w, turn.x, turn.y, turn.z])


def byte_array(content: bytes) -> "array.array[int]":
    """rclpy takes this type as it is, and would check any other one byte by byte."""
    return array.array("B", content)


def image_array(message: Image) -> NDArray[np.uint8]:
    """RGB, from any encoding that camera drivers use."""
    fields = {name: getattr(message, name) for name in ("encoding", "height", "width", "step")}
    return image_rgb(SimpleNamespace(**fields, data=np.frombuffer(message.data, np.uint8)))
