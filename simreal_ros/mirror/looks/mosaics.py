"""The table and the room, pieced together from what the cameras saw of them."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from simreal_ros.arm.joints import FloatArray
from simreal_ros.mirror.looks.backgrounds import differs
from simreal_ros.mirror.looks.blending import masked_median
from simreal_ros.mirror.looks.sightings import Sighting
from simreal_ros.vision.calibration import CameraCalibration
from simreal_ros.vision.images import Image, Size, warp
from simreal_ros.vision.photographs import Mask, grown

_STEP = 8
"""Only every so many pixels of a mosaic are projected. The rest are interpolated."""
_NEAREST = 0.06
"""Metres. A nearer view is out of focus, and an error in the camera's place matters more in it."""
_LEAST_WEIGHT = 0.02
"""Of the best episode's at that pixel. Far and slanting views would only blur it."""
_MARGINS = (1 / 14, 1 / 6)
"""Around the arm and the object, as shares of a wrist picture's height."""
_RIDING = 0.75
"""The share of an episode's frames in which what moves with the camera looks the same."""

View = tuple[Image, CameraCalibration, Mask]
"""A picture, its camera in the base frame, and the pixels that show the bench."""


def wrist_views(episode: Sequence[Sighting]) -> list[View]:
    """Without the twin's arm and object, and without whatever else rides on the hand, such as cables."""
    pictures = [sighting.picture for sighting in episode]
    usual = masked_median(pictures, [np.ones(pictures[0].shape[:2], bool)] * len(pictures))[0]
    steady = np.mean([~differs(picture, usual) for picture in pictures], axis=0) >= _RIDING
    # A plain table looks the same in every frame too, but like most of the picture.
    plain = np.broadcast_to(np.median(usual[::8, ::8], axis=(0, 1)), usual.shape).astype(np.uint8, order="C")
    riding = cv2.morphologyEx(
        (steady & differs(usual, plain)).view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3))
    )
    free = ~grown(riding > 0, 1 / 40)
    return [(one.picture, one.camera, free & one.bench_mask(*_MARGINS)) for one in episode]


class Mosaic:
    """Within an episode the closest views count most. The median over episodes drops what was moved."""

    def __init__(self, points: Callable[[Size], FloatArray], size: Size) -> None:
        self._size = size
        self._points = points((size[0] // _STEP, size[1] // _STEP))
        self._episodes: list[tuple[Image, np.ndarray]] = []

    def add(self, views: Sequence[View]) -> None:
        total = np.zeros((self._size[1], self._size[0], 3), np.float32)
        weights = np.zeros(total.shape[:2], np.float32)
        for picture, camera, clear in views:
            pixels, weight = self._project(camera, clear)
            left, top, width, height = cv2.boundingRect((weight > 0).view(np.uint8))
            if not width:
                continue
            # One more all round, so that the interpolation has both its ends.
            rows, columns = (
                slice(max(top - 1, 0), top + height + 1),
                slice(max(left - 1, 0), left + width + 1),
            )
            x, y, weight = (
                cv2.resize(coarse[rows, columns], None, fx=_STEP, fy=_STEP)
                for coarse in (pixels[..., 0], pixels[..., 1], weight)
            )
            part = np.s_[_STEP * rows.start : _STEP * rows.stop, _STEP * columns.start : _STEP * columns.stop]
            total[part] += warp(picture, (x, y)) * weight[..., None]
            weights[part] += weight
        mean = cv2.convertScaleAbs(total / np.maximum(weights, np.float32(1e-20))[..., None])
        self._episodes.append((np.asarray(mean), weights))

    def _project(self, camera: CameraCalibration, clear: Mask) -> tuple[np.ndarray, np.ndarray]:
        optical = camera.to_optical(self._points)
        # Far outside the view a lens model folds back into it.
        ahead = np.all(np.abs(optical[..., :2]) < camera.half_view() * optical[..., 2:], axis=-1)
        pixels = np.full((*ahead.shape, 2), -1, np.float32)
        pixels[ahead] = camera.project(self._points[ahead])
        shown = cv2.remap(clear.view(np.uint8), pixels[..., 0], pixels[..., 1], cv2.INTER_NEAREST)
        inside = cv2.erode(shown, np.ones((3, 3))) > 0
        distance = np.maximum(np.linalg.norm(optical, axis=-1), _NEAREST)
        return pixels, (inside / distance**4).astype(np.float32)

    def picture(self) -> tuple[Image, Mask]:
        """The mosaic, and which of its pixels were seen."""
        if not self._episodes:
            return np.zeros((self._size[1], self._size[0], 3), np.uint8), np.zeros(self._size[::-1], bool)
        means, weights = zip(*self._episodes, strict=True)
        least = _LEAST_WEIGHT * np.max(weights, axis=0)
        median, counts = masked_median(means, [weight > least for weight in weights])
        return median, counts > 0
