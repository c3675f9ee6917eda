"""Objects on the table: their shapes, where they stand, and their bodies in a MuJoCo model."""

import math
from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

from simreal_ros.arm.joints import FloatArray
from simreal_ros.errors import InputError
from simreal_ros.tasks.definition import ObjectDefinition

MAX_MESH_BYTES = 20 << 20
SMALLEST, LARGEST = 0.002, 0.6
MARKER_SHARE = 0.8
"""A marker's black square against the top face: the rest is the white border that detectors need."""

_GEOMS = {
    "box": mujoco.mjtGeom.mjGEOM_BOX,
    "cylinder": mujoco.mjtGeom.mjGEOM_CYLINDER,
    "sphere": mujoco.mjtGeom.mjGEOM_SPHERE,
    "mesh": mujoco.mjtGeom.mjGEOM_MESH,
}


@dataclass(frozen=True)
class Start:
    """An upright object's centre in metres, and its yaw in radians."""

    x: float
    y: float
    z: float
    yaw: float

    @property
    def pose(self) -> FloatArray:
        return np.array([self.x, self.y, self.z, math.cos(self.yaw / 2), 0, 0, math.sin(self.yaw / 2)])


def rotation_of(pose: FloatArray) -> FloatArray:
    matrix = np.empty(9)
    mujoco.mju_quat2Mat(matrix, np.array(pose[3:7], dtype=float))
    return matrix.reshape(3, 3)


@dataclass(frozen=True, kw_only=True, eq=False)
class TableObject:
    """One object, with its origin in the middle of its bounding box."""

    shape: str
    extents: tuple[float, float, float]
    mass: float
    friction: float
    colour: tuple[float, float, float]
    marker: int | None = None
    vertices: FloatArray | None = None
    """A mesh's, scaled so that its bounding box is the unit cube."""
    faces: NDArray[np.int32] | None = None

    @property
    def height(self) -> float:
        return self.extents[2]

    @property
    def is_round(self) -> bool:
        return self.shape in ("cylinder", "sphere")

    @property
    def radius(self) -> float:
        """Of its bounding circle, from above."""
        return self.extents[0] / 2 if self.is_round else math.hypot(*self.extents[:2]) / 2

    @property
    def marker_size(self) -> float:
        """The edge of the marker's black square."""
        return MARKER_SHARE * min(self.extents[:2]) * (math.sqrt(0.5) if self.is_round else 1)

    @property
    def symmetry(self) -> float:
        """The period of its rotational symmetry in radians; 0 if it is round."""
        if self.marker is not None or self.shape == "mesh":
            return 2 * math.pi
        if self.is_round:
            return 0.0
        return math.pi / 2 if math.isclose(*self.extents[:2], rel_tol=0.02) else math.pi

    def width_along(self, direction: FloatArray, pose: FloatArray) -> float:
        """The gap that two parallel jaws need, closing along a unit vector."""
        local = direction @ rotation_of(pose)
        if self.shape == "sphere":
            return self.extents[0]
        if self.shape == "cylinder":
            return self.extents[0] * math.hypot(local[0], local[1]) + self.height * abs(local[2])
        if self.vertices is not None:
            return float(np.ptp(self.vertices @ (local * self.extents)))
        return float(np.abs(local) @ self.extents)

    def outline(self, start: Start) -> FloatArray:
        """Its convex footprint, shape (N, 2)."""
        if self.is_round:
            angles = np.linspace(0, 2 * math.pi, 16, endpoint=False)
            corners = np.column_stack([np.cos(angles), np.sin(angles)]) * self.radius
        else:
            corners = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)]) * self.extents[:2] / 2
        return corners @ rotation_of(start.pose)[:2, :2].T + (start.x, start.y)


def outlines_overlap(first: FloatArray, second: FloatArray) -> bool:
    """Whether two convex polygons overlap, by separating axes. Ones that only touch do not."""
    edges = np.vstack([polygon - np.roll(polygon, 1, axis=0) for polygon in (first, second)])
    normals = (edges[:, ::-1] * (1, -1) / np.linalg.norm(edges, axis=1, keepdims=True)).T
    one, other = first @ normals, second @ normals
    return bool(np.all(np.minimum(one.max(0) - other.min(0), other.max(0) - one.min(0)) > 1e-6))


