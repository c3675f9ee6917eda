"""Colours and textures taken from a photograph of the rig, and comparing a render with one."""

import copy
from dataclasses import dataclass

import cv2
import mujoco
import numpy as np
from numpy.typing import NDArray

from simreal_ros.vision.bench import Bench
from simreal_ros.vision.calibration import CameraCalibration
from simreal_ros.vision.images import Image, size_of, warp
from simreal_ros.vision.matching import BenchView
from simreal_ros.vision.surroundings import TABLE_PIXELS, table_points

Mask = NDArray[np.bool_]
Colour = tuple[float, float, float]

_GREY = 0.5
_LEAST_PIXELS = 30
_RIM = 1 / 240
_HALO = 1 / 30
"""Shares of the picture's height. A surface's rim is not sampled, and the halo that is painted out around
the arm is wider: the real one has cables and a shadow, and its zeros are a few degrees off."""
_SEARCH = 1 / 16


def surface_masks(model: mujoco.MjModel, ids: NDArray[np.int32]) -> dict[str, Mask]:
    """The pixels of each surface that is in view, from ``BenchView.geom_ids``."""
    geoms: dict[str, list[int]] = {}
    for geom in np.unique(ids[ids >= 0]).tolist():
        name, material = model.geom(geom).name, model.geom_matid[geom]
        if name or material >= 0:
            geoms.setdefault(name or model.material(material).name, []).append(geom)
    return {name: np.isin(ids, members) for name, members in geoms.items()}


def grown(mask: Mask, share: float) -> Mask:
    side = 2 * max(1, round(share * mask.shape[0])) + 1
    return cv2.dilate(mask.astype(np.uint8), cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))) > 0


def _inside(mask: Mask) -> Mask:
    return mask & ~grown(~mask, _RIM)


def sample_colours(
    model: mujoco.MjModel, data: mujoco.MjData, camera: CameraCalibration, photograph: Image
) -> tuple[dict[str, Colour], Mask]:
    """The colours that make each surface render as photographed, and the mask of all but the bench.

    A grey render gives the twin's shading at each pixel. The median ratio to it leaves out highlights,
    screws and the pixels where the arm is not quite where the twin has it.
    """
    grey = copy.copy(model)
    grey.mat_rgba[:, :3] = grey.geom_rgba[:, :3] = _GREY
    grey.mat_texid[:] = -1
    with BenchView(grey, Bench(cameras={"top": camera})) as view:
        shading = view.render(data, "top", size_of(photograph)) / _GREY
        ids = view.geom_ids(data, size_of(photograph))
    colours = {}
    for name, mask in surface_masks(model, ids).items():
        if np.count_nonzero(inside := _inside(mask)) >= _LEAST_PIXELS:
            colours[name] = _rounded(np.median(photograph[inside] / np.maximum(shading[inside], 1), axis=0))
    return colours, ids >= 0


def _rounded(colour: NDArray[np.floating]) -> Colour:
    red, green, blue = np.clip(colour, 0, 2).round(3).tolist()
    return red, green, blue


def paint_out(photograph: Image, foreground: Mask) -> Image:
    """The photograph with the arm and the objects filled in from around them."""
    halo = grown(foreground, _HALO).astype(np.uint8)
    return np.asarray(cv2.inpaint(photograph, halo, 5, cv2.INPAINT_TELEA))


def table_from_above(camera: CameraCalibration, background: Image) -> tuple[Image, Colour]:
    """The table's texture, which the wrist camera sees, and its colour where the top camera does not look."""
    points = table_points((TABLE_PIXELS, TABLE_PIXELS))
    optical = camera.to_optical(points)
    # Far outside the view a lens model folds back into it.
    seen = np.all(np.abs(optical[..., :2]) < camera.half_view() * optical[..., 2:], axis=-1)
    pixels = np.full((*seen.shape, 2), -1, np.float32)
    pixels[seen] = camera.project(points[seen])
    seen &= np.all((pixels >= 0) & (pixels <= np.array(camera.size) - 1), axis=-1)
    texture = warp(background, (pixels[..., 0].copy(), pixels[..., 1].copy()))
    usual = np.median(texture[seen] if seen.any() else background.reshape(-1, 3), axis=0)
    fade = np.minimum(cv2.distanceTransform(seen.astype(np.uint8), cv2.DIST_L2, 3) / 20, 1)[..., None]
    return np.rint(fade * texture + (1 - fade) * usual).astype(np.uint8), _rounded(usual / 255)


