"""The motions of a capture, between random poses that are clear of the table and of the arm itself.

Steps, chirps, slow ramps and reversals show how the servos respond. A slow tour shows where the cameras are.
"""

import itertools
from collections.abc import Callable, Iterable

import numpy as np

from simreal_ros.arm.calibration import Calibration
from simreal_ros.arm.joints import JOINTS, STOCK_LOWER, STOCK_UPPER, FloatArray, JointVector, constant
from simreal_ros.arm.kinematics import clearance, gripper_pose
from simreal_ros.arm.motion import minimum_jerk, minimum_jerk_seconds
from simreal_ros.errors import InputError

RATE = 50.0
"""Hz."""
SHORTEST, USUAL, LONGEST = 10.0, 120.0, 3600.0
"""Seconds."""

# The arm must stay 10° from its limits and 50 mm above the base. Goals allow for sag and overshoot too.
LIMIT_MARGIN = np.radians(15)
LEAST_HEIGHT = 0.085
LEAST_GAP = 0.012
LEAST_REACH = 0.06
"""Metres that the gripper stays in front of the base's origin, since people and cables are behind it."""
_WORKSPACE = constant(np.radians([55, 180, 180, 180, 85, 180]))

_PATTERN_SECONDS = 3.5
_AMPLITUDE = constant([0.22, 0.16, 0.18, 0.25, 0.35, 0.3])
"""The most that a pattern moves each joint, in radians."""
_ATTEMPTS = 3000

_TOUR_CHOICES = 12
_TOUR_SPEEDS = (0.6, 1.1)
"""Peak radians a second: slow enough for sharp pictures, and varied, so that a camera's lag shows."""
_TOUR_PAUSE = 0.4
_TOUR_SAG = constant([0, 0.1, 0.1, 0, 0, 0])
"""Radians of room around each pose, since a weak arm sags most when it reaches far."""
_TOUR_DIP = np.radians(25)
"""The least by which the fingers point down, so that a wrist camera sees the table."""

Pattern = Callable[[FloatArray, np.random.Generator], FloatArray]
"""Maps times from zero to one joint's offset, as a fraction of its amplitude in -1..1."""


