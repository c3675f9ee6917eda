"""One user's bench, loaded, and the changes that make a model look like it. None of them changes physics."""

import hashlib
import json
import math
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import mujoco
import numpy as np

from simreal_ros.arm import links
from simreal_ros.errors import InputError
from simreal_ros.twin.skin import apply_skin, find_meshes
from simreal_ros.vision.bench_file import (
    PARTS,
    VERSION,
    BenchFile,
    ColourMap,
    Shadow,
    beside,
    read_bench_file,
    write_bench_file,
)
from simreal_ros.vision.calibration import OPTICAL_FROM_MUJOCO, CameraCalibration
from simreal_ros.vision.images import Image, fit_image, read_image, size_of, write_image
from simreal_ros.vision.surroundings import ROOM_SIZE, TABLE_CENTRE, TABLE_PIXELS, TABLE_SIDE

BACKGROUND_GEOMS = ("table", "table_beyond")

_FACE_PIXELS = 256
_MATERIALS = ("plastic", "servo", "table")


@dataclass(frozen=True, kw_only=True, eq=False)
class Bench:
    name: str = ""
    cameras: dict[str, CameraCalibration] = field(default_factory=dict)
    backgrounds: dict[str, tuple[Image, ...]] = field(default_factory=dict)
    """By fixed camera, each of that camera's size."""
    colour_maps: dict[str, ColourMap] = field(default_factory=dict)
    shadows: dict[str, Shadow] = field(default_factory=dict)
    colours: dict[str, tuple[float, float, float]] = field(default_factory=dict)
    textures: dict[str, Image] = field(default_factory=dict)
    meshes: dict[str, Path] = field(default_factory=dict)
    pictured: tuple[str, ...] = ()
    """Props that the backgrounds already show, and that are not drawn over them."""
    version: int = VERSION
    """Of its file. Version 1 is drawn and hashed as it always was, so that its panels still repeat."""

    @cached_property
    def digest(self) -> str:
        """A hash of all that affects rendering. File names and paths are left out."""
        if self.version == 1:
            top = self.cameras.get("top")
            cameras: object = top and top.model_dump(exclude={"fisheye", "mount", "lag"})
        else:
            counts = {name: len(pictures) for name, pictures in self.backgrounds.items()}
            cameras = [
                {name: c.model_dump() for name, c in self.cameras.items()},
                counts,
                self.colour_maps,
                self.pictured,
                *([name, shadow.model_dump()] for name, shadow in sorted(self.shadows.items())),
            ]
        settings = [cameras, self.colours, sorted(self.textures)]
        digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())
        backgrounds = [picture for name in sorted(self.backgrounds) for picture in self.backgrounds[name]]
        for picture in (*backgrounds, *(self.textures[name] for name in sorted(self.textures))):
            digest.update(picture.tobytes())
        for name in sorted(self.meshes):
            digest.update(self.meshes[name].read_bytes())
        return digest.hexdigest()[:12]

    def apply(self, spec: mujoco.MjSpec) -> None:
        """Apply the cameras, skin, colours and textures. Call it once the task's objects are in."""
        for name, camera in self.cameras.items():
            _mount(spec, name, camera)
        if self.meshes:
            apply_skin(spec, self.meshes, decimated=self.version > 1)
        geoms = {geom.name: geom for geom in spec.geoms}
        for name, colour in self.colours.items():
            if name in _MATERIALS:
                spec.material(name).rgba = (*colour, 1)
            elif name in PARTS:
                spec.add_material(name=name, rgba=(*colour, 1), specular=spec.material("plastic").specular)
                for geom in spec.body(name).geoms:
                    geom.material = name if geom.material == "plastic" else geom.material
            elif name in geoms:
                geoms[name].rgba = (*colour, 1)
        for name, picture in self.textures.items():
            if name in geoms:
                _paint(spec, geoms[name], picture)


