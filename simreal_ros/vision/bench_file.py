"""The bench file: what is known of how one user's bench looks. Pictures are named from its folder."""

from pathlib import Path
from typing import Annotated

import pydantic

from simreal_ros import files
from simreal_ros.errors import InputError
from simreal_ros.vision.calibration import CameraCalibration
from simreal_ros.vision.colours import as_colour

VERSION = 1
SURFACES = ("plastic", "servo", "table", "object", "goal")
"""What can take a colour, with ``prop_<name>`` for each of a task's props."""


def check_surface(name: str) -> str:
    name = name.strip()
    if name.lower() in SURFACES:
        return name.lower()
    if not name.startswith("prop_"):
        raise ValueError(f"{name!r} is no surface; choose from {', '.join(SURFACES)} or prop_<name>")
    return name


def check_textured(name: str) -> str:
    if check_surface(name) in ("plastic", "servo"):
        raise ValueError(f"{name} is of one colour, and takes no texture")
    return check_surface(name)


_Surface = Annotated[str, pydantic.AfterValidator(check_surface)]
_TexturedSurface = Annotated[str, pydantic.AfterValidator(check_textured)]
_Share = Annotated[float, pydantic.Field(ge=0, le=2)]
"""Above 1 for a surface that is brighter in the photograph than white is under the twin's lights."""
_Colour = Annotated[tuple[_Share, _Share, _Share], pydantic.BeforeValidator(as_colour)]


class BenchFile(files.Document):
    version: int = VERSION
    camera: CameraCalibration | None = None
    photograph: str | None = None
    """The top camera's view of the bench, without the arm or the task's objects."""
    colours: dict[_Surface, _Colour] = pydantic.Field(default_factory=dict)
    textures: dict[_TexturedSurface, str] = pydantic.Field(default_factory=dict, max_length=30)
    skin: str | None = None
    """A folder that holds the makers' meshes, or ``menagerie``."""

    @pydantic.model_validator(mode="after")
    def _photograph_has_a_camera(self) -> "BenchFile":
        if self.photograph is not None and self.camera is None:
            raise ValueError("a 'photograph' needs the 'camera' that took it; run `simreal camera calibrate`")
        return self


def read_bench_file(path: Path) -> BenchFile:
    document = files.read_yaml(path)
    files.check_version(document, newest=VERSION, source=path)
    return files.validate(BenchFile, document, source=path)


def write_bench_file(path: Path, bench: BenchFile) -> None:
    files.write_yaml(path, {key: value for key, value in bench.model_dump(mode="json").items() if value})


def load_camera(path: str | Path) -> CameraCalibration:
    """The top camera of a bench file."""
    if not Path(path).expanduser().exists():
        raise InputError(f"There is no bench file {path}. Make it with `simreal camera calibrate {path}`.")
    camera = read_bench_file(Path(path).expanduser()).camera
    if camera is None:
        raise InputError(f"{path} has no camera. Add one with `simreal camera calibrate {path}`.")
    return camera


def beside(bench: Path, name: str) -> Path:
    """Where a file that belongs to a bench file goes: ``bench.table.png`` for ``bench.yaml``."""
    return bench.with_name(f"{bench.stem}.{name}")
