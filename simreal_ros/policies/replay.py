"""A policy that plays the commands of a recorded episode."""

import math

import numpy as np

from simreal_ros.arm.calibration import Calibration
from simreal_ros.arm.joints import HOME, JointVector
from simreal_ros.arm.motion import SlowMove, route
from simreal_ros.episodes.episode import Episode
from simreal_ros.episodes.resampling import measured_rate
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
        measured = measured_rate(self._times)
        # Occasional commands are held at the default rate, so that the slow move stays smooth.
        rate = float(min(round(measured), FASTEST_RATE)) if measured >= 10 else PolicySpec().rate
        self.spec = PolicySpec(rate=rate, family="replay")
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
