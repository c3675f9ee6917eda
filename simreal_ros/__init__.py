"""An evaluation stack for the SO-101 arm.

These names and ``simreal_ros.stats`` are the public API; see docs/api.md. Each is imported on first use, so
that writing a policy needs neither MuJoCo nor ROS.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

_HOMES = {
    "JOINTS": "arm.joints",
    "gripper_pose": "arm.kinematics",
    "solve_ik": "arm.kinematics",
    "Observation": "policies.protocol",
    "Policy": "policies.protocol",
    "PolicySpec": "policies.protocol",
    "Ending": "tasks.ending",
    "Task": "tasks.task",
    "Episode": "episodes.episode",
    "Source": "episodes.source",
    "load_source": "episodes.source",
    "Twin": "twin.file",
    "load_twin": "twin.file",
    "save_twin": "twin.file",
    "fit_twin": "sysid.fit",
    "replay": "sysid.replay",
    "InputError": "errors",
    "SimrealError": "errors",
}
__all__ = sorted(_HOMES)

if TYPE_CHECKING:
    from simreal_ros.arm.joints import JOINTS as JOINTS
    from simreal_ros.arm.kinematics import gripper_pose as gripper_pose
    from simreal_ros.arm.kinematics import solve_ik as solve_ik
    from simreal_ros.episodes.episode import Episode as Episode
    from simreal_ros.episodes.source import Source as Source
    from simreal_ros.episodes.source import load_source as load_source
    from simreal_ros.errors import InputError as InputError
    from simreal_ros.errors import SimrealError as SimrealError
    from simreal_ros.policies.protocol import Observation as Observation
    from simreal_ros.policies.protocol import Policy as Policy
    from simreal_ros.policies.protocol import PolicySpec as PolicySpec
    from simreal_ros.sysid.fit import fit_twin as fit_twin
    from simreal_ros.sysid.replay import replay as replay
    from simreal_ros.tasks.ending import Ending as Ending
    from simreal_ros.tasks.task import Task as Task
    from simreal_ros.twin.file import Twin as Twin
    from simreal_ros.twin.file import load_twin as load_twin
    from simreal_ros.twin.file import save_twin as save_twin


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
