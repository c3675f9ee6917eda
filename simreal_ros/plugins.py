"""Finding a class in the user's code, named as ``package.module`` or ``file.py``."""

import hashlib
import importlib
import importlib.util
import inspect
import os
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from simreal_ros.errors import InputError, SimrealError, unknown_choice

CLASS_PATTERN = r"(?P<module>.+?\.py|[\w.]+):(?P<name>[^\W\d]\w*)"
_PACKAGE = str(Path(__file__).parent)


def class_name(built_in: str) -> str:
    """The class that a built-in's file holds: ``PickUp`` for ``pick_up``."""
    return built_in.title().replace("_", "")


def find_source(module: str, folder: Path) -> Path:
    """The file of ``package.module`` or ``file.py``, looking in ``folder`` first. It is not run."""
    if module.endswith(".py"):
        path = folder / Path(module).expanduser()
        if not path.is_file():
            raise InputError(f"There is no file {path}. Check the path.")
        return path.resolve()
    _search_first(folder)
    try:
        found = importlib.util.find_spec(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise InputError(f"Cannot import {module}: {describe_error(error)}.") from error
        found = None
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot import {module}: {describe_error(error)}.") from error
    if found is None or found.origin is None:
        raise InputError(
            f"There is no module {module!r} in {folder.resolve()} or among the installed packages. "
            "Run from the folder that holds it, or give its path, as in path/to/file.py:Class."
        )
    return Path(found.origin)


def _search_first(folder: Path) -> None:
    """Put ``folder`` first on ``sys.path``, and leave it there for whatever the class imports later."""
    if (entry := os.path.abspath(folder)) not in sys.path:
        sys.path.insert(0, entry)
    importlib.invalidate_caches()


def find_class(module: str, name: str, folder: Path, *, having: str) -> Any:
    """Import a class. For a misspelt ``name``, those that have the attribute ``having`` are suggested."""
    source = find_source(module, folder)
    try:
        loaded = _import_file(source) if module.endswith(".py") else importlib.import_module(module)
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot import {source}: {describe_error(error)}.") from error
    if not callable(getattr(loaded, name, None)):
        classes = [
            key for key, value in vars(loaded).items() if inspect.isclass(value) and hasattr(value, having)
        ]
        hint = unknown_choice("class", name, classes) if classes else f"It has no class {name!r}."
        raise InputError(f"{source}: {hint}")
    return getattr(loaded, name)


def _import_file(path: Path) -> ModuleType:
    # Named by path, so that two files called policy.py stay apart.
    name = f"_simreal_plugin_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    if name not in sys.modules:
        _search_first(path.parent)
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None and spec.loader is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def describe_error(error: BaseException) -> str:
    """One line: what was raised, and where in the user's code."""
    if isinstance(error, SimrealError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not frame.filename.startswith((_PACKAGE, "<"))]
    own = [
        frame for frame in theirs if "-packages" not in frame.filename and "/lib/python" not in frame.filename
    ]
    place = (own or theirs)[-1:]
    where = f" ({Path(place[0].filename).name}, line {place[0].lineno})" if place else ""
    text = " ".join(str(error).split())[:400]
    line = f"{type(error).__name__}{': ' if text else ''}{text}{where}"
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in line)
