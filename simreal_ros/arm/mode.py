"""The controller's states. Kept apart, so that reading a status does not load the kinematics."""

import enum


class Mode(enum.Enum):
    OFF = "off"
    """Goals are ignored. The arm is limp, unless it was found holding."""
    ACTIVE = "active"
    HOMING = "homing"
    RESTING = "resting"
    STOPPED = "stopped"
    LOST = "lost"
