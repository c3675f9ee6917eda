"""From the name that a user gives to ``--policy``, to a policy."""

import hashlib
import json
from typing import TYPE_CHECKING

from simreal_ros.arm.calibration import DEFAULT_CALIBRATION, Calibration
from simreal_ros.policies.caller import close_policy
from simreal_ros.policies.names import parse
from simreal_ros.policies.protocol import Policy, spec_of

if TYPE_CHECKING:
    from simreal_ros.tasks.task import Task

__all__ = [
    "check_policy_name",
    "close_policy",
    "load_policy",
    "policy_digest",
    "spec_of",
]


def load_policy(name: str, *, task: "Task | None" = None, calibration: Calibration | None = None) -> Policy:
    """``calibration`` is that of the arm to be driven. Close the result with ``close_policy``."""
    return parse(name).load(task, calibration or DEFAULT_CALIBRATION)


def check_policy_name(name: str) -> None:
    """Refuse a name that cannot work, without running the policy or reaching its server."""
    parse(name).check()


def policy_digest(name: str) -> str:
    """Changes with the policy's source file, options, files named in them, or its server's weights."""
    identity = json.dumps(parse(name).identity(), sort_keys=True, default=repr)
    return hashlib.sha256(identity.encode()).hexdigest()[:16]
