"""Finding and building a policy class, ours or the user's."""

import hashlib
import importlib
import importlib.util
import inspect
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from simreal_ros.errors import InputError, unknown_choice
from simreal_ros.policies.caller import describe_error
from simreal_ros.policies.protocol import Policy, spec_of


def find_source(module: str, folder: Path) -> Path:
    """The file of ``package.module`` or ``file.py``, looking in ``folder`` first. It is not run."""
    if module.endswith(".py"):
        path = folder / Path(module).expanduser()
        if not path.is_file():
            raise InputError(f"There is no policy file {path}. Check the path.")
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
    """As ``python -m`` does. It stays on the path, for whatever the policy imports later."""
    if (entry := os.path.abspath(folder)) not in sys.path:
        sys.path.insert(0, entry)
    importlib.invalidate_caches()


def find_class(module: str, name: str, folder: Path) -> Any:
    source = find_source(module, folder)
    try:
        loaded = _import_file(source) if module.endswith(".py") else importlib.import_module(module)
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot import {source}: {describe_error(error)}.") from error
    if not callable(getattr(loaded, name, None)):
        classes = [
            key for key, value in vars(loaded).items() if inspect.isclass(value) and hasattr(value, "act")
        ]
        hint = unknown_choice("class", name, classes) if classes else f"It has no policy class {name!r}."
        raise InputError(f"{source}: {hint}")
    return getattr(loaded, name)


def _import_file(path: Path) -> ModuleType:
    # Named by path, so that two files called policy.py stay apart.
    name = f"_simreal_policy_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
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


def build(label: str, factory: Any, options: Mapping[str, Any], context: Mapping[str, Any]) -> Policy:
    """Call ``factory`` with the user's options, and with those parts of ``context`` that it names."""
    parameters = inspect.signature(factory).parameters
    settable = [name for name in parameters if name not in context]
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        for key in options:
            if key not in settable:
                hint = unknown_choice("option", key, settable) if settable else "It takes no options."
                raise InputError(f"Policy {label}: {hint}")
    given = {key: value for key, value in context.items() if key in parameters and value is not None}
    if "task" in parameters and "task" not in given and parameters["task"].default is inspect.Parameter.empty:
        raise InputError(f"Policy {label} needs a task. Give one with --task.")
    try:
        policy = factory(**{**given, **options})
    except (Exception, SystemExit) as error:
        raise InputError(f"Policy {label} did not start: {describe_error(error).rstrip('.')}.") from error
    if missing := [method for method in ("reset", "act") if not callable(getattr(policy, method, None))]:
        raise InputError(
            f"Policy {label} has no {' or '.join(missing)} method. "
            "A policy needs reset(self, seed) and act(self, observation)."
        )
    spec_of(policy)
    return policy