def _steps(time: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Small steps show friction and the dead band; large ones, the firmware's ramp."""
    levels = rng.permutation([0.8, -0.6, rng.uniform(-0.4, 0.4), 0.0, 0.0])
    levels[1] = np.clip(levels[0] + rng.uniform(-0.2, 0.2), -1, 1)
    edges = np.linspace(0.15, time[-1] - 0.55, len(levels) + 1) + rng.uniform(-0.1, 0.1)
    return np.concatenate([[0], levels, [0]])[np.searchsorted(edges, time)]


def _chirp(time: FloatArray, rng: np.random.Generator) -> FloatArray:
    """A rising frequency with a falling amplitude, which bounds the speed."""
    hertz = np.geomspace(0.5, rng.uniform(2.5, 3.5), len(time))
    fade = np.clip((time[-1] - time) / 0.2, 0, 1)
    return (
        rng.choice([-1, 1]) * np.sin(2 * np.pi * np.cumsum(hertz) / RATE) * np.minimum(0.9 / hertz, 1) * fade
    )


def _slow_ramps(time: FloatArray, rng: np.random.Generator) -> FloatArray:
    peak = rng.choice([-1, 1]) * rng.uniform(0.3, 1.0)
    return np.interp(time / time[-1], [0, rng.uniform(0.3, 0.7), 1], [0, peak, 0])


def _reversals(time: FloatArray, rng: np.random.Generator) -> FloatArray:
    turns = rng.uniform(0.15, 1.0, 6) * (-1.0) ** np.arange(6) * rng.choice([-1, 1])
    moments = np.cumsum([0, *rng.uniform(0.6, 1.4, 7)])
    return np.interp(time / time[-1], moments / moments[-1], [0, *turns, 0])


PATTERNS: tuple[Pattern, ...] = (_steps, _chirp, _slow_ramps, _reversals)


def goal_range(calibration: Calibration) -> tuple[JointVector, JointVector]:
    lower = np.maximum(np.maximum(calibration.limits[0], STOCK_LOWER) + LIMIT_MARGIN, -_WORKSPACE)
    upper = np.minimum(np.minimum(calibration.limits[1], STOCK_UPPER) - LIMIT_MARGIN, _WORKSPACE)
    if narrow := [name for name, span in zip(JOINTS, upper - lower, strict=True) if span < 0.1]:
        raise InputError(
            f"The calibration leaves {', '.join(narrow)} no room to move. Calibrate again, and sweep each "
            "joint from stop to stop."
        )
    return lower, upper


def check_duration(seconds: float) -> None:
    if not SHORTEST <= seconds <= LONGEST:
        raise InputError(
            f"A capture lasts {SHORTEST:g} to {LONGEST:g} s, not {seconds:g}. Change --duration."
        )


def plan_excitation(
    home: JointVector, calibration: Calibration, *, duration: float = USUAL, seed: int = 0
) -> FloatArray:
    """Goals at ``RATE``, shape (N, 6), from ``home`` back to it in about ``duration`` seconds."""
    check_duration(duration)
    rng = np.random.default_rng(seed % 2**63)
    lower, upper = goal_range(calibration)
    amplitude = np.minimum(_AMPLITUDE, (upper - lower) / 3)
    time = np.arange(0, _PATTERN_SECONDS, 1 / RATE)
    parts = [np.tile(home, (round(0.3 * RATE), 1))]
    seconds = 0.0
    for pattern in itertools.cycle(PATTERNS):
        if seconds + 1.5 * _PATTERN_SECONDS > duration:
            break
        pose = _next_pose(parts[-1][-1], home, lower + amplitude, upper - amplitude, amplitude, rng)
        signals = np.column_stack([pattern(time, rng) for _ in JOINTS])
        parts += [_move(parts[-1][-1], pose, rng.uniform(1.0, 2.6)), pose + amplitude * signals]
        seconds += (len(parts[-2]) + len(parts[-1])) / RATE
    return np.concatenate([*parts, _move(parts[-1][-1], home, 1.2), parts[0]])


def plan_camera_tour(
    home: JointVector, calibration: Calibration, *, duration: float = USUAL, seed: int = 0
) -> FloatArray:
    """Goals as from ``plan_excitation``, that take the hand near and far, up and down, and to each side.

    Demonstrations mostly stay in one plane, where a camera's distance and its focal length look alike.
    """
    check_duration(duration)
    rng = np.random.default_rng(seed % 2**63)
    lower, upper = goal_range(calibration)
    parts = [np.tile(home, (round(0.3 * RATE), 1))]
    visited = [gripper_pose(home)[0]]
    while sum(map(len, parts)) / RATE + 4 < duration:
        last = parts[-1][-1]
        poses = np.array([_next_pose(last, home, lower, upper, _TOUR_SAG, rng) for _ in range(_TOUR_CHOICES)])
        hands, rotations = gripper_pose(poses)
        novelty = np.linalg.norm(hands[:, None] - np.array(visited), axis=2).min(axis=1)
        best = np.argmax(novelty + np.minimum(-rotations[:, 2, 0] - np.sin(_TOUR_DIP), 0))
        visited.append(hands[best])
        pause = np.tile(poses[best], (round(_TOUR_PAUSE * RATE), 1))
        parts += [_move(last, poses[best], rng.uniform(*_TOUR_SPEEDS)), pause]
    return np.concatenate([*parts, _move(parts[-1][-1], home, _TOUR_SPEEDS[1]), parts[0]])


MOTIONS = {"servos": plan_excitation, "cameras": plan_camera_tour}
"""By what they measure."""


def _move(start: JointVector, end: JointVector, peak_speed: float) -> FloatArray:
    count = round(RATE * max(minimum_jerk_seconds(np.abs(end - start).max(), peak_speed), 0.6))
    return start + np.outer([minimum_jerk(share) for share in np.linspace(0, 1, count)], end - start)


def _next_pose(
    last: JointVector,
    home: JointVector,
    lower: JointVector,
    upper: JointVector,
    amplitude: JointVector,
    rng: np.random.Generator,
) -> JointVector:
    """A random pose with clear paths from ``last`` and ``home``, and room for any pattern around it."""
    corners = np.array(list(itertools.product(*({-size, size} for size in amplitude))))
    for _ in range(_ATTEMPTS):
        pose = np.clip(last + rng.uniform(-1.3, 1.3, len(JOINTS)), lower, upper)
        if _clear([pose]) and _clear(pose + corners) and _clear_path(last, pose) and _clear_path(home, pose):
            return pose
    raise InputError(
        "No motion from the arm's home pose stays clear of the table and of the arm itself. "
        "Give the arm's profile a raised home, or none."
    )


def _clear_path(start: JointVector, end: JointVector) -> bool:
    """Whether the straight path keeps the margins, or those of ``start`` where they are smaller."""
    return _clear(np.linspace(start, end, 25), np.minimum(_margins(start), 0) - 1e-9)


def _clear(poses: Iterable[JointVector], allowed: FloatArray | float = 0.0) -> bool:
    return all(np.all(_margins(pose) >= allowed) for pose in poses)


def _margins(pose: JointVector) -> FloatArray:
    return np.array([*clearance(pose), gripper_pose(pose)[0][0]]) - (LEAST_HEIGHT, LEAST_GAP, LEAST_REACH)
