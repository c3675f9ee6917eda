"""Meshes with fewer triangles, since without a GPU each one costs time at any size of frame."""

from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from simreal_ros.arm.joints import FloatArray
from simreal_ros.errors import InputError

_STL_RECORD = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
_PULL = 0.01
"""Towards a cell's mean vertex, which settles the directions that its planes leave free."""


def decimated_stl(path: Path, cell: float) -> tuple[FloatArray, NDArray[np.intp]]:
    """Vertices and faces of a binary STL. They are kept, since a panel builds many models."""
    return _decimated_stl(path, path.stat().st_mtime_ns, cell)


@lru_cache(maxsize=32)
def _decimated_stl(path: Path, changed: int, cell: float) -> tuple[FloatArray, NDArray[np.intp]]:
    triangles = np.fromfile(path, _STL_RECORD, offset=84)["corners"].astype(float)
    if not np.abs(triangles).max() < 1:
        raise InputError(f"{path} is not in metres. Use the makers' file from Simulation/SO101.")
    return decimate(triangles, cell)


def decimate(triangles: FloatArray, cell: float) -> tuple[FloatArray, NDArray[np.intp]]:
    """Merge the corners of triangles (N, 3, 3) that share a cube of this side (Lindstrom, SIGGRAPH 2000).

    Each new vertex lies nearest to the planes that met in its cube, so edges and fingertips stay sharp.
    """
    corners = triangles.reshape(-1, 3)
    steps = np.floor((corners - corners.min(axis=0)) / cell).astype(np.intp)
    cubes = np.unique(np.ravel_multi_index(tuple(steps.T), steps.max(axis=0) + 1), return_inverse=True)[1]

    def summed(values: FloatArray) -> FloatArray:
        return np.column_stack([np.bincount(cubes, column) for column in values.reshape(len(cubes), -1).T])

    means = summed(corners) / np.bincount(cubes)[:, None]
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    normals = np.repeat(
        normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-30), 3, axis=0
    )
    heights = np.sum(normals * (corners - means[cubes]), axis=1, keepdims=True)
    quadrics = summed(normals[:, :, None] * normals[:, None, :]).reshape(-1, 3, 3)
    quadrics += _PULL * np.bincount(cubes)[:, None, None] * np.eye(3)
    shifts = np.linalg.solve(quadrics, summed(normals * heights)[..., None])[..., 0]

    faces = cubes.reshape(-1, 3)
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    # Repeats go, but not the back of a wall that has become one sheet.
    faces = np.take_along_axis(faces, (faces.argmin(axis=1)[:, None] + np.arange(3)) % 3, axis=1)
    return means + np.clip(shifts, -cell / 2, cell / 2), np.unique(faces, axis=0)
