"""A joint trajectory, interpolated as ros2_control's ``joint_trajectory_controller`` does."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial import polynomial

from simreal_ros.arm.envelope import Refusal, joint_indices
from simreal_ros.arm.joints import FloatArray

MAX_WAYPOINTS = 10_000
"""A trajectory is read between two control cycles."""


class Waypoint(NamedTuple):
    """Has the fields of a ``JointTrajectoryPoint``. Units are seconds and radians."""

    time: float
    positions: Sequence[float]
    velocities: Sequence[float] = ()
    accelerations: Sequence[float] = ()


class Knot(NamedTuple):
    time: float
    derivatives: FloatArray
    """Shape (1 to 3, joints): positions, then velocities and accelerations where they were given."""


class Trajectory:
    """Waypoints for some of the joints. Raises Refusal if they are malformed.

    A segment is linear, cubic where both its ends have velocities, and quintic with accelerations too.
    """

    def __init__(self, names: Sequence[str], waypoints: Sequence[Waypoint]) -> None:
        if not names:
            raise Refusal("It names no joints.")
        if not 0 < len(waypoints) <= MAX_WAYPOINTS:
            raise Refusal(f"It has {len(waypoints)} points. Send 1 to {MAX_WAYPOINTS}.")
        self.names, self.joints = tuple(names), joint_indices(names)
        self.knots = [_knot(number, point, len(names)) for number, point in enumerate(waypoints)]
        self._times = np.array([knot.time for knot in self.knots])
        if not self._times[0] >= 0 or not np.all(np.diff(self._times) > 0):
            raise Refusal("Its points' time_from_start must not be negative, and must rise strictly.")
        self.duration = float(self._times[-1])
        self.end: FloatArray = self.knots[-1].derivatives[0]

    @property
    def extremes(self) -> tuple[FloatArray, FloatArray]:
        """Each joint's lowest and highest waypoint."""
        positions = np.array([knot.derivatives[0] for knot in self.knots])
        return positions.min(axis=0), positions.max(axis=0)

    def at(self, time: float, *, start: Knot) -> tuple[FloatArray, FloatArray]:
        """Positions and velocities. ``start`` is where the arm comes from, before the first waypoint."""
        if time >= self.duration:
            return self.end, np.zeros_like(self.end)
        following = int(np.searchsorted(self._times, time, side="right"))
        return _hermite(self.knots[following - 1] if following else start, self.knots[following], time)


def _knot(number: int, point: Waypoint, width: int) -> Knot:
    rows = point.positions, point.velocities, point.accelerations
    for field, row in zip(Waypoint._fields[1:], rows, strict=True):
        if len(row) != width and (len(row) or field == "positions"):
            raise Refusal(f"Its point {number} has {len(row)} {field} for {width} joints.")
        if not all(map(math.isfinite, row)):
            raise Refusal(f"Its point {number} has {field} that are NaN or infinite.")
    return Knot(point.time, np.array(list(itertools.takewhile(len, rows)), dtype=float))


def _hermite_matrix(order: int) -> FloatArray:
    """From the first ``order`` derivatives at 0 and then at 1, to the polynomial's coefficients."""
    powers = np.eye(2 * order)
    rows = [polynomial.polyval(at, polynomial.polyder(powers, n)) for at in (0, 1) for n in range(order)]
    return np.asarray(np.linalg.inv(rows), dtype=float)


_HERMITE = {order: _hermite_matrix(order) for order in (1, 2, 3)}


def _hermite(before: Knot, after: Knot, time: float) -> tuple[FloatArray, FloatArray]:
    order, span = min(len(before.derivatives), len(after.derivatives)), after.time - before.time
    scale = span ** np.arange(order)[:, None]
    ends = np.vstack([before.derivatives[:order] * scale, after.derivatives[:order] * scale])
    coefficients, exponents = _HERMITE[order] @ ends, np.arange(2 * order)
    powers = ((time - before.time) / span) ** exponents
    return powers @ coefficients, (exponents[1:] * powers[:-1]) @ coefficients[1:] / span
