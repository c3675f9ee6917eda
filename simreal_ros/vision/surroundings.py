"""What a moving camera sees behind the arm: a picture of the table, and a panorama of the room beyond it."""

import math

import cv2
import numba
import numpy as np
from numpy.typing import NDArray

from simreal_ros.arm.joints import FloatArray
from simreal_ros.vision.images import Image, Size

TABLE_CENTRE = (0.15, 0.0)
TABLE_SIDE = 1.2
TABLE_PIXELS = 1024
"""The square that the table's texture covers, in metres, seen from above with x to the right and y up."""
ROOM_RADIUS = 1.2
ROOM_SIZE = (1024, 512)
"""The room is a sphere about the table's centre. Its panorama is equirectangular, with +x in the middle."""


def table_points(size: Size) -> FloatArray:
    """The place (height, width, 3) of each pixel of a table's texture."""
    across, down = _centred_grid(size)
    x, y = TABLE_CENTRE[0] + TABLE_SIDE * across, TABLE_CENTRE[1] - TABLE_SIDE * down
    return np.stack([x, y, np.zeros_like(x)], axis=-1)


def room_points(size: Size) -> FloatArray:
    """The place (height, width, 3) of each pixel of a room's panorama."""
    across, down = _centred_grid(size)
    azimuth, elevation = -2 * np.pi * across, -np.pi * down
    ways = [np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)]
    return ROOM_RADIUS * np.stack(ways, axis=-1) + (*TABLE_CENTRE, 0)


def _centred_grid(size: Size) -> tuple[FloatArray, ...]:
    return tuple(np.meshgrid(*((np.arange(side) + 0.5) / side - 0.5 for side in size)))


class Surroundings:
    """Looked up ray by ray, which takes any lens and, without a GPU, less time than a textured plane."""

    def __init__(self, table: Image, room: Image) -> None:
        table = np.asarray(cv2.resize(table, (TABLE_PIXELS, TABLE_PIXELS)))
        # A row between the two keeps one from bleeding into the other.
        self._atlas = np.vstack([table, table[-1:], cv2.resize(room, ROOM_SIZE)])

    def seen(self, rays: NDArray[np.float32], position: FloatArray, rotation: FloatArray) -> Image:
        """The picture along unit rays (height, width, 3) of an optical frame with this pose."""
        pixels = np.empty((*rays.shape[:2], 2), np.float32)
        _look_up(rays, np.subtract(position, (*TABLE_CENTRE, 0)), np.ascontiguousarray(rotation), pixels)
        return np.asarray(
            cv2.remap(self._atlas, pixels, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        )


@numba.njit(cache=True, nogil=True, fastmath=True)
def _look_up(rays: NDArray, eye: NDArray, turn: NDArray, pixels: NDArray) -> None:
    outside = eye[0] ** 2 + eye[1] ** 2 + eye[2] ** 2 - ROOM_RADIUS**2
    for row in range(rays.shape[0]):
        for column in range(rays.shape[1]):
            a, b, c = rays[row, column, 0], rays[row, column, 1], rays[row, column, 2]
            dx = turn[0, 0] * a + turn[0, 1] * b + turn[0, 2] * c
            dy = turn[1, 0] * a + turn[1, 1] * b + turn[1, 2] * c
            dz = turn[2, 0] * a + turn[2, 1] * b + turn[2, 2] * c
            if dz < -1e-6:
                reach = max(eye[2], 1e-3) / -dz
                x, y = (eye[0] + reach * dx) / TABLE_SIDE, (eye[1] + reach * dy) / TABLE_SIDE
                if abs(x) < 0.5 and abs(y) < 0.5:
                    pixels[row, column, 0] = (0.5 + x) * TABLE_PIXELS - 0.5
                    pixels[row, column, 1] = (0.5 - y) * TABLE_PIXELS - 0.5
                    continue
            along = eye[0] * dx + eye[1] * dy + eye[2] * dz
            reach = math.sqrt(max(along * along - outside, 0.0)) - along
            azimuth = math.atan2(eye[1] + reach * dy, eye[0] + reach * dx)
            polar = math.acos(min(max((eye[2] + reach * dz) / ROOM_RADIUS, -1.0), 1.0))
            pixels[row, column, 0] = (0.5 - azimuth / (2 * math.pi)) * ROOM_SIZE[0] - 0.5
            pixels[row, column, 1] = TABLE_PIXELS + 1 + max(polar / math.pi * ROOM_SIZE[1] - 0.5, 0.0)
