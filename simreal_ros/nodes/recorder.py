"""Writes an arm's topics, or a pair's, to one bag an episode."""

import functools
import json
import logging
import shutil
import struct
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.task import Future
from sensor_msgs.msg import CameraInfo, CompressedImage, JointState
from std_msgs.msg import Float64MultiArray, String
from std_srvs.srv import Trigger

from simreal_ros.arm.cameras import camera_name
from simreal_ros.episodes.bags.forward_commands import ForwardCommands
from simreal_ros.episodes.bags.messages import FLOAT_ARRAY, camera_topic
from simreal_ros.episodes.bags.writer import BagWriteError, BagWriter, next_bag_folder
from simreal_ros.errors import InputError, SimrealError
from simreal_ros.nodes import topics
from simreal_ros.nodes.base import GraphNode
from simreal_ros.nodes.inbox import Inbox
from simreal_ros.nodes.status import Status

logger = logging.getLogger(__name__)

COLLECT_S = 0.05
FLUSH_S = 0.25
QUIET_S = 0.3
"""With no new state for this long, the queues are empty."""
GONE_S = 5.0

_TOPICS = {
    topics.JOINT_STATES: JointState,
    topics.JOINT_COMMANDS: JointState,
    topics.BARE_COMMANDS: Float64MultiArray,
    topics.APPLIED_COMMANDS: JointState,
    topics.LEADER_STATES: JointState,
    topics.OBJECT_POSE: PoseStamped,
    topics.GOAL_POSE: PoseStamped,
    topics.SCORE: String,
    topics.DIAGNOSTICS: DiagnosticArray,
}


