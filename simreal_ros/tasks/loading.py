"""Loads and checks the task that ``--task`` names."""

import difflib
import hashlib
import inspect
import logging
import re
from pathlib import Path

from simreal_ros import files, plugins
from simreal_ros.errors import InputError, SimrealError, unknown_choice
from simreal_ros.tasks import BUILT_IN
from simreal_ros.tasks.checks import check_task
from simreal_ros.tasks.task import Task

logger = logging.getLogger(__name__)


def load_task(name: str | Path) -> Task:
    task = read_task(name)
    check_task(task)
    return task


def read_task(name: str | Path) -> Task:
    """The task as it is written, without the slower checks that it is possible."""
    name = str(name)
    if path := BUILT_IN.get(name):
        name = f"{path}:{plugins.class_name(name)}" if path.suffix == ".py" else str(path)
    if match := re.fullmatch(plugins.CLASS_PATTERN, name):
        return _from_class(match["module"], match["name"])
    path = _task_file(name)
    return Task(files.read_yaml(path), source=path)


def absolute_name(name: str, directory: Path) -> str:
    """A task's name as it is meant from ``directory``, for a process in any other."""
    path = directory / Path(name).expanduser()
    return str(path) if path.is_file() or Path(str(path).rpartition(":")[0]).is_file() else name


def _task_file(name: str) -> Path:
    path = Path(name).expanduser()
    if path.suffix == ".py":
        raise InputError(f"Name the class in {name} too, as in {name}:MyTask.")
    if not path.suffix and not path.is_file():
        raise InputError(f"{unknown_choice('task', name, BUILT_IN)} Or give a YAML file or file.py:Class.")
    return path


def _from_class(module: str, name: str) -> Task:
    source = plugins.find_source(module, Path())
    found = plugins.find_class(module, name, Path(), having="succeeded")
    if not (inspect.isclass(found) and issubclass(found, Task)):
        raise InputError(f"{source}: {name} should be a subclass of simreal_ros.Task.")
    _check_spelling(found, source)
    try:
        task = found(source=source) if "source" in inspect.signature(found).parameters else found()
        if task.has_scene:
            # Try the user's methods now, not in the middle of a panel or a real trial.
            pose = task.start(0).pose
            float(task.distance(pose[:3], pose))
    except SimrealError:
        raise
    except Exception as error:
        raise InputError(f"{source}: the task {name} raised {plugins.describe_error(error)}.") from error
    task.code_digest = hashlib.sha256(name.encode() + source.read_bytes()).hexdigest()
    return task


def _check_spelling(found: type[Task], source: Path) -> None:
    """Warn of a misspelt override, which would silently leave the default rule in place."""
    usual = [name for name in ("succeeded", "distance") if getattr(found, name) is getattr(Task, name)]
    for name, member in vars(found).items():
        near = difflib.get_close_matches(name, usual, n=1, cutoff=0.6)
        if near and callable(member) and not name.startswith("_") and not hasattr(Task, name):
            logger.warning(
                "%s: simreal_ros never calls the method %r. Did you mean %r?", source, name, near[0]
            )
