"""Forward and inverse kinematics, and how near the arm is to the table and to itself.

The loops are compiled, because the envelope and the scripted policy run them on every control cycle.
They take the links as arguments: numba's cache would not notice a change to a global from ``links``.
"""

import math
from functools import lru_cache

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from simreal_ros.arm import links
from simreal_ros.arm.calibration import DEFAULT_CALIBRATION
from simreal_ros.arm.geometry import Geometry, driven_geometry, link_origins
from simreal_ros.arm.joints import HOME, JOINTS, WRIST_ROLL, FloatArray, JointVector
from simreal_ros.errors import InputError

_HAND = 5
_REACHED_M = 1e-4


def _transform(position: ArrayLike, quaternion: ArrayLike) -> FloatArray:
    """Shape (3, 4): a rotation, then a translation."""
    return np.column_stack([links.rotation_matrix(quaternion), np.asarray(position, dtype=float)])


@lru_cache(maxsize=64)
def _link_transforms(geometry: Geometry) -> FloatArray:
    return np.array([_transform(*origin) for origin in link_origins(geometry)])


_last_chain: tuple[Geometry, FloatArray] | None = None


def _chain(geometry: Geometry) -> FloatArray:
    """Each link's transform. Every tick asks with the same geometry, and hashing it is slow."""
    global _last_chain
    if (last := _last_chain) is None or last[0] is not geometry:
        last = _last_chain = geometry, _link_transforms(geometry)
    return last[1]


_TOOL = _transform(links.GRIPPER_FRAME_POSITION, links.GRIPPER_FRAME_QUATERNION)


@njit(cache=True)
def _compose(first: FloatArray, second: FloatArray, out: FloatArray) -> None:
    for row in range(3):
        for column in range(4):
            out[row, column] = (
                first[row, 0] * second[0, column]
                + first[row, 1] * second[1, column]
                + first[row, 2] * second[2, column]
            )
        out[row, 3] += first[row, 3]


@njit(cache=True)
def place_links(q: FloatArray, chain: FloatArray, frames: FloatArray) -> None:
    """Fill ``frames``, shape (7, 3, 4), with each link's pose in the base frame."""
    for row in range(3):
        for column in range(4):
            frames[0, row, column] = chain[0, row, column]
    for joint in range(6):
        frame = frames[joint + 1]
        _compose(frames[joint], chain[joint + 1], frame)
        cos, sin = math.cos(q[joint]), math.sin(q[joint])
        for row in range(3):
            x, y = frame[row, 0], frame[row, 1]
            frame[row, 0], frame[row, 1] = cos * x + sin * y, cos * y - sin * x


@njit(cache=True)
def _tool_poses(q: FloatArray, chain: FloatArray, tool: FloatArray, out: FloatArray) -> None:
    frames = np.empty((7, 3, 4))
    for sample in range(len(q)):
        place_links(q[sample], chain, frames)
        _compose(frames[_HAND], tool, out[sample])


def _angles(q: ArrayLike) -> FloatArray:
    """A fresh array, since numba would compile everything again for a read-only or strided one."""
    angles = np.array(q, dtype=float, order="C")
    if angles.shape[-1:] != (len(JOINTS),):
        raise InputError(f"Joint angles should have shape (..., 6), not {angles.shape}.")
    return angles


def gripper_pose(position: ArrayLike, geometry: Geometry | None = None) -> tuple[FloatArray, FloatArray]:
    """The gripper frame's position (..., 3) and rotation (..., 3, 3), for angles of shape (..., 6).

    The rotation's first column points out along the fingers, and its last toward the moving jaw.
    ``geometry`` is by default that of the arm being driven.
    """
    angles, chain = _angles(position), _chain(geometry or driven_geometry())
    poses = np.empty((*angles.shape[:-1], 3, 4))
    _tool_poses(angles.reshape(-1, 6), chain, _TOOL, poses.reshape(-1, 3, 4))
    return poses[..., 3], poses[..., :3]


