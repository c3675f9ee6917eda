"""Which topics of a bag hold each arm's positions and commands: by our names, or else by type and joints."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from simreal_ros.episodes import naming
from simreal_ros.episodes.bags import messages
from simreal_ros.episodes.bags.streams import Scan
from simreal_ros.episodes.selection import ReadOptions
from simreal_ros.errors import InputError

STATES = "joint_states"
APPLIED = "applied_commands"
ISSUED = ("joint_commands", "forward_controller/commands")


class Channel(NamedTuple):
    """One arm's joints on one topic."""

    topic: str
    prefix: str
    """Of the joints' names."""

    @property
    def words(self) -> set[str]:
        return set(naming.words_of(f"{self.topic} {self.prefix}"))

    @property
    def base(self) -> str:
        """What the topics beside this one start with."""
        is_standard = self.topic.endswith(STATES)
        return self.topic.removesuffix(STATES) if is_standard else self.topic.rpartition("/")[0] + "/"

    @property
    def is_leader(self) -> bool:
        return bool(self.words & naming.LEADER_WORDS)


@dataclass
class ArmTopics:
    states: Channel
    issued: list[Channel]
    """The commands as they were sent."""
    applied: list[Channel] = field(default_factory=list)
    """The commands after our safety envelope."""
    guessed: bool = False
    """Whether they were found by type, so that ``issued`` may still hold rivals: see ``choose_commands``."""


def find_arms(scan: Scan, options: ReadOptions) -> dict[str, ArmTopics]:
    """By name, each arm that has both positions and commands."""
    channels = [Channel(topic, prefix) for topic, streams in scan.joints.items() for prefix in streams]
    given = _named(scan, channels, options.commands, "--commands") if options.commands else []
    if options.positions:
        states = _named(scan, channels, options.positions, "--positions")
    else:
        states = [c for c in channels if c not in given and _is_state(scan, c)]
    leaders = [] if options.positions else [channel for channel in states if channel.is_leader]
    followers = [channel for channel in states if channel not in leaders] or states
    if given:
        arms = _assign(followers, given, guessed=False)
    elif not (arms := _by_our_names(scan, followers, channels)) and not scan.bag.metadata:
        commands = [channel for channel in channels if _is_command(scan, channel) or channel in leaders]
        arms = _assign(followers, [channel for channel in commands if channel not in followers], guessed=True)
    names = [_arm_name(scan, arm.states) for arm in arms]
    if len(set(names)) < len(names):
        names = [f"{arm.states.topic}/{arm.states.prefix}".strip("/") for arm in arms]
    return dict(zip(names, arms, strict=True))


def choose_commands(scan: Scan, arm: ArmTopics) -> list[Channel]:
    """Of the topics that may hold an arm's commands, those nearest to its servos. Rivals are refused."""

    def distance(channel: Channel) -> tuple[bool, bool, bool]:
        return _is_state(scan, channel), channel.is_leader, not channel.topic.startswith(arm.states.base)

    nearest = min(map(distance, arm.issued))
    chosen = [channel for channel in arm.issued if distance(channel) == nearest]
    if np.max(sum(commanded_joints(scan, [channel]).astype(int) for channel in chosen)) > 1:
        raise InputError(
            f"{scan.bag.path} has several topics that could be the commands for {arm.states.topic}: "
            f"{', '.join(channel.topic for channel in chosen)}. Name the right one with --commands."
        )
    return chosen


def commanded_joints(scan: Scan, channels: Sequence[Channel]) -> np.ndarray:
    """Shape (6,): whether any of these gives a value for each joint."""
    values = np.vstack([scan.joints[topic][prefix].matrix for topic, prefix in channels])
    return np.asarray(np.isfinite(values).any(axis=0))


def _named(scan: Scan, channels: Sequence[Channel], given: str, flag: str) -> list[Channel]:
    topics = ["/" + topic.strip().strip("/") for topic in given.split(",")]
    for topic in topics:
        if topic not in scan.joints:
            problem = "does not hold the SO-101's joints" if topic in scan.types else "is not a topic"
            raise InputError(
                f"{flag} {topic} {problem} in {scan.bag.path}. "
                f"The topics with its joints are: {', '.join(scan.joints) or 'none'}."
            )
    return [channel for channel in channels if channel.topic in topics]


def _is_state(scan: Scan, channel: Channel) -> bool:
    if scan.types[channel.topic] != messages.JOINT_STATE:
        return False
    named_so = channel.topic.endswith(STATES) and not _last_words(channel) & naming.COMMAND_WORDS
    return named_so or (not _is_command(scan, channel) and bool(commanded_joints(scan, [channel]).all()))


def _is_command(scan: Scan, channel: Channel) -> bool:
    """A JointTrajectory, or a topic named as commands are, unless its controller is not one of position."""
    kind = scan.types[channel.topic]
    if kind == messages.FLOAT_ARRAY and channel.words & naming.NOT_POSITIONS:
        return False
    return kind == messages.TRAJECTORY or bool(channel.words & naming.COMMAND_WORDS)


def _last_words(channel: Channel) -> set[str]:
    return set(naming.words_of(channel.topic.rpartition("/")[2]))


def _by_our_names(scan: Scan, states: Sequence[Channel], channels: Sequence[Channel]) -> list[ArmTopics]:
    def beside(state: Channel, names: Sequence[str]) -> list[Channel]:
        alone = len(scan.joints[state.topic]) == 1
        own = [channel for channel in channels if alone or channel.prefix == state.prefix]
        return [channel for name in names for channel in own if channel.topic == state.base + name]

    arms = [ArmTopics(s, beside(s, ISSUED), beside(s, [APPLIED])) for s in states if s.topic.endswith(STATES)]
    return [arm for arm in arms if arm.issued or arm.applied]


def _assign(states: Sequence[Channel], commands: Sequence[Channel], *, guessed: bool) -> list[ArmTopics]:
    """Give each command to the arm whose own words it shares, such as ``left``, or else to every arm."""
    if not states:
        return []
    common = set.intersection(*(state.words for state in states))
    arms = [ArmTopics(state, [], guessed=guessed) for state in states]
    for command in commands:
        shared = [len((state.words - common) & command.words) for state in states]
        for arm in (arm for arm, count in zip(arms, shared, strict=True) if count == max(shared)):
            arm.issued.append(command)
    return [arm for arm in arms if arm.issued]


def _arm_name(scan: Scan, states: Channel) -> str:
    namespace = states.base.removesuffix("follower/").strip("/")
    return "/".join(filter(None, [namespace, states.prefix if len(scan.joints[states.topic]) > 1 else ""]))
