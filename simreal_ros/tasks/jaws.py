"""The gap between the gripper's fingertips, measured on the makers' meshes.

The gripper frame lies on the fixed finger's inner face. Its x axis points along the fingers, and the moving
finger opens along its z axis. The gap is linear to within 1 mm up to 55 mm.
"""

from typing import TypeVar

from simreal_ros.arm.geometry import JAWS_TOUCH_RAD, Geometry, driven_geometry
from simreal_ros.arm.joints import FloatArray

GAP_AT_ZERO = 0.0155
GAP_PER_RADIAN = 0.074
FINGER_OVERHANG = 0.007
"""How far the fingertips reach past the gripper frame."""

ValueT = TypeVar("ValueT", float, FloatArray)


def gap_at(angle: ValueT, geometry: Geometry | None = None) -> ValueT:
    """The gap at a reading of the gripper. ``geometry`` is by default that of the arm being driven."""
    return GAP_AT_ZERO + GAP_PER_RADIAN * (angle + _offset(geometry))


def angle_for(gap: float, geometry: Geometry | None = None) -> float:
    return (gap - GAP_AT_ZERO) / GAP_PER_RADIAN - _offset(geometry)


def _offset(geometry: Geometry | None) -> float:
    return JAWS_TOUCH_RAD - (geometry or driven_geometry()).jaws_meet