def link_poses(position: ArrayLike, geometry: Geometry) -> FloatArray:
    """Every link's rotation and position in the base frame, shape (N, 7, 3, 4), for angles (N, 6)."""
    angles, chain = _angles(position), _chain(geometry)
    poses = np.empty((len(angles), len(links.LINKS), 3, 4))
    for q, frames in zip(angles, poses, strict=True):
        place_links(q, chain, frames)
    return poses


@njit(cache=True)
def _tip_heights(q: FloatArray, chain: FloatArray, centres: FloatArray) -> FloatArray:
    frames, heights = np.empty((7, 3, 4)), np.full(len(q), math.inf)
    for sample in range(len(q)):
        place_links(q[sample], chain, frames)
        for finger in range(2):
            row, centre = frames[_HAND + finger, 2], centres[finger]
            height = row[0] * centre[0] + row[1] * centre[1] + row[2] * centre[2] + row[3]
            heights[sample] = min(heights[sample], height)
    return heights


def fingertip_height(position: ArrayLike, geometry: Geometry) -> FloatArray:
    """Metres from the table up to the lower fingertip, for angles of shape (..., 6)."""
    angles = _angles(position)
    heights = _tip_heights(angles.reshape(-1, 6), _chain(geometry), np.array(links.FINGERTIP_CENTRES))
    return heights.reshape(angles.shape[:-1]) - links.FINGERTIP_RADIUS


@njit(cache=True)
def _linearise(
    q: FloatArray, chain: FloatArray, tool: FloatArray, goal: FloatArray, weight: float
) -> tuple[FloatArray, FloatArray, float]:
    """The Jacobian (6, 4), the error (6,) and its squared norm.

    Even rows are for the position, and odd rows for the direction of approach, times ``weight``.
    """
    frames, pose, jacobian, error = np.empty((7, 3, 4)), np.empty((3, 4)), np.empty((6, 4)), np.empty(6)
    place_links(q, chain, frames)
    _compose(frames[_HAND], tool, pose)
    cost = 0.0
    for x in range(3):
        y, z = (x + 1) % 3, (x + 2) % 3
        for joint in range(4):
            frame = frames[joint + 1]
            lever_y, lever_z = pose[y, 3] - frame[y, 3], pose[z, 3] - frame[z, 3]
            jacobian[2 * x, joint] = frame[y, 2] * lever_z - frame[z, 2] * lever_y
            jacobian[2 * x + 1, joint] = weight * (frame[y, 2] * pose[z, 0] - frame[z, 2] * pose[y, 0])
        error[2 * x] = goal[x] - pose[x, 3]
        error[2 * x + 1] = weight * (goal[3 + x] - pose[x, 0])
        cost += error[2 * x] ** 2 + error[2 * x + 1] ** 2
    return jacobian, error, cost


@njit(cache=True)
def _damped_step(
    q: FloatArray, limits: FloatArray, damping: float, jacobian: FloatArray, error: FloatArray
) -> FloatArray:
    """Solve (JᵀJ + damping I) step = Jᵀ error, freezing joints that press on a limit."""
    hessian, step = np.zeros((4, 4)), np.zeros(4)
    for i in range(4):
        for row in range(6):
            step[i] += jacobian[row, i] * error[row]
            for j in range(4):
                hessian[i, j] += jacobian[row, i] * jacobian[row, j]
        pressing = q[i] <= limits[0, i] if step[i] < 0 else q[i] >= limits[1, i]
        hessian[i, i] += 1e9 if pressing else damping
    for i in range(4):  # Gauss-Jordan elimination
        for other in range(4):
            if other != i:
                factor = hessian[other, i] / hessian[i, i]
                step[other] -= factor * step[i]
                for j in range(4):
                    hessian[other, j] -= factor * hessian[i, j]
    for i in range(4):
        step[i] /= hessian[i, i]
    return step


