"""What the MuJoCo twin and the servo bus have in common."""

from dataclasses import dataclass
from typing import Protocol

from simreal_ros.arm.joints import JointVector
from simreal_ros.arm.settings import ServoSettings


@dataclass(slots=True)
class ArmState:
    """One fresh sample of all joints."""

    position: JointVector
    """Radians, on encoder ticks."""
    velocity: JointVector
    """Radians a second."""
    load: JointVector
    """Motor duty in -1..1, positive where it drives the angle up."""
    temperature: JointVector | None = None
    """Degrees Celsius; None where there is no such sensor."""
    voltage: JointVector | None = None
    alarms: tuple[str, ...] = ()
    """Such as ``"gripper: overload"``."""


class Backend(Protocol):
    """An arm that takes position goals."""

    @property
    def settings(self) -> ServoSettings: ...

    @property
    def torque_on(self) -> bool:
        """Whether the arm is holding. True from the start for one that already was."""

    def read(self) -> ArmState:
        """Sample all joints, or raise BusError rather than return a stale value.

        Raises ArmLostError while the port or the power is gone. Each later call tries to reconnect,
        without blocking for long, and succeeds only on the same arm.
        """

    def write(self, goal_rad: JointVector) -> None:
        """Send goals. Call it only while torque is on: a goal switches a real servo's torque on."""

    def set_torque(self, on: bool) -> None:
        """Switching on first makes the present position the goal, so the arm does not move."""

    def diagnostics(self) -> dict[str, float | int | str]:
        """Counters and latencies, for the ``diagnostics`` topic."""

    def close(self) -> None:
        """Let go of the device, and leave torque as it is."""
