"""Fitting a camera's frame to the size that a policy was trained on."""

from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from simreal_ros.vision import images


def fit_image(
    image: NDArray[np.uint8], size: tuple[int, int], fit: Literal["stretch", "pad", "crop"] = "stretch"
) -> NDArray[np.uint8]:
    """``size`` is width and height. ``pad`` centres the whole frame on black, as openpi does."""
    (width, height), (have_height, have_width) = size, image.shape[:2]
    if (have_width, have_height) == (width, height):
        return image
    if fit == "crop":
        return images.fit_image(image, size)
    if fit == "pad":
        ratio = max(have_width / width, have_height / height)
        inner = fit_image(image, (max(1, int(have_width / ratio)), max(1, int(have_height / ratio))))
        margins = np.subtract((height, width, 3), inner.shape)
        return np.pad(inner, [(margin // 2, margin - margin // 2) for margin in margins])
    method = cv2.INTER_AREA if width <= have_width else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image, (width, height), interpolation=method), dtype=np.uint8)
