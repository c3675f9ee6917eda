"""Shows an arm, or a pair, in the viewer. It only listens, and drops what it has no time for."""

import contextlib
import logging
import os
import time
from pathlib import Path

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image, JointState
from std_msgs.msg import String

from simreal_ros.arm.joints import FloatArray
from simreal_ros.episodes.bags.messages import camera_topic, cameras_among, decode_picture
from simreal_ros.errors import InputError
from simreal_ros.graph.plan import join_namespace
from simreal_ros.nodes import topics
from simreal_ros.nodes.base import GraphNode
from simreal_ros.nodes.conversions import image_array, joint_positions, pose_array
from simreal_ros.nodes.frames import subscribe_to_frames
from simreal_ros.nodes.inbox import Inbox
from simreal_ros.nodes.status import Status
from simreal_ros.view import check_viewer
from simreal_ros.view.pictures import as_jpeg
from simreal_ros.view.server import NICENESS, serve_viewer

logger = logging.getLogger(__name__)

RATE = 10.0
_RECENT = QoSProfile(depth=50, reliability=ReliabilityPolicy.BEST_EFFORT)
"""No publisher waits for a best-effort reader, not even in lockstep."""


class _ArmTopics:
    def __init__(self, node: GraphNode, namespace: str) -> None:
        self.namespace = namespace
        self.states = Inbox(node, JointState, join_namespace(namespace, topics.JOINT_STATES), _RECENT)
        self.goals = Inbox(node, JointState, join_namespace(namespace, topics.APPLIED_COMMANDS), _RECENT)
        self.poses = Inbox(node, PoseStamped, join_namespace(namespace, topics.OBJECT_POSE), topics.LATEST)
        self._statuses = Inbox(node, String, join_namespace(namespace, topics.STATUS), topics.LATCHED)
        self._status: Status | None = None

    def status(self) -> Status | None:
        for received in self._statuses.take():
            self._status = Status.model_validate_json(received.message.data)
        return self._status


class ViewerNode(GraphNode):
    def __init__(self) -> None:
        super().__init__("viewer")
        file, blind = self.option("file"), self.option("blind")
        check_viewer(file)
        # These load Rerun.
        from simreal_ros.view.live import LiveView
        from simreal_ros.view.stream import open_stream

        item = None
        if name := self.option("task"):
            from simreal_ros.tasks.loading import read_task  # which loads numba

            item = task.target if (task := read_task(name)).has_scene else None
        with contextlib.ExitStack() as stack:
            page = stack.enter_context(serve_viewer(blind=blind)) if self.option("show") else None
            stream = stack.enter_context(open_stream(page, Path(file).expanduser() if file else None))
            self._opened = stack.pop_all()
        os.nice(NICENESS)  # Only now, or the user's browser would inherit it.
        root, paired = self.get_namespace(), self.option("paired")
        self._view = LiveView(stream, item=item, paired=paired, blind=blind)
        self._arm = _ArmTopics(self, join_namespace(root, "real" if paired else ""))
        self._twin = _ArmTopics(self, join_namespace(root, "sim")) if paired else None
        self._cameras: dict[str, list[Inbox]] = {}
        self._began = time.monotonic()
        self.create_timer(1 / RATE, self._draw)
        self.create_timer(0.5, self._find_cameras)

    def close(self) -> None:
        self._opened.close()

    def _find_cameras(self) -> None:
        """Any that is published, so a driver of the user's own is shown too."""
        published = [name for name, _ in self.get_topic_names_and_types() if self.count_publishers(name)]
        for camera in cameras_among(published, self._arm.namespace):
            if camera not in self._cameras:
                raw = join_namespace(self._arm.namespace, camera_topic(camera))
                self._subscribe(camera, f"{raw}/compressed" if f"{raw}/compressed" in published else raw)

    def _subscribe(self, camera: str, topic: str) -> None:
        inboxes = self._cameras[camera] = []
        kind = CompressedImage if topic.endswith("/compressed") else Image
        subscribe_to_frames(self, topic, lambda qos: inboxes.append(Inbox(self, kind, topic, qos)))

    def _draw(self) -> None:
        view = self._view
        if not (status := self._arm.status()):
            return
        view.tick(time.monotonic() - self._began, status.backend, status.mode)
        view.arm(self._angles(self._arm.states), self._angles(self._arm.goals), status.geometry)
        for received in self._arm.poses.take():
            view.object("arm", pose_array(received.message))
        if self._twin and (status := self._twin.status()):
            view.twin(self._angles(self._twin.states), status.geometry)
            for received in self._twin.poses.take():
                view.object("twin", pose_array(received.message))
        for camera, inboxes in self._cameras.items():
            if taken := [received for inbox in inboxes for received in inbox.take()]:
                try:
                    view.picture(camera, _jpeg(taken[-1].message))
                except InputError as error:
                    logger.warning("The viewer leaves out the camera %s: %s.", camera, error)
                    inboxes.clear()

    def _angles(self, inbox: Inbox) -> FloatArray:
        """Rows of a time and six angles. Times are of arrival, since stamps may be simulated, and restart."""
        taken = [(received.at, joint_positions(received.message)) for received in inbox.take()]
        rows = [(at - self._began, *angles) for at, angles in taken if angles is not None]
        return np.array(rows).reshape(-1, 7)


def _jpeg(message: Image | CompressedImage) -> bytes:
    if isinstance(message, Image):
        return as_jpeg(image_array(message))
    content = message.data.tobytes()
    return content if content.startswith(b"\xff\xd8") else as_jpeg(decode_picture(content))
