"""LeRobot's units, to and from radians. Arrays have shape (..., 6); nothing is clamped or rounded."""

from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.arm.calibration import DEFAULT_CALIBRATION, Calibration
from simreal_ros.arm.joints import GRIPPER, FloatArray, JointVector
from simreal_ros.errors import unknown_choice

Units = Literal["degrees", "percent", "radians", "ticks"]
"""``degrees`` and ``percent`` (-100..100) are LeRobot's conventions, each with the gripper in 0..100."""

UNITS: tuple[Units, ...] = get_args(Units)

LEROBOT_DEGREE_TICKS = 4095 / 360


def to_radians(values: ArrayLike, units: Units, calibration: Calibration = DEFAULT_CALIBRATION) -> FloatArray:
    if units == "radians":
        return np.array(values, dtype=float)
    origin, step = _tick_scale(units, calibration)
    return calibration.to_radians(origin + np.asarray(values, dtype=float) * step)


def from_radians(
    radians: ArrayLike, units: Units, calibration: Calibration = DEFAULT_CALIBRATION
) -> FloatArray:
    if units == "radians":
        return np.array(radians, dtype=float)
    origin, step = _tick_scale(units, calibration)
    return (calibration.to_ticks(radians) - origin) / step


def _tick_scale(units: Units, calibration: Calibration) -> tuple[JointVector, JointVector]:
    """Origin and step such that ticks = origin + value * step."""
    if units not in UNITS:
        raise unknown_choice("units", units, UNITS)
    if units == "ticks":
        return np.zeros(6), np.ones(6)
    sign = np.array([-1.0 if joint.drive_mode else 1.0 for joint in calibration.joints])
    span = sign * (calibration.range_max - calibration.range_min)
    origin = (calibration.range_min + calibration.range_max) / 2
    step = np.full(6, LEROBOT_DEGREE_TICKS) if units == "degrees" else span / 200
    origin[GRIPPER] -= span[GRIPPER] / 2
    step[GRIPPER] = span[GRIPPER] / 100
    return origin, step