@njit(cache=True)
def _descend(
    q: FloatArray, chain: FloatArray, tool: FloatArray, goal: FloatArray, weight: float, limits: FloatArray
) -> float:
    """Levenberg-Marquardt on the first four joints of ``q``, in place. Returns the distance left."""
    jacobian, error, cost = _linearise(q, chain, tool, goal, weight)
    damping = 1e-4
    for _ in range(80):
        step = _damped_step(q, limits, damping, jacobian, error)
        longest = max(abs(step[0]), abs(step[1]), abs(step[2]), abs(step[3]))
        if longest < 1e-7:
            break
        before = q[0], q[1], q[2], q[3]
        for i in range(4):
            q[i] = min(max(q[i] + step[i] * min(1.0, 0.4 / longest), limits[0, i]), limits[1, i])
        new_jacobian, new_error, new_cost = _linearise(q, chain, tool, goal, weight)
        if new_cost < cost:
            jacobian, error, cost = new_jacobian, new_error, new_cost
            damping = max(damping / 5, 1e-9)
        else:
            q[0], q[1], q[2], q[3] = before
            damping *= 6
    return math.sqrt(error[0] ** 2 + error[2] ** 2 + error[4] ** 2)


def solve_ik(
    point: ArrayLike,
    *,
    seed: ArrayLike,
    limits: tuple[JointVector, JointVector] = DEFAULT_CALIBRATION.limits,
    approach: ArrayLike | None = None,
    roll: float | None = None,
    offset: ArrayLike | None = None,
    geometry: Geometry | None = None,
) -> JointVector:
    """Angles within ``limits`` that bring the gripper frame to ``point``, or as near as it can reach.

    ``approach`` is the fingers' direction, such as (0, 0, -1). Reaching the point takes priority.
    ``roll`` is the angle of ``wrist_roll``, by default the seed's. The gripper's angle stays the seed's.
    ``offset`` is a point in the gripper frame to bring there instead of its origin.
    ``geometry`` is by default that of the arm being driven.
    """
    goal, chain = np.zeros(6), _chain(geometry or driven_geometry())
    goal[:3] = point
    if approach is not None:
        goal[3:] = approach
        goal[3:] /= math.hypot(*goal[3:]) or math.nan
    q, bounds, tool = _angles(seed), _angles(limits), _TOOL
    if roll is not None:
        q[WRIST_ROLL] = roll
    if not math.isfinite(goal.sum() + q.sum()):
        raise InputError("Inverse kinematics needs a finite point and seed, and a direction of approach.")
    if offset is not None:
        tool = _TOOL.copy()
        tool[:, 3] += _TOOL[:, :3] @ np.asarray(offset, dtype=float)

    def miss(angles: JointVector) -> float:
        np.minimum(np.maximum(angles, bounds[0], out=angles), bounds[1], out=angles)
        # Metres a radian: first enough to turn the hand quickly, then so little that the position wins.
        for weight in (0.0,) if approach is None else (0.05, 0.002):
            distance = _descend(angles, chain, tool, goal, weight, bounds)
        return distance

    if (distance := miss(q)) > _REACHED_M:
        # A folded or far-turned seed can end on a limit although the goal is within reach.
        fresh = np.array([-math.atan2(goal[1], goal[0] - chain[1, 0, 3]), *HOME[1:4], *q[4:]])
        if miss(fresh) < distance - 10 * _REACHED_M:
            return fresh
    return q


_SOLIDS = {name: (index, box) for index, link in enumerate(links.LINKS) for name, box in link.solids.items()}
_OWNERS = np.array([index for index, _ in _SOLIDS.values()])
_BOXES = np.array([_transform(box.position, box.quaternion) for _, box in _SOLIDS.values()])
_HALF_SIZES = np.array([box.half_size for _, box in _SOLIDS.values()])

# Metres by which two links may seem to overlap. A real arm folds until these touch, its zeros are a few
# degrees off, and a leader folds further than its follower can. Other pairs cannot meet within the joints'
# ranges, or meet only as the arm lies folded.
_ALLOWED_OVERLAP = {
    ("base", "lower_arm"): 0.0,
    ("base", "wrist"): 0.0,
    ("base", "gripper"): 0.0,
    ("base", "moving_jaw"): 0.0,
    ("shoulder", "wrist"): 0.016,
    ("shoulder", "gripper"): 0.025,
    ("shoulder", "moving_jaw"): 0.0,
    ("upper_arm", "gripper"): 0.0,
    ("upper_arm", "moving_jaw"): 0.0,
}