@dataclass(frozen=True, kw_only=True, eq=False)
class Overlay:
    picture: Image
    """Four panels: the photograph, the render, the render's outline on the photograph, and the difference."""
    outline_px: float | None
    """The mean distance from the render's outline to the nearest edge in the photograph."""
    shift_px: tuple[int, int] | None
    """How far right and down the outline would have to move to lie best on those edges."""
    colour_difference: dict[str, float]
    """The mean CIE76 difference of each surface. About 2 is just noticeable."""


def overlay(view: BenchView, data: mujoco.MjData, photograph: Image) -> Overlay:
    size = size_of(photograph)
    render, ids = view.render(data, "top", size), view.geom_ids(data, size)
    foreground = ids >= 0
    outline = foreground & (cv2.erode(foreground.astype(np.uint8), np.ones((3, 3))) == 0)
    labs = [cv2.cvtColor(image.astype(np.float32) / 255, cv2.COLOR_RGB2Lab) for image in (photograph, render)]
    difference = np.linalg.norm(labs[0] - labs[1], axis=-1)
    masks = {**surface_masks(view.model, ids), "background": ~foreground}
    insides = {name: _inside(mask) for name, mask in masks.items()}
    distance, shift = _match_outline(outline, photograph) if outline.any() else (None, None)
    traced = photograph.copy()
    traced[outline] = (255, 0, 255)
    heat = cv2.applyColorMap(np.minimum(difference * 255 / 50, 255).astype(np.uint8), cv2.COLORMAP_INFERNO)
    panels = [
        _titled(photograph, "photograph"),
        _titled(render, "twin"),
        _titled(traced, "twin's outline on the photograph"),
        _titled(heat[..., ::-1], "colour difference: black is 0, yellow 50 or more"),
    ]
    return Overlay(
        picture=np.vstack([np.hstack(panels[:2]), np.hstack(panels[2:])]),
        outline_px=distance,
        shift_px=shift,
        colour_difference={name: float(difference[m].mean()) for name, m in insides.items() if m.any()},
    )


def _match_outline(outline: Mask, photograph: Image) -> tuple[float, tuple[int, int]]:
    """Chamfer matching, with distances capped so that a cable or a hidden edge cannot rule."""
    reach = max(1, round(_SEARCH * outline.shape[0]))
    edges = cv2.Canny(cv2.GaussianBlur(photograph, (0, 0), 1.0), 40, 90)
    distance = np.minimum(cv2.distanceTransform(255 - edges, cv2.DIST_L2, cv2.DIST_MASK_PRECISE), reach / 2)
    padded = np.pad(distance, reach, mode="edge").astype(np.float32)
    costs = cv2.matchTemplate(padded, outline.astype(np.float32), cv2.TM_CCORR)
    down, right = np.unravel_index(costs.argmin(), costs.shape)
    return float(distance[outline].mean()), (int(right) - reach, int(down) - reach)


def _titled(image: Image, title: str) -> Image:
    scale = image.shape[1] / 1100
    bar = np.full((round(44 * scale), image.shape[1], 3), 255, np.uint8)
    corner = (round(12 * scale), round(31 * scale))
    cv2.putText(bar, title, corner, cv2.FONT_HERSHEY_SIMPLEX, scale, (0, 0, 0), 1, cv2.LINE_AA)
    return np.vstack([bar, image])
