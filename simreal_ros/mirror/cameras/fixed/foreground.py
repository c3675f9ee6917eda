"""How likely each pixel is to show the arm, learned from the pictures and a rough guess of where it is."""

from collections.abc import Sequence

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from simreal_ros.vision.images import Image

_LEAST_VIEWS = 3
_MARGIN = np.ones((5, 5), np.uint8)
_NEARBY = np.ones((17, 17), np.uint8)
_BRIGHTER, _TINTED, _LEVELS = 25, 10, 8


@njit(cache=True)
def _median_where_free(pictures: Image, covered: Image, background: Image, known: NDArray[np.bool_]) -> None:
    count, rows, columns, _ = pictures.shape
    levels = np.zeros((3, 256), np.int32)
    for row in range(rows):
        for column in range(columns):
            free, levels[:] = 0, 0
            for moment in range(count):
                if not covered[moment, row, column]:
                    free += 1
                    for colour in range(3):
                        levels[colour, pictures[moment, row, column, colour]] += 1
            known[row, column] = free >= _LEAST_VIEWS
            for colour in range(3):
                level, below = 0, levels[colour, 0]
                while 2 * below < free:
                    level += 1
                    below += levels[colour, level]
                background[row, column, colour] = level


@njit(cache=True, fastmath=True)
def _kinds(picture: Image, background: Image, exposure: float) -> NDArray[np.int16]:
    """Each pixel's bin: by how much it is brighter than the background, differs in tint, and is bright.

    A shadow is darker and keeps the tint, so it gets bins of its own.
    """
    kinds = np.empty(picture.shape[:2], np.int16)
    for row in range(picture.shape[0]):
        for column in range(picture.shape[1]):
            here, behind = picture[row, column], background[row, column]
            level = (float(here[0]) + here[1] + here[2]) / 3
            ratio = (level + 12) / (exposure * (float(behind[0]) + behind[1] + behind[2]) / 3 + 12)
            tint = 0.0
            for colour in range(3):
                tint += abs(here[colour] + 12 - ratio * (exposure * behind[colour] + 12))
            change = np.log(ratio)
            brighter = min(max(12.5 + np.sign(change) * 10 * np.sqrt(abs(change)), 0), _BRIGHTER - 1)
            kind = int(brighter) * _TINTED + int(min(np.sqrt(tint), _TINTED - 1))
            kinds[row, column] = kind * _LEVELS + int(np.sqrt(level / 256) * _LEVELS)
    return kinds


def arm_likelihood(pictures: Image, masks: Sequence[Image]) -> Image:
    """From 0 to 255, for pictures (T, H, W, 3).

    The background is the median of the pictures in which the masks leave a pixel free, so that an arm that
    often rests in one place leaves no ghost. Where it never shows, as around the base, colour alone decides.
    """
    covered = np.array([cv2.dilate(mask, _MARGIN) for mask in masks], np.uint8)
    nearby = np.array([cv2.dilate(mask, _NEARBY) for mask in masks])
    left, top, width, height = cv2.boundingRect(nearby.max(axis=0))
    box = np.s_[:, top : top + height, left : left + width]
    likelihood = np.zeros(pictures.shape[:3], np.uint8)
    if not width:
        return likelihood
    inside, arm, near = pictures[box].copy(), np.array(masks)[box] > 0, nearby[box] > 0
    background, known = np.zeros((height, width, 3), np.uint8), np.zeros((height, width), bool)
    _median_where_free(inside, covered[box].copy(), background, known)
    kinds = np.empty(arm.shape, np.int16)
    for picture, free, own in zip(inside, (known & ~arm)[:, ::4, ::4], kinds, strict=True):
        ratios = (picture[::4, ::4][free] + 1.0) / (background[::4, ::4][free] + 1.0)
        own[:] = _kinds(picture, background, float(np.median(ratios)) if ratios.size else 1.0)
    red, green, blue = np.moveaxis(inside >> 4, -1, 0).astype(np.int16)
    colours = red << 8 | green << 4 | blue
    by_change, by_colour = _learned(kinds, arm, near & known), _learned(colours, arm, near)
    likelihood[box] = np.where(known, by_change, by_colour)
    return likelihood


def _learned(bins: NDArray[np.int16], arm: NDArray[np.bool_], examples: NDArray[np.bool_]) -> Image:
    """For each pixel, how much commoner its bin is among the examples on the arm than among those off it."""
    counts = 1 + np.array([np.bincount(bins[examples & side], None, bins.max() + 1) for side in (arm, ~arm)])
    shares = counts / counts.sum(axis=1, keepdims=True)
    return (255 * shares[0] / shares.sum(axis=0)).astype(np.uint8)[bins]
