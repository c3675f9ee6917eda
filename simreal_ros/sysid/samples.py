"""An episode's positions, each paired with the command that it should have reached."""

from dataclasses import dataclass

import numpy as np

from simreal_ros.arm.joints import FloatArray
from simreal_ros.episodes.cleaning import period
from simreal_ros.episodes.episode import Episode

USUAL_LAG = 0.12
"""Seconds by which a real joint trails its command."""


@dataclass(frozen=True, eq=False)
class Samples:
    """Arrays have shape (N, 6)."""

    episode: Episode
    command: FloatArray
    seconds: FloatArray
    """Each sample's weight: the time that it covers, or zero if it is excluded."""

    @classmethod
    def of(cls, episode: Episode) -> "Samples":
        seconds = np.full(episode.position.shape, period(episode.time))
        return cls(episode, command_at(episode, episode.time - USUAL_LAG), seconds)

    @property
    def position(self) -> FloatArray:
        return self.episode.position

    def only(self, kept: np.ndarray) -> "Samples":
        return Samples(self.episode, self.command, self.seconds * kept)


def interpolate(times: FloatArray, known_times: FloatArray, rows: FloatArray) -> FloatArray:
    return np.column_stack([np.interp(times, known_times, column) for column in rows.T])


def command_at(episode: Episode, times: FloatArray) -> FloatArray:
    """The last command sent by each time. Before the first command, the first position."""
    sent = np.searchsorted(episode.command_time, times, "right")
    return np.vstack([episode.position[0], episode.command])[sent]
