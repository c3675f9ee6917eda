"""One process of a graph, as plain data."""

import enum
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


class Stage(enum.IntEnum):
    """The order of shutting down: the arm freezes first, and the virtual rig outlives its driver."""

    ARM = 0
    CLIENT = 1
    RECORDER = 2
    EMULATOR = 3


@dataclass(frozen=True, kw_only=True)
class Process:
    name: str
    arguments: tuple[str, ...]
    """Of ``simreal``, or of the executable in ``package``."""
    stage: Stage = Stage.CLIENT
    package: tuple[str, str] | None = None
    """Another ROS package and its executable."""
    namespace: str | None = None
    """None for a process that is not a node."""
    parameters: Mapping[str, str | bool | int | float | list[float]] = field(default_factory=dict)
    remappings: Mapping[str, str] = field(default_factory=dict)
    essential: bool = True
    """Whether its exit ends the graph."""

    @classmethod
    def from_json(cls, entry: Mapping[str, Any]) -> "Process":
        """The inverse of ``dataclasses.asdict``, after a trip through JSON."""
        tuples = {name: tuple(value) for name, value in entry.items() if isinstance(value, list)}
        restored: dict[str, Any] = {**entry, **tuples, "stage": Stage(entry["stage"])}
        return cls(**restored)

    @property
    def label(self) -> str:
        return f"{self.namespace or ''}/{self.name}".strip("/")

    @property
    def ros_arguments(self) -> list[str]:
        """Parameters and remappings. Values are quoted, so that a path named ``1`` or ``no`` stays text."""
        arguments = []
        for name, value in self.parameters.items():
            if value != "":
                arguments += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
        for old, new in self.remappings.items():
            arguments += ["-r", f"{old}:={new}"]
        return arguments
