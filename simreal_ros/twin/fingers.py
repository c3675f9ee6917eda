"""The gripper's fingers as convex hulls, from cross-sections measured on the makers' meshes.

Real fingers taper to a rounded point. Boxes around them stand out by up to 7 mm, so they meet the table
and the object's top where the real fingers pass. Each finger's inner face is a staircase, and each step is
one hull, so the last step is still a flat pad.
"""

import mujoco
import numpy as np

# Millimetres in the link's frame: how far along the finger, the inner face, the outer face, half the width.
_Section = tuple[float, float, float, float]

_FIXED: dict[str, list[_Section]] = {
    "fixed_pad": [
        (-104.4, -8, -12, 1),
        (-102.4, -7.9, -13.6, 3.1),
        (-98.4, -7.9, -15.1, 5),
        (-94.4, -7.9, -16.5, 5.9),
    ],
    "fixed_fingertip": [(-94.4, -9.9, -16.5, 5.9), (-84.4, -9.9, -20.2, 7.2)],
    "fixed_finger": [(-84.4, -11.6, -20.2, 7.2), (-37, -14, -35.2, 11)],
}
_MOVING: dict[str, list[_Section]] = {
    "moving_pad": [
        (-82, -12.2, -8, 1),
        (-80, -12.3, -6.3, 3.1),
        (-76, -12.3, -4.4, 4.9),
        (-72, -12.3, -2.5, 5.8),
    ],
    "moving_fingertip": [(-72, -10.3, -2.5, 5.8), (-62, -10.3, 2.5, 7.1)],
    "moving_finger": [(-62, -8.3, 2.5, 7.1), (-15, -8.3, 8.4, 10)],
}
_FIXED_MIDDLE, _MOVING_MIDDLE = -0.2, 18.9


def _corners(sections: list[_Section], middle: float) -> np.ndarray:
    """In metres: through the finger's thickness, across its width, and along it."""
    points = [
        (face, middle + side * half_width, along)
        for along, inner, outer, half_width in sections
        for face in (inner, outer)
        for side in (-1, 1)
    ]
    return np.array(points) / 1000


HULLS = {
    "gripper": {name: _corners(sections, _FIXED_MIDDLE) for name, sections in _FIXED.items()},
    "moving_jaw": {
        name: _corners(sections, _MOVING_MIDDLE)[:, [0, 2, 1]] for name, sections in _MOVING.items()
    },
}
"""By link and by name, each hull's corners in the link's frame. They replace the boxes of those names."""


def add_hull(spec: mujoco.MjSpec, link: str, name: str, **attributes: object) -> mujoco.MjsGeom:
    spec.add_mesh(name=name, uservert=HULLS[link][name].ravel())
    return spec.body(link).add_geom(name=name, type=mujoco.mjtGeom.mjGEOM_MESH, meshname=name, **attributes)
