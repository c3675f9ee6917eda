"""Objects on the table: their shapes, and where they stand. Importing this loads no MuJoCo."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from simreal_ros.arm.joints import FloatArray
from simreal_ros.errors import InputError
from simreal_ros.tasks import containers
from simreal_ros.tasks.containers import Container
from simreal_ros.tasks.definition import ObjectDefinition

MAX_MESH_BYTES = 20 << 20
SMALLEST, LARGEST = 0.002, 0.6
_UPRIGHT = math.cos(math.radians(30))
_RESTING, _PERCHED = 0.005, 0.001
"""Metres from a top within which an item stands on it, and the same for a rim."""
MARKER_SHARE = 0.8
"""A marker's black square against the top face: the rest is the white border that detectors need."""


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
    import mujoco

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
        return self.shape in ("cylinder", "sphere", "bowl")

    @property
    def container(self) -> Container | None:
        """Its hollow, if it is a bowl or an open box."""
        return Container(self.shape, self.extents) if self.shape in containers.SHAPES else None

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

    def holds(self, pose: FloatArray, item: "TableObject", item_pose: FloatArray) -> bool:
        """Whether, standing upright at ``pose``, it has the item inside or, if it is solid, on its top."""
        rotation = rotation_of(pose)
        if rotation[2, 2] < _UPRIGHT:
            return False
        centre = (item_pose[:3] - pose[:3]) @ rotation
        above_top = centre[2] - item.width_along(rotation[:, 2], item_pose) / 2 - self.height / 2
        if (container := self.container) is not None:
            # An item that lies across the rim is not inside. One that leans on it is.
            return bool(container.surrounds(centre) and above_top < -_PERCHED)
        half = np.array(self.extents[:2]) / 2
        over = math.hypot(*centre[:2]) <= half[0] if self.is_round else np.all(np.abs(centre[:2]) <= half)
        return bool(over and abs(above_top) <= min(_RESTING, self.height / 2))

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
    narrowest, shallowest = containers.NARROWEST, containers.SHALLOWEST
    if definition.shape in containers.SHAPES and np.any(extents < (narrowest, narrowest, shallowest)):
        raise InputError(f"{where}.size: it must be {narrowest} m wide and {shallowest} m high, or more.")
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
    import mujoco

    if not path.is_file():
        raise InputError(f"{where}: there is no file {path}. Give its path from the task file's folder.")
    if path.stat().st_size > MAX_MESH_BYTES:
        raise InputError(f"{where}: {path} is over the limit of {MAX_MESH_BYTES >> 20} MiB. Simplify it.")
    spec = mujoco.MjSpec()
    spec.add_mesh(name="mesh", file=str(path.resolve()))
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname="mesh")
    try:
        model = spec.compile()
    except ValueError as error:
        cause = str(error).splitlines()[0].removeprefix("Error: ")
        raise InputError(
            f"{where}: cannot use {path} ({cause}). Save it as a binary STL or an OBJ."
        ) from None
    pose = np.concatenate([model.geom_pos[0], model.geom_quat[0]])
    return model.mesh_vert @ rotation_of(pose).T + pose[:3], model.mesh_face.copy()
