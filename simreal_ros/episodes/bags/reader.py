"""Episodes from our recordings, and from any rosbag2 with an SO-101's positions and commands."""

import contextlib
import functools
import re
from collections import defaultdict
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.serde import SerdeError

from simreal_ros.arm.calibration import Calibration
from simreal_ros.arm.joints import JOINTS, FloatArray
from simreal_ros.episodes import naming
from simreal_ros.episodes.bags import messages, topics
from simreal_ros.episodes.bags.scores import with_stored_score
from simreal_ros.episodes.bags.storage import Bag
from simreal_ros.episodes.bags.streams import UNDECODABLE, Clock, Scan, Stream
from simreal_ros.episodes.bags.topics import ArmTopics, Channel
from simreal_ros.episodes.bags.trajectories import setpoints
from simreal_ros.episodes.raw import MAX_FRAMES, CameraFrames, Contents, Notes, RawEpisode
from simreal_ros.episodes.selection import ReadOptions
from simreal_ros.errors import InputError

_OBJECT_POSE = "scene/object_pose"
_GOAL_POSE = "scene/goal_pose"


class _NoEpisodeError(InputError):
    """This bag holds no episode, though others beside it may."""


def read_bags(root: Path, bags: Sequence[Path], options: ReadOptions, notes: Notes) -> Contents:
    """Each bag is one episode. Our own keep the numbers in their names."""
    named = [re.fullmatch(r"episode_([0-9]+)(_0\.mcap)?", bag.name) for bag in bags]
    numbers = [int(match[1]) for match in named if match]
    by_number = dict(zip(numbers if len(set(numbers)) == len(bags) else range(len(bags)), bags, strict=True))
    contents, problems = Contents(raw_episodes=[], own_clock=True), []
    if options.true_fps:
        notes.warn(f"{root} has the times that were measured, so --true-fps does not apply to it.")
    for index in options.episodes.choose(by_number, root, notes):
        try:
            _add_bag(contents, index, root, Bag(by_number[index]), options, notes)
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


def _add_bag(
    contents: Contents, index: int, root: Path, bag: Bag, options: ReadOptions, notes: Notes
) -> None:
    scan = Scan(bag, every_topic=bool(options.positions or options.commands))
    if not (arms := topics.find_arms(scan, options)):
        raise _NoEpisodeError(
            f"{bag.damage}, and holds no episode."
            if bag.damage
            else f"{bag.path} has no JointState of the SO-101's joints with commands for them: a JointState, "
            "JointTrajectory or Float64MultiArray. If it has, name them with --positions and --commands. "
            f"Its topics are: {', '.join(sorted(scan.types)[:20]) or 'none'}."
        )
    if bag.damage:
        notes.warn(f"{bag.damage}. What comes before that is used.")
    if scan.unreadable:
        notes.warn(f"{bag.path}: {scan.unreadable:,} messages cannot be decoded, and are left out.")
    sides = {arm.rpartition("/")[2]: arm for arm in arms}
    paired = len(arms) == 2 and set(sides) == {"sim", "real"}
    arm = sides["real"] if paired and options.arm is None else naming.choose_arm(arms, options.arm, bag.path)
    if arms[arm].guessed:
        arms[arm].issued = topics.choose_commands(scan, arms[arm])
        _explain_choice(scan, arms[arm], root, notes)
    contents.raw_episodes.append(_raw_episode(scan, index, arm, arms[arm]))
    contents.arm = arm
    if paired and arm == sides["real"]:
        contents.sim_raw_episodes.append(_raw_episode(scan, index, sides["sim"], arms[sides["sim"]]))
    if bag.metadata:
        contents.units = "radians"


