"""What a policy is. It sees the same observations from every backend, and cannot tell them apart."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simreal_ros.arm.joints import FloatArray, JointVector


@dataclass(frozen=True, kw_only=True, eq=False)
class Observation:
    time: float
    """Seconds since the episode's first observation."""
    position: JointVector
    """Radians, in the order of ``JOINTS``."""
    images: Mapping[str, NDArray[np.uint8]] = field(default_factory=dict)
    """RGB, height by width by 3, for each camera in the policy's spec: ``top`` and ``wrist``."""
    object_pose: FloatArray | None = None
    """x, y, z in metres in the base frame, then the quaternion w, x, y, z. None while it is not seen."""
    instruction: str = ""


@dataclass(frozen=True, kw_only=True)
class PolicySpec:
    """What a policy needs of the rig. A policy may carry one as its ``spec`` attribute."""

    rate: float = 30.0
    """Actions a second."""
    cameras: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """Width and height, by camera."""
    needs_object_pose: bool = False
    family: str = ""
    """Policies of one family, such as ``act``, share a validation of the twin."""
    repeatable: bool = True
    """Whether the same seed and observations give the same actions."""


@runtime_checkable
class Policy(Protocol):
    def reset(self, seed: int) -> None:
        """Forget the last episode, and seed any randomness."""

    def act(self, observation: Observation) -> ArrayLike:
        """Position goals in radians: shape (6,), or (steps, 6) for a chunk at the policy's rate."""
