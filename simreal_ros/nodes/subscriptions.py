"""The latest of everything that one arm publishes."""

import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped
from numpy.typing import NDArray
from sensor_msgs.msg import Image, JointState
from std_msgs.msg import String

from simreal_ros.arm.joints import FloatArray, JointVector
from simreal_ros.episodes.bags.messages import camera_topic
from simreal_ros.nodes import topics
from simreal_ros.nodes.calls import START_S, ServiceCaller
from simreal_ros.nodes.conversions import image_array, joint_positions, pose_array
from simreal_ros.nodes.diagnostics import hottest
from simreal_ros.nodes.frames import subscribe_to_frames
from simreal_ros.nodes.inbox import Inbox, Received
from simreal_ros.nodes.status import Status

FRESH_S = {"state": 1.0, "applied": 1.0, "leader": 0.3, "pose": 1.0, "goal": 1.0, "frame": 1.0}
"""How long after its arrival each kind of message still describes the present."""
FRAMES_KEPT = 6
_TOPICS = {
    "state": (JointState, topics.JOINT_STATES),
    "applied": (JointState, topics.APPLIED_COMMANDS),
    "leader": (JointState, topics.LEADER_STATES),
    "pose": (PoseStamped, topics.OBJECT_POSE),
    "goal": (PoseStamped, topics.GOAL_POSE),
}


class SensorSubscriptions:
    """One arm's topics. Callbacks only store messages and readers convert them, from any thread."""

    def __init__(self, caller: ServiceCaller) -> None:
        self._caller = caller
        self._status: Status | None = None
        self._lossless = False
        self._latest: dict[str, Callable[[], Received | None]] = {}
        self.frames: dict[str, deque[Received]] = {}
        self.temperature: float | None = None
        self._subscribing = threading.Lock()
        self._subscribe(String, topics.STATUS, self._on_status, topics.LATCHED)
        self._subscribe(DiagnosticArray, topics.DIAGNOSTICS, self._on_diagnostics, 10)

    def connect(self) -> None:
        """Wait for the backend, then subscribe: losslessly if it runs in lockstep."""
        caller = self._caller
        self._lossless = caller.wait(lambda: self._status, caller.name(topics.STATUS), START_S).lockstep
        for kind in ("state", "pose", "goal", "leader"):
            self.listen(kind)
        caller.wait(self._latest["state"], caller.name(topics.JOINT_STATES))

    def listen(self, kind: str) -> None:
        with self._subscribing:
            if kind not in self._latest:
                self._latest[kind] = (self._pushed if self._lossless else self._pulled)(*_TOPICS[kind])

    def _pulled(self, kind: type, topic: str) -> Callable[[], Received | None]:
        return Inbox(self._caller.node, kind, self._caller.name(topic), topics.LATEST).latest

    def _pushed(self, kind: type, topic: str) -> Callable[[], Received | None]:
        """Subscribe with a callback that wakes the reader, who in lockstep waits for each message."""
        latest: Received | None = None

        def store(message: Any) -> None:
            nonlocal latest
            latest = Received(message)
            self._wake()

        self._subscribe(kind, topic, store, topics.RELIABLE)
        return lambda: latest

    def _subscribe(self, kind: type, topic: str, callback: Callable[[Any], None], qos: Any) -> None:
        self._caller.node.create_subscription(kind, self._caller.name(topic), callback, qos)

    def _on_status(self, message: String) -> None:
        self._status = Status.model_validate_json(message.data)
        self._caller.changed.set()

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        if (degrees := hottest(message)) is not None:
            self.temperature = degrees

    def _wake(self) -> None:
        if self._lossless:
            self._caller.changed.set()

    @property
    def status(self) -> Status:
        assert self._status is not None, "connect first"
        return self._status

    @property
    def state(self) -> Received:
        """The arm's last state, however old."""
        received = self._latest["state"]()
        assert received is not None, "connect first"
        return received

    def is_published(self, topic: str) -> bool:
        return bool(self._caller.node.count_publishers(self._caller.name(topic)))

    def watch(self, camera: str) -> None:
        """Start taking a camera's frames. Until someone does, none is rendered or sent."""
        with self._subscribing:
            if camera not in self.frames:
                frames = self.frames[camera] = deque(maxlen=FRAMES_KEPT)

                def store(message: Image) -> None:
                    frames.append(Received(message))
                    self._wake()

                subscribe = partial(self._subscribe, Image, camera_topic(camera), store)
                if self._lossless:
                    subscribe(topics.FRAMES)
                else:
                    subscribe_to_frames(self._caller.node, self._caller.name(camera_topic(camera)), subscribe)

    def fresh(self, kind: str) -> Received | None:
        return self._if_fresh(self._latest[kind](), kind)

    def _if_fresh(self, received: Received | None, kind: str) -> Received | None:
        # In lockstep, time stands still between steps.
        return (
            received
            if received and (self._lossless or time.monotonic() - received.at < FRESH_S[kind])
            else None
        )

    def joints(self, kind: str) -> JointVector | None:
        return joint_positions(received.message) if (received := self.fresh(kind)) else None

    def object_pose(self) -> FloatArray | None:
        return pose_array(received.message) if (received := self.fresh("pose")) else None

    def goal_pose(self) -> FloatArray | None:
        return pose_array(received.message) if (received := self.fresh("goal")) else None

    def frame(self, camera: str, not_after: int | None = None) -> Received | None:
        """The newest fresh frame, or the newest that was stamped by a given instant."""
        self.watch(camera)
        frames = [
            frame for frame in self.frames[camera].copy() if not_after is None or frame.stamp <= not_after
        ]
        return self._if_fresh(frames[-1] if frames else None, "frame")


class Snapshot:
    """One tick's ``Sensors``, for the policy loop: a joint sample, and the frames as of its stamp."""

    def __init__(
        self,
        subscriptions: SensorSubscriptions,
        state: Received,
        seconds: float,
        now_ns: Callable[[], int],
        before: "Snapshot | None" = None,
    ) -> None:
        self._subscriptions, self._now_ns = subscriptions, now_ns
        self.stamp, self.time = state.stamp, seconds
        position = joint_positions(state.message)
        assert position is not None, "a backend publishes every joint"
        self.position = position
        # On a busy host two ticks may meet one sample, for which a recording has one observation.
        self._shown: dict[str, Received] = before._shown if before and before.stamp == self.stamp else {}

    @property
    def frame_stamps(self) -> dict[str, int]:
        """The stamps of the frames that the policy was shown."""
        return {camera: frame.stamp for camera, frame in self._shown.items()}

    @property
    def age(self) -> float:
        return (self._now_ns() - min([self.stamp, *self.frame_stamps.values()])) / 1e9

    def object_pose(self) -> FloatArray | None:
        return self._subscriptions.object_pose()

    def image(self, camera: str) -> NDArray[np.uint8] | None:
        if (frame := self._shown.get(camera) or self._subscriptions.frame(camera, self.stamp)) is None:
            return None
        self._shown[camera] = frame
        return image_array(frame.message)
