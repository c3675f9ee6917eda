"""The scores that a bag was given after it was closed, in a file beside its messages."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pydantic

from simreal_ros import files

VERSION = 1
FILE_NAME = "scores.json"


class _Score(files.Document):
    task: str
    progress: float | None = pydantic.Field(ge=0, le=1)
    success: bool | None
    unscored: str | None


class _Scores(files.Document):
    version: int = VERSION
    arms: dict[str, _Score]


def _path(bag: Path) -> Path:
    if bag.is_dir():
        return bag / FILE_NAME
    is_part = bag.name == f"{bag.absolute().parent.name}_0.mcap"
    return bag.with_name(FILE_NAME if is_part else f"{bag.name}.{FILE_NAME}")


def _read(bag: Path) -> dict[str, Any]:
    if not (path := _path(bag)).is_file():
        return {}
    document = files.read_json(path)
    files.check_version(document, newest=VERSION, source=path)
    return dict(files.validate(_Scores, document, source=path).model_dump()["arms"])


def store_score(bag: Path, arm: str, score: Mapping[str, Any]) -> None:
    files.write_json(_path(bag), {"version": VERSION, "arms": _read(bag) | {arm: dict(score)}})


def with_stored_score(metadata: dict[str, Any], bag: Path, arm: str) -> dict[str, Any]:
    """A ``success`` that was recorded without a ``progress`` is a person's word, and stands."""
    is_marked = metadata.get("success") is not None and "progress" not in metadata
    return metadata | _read(bag).get(arm, {}) | ({"success": metadata["success"]} if is_marked else {})
