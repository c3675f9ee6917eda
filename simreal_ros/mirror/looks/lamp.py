"""The lamp whose shadows best explain how the table darkens as the arm moves, in a fixed camera."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from scipy.optimize import minimize

from simreal_ros.arm.joints import FloatArray
from simreal_ros.mirror.looks.sightings import Sighting
from simreal_ros.vision.bench_file import Shadow
from simreal_ros.vision.images import fit_image, size_of
from simreal_ros.vision.shadows import shaded, shadow_mask

_FRAMES, _WIDTH = 24, 160
_HEIGHT = 2.0
"""Metres. Shadows show the lamp's direction, and hardly its distance."""
_MARGINS = (1 / 120, 1 / 40)
_OFFSETS, _BEARINGS = (0.3, 0.8, 1.5, 2.8), 10
"""The places that are tried first: metres from overhead, and how many ways."""
_LEAST_EXPLAINED = 0.4
"""Of the variance of the bench's brightness over time. Soft or many shadows explain less."""
_DARKNESS = (0.08, 0.9)


def fit_shadow(sightings: Sequence[Sighting]) -> Shadow | None:
    """None unless one lamp explains much of what changes. A shadow that never moves is no evidence."""
    if len(sightings) < _FRAMES:
        return None
    seen = [sightings[row] for row in np.linspace(0, len(sightings) - 1, _FRAMES).round().astype(int)]
    width, height = size_of(seen[0].picture)
    camera = seen[0].camera.resized(size := (_WIDTH, round(height * _WIDTH / width)))
    clear = np.array([fit_image(one.bench_mask(*_MARGINS) * np.uint8(255), size) == 255 for one in seen])
    greys = np.array([cv2.cvtColor(fit_image(one.picture, size), cv2.COLOR_RGB2GRAY) for one in seen])
    levels = np.log(greys + np.float32(5))
    levels -= np.median(levels - np.median(levels, axis=0), axis=(1, 2), keepdims=True)
    counts = np.maximum(clear.sum(axis=0), 1).astype(np.float32)

    def changes(values: FloatArray) -> FloatArray:
        return ((values - (values * clear).sum(axis=0) / counts) * clear).ravel()

    def regress(place: FloatArray) -> tuple[float, float]:
        """The share of the variance that is explained, and the logarithm of the light that is lost."""
        masks = np.array([shadow_mask(one.hulls, (*place, _HEIGHT), camera) for one in seen])
        predicted = changes(masks / np.float32(255))
        overlap = max(-float(predicted @ observed), 0.0)
        lost = overlap / (float(predicted @ predicted) + 1)
        return lost * overlap / (float(observed @ observed) + 1e-9), lost

    observed, turns = changes(levels), np.arange(_BEARINGS) * 2 * np.pi / _BEARINGS
    places = np.concatenate([far * np.column_stack([np.cos(turns), np.sin(turns)]) for far in _OFFSETS])
    start = max(places, key=regress)
    options = {"initial_simplex": start + 0.25 * np.eye(3, 2), "xatol": 0.02, "fatol": 0.005, "maxfev": 50}
    place = minimize(lambda one: -regress(one)[0], start, method="Nelder-Mead", options=options).x
    explained, lost = regress(place)
    if explained < _LEAST_EXPLAINED or (darkness := 1 - np.exp(-lost)) < _DARKNESS[0]:
        return None
    x, y = place.round(3).tolist()
    return Shadow(lamp=(x, y, _HEIGHT), darkness=round(min(darkness, _DARKNESS[1]), 3))


def unshaded(sighting: Sighting, shadow: Shadow) -> Sighting:
    """For backgrounds, in which a shadow that never leaves would otherwise be darkened twice."""
    mask = shadow_mask(sighting.hulls, shadow.lamp, sighting.camera)
    return replace(sighting, picture=shaded(sighting.picture, mask, shadow.darkness, undo=True))
