"""A policy that moves everything, and needs no task."""

import math
from collections.abc import Iterator

import numpy as np

from simreal_ros.arm.calibration import DEFAULT_CALIBRATION, Calibration
from simreal_ros.arm.joints import JointVector, constant
from simreal_ros.arm.motion import minimum_jerk, minimum_jerk_seconds
from simreal_ros.policies.protocol import Observation, PolicySpec

SWEEP_LOWER = constant([-0.9, -1.1, -0.6, -0.4, -1.4, 0.0])
SWEEP_UPPER = constant([0.9, -0.2, 0.35, 1.2, 1.4, 1.1])
"""Every pose in this box is clear of the table and of the arm itself, so joints can move independently."""

APPROACH_SPEED = 1.2
"""Radians a second at the peak, on the way from wherever the arm was."""


class Sweep:
    """Moves every joint through seeded slow and quick moves, with pauses: enough to fit a twin on."""

    spec = PolicySpec(family="sweep")
    revision = 1
    never_blocks = True

    def __init__(self, calibration: Calibration = DEFAULT_CALIBRATION) -> None:
        lower, upper = calibration.limits
        self._lower, self._upper = np.clip([SWEEP_LOWER, SWEEP_UPPER], lower, upper)
        self.reset(0)

    def reset(self, seed: int) -> None:
        self._seed = seed % 2**63
        self._tracks: list[_Track] = []

    def act(self, observation: Observation) -> list[float]:
        if not self._tracks:
            self._tracks = self._plan(observation.position, observation.time)
        return [track.at(observation.time) for track in self._tracks]

    def _plan(self, start: JointVector, now: float) -> list["_Track"]:
        # The same first pose and duration from nearby starts keep two arms with one seed in step.
        entry = (self._lower + self._upper) / 2
        seconds = max(1, math.ceil(minimum_jerk_seconds(np.abs(entry - start).max(), APPROACH_SPEED)))
        return [
            _Track(
                (float(start[joint]), float(entry[joint]), now, seconds),
                _moves(np.random.default_rng([self._seed, joint]), self._lower[joint], self._upper[joint]),
            )
            for joint in range(len(start))
        ]


def _moves(rng: np.random.Generator, lower: float, upper: float) -> Iterator[tuple[float, float, float]]:
    """Endless (pause, goal, seconds), each across the middle. One in every three is quick."""
    angle = middle = float(lower + upper) / 2
    side = float(rng.choice([-1, 1]))
    while True:
        for speed in rng.permutation([rng.uniform(0.5, 1.0), rng.uniform(1.0, 1.8), rng.uniform(2.4, 3.0)]):
            side = -side
            goal = middle + side * rng.uniform(0.2, 1.0) * float(upper - lower) / 2
            seconds = minimum_jerk_seconds(goal - angle, float(speed))
            yield rng.uniform(0.0, 0.35), goal, min(max(seconds, 0.2), 2.5)
            angle = goal


class _Track:
    """One joint's angle over time."""

    def __init__(
        self, first: tuple[float, float, float, float], moves: Iterator[tuple[float, float, float]]
    ) -> None:
        self._from, self._to, self._start, self._seconds = first
        self._moves = moves

    def at(self, time: float) -> float:
        while time > (end := self._start + self._seconds):
            self._from = self._to
            pause, self._to, self._seconds = next(self._moves)
            self._start = end + pause
        return self._from + (self._to - self._from) * minimum_jerk((time - self._start) / self._seconds)