def _explain_choice(scan: Scan, arm: ArmTopics, root: Path, notes: Notes) -> None:
    listed = " and ".join(channel.topic for channel in arm.issued)
    notes.say(
        f"{root}: positions are read from {arm.states.topic}, and commands from {listed}. "
        "--positions and --commands name others."
    )
    if any(scan.types[channel.topic] == messages.FLOAT_ARRAY for channel in arm.issued):
        notes.say(f"{root}: commands that name no joints are taken in the order {', '.join(JOINTS)}.")
    if missing := [JOINTS[joint] for joint in np.flatnonzero(~topics.commanded_joints(scan, arm.issued))]:
        notes.warn(f"{root} has no commands for {', '.join(missing)}, whose goal is its first position.")


def _raw_episode(scan: Scan, index: int, name: str, arm: ArmTopics) -> RawEpisode:
    stream = scan.joints[arm.states.topic][arm.states.prefix]
    clock = Clock(stream)
    states = clock.seconds(stream), stream.matrix
    issued = _commands(scan, arm.issued, clock, states) if arm.issued else None
    sent = _commands(scan, arm.applied, clock, states) if arm.applied else issued
    assert sent is not None
    seen: dict[str, dict[float, float]] = defaultdict(dict)
    for camera, stamp, captured in scan.seen[arm.states.base + topics.ISSUED[0]]:
        seen[camera].setdefault(clock.of_stamp(stamp), clock.of_stamp(captured))
    bag, namespace = scan.bag, arm.states.base.removesuffix("follower/")
    side = bag.metadata.get(name.rpartition("/")[2])
    shared = {key: value for key, value in bag.metadata.items() if key not in ("sim", "real", "version")}
    metadata = {"origin_ns": clock.origin} | shared | (side if isinstance(side, dict) else {})
    poses = {
        topic: functools.partial(_object_poses, bag.path, namespace + topic, clock)
        for topic in (_OBJECT_POSE, _GOAL_POSE)
        if scan.types.get(namespace + topic) == messages.POSE
    }
    return RawEpisode(
        index=index,
        time=states[0],
        position=states[1],
        command_time=sent[0],
        command=sent[1],
        goals=issued,
        applied=bool(arm.applied),
        cameras=_cameras(scan, namespace, clock),
        seen=seen,
        object_poses=poses.get(_OBJECT_POSE),
        goal_poses=poses.get(_GOAL_POSE),
        bag=bag.path,
        arm=name,
        metadata=with_stored_score(metadata, bag.path, name) | bag.marks(),
    )


def _commands(
    scan: Scan, channels: Sequence[Channel], clock: Clock, states: tuple[FloatArray, FloatArray]
) -> tuple[FloatArray, FloatArray]:
    """The times and values of all these topics' commands. A joint that one leaves out is NaN."""
    parts = []
    for stream in (scan.joints[topic][prefix] for topic, prefix in channels):
        sent = clock.seconds(stream), stream.matrix
        parts.append(setpoints(*sent, stream.trajectories, states) if stream.trajectories else sent)
    return np.hstack([time for time, _ in parts]), np.vstack([values for _, values in parts])


def _object_poses(path: Path, topic: str, clock: Clock) -> tuple[FloatArray, FloatArray]:
    stream = Stream()
    for message in Bag(path).messages():
        if "/" + message.topic.lstrip("/") == topic:
            with contextlib.suppress(*UNDECODABLE):
                pose = messages.decode(messages.POSE, message.data)
                stream.add(messages.stamp_ns(pose), message.log_time, messages.pose_values(pose))
    return clock.seconds(stream), np.array(stream.values).reshape(-1, 7)


def _cameras(scan: Scan, namespace: str, clock: Clock) -> dict[str, CameraFrames]:
    cameras: dict[str, CameraFrames] = {}
    # One side of a pair must not borrow a camera from outside its namespace.
    for root in [namespace] if namespace.endswith(("/sim/", "/real/")) else [namespace, "/"]:
        for name in messages.cameras_among(scan.images, root):
            raw = root + messages.camera_topic(name)
            topic = raw if raw in scan.images else f"{raw}/compressed"
            cameras.setdefault(name, _BagFrames(clock.seconds(scan.images[topic]), scan.bag.path, topic))
    return cameras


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
