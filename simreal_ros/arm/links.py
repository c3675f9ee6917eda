"""The SO-101's links: the one source of the kinematics, the MJCF, the URDF and the envelope's shapes.

Frames, masses and inertias are the makers' own, from ``so101_new_calib`` in TheRobotStudio/SO-ARM100
(Apache-2.0). The boxes and cylinders are ours, measured on their meshes. Units are SI, and quaternions
are w, x, y, z. Every joint turns about its link's z axis.
"""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.arm.joints import FloatArray

Vector: TypeAlias = tuple[float, float, float]
Quaternion: TypeAlias = tuple[float, float, float, float]
Material: TypeAlias = Literal["plastic", "servo"]
_Span: TypeAlias = tuple[float, float]

COLOURS: dict[Material, tuple[float, float, float, float]] = {
    "plastic": (1.0, 0.82, 0.12, 1.0),
    "servo": (0.1, 0.1, 0.1, 1.0),
}


@dataclass(frozen=True)
class Shape:
    kind: Literal["box", "cylinder"]
    position: Vector
    half_size: Vector
    """A cylinder's is its radius twice, then half its length along z."""
    quaternion: Quaternion = (1.0, 0.0, 0.0, 0.0)
    material: Material = "plastic"


@dataclass(frozen=True, kw_only=True)
class Link:
    name: str
    position: Vector
    """With ``quaternion``: the link's frame in its parent's, with the joint at zero."""
    quaternion: Quaternion
    mass: float
    centre_of_mass: Vector
    inertia: tuple[float, float, float, float, float, float]
    """xx, yy, zz, xy, xz, yz, about the centre of mass."""
    visuals: tuple[Shape, ...]
    solids: dict[str, Shape]
    """Collision boxes, by name. They are few, because each slows every physics step."""


def rotation_matrix(quaternion: ArrayLike) -> FloatArray:
    # Written out: the driver starts without SciPy or MuJoCo, and released scores depend on its last bits.
    w, x, y, z = np.asarray(quaternion, dtype=float) / np.linalg.norm(np.asarray(quaternion, dtype=float))
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
            [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
            [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
        ]
    )


def turned_about_z(quaternion: Quaternion, angle: float) -> Quaternion:
    """A frame's quaternion after a turn about its own z axis, as by its joint."""
    (w, x, y, z), cos, sin = quaternion, math.cos(angle / 2), math.sin(angle / 2)
    return w * cos - z * sin, x * cos + y * sin, y * cos - x * sin, z * cos + w * sin


def _box(x: _Span, y: _Span, z: _Span, material: Material = "plastic", **turn: float) -> Shape:
    """A box from its extents in millimetres, then turned about its centre: ``about_y=20`` is in degrees."""
    quaternion = [1.0, 0.0, 0.0, 0.0]
    for axis, degrees in turn.items():
        half = math.radians(degrees) / 2
        quaternion[0], quaternion[1 + "xyz".index(axis[-1])] = math.cos(half), math.sin(half)
    return Shape(
        "box",
        (sum(x) / 2000, sum(y) / 2000, sum(z) / 2000),
        ((x[1] - x[0]) / 2000, (y[1] - y[0]) / 2000, (z[1] - z[0]) / 2000),
        (quaternion[0], quaternion[1], quaternion[2], quaternion[3]),
        material,
    )


def _hub(radius: float, z: _Span) -> Shape:
    """The round end of a fork, on the joint's axis. Millimetres."""
    return Shape("cylinder", (0, 0, sum(z) / 2000), (radius / 1000, radius / 1000, (z[1] - z[0]) / 2000))


_BASE = Link(
    name="base",
    position=(0, 0, 0),
    quaternion=(1, 0, 0, 0),
    mass=0.147,
    centre_of_mass=(0.0137179, -5.19711e-05, 0.0334843),
    inertia=(0.000114686, 0.000136117, 0.000130364, -4.59787e-07, 4.97151e-06, 9.75275e-08),
    visuals=(
        _box((-22, 22), (-43, 43), (-2.4, 14.8)),
        _box((9, 63), (19, 45), (-2.4, 15), about_z=-24),
        _box((9, 63), (-45, -19), (-2.4, 15), about_z=24),
        _box((-6, 26), (27, 49), (-2.4, 14.6), about_z=28),
        _box((-6, 26), (-49, -27), (-2.4, 14.6), about_z=-28),
        _box((-22, 19), (-21, 21), (14, 69.6)),
        _box((-24, 53), (-18, 18), (35.7, 56)),
        _box((-31, -23), (-25.5, 25.5), (26.4, 68.4)),
        _box((3.6, 49), (-12.4, 12.4), (26, 62), "servo"),
    ),
    solids={
        "foot": _box((-22, 60), (-46, 46), (-2.4, 15)),
        "pedestal": _box((-31, 50), (-22, 22), (15, 68)),
    },
)

