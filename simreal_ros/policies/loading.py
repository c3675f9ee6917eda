"""Loading, checking and identifying the policy that ``--policy`` names."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from simreal_ros.arm.calibration import DEFAULT_CALIBRATION, Calibration
from simreal_ros.errors import InputError
from simreal_ros.policies.checkpoints.source import CheckpointSource, TrainingData
from simreal_ros.policies.external import ARM_ASIDE, Namespaces, NodeSource
from simreal_ros.policies.interface import digest_files
from simreal_ros.policies.names import further_weights, names_in_run, parse
from simreal_ros.policies.protocol import Policy

if TYPE_CHECKING:
    from simreal_ros.tasks.task import Task


def load_policy(
    name: str,
    *,
    task: "Task | None" = None,
    calibration: Calibration | None = None,
    trained_on: TrainingData | None = None,
    namespaces: Namespaces | None = None,
) -> Policy:
    """Load a policy for an arm with this calibration. Close it with ``caller.close_policy``."""
    source = parse(name, trained_on=trained_on)
    if isinstance(source, NodeSource):
        source = replace(source, namespaces=namespaces)
    return source.load(task, calibration or DEFAULT_CALIBRATION)


def check_policy_name(name: str, trained_on: TrainingData | None = None) -> None:
    """Refuse a name that cannot work, without running the policy or reaching its server."""
    parse(name, trained_on=trained_on).check()


def policy_digest(name: str, trained_on: TrainingData | None = None) -> str:
    """A digest of the policy's source file, its options, the files they name, or its weights.

    Weights that the first release did not look for follow a dash, so that its digests can still be checked.
    """
    source = parse(name, trained_on=trained_on)
    identity = json.dumps(source.identity(), sort_keys=True, default=repr)
    digest = hashlib.sha256(identity.encode()).hexdigest()[:16]
    return f"{digest}-{digest_files(further)}" if (further := further_weights(source)) else digest


def expand_runs(names: Iterable[str], folder: Path = Path()) -> list[str]:
    """Replace each training run's folder by those of its checkpoints that are not named as well."""
    names = list(names)
    steps = {name: names_in_run(name, folder) for name in names}
    return [each for name in names for each in steps[name] or [name] if not (steps[name] and each in names)]


def as_checkpoint(
    name: str, folder: Path = Path(), trained_on: TrainingData | None = None
) -> CheckpointSource | None:
    """None for any other policy, and for a bad name, which is refused where it is checked or loaded."""
    try:
        source = parse(name, folder, trained_on)
    except InputError:
        return None
    return source if isinstance(source, CheckpointSource) else None


def as_node(name: str, folder: Path = Path()) -> NodeSource | None:
    """Likewise, for a ROS node."""
    try:
        source = parse(name, folder)
    except InputError:
        return None
    return source if isinstance(source, NodeSource) else None


def arm_namespace(given: str, names: Iterable[str], folder: Path = Path()) -> str:
    """Where an arm's graph runs with these policies. It leaves ``given`` to a node that the user starts."""
    is_displaced = any(node and node.displaces_arm for node in (as_node(name, folder) for name in names))
    return f"{given.rstrip('/')}/{ARM_ASIDE}" if is_displaced else given


def ask_for_nodes(names: Iterable[str], folder: Path = Path(), namespaces: Namespaces | None = None) -> None:
    """Tell the user which nodes to start, and where."""
    for node in filter(None, (as_node(name, folder) for name in names)):
        replace(node, namespaces=namespaces).ask_for_node()
