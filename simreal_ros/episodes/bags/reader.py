"""Episodes from our recordings, and from any rosbag2 with our topics."""

import contextlib
import functools
import re
import struct
from array import array
from collections import defaultdict
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rosbags.serde import SerdeError

from simreal_ros.arm.calibration import Calibration
from simreal_ros.arm.joints import JOINTS, FloatArray
from simreal_ros.episodes import naming
from simreal_ros.episodes.bags import messages
from simreal_ros.episodes.bags.storage import Bag, Message
from simreal_ros.episodes.raw import MAX_FRAMES, CameraFrames, Contents, Notes, RawEpisode
from simreal_ros.episodes.selection import Selection
from simreal_ros.errors import InputError

_STATES = "joint_states"
_APPLIED = "applied_commands"
_ISSUED = ("joint_commands", "forward_controller/commands")
_SAME_CLOCK = 0.05
"""Seconds between a stamp and its log time, within which both are taken to be from one clock."""


class _NoEpisodeError(InputError):
    """This bag holds no episode, though others beside it may."""


@dataclass
class _Stream:
    """One topic. Compact arrays keep an hour at 100 Hz in tens of megabytes."""

    stamps: array = field(default_factory=lambda: array("q"))
    log_times: array = field(default_factory=lambda: array("q"))
    values: array = field(default_factory=lambda: array("d"))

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


class _Scan:
    """One pass over a bag, keeping joint values and only the stamps of images."""

    def __init__(self, bag: Bag) -> None:
        self.bag = bag
        self.joints: dict[str, dict[str, _Stream]] = defaultdict(lambda: defaultdict(_Stream))
        """By topic, then by the prefix of the joints' names."""
        self.images: dict[str, _Stream] = defaultdict(_Stream)
        self.seen: dict[str, list[tuple[str, int, int]]] = defaultdict(list)
        """By command topic: a camera, a command's stamp, and that of the frame which its policy saw."""
        self.topics: set[str] = set()
        self.unreadable = 0
        for message in bag.messages():
            self.topics.add(message.topic)
            try:
                self._add(message)
            except (SerdeError, struct.error, AssertionError, IndexError, ValueError):
                self.unreadable += 1

    def _add(self, message: Message) -> None:
        topic = "/" + message.topic.lstrip("/")
        if message.type_name in (messages.IMAGE, messages.COMPRESSED_IMAGE):
            seconds, nanoseconds = struct.unpack_from("<iI" if message.data[1] else ">iI", message.data, 4)
            self.images[message.topic].add(seconds * 10**9 + nanoseconds, message.log_time)
            return
        if not topic.endswith((_STATES, _APPLIED, *_ISSUED)):
            return
        if message.type_name == messages.JOINT_STATE:
            state = messages.decode(message.type_name, message.data)
            stamp, names, values = messages.stamp_ns(state), tuple(state.name), state.position.tolist()
            for camera, captured in re.findall(r"(\w+)=([0-9]{1,19})", state.header.frame_id):
                self.seen[topic].append((camera, stamp, int(captured)))
        elif message.type_name == messages.FLOAT_ARRAY:
            stamp, names, values = 0, (), messages.decode(message.type_name, message.data).data.tolist()
        else:
            return
        padded = [*values, np.nan]
        for prefix, places in _layout(names, len(values)).items():
            if not (topic.endswith(_STATES) and -1 in places):
                self.joints[topic][prefix].add(stamp, message.log_time, [padded[place] for place in places])

    def arms(self) -> dict[str, tuple[str, str]]:
        """By name, the topic base and joint prefix of each arm that has both states and commands."""
        found = {}
        for topic, streams in self.joints.items():
            base = topic.removesuffix(_STATES)
            if base != topic and any(base + name in self.joints for name in (_APPLIED, *_ISSUED)):
                namespace = base.removesuffix("follower/").strip("/")
                for prefix in streams:
                    name = "/".join(filter(None, [namespace, prefix if len(streams) > 1 else ""]))
                    found[name] = (base, prefix)
        return found

    def raw_episode(self, index: int, arm: str) -> RawEpisode:
        base, prefix = self.arms()[arm]
        states = self.joints[base + _STATES][prefix]
        clock = _Clock(states)
        applied, issued = (self._commands(base, prefix, topics, clock) for topics in ([_APPLIED], _ISSUED))
        sent = applied or issued
        if sent is None:
            raise _NoEpisodeError(f"{self.bag.path} has no commands for the arm {arm!r}.")
        side = self.bag.metadata.get(arm.rpartition("/")[2])
        shared = {
            key: value for key, value in self.bag.metadata.items() if key not in ("sim", "real", "version")
        }
        seen: dict[str, dict[float, float]] = defaultdict(dict)
        for camera, stamp, captured in self.seen[base + _ISSUED[0]]:
            seen[camera].setdefault(clock.of_stamp(stamp), clock.of_stamp(captured))
        return RawEpisode(
            index=index,
            time=clock.seconds(states),
            position=states.matrix,
            command_time=sent[0],
            command=sent[1],
            goals=issued,
            applied=applied is not None,
            cameras=self._cameras(base.removesuffix("follower/"), clock),
            seen=seen,
            metadata={"origin_ns": clock.origin}
            | shared
            | (side if isinstance(side, dict) else {})
            | self.bag.marks(),
        )

    def _commands(
        self, base: str, prefix: str, topics: Sequence[str], clock: "_Clock"
    ) -> tuple[FloatArray, FloatArray] | None:
        candidates = [self.joints.get(base + topic, {}) for topic in topics]
        alone = len(self.joints[base + _STATES]) == 1
        streams = [s for found in candidates for name, s in found.items() if alone or name == prefix]
        if not streams:
            return None
        return np.hstack([clock.seconds(s) for s in streams]), np.vstack([s.matrix for s in streams])

    def _cameras(self, namespace: str, clock: "_Clock") -> dict[str, CameraFrames]:
        cameras: dict[str, CameraFrames] = {}
        for name, topic in messages.CAMERA_TOPICS.items():
            spellings = [f"{root}{topic}{end}" for root in (namespace, "/") for end in ("", "/compressed")]
            # One side of a pair must not borrow a camera from outside its namespace.
            own = spellings[:2] if namespace.endswith(("/sim/", "/real/")) else spellings
            if found := next((spelling for spelling in own if spelling in self.images), None):
                cameras[name] = _BagFrames(clock.seconds(self.images[found]), self.bag.path, found)
        return cameras


