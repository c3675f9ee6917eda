"""Finding LeRobot's environment, and the variables that its Python may start with."""

import importlib.util
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from simreal_ros.errors import InputError

PYTHON_VARIABLE = "SIMREAL_LEROBOT_PYTHON"
_OURS = ("_ROS_WHEELS_BOOTSTRAP_COMPLETE", "PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV")


def find_python() -> Path:
    """The Python that the variable names, or ours if it has LeRobot, or that of a likely environment."""
    if given := os.environ.get(PYTHON_VARIABLE, "").strip():
        path = Path(given).expanduser().absolute()  # Not resolved: a venv's Python is a link out of it.
        if python := shutil.which(path / "bin/python" if os.path.isdir(path) else path):
            return Path(python)
        raise InputError(
            f"{PYTHON_VARIABLE} is {given}, which is neither a Python nor an environment. Correct it."
        )
    # A clone named lerobot in the working folder is found too, as a namespace with no origin.
    if (spec := importlib.util.find_spec("lerobot")) and spec.origin:
        return Path(sys.executable)
    for prefixes in _likely_prefixes():
        found = list(dict.fromkeys(prefix.resolve() for prefix in prefixes if _has_lerobot(prefix)))
        if len(found) > 1:
            raise InputError(
                f"LeRobot is installed in {' and in '.join(map(str, found))}. Name the one that trained the "
                f"checkpoint, as in: export {PYTHON_VARIABLE}={found[0]}"
            )
        if found:
            return found[0] / "bin/python"
    raise InputError(
        "A checkpoint runs in LeRobot's environment, and none was found on PATH, in this folder, in "
        f"~/lerobot or among conda's. Name its folder or its Python, as in: export {PYTHON_VARIABLE}="
        "~/miniforge3/envs/lerobot"
    )


def _likely_prefixes() -> Iterator[list[Path]]:
    """Groups of environments, the likeliest first. None is beside a checkpoint, which may be a download."""
    if train := shutil.which("lerobot-train"):
        yield [Path(train).resolve().parents[1]]
    yield [*Path().glob(".venv*"), *Path().glob("venv*"), Path("lerobot/.venv")]
    listing = Path.home() / ".conda/environments.txt"  # conda, mamba and micromamba all keep it
    conda = map(Path, os.fsdecode(listing.read_bytes()).splitlines()) if listing.is_file() else []
    yield [Path.home() / "lerobot/.venv", *conda]


def _has_lerobot(prefix: Path) -> bool:
    return any(prefix.glob("lib/python*/site-packages/lerobot-*.dist-info"))


def environ_for(python: Path) -> dict[str, str]:
    """Our variables, less those by which ROS would give that Python libraries built for another."""
    if python == Path(sys.executable):
        return dict(os.environ)
    environ = {name: value for name, value in os.environ.items() if name not in _OURS}
    # The rest of the library path stays, since it may be how torch finds CUDA.
    ros = [sys.prefix, *filter(None, environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))]
    kept = [
        entry
        for entry in filter(None, environ.pop("LD_LIBRARY_PATH", "").split(os.pathsep))
        if not (Path(entry).match("ros_*.libs") or any(map(Path(entry).is_relative_to, ros)))
    ]
    return environ | ({"LD_LIBRARY_PATH": os.pathsep.join(kept)} if kept else {})
