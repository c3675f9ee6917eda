"""A hand that moves the emulated arm as a person moved a leader."""

from collections.abc import Sequence

import numpy as np

from simreal_ros.arm import units
from simreal_ros.arm.calibration import Calibration
from simreal_ros.arm.joints import GRIPPER, JointVector
from simreal_ros.episodes.episode import Episode
from simreal_ros.errors import InputError

_JOIN_SECONDS, _JOIN_SPEED = 1.0, 1.0
"""The minimum duration and the maximum speed (rad/s) of the move between episodes."""


class Playback:
    """Plays the episodes' commands, which are what their leader read, in order and then over again.

    As in teleoperation, arm joints keep their angles, and the gripper keeps its share of the range.
    """

    def __init__(self, episodes: Sequence[Episode], recorded: Calibration, played: Calibration) -> None:
        episodes = [episode for episode in episodes if len(episode.command)]
        if not episodes:
            raise InputError("The recording holds no commands, so there is nothing to play.")
        times, poses, start = [], [], 0.0
        for episode, following in zip(episodes, [*episodes[1:], episodes[0]], strict=True):
            times.append(start + episode.command_time - episode.command_time[0])
            poses.append(episode.command)
            way = np.abs(following.command[0] - episode.command[-1]).max()
            start = times[-1][-1] + max(_JOIN_SECONDS, way / _JOIN_SPEED)
        self._times = np.append(np.concatenate(times), start)
        self._poses = np.vstack([*poses, poses[0][0]])
        share = units.from_radians(self._poses, "percent", recorded)
        self._poses[:, GRIPPER] = units.to_radians(share, "percent", played)[:, GRIPPER]

    def __call__(self, seconds: float) -> JointVector:
        seconds %= self._times[-1]
        after = int(self._times.searchsorted(seconds, side="right"))
        share = (seconds - self._times[after - 1]) / (self._times[after] - self._times[after - 1])
        return self._poses[after - 1] + share * (self._poses[after] - self._poses[after - 1])