_SHOULDER = Link(
    name="shoulder",
    position=(0.0388353, -8.97657e-09, 0.0624),
    quaternion=(0, 0, -1, 0),
    mass=0.100006,
    centre_of_mass=(-0.0307604, -1.66727e-05, -0.0252713),
    inertia=(8.3759e-05, 8.10403e-05, 2.39783e-05, 7.55525e-08, -1.16342e-06, 1.54663e-07),
    visuals=(
        _hub(12, (36.5, 46.2)),
        _hub(12, (-10, 0)),
        _box((-38, 0), (-11.9, 11.9), (36.6, 46.1)),
        _box((-24, 0), (-11.9, 11.9), (-9.9, -0.1)),
        _box((-47.6, -23), (-20, 20), (-10, 39)),
        _box((-50.6, -15), (-26.4, 26.4), (-38, -10)),
        _box((-42.8, -18), (-18, 18), (-64.4, -19), "servo"),
    ),
    solids={"shoulder": _box((-48, -16), (-22, 22), (-64, 42))},
)

_UPPER_ARM = Link(
    name="upper_arm",
    position=(-0.0303992, -0.0182778, -0.0542),
    quaternion=(0.5, -0.5, -0.5, -0.5),
    mass=0.103,
    centre_of_mass=(-0.0898471, -0.00838224, 0.0184089),
    inertia=(4.08002e-05, 0.000147318, 0.000142487, -1.97819e-05, -4.03016e-08, 8.97326e-09),
    visuals=(
        _hub(12, (-13.5, 0)),
        _hub(12, (36.4, 49.9)),
        _box((-66, 0), (-11.9, 11.9), (-13.4, 0.5)),
        _box((-66, 0), (-11.9, 11.9), (35.9, 49.8)),
        _box((-76, -45), (-11.8, 11.8), (-9, 45.4)),
        _box((-95, -64), (-12, 12), (-9.5, 8), about_y=10),
        _box((-95, -64), (-12, 12), (28.4, 45.9), about_y=-10),
        _box((-130.2, -92), (-12.1, 12.1), (-7, 43.4)),
        _box((-125, -100.2), (-38.2, 7.2), (0.3, 36.3), "servo"),
    ),
    solids={"upper_arm": _box((-130, 8), (-12, 12), (-11, 47))},
)

_LOWER_ARM = Link(
    name="lower_arm",
    position=(-0.11257, -0.028, 0),
    quaternion=(1, 0, 0, 1),
    mass=0.104,
    centre_of_mass=(-0.0980701, 0.00324376, 0.0182831),
    inertia=(2.87438e-05, 0.000159844, 0.00014529, 7.41152e-06, 1.26409e-06, -4.90188e-08),
    visuals=(
        _hub(12, (-12, 0)),
        _hub(12, (36.4, 46)),
        _box((-46, 0), (-11.9, 11.9), (-11.9, 0.5)),
        _box((-46, 0), (-11.9, 11.9), (35.9, 48.2)),
        _box((-68, -43), (-11.8, 11.8), (-7.8, 43.8)),
        _box((-92, -60), (-12, 12), (-8, 10)),
        _box((-92, -60), (-12, 12), (26, 44)),
        _box((-118.7, -90.7), (-15, 21.9), (-8.2, 44.2)),
        _box((-145.1, -99.7), (-7.2, 17.6), (0.3, 36.3), "servo"),
    ),
    solids={"lower_arm": _box((-143, 8), (-12, 15), (-9, 45))},
)

_WRIST = Link(
    name="wrist",
    position=(-0.1349, 0.0052, 0),
    quaternion=(1, 0, 0, -1),
    mass=0.079,
    centre_of_mass=(-0.000103312, -0.0386143, 0.0281156),
    inertia=(3.68263e-05, 2.5391e-05, 2.1e-05, 1.7893e-08, -5.28128e-08, 3.6412e-06),
    visuals=(
        _hub(12, (-9, 0)),
        _hub(12, (36.4, 45)),
        _box((-11.9, 11.9), (-38, 0), (-8.9, -0.1)),
        _box((-11.9, 11.9), (-24, 0), (36.5, 44.9)),
        _box((-15.5, 15.5), (-48, -22), (-2, 52.8)),
        _box((-15.7, 15.7), (-62, -40), (20, 53)),
        _box((-12.4, 12.4), (-60, -24), (7.9, 53.3), "servo"),
    ),
    solids={"wrist": _box((-15, 15), (-61, -12), (-6, 52))},
)

