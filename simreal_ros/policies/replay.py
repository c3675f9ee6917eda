"""A policy that plays the commands of a recorded episode."""

import math
from pathlib import Path
from typing import cast

import numpy as np

from simreal_ros.arm.calibration import DEFAULT_CALIBRATION, Calibration
from simreal_ros.arm.joints import HOME, JointVector
from simreal_ros.arm.motion import SlowMove, route
from simreal_ros.arm.units import Units
from simreal_ros.episodes.episode import Episode
from simreal_ros.episodes.resampling import measured_rate
from simreal_ros.episodes.source import load_source
from simreal_ros.errors import InputError
from simreal_ros.policies.protocol import Observation, PolicySpec

FASTEST_RATE = 100.0
"""The driver's own. A faster source is played at this rate, in the same time."""
SETTLE_SECONDS = 0.3


class Replay:
    """Moves slowly to the episode's first pose, plays its commands on their clock, then holds the last."""

    never_blocks = True

    def __init__(self, episode: Episode, calibration: Calibration) -> None:
        self._times = episode.command_time - episode.command_time[0]
        self._commands = episode.command
        self._first_pose = np.clip(episode.position[0], *calibration.limits)
        self.spec = PolicySpec(rate=_rate(self._times), family="replay")
        # The first route compiles, which would outlast the deadline of an action.
        route(HOME, self._first_pose)
        self.reset(0)

    def reset(self, seed: int) -> None:
        self._approach: SlowMove | None = None
        self._start = 0.0
        self.finished = False

    def act(self, observation: Observation) -> JointVector:
        rate = self.spec.rate
        if self._approach is None:
            self._approach = SlowMove(route(observation.position, self._first_pose))
            self._start = math.ceil((self._approach.duration + SETTLE_SECONDS) * rate) / rate
        # Half a tick on, so that jitter neither repeats nor skips a frame.
        played = observation.time - self._start + 0.5 / rate
        if played < 0:
            return self._approach.at(observation.time)
        self.finished = played > self._times[-1] + SETTLE_SECONDS
        return self._commands[np.searchsorted(self._times, played, side="right") - 1]


def load_episode(
    path: Path,
    rig: Calibration,
    *,
    episode: str | None = None,
    arm: str | None = None,
    units: str | None = None,
    calibration: str | None = None,
) -> Episode:
    """The numbered episode of any SOURCE, or its first. Spans that it does not tell are the ``rig``'s."""
    if episode is not None and not episode.isdecimal():
        raise InputError(f"Policy replay: episode is one number, such as 3, not {episode!r}.")
    return load_source(
        path,
        units=cast("Units | None", units),
        calibration=calibration,
        arm=arm,
        episodes=episode,
        commands_only=True,
        likely_calibration=None if rig == DEFAULT_CALIBRATION else rig,
    ).episodes[0]


def _rate(times: np.ndarray) -> float:
    rate = measured_rate(times)
    # Commands that came only now and then are held, as they were, so that the slow move stays smooth.
    return float(min(round(rate), FASTEST_RATE)) if rate >= 10 else PolicySpec().rate