def _mount(spec: mujoco.MjSpec, name: str, camera: CameraCalibration) -> None:
    """Add a pinhole that holds the camera's view, in place of any of that name."""
    for other in list(spec.cameras):
        if other.name == name:
            spec.delete(other)
    body = spec.worldbody
    if camera.on_wrist:
        body = spec.body("gripper")
        camera = camera.in_base(
            links.GRIPPER_FRAME_POSITION, links.rotation_matrix(links.GRIPPER_FRAME_QUATERNION)
        )
    mujoco.mju_mat2Quat(quaternion := np.empty(4), (camera.rotation @ OPTICAL_FROM_MUJOCO).ravel())
    fovy = math.degrees(2 * math.atan(camera.half_view()[1]))
    body.add_camera(name=name, pos=camera.position, quat=quaternion, fovy=fovy)


def _paint(spec: mujoco.MjSpec, geom: mujoco.MjsGeom, picture: Image) -> None:
    name, is_table = f"bench_{geom.name}", geom.name == "table"
    kind = mujoco.mjtTexture.mjTEXTURE_2D if is_table else mujoco.mjtTexture.mjTEXTURE_CUBE
    faces = picture if is_table else np.tile(picture, (6, 1, 1))
    texture = spec.add_texture(name=name, type=kind, width=faces.shape[1], height=faces.shape[0], nchannel=3)
    texture.data = faces.tobytes()
    spec.add_material(name=name, specular=0).textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name
    if is_table:
        # A plane is drawn only to its size, though it collides everywhere.
        spec.worldbody.add_geom(
            name=BACKGROUND_GEOMS[1],
            type=geom.type,
            size=geom.size,
            pos=(0, 0, -0.001),
            material=geom.material,
            contype=0,
            conaffinity=0,
        )
        geom.pos[:2], geom.size[:2] = TABLE_CENTRE, TABLE_SIDE / 2
    geom.material, geom.rgba = name, (1, 1, 1, 1)


def fit_texture(surface: str, picture: Image) -> Image:
    sizes = {"table": (TABLE_PIXELS, TABLE_PIXELS), "room": ROOM_SIZE}
    return fit_image(picture, sizes.get(surface, (_FACE_PIXELS, _FACE_PIXELS)))


def load_bench(path: str | Path) -> Bench:
    """Load the pictures and meshes that a bench file names."""
    path = Path(path).expanduser()
    document = read_bench_file(path)

    def picture(key: str, name: str) -> Image:
        try:
            return read_image(path.parent / Path(name).expanduser())
        except InputError as error:
            raise InputError(f"{path}: {key}: {error}") from None

    def background(camera: str, name: str) -> Image:
        found = picture("photograph" if document.version == 1 else f"backgrounds.{camera}", name)
        document.cameras[camera].for_frames(size_of(found), f"{path}: the photograph {name}")
        return fit_image(found, document.cameras[camera].size)

    return Bench(
        name=str(path),
        version=document.version,
        cameras=document.cameras,
        backgrounds={
            camera: tuple(background(camera, name) for name in names)
            for camera, names in document.backgrounds.items()
            if names
        },
        colour_maps=document.colour_maps,
        shadows=document.shadows,
        colours=document.colours,
        pictured=document.pictured,
        textures={
            surface: fit_texture(surface, picture(f"textures.{surface}", name))
            for surface, name in document.textures.items()
        },
        meshes=find_meshes(document.skin, path.parent) if document.skin else {},
    )


def save_bench(path: Path, bench: Bench, *, skin: str | None = None) -> None:
    """Write a bench file, with its pictures beside it. Meshes are named by ``skin``, or else their folder."""

    def saved(name: str, picture: Image) -> str:
        write_image(file := beside(path, f"{name}.png"), picture)
        return file.name

    document = BenchFile(
        cameras=bench.cameras,
        backgrounds={
            camera: tuple(saved(f"{camera}.{number}", picture) for number, picture in enumerate(pictures))
            for camera, pictures in bench.backgrounds.items()
        },
        colour_maps=bench.colour_maps,
        shadows=bench.shadows,
        colours=bench.colours,
        pictured=bench.pictured,
        textures={surface: saved(surface, picture) for surface, picture in bench.textures.items()},
        skin=skin or next((str(mesh.parent) for mesh in bench.meshes.values()), None),
    )
    write_bench_file(path, document)
