"""``meta/simreal.json``: what ``simreal export`` knows and LeRobot's own files have no place for."""

from pathlib import Path
from typing import Any

import pydantic

from simreal_ros import files
from simreal_ros.arm.units import Units

SIDECAR = "meta/simreal.json"
VERSION = 1
OBJECT_POSE = "observation.environment_state"
"""The feature in which an export keeps the object's pose, and ``serve`` feeds it to a policy."""
MAX_META_BYTES = 64 << 20


class Sidecar(files.Document):
    version: int = VERSION
    units: Units
    calibration: dict[str, Any] | None = None
    backend: str | None = None
    episodes: list[dict[str, Any]] = pydantic.Field(default_factory=list)
    """The metadata of each episode, by its index."""


def read_sidecar(dataset: Path) -> Sidecar | None:
    """None for a dataset that we did not export."""
    if not (path := dataset / SIDECAR).exists():
        return None
    document = files.read_json(path, max_bytes=MAX_META_BYTES)
    files.check_version(document, newest=VERSION, source=path)
    return files.validate(Sidecar, document, source=path)
