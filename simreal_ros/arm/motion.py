"""Smooth motion profiles, and collision-free paths for slow moves."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from simreal_ros.arm.geometry import RELEASE_GEOMETRY, Geometry
from simreal_ros.arm.joints import FOLDED, HOME, JOINTS, JointVector, constant
from simreal_ros.arm.kinematics import clearance, fingertip_height

PEAK_SPEED = constant([0.9, 0.9, 0.9, 0.9, 0.9, 1.5])
"""Radians a second."""
_AMPLE = constant([0.02, 0.0])
"""The clearance from the table and from the arm itself that is enough, in metres."""
_SLACK = 0.002
_CHECK_EVERY_RAD = 0.06
_WRIST_ANGLES = constant(np.arange(0.0, 1.7, 0.005))
_LIFT_OFF_RAD = (0.3, 0.1)
# The joints that may go ahead of the others. The gripper goes with the wrist's roll.
_GROUPS = np.array(
    [[1, 0, 0, 0, 0, 0], [0, 1, 0, 0, 0, 0], [0, 0, 1, 0, 0, 0], [0, 0, 0, 1, 0, 0], [0, 0, 0, 0, 1, 1]]
)
_Clearance = Callable[[JointVector], tuple[float, float]]


def smoothstep(share: float) -> float:
    """From 0 to 1, at rest at both ends. Its peak speed is 1.5 times its mean."""
    return share * share * (3 - 2 * share)


def minimum_jerk(share: float) -> float:
    """From 0 to 1, with no acceleration at either end."""
    share = min(max(share, 0.0), 1.0)
    return share**3 * (10 - 15 * share + 6 * share * share)


def minimum_jerk_seconds(distance: float, peak_speed: float) -> float:
    return 1.875 * abs(distance) / peak_speed


def folded_on_table(geometry: Geometry, folded: JointVector = FOLDED) -> JointVector:
    """The folded pose, with the wrist turned until the fingers lie on the table, or else hang."""
    if geometry == RELEASE_GEOMETRY:
        return folded
    poses = np.tile(folded, (len(_WRIST_ANGLES), 1))
    poses[:, JOINTS.index("wrist_flex")] = _WRIST_ANGLES
    return poses[np.argmax(fingertip_height(poses, geometry) < 0) - 1]


def route(
    start: JointVector, end: JointVector, *, via: JointVector = HOME, geometry: Geometry | None = None
) -> list[JointVector]:
    """Poses from ``start`` to ``end`` that come no nearer to the table or the arm than those two are.

    The path is straight if possible, or else passes ``via``. A leg that is still too near moves some joints
    first. If no path is clear, the least violation wins. A hand on the table is lifted first, or it jams.
    """
    room: _Clearance = partial(clearance, geometry=geometry)
    least = _least(room, start, end)
    if not _violation(room, [start, end], least):
        return [start, end]
    for lifted in _lift_offs(room, start, via):
        if not _violation(room, [start, lifted], least):
            poses = [start, *_detour(room, lifted, end, via)]
            if not _violation(room, poses, least):
                return poses
    return _detour(room, start, end, via)


def _least(room: _Clearance, start: JointVector, end: JointVector) -> JointVector:
    return np.minimum(np.minimum(room(start), room(end)), _AMPLE) - _SLACK


def _lift_offs(room: _Clearance, start: JointVector, toward: JointVector) -> list[JointVector]:
    """Short moves of some joints that raise a low hand, the highest first."""
    if (height := room(start)[0]) >= _AMPLE[0]:
        return []
    poses = [
        start + np.clip(toward - start, -most, most) * (0, *moves, 0, 0)
        for most in _LIFT_OFF_RAD
        for moves in itertools.product((0, 1), repeat=3)  # the lift, the elbow and the wrist's flex
    ]
    raised = [pose for pose in poses if room(pose)[0] > height + _AMPLE[0] / 2]
    return sorted(raised, key=lambda pose: -room(pose)[0])


def _detour(room: _Clearance, start: JointVector, end: JointVector, via: JointVector) -> list[JointVector]:
    least = _least(room, start, end)
    corners = [via] if not np.array_equal(via, end) else []
    poses = [start]
    for goal in (*corners, end):
        poses += _best_path(room, poses[-1], goal, least)[1:]
    return poses


def _best_path(
    room: _Clearance, start: JointVector, end: JointVector, least: JointVector
) -> list[JointVector]:
    best, shallowest = [start, end], np.inf
    for path in _paths(start, end):
        if (depth := _violation(room, path, least, give_up=shallowest)) < shallowest:
            best, shallowest = path, depth
        if not shallowest:
            break
    return best


def _paths(start: JointVector, end: JointVector) -> Iterator[list[JointVector]]:
    yield [start, end]
    for count in range(1, len(_GROUPS)):
        for groups in itertools.combinations(_GROUPS, count):
            yield [start, np.where(np.any(groups, axis=0), end, start), end]


def _violation(
    room: _Clearance, poses: Sequence[JointVector], least: JointVector, give_up: float = _SLACK / 10
) -> float:
    """Metres by which the path's clearance falls short of ``least``. The search stops at ``give_up``."""
    depth, (lowest, nearest) = 0.0, least.tolist()
    for start, end in itertools.pairwise(poses):
        for pose in np.linspace(start, end, 2 + int(np.abs(end - start).max() / _CHECK_EVERY_RAD)):
            height, gap = room(pose)
            if (depth := max(depth, lowest - height, nearest - gap)) >= give_up:
                return depth
    return depth


class SlowMove:
    """A trajectory that is linear in joint space and stops at each pose."""

    def __init__(self, poses: Sequence[JointVector]) -> None:
        self._legs = [
            (a, b, 1.5 * float(np.max(np.abs(b - a) / PEAK_SPEED))) for a, b in itertools.pairwise(poses)
        ]
        self.end = poses[-1]
        self.duration = sum(seconds for _, _, seconds in self._legs)

    def at(self, time: float) -> JointVector:
        for start, end, seconds in self._legs:
            if time < seconds:
                return start + (end - start) * smoothstep(time / seconds)
            time -= seconds
        return self.end.copy()