_NAMES = [links.LINKS[owner].name for owner in _OWNERS]
_PAIRS = np.array(
    [
        (a, b, _ALLOWED_OVERLAP[first, second])
        for a, first in enumerate(_NAMES)
        for b, second in enumerate(_NAMES)
        if (first, second) in _ALLOWED_OVERLAP
    ]
)
"""Rows of two boxes and their allowed overlap."""


@njit(cache=True)
def _gap_along(x: float, y: float, z: float, boxes: FloatArray, half: FloatArray, a: int, b: int) -> float:
    """The gap between two boxes' projections on a unit axis."""
    gap = abs(
        x * (boxes[a, 0, 3] - boxes[b, 0, 3])
        + y * (boxes[a, 1, 3] - boxes[b, 1, 3])
        + z * (boxes[a, 2, 3] - boxes[b, 2, 3])
    )
    for k in range(3):
        gap -= half[a, k] * abs(x * boxes[a, 0, k] + y * boxes[a, 1, k] + z * boxes[a, 2, k])
        gap -= half[b, k] * abs(x * boxes[b, 0, k] + y * boxes[b, 1, k] + z * boxes[b, 2, k])
    return gap


@njit(cache=True)
def _separation(boxes: FloatArray, half: FloatArray, a: int, b: int, enough: float) -> float:
    """The widest gap on the 15 separating axes, or the first that is wider than ``enough``."""
    widest = -math.inf
    for axis in range(15):
        if axis < 6:
            box, k = (a if axis < 3 else b), axis % 3
            x, y, z = boxes[box, 0, k], boxes[box, 1, k], boxes[box, 2, k]
        else:
            i, j = axis // 3 - 2, axis % 3
            x = boxes[a, 1, i] * boxes[b, 2, j] - boxes[a, 2, i] * boxes[b, 1, j]
            y = boxes[a, 2, i] * boxes[b, 0, j] - boxes[a, 0, i] * boxes[b, 2, j]
            z = boxes[a, 0, i] * boxes[b, 1, j] - boxes[a, 1, i] * boxes[b, 0, j]
        length = math.sqrt(x * x + y * y + z * z)
        if length > 1e-6:
            widest = max(widest, _gap_along(x, y, z, boxes, half, a, b) / length)
        if widest > enough:
            break
    return widest


@njit(cache=True)
def _clearance(
    q: FloatArray,
    chain: FloatArray,
    owners: FloatArray,
    local: FloatArray,
    half: FloatArray,
    pairs: FloatArray,
) -> tuple[float, float]:
    frames, boxes = np.empty((7, 3, 4)), np.empty((len(owners), 3, 4))
    place_links(q, chain, frames)
    lowest = nearest = math.inf
    for box in range(len(owners)):
        _compose(frames[owners[box]], local[box], boxes[box])
        # The shoulder only turns about the vertical, so it can never come nearer to the table.
        if owners[box] > 1:
            height = boxes[box, 2, 3]
            for k in range(3):
                height -= half[box, k] * abs(boxes[box, 2, k])
            lowest = min(lowest, height)
    for pair in range(len(pairs)):
        a, b, allowed = int(pairs[pair, 0]), int(pairs[pair, 1]), pairs[pair, 2]
        nearest = min(nearest, _separation(boxes, half, a, b, nearest - allowed) + allowed)
    return lowest, nearest


def clearance(q: ArrayLike, geometry: Geometry | None = None) -> tuple[float, float]:
    """For one pose: the height of the arm's lowest moving point, and the least gap between its links.

    Metres. The gap is negative in a collision, and never more than the true distance plus the overlap
    that is allowed where real arms touch themselves at rest.
    """
    angles = _angles(q)
    if angles.ndim != 1:
        raise InputError(f"Clearance takes one pose of shape (6,), not {angles.shape}.")
    return _clearance(angles, _chain(geometry or driven_geometry()), _OWNERS, _BOXES, _HALF_SIZES, _PAIRS)
