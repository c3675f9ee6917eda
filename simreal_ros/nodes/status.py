"""The JSON on ``follower/status``: latched, and sent again on each change."""

from typing import Any

import pydantic

from simreal_ros.arm.calibration import Calibration
from simreal_ros.arm.cameras import CameraConfig
from simreal_ros.arm.fault import Fault
from simreal_ros.arm.geometry import Geometry
from simreal_ros.arm.mode import Mode
from simreal_ros.arm.profile import ArmProfile
from simreal_ros.arm.settings import ServoSettings


class Status(pydantic.BaseModel):
    mode: Mode
    reason: str
    fault: Fault | None = None
    """What stopped the arm, until it is enabled again."""
    torque: bool
    backend: str
    """``mujoco``, ``real`` or ``emulated``."""
    calibration: dict[str, Any]
    trim: list[float]
    """Radians by which each joint's zero, and so its limits, lie off the calibration's."""
    profile: ArmProfile
    geometry: Geometry
    settings: ServoSettings
    rate: float | None
    """Control cycles a second; None in lockstep."""
    twin: str | None = None
    """The twin's digest."""
    port: str | None = None
    cameras: tuple[CameraConfig, ...] = ()
    """Those that were started with the backend, without their sources."""

    @property
    def lockstep(self) -> bool:
        return self.rate is None

    def arm_calibration(self) -> Calibration:
        return Calibration.from_dict(self.calibration, source="follower/status")

    def metadata(self) -> dict[str, Any]:
        """The part that a recording carries."""
        return self.model_dump(include={"backend", "calibration", "settings", "twin", "geometry"})
