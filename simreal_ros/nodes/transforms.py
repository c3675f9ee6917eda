"""An arm's ``tf`` and ``tf_static``. Importing this needs ``tf2_msgs``."""

import logging
from collections.abc import Sequence
from pathlib import Path

from geometry_msgs.msg import TransformStamped
from tf2_msgs.msg import TFMessage

from simreal_ros.arm import links
from simreal_ros.arm.cameras import CameraConfig
from simreal_ros.arm.frames import GRIPPER_FRAME, Frame, joint_frames
from simreal_ros.arm.joints import JointVector
from simreal_ros.nodes import topics
from simreal_ros.nodes.arms import Arm
from simreal_ros.nodes.base import GraphNode
from simreal_ros.nodes.conversions import to_time

logger = logging.getLogger(__name__)


class TransformPublisher:
    """Publishes the links with each state, and only while they have a subscriber."""

    def __init__(self, node: GraphNode, arm: Arm, cameras: Sequence[CameraConfig]) -> None:
        self._frames = joint_frames(arm.geometry)
        self._message = _message(self._frames)
        self._moving = node.create_publisher(TFMessage, topics.TF, topics.RELIABLE)
        fixed = _message([GRIPPER_FRAME, *_camera_frames(node, arm, cameras)])
        node.create_publisher(TFMessage, topics.TF_STATIC, topics.LATCHED).publish(fixed)
        self._sent = 0, 0

    def publish(self, stamp_ns: int, position: JointVector) -> None:
        readers = self._moving.get_subscription_count()
        # Lockstep repeats a state, and tf2 warns of each repeat. Only a new reader needs one.
        if readers and (stamp_ns, readers) != self._sent:
            stamp = to_time(stamp_ns)
            for transform, frame, angle in zip(
                self._message.transforms, self._frames, position.tolist(), strict=True
            ):
                transform.header.stamp, turn = stamp, transform.transform.rotation
                turn.w, turn.x, turn.y, turn.z = links.turned_about_z(frame.quaternion, angle)
            self._moving.publish(self._message)
        self._sent = stamp_ns, readers


def _message(frames: Sequence[Frame]) -> TFMessage:
    transforms = []
    for frame in frames:
        transform = TransformStamped(child_frame_id=frame.name)
        transform.header.frame_id = frame.parent
        at, turn = transform.transform.translation, transform.transform.rotation
        at.x, at.y, at.z, turn.w, turn.x, turn.y, turn.z = map(float, (*frame.position, *frame.quaternion))
        transforms.append(transform)
    return TFMessage(transforms=transforms)


def _camera_frames(node: GraphNode, arm: Arm, cameras: Sequence[CameraConfig]) -> list[Frame]:
    names, bench = [camera.name for camera in cameras], node.option("bench")
    if not (names or bench):
        return []
    # These load MuJoCo and OpenCV, which a driver without cameras does not need.
    from simreal_ros.emulator.views import add_views
    from simreal_ros.twin.model import build_spec
    from simreal_ros.vision.bench_file import read_bench_file
    from simreal_ros.vision.frames import calibrated_frames, rendered_frames

    placed = read_bench_file(Path(bench).expanduser()).cameras if bench else {}
    if arm.bridge is not None:
        return rendered_frames(arm.bridge.world.model, dict.fromkeys([*names, *placed]))
    if node.option("hardware_type") == "emulated":
        add_views(spec := build_spec(), cameras)
        return rendered_frames(spec.compile(), names)
    if unplaced := [name for name in names if name not in placed]:
        logger.info("tf has no frame for these cameras, which no bench places: %s.", ", ".join(unplaced))
    return calibrated_frames(placed)
