"""The twin as the user's top camera would see it: through its lens, and over a photograph of the bench."""

import contextlib
import math
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import mujoco
import numpy as np
from numpy.typing import NDArray

from simreal_ros.twin.render import MAX_SIDE, Renderer, check_size, intrinsics
from simreal_ros.vision.bench import BACKGROUND_GEOMS, Bench
from simreal_ros.vision.calibration import CameraCalibration
from simreal_ros.vision.images import Image, Size, fit_image, warp


@dataclass(frozen=True)
class _LensWarp:
    """For one size of frame: a pinhole canvas that holds the view, and where in it each pixel lies."""

    canvas: Size
    maps: tuple[NDArray[np.float32], NDArray[np.float32]]
    background: Image | None = None


class BenchView(contextlib.AbstractContextManager["BenchView"]):
    """A ``Renderer`` for a model that ``bench.apply`` has changed. The wrist view stays fully rendered."""

    def __init__(self, model: mujoco.MjModel, bench: Bench | None) -> None:
        self.model = model
        self._bench = bench or Bench()
        self._renderer = Renderer(model)
        self._lenses: dict[tuple[str, Size], _LensWarp] = {}
        self._background = [i for i in range(model.ngeom) if model.geom(i).name in BACKGROUND_GEOMS]

    def render(self, data: mujoco.MjData, camera: str, size: Size = (640, 480)) -> Image:
        if (lens := self._lens(camera, size)) is None:
            return self._renderer.render(data, camera, size)
        if lens.background is None:
            return warp(self._renderer.render(data, camera, lens.canvas), lens.maps)
        drawn, covered = self._renderer.render_cutout(data, camera, lens.canvas, self._background)
        # What is not drawn is black, so warping leaves each edge pixel weighted by its cover.
        clear = warp((~covered).view(np.uint8) * np.uint8(255), lens.maps)
        behind = cv2.multiply(lens.background, cv2.cvtColor(clear, cv2.COLOR_GRAY2RGB), scale=1 / 255)
        return np.asarray(cv2.add(warp(drawn, lens.maps), behind))

    def geom_ids(self, data: mujoco.MjData, size: Size) -> NDArray[np.int32]:
        """Which geom each pixel of the top view shows, or -1 for the table and beyond."""
        lens = self._lens("top", size)
        ids = self._renderer.render_geom_ids(data, "top", lens.canvas if lens else size)
        if lens is not None:
            x, y = (
                np.clip(np.rint(m), 0, n - 1).astype(int) for m, n in zip(lens.maps, lens.canvas, strict=True)
            )
            ids = ids[y, x]
        return np.where(np.isin(ids, self._background), -1, ids)

    def _lens(self, camera: str, size: Size) -> _LensWarp | None:
        size = (size[0], size[1])
        if camera in self._bench.cameras and (camera, size) not in self._lenses:
            check_size(size)
            pictures = self._bench.backgrounds.get(camera)
            background = fit_image(pictures[0], size) if pictures else None
            lens = _make_lens(self._bench.cameras[camera], size)
            self._lenses[camera, size] = replace(lens, background=background)
        return self._lenses.get((camera, size))

    def close(self) -> None:
        self._renderer.close()

    def __exit__(self, *_: object) -> None:
        self.close()


@lru_cache(maxsize=8)
def _make_lens(camera: CameraCalibration, size: Size) -> _LensWarp:
    # The model's field of view is that of the whole calibrated frame, whatever part of it is asked for.
    sized, half_height = camera.resized(size), camera.half_view()[1]
    half_width = sized.half_view()[0]
    focal = min(sized.focal[1], (MAX_SIDE - 1) / 2 / max(half_width, half_height))
    height = max(1, round(2 * focal * half_height))
    focal = height / 2 / half_height
    canvas = (min(math.ceil(2 * focal * half_width - 1e-6), MAX_SIDE), height)
    rays = sized.normalise(np.stack(np.meshgrid(np.arange(size[0]), np.arange(size[1])), axis=-1))
    pixels = rays * focal + (np.array(canvas) - 1) / 2
    x, y = pixels.T.reshape(2, size[1], size[0]).astype(np.float32, order="C")
    return _LensWarp(canvas, (x, y))


def camera_model(
    model: mujoco.MjModel, bench: Bench | None, camera: str, size: Size
) -> tuple[NDArray[np.float64], tuple[float, ...]]:
    """The camera matrix and the distortion coefficients of what ``BenchView`` renders."""
    if bench is not None and camera in bench.cameras:
        return bench.cameras[camera].resized(size).matrix, bench.cameras[camera].distortion
    return intrinsics(model, camera, size), (0.0,) * 5
