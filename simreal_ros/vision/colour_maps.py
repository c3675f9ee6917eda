"""A camera's colours as a quadratic function of the rendered ones, as in real2sim-eval (arXiv 2511.04665)."""

import numba
import numpy as np
from numpy.typing import NDArray

from simreal_ros.arm.joints import FloatArray
from simreal_ros.vision.images import Image

IDENTITY = np.eye(3, 10, 1)


def terms(colours: FloatArray) -> FloatArray:
    """What a map's rows weigh, shape (..., 10), for colours (..., 3) in 0..1."""
    r, g, b = np.moveaxis(colours, -1, 0)
    return np.stack([np.ones_like(r), r, g, b, r * r, g * g, b * b, r * g, r * b, g * b], axis=-1)


@numba.njit(cache=True, nogil=True, fastmath=True)
def recolour(drawn: Image, clear: NDArray[np.uint8], weights: FloatArray) -> None:
    """Map in place a picture that was drawn on black, of which ``clear`` / 255 still shows in each pixel."""
    for row in range(drawn.shape[0]):
        for column in range(drawn.shape[1]):
            cover = 255.0 - clear[row, column]
            if cover == 0:
                continue
            scale = 1 / cover
            r = min(drawn[row, column, 0] * scale, 1.0)
            g = min(drawn[row, column, 1] * scale, 1.0)
            b = min(drawn[row, column, 2] * scale, 1.0)
            for channel in range(3):
                w = weights[channel]
                value = w[0] + r * (w[1] + w[4] * r + w[7] * g + w[8] * b)
                value += g * (w[2] + w[5] * g + w[9] * b) + b * (w[3] + w[6] * b)
                drawn[row, column, channel] = int(min(max(value, 0.0), 1.0) * cover + 0.5)
