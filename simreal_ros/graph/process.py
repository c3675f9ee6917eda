"""One process of a graph, as plain data."""

import enum
import json
from collections.abc import Mapping
from dataclasses import dataclass, field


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
    parameters: Mapping[str, str | bool | int | float] = field(default_factory=dict)
    remappings: Mapping[str, str] = field(default_factory=dict)
    essential: bool = True
    """Whether the graph ends with it."""

    @property
    def label(self) -> str:
        return f"{self.namespace or ''}/{self.name}".strip("/")

    @property
    def ros_arguments(self) -> list[str]:
        """Parameters and remappings. Values are quoted, so that a path named ``1`` or ``no`` stays text."""
        given = {name: value for name, value in self.parameters.items() if value != ""}
        return [
            *(part for name, value in given.items() for part in ("-p", f"{name}:={_quoted(value)}")),
            *(part for old, new in self.remappings.items() for part in ("-r", f"{old}:={new}")),
        ]


def _quoted(value: str | bool | int | float) -> str:
    return json.dumps(value, ensure_ascii=False)
