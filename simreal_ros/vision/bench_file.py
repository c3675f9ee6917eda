"""The bench file: what is known of how one user's bench looks. Pictures are named from its folder."""

from pathlib import Path
from typing import Annotated, Any

import pydantic

from simreal_ros import files
from simreal_ros.arm.cameras import MAX_CAMERAS, camera_name
from simreal_ros.arm.links import LINKS
from simreal_ros.errors import InputError
from simreal_ros.vision.calibration import CameraCalibration
from simreal_ros.vision.colours import as_colour

VERSION = 2
MAX_BACKGROUNDS = 16
PARTS = tuple(link.name for link in LINKS)
"""The plastic of one link, where it differs from ``plastic``."""
SURFACES = ("plastic", "servo", "table", "object", "goal", *PARTS)
"""What can take a colour, with ``prop_<name>`` for each of a task's props."""


def check_surface(name: str) -> str:
    name = name.strip()
    if name.lower() in SURFACES:
        return name.lower()
    if not name.startswith("prop_"):
        raise ValueError(f"{name!r} is no surface; choose from {', '.join(SURFACES)} or prop_<name>")
    return name


def check_textured(name: str) -> str:
    if name.strip().lower() == "room":
        return "room"
    if check_surface(name) in ("plastic", "servo", *PARTS):
        raise ValueError(f"{name} is of one colour, and takes no texture")
    return check_surface(name)


_Surface = Annotated[str, pydantic.AfterValidator(check_surface)]
_TexturedSurface = Annotated[str, pydantic.AfterValidator(check_textured)]
_Share = Annotated[float, pydantic.Field(ge=0, le=2)]
"""Above 1 for a surface that is brighter in the photograph than white is under the twin's lights."""
_Colour = Annotated[tuple[_Share, _Share, _Share], pydantic.BeforeValidator(as_colour)]
_Name = Annotated[str, pydantic.AfterValidator(camera_name)]
_Metres = Annotated[float, pydantic.Field(ge=-100, le=100)]
_Row = Annotated[
    tuple[Annotated[float, pydantic.Field(ge=-100, le=100)], ...],
    pydantic.Field(min_length=10, max_length=10),
]
ColourMap = tuple[_Row, _Row, _Row]
"""A camera's red, green and blue, as weights of the rendered 1, r, g, b, rr, gg, bb, rg, rb, gb in 0..1."""


class Shadow(files.Document):
    lamp: tuple[_Metres, _Metres, Annotated[float, pydantic.Field(ge=0.5, le=100)]]
    """Its place, as a fixed camera's is given."""
    darkness: float = pydantic.Field(ge=0, le=1)
    """The share of the table's light that a shadow takes."""


class _Surfaces(files.Document):
    version: int = VERSION
    colours: dict[_Surface, _Colour] = pydantic.Field(default_factory=dict)
    textures: dict[_TexturedSurface, str] = pydantic.Field(default_factory=dict, max_length=30)
    skin: str | None = None
    """A folder that holds the makers' meshes, or ``menagerie``."""


class BenchFile(_Surfaces):
    cameras: dict[_Name, CameraCalibration] = pydantic.Field(default_factory=dict, max_length=MAX_CAMERAS)
    backgrounds: dict[_Name, Annotated[tuple[str, ...], pydantic.Field(max_length=MAX_BACKGROUNDS)]] = (
        pydantic.Field(default_factory=dict)
    )
    """Each fixed camera's views of the bench, without the arm or the task's objects."""
    colour_maps: dict[_Name, ColourMap] = pydantic.Field(default_factory=dict)
    shadows: dict[_Name, Shadow] = pydantic.Field(default_factory=dict)
    """What the arm and the objects cast on each fixed camera's backgrounds."""
    pictured: tuple[Annotated[str, pydantic.Field(pattern="^(prop_.+|goal)$")], ...] = ()

    @pydantic.model_validator(mode="after")
    def _pictures_have_cameras(self) -> "BenchFile":
        for key in ("backgrounds", "colour_maps", "shadows"):
            if unknown := sorted(getattr(self, key).keys() - self.cameras.keys()):
                raise ValueError(f"{key} names {unknown[0]!r}, which is not in 'cameras'; add it there")
        if moving := [name for name in self.backgrounds if self.cameras[name].on_wrist]:
            raise ValueError(
                f"{moving[0]!r} is on the wrist, so it has no background; it sees textures.table"
            )
        return self

    @property
    def camera(self) -> CameraCalibration | None:
        """The fixed camera named ``top``, which the tracker uses."""
        top = self.cameras.get("top")
        return None if top is None or top.on_wrist else top


class _FirstVersion(_Surfaces):
    camera: CameraCalibration | None = None
    photograph: str | None = None

    @pydantic.model_validator(mode="after")
    def _photograph_has_a_camera(self) -> "_FirstVersion":
        if self.photograph is not None and self.camera is None:
            raise ValueError("a 'photograph' needs the 'camera' that took it; run `simreal camera calibrate`")
        return self

    def upgraded(self) -> dict[str, Any]:
        return {
            **self.model_dump(exclude={"camera", "photograph"}),
            "version": 1,
            "cameras": {"top": self.camera} if self.camera else {},
            "backgrounds": {} if self.photograph is None else {"top": [self.photograph]},
        }


def read_bench_file(path: Path) -> BenchFile:
    """Either version, in the newest's keys. ``version`` stays as it was read."""
    document = files.read_yaml(path)
    version = files.check_version(document, newest=VERSION, source=path)
    if version == 1 and ("version" in document or "cameras" not in document):
        document = files.validate(_FirstVersion, document, source=path).upgraded()
    return files.validate(BenchFile, document, source=path)


def write_bench_file(path: Path, bench: BenchFile) -> None:
    document = {**bench.model_dump(mode="json"), "version": VERSION}
    files.write_yaml(path, {key: value for key, value in document.items() if value})


def load_camera(path: str | Path) -> CameraCalibration:
    """The top camera of a bench file."""
    if not Path(path).expanduser().exists():
        raise InputError(f"There is no bench file {path}. Make it with `simreal camera calibrate {path}`.")
    camera = read_bench_file(Path(path).expanduser()).camera
    if camera is None:
        raise InputError(f"{path} has no camera named top. Add one with `simreal camera calibrate {path}`.")
    return camera


def beside(bench: Path, name: str) -> Path:
    """Where a file that belongs to a bench file goes: ``bench.table.png`` for ``bench.yaml``."""
    return bench.with_name(f"{bench.stem}.{name}")
