"""A fixed camera's pictures of the empty bench, one for each of several episodes."""

from collections.abc import Sequence

import cv2
import numpy as np

from simreal_ros.mirror.looks.blending import filled, masked_median, patched, relit
from simreal_ros.mirror.looks.sightings import Sighting
from simreal_ros.vision.images import Image
from simreal_ros.vision.photographs import Mask, grown

_WIDE = (1 / 25, 1 / 14)
_TIGHT = (1 / 120, 1 / 40)
"""Margins around the arm and the object. The real arm has cables, and the object's size is partly a guess."""
_LEAST_FRAMES = 3
_CHANGED = 30
"""Levels of any channel."""
_MOST_CHANGES = 0.15
"""The share of an episode's frames in which a pixel may differ. Beyond it, something was moved there."""


class Backgrounds:
    """Each episode gives the pixels that stayed clear and still. All episodes together give the rest."""

    def __init__(self) -> None:
        self._wide: list[tuple[Image, Mask]] = []
        self._tight: list[tuple[Image, Mask]] = []
        self._still: list[Mask] = []

    def add(self, episode: Sequence[Sighting]) -> Image:
        """Returns the episode's median picture, which is white where the bench never showed."""
        pictures = [sighting.picture for sighting in episode]
        tight, counts = masked_median(pictures, [sighting.bench_mask(*_TIGHT) for sighting in episode])
        self._tight.append((tight, counts > 0))
        masks = [sighting.bench_mask(*_WIDE) for sighting in episode]
        median, counts = masked_median(pictures, masks)
        self._wide.append((median, counts >= _LEAST_FRAMES))
        changes = sum(mask & differs(picture, median) for picture, mask in zip(pictures, masks, strict=True))
        moved = cv2.morphologyEx(
            (changes > _MOST_CHANGES * counts).view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3))
        )
        self._still.append((counts >= _LEAST_FRAMES) & ~grown(moved > 0, 1 / 60))
        return tight

    def pictures(self) -> tuple[Image, ...]:
        if not self._tight:
            return ()
        tight, counts = masked_median(*zip(*self._tight, strict=True))
        usual = filled(tight, counts > 0)
        medians, clear = zip(*self._wide, strict=True)
        for masks in (clear, self._still):
            median, counts = masked_median(medians, masks)
            usual = patched(median, counts > 0, usual)
        return tuple(
            patched(median, still, relit(usual, median, still))
            for median, still in zip(medians, self._still, strict=True)
        )


def differs(first: Image, second: Image) -> Mask:
    return cv2.inRange(cv2.absdiff(first, second), np.zeros(3), np.full(3, float(_CHANGED))) == 0
