"""Publishes the task's object as the top camera sees it, and nothing while it cannot."""

import logging
import time

import numpy as np
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import Image, JointState
from std_msgs.msg import String

from simreal_ros.arm.geometry import DEFAULT_GEOMETRY, driving
from simreal_ros.episodes.bags.messages import CAMERA_TOPICS, stamp_ns
from simreal_ros.errors import InputError
from simreal_ros.nodes import diagnostics, topics, virtual_rig
from simreal_ros.nodes.base import ScriptNode
from simreal_ros.nodes.conversions import image_array, joint_positions, pose_message
from simreal_ros.nodes.frames import subscribe_to_frames
from simreal_ros.nodes.inbox import Inbox
from simreal_ros.nodes.status import Status
from simreal_ros.tasks.loading import load_task
from simreal_ros.twin.render import gl_problem
from simreal_ros.vision.bench_file import load_camera
from simreal_ros.vision.calibration import rendered_camera
from simreal_ros.vision.tracker import ObjectTracker

logger = logging.getLogger(__name__)

RATE = 15.0


class TrackerNode(ScriptNode):
    def __init__(self) -> None:
        super().__init__("tracker")
        self._emulator = self.option("emulator")
        camera = rendered_camera() if self._emulator else load_camera(self.option("bench"))
        task = load_task(self.option("task"))
        self._tracker, self._refusal = None, ""
        try:
            self._tracker = ObjectTracker(camera, task.target, task.stands)
        except InputError as error:
            self._refusal = str(error)
        self._relays = bool(self._emulator and (not self.option("use_cameras") or gl_problem()))
        if self._tracker or self._relays:  # Otherwise whatever needs the pose is refused, and does not wait.
            self._poses = self.create_publisher(PoseStamped, topics.OBJECT_POSE, topics.RELIABLE)
        self._diagnostics = diagnostics.Diagnostics(self, "top")

    def script(self) -> None:
        if self._relays:
            logger.warning("With no camera, the object's pose is the emulator's own. %s", gl_problem() or "")
            self._relay(f"{virtual_rig.server_url(self._emulator, wait=True)}/object")
        self.create_timer(diagnostics.PERIOD_S, self._diagnose)
        if self._tracker:
            self._track(self._tracker)
        logger.warning("%s Until then it is not tracked, and a person must score each trial.", self._refusal)
        while True:  # A node that ends takes the graph with it.
            time.sleep(1 / RATE)

    def _track(self, tracker: ObjectTracker) -> None:
        images: list[Inbox] = []
        top = CAMERA_TOPICS["top"]
        subscribe_to_frames(self, top, lambda qos: images.append(Inbox(self, Image, top, qos)))
        states = Inbox(self, JointState, topics.JOINT_STATES, topics.LATEST)
        statuses = Inbox(self, String, topics.STATUS, topics.LATCHED)
        while True:
            if taken := [received for inbox in images for received in inbox.take()]:
                image, state = taken[-1].message, states.latest()
                position = joint_positions(state.message) if state else None
                status = statuses.latest()
                with driving(
                    Status.model_validate_json(status.message.data).geometry if status else DEFAULT_GEOMETRY
                ):
                    pose = tracker.locate(image_array(image), position)
                if pose is not None:
                    self._poses.publish(pose_message(stamp_ns(image), pose))
            time.sleep(1 / RATE)

    def _relay(self, url: str) -> None:
        while True:
            stamp, pose = self.now_ns(), virtual_rig.request(url)["pose"]
            self._poses.publish(pose_message(stamp, np.array(pose, float)))
            time.sleep(1 / RATE)

    def _diagnose(self) -> None:
        problem = self._tracker.problem if self._tracker else self._refusal
        level = diagnostics.WARN if problem else diagnostics.OK
        self._diagnostics.publish(diagnostics.entry("tracker", level, problem or "ok", {}))