def build_object(definition: ObjectDefinition, folder: Path, *, where: str) -> TableObject:
    """``where`` names the file and the key, for messages."""
    vertices = faces = None
    if definition.file is not None:
        vertices, faces = _read_mesh(folder / Path(definition.file).expanduser(), where=f"{where}.file")
        span = np.ptp(vertices, axis=0)
        vertices = (vertices - vertices.min(axis=0)) / span - 0.5
        extents, key, remedy = span * definition.scale, "scale", "A mesh in millimetres takes scale: 0.001."
    else:
        size = definition.size or ()
        extents = np.array((size[0], *size) if len(size) == 2 else np.broadcast_to(size, 3))
        key, remedy = "size", "Give it in metres."
    if extents.min() < SMALLEST or extents.max() > LARGEST:
        raise InputError(
            f"{where}.{key}: the object measures {' × '.join(f'{edge:.4g}' for edge in extents)} m, and "
            f"each edge must be from {SMALLEST} to {LARGEST} m. {remedy}"
        )
    return TableObject(
        shape=definition.shape,
        extents=tuple(extents.tolist()),
        mass=definition.mass,
        friction=definition.friction,
        colour=definition.colour,
        marker=definition.marker,
        vertices=vertices,
        faces=faces,
    )


def _read_mesh(path: Path, *, where: str) -> tuple[FloatArray, NDArray[np.int32]]:
    """Vertices in the file's own frame, which MuJoCo's compiler moves to the inertial frame."""
    if not path.is_file():
        raise InputError(f"{where}: there is no file {path}. Give its path from the task file's folder.")
    if path.stat().st_size > MAX_MESH_BYTES:
        raise InputError(f"{where}: {path} is over the limit of {MAX_MESH_BYTES >> 20} MiB. Simplify it.")
    spec = mujoco.MjSpec()
    spec.add_mesh(name="mesh", file=str(path.resolve()))
    spec.worldbody.add_geom(type=_GEOMS["mesh"], meshname="mesh")
    try:
        model = spec.compile()
    except ValueError as error:
        cause = str(error).splitlines()[0].removeprefix("Error: ")
        raise InputError(
            f"{where}: cannot use {path} ({cause}). Save it as a binary STL or an OBJ."
        ) from None
    pose = np.concatenate([model.geom_pos[0], model.geom_quat[0]])
    return model.mesh_vert @ rotation_of(pose).T + pose[:3], model.mesh_face.copy()


def add_body(spec: mujoco.MjSpec, name: str, item: TableObject, start: Start, *, fixed: bool = False) -> None:
    """A body and a geom, both called ``name``. A fixed one is a mocap body, so that a seed can move it."""
    body = spec.worldbody.add_body(name=name, pos=start.pose[:3], quat=start.pose[3:], mocap=fixed)
    if not fixed:
        body.add_freejoint(name=name)
    half = np.array(item.extents) / 2
    geom = body.add_geom(
        name=name,
        type=_GEOMS[item.shape],
        size=(half[0], half[2], 0) if item.shape == "cylinder" else half,
        mass=item.mass,
        rgba=(*item.colour, 1),
        # The object's contact settings win, so that its friction means the same in every scene.
        priority=2,
        friction=(item.friction, 0.004, 0.0002),
        # Jaw pads resist a twist, and a ball stops rolling.
        condim=6 if item.is_round else 4,
        # The default lets a firm grip sink millimetres into so light a body.
        solref=(0.01, 1),
        solimp=(0.99, 0.999, 0.001, 0.5, 2),
    )
    if item.vertices is not None and item.faces is not None:
        spec.add_mesh(name=name, uservert=(item.vertices * item.extents).ravel(), userface=item.faces.ravel())
        geom.meshname = name
    if item.marker is not None:
        _add_marker(body, item.marker, item.marker_size, half[2])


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
