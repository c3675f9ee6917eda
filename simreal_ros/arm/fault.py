"""Why an arm stopped obeying, or why its episode cannot count."""

import enum
from dataclasses import dataclass


class Cause(enum.Enum):
    STOP = "stop"
    """Someone called ``stop``, or switched torque off."""
    OVERLOAD = "overload"
    """The goals that the arm was following stalled or overloaded a joint."""
    BLOCKED = "blocked"
    """A joint met something, and no sender's goal was to blame."""
    ALARM = "alarm"
    HEAT = "heat"
    LOST = "lost"
    """The port or the power."""
    # The driver knows nothing of the rest. Whoever runs the episode finds them, and stops the arm.
    CAMERA = "camera"
    SECOND_SENDER = "second_sender"
    OPERATOR_LOST = "operator_lost"


@dataclass(frozen=True)
class Fault:
    cause: Cause
    reason: str
    number: int = 0
    """Counts the driver's faults from 1, so that a person's answer to one does not cover the next."""

    @property
    def of_rig(self) -> bool:
        """Whether it is neither the policy's doing nor a person's wish."""
        return self.cause not in (Cause.STOP, Cause.OVERLOAD)

    def __str__(self) -> str:
        return self.reason
