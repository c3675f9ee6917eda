"""The shadows that one lamp casts on the table, drawn flat. Without a GPU, OpenGL's are slow."""

import itertools
from collections.abc import Collection, Sequence

import cv2
import mujoco
import numpy as np

from simreal_ros.arm.joints import FloatArray
from simreal_ros.twin.model import LOOKS_GROUP
from simreal_ros.vision.calibration import CameraCalibration
from simreal_ros.vision.images import Image

_DIRECTIONS = np.array([way for way in itertools.product((-1.0, 0.0, 1.0), repeat=3) if any(way)])
_NEAREST = 0.05
"""Metres in front of the camera, and below the lamp."""
_SUBPIXEL_BITS = 4


class Casters:
    """The arm's and the objects' visible geoms, each as the corners of a hull."""

    def __init__(self, model: mujoco.MjModel, without: Collection[int]) -> None:
        drawn = (model.geom_group <= LOOKS_GROUP) & (model.geom_bodyid > 0)
        self._geoms = [geom for geom in np.flatnonzero(drawn).tolist() if geom not in without]
        self._corners = np.array([_corners(model, geom) for geom in self._geoms])

    def hulls(self, data: mujoco.MjData) -> FloatArray:
        """Shape (geoms, corners, 3), of those that are above the table."""
        turns = data.geom_xmat[self._geoms].reshape(-1, 3, 3)
        hulls = self._corners @ turns.swapaxes(1, 2) + data.geom_xpos[self._geoms, None]
        return hulls[hulls[..., 2].max(axis=1) > 0]


def _corners(model: mujoco.MjModel, geom: int) -> FloatArray:
    kind, (centre, half) = model.geom_type[geom], model.geom_aabb[geom].reshape(2, 3)
    if kind == mujoco.mjtGeom.mjGEOM_MESH:
        mesh = model.geom_dataid[geom]
        vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
        return vertices[np.argmax(vertices @ _DIRECTIONS.T, axis=0)].astype(float)
    if kind == mujoco.mjtGeom.mjGEOM_BOX:
        return centre + half * _DIRECTIONS
    rounded = np.array([1, 1, kind != mujoco.mjtGeom.mjGEOM_CYLINDER], bool)
    lengths = np.maximum(np.linalg.norm(_DIRECTIONS[:, rounded], axis=1, keepdims=True), 1)
    return centre + half * _DIRECTIONS / np.where(rounded, lengths, 1)


def shadow_mask(hulls: FloatArray, lamp: Sequence[float], camera: CameraCalibration) -> Image:
    """255 where a fixed camera sees the table in shadow, at the camera's size."""
    light = np.array(lamp)
    heights = hulls[..., 2:].clip(0, light[2] - _NEAREST)
    ground = light + (hulls - light) * light[2] / (light[2] - heights)
    ground[..., 2] = 0
    ground = ground[((ground - camera.position) @ camera.rotation[:, 2]).min(axis=1) > _NEAREST]
    mask = np.zeros(camera.size[::-1], np.uint8)
    if len(ground):
        pixels = camera.project(ground.reshape(-1, 3)).reshape(len(ground), -1, 2).clip(-2e4, 2e4)
        for outline in (pixels * 2**_SUBPIXEL_BITS).astype(np.int32):
            cv2.fillConvexPoly(mask, cv2.convexHull(outline), (255,), cv2.LINE_8, _SUBPIXEL_BITS)
    return np.asarray(cv2.blur(mask, (3, 3)), np.uint8)


def shaded(picture: Image, mask: Image, darkness: float, *, undo: bool = False) -> Image:
    light = cv2.cvtColor(1 - np.float32(darkness / 255) * mask, cv2.COLOR_GRAY2RGB)
    return np.asarray((cv2.divide if undo else cv2.multiply)(picture, light, dtype=cv2.CV_8U), np.uint8)
