"""The colours of the arm's parts and of the objects, and each camera's colour map, fitted together."""

from collections import defaultdict
from typing import Any

import cv2
import numpy as np
from scipy.optimize import least_squares

from simreal_ros.arm.joints import FloatArray
from simreal_ros.mirror.looks.backgrounds import differs
from simreal_ros.mirror.looks.sightings import GREY, Sighting
from simreal_ros.vision.bench_file import PARTS
from simreal_ros.vision.colour_maps import IDENTITY, terms
from simreal_ros.vision.images import Image, fit_image, size_of
from simreal_ros.vision.photographs import Colour

_PER_FRAME = 200
_LEAST_PIXELS = 30
_ENOUGH_PIXELS = 500
_CORE = 0.4
"""Of a surface's greatest depth from its outline. Nearer to that, the picture may show another."""
_SHADES = 4
_OWN_COLOUR = 0.2
"""A link whose plastic differs from the others' by more than this in a channel keeps its own colour."""
_ANCHORS = np.stack(np.meshgrid(*[[0.0, 0.5, 1.0]] * 3), axis=-1).reshape(-1, 3)
_ANCHOR_WEIGHT = 0.03
"""A bench shows only a few colours. All others are held, weakly, to map to themselves."""
_TINT_WEIGHT = 0.7
"""Cameras differ mostly in white balance and in one tone curve. Terms that turn hues are held near zero."""
_OWN_TERMS = (np.eye(3, 10, 1) + np.eye(3, 10, 4) + np.eye(1, 10)) > 0
_LEAST_SLOPE = 0.4
"""Of a tone curve. Real shadows, which the twin lacks, would otherwise make one that turns black white."""
_USUAL_ERROR = 0.03


class Palette:
    """Samples of each surface in each camera: the twin's shading, and the real colour."""

    def __init__(self) -> None:
        self._samples: dict[tuple[str, str], list[FloatArray]] = defaultdict(list)

    def add(self, camera: str, sighting: Sighting, background: Image | None) -> None:
        size = size_of(sighting.shading)
        picture = fit_image(sighting.picture, size)
        for surface, mask in sighting.surfaces.items():
            depth = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3)
            core = depth >= max(_CORE * depth.max(), 1.3)
            if background is not None and surface == "object":
                # It is small, and its place is known only to some millimetres.
                standing_out = core & differs(picture, fit_image(background, size))
                core = standing_out if standing_out.sum() >= 0.2 * core.sum() else core
            pixels = np.column_stack([sighting.shading[core][:, 1] / GREY, picture[core]]) / 255
            self._samples[camera, surface].append(pixels[:: 1 + len(pixels) // _PER_FRAME])

    def fit(self) -> tuple[dict[str, Colour], dict[str, Any]]:
        """A bench's ``colours`` and ``colour_maps``. A surface that was hardly seen is left out."""
        bins = [(key, row) for key, parts in self._samples.items() for row in _medians(np.vstack(parts))]
        if not bins:
            return {}, {}
        cameras, camera_of = np.unique([camera for (camera, _), _ in bins], return_inverse=True)
        seen = np.array([surface for (_, surface), _ in bins], object)
        table = np.array([row for _, row in bins])
        weight, shading, real = table[:, :1], table[:, 1:2], table[:, 2:]
        ratios = real / shading
        surfaces, surface_of = np.unique(
            _with_common_plastic(seen, ratios, weight[:, 0]), return_inverse=True
        )
        first = np.array(
            [_best(ratios[surface_of == n], weight[surface_of == n, 0]) for n in range(len(surfaces))]
        )

        def unpacked(values: FloatArray) -> tuple[FloatArray, FloatArray]:
            return values[: first.size].reshape(-1, 3), values[first.size :].reshape(-1, 3, 10)

        def residuals(values: FloatArray) -> FloatArray:
            colours, maps = unpacked(values)
            drawn = terms(np.minimum(colours[surface_of] * shading, 1))
            misfit = weight * (np.einsum("nct,nt->nc", maps[camera_of], drawn) - real)
            drift = _ANCHOR_WEIGHT * ((maps - IDENTITY) @ terms(_ANCHORS).T)
            curves = maps[:, _OWN_TERMS].reshape(-1, 3, 3)[..., ::2]
            tints = (maps[:, ~_OWN_TERMS], curves - curves.mean(axis=1, keepdims=True))
            slopes = maps[:, _OWN_TERMS].reshape(-1, 3, 3)[..., 1:] @ np.array([[1, 1], [0, 2]])
            falling = 3 * np.minimum(slopes - _LEAST_SLOPE, 0)
            parts = (misfit, drift, falling, *(_TINT_WEIGHT * one for one in tints), 0.02 * (colours - first))
            return np.concatenate([part.ravel() for part in parts])

        start = np.concatenate([first.ravel(), np.tile(IDENTITY.ravel(), len(cameras))])
        found = least_squares(residuals, start, loss="soft_l1", f_scale=_USUAL_ERROR, max_nfev=25, ftol=1e-3)
        colours, maps = unpacked(found.x)
        return (
            dict(zip(surfaces.tolist(), map(tuple, np.clip(colours, 0, 2).round(3).tolist()), strict=True)),
            {
                name: tuple(map(tuple, rows))
                for name, rows in zip(cameras.tolist(), maps.round(4).tolist(), strict=True)
            },
        )


def _medians(samples: FloatArray) -> list[FloatArray]:
    """A weight, the shading and the colour, from dim to bright. Medians drop highlights and misses."""
    if len(samples) < _LEAST_PIXELS:
        return []
    weight = np.sqrt(min(len(samples) / _ENOUGH_PIXELS, 1))
    shades = np.array_split(samples[np.argsort(samples[:, 0], kind="stable")], _SHADES)
    return [np.append(weight, np.median(shade, axis=0)) for shade in shades]


def _best(ratios: FloatArray, weights: FloatArray) -> FloatArray:
    """The median of the rows that were seen best."""
    return np.median(ratios[weights >= 0.7 * weights.max()], axis=0)


def _with_common_plastic(surfaces: np.ndarray, ratios: FloatArray, weights: FloatArray) -> np.ndarray:
    """The surfaces, with ``plastic`` for each link that is like the most typical one or was seen little."""
    links = {part: surfaces == part for part in PARTS if part in surfaces}
    if not links:
        return surfaces
    colours = {part: _best(ratios[rows], weights[rows]) for part, rows in links.items()}
    typical = min(
        colours.values(), key=lambda one: sum(np.abs(one - other).sum() for other in colours.values())
    )
    merged = surfaces.copy()
    for part, rows in links.items():
        # A link in the shade of another is darker, but of the same plastic.
        shade = np.clip(colours[part].sum() / max(typical.sum(), 1e-6), 0.6, 1.5)
        if np.abs(colours[part] - shade * typical).max() < _OWN_COLOUR or weights[rows].max() < 0.7:
            merged[rows] = "plastic"
    return merged
