"""A slow, smooth move through a few poses."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from simreal_ros.arm.joints import HOME, JointVector, constant
from simreal_ros.arm.kinematics import clearance

PEAK_SPEED = constant([0.9, 0.9, 0.9, 0.9, 0.9, 1.5])
"""Radians a second."""


def route(start: JointVector, end: JointVector, *, via: JointVector = HOME) -> list[JointVector]:
    """Straight if that comes no nearer to the table or the arm than its ends do, and else by ``via``."""
    margins = np.array([clearance(pose) for pose in np.linspace(start, end, 20)])
    least = np.minimum(np.minimum(margins[0], margins[-1]), (0.02, 0.0))
    return [start, end] if np.all(margins >= least - 0.002) else [start, via, end]


class SlowMove:
    """Straight in joint space, and at a standstill on each pose."""

    def __init__(self, poses: Sequence[JointVector]) -> None:
        # A smoothstep's peak speed is 1.5 times its mean.
        self._legs = [(a, b, 1.5 * float(np.max(np.abs(b - a) / PEAK_SPEED))) for a, b in pairwise(poses)]
        self.end = poses[-1]
        self.duration = sum(seconds for _, _, seconds in self._legs)

    def at(self, time: float) -> JointVector:
        for start, end, seconds in self._legs:
            if time < seconds:
                share = time / seconds
                return start + (end - start) * share**2 * (3 - 2 * share)
            time -= seconds
        return self.end.copy()
