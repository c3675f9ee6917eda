"""A ROS parameter file, applied to a graph.

A parameter that a launch argument sets is read as that argument, because it may decide which nodes run and
whether a real arm is enabled. Any other goes to its node as it is.
"""

import contextlib
import difflib
import logging
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pydantic

from simreal_ros import files
from simreal_ros.errors import InputError
from simreal_ros.graph.options import OPTIONS
from simreal_ros.graph.parameters import PARAMETERS, misspelling
from simreal_ros.graph.plan import join_namespace
from simreal_ros.graph.process import Process

logger = logging.getLogger(__name__)

_SECTION = "ros__parameters"


@dataclass(frozen=True)
class _Section:
    pattern: str
    values: Mapping[str, Any]

    def covers(self, namespace: str, node: str) -> bool:
        """By ROS's wildcards. A bare node's name holds in any namespace."""
        parts = [part for part in self.pattern.split("/") if part]
        wildcards = {"**": r"(/\w+)*", "*": r"/\w+"}
        pattern = "".join(wildcards.get(part, f"/{re.escape(part)}") for part in parts)
        return self.pattern == node or bool(re.fullmatch(pattern, join_namespace(namespace, node)))

    @property
    def node(self) -> str:
        """The kind of node that it names, or a wildcard."""
        name = self.pattern.rpartition("/")[2]
        return "camera" if name.endswith("_camera") else name


class ParameterFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._sections = list(self._find_sections(files.read_yaml(path), ""))
        for section in self._sections:
            self._warn_of_misspellings(section)

    def arguments(self, namespace: str) -> dict[str, str]:
        """The launch arguments that it sets to other than their defaults, as text."""
        found: dict[str, str] = {}
        for node, parameters in PARAMETERS.items():
            for name, value in self._values(node, namespace, node).items():
                option = parameters[name].option
                if option is None or value in (OPTIONS[option].default, ""):
                    continue
                text = str(value).lower() if isinstance(value, bool) else str(value)
                if found.setdefault(option, text) != text:
                    raise InputError(
                        f"{self._path} gives {option} as both {found[option]!r} and {text!r}. "
                        "The nodes of one arm share it, so give it once."
                    )
        return found

    def applied_to(self, process: Process) -> Process:
        """The process with those of its parameters that no launch argument sets."""
        node = "camera" if process.arguments[:2] == ("node", "camera") else process.name
        if process.namespace is None or node not in PARAMETERS:
            return process
        own = {
            name: value
            for name, value in self._values(node, process.namespace, process.name).items()
            if PARAMETERS[node][name].option is None and value != PARAMETERS[node][name].default
        }
        return replace(process, parameters={**process.parameters, **own})

    def _values(self, node: str, namespace: str, name: str) -> dict[str, Any]:
        """One node's parameters. Its own section overrides a wildcard's, and a later one an earlier."""
        values = {}
        for section in sorted(self._sections, key=lambda section: "*" not in section.node):
            if section.covers(namespace, name):
                for key, value in section.values.items():
                    # Under a wildcard, usb_port and the like are the follower's, and start no leader.
                    shared = "*" in section.node and node != "backend" and key in PARAMETERS["backend"]
                    if key in PARAMETERS[node] and value is not None and not shared:
                        values[key] = self._typed(node, key, value)
        return values

    def _typed(self, node: str, name: str, value: Any) -> Any:
        parameter = PARAMETERS[node][name]
        if isinstance(value, str) and parameter.kind in (bool, int, float):  # such as `yes` or 1e3
            with contextlib.suppress(pydantic.ValidationError):
                value = pydantic.TypeAdapter(parameter.kind).validate_python(value)
        try:
            return parameter.convert(value)
        except ValueError as error:
            raise InputError(f"{self._path}: {node}'s {name} {error}.") from None

    def _find_sections(self, mapping: Any, pattern: str) -> Iterator[_Section]:
        if not isinstance(mapping, dict):
            raise InputError(
                f"{self._path}: {pattern!r} is not under a node's `{_SECTION}`, with two underscores. "
                "The package's config/params.yaml shows the form."
            )
        for key, value in mapping.items():
            if key == _SECTION and pattern and isinstance(value, dict | None):
                yield _Section(pattern, value or {})
            else:
                yield from self._find_sections(value, f"{pattern}/{key}" if pattern else str(key))

    def _warn_of_misspellings(self, section: _Section) -> None:
        if section.node in PARAMETERS or "*" in section.node:
            for name in section.values:
                if warning := misspelling(section.node, str(name)):
                    logger.warning("%s: %s", self._path, warning)
                elif section.node in PARAMETERS and name not in (*PARAMETERS[section.node], "use_sim_time"):
                    logger.warning("%s: %s has no parameter %r.", self._path, section.node, name)
        # Any other section may be for a node of an including launch file.
        elif nearest := difflib.get_close_matches(section.node, PARAMETERS, n=1, cutoff=0.65):
            logger.warning("%s: no node is named %r. Did you mean %r?", self._path, section.node, *nearest)
