"""The stock ROS 2 messages of a recording, to and from CDR bytes, without ROS."""

import functools
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from simreal_ros.arm.joints import JOINTS
from simreal_ros.errors import InputError

JOINT_STATE = "sensor_msgs/msg/JointState"
FLOAT_ARRAY = "std_msgs/msg/Float64MultiArray"
TRAJECTORY = "trajectory_msgs/msg/JointTrajectory"
POSE = "geometry_msgs/msg/PoseStamped"
IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"

CAMERA_TOPICS = {"top": "static_camera/image_raw", "wrist": "follower/image_raw"}
"""As in so101-ros-physical-ai."""
_APPLIED_COPY = "applied_commands"
_NAMED_CAMERA_TOPIC = "cameras/NAME/image_raw"

Image = NDArray[np.uint8]


def camera_topic(camera: str) -> str:
    """A camera's image topic, relative to its arm's namespace."""
    return CAMERA_TOPICS.get(camera, _NAMED_CAMERA_TOPIC.replace("NAME", camera))


def cameras_among(topics: Iterable[str], namespace: str) -> list[str]:
    """The cameras of the arm in ``namespace`` that have a raw or compressed image among absolute topics."""
    prefix = f"{namespace.rstrip('/')}/"
    ours = {t.removeprefix(prefix).removesuffix("/compressed") for t in topics if t.startswith(prefix)}
    named = re.findall(r"^cameras/([a-z][a-z0-9_]*)/image_raw$", "\n".join(sorted(ours)), re.MULTILINE)
    return [camera for camera in dict.fromkeys([*CAMERA_TOPICS, *named]) if camera_topic(camera) in ours]


@functools.cache
def typestore() -> Typestore:
    """These messages are the same in every ROS 2 release."""
    return get_typestore(Stores.ROS2_HUMBLE)


def decode(type_name: str, data: bytes) -> Any:
    return typestore().deserialize_cdr(data, type_name)


def stamp_ns(message: Any) -> int:
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def _new(type_name: str, *fields: Any) -> Any:
    return typestore().types[type_name](*fields)


def _encode(type_name: str, stamp: int, frame: str, *fields: object) -> bytes:
    time = _new("builtin_interfaces/msg/Time", *divmod(int(stamp), 10**9))
    header = _new("std_msgs/msg/Header", time, frame)
    return bytes(typestore().serialize_cdr(_new(type_name, header, *fields), type_name))


def encode_joint_state(
    stamp: int,
    position: ArrayLike,
    velocity: ArrayLike = (),
    effort: ArrayLike = (),
    names: Sequence[str] = JOINTS,
) -> bytes:
    """``stamp`` is in nanoseconds, here and below."""
    arrays = (np.ascontiguousarray(values, dtype=float) for values in (position, velocity, effort))
    return _encode(JOINT_STATE, stamp, "", list(names), *arrays)


def encode_applied_copy(goal: ArrayLike) -> bytes:
    """An applied command as a Float64MultiArray, labelled so that it is not read as one that was sent."""
    values = np.ascontiguousarray(goal, dtype=float)
    dimension = _new("std_msgs/msg/MultiArrayDimension", _APPLIED_COPY, len(values), len(values))
    layout = _new("std_msgs/msg/MultiArrayLayout", [dimension], 0)
    return bytes(typestore().serialize_cdr(_new(FLOAT_ARRAY, layout, values), FLOAT_ARRAY))


def is_applied_copy(data: bytes) -> bool:
    return data.startswith(_APPLIED_COPY.encode(), 12)  # after CDR's header and two lengths


def encode_pose(stamp: int, pose: ArrayLike, frame: str = "base_link") -> bytes:
    """``pose`` is x y z qw qx qy qz."""
    x, y, z, qw, qx, qy, qz = np.asarray(pose, dtype=float).tolist()
    point = _new("geometry_msgs/msg/Point", x, y, z)
    rotation = _new("geometry_msgs/msg/Quaternion", qx, qy, qz, qw)
    return _encode(POSE, stamp, frame, _new("geometry_msgs/msg/Pose", point, rotation))


def pose_values(message: Any) -> list[float]:
    """A decoded PoseStamped as x y z qw qx qy qz."""
    point, rotation = message.pose.position, message.pose.orientation
    return [point.x, point.y, point.z, rotation.w, rotation.x, rotation.y, rotation.z]


def encode_image(stamp: int, rgb: Image, frame: str = "") -> bytes:
    """A JPEG CompressedImage."""
    from simreal_ros.vision import images

    jpeg = np.frombuffer(images.encode_image(rgb), np.uint8)
    return _encode(COMPRESSED_IMAGE, stamp, frame, "rgb8; jpeg compressed bgr8", jpeg)


def decode_picture(data: bytes | NDArray[np.uint8]) -> Image:
    """The RGB pixels of a JPEG or PNG."""
    import cv2

    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR) if len(data) else None
    if pixels is None:
        raise InputError("an image is not a whole JPEG or PNG")
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB), dtype=np.uint8)


def image_rgb(message: Any) -> Image:
    """The pixels of a decoded Image or CompressedImage."""
    import cv2

    if not hasattr(message, "encoding"):
        return decode_picture(message.data)
    layouts = {
        "rgb8": (3, None),
        "bgr8": (3, cv2.COLOR_BGR2RGB),
        "rgba8": (4, cv2.COLOR_RGBA2RGB),
        "bgra8": (4, cv2.COLOR_BGRA2RGB),
        "mono8": (1, cv2.COLOR_GRAY2RGB),
        "yuv422": (2, cv2.COLOR_YUV2RGB_UYVY),
        "yuv422_yuy2": (2, cv2.COLOR_YUV2RGB_YUY2),
    }
    if message.encoding not in layouts:
        raise InputError(f"the image encoding {message.encoding!r} is none of {', '.join(layouts)}")
    channels, conversion = layouts[message.encoding]
    height, width = message.height, message.width
    if not 0 < width * channels <= message.step or not 0 < len(message.data) == height * message.step:
        raise InputError(f"an image's {len(message.data)} bytes do not fit its size of {width}x{height}")
    rows = message.data.reshape(height, message.step)
    pixels = rows[:, : width * channels].reshape(height, width, channels)
    return np.asarray(pixels if conversion is None else cv2.cvtColor(pixels, conversion), dtype=np.uint8)
