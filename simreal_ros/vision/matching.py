"""The twin as the user's cameras would see it: through their lenses, and over pictures of the bench."""

import contextlib
import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import mujoco
import numpy as np
from numpy.typing import NDArray

from simreal_ros.twin.render import MAX_SIDE, Renderer, check_size, intrinsics
from simreal_ros.vision.bench import BACKGROUND_GEOMS, Bench
from simreal_ros.vision.calibration import OPTICAL_FROM_MUJOCO, CameraCalibration
from simreal_ros.vision.colour_maps import recolour
from simreal_ros.vision.images import Image, Size, fit_image, warp
from simreal_ros.vision.shadows import Casters, shaded, shadow_mask
from simreal_ros.vision.surroundings import Surroundings

_OVERSAMPLED_BELOW = 160
"""Pixels on the shorter side. A real frame this small was scaled down, so its edges are smooth."""
_LARGEST_CANVAS = 2.5
"""Times the frame's pixels. A pinhole spends ever more of its own on a fisheye's corners."""


@dataclass(frozen=True, eq=False)
class _LensWarp:
    """For one size of frame: a pinhole canvas that holds the view, and where in it each pixel lies."""

    camera: CameraCalibration
    canvas: Size
    maps: tuple[NDArray[np.float32], NDArray[np.float32]]

    @cached_property
    def rays(self) -> NDArray[np.float32]:
        return self.camera.rays(_pixel_grid(self.camera.size)).astype(np.float32)


class BenchView(contextlib.AbstractContextManager["BenchView"]):
    """A ``Renderer`` for a model that ``bench.apply`` has changed. Other cameras are drawn plainly."""

    def __init__(self, model: mujoco.MjModel, bench: Bench | None) -> None:
        self.model = model
        self._bench = bench = bench or Bench()
        self._renderer = Renderer(model)
        self._fitted: dict[tuple[str, Size, int], Image] = {}
        behind = (*BACKGROUND_GEOMS, *bench.pictured)
        self._background = [i for i in range(model.ngeom) if model.geom(i).name in behind]

    def render(self, data: mujoco.MjData, camera: str, size: Size = (640, 480), seed: int = 0) -> Image:
        """``seed`` chooses among a fixed camera's backgrounds."""
        if camera not in self._bench.cameras:
            return self._renderer.render(data, camera, size)
        check_size(size := (size[0], size[1]))
        zoom = (
            2
            if min(size) < _OVERSAMPLED_BELOW and max(size) <= MAX_SIDE / 2 and self._bench.version > 1
            else 1
        )
        lens = self._lens(camera, (zoom * size[0], zoom * size[1]))
        if (picture := self._behind(data, camera, size, lens, seed)) is None:
            drawn = fit_image(warp(self._renderer.render(data, camera, lens.canvas), lens.maps), size)
            return self._mapped(camera, drawn, np.zeros(drawn.shape[:2], np.uint8))
        drawn, covered = self._renderer.render_cutout(data, camera, lens.canvas, self._background)
        clear = fit_image(warp((~covered).view(np.uint8) * np.uint8(255), lens.maps), size)
        left, top, width, height = cv2.boundingRect(~clear)
        if width:
            part = np.s_[top : top + height, left : left + width]
            x, y = (
                m[zoom * top : zoom * (top + height), zoom * left : zoom * (left + width)] for m in lens.maps
            )
            # What is not drawn is black, so warping leaves each edge pixel weighted by its cover.
            clear = np.ascontiguousarray(clear[part])
            drawn = self._mapped(camera, fit_image(warp(drawn, (x, y)), (width, height)), clear)
            shown = cv2.multiply(picture[part], cv2.cvtColor(clear, cv2.COLOR_GRAY2RGB), scale=1 / 255)
            picture[part] = cv2.add(drawn, shown)
        return picture

    def geom_ids(self, data: mujoco.MjData, size: Size, camera: str = "top") -> NDArray[np.int32]:
        """Which geom each pixel shows, or -1 for the table and beyond."""
        lens = self._lens(camera, (size[0], size[1])) if camera in self._bench.cameras else None
        ids = self._renderer.render_geom_ids(data, camera, lens.canvas if lens else size)
        if lens is not None:
            x, y = (
                np.clip(np.rint(m), 0, n - 1).astype(int) for m, n in zip(lens.maps, lens.canvas, strict=True)
            )
            ids = ids[y, x]
        return np.where(np.isin(ids, self._background), -1, ids)

    def _lens(self, camera: str, size: Size) -> _LensWarp:
        return _make_lens(
            self._bench.cameras[camera], size, _LARGEST_CANVAS if self._bench.version > 1 else math.inf
        )

    def _behind(
        self, data: mujoco.MjData, camera: str, size: Size, lens: _LensWarp, seed: int
    ) -> Image | None:
        """A new picture of the empty bench, if it has one for this camera."""
        if pictures := self._bench.backgrounds.get(camera):
            number = seed % len(pictures)
            if (camera, size, number) not in self._fitted:
                self._fitted[camera, size, number] = fit_image(pictures[number], size)
            picture = self._fitted[camera, size, number]
            if (shadow := self._bench.shadows.get(camera)) is None:
                return picture.copy()
            mask = shadow_mask(self.casters.hulls(data), shadow.lamp, lens.camera)
            return shaded(picture, fit_image(mask, size), shadow.darkness)
        if not lens.camera.on_wrist or "table" not in self._bench.textures:
            return None
        posed = data.camera(camera)
        rotation = posed.xmat.reshape(3, 3) @ OPTICAL_FROM_MUJOCO
        return fit_image(self._surroundings.seen(lens.rays, posed.xpos, rotation), size)

    @cached_property
    def casters(self) -> Casters:
        return Casters(self.model, self._background)

    @cached_property
    def _surroundings(self) -> Surroundings:
        table, room = self._bench.textures["table"], self._bench.textures.get("room")
        plain = np.median(table[::8, ::8], axis=(0, 1), keepdims=True).astype(np.uint8)
        return Surroundings(table, plain if room is None else room)

    def _mapped(self, camera: str, drawn: Image, clear: Image) -> Image:
        if rows := self._bench.colour_maps.get(camera):
            recolour(drawn, clear, np.array(rows, float))
        return drawn

    def close(self) -> None:
        self._renderer.close()

    def __exit__(self, *_: object) -> None:
        self.close()


