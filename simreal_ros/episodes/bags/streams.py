"""One pass over a bag: its joint values and image stamps by topic, and its clock."""

import functools
import re
import struct
from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from rosbags.serde import SerdeError

from simreal_ros.arm.joints import GRIPPER, JOINTS, FloatArray
from simreal_ros.episodes import naming
from simreal_ros.episodes.bags import messages
from simreal_ros.episodes.bags.storage import Bag, Message
from simreal_ros.episodes.bags.trajectories import Trajectory, read_points

UNDECODABLE = (SerdeError, struct.error, AssertionError, IndexError, ValueError)

_SAME_CLOCK = 0.05
"""Seconds between a stamp and its log time, within which both are taken to be from one clock."""


@dataclass
class Stream:
    """One topic. Compact arrays keep an hour at 100 Hz in tens of megabytes."""

    stamps: array = field(default_factory=lambda: array("q"))
    log_times: array = field(default_factory=lambda: array("q"))
    values: array = field(default_factory=lambda: array("d"))
    trajectories: dict[int, Trajectory] = field(default_factory=dict)
    """By message number, those of a JointTrajectory topic that take time to reach their last point."""

    def add(self, stamp: int, log_time: int, values: Sequence[float] = ()) -> None:
        self.stamps.append(stamp)
        self.log_times.append(min(log_time, 2**63 - 1))
        self.values.extend(values)

    @property
    def matrix(self) -> FloatArray:
        return np.array(self.values).reshape(-1, len(JOINTS))


@functools.lru_cache(maxsize=256)
def _layout(names: tuple[str, ...], count: int) -> dict[str, list[int]]:
    """For each arm that a message names, where its joints are: -1 for one that it leaves out."""
    if not names:
        return naming.arms_in_order(range(count))
    if len(names) != count:
        return {}
    arms = naming.find_arms(names)
    if not arms:
        for place, match in enumerate(map(naming.joint_of, names)):
            if match:
                arms.setdefault(match[0], [-1] * len(JOINTS))[match[1]] = place
    return arms


@functools.lru_cache(maxsize=256)
def _split_layout(topic: str, names: tuple[str, ...], count: int) -> dict[str, list[int]]:
    """As ``_layout``, where a controller has only the arm or the gripper, and numbers its joints at most."""
    if len(names) not in (0, count) or not all(re.search(r"\d", name) for name in names):
        return {}
    if count == GRIPPER:
        return {"": [*(np.argsort(names).tolist() if names else range(count)), -1]}
    return {"": [-1] * GRIPPER + [0]} if count == 1 and re.search("gripper|jaw", topic.lower()) else {}


class Scan:
    """With ``every_topic``, the leader of one of our own recordings is decoded too."""

    def __init__(self, bag: Bag, *, every_topic: bool) -> None:
        self.bag, self._every_topic = bag, every_topic
        self.joints: dict[str, dict[str, Stream]] = defaultdict(lambda: defaultdict(Stream))
        """By topic, then by the prefix of the joints' names."""
        self.images: dict[str, Stream] = defaultdict(Stream)
        self.seen: dict[str, list[tuple[str, int, int]]] = defaultdict(list)
        """By command topic: a camera, a command's stamp, and that of the frame which its policy saw."""
        self.types: dict[str, str] = {}
        """Of every topic."""
        self.unreadable = 0
        for message in bag.messages():
            try:
                self._add(message)
            except UNDECODABLE:
                self.unreadable += 1

    def _add(self, message: Message) -> None:
        topic = "/" + message.topic.lstrip("/")
        kind = self.types[topic] = message.type_name
        if kind in (messages.IMAGE, messages.COMPRESSED_IMAGE):
            seconds, nanoseconds = struct.unpack_from("<iI" if message.data[1] else ">iI", message.data, 4)
            self.images[message.topic].add(seconds * 10**9 + nanoseconds, message.log_time)
        if kind not in (messages.JOINT_STATE, messages.FLOAT_ARRAY, messages.TRAJECTORY):
            return
        if kind == messages.FLOAT_ARRAY and messages.is_applied_copy(message.data):
            return
        if self.bag.metadata and topic.endswith("leader/joint_states") and not self._every_topic:
            return
        decoded, trajectory = messages.decode(kind, message.data), None
        if kind == messages.JOINT_STATE:
            stamp, names, values = messages.stamp_ns(decoded), tuple(decoded.name), decoded.position.tolist()
            for camera, captured in re.findall(r"(\w+)=([0-9]{1,19})", decoded.header.frame_id):
                self.seen[topic].append((camera, stamp, int(captured)))
        elif kind == messages.FLOAT_ARRAY:
            stamp, names, values = 0, (), decoded.data.tolist()
        else:
            stamp, names = messages.stamp_ns(decoded), tuple(decoded.joint_names)
            values, trajectory = read_points(decoded)
        layout = _layout(names, len(values))
        if not layout and not self.bag.metadata:  # Our own driver refuses such commands.
            layout = _split_layout(topic, names, len(values))
        padded = [*values, np.nan]
        for prefix, places in layout.items():
            if topic.endswith("joint_states") and -1 in places:
                continue
            stream = self.joints[topic][prefix]
            if trajectory is not None:
                stream.trajectories[len(stream.stamps)] = trajectory.of_joints(places)
            stream.add(stamp, message.log_time, [padded[place] for place in places])


class Clock:
    """Seconds since the first state, on the clock that stamps the states. That may be a simulated one."""

    def __init__(self, states: Stream) -> None:
        logged = np.array(states.log_times)
        stamps = np.array(states.stamps)
        stamped = stamps != 0
        stamped[0] |= len(stamps) > 1 and 0 < stamps[1] < 10**9  # A simulated clock starts at zero.
        if len(np.unique(stamps[stamped])) < min(2, len(stamps)):
            stamps, stamped = logged, np.ones(len(logged), dtype=bool)
        self.origin, self._log_origin = int(stamps[stamped][0]), int(logged[stamped][0])
        self._stamps = (stamps[stamped] - self.origin) / 1e9
        self._logged = (logged[stamped] - self._log_origin) / 1e9
        self._shared = abs(np.median(logged[stamped] - stamps[stamped])) / 1e9 < _SAME_CLOCK

    def of_stamp(self, stamp: int) -> float:
        return (stamp - self.origin) / 1e9

    def seconds(self, stream: Stream) -> FloatArray:
        """Each message's time: its header stamp, or its log time if it has no stamp on this clock."""
        stamps = np.array(stream.stamps)
        seconds = (stamps - self.origin) / 1e9
        near = (seconds > self._stamps.min() - 10) & (seconds < self._stamps.max() + 10)
        zero_is_a_time = (np.arange(len(stamps)) == 0) & (self.origin == 0) & (stamps[:2] != 0).any()
        frozen = len(stamps) > 2 and stamps.min() == stamps.max()
        trusted = near & ((stamps != 0) | zero_is_a_time) & (not frozen)
        return np.where(trusted, seconds, self._from_log(np.array(stream.log_times)))

    def _from_log(self, log_times: NDArray[np.int64]) -> FloatArray:
        if self._shared:
            return (log_times - self.origin) / 1e9
        order = np.argsort(self._logged)
        logged = (log_times - self._log_origin) / 1e9
        return logged + np.interp(logged, self._logged[order], (self._stamps - self._logged)[order])
