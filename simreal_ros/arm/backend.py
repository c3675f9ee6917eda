"""The interface that the MuJoCo twin and the servo driver both implement."""

import enum
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from simreal_ros.arm.joints import JointVector
from simreal_ros.arm.settings import ServoSettings


class AlarmKind(enum.Enum):
    """Bits 0 to 7 of a servo's error byte, in order, and one fault that the driver detects."""

    VOLTAGE = "voltage"
    ENCODER = "encoder"
    TEMPERATURE = "temperature"
    CURRENT = "current"
    BIT_4 = "alarm bit 4"
    OVERLOAD = "overload"
    BIT_6 = "alarm bit 6"
    BIT_7 = "alarm bit 7"
    WRAPPED = "wrapped past the encoder's seam"

    @property
    def bit(self) -> int:
        return 1 << list(AlarmKind).index(self)


class Alarm(NamedTuple):
    joint: str
    kind: AlarmKind

    def __str__(self) -> str:
        return f"{self.joint}: {self.kind.value}"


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
    alarms: tuple[Alarm, ...] = ()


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
        """Release the device, and leave torque as it is."""
