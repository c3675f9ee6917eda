"""Checking recordings before a fit: what to refuse, and which samples to exclude."""

import hashlib
import logging
from collections.abc import Sequence

import numpy as np
from scipy.ndimage import maximum_filter1d

from simreal_ros.arm.geometry import DEFAULT_GEOMETRY, Geometry
from simreal_ros.arm.joints import ARM_JOINTS, GRIPPER, JOINTS, TICK_RAD, FloatArray
from simreal_ros.arm.kinematics import fingertip_height
from simreal_ros.episodes.cleaning import period
from simreal_ros.episodes.episode import Episode
from simreal_ros.episodes.selection import describe
from simreal_ros.episodes.source import Source
from simreal_ros.errors import InputError
from simreal_ros.sysid.samples import Samples

logger = logging.getLogger(__name__)

NOT_FOLLOWING = "does not follow its commands"
MOVED_TOO_LITTLE = "moved too little to be identified"
LEAST_RANGE = np.radians(5)

_TOUCHING = 0.01
"""Metres. Pressed fingers bend by up to this much."""
_COPIES = {0: "state", 1: "next state", -1: "previous state", 2: "state two frames on"}
_FAR = np.radians(12)
"""A larger tracking error than gravity and friction cause, even on a 5 V arm."""


def fingerprint(episode: Episode) -> str:
    """A hash of the arm's directions of motion, which no unit, calibration or file format changes."""
    directions = np.sign(np.trunc(np.diff(episode.position[:, :GRIPPER], axis=0) / (TICK_RAD / 3)))
    return hashlib.sha256(directions.astype(np.int8).tobytes()).hexdigest()[:8]


def copied_state(source: Source) -> str | None:
    """Which state the actions are copies of, if any."""
    for shift, copied in _COPIES.items():
        gaps = np.concatenate([_gaps_while_moving(episode, shift) for episode in source.episodes])
        if len(gaps) >= 5 and np.median(gaps) < TICK_RAD / 4:
            return copied
    return None


def _gaps_while_moving(episode: Episode, shift: int) -> FloatArray:
    """The distance from each command to the position ``shift`` frames after it was sent."""
    frame = np.searchsorted(episode.time, episode.command_time, "right") - 1
    inside = (frame >= 1) & (frame + max(shift, 1) < len(episode.time))
    rows, position = frame[inside], episode.position[:, :GRIPPER]
    moving = np.abs(position[rows + 1] - position[rows]).max(axis=1) > 1.5 * TICK_RAD
    return np.abs(episode.command[inside, :GRIPPER] - position[rows + shift]).max(axis=1)[moving]


def below_table(source: Source, geometry: Geometry = DEFAULT_GEOMETRY) -> str | None:
    """A warning if forward kinematics puts the recorded arm below the twin's table."""
    poses = np.concatenate([episode.position for episode in source.episodes])
    depths = -fingertip_height(poses, geometry)
    if (share := np.mean(depths > _TOUCHING)) < 0.01:
        return None
    return (
        f"In {share:.0%} of the frames of {source.path} the angles put the fingers below the twin's table, "
        f"by up to {1000 * np.quantile(depths, 0.995):.0f} mm. In a panel, a policy trained on this data may "
        "press on the table. `simreal sysid` estimates an arm's own zeros and table."
    )


def joints_not_following(episodes: Sequence[Samples], least_motion: float = np.radians(1.5)) -> list[str]:
    """Joints that are stuck, limp, reversed, scaled or far off."""
    position = np.concatenate([episode.position for episode in episodes])
    command = np.concatenate([episode.command for episode in episodes])
    return [
        name
        for joint, name in enumerate(JOINTS)
        if _fails_to_follow(position[:, joint], command[:, joint], joint == GRIPPER, least_motion)
    ]


def _fails_to_follow(
    position: FloatArray, command: FloatArray, is_gripper: bool, least_motion: float
) -> bool:
    # An object in the jaws keeps them from most of their commands, so a gripper is given more room.
    if np.quantile(np.abs(position - command), 0.05 if is_gripper else 0.5) > _FAR:
        return True
    # A glitch must not set the slope.
    position, command = (np.clip(x, *np.quantile(x, [0.02, 0.98])) for x in (position, command))
    commanded = command - command.mean()
    if np.abs(commanded).mean() < least_motion:
        return bool(np.std(position) > _FAR / 2 + 2 * np.std(command))
    slope = commanded @ position / (commanded @ commanded)
    return not (0.1 if is_gripper else 0.35) < slope < 1.6


def screen(source: Source) -> tuple[list[Samples], list[str]]:
    """Return the samples that the servo law can explain, and the joints that are wholly excluded."""
    if copied := copied_state(source):
        raise InputError(
            f"The actions in {source.path} copy the {copied}, as in hand-guided or simulated data, so "
            "there are no commands to fit to. Record with a leader arm, a policy or `simreal capture`."
        )
    episodes = [Samples.of(episode) for episode in source.episodes]
    excluded = joints_not_following(episodes)
    if set(ARM_JOINTS) <= set(excluded):
        raise InputError(
            f"In {source.path} no arm joint follows its commands. Actions must be position goals, in the "
            "positions' unit and order, and not changes or end-effector poses."
        )
    kept = np.array([~np.isin(JOINTS, excluded + _not_following_in(episode)) for episode in episodes])
    for name, follows in zip(JOINTS, kept.T, strict=True):
        if not follows.all():
            failing = describe(episodes[number].episode.index for number in np.flatnonzero(~follows))
            where = f" in episodes {failing}, and is left out there" if follows.any() else ", and is left out"
            logger.warning("%s: %s %s%s.", source.path, name, NOT_FOLLOWING, where)
    screened = [episode.only(row & ~_gripping(episode)) for episode, row in zip(episodes, kept, strict=True)]
    return screened, [name for name, follows in zip(JOINTS, kept.T, strict=True) if not follows.any()]


def _not_following_in(samples: Samples) -> list[str]:
    """As ``joints_not_following``, but needing more motion, since one episode is weak evidence."""
    if samples.episode.duration < 3:
        return []
    return [name for name in joints_not_following([samples], np.radians(5)) if name in ARM_JOINTS]


def _gripping(samples: Samples) -> np.ndarray:
    """Shape (N, 6): where the gripper stands still on an object, and the moments around that."""
    step, jaw = period(samples.episode.time), samples.position[:, GRIPPER]
    soon = np.interp(samples.episode.time + 0.15, samples.episode.time, jaw)
    stalled = (jaw - samples.command[:, GRIPPER] > np.radians(2.5)) & (np.abs(soon - jaw) < np.radians(0.5))
    gripping = np.zeros(samples.position.shape, bool)
    gripping[:, GRIPPER] = maximum_filter1d(stalled, min(2 * round(0.25 / step) + 1, 2 * len(jaw)))
    return gripping


def still_joints(episodes: Sequence[Samples]) -> list[str]:
    """Joints that moved less than ``LEAST_RANGE`` in every episode, ignoring glitches."""
    moved = np.zeros(len(JOINTS), bool)
    for episode in episodes:
        lowest, highest = np.quantile(episode.position, [0.01, 0.99], axis=0)
        moved |= (highest - lowest >= LEAST_RANGE) & episode.seconds.any(axis=0)
    return [name for name, enough in zip(JOINTS, moved, strict=True) if not enough]
