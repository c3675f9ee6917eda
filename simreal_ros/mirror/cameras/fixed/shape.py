"""The arm as a camera sees it: convex pieces, points on their edges, and a skeleton of balls."""

import itertools
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import ConvexHull

from simreal_ros.arm import links
from simreal_ros.arm.joints import FloatArray
from simreal_ros.vision.images import Image, Size

Indices = NDArray[np.intp]

_EDGE_STEP = 0.01
_BALL_STEP = 0.024
_SIDES = 8
_SUBPIXEL_BITS = 4


@dataclass(frozen=True, eq=False)
class LinkPoints:
    link: Indices
    local: FloatArray
    """Shape (N, 3), each in its link's frame."""

    def placed(self, poses: FloatArray) -> FloatArray:
        """Shape (T, N, 3) in the base's frame, for link poses of shape (T, 7, 3, 4)."""
        points = np.empty((len(poses), *self.local.shape))
        for link in np.unique(self.link):
            own, pose = self.link == link, poses[:, link]
            points[:, own] = self.local[own] @ pose[:, :, :3].swapaxes(1, 2) + pose[:, None, :, 3]
        return points


@dataclass(frozen=True, kw_only=True, eq=False)
class ArmShape:
    corners: LinkPoints
    pieces: tuple[slice, ...]
    """The corners of each convex piece."""
    edges: LinkPoints
    """Along the pieces' edges, where these are not buried."""
    tangents: FloatArray
    faces: FloatArray
    """Shape (N, 2, 3): the outward normals of the two faces that meet at each of ``edges``."""
    balls: LinkPoints
    radii: FloatArray

    def mask(self, corners: FloatArray, size: Size) -> Image:
        """1 where the arm is, given the pixels of its corners."""
        mask = np.zeros(size[::-1], np.uint8)
        fixed = np.round(np.clip(corners, -4000, 4000) * 2**_SUBPIXEL_BITS).astype(np.int32)
        for piece in self.pieces:
            cv2.fillConvexPoly(mask, cv2.convexHull(fixed[piece]), (1,), shift=_SUBPIXEL_BITS)
        return mask


def _corners(shape: links.Shape) -> FloatArray:
    angles = np.arange(_SIDES) * 2 * np.pi / _SIDES
    ring = np.column_stack([np.cos(angles), np.sin(angles)])
    section = ring if shape.kind == "cylinder" else list(itertools.product((-1, 1), repeat=2))
    unit = np.array([[x, y, z] for x, y in section for z in (-1, 1)])
    return unit * shape.half_size @ links.rotation_matrix(shape.quaternion).T + shape.position


def _edge_points(hull: ConvexHull) -> list[FloatArray]:
    """Rows of a point, its edge's direction, and the two faces' normals."""
    rows = []
    for face, neighbours in enumerate(hull.neighbors):
        for other in neighbours[neighbours > face]:
            normals = hull.equations[[face, other], :3]
            if normals[0] @ normals[1] < 0.9999:
                start, end = hull.points[np.intersect1d(hull.simplices[face], hull.simplices[other])]
                length = np.linalg.norm(end - start)
                count = max(round(length / _EDGE_STEP), 1)
                for share in (np.arange(count) + 0.5) / count:
                    rows.append(np.array([start + share * (end - start), (end - start) / length, *normals]))
    return rows


def _balls(box: links.Shape) -> list[FloatArray]:
    """Rows of a centre and a radius, along the box's longest side."""
    half, longest = np.array(box.half_size), int(np.argmax(box.half_size))
    count = max(round(2 * half[longest] / _BALL_STEP), 1)
    axis = links.rotation_matrix(box.quaternion)[:, longest] * half[longest]
    radius = np.delete(half, longest).mean()
    return [
        np.append(box.position + axis * share, radius) for share in (2 * np.arange(count) + 1) / count - 1
    ]


@cache
def arm_shape() -> ArmShape:
    pieces = [(index, _corners(shape)) for index, link in enumerate(links.LINKS) for shape in link.visuals]
    hulls = [(link, ConvexHull(corners)) for link, corners in pieces]
    owners, rows = zip(*((link, row) for link, hull in hulls for row in _edge_points(hull)), strict=True)
    owner, edges = np.array(owners), np.array(rows)
    outside = np.ones(len(edges), bool)
    for link, hull in hulls:
        depth = (edges[:, 0] @ hull.equations[:, :3].T + hull.equations[:, 3]).max(axis=1)
        outside &= (owner != link) | (depth > -1e-4)
    solids = [(index, box) for index, link in enumerate(links.LINKS[1:], 1) for box in link.solids.values()]
    balls = np.array([[link, *ball] for link, box in solids for ball in _balls(box)])
    counts = [len(corners) for _, corners in pieces]
    return ArmShape(
        corners=LinkPoints(
            np.repeat([link for link, _ in pieces], counts), np.vstack([c for _, c in pieces])
        ),
        pieces=tuple(itertools.starmap(slice, itertools.pairwise(np.cumsum([0, *counts]).tolist()))),
        edges=LinkPoints(owner[outside], edges[outside, 0]),
        tangents=edges[outside, 1],
        faces=edges[outside, 2:],
        balls=LinkPoints(balls[:, 0].astype(np.intp), balls[:, 1:4]),
        radii=balls[:, 4].copy(),
    )
