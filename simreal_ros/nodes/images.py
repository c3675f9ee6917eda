"""One camera's three topics, whether its frames are rendered or captured."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header

from simreal_ros.arm.frames import optical_frame
from simreal_ros.arm.joints import FloatArray
from simreal_ros.episodes.bags.messages import camera_topic
from simreal_ros.nodes import topics
from simreal_ros.nodes.base import GraphNode
from simreal_ros.nodes.conversions import byte_array, to_time
from simreal_ros.vision.images import encode_image


class CameraPublisher:
    """Does no work for a topic that nobody reads."""

    def __init__(self, node: GraphNode, camera: str) -> None:
        topic = camera_topic(camera)
        self._frame = optical_frame(camera)
        self._raw = node.create_publisher(Image, topic, topics.FRAMES)
        self._jpeg = node.create_publisher(CompressedImage, f"{topic}/compressed", topics.RELIABLE)
        self._info = node.create_publisher(CameraInfo, topics.camera_info(topic), topics.FRAMES)

    @property
    def wanted(self) -> bool:
        return any(publisher.get_subscription_count() for publisher in (self._raw, self._jpeg, self._info))

    def publish(
        self,
        stamp_ns: int,
        rgb: NDArray[np.uint8],
        matrix: FloatArray | None = None,
        distortion: Sequence[float] = (),
    ) -> None:
        """Without a camera ``matrix``, ``camera_info`` is all zeros, which ROS reads as uncalibrated.

        ``distortion`` has a pinhole's five coefficients, or a fisheye's four.
        """
        header = Header(stamp=to_time(stamp_ns), frame_id=self._frame)
        height, width = rgb.shape[:2]
        if self._raw.get_subscription_count():
            data = byte_array(rgb.tobytes())
            self._raw.publish(
                Image(header=header, height=height, width=width, encoding="rgb8", step=3 * width, data=data)
            )
        if self._jpeg.get_subscription_count():
            data = byte_array(encode_image(rgb))
            self._jpeg.publish(CompressedImage(header=header, format="rgb8; jpeg compressed bgr8", data=data))
        if self._info.get_subscription_count():
            info = CameraInfo(header=header, height=height, width=width)
            if matrix is not None:
                info.distortion_model = "equidistant" if len(distortion) == 4 else "plumb_bob"
                info.d = [float(term) for term in distortion]
                info.k, info.r = matrix.ravel(), np.eye(3).ravel()
                info.p = np.hstack([matrix, np.zeros((3, 1))]).ravel()
            self._info.publish(info)
