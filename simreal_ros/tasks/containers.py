"""Bowls and open boxes: their walls, their surface, and what lies inside them.

Points are metres in the container's frame, whose origin is the middle of its bounding box.
"""

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simreal_ros.arm.joints import FloatArray

SHAPES = ("bowl", "open_box")
WALL = 0.003
"""The thickness of the walls and the floor."""
NARROWEST, SHALLOWEST = 0.02, 0.006
_BOWL_PROFILE = np.array([(0.5, 0.0), (0.83, 0.42), (1.0, 1.0)])
"""The outside of a bowl, from its foot to its rim: shares of its radius and of its height."""
_BOWL_STAVES = 16
_BOWL_FACETS = 48


class Solid(NamedTuple):
    """A convex part. MuJoCo collides only those, so a hollow thing is built of several."""

    shape: str
    size: tuple[float, float, float]
    """As MuJoCo takes it."""
    position: tuple[float, float, float]
    yaw: float = 0.0
    lean: float = 0.0
    """Radians from upright, outward."""


@dataclass(frozen=True)
class Container:
    shape: str
    extents: tuple[float, float, float]

    @property
    def rim(self) -> float:
        return self.extents[2] / 2

    def surrounds(self, point: FloatArray) -> bool:
        """Whether a point is within the walls, or over the opening."""
        half = np.array(self.extents[:2]) / 2
        if self.shape == "open_box":
            return bool(np.all(np.abs(point[:2]) < half - WALL))
        radii, heights = self._profile().T
        return math.hypot(*point[:2]) < np.interp(point[2], heights, radii) - WALL

    def solids(self) -> list[Solid]:
        x, y, z = (edge / 2 for edge in self.extents)
        half, floor_at = WALL / 2, (0.0, 0.0, WALL / 2 - z)
        if self.shape == "open_box":
            ends = [Solid("box", (half, y, z), (side * (x - half), 0, 0)) for side in (-1, 1)]
            sides = [Solid("box", (x, half, z), (0, side * (y - half), 0)) for side in (-1, 1)]
            return [Solid("box", (x, y, half), floor_at), *ends, *sides]
        profile = self._profile()
        solids = [Solid("cylinder", (profile[0, 0], half, 0), floor_at)]
        profile[0, 1] += half  # Only the foot touches the table.
        for low, high in itertools.pairwise(profile):
            lean = math.atan2(*(high - low))
            radius, height = (low + high) / 2 + half * np.array([-math.cos(lean), math.sin(lean)])
            size = (half, high[0] * math.tan(math.pi / _BOWL_STAVES), math.dist(low, high) / 2)
            for yaw in np.linspace(0, 2 * math.pi, _BOWL_STAVES, endpoint=False):
                place = (radius * math.cos(yaw), radius * math.sin(yaw), height)
                solids.append(Solid("box", size, place, yaw, lean))
        return solids

    def surface(self) -> tuple[FloatArray, NDArray[np.int32]]:
        """Vertices and triangles to draw: rings that run up the outside, over the rim and down the inside."""
        x, y, z = (edge / 2 for edge in self.extents)
        if self.shape == "open_box":
            around = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)])
            rings = [(x, y, -z), (x, y, z), (x - WALL, y - WALL, z), (x - WALL, y - WALL, WALL - z)]
        else:
            angles = np.linspace(0, 2 * math.pi, _BOWL_FACETS, endpoint=False)
            around = np.column_stack([np.cos(angles), np.sin(angles)])
            outside = [(radius, radius, height) for radius, height in self._profile()]
            inside = [(radius - WALL, radius - WALL, max(height, WALL - z)) for radius, _, height in outside]
            rings = [*outside, *reversed(inside)]
        count = len(around)
        vertices = np.vstack(
            [np.column_stack([around * ring[:2], np.full(count, ring[2])]) for ring in rings]
        )
        faces = []
        for first, step in itertools.product(range(0, len(vertices) - count, count), range(count)):
            here, following = first + step, first + (step + 1) % count
            faces += [(here, following, following + count), (here, following + count, here + count)]
        floor = len(vertices) - count
        for step in range(1, count - 1):
            faces += [(0, step + 1, step), (floor, floor + step, floor + step + 1)]
        return vertices, np.array(faces, np.int32)

    def _profile(self) -> FloatArray:
        return _BOWL_PROFILE * (self.extents[0] / 2, self.extents[2]) - (0, self.rim)