# Each finger's inner face is a staircase, whose last step is the pad that pinches.
_FIXED_PAD = _box((-14, -7.9), (-5, 4.6), (-104.4, -94.4))
_MOVING_PAD = _box((-12.3, -6), (-82, -72), (14.1, 23.7))

_GRIPPER = Link(
    name="gripper",
    position=(0, -0.0611, 0.0181),
    quaternion=(0.0172091, -0.0172091, 0.706897, 0.706897),
    mass=0.087,
    centre_of_mass=(0.000213627, 0.000245138, -0.025187),
    inertia=(2.75087e-05, 4.33657e-05, 3.45059e-05, -3.35241e-07, -5.7352e-06, -5.17847e-08),
    visuals=(
        _hub(12, (-6, 1)),
        _box((-18, 30), (-24, 24), (-11, -5)),
        _box((-20, 8), (-23.8, 23.8), (-37, -10)),
        _box((-35.2, -15), (-15.5, 15.5), (-44, -5.2)),
        _box((-15, 30.4), (-18, 18), (-35.8, -11), "servo"),
        _box((-25, -13.3), (-10, 9.6), (-65, -40)),
        _box((-19.5, -11.6), (-8, 7.6), (-85, -62)),
        _box((-15.5, -9.9), (-6.7, 6.3), (-95, -82)),
        _box((-31, -22), (-9.8, 9.4), (-72, -39), about_y=-20),
        _box((-21, -15), (-6.5, 6.1), (-100, -68), about_y=-20),
        _FIXED_PAD,
    ),
    solids={
        "palm": _box((-34, 30), (-22, 22), (-37, -5)),
        "fixed_finger": _box((-26, -13.3), (-9.5, 9.1), (-70, -37)),
        "fixed_fingertip": _box((-18.5, -10.5), (-7.2, 6.8), (-94.4, -70)),
        "fixed_pad": _FIXED_PAD,
    },
)

_MOVING_JAW = Link(
    name="moving_jaw",
    position=(0.0202, 0.0188, -0.0234),
    quaternion=(1, 1, 0, 0),
    mass=0.012,
    centre_of_mass=(-0.00157495, -0.0300244, 0.0192755),
    inertia=(6.61427e-06, 1.89032e-06, 5.28738e-06, -3.19807e-07, -5.90717e-09, -1.09945e-07),
    visuals=(
        _hub(10, (-5.1, 0.5)),
        _hub(10, (37.3, 42.9)),
        _box((-9.9, 9), (-20, 0), (-4, 0.4)),
        _box((-9.9, 9), (-20, 0), (37.4, 41.8)),
        _box((-10, 8), (-22, -15), (-2, 39.8)),
        _box((-8.3, 6.5), (-42, -21), (9.4, 28.4)),
        _box((-8.3, 4.5), (-62, -41), (11, 26.8)),
        _box((-10.3, -2), (-72, -61.5), (12.4, 25.4)),
        _box((-6.5, -1), (-80, -57), (13.5, 24.3), about_z=-26),
        _MOVING_PAD,
    ),
    solids={
        "moving_finger": _box((-8.3, 5), (-72, -15), (11, 26.8)),
        "moving_pad": _MOVING_PAD,
    },
)

LINKS = (_BASE, _SHOULDER, _UPPER_ARM, _LOWER_ARM, _WRIST, _GRIPPER, _MOVING_JAW)
"""A chain: each link hangs on the one before it, and ``JOINTS[i]`` turns ``LINKS[i + 1]``."""

GRIPPER_FRAME_POSITION: Vector = (-0.0079, -0.000218121, -0.0981274)
"""The makers' ``gripperframe``, in the ``gripper`` link: on the fixed finger's pad, 6 mm from its tip."""
GRIPPER_FRAME_QUATERNION: Quaternion = (1, 0, 1, 0)
"""Its x axis points out along the fingers, and its z axis from the fixed finger to the moving one."""

FINGERTIP_CENTRES: tuple[Vector, Vector] = ((-0.0106, -0.0002, -0.1014), (-0.0096, -0.079, 0.0189))
FINGERTIP_RADIUS = 0.003
"""The rounded ends of the fingers as spheres, in the ``gripper`` and ``moving_jaw`` links."""

FINGERTIP: Vector = (0.0063, 0.0, -0.0022)
"""The very tip of the fixed finger, in the gripper frame."""
