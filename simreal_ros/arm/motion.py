"""A slow, smooth move through a few poses."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from simreal_ros.arm.joints import HOME, JointVector, constant
from simreal_ros.arm.kinematics import clearance

PEAK_SPEED = constant([0.9, 0.9, 0.9, 0.9, 0.9, 1.5])
"""Radians a second."""
_RAISED_FIRST = ((1,), (2,), (3,), (1, 2), (1, 3), (2, 3))


def route(start: JointVector, end: JointVector, *, via: JointVector = HOME) -> list[JointVector]:
    """The first clear way: straight, by ``via``, or by ``via`` with some pitch joints going first."""
    raised = [np.where(np.isin(range(6), joints), via, start) for joints in _RAISED_FIRST]
    ways = [[start, end], [start, via, end], *([start, pose, via, end] for pose in raised)]
    return next((way for way in ways if all(_is_clear(*leg) for leg in pairwise(way))), ways[1])


def _is_clear(start: JointVector, end: JointVector) -> bool:
    """Whether a straight move comes no nearer to the table or the arm than its ends do."""
    margins = np.array([clearance(pose) for pose in np.linspace(start, end, 20)])
    least = np.minimum(np.minimum(margins[0], margins[-1]), (0.02, 0.0))
    return bool(np.all(margins >= least - 0.002))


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
