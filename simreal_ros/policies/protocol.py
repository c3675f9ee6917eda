"""What a policy is. It sees the same observations from every backend, and cannot tell them apart."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simreal_ros.arm.cameras import camera_name
from simreal_ros.arm.joints import FloatArray, JointVector
from simreal_ros.errors import InputError

MIN_RATE, MAX_RATE = 0.1, 1000.0


@dataclass(frozen=True, kw_only=True, eq=False)
class Observation:
    time: float
    """Seconds since the episode's first observation."""
    position: JointVector
    """Radians, in the order of ``JOINTS``."""
    images: Mapping[str, NDArray[np.uint8]] = field(default_factory=dict)
    """RGB, height by width by 3, for each camera in the policy's spec."""
    object_pose: FloatArray | None = None
    """x, y, z in metres in the base frame, then the quaternion w, x, y, z. None while it is not seen."""
    instruction: str = ""
    earlier: tuple["Observation", ...] = ()
    """The ticks just before this one, oldest first, for a policy whose spec asks for a history."""


@dataclass(frozen=True, kw_only=True)
class PolicySpec:
    """What a policy needs of the rig. A policy may carry one as its ``spec`` attribute."""

    rate: float = 30.0
    """Actions a second."""
    cameras: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """Width and height, by the rig's name for each camera."""
    resizes_images: bool = False
    """Whether it fits frames of any size and shape itself. If not, frames are scaled to ``cameras``."""
    history: int = 1
    """How many consecutive observations a call reads. An episode's first calls get fewer."""
    needs_object_pose: bool = False
    family: str = ""
    """Policies of one family, such as ``act``, share a validation of the twin."""
    repeatable: bool = True
    """Whether the same seed and observations give the same actions."""
    real_time: bool = False
    """Whether it keeps time by the wall clock, so that a simulation must not run faster than that."""

    def __post_init__(self) -> None:
        if not isinstance(self.rate, int | float | np.number) or not MIN_RATE <= self.rate <= MAX_RATE:
            raise InputError(f"A policy's rate is {MIN_RATE:g} to {MAX_RATE:g} Hz, not {self.rate!r}.")
        if not isinstance(self.history, int) or self.history < 1:
            raise InputError(f"A policy's history is a whole number from 1, not {self.history!r}.")
        if not isinstance(self.cameras, Mapping) or not all(map(_is_size, self.cameras.values())):
            raise InputError(f"A policy's cameras are like {{'top': (640, 480)}}, not {self.cameras!r}.")
        for camera in self.cameras:
            if camera != (name := camera_name(str(camera))):
                raise InputError(
                    f"The rig's name for the camera {camera!r} is {name!r}. Use that in the spec."
                )


def _is_size(size: object) -> bool:
    sides = size if isinstance(size, tuple | list) else ()
    return len(sides) == 2 and all(isinstance(side, int | np.integer) and side > 0 for side in sides)


@runtime_checkable
class Policy(Protocol):
    def reset(self, seed: int) -> None:
        """Forget the last episode, and seed any randomness."""

    def act(self, observation: Observation) -> ArrayLike:
        """Position goals in radians: shape (6,), or (steps, 6) for a chunk at the policy's rate."""


def spec_of(policy: Policy) -> PolicySpec:
    """The policy's own spec, or the default one: 30 Hz, on joint positions alone."""
    spec = getattr(policy, "spec", None) or PolicySpec()
    if not isinstance(spec, PolicySpec):
        raise InputError(
            f"{type(policy).__name__}.spec is a {type(spec).__name__}. Make it a simreal_ros.PolicySpec."
        )
    return spec