@lru_cache(maxsize=24)
def _make_lens(camera: CameraCalibration, size: Size, largest: float) -> _LensWarp:
    # The model's field of view is that of the whole calibrated frame, whatever part of it is asked for.
    sized, half_height = camera.resized(size), camera.half_view()[1]
    half_width = sized.half_view()[0]
    affordable = math.sqrt(largest * size[0] * size[1] / (4 * half_width * half_height))
    focal = min(sized.focal[1], affordable, (MAX_SIDE - 1) / 2 / max(half_width, half_height))
    height = max(1, round(2 * focal * half_height))
    focal = height / 2 / half_height
    canvas = (min(math.ceil(2 * focal * half_width - 1e-6), MAX_SIDE), height)
    pixels = sized.normalise(_pixel_grid(size)) * focal + (np.array(canvas) - 1) / 2
    x, y = (
        np.clip(pixels, -MAX_SIDE, 2 * MAX_SIDE).T.reshape(2, size[1], size[0]).astype(np.float32, order="C")
    )
    return _LensWarp(sized, canvas, (x, y))


def _pixel_grid(size: Size) -> NDArray[np.intp]:
    return np.stack(np.meshgrid(np.arange(size[0]), np.arange(size[1])), axis=-1)


def camera_model(
    model: mujoco.MjModel, bench: Bench | None, camera: str, size: Size
) -> tuple[NDArray[np.float64], tuple[float, ...]]:
    """The camera matrix and the distortion coefficients of what ``BenchView`` renders."""
    if bench is not None and camera in bench.cameras:
        return bench.cameras[camera].resized(size).matrix, bench.cameras[camera].distortion
    return intrinsics(model, camera, size), (0.0,) * 5
