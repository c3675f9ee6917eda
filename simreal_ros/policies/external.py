"""Naming a ROS node as a policy: ``external``, or the command that starts it. ``nodes/gate.py`` runs it."""

import importlib
import logging
import os
import re
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import pydantic

from simreal_ros import files
from simreal_ros.arm.calibration import Calibration
from simreal_ros.arm.cameras import camera_name
from simreal_ros.errors import InputError
from simreal_ros.policies import weights
from simreal_ros.policies.interface import ImageSize, digest_files
from simreal_ros.policies.protocol import MAX_RATE, MIN_RATE, Policy

logger = logging.getLogger(__name__)

NAME = "external"
ARM_ASIDE = "arm"
"""The namespace that an arm's graph moves into, where a node has the usual names."""
_DIGESTED = (".py", ".sh", ".yaml", ".yml", ".xml", *weights.SUFFIXES)
"""Not every file that a command names, since one may be the node's own log."""


def _camera_names(value: Any) -> Any:
    names = value.split("+") if isinstance(value, str) else value
    if not isinstance(names, list | tuple):
        return value
    return [camera_name(str(name)) for name in names if str(name).lower() != "none"]


class NodeOptions(files.Document):
    command: str = ""
    """Empty for a node that the user starts."""
    namespace: str = pydantic.Field(default="", pattern=r"^/?([A-Za-z_][A-Za-z0-9_]*/?)*$")
    rate: float = pydantic.Field(default=30.0, ge=MIN_RATE, le=MAX_RATE)
    lockstep: bool = False
    cameras: Annotated[tuple[str, ...] | None, pydantic.BeforeValidator(_camera_names)] = None
    object_pose: bool | None = None
    """Like ``cameras``, found from the node's subscriptions if it is None."""
    size: ImageSize = None
    family: str = ""


class Namespaces(NamedTuple):
    given: str
    """The one that the user asked for, and starts a node in."""
    arm: str
    """Where the arm's graph runs."""


@dataclass(frozen=True)
class NodeSource:
    options: NodeOptions
    folder: Path
    namespaces: Namespaces | None = None
    """None where there is no graph, as in a panel."""

    @property
    def words(self) -> list[str]:
        try:
            return [os.path.expanduser(word) for word in shlex.split(self.options.command)]
        except ValueError as error:
            raise InputError(f"The command {self.options.command!r} cannot be read: {error}.") from None

    @property
    def displaces_arm(self) -> bool:
        """Whether it would meet the arm's own topics and services, with no gate between."""
        return not (self.options.command or self.options.namespace.strip("/"))

    @property
    def namespace(self) -> str:
        """Where a node that the user starts should run."""
        given = self.namespaces.given if self.namespaces else ""
        return "/" + "/".join(filter(None, f"{given}/{self.options.namespace}".split("/")))

    def ask_for_node(self) -> None:
        """Tell the user to start it, if we cannot."""
        if not self.options.command:
            flags = "" if self.namespace == "/" else f" Start it with --ros-args -r __ns:={self.namespace}."
            if self.namespaces and self.displaces_arm:
                flags += f" The arm's own topics and services are under {self.namespaces.arm}."
            logger.info("Waiting for your node, in the namespace %s.%s", self.namespace, flags)

    def check(self) -> None:
        if (words := self.words) and not _is_program(words[0], self.folder):
            raise InputError(
                f"There is no program {words[0]} to start the node with. Source your workspace, or give the "
                "path of a file that may be executed."
            )

    def load(self, task: object, calibration: Calibration) -> Policy:
        self.check()
        # By name, as a user's class is: this package and panels otherwise work without ROS.
        importlib.import_module("simreal_ros.nodes").require_ros()
        policy: Policy = importlib.import_module("simreal_ros.nodes.gate").Gate(self, task)
        return policy

    def identity(self) -> Any:
        named = [self.folder / word.rpartition("=")[2] for word in self.words]
        found = [path for path in named if os.path.isfile(path) and path.suffix in _DIGESTED]
        if self.words and "/" in self.words[0] and not named[0].name.startswith("python"):
            found.append(named[0])
        digest = digest_files(filter(Path.exists, found))
        return [NAME, self.options.model_dump(exclude_defaults=True), digest]


def _is_program(word: str, folder: Path) -> bool:
    return bool(shutil.which(folder.absolute() / word if "/" in word else word))


def parse_node(name: str, folder: Path) -> NodeSource | None:
    """None for a name of any other kind."""
    head, _, rest = name.partition(":")
    if head != NAME or (rest and "=" not in rest.partition(":")[0]):
        return NodeSource(NodeOptions(command=name), folder) if _is_command(name, folder) else None
    # A command comes last, since it may hold commas.
    listed, *command = re.split(r"(?:^|,)\s*command\s*=", rest, maxsplit=1)
    pairs = (pair.partition("=") for pair in listed.split(",") if pair.strip())
    options = {key.strip(): value.strip() for key, _, value in pairs}
    if command and not command[0].strip():
        raise InputError(f"Policy {name}: the command is empty. Give one, as in command=ros2 run pkg node.")
    given = options | ({"command": command[0].strip()} if command else {})
    return with_options(NodeSource(NodeOptions(), folder), given, f"Policy {name}")


def with_options(node: NodeSource, options: Mapping[str, Any], source: str) -> NodeSource:
    merged = {**node.options.model_dump(exclude_unset=True), **options}
    return NodeSource(files.validate(NodeOptions, merged, source=source), node.folder)


def _is_command(name: str, folder: Path) -> bool:
    """A program with arguments, or an executable's path. A path of another kind may hold spaces too."""
    first, *arguments = name.split() or [""]
    path = folder / os.path.expanduser(re.split(r"[:,]", name)[0])
    if not arguments:
        is_plain = "/" in name and not re.search(r"[:,]|\.ya?ml$", name, re.IGNORECASE)
        return is_plain and _is_program(os.path.expanduser(name), folder)
    is_known = first == "ros2" or _is_program(os.path.expanduser(first), folder)
    return is_known and not os.path.exists(path)
