"""The task of a study with no panel: its flags over its task file, over its dataset or its stored task."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from simreal_ros import files
from simreal_ros.errors import InputError
from simreal_ros.tasks.definition import VERSION, BaseDefinition, schema_for
from simreal_ros.tasks.task import Task
from simreal_ros.trials.plan import TASK_FILE_NAME

_LONGEST_NAME = 60
_NEEDED = {"instruction": '--instruction "fold the cloth"', "time_limit": "--time-limit SECONDS"}


def plain_keys(name: str) -> dict[str, Any] | None:
    """The keys of a task file with no scene, which need not be whole. None for any other task."""
    path = Path(name).expanduser()
    if path.suffix.lower() not in (".yaml", ".yml"):
        return None
    keys = files.tidy_keys(files.read_yaml(path))
    if schema_for(keys) is not BaseDefinition:
        return None
    files.check_version(keys, newest=VERSION, source=path)
    return {"name": path.stem, "stages": (), **keys}


def compose(*layers: Mapping[str, Any], source: str) -> dict[str, Any]:
    """A whole task file. Each layer's keys replace those before it."""
    keys = {key: value for layer in layers for key, value in layer.items() if value is not None}
    if missing := [key for key in _NEEDED if key not in keys]:
        raise InputError(
            f"The task has no {' and no '.join(key.replace('_', ' ') for key in missing)}. "
            f"Give {' and '.join(_NEEDED[key] for key in missing)}."
        )
    keys.setdefault("name", " ".join(str(keys["instruction"]).split())[:_LONGEST_NAME] or "task")
    definition = files.validate(BaseDefinition, keys, source=source)
    return {"version": VERSION} | definition.model_dump(
        mode="json", exclude_defaults=True, exclude={"version"}
    )


def check_unchanged(stored: Mapping[str, Any], now: Mapping[str, Any], folder: Path) -> None:
    if changed := [key for key in {**stored, **now} if stored.get(key) != now.get(key)]:
        key = changed[0]
        raise InputError(
            f"The task in {folder} has {key} {stored.get(key, 'none')!r}, not {now.get(key, 'none')!r}. "
            "A task cannot change once results may have been seen: leave out the task's flags to resume it, "
            "or plan new trials with another --out."
        )


def read_stored(folder: Path, digest: str) -> dict[str, Any]:
    path = folder / TASK_FILE_NAME
    keys = compose(files.tidy_keys(files.read_yaml(path)), source=str(path))
    if Task(keys).digest != digest:
        raise InputError(
            f"{path} has been edited since these trials were planned. Put it back, or plan new trials with "
            f"--task {path} and another --out."
        )
    return keys
