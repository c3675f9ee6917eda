"""One user's bench, loaded, and the changes that make a model look like it. None of them changes physics."""

import hashlib
import json
import math
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import mujoco
import numpy as np

from simreal_ros.errors import InputError
from simreal_ros.twin.skin import apply_skin, find_meshes
from simreal_ros.vision.bench_file import read_bench_file
from simreal_ros.vision.calibration import OPTICAL_FROM_MUJOCO, CameraCalibration
from simreal_ros.vision.images import Image, fit_image, read_image, size_of

TABLE_CENTRE = (0.15, 0.0)
TABLE_SIDE = 1.2
TABLE_PIXELS = 1024
"""The square that the table's texture covers, in metres, seen from above with x to the right and y up."""
BACKGROUND_GEOMS = ("table", "table_beyond")

_FACE_PIXELS = 256
_MATERIALS = ("plastic", "servo", "table")


@dataclass(frozen=True, kw_only=True, eq=False)
class Bench:
    name: str = ""
    camera: CameraCalibration | None = None
    photograph: Image | None = None
    colours: dict[str, tuple[float, float, float]] = field(default_factory=dict)
    textures: dict[str, Image] = field(default_factory=dict)
    meshes: dict[str, Path] = field(default_factory=dict)

    @cached_property
    def digest(self) -> str:
        """A hash of all that affects rendering. File names and paths are left out."""
        settings = [self.camera and self.camera.model_dump(), self.colours, sorted(self.textures)]
        digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())
        for picture in (self.photograph, *(self.textures[name] for name in sorted(self.textures))):
            digest.update(b"" if picture is None else picture.tobytes())
        for name in sorted(self.meshes):
            digest.update(self.meshes[name].read_bytes())
        return digest.hexdigest()[:12]

    def apply(self, spec: mujoco.MjSpec) -> None:
        """Apply the camera, skin, colours and textures. Call it once the task's objects are in."""
        if self.camera is not None:
            top = spec.camera("top")
            top.pos = self.camera.position
            mujoco.mju_mat2Quat(top.quat, (self.camera.rotation @ OPTICAL_FROM_MUJOCO).ravel())
            top.fovy = math.degrees(2 * math.atan(self.camera.half_view()[1]))
        if self.meshes:
            apply_skin(spec, self.meshes)
        geoms = {geom.name: geom for geom in spec.geoms}
        for name, colour in self.colours.items():
            if name in _MATERIALS:
                spec.material(name).rgba = (*colour, 1)
            elif name in geoms:
                geoms[name].rgba = (*colour, 1)
        for name, picture in self.textures.items():
            if name in geoms:
                _paint(spec, geoms[name], picture)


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
    side = TABLE_PIXELS if surface == "table" else _FACE_PIXELS
    return fit_image(picture, (side, side))


def load_bench(path: str | Path) -> Bench:
    """Load the pictures and meshes that a bench file names."""
    path = Path(path).expanduser()
    document = read_bench_file(path)

    def picture(key: str, name: str) -> Image:
        try:
            return read_image(path.parent / Path(name).expanduser())
        except InputError as error:
            raise InputError(f"{path}: {key}: {error}") from None

    photograph = None
    if document.photograph is not None and document.camera is not None:
        photograph = picture("photograph", document.photograph)
        document.camera.for_frames(size_of(photograph), f"{path}: the photograph {document.photograph}")
        photograph = fit_image(photograph, document.camera.size)
    return Bench(
        name=str(path),
        camera=document.camera,
        photograph=photograph,
        colours=document.colours,
        textures={
            surface: fit_texture(surface, picture(f"textures.{surface}", name))
            for surface, name in document.textures.items()
        },
        meshes=find_meshes(document.skin, path.parent) if document.skin else {},
    )
