"""One continuous stretch of an arm's commands and measured positions."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from simreal_ros.arm.joints import JOINTS, FloatArray
from simreal_ros.errors import InputError


@dataclass(frozen=True, kw_only=True, eq=False)
class Episode:
    """Radians and seconds. Both series share one clock, and each rises strictly.

    A command holds until the next. Where a position and a command have the same time, the position was
    read first. Positions after the first are NaN only in a source that is read to be replayed.
    """

    index: int
    """The episode's number in its source. The segments of one that was split at a gap share it."""
    time: FloatArray
    """Shape (N,): when each position was sampled."""
    position: FloatArray
    """Shape (N, 6)."""
    command_time: FloatArray
    """Shape (M,): when each command was sent to the servos."""
    command: FloatArray
    """Shape (M, 6)."""
    metadata: Mapping[str, Any] = field(default_factory=dict)
    """What the source says of it, such as ``backend``, ``policy``, ``task``, ``seed`` and ``settings``."""

    def __post_init__(self) -> None:
        for name, time, values in (
            ("position", self.time, self.position),
            ("command", self.command_time, self.command),
        ):
            if values.shape != (len(time), len(JOINTS)):
                raise InputError(f"{name} has shape {values.shape}, but ({len(time)}, 6) fits its times.")
            if not np.all(np.diff(time) > 0):
                raise InputError(f"The times of {name} in episode {self.index} do not rise strictly.")

    @property
    def duration(self) -> float:
        return float(self.time[-1] - self.time[0])
