"""Loading, checking and identifying the policy that ``--policy`` names."""

import hashlib
import json
from typing import TYPE_CHECKING

from simreal_ros.arm.calibration import DEFAULT_CALIBRATION, Calibration
from simreal_ros.policies.interface import digest_files
from simreal_ros.policies.names import further_weights, parse
from simreal_ros.policies.protocol import Policy

if TYPE_CHECKING:
    from simreal_ros.tasks.task import Task


def load_policy(name: str, *, task: "Task | None" = None, calibration: Calibration | None = None) -> Policy:
    """Load a policy for an arm with this calibration. Close it with ``caller.close_policy``."""
    return parse(name).load(task, calibration or DEFAULT_CALIBRATION)


def check_policy_name(name: str) -> None:
    """Refuse a name that cannot work, without running the policy or reaching its server."""
    parse(name).check()


def policy_digest(name: str) -> str:
    """A digest of the policy's source file, its options, the files they name, or its server's weights.

    Weights that the first release did not look for follow a dash, so that its digests can still be checked.
    """
    source = parse(name)
    identity = json.dumps(source.identity(), sort_keys=True, default=repr)
    digest = hashlib.sha256(identity.encode()).hexdigest()[:16]
    return f"{digest}-{digest_files(further)}" if (further := further_weights(source)) else digest
