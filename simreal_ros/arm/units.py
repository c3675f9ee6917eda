"""LeRobot's units, to and from radians. Arrays have shape (..., 6); nothing is clamped or rounded."""

from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.arm.calibration import DEFAULT_CALIBRATION, Calibration
from simreal_ros.arm.joints import GRIPPER, TICK_RAD, FloatArray, JointVector
from simreal_ros.errors import InputError, unknown_choice

Units = Literal["degrees", "percent", "radians", "ticks"]
"""``degrees`` and ``percent`` (-100..100) are LeRobot's conventions, each with the gripper in 0..100."""

UNITS: tuple[Units, ...] = get_args(Units)

Zero = Literal["middle", "2048"]
"""Where an angle is 0: at the middle of the calibrated range, as in LeRobot, or at encoder tick 2048.

ros2_control's Feetech driver gives (tick - offset) * 2π / 4096 for every joint, usually with offset 2048.
"""

ZEROS: tuple[Zero, ...] = get_args(Zero)

LEROBOT_DEGREE_TICKS = 4095 / 360


def to_radians(
    values: ArrayLike, units: Units, calibration: Calibration = DEFAULT_CALIBRATION, zero: Zero = "middle"
) -> FloatArray:
    if (units, zero) == ("radians", "middle"):
        return np.array(values, dtype=float)
    origin, step = _tick_scale(units, calibration, zero)
    return calibration.to_radians(origin + np.asarray(values, dtype=float) * step)


def from_radians(
    radians: ArrayLike, units: Units, calibration: Calibration = DEFAULT_CALIBRATION, zero: Zero = "middle"
) -> FloatArray:
    if (units, zero) == ("radians", "middle"):
        return np.array(radians, dtype=float)
    origin, step = _tick_scale(units, calibration, zero)
    return (calibration.to_ticks(radians) - origin) / step


def check_zero(units: Units, zero: Zero) -> None:
    if zero not in ZEROS:
        raise unknown_choice("zero", zero, ZEROS)
    if zero == "2048" and units not in ("radians", "degrees"):
        raise InputError(f"A zero at tick 2048 goes with radians or degrees, not with {units}.")


def _tick_scale(units: Units, calibration: Calibration, zero: Zero) -> tuple[JointVector, JointVector]:
    """Origin and step such that ticks = origin + value * step."""
    if units not in UNITS:
        raise unknown_choice("units", units, UNITS)
    if units == "radians":
        return np.full(6, 2048.0), np.full(6, 1 / TICK_RAD)
    if units == "ticks":
        return np.zeros(6), np.ones(6)
    sign = np.array([-1.0 if joint.drive_mode else 1.0 for joint in calibration.joints])
    span = sign * (calibration.range_max - calibration.range_min)
    origin = (calibration.range_min + calibration.range_max) / 2
    step = np.full(6, LEROBOT_DEGREE_TICKS) if units == "degrees" else span / 200
    if zero == "2048":
        origin[:GRIPPER] = 2048
    origin[GRIPPER] -= span[GRIPPER] / 2
    step[GRIPPER] = span[GRIPPER] / 100
    return origin, step
