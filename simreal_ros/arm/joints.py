"""Joint names and ranges. Angles are radians, with the zero and signs of the makers' ``so101_new_calib``."""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

JOINTS = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper")
ARM_JOINTS = JOINTS[:5]
WRIST_ROLL = JOINTS.index("wrist_roll")
GRIPPER = JOINTS.index("gripper")

FloatArray: TypeAlias = NDArray[np.float64]
JointVector: TypeAlias = NDArray[np.float64]
"""Shape (6,), in the order of ``JOINTS``."""

TICKS_PER_TURN = 4096
TICK_RAD = 2 * math.pi / TICKS_PER_TURN
GRIPPER_CLOSED_RAD = -0.1745


def constant(values: ArrayLike) -> FloatArray:
    """A read-only array, safe to share."""
    array = np.array(values, dtype=float)
    array.flags.writeable = False
    return array


STOCK_LOWER = constant([-1.91986, -1.74533, -1.69, -1.65806, -2.74385, -0.17453])
STOCK_UPPER = constant([1.91986, 1.74533, 1.69, 1.65806, 2.84121, 1.74533])

HOME = constant([0.0, -0.9, 0.45, 1.45, 0.0, 0.3])
"""Raised and ready, with the gripper pointing down. An arm's profile may name another."""

FOLDED = constant([0.0, -1.81, 1.68, 1.04, 0.0, -0.15])
"""Where a typical arm lies when limp. A real arm's rest pose is recorded in its profile."""
