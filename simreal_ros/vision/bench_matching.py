"""The steps of ``simreal camera match`` and ``overlay``, which compare the twin with one photograph."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import mujoco

from simreal_ros.arm.cameras import CameraConfig
from simreal_ros.errors import InputError
from simreal_ros.twin.skin import find_meshes, skin_for
from simreal_ros.vision import photographs
from simreal_ros.vision.bench import Bench, fit_texture, load_bench
from simreal_ros.vision.bench_file import BenchFile, beside, load_camera, read_bench_file, write_bench_file
from simreal_ros.vision.calibration import CameraCalibration
from simreal_ros.vision.camera import Camera
from simreal_ros.vision.images import Image, fit_image, read_image, size_of, write_image
from simreal_ros.vision.matching import BenchView

logger = logging.getLogger(__name__)

Stage = Callable[[Bench, CameraCalibration, Image], tuple[mujoco.MjModel, mujoco.MjData]]
"""Poses the twin as the rig stands in a photograph: see ``tasks.staging``."""


def match_bench(
    path: Path,
    photo: Path | CameraConfig | None,
    stage: Stage | None,
    *,
    textures: Sequence[tuple[str, Path]],
    skin: str | None,
) -> tuple[dict[str, Any], dict[str, photographs.Colour], list[Path]]:
    """Update a bench file. Returns its changed keys, the colours sampled, and the pictures written.

    ``photo`` is a picture's path, or the camera to take it. With no ``stage``, it shows an empty bench.
    """
    if not (photo or textures or skin):
        raise InputError("There is nothing to match. Give --photo or --camera, --texture, or --skin.")
    document = read_bench_file(path) if path.exists() else BenchFile()
    skin = skin_for(path, skin) if skin else document.skin
    pictures = {surface: fit_texture(surface, read_image(file)) for surface, file in textures}
    colours: dict[str, photographs.Colour] = {}
    if photo:
        colours, taken = _from_photograph(path, photo, stage, skin)
        pictures = {**taken, **pictures}
    given = {file.resolve() for file in (photo, *(file for _, file in textures)) if isinstance(file, Path)}
    paths = {name: _free_path(path, name, given) for name in pictures}
    for name, picture in pictures.items():
        write_image(paths[name], picture)
    names = {name: file.name for name, file in paths.items()}
    backgrounds = dict(document.backgrounds)
    if "photograph" in names:
        backgrounds["top"] = (names.pop("photograph"),)
    changes = {
        "colours": {**document.colours, **colours},
        "textures": {**document.textures, **names},
        "skin": skin,
    }
    # Colours that are sampled here are the top camera's own.
    maps = {name: rows for name, rows in document.colour_maps.items() if name != "top" or not photo}
    write_bench_file(
        path, document.model_copy(update={**changes, "backgrounds": backgrounds, "colour_maps": maps})
    )
    changes = {"photograph": next(iter(backgrounds.get("top", ())), None), **changes}
    return changes, colours, list(paths.values())


def _free_path(bench: Path, name: str, given: set[Path]) -> Path:
    """A path for a picture beside the bench file that is none of the user's ``given`` pictures."""
    while (path := beside(bench, f"{name}.png")).resolve() in given:
        name += "_"
    return path


def _from_photograph(
    path: Path, photo: Path | CameraConfig, stage: Stage | None, skin: str | None
) -> tuple[dict[str, photographs.Colour], dict[str, Image]]:
    camera = load_camera(path)
    background = _photograph(photo, camera)
    colours: dict[str, photographs.Colour] = {}
    if stage:
        bench = Bench(
            name=str(path), cameras={"top": camera}, meshes=find_meshes(skin, path.parent) if skin else {}
        )
        model, data = stage(bench, camera, background)
        colours, foreground = photographs.sample_colours(model, data, camera, background)
        if "plastic" not in colours:
            logger.warning(
                "At these angles the arm is out of the camera's view, so its colours are not taken."
            )
        background = photographs.paint_out(background, foreground)
    texture, colours["table"] = photographs.table_from_above(camera, background)
    return colours, {"photograph": background, "table": texture}


def write_overlay(path: Path, photo: Path | CameraConfig, stage: Stage, out: Path) -> photographs.Overlay:
    """Compare a bench file's top view with ``photo``, and write the comparison's picture to ``out``."""
    if isinstance(photo, Path) and photo.resolve() == out.resolve():
        raise InputError(f"--out would overwrite the photograph {photo}. Give another name.")
    camera, bench = load_camera(path), load_bench(path)
    photograph = _photograph(photo, camera)
    model, data = stage(bench, camera, photograph)
    with BenchView(model, bench) as view:
        found = photographs.overlay(view, data, photograph)
    write_image(out, found.picture)
    return found


def _photograph(photo: Path | CameraConfig, camera: CameraCalibration) -> Image:
    if isinstance(photo, Path):
        picture = read_image(photo)
        camera.for_frames(size_of(picture), photo)
        return fit_image(picture, camera.size)
    with Camera(photo.source, size=camera.size, rotation=photo.rotation) as source:
        # A webcam takes about a second to settle its exposure and white balance.
        return [source.fresh_frame() for _ in range(30)][-1].rgb
