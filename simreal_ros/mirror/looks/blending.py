"""One picture from several that each show a part of it."""

from collections.abc import Sequence

import cv2
import numpy as np

from simreal_ros.vision.images import Image, size_of
from simreal_ros.vision.photographs import Mask


def masked_median(pictures: Sequence[Image], masks: Sequence[Mask]) -> tuple[Image, np.ndarray]:
    """Each pixel's median over the pictures whose mask has it, and how many those are."""
    counts = np.sum(masks, axis=0)
    layers = [cv2.max(picture, _thrice(~mask)) for picture, mask in zip(pictures, masks, strict=True)]
    # A sorting network over whole pictures is many times faster than sorting each pixel's few values.
    for end in range(1, len(layers)):
        for n in range(end, 0, -1):
            layers[n - 1], layers[n] = cv2.min(layers[n - 1], layers[n]), cv2.max(layers[n - 1], layers[n])
    lower, upper = layers[0].copy(), layers[0].copy()
    for n, layer in enumerate(layers[1 : len(layers) // 2 + 1], start=1):
        cv2.copyTo(layer, (counts > 2 * n).view(np.uint8), lower)
        cv2.copyTo(layer, (counts >= 2 * n).view(np.uint8), upper)
    return np.asarray(cv2.addWeighted(lower, 0.5, upper, 0.5, 0)), counts


def _thrice(mask: Mask) -> Image:
    return np.asarray(cv2.cvtColor(mask.view(np.uint8) * np.uint8(255), cv2.COLOR_GRAY2RGB))


def patched(picture: Image, known: Mask, other: Image, feather: float = 4.0) -> Image:
    """The picture where it is known, fading over ``feather`` pixels into ``other`` where it is not."""
    share = np.minimum(cv2.distanceTransform(known.view(np.uint8), cv2.DIST_L2, 3) / feather, 1)
    return np.asarray(cv2.blendLinear(picture, other, share, 1 - share))


def relit(picture: Image, like: Image, where: Mask) -> Image:
    """The picture with each channel scaled to match another in these pixels."""
    if np.count_nonzero(where[::4, ::4]) < 50:
        return picture
    ours, theirs = (image[::4, ::4][where[::4, ::4]] + 1.0 for image in (picture, like))
    return np.asarray(cv2.transform(picture, np.diag(np.median(theirs / ours, axis=0))))


def filled(picture: Image, known: Mask) -> Image:
    """With the unknown pixels spread in from the known ones, ever more blurred with distance."""

    def spread(weighted: np.ndarray, weight: np.ndarray) -> np.ndarray:
        own = weighted / np.maximum(weight, 1e-20)[..., None]
        if max(weight.shape) <= 2:
            return np.broadcast_to(weighted.sum(axis=(0, 1)) / max(weight.sum(), 1e-20), own.shape).astype(
                np.float32
            )
        coarse = cv2.pyrUp(spread(cv2.pyrDown(weighted), cv2.pyrDown(weight)), dstsize=size_of(weight))
        share = np.minimum(4 * weight, 1)
        return cv2.blendLinear(own, coarse, share, 1 - share)

    weight = known.astype(np.float32)
    return np.asarray(cv2.convertScaleAbs(spread(picture * weight[..., None], weight)))
