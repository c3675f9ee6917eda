"""The object that a camera looks for: its shape as points, and a ghost of it drawn on a frame."""

import itertools
import math
from typing import NamedTuple, Protocol

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from simreal_ros.arm.joints import FloatArray
from simreal_ros.arm.links import rotation_matrix
from simreal_ros.vision.calibration import CameraCalibration
from simreal_ros.vision.images import Image, size_of

_GHOST_COLOUR = (0, 229, 255)
_SHIFT = 4
"""OpenCV draws at fractions of a pixel when coordinates are given with this many binary places."""


class Target(Protocol):
    """What ``Task.target`` tells of its object, whose origin is the middle of its bounding box."""

    @property
    def shape(self) -> str: ...
    @property
    def extents(self) -> tuple[float, float, float]: ...
    @property
    def colour(self) -> tuple[float, float, float]: ...
    @property
    def marker(self) -> int | None: ...
    @property
    def marker_size(self) -> float: ...
    @property
    def symmetry(self) -> float: ...
    @property
    def vertices(self) -> FloatArray | None: ...
    @property
    def faces(self) -> NDArray[np.int32] | None: ...


class Stand(NamedTuple):
    """A fixed, level surface above the table."""

    height: float
    outline: FloatArray
    """From above, shape (N, 2)."""


def surface_points(target: Target) -> FloatArray:
    """Points (N, 3) in the object's frame whose convex hull is the object's."""
    if target.vertices is not None:
        return target.vertices * target.extents
    if target.shape == "box":
        return np.array(list(itertools.product((-0.5, 0.5), repeat=3))) * target.extents
    around = np.linspace(0, 2 * math.pi, 32, endpoint=False)
    rings = [(1.0, -1.0), (1.0, 1.0)]
    if target.shape == "sphere":
        rings = [(math.cos(up), math.sin(up)) for up in np.linspace(-math.pi / 2, math.pi / 2, 17)]
    unit = [(radius * math.cos(a), radius * math.sin(a), z) for radius, z in rings for a in around]
    return np.array(unit) * target.extents / 2


def placed(points: FloatArray, pose: ArrayLike) -> FloatArray:
    values = np.asarray(pose, dtype=float)
    return points @ rotation_matrix(values[3:]).T + values[:3]


def _fixed_point(pixels: FloatArray) -> NDArray[np.int32]:
    return np.rint(np.clip(pixels, -30_000, 30_000) * 2**_SHIFT).astype(np.int32)


def silhouette(camera: CameraCalibration, target: Target, pose: ArrayLike) -> Image:
    """A mask of the camera's size: 1 where it would see the object."""
    mask = np.zeros(camera.size[::-1], np.uint8)
    corners = _fixed_point(camera.project(placed(surface_points(target), pose)))
    polygons = [cv2.convexHull(corners)] if target.faces is None else corners[target.faces]
    for polygon in polygons:
        cv2.fillConvexPoly(mask, polygon, (1,), shift=_SHIFT)
    return mask


def draw_ghost(rgb: Image, camera: CameraCalibration, target: Target, pose: ArrayLike) -> Image:
    """A copy of a frame that shows where the object should stand.

    The ghost is translucent, with its footprint outlined. Where the heading matters, an arrow points
    along the object's y axis, which is the top of its marker.
    """
    camera, picture = camera.for_frames(size_of(rgb)), rgb.copy()
    points = placed(surface_points(target), pose)
    if camera.to_optical(points)[:, 2].min() <= 0:
        return picture
    mask = silhouette(camera, target, pose)
    picture[mask > 0] = np.rint(0.65 * picture[mask > 0] + 0.35 * np.array(_GHOST_COLOUR))
    thickness = max(1, round(rgb.shape[0] / 480))
    outlines = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    cv2.drawContours(picture, outlines, -1, _GHOST_COLOUR, thickness)
    points[:, 2] = points[:, 2].min()
    footprint = cv2.convexHull(_fixed_point(camera.project(points)))
    cv2.polylines(picture, [footprint], True, (0, 0, 0), thickness + 2, cv2.LINE_AA, _SHIFT)
    cv2.polylines(picture, [footprint], True, (255, 255, 255), thickness, cv2.LINE_AA, _SHIFT)
    if target.symmetry > 1.5 * math.pi:
        arrow = placed(np.array([(0, 0, 0.5), (0, 1.3, 0.5)]) * target.extents, pose)
        tail, tip = _fixed_point(camera.project(arrow)).tolist()
        cv2.arrowedLine(picture, tail, tip, _GHOST_COLOUR, thickness + 1, cv2.LINE_AA, _SHIFT, 0.25)
    return picture