class _Clock:
    """Seconds since the first state, on the clock that stamps the states. That may be a simulated one."""

    def __init__(self, states: _Stream) -> None:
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

    def seconds(self, stream: _Stream) -> FloatArray:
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


@dataclass(frozen=True, eq=False)
class _BagFrames:
    time: FloatArray
    path: Path
    topic: str

    def frames(self, numbers: Sequence[int]) -> Generator[messages.Image, None, None]:
        with contextlib.closing(Bag(self.path).messages()) as everything:
            stored = enumerate(message for message in everything if message.topic == self.topic)
            at, image = -1, np.empty(0, np.uint8)
            for number in numbers:
                if number != at:
                    at, message = next((entry for entry in stored if entry[0] == number), (at, None))
                    if message is None:
                        raise InputError(f"{self.path} changed while it was read")
                    try:
                        image = messages.image_rgb(messages.decode(message.type_name, message.data))
                    except (InputError, SerdeError) as error:
                        raise InputError(f"{self.path}, {self.topic}: {error}") from error
                yield image


def read_bags(
    root: Path, bags: Sequence[Path], *, arm: str | None, selection: Selection, notes: Notes
) -> Contents:
    """Each bag is one episode. Our own keep the numbers in their names."""
    named = [re.fullmatch(r"episode_([0-9]+)(_0\.mcap)?", bag.name) for bag in bags]
    numbers = [int(match[1]) for match in named if match]
    by_number = dict(zip(numbers if len(set(numbers)) == len(bags) else range(len(bags)), bags, strict=True))
    contents, problems = Contents(raw_episodes=[]), []
    for index in selection.choose(by_number, root, notes):
        try:
            _add_bag(contents, index, Bag(by_number[index]), arm, notes)
        except _NoEpisodeError as error:
            problems.append(error)
        if sum(len(raw.time) for raw in contents.raw_episodes) > MAX_FRAMES:
            raise InputError(f"{root} has more than {MAX_FRAMES:,} frames. Choose some with --episodes.")
    if not contents.raw_episodes:
        raise problems[0]
    for problem in problems:
        notes.warn(f"{problem} It is left out.")
    _add_calibration_and_rate(contents, [raw.metadata for raw in contents.raw_episodes], root, notes)
    return contents


def _add_bag(contents: Contents, index: int, bag: Bag, wanted: str | None, notes: Notes) -> None:
    scan = _Scan(bag)
    arms = scan.arms()
    if not arms:
        raise _NoEpisodeError(
            f"{bag.damage}, and holds no episode."
            if bag.damage
            else f"{bag.path} has no follower/joint_states of the SO-101's joints with follower/{_APPLIED}, "
            f"follower/{' or follower/'.join(_ISSUED)} beside it. Its topics are: "
            f"{', '.join(sorted(scan.topics)[:20]) or 'none'}."
        )
    if bag.damage:
        notes.warn(f"{bag.damage}. What comes before that is used.")
    if scan.unreadable:
        notes.warn(f"{bag.path}: {scan.unreadable:,} messages cannot be decoded, and are left out.")
    sides = {arm.rpartition("/")[2]: arm for arm in arms}
    paired = len(arms) == 2 and set(sides) == {"sim", "real"}
    arm = sides["real"] if paired and wanted is None else naming.choose_arm(arms, wanted, bag.path)
    contents.raw_episodes.append(scan.raw_episode(index, arm))
    contents.arm = arm
    if paired and arm == sides["real"]:
        contents.sim_raw_episodes.append(scan.raw_episode(index, sides["sim"]))
    if bag.metadata:
        contents.units = "radians"


def _add_calibration_and_rate(
    contents: Contents, metadata: Sequence[Mapping[str, Any]], root: Path, notes: Notes
) -> None:
    calibrations = [entry["calibration"] for entry in metadata if isinstance(entry.get("calibration"), dict)]
    if calibrations:
        contents.calibration = Calibration.from_dict(calibrations[0], source=root)
    if any(calibration != calibrations[0] for calibration in calibrations):
        notes.warn(f"{root} mixes calibrations, and the first episode's is used. Is it all of one arm?")
    rates = {entry["rate"] for entry in metadata if isinstance(entry.get("rate"), int | float)}
    contents.rate = float(min(rates)) if len(rates) == 1 and min(rates) > 0 else None
