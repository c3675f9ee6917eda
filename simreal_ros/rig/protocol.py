"""A running arm as capture, teleoperation and trials drive it. ``nodes/`` implements this over ROS."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from simreal_ros.arm.calibration import Calibration
from simreal_ros.arm.cameras import CameraConfig
from simreal_ros.arm.fault import Fault
from simreal_ros.arm.joints import FloatArray, JointVector
from simreal_ros.arm.profile import ArmProfile
from simreal_ros.arm.settings import ServoSettings
from simreal_ros.policies.protocol import Observation, Policy, PolicySpec
from simreal_ros.rig.episode import EpisodeOutcome

if TYPE_CHECKING:
    from simreal_ros.tasks.task import Task


class Rig(Protocol):
    """Calls block until done, have deadlines, and raise SimrealError with the arm's own reason.

    ``position``, ``image``, ``object_pose`` and ``stop`` may be called from any thread.
    """

    @property
    def hardware_type(self) -> str:
        """``mujoco``, ``real`` or ``emulated``."""

    @property
    def calibration(self) -> Calibration: ...

    @property
    def settings(self) -> ServoSettings: ...

    @property
    def profile(self) -> ArmProfile: ...

    @property
    def fault(self) -> Fault | None:
        """What stopped the arm, until ``enable``. Only a person's answer may enable a real arm after one."""

    @property
    def cameras(self) -> Mapping[str, CameraConfig]:
        """By name, in the order given. ``on_wrist`` tells those on the hand from the fixed ones."""

    def position(self) -> JointVector:
        """The follower's latest position."""

    def leader_position(self) -> JointVector | None:
        """None when there is no leader, or it has gone silent."""

    def has_leader(self) -> bool: ...

    def await_camera(self, camera: str) -> bool:
        """Whether a camera delivers frames, once it has had time to start."""

    def check(self, spec: PolicySpec) -> None:
        """Refuse a policy that needs what this rig lacks, and warn of a slow camera. Nothing moves."""

    def image(self, camera: str) -> NDArray[np.uint8] | None:
        """The latest RGB frame of a camera, by name; None when there is none, or it is stale."""

    def object_pose(self) -> FloatArray | None:
        """As in ``Observation``; None unless the object was seen within the last second."""

    def temperature(self) -> float | None:
        """Of the hottest servo, in degrees Celsius."""

    def enable(self) -> None: ...

    def home(self) -> None: ...

    def move_to(self, pose: JointVector) -> None:
        """Move slowly to a pose, until there or stopped. One beyond the limits or the floor is refused."""

    def go_to_start(self, task: "Task | None") -> None:
        """Move slowly to the task's ``arm_start``, or home if it has none."""

    def rest(self) -> None:
        """Move slowly to the rest pose, then release torque."""

    def stop(self) -> None:
        """Freeze the arm until ``enable``."""

    def freeze(self) -> None:
        """Stop the arm and any recording on the way out. It never raises, and waits only briefly."""

    def place_object(self, seed: int) -> bool:
        """Put the task's object on a start, where the scene is virtual. False where a person must."""

    def run_policy(
        self,
        policy: Policy,
        *,
        seed: int = 0,
        task: "Task | None" = None,
        duration: float | None = None,
        instruction: str = "",
        until: Callable[[Observation], bool] | None = None,
    ) -> EpisodeOutcome:
        """Run one episode from where the arm is, as ``episode.run_episode`` does. The arm holds afterwards.

        ``until`` and the policy may use the rest of the rig.
        """

    def start_recording(self, metadata: Mapping[str, Any]) -> Path:
        """Open the next bag, and return its folder."""

    def stop_recording(self, metadata: Mapping[str, Any] | None = None) -> Path:
        """Close the bag, adding what is known only at the end, such as ``success``."""

    def discard_recording(self) -> None:
        """Drop the open bag or, with none open, the one last closed."""