class RecorderNode(GraphNode):
    """``directory``, ``task`` and ``metadata``, a JSON object, are read anew at each start and stop."""

    def __init__(self) -> None:
        super().__init__("episode_recorder")
        self._sides = ("sim", "real") if self.option("paired") else ("",)
        self._auto_start = self.option("auto_start")
        self._directory()
        self._metadata()
        self._bag: BagWriter | None = None
        self._last_folder: Path | None = None
        self._failure = ""
        self._statuses: dict[str, Status] = {}
        self._stamps: dict[str, bytes] = {}
        """The last one written, by topic."""
        self._newest_ns = dict.fromkeys(self._sides, 0)
        self._forward = {side: ForwardCommands() for side in self._sides}
        self._log_ns = 0
        self._state_at = 0.0
        self._repeating = False
        self._drains: list[tuple[int, Future]] = []
        self._inboxes: list[tuple[Inbox, Callable[[bytes, int], None]]] = []
        for side in self._sides:
            self._subscribe(side)
        # One request at a time, but apart from the timers, which a request waits on.
        group = MutuallyExclusiveCallbackGroup()
        self.create_service(Trigger, "~/start_recording", self._on_start, callback_group=group)
        self.create_service(Trigger, "~/stop_recording", self._on_stop, callback_group=group)
        self.create_service(Trigger, "~/discard_episode", self._on_discard, callback_group=group)
        self.create_timer(COLLECT_S, self._collect)
        self.create_timer(FLUSH_S, self._flush)

    def _subscribe(self, side: str) -> None:
        kinds = dict(_TOPICS)
        for camera in map(camera_name, filter(None, self.option("cameras").split(","))):
            kinds[f"{camera_topic(camera)}/compressed"] = CompressedImage
            kinds[topics.camera_info(camera_topic(camera))] = CameraInfo
        prefix = f"{side}/" if side else ""
        for topic, kind in kinds.items():
            name = self.resolve_topic_name(prefix + topic)
            type_name = f"{kind.__module__.partition('.')[0]}/msg/{kind.__name__}"
            inbox = Inbox(self, kind, name, topics.LOSSLESS, raw=True)
            self._inboxes.append((inbox, functools.partial(self._on_message, side, topic, name, type_name)))
        self.create_subscription(
            String, prefix + topics.STATUS, lambda message: self._on_status(side, message), topics.LATCHED
        )

    def _directory(self) -> Path:
        path = Path(self.option("directory")).expanduser().absolute()
        if path.exists() and not path.is_dir():
            raise InputError(f"Cannot record to {path}: it is a file. Name a folder.")
        return path

    def _metadata(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self.option("metadata") or "{}"))
        except (ValueError, TypeError):
            raise InputError("The recorder's metadata parameter should be a JSON object.") from None

    def _on_status(self, side: str, message: String) -> None:
        self._statuses[side] = Status.model_validate_json(message.data)

    def _collect(self) -> None:
        """Handle every topic's new messages in order of arrival, with their arrival times."""
        arrivals = [(received, handle) for inbox, handle in self._inboxes for received in inbox.take()]
        offset_ns = self.now_ns() - time.monotonic_ns()
        for received, handle in sorted(arrivals, key=lambda arrival: arrival[0].at):
            handle(received.message, offset_ns + round(received.at * 1e9))
        if self._drains:
            self._end_drains()

    def _on_message(self, side: str, topic: str, name: str, type_name: str, data: bytes, at_ns: int) -> None:
        stamp = data[4:12]  # after CDR's own four bytes comes the header
        # In lockstep an observation is sent again until it is answered.
        status = self._statuses.get(side)
        repeated = status is not None and status.lockstep and self._stamps.get(name) == stamp
        self._stamps[name] = stamp
        if topic == topics.JOINT_STATES:
            self._repeating = repeated
            if not repeated:
                self._on_state(side, stamp)
        if repeated and topic != topics.BARE_COMMANDS:
            return
        self._write(name, type_name, data, at_ns)
        if topic == topics.BARE_COMMANDS:
            self._forward[side].sent_by_another = True
        elif topic == topics.APPLIED_COMMANDS and self._bag and (copy := self._forward[side].copy(data)):
            self._write(name.removesuffix(topic) + topics.BARE_COMMANDS, FLOAT_ARRAY, copy, at_ns)

    def _write(self, name: str, type_name: str, data: bytes, at_ns: int) -> None:
        if self._bag is not None:
            # Inboxes are read in turn, so a message can miss a round that took a later one. Its time must
            # not go back: rosbags refuses a bag that is out of order and, being cut short, has no index.
            self._log_ns = max(self._log_ns, at_ns)
            try:
                self._bag.write(name, type_name, self._log_ns, data)
            except BagWriteError as error:
                self._fail(error)

    def _on_state(self, side: str, stamp: bytes) -> None:
        seconds, nanoseconds = struct.unpack("<iI", stamp)
        self._newest_ns[side], self._state_at = seconds * 10**9 + nanoseconds, time.monotonic()
        if self._auto_start and len(self._statuses) == len(self._sides):
            self._auto_start = False
            self._open()

    async def _drain(self) -> None:
        """Wait until all that was published before now has been taken in."""
        self._drains.append((self.now_ns(), drained := Future()))
        await drained

    def _end_drains(self) -> None:
        asked, drained = self._drains[0]
        silent = min(time.monotonic() - self._state_at, (self.now_ns() - asked) / 1e9)
        # Silence may be only a delay until each arm has sent its status, and a lockstep twin a repeat.
        unheard = len(self._statuses) < len(self._sides)
        unsure = unheard or (not self._repeating and any(s.lockstep for s in self._statuses.values()))
        caught_up = not unheard and min(self._newest_ns.values()) > asked
        if caught_up or silent > (GONE_S if unsure else QUIET_S):
            del self._drains[0]
            drained.set_result(None)

    def _flush(self) -> None:
        if self._bag is not None:
            try:
                self._bag.flush()
            except BagWriteError as error:
                self._fail(error)

    def _fail(self, error: BagWriteError) -> None:
        self._bag, self._failure = None, str(error)
        logger.error("%s", error)

    def _describe(self) -> dict[str, Any]:
        """The caller's metadata, with each backend's status."""
        metadata = self._metadata()
        if (task := self.option("task")) and not metadata.get("instruction"):
            metadata["instruction"] = task
        for side, status in self._statuses.items():
            if side:
                metadata[side] = {**metadata.get(side, {}), **status.metadata()}
            else:
                metadata |= status.metadata()
        if "real" in self._statuses:
            metadata["backend"] = self._statuses["real"].backend
        return metadata

    def _open(self) -> Path:
        self._finish()
        self._bag = BagWriter(next_bag_folder(self._directory()), self._describe())
        self._last_folder, self._failure = self._bag.folder, ""
        self._stamps.clear()
        self._forward = {side: ForwardCommands() for side in self._sides}
        self._log_ns = 0
        logger.info("Recording to %s", self._bag.folder)
        return self._bag.folder

    def _finish(self, metadata: dict[str, Any] | None = None) -> None:
        bag, self._bag = self._bag, None
        if bag is not None:
            with bag:
                bag.update(metadata or {})

    async def _on_start(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        """An episode that is still open is closed and kept."""
        self._auto_start = False
        await self._drain()
        try:
            response.success, response.message = True, str(self._open())
        except SimrealError as error:
            response.success, response.message = False, str(error)
        return response

    async def _on_stop(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        await self._drain()
        try:
            if self._bag is None:
                raise SimrealError(self._failure or "Nothing is being recorded.")
            self._finish(self._describe())
            response.success, response.message = True, str(self._last_folder)
        except SimrealError as error:
            response.success, response.message = False, str(error)
        return response

    def _on_discard(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        """Delete the open episode or, with none open, the last that this node recorded."""
        folder, self._last_folder = self._last_folder, None
        if folder is None:
            response.message = "There is no episode to discard."
            return response
        try:
            self._finish()
        except BagWriteError as error:
            logger.warning("%s", error)
        shutil.rmtree(folder, ignore_errors=True)
        logger.info("Discarded %s", folder)
        response.success, response.message = True, str(folder)
        return response

    def close(self) -> None:
        self._auto_start = False
        self._drains.clear()
        self._collect()
        self._finish({"interrupted": True})
