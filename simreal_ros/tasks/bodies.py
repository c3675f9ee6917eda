"""A task's objects as bodies in a MuJoCo model."""

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.tasks.containers import Container
from simreal_ros.tasks.objects import MARKER_SHARE, Start, TableObject

_HIDDEN = 3
"""A geom group that MuJoCo does not draw by default."""
_GEOMS = {
    "box": mujoco.mjtGeom.mjGEOM_BOX,
    "cylinder": mujoco.mjtGeom.mjGEOM_CYLINDER,
    "sphere": mujoco.mjtGeom.mjGEOM_SPHERE,
    "mesh": mujoco.mjtGeom.mjGEOM_MESH,
}


def add_body(spec: mujoco.MjSpec, name: str, item: TableObject, start: Start, *, fixed: bool = False) -> None:
    """A body and a geom, both called ``name``. A fixed one is a mocap body, so that a seed can move it."""
    body = spec.worldbody.add_body(name=name, pos=start.pose[:3], quat=start.pose[3:], mocap=fixed)
    if not fixed:
        body.add_freejoint(name=name)
    if (container := item.container) is not None:
        _add_container(body, spec, item, container)
        return
    half = np.array(item.extents) / 2
    size = (half[0], half[2], 0) if item.shape == "cylinder" else half
    geom = _add_solid(body, item, item.shape, size, name=name, mass=item.mass)
    if item.vertices is not None and item.faces is not None:
        spec.add_mesh(name=name, uservert=(item.vertices * item.extents).ravel(), userface=item.faces.ravel())
        geom.meshname = name
    if item.marker is not None:
        _add_marker(body, item.marker, item.marker_size, half[2])


def _add_solid(
    body: mujoco.MjsBody, item: TableObject, shape: str, size: ArrayLike, **more: object
) -> mujoco.MjsGeom:
    return body.add_geom(
        type=_GEOMS[shape],
        size=size,
        rgba=(*item.colour, 1),
        # The object's contact settings win, so that its friction means the same in every scene.
        priority=2,
        friction=(item.friction, 0.004, 0.0002),
        # Jaw pads resist a twist, and a ball stops rolling.
        condim=6 if shape in ("cylinder", "sphere") else 4,
        # The default lets a firm grip sink millimetres into so light a body.
        solref=(0.01, 1),
        solimp=(0.99, 0.999, 0.001, 0.5, 2),
        **more,
    )


def _add_container(
    body: mujoco.MjsBody, spec: mujoco.MjSpec, item: TableObject, container: Container
) -> None:
    """Hidden solids that collide, and one surface that is drawn, which takes a bench's colour by its name."""
    solids = container.solids()
    for solid in solids:
        turn = np.empty(4)
        mujoco.mju_euler2Quat(turn, np.array([solid.yaw, solid.lean, 0.0]), "zyx")
        placed = {"pos": solid.position, "quat": turn, "mass": item.mass / len(solids), "group": _HIDDEN}
        _add_solid(body, item, solid.shape, solid.size, **placed)
    vertices, faces = container.surface()
    spec.add_mesh(name=body.name, uservert=vertices.ravel(), userface=faces.ravel())
    add_decoration(body, "mesh", (0, 0, 0), item.colour, name=body.name, meshname=body.name)


def add_decoration(
    body: mujoco.MjsBody, shape: str, size: ArrayLike, colour: ArrayLike, **more: object
) -> None:
    """Add a visual geom, with no mass or collisions. ``size`` is MuJoCo's."""
    rgba = np.append(colour, 1)
    body.add_geom(type=_GEOMS[shape], size=size, rgba=rgba, contype=0, conaffinity=0, density=0, **more)


def _add_marker(body: mujoco.MjsBody, marker: int, size: float, top: float) -> None:
    import cv2

    cells = cv2.aruco.generateImageMarker(cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50), marker, 6)
    cell, label = size / 6, size / MARKER_SHARE / 2
    add_decoration(body, "box", (label, label, 1e-4), (1, 1, 1), pos=(0, 0, top))
    for row, column in np.argwhere(cells == 0):
        place = ((column - 2.5) * cell, (2.5 - row) * cell, top)
        add_decoration(body, "box", (cell / 2, cell / 2, 3e-4), (0, 0, 0), pos=place)


def place_body(model: mujoco.MjModel, data: mujoco.MjData, name: str, start: Start) -> None:
    if (mocap := model.body(name).mocapid[0]) >= 0:
        data.mocap_pos[mocap], data.mocap_quat[mocap] = start.pose[:3], start.pose[3:]
    else:
        data.joint(name).qpos[:], data.joint(name).qvel[:] = start.pose, 0
