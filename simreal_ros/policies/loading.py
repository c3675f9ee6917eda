"""From the name that a user gives to ``--policy``, to a policy."""

import contextlib
import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simreal_ros.arm.calibration import DEFAULT_CALIBRATION, Calibration
from simreal_ros.errors import InputError, unknown_choice
from simreal_ros.policies import classes
from simreal_ros.policies.mismatch import Offered, check_rig
from simreal_ros.policies.protocol import Policy, spec_of

if TYPE_CHECKING:
    from simreal_ros.tasks.task import Task

__all__ = [
    "Offered",
    "check_policy_name",
    "check_rig",
    "close_policy",
    "load_policy",
    "policy_digest",
    "spec_of",
]

BUILT_IN = {
    "hold": ("simreal_ros.policies.builtin", "Hold"),
    "sweep": ("simreal_ros.policies.builtin", "Sweep"),
    "scripted": ("simreal_ros.policies.scripted", "Scripted"),
}
_CLASS_NAME = re.compile(r"(?P<module>.+?\.py|[\w.]+):(?P<name>[^\W\d]\w*)(?::(?P<options>.*))?")
_OTHER_FORMS = "module:Class, file.py:Class, ws://host:port, policy.yaml or replay:SOURCE"


@dataclass(frozen=True)
class _Class:
    label: str
    module: str
    name: str
    options: Mapping[str, Any] = field(default_factory=dict)
    folder: Path = Path()

    def check(self) -> None:
        classes.find_source(self.module, self.folder)

    def load(self, task: "Task | None", calibration: Calibration) -> Policy:
        factory = classes.find_class(self.module, self.name, self.folder)
        return classes.build(self.label, factory, self.options, {"task": task, "calibration": calibration})

    def identity(self) -> list[Any]:
        source = classes.find_source(self.module, self.folder)
        return [self.name, self.options, hashlib.sha256(source.read_bytes()).hexdigest()]


def _parse(name: str) -> _Class:
    head, _, rest = name.partition(":")
    if head in BUILT_IN and (not rest or "=" in rest.partition(":")[0]):
        return _Class(head, *BUILT_IN[head], _options(rest, name))
    if match := _CLASS_NAME.fullmatch(name):
        return _Class(name, match["module"], match["name"], _options(match["options"] or "", name))
    raise InputError(f"{unknown_choice('policy', head, BUILT_IN)} Or give {_OTHER_FORMS}.")


def _options(text: str, name: str) -> dict[str, Any]:
    options = {}
    for pair in filter(None, text.split(",")):
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not equals or not key.isidentifier():
            raise InputError(f"Policy {name}: options are key=value with commas between, not {pair!r}.")
        options[key] = value
        for convert in (json.loads, float):
            with contextlib.suppress(ValueError):
                options[key] = convert(value)
                break
    return options


def load_policy(name: str, *, task: "Task | None" = None, calibration: Calibration | None = None) -> Policy:
    """``calibration`` is that of the arm to be driven. Close the result with ``close_policy``."""
    return _parse(name).load(task, calibration or DEFAULT_CALIBRATION)


def close_policy(policy: Policy) -> None:
    """Call the policy's ``close``, if it has one."""
    getattr(policy, "close", lambda: None)()


def check_policy_name(name: str) -> None:
    """Refuse a name that cannot work, without running the policy or reaching its server."""
    _parse(name).check()


def policy_digest(name: str) -> str:
    """Changes when the policy does."""
    identity = json.dumps(_parse(name).identity(), sort_keys=True, default=repr)
    return hashlib.sha256(identity.encode()).hexdigest()[:16]
