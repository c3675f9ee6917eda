"""The states of an arm's controller, apart from it so that reading a status needs no kinematics."""

import enum


class Mode(enum.Enum):
    OFF = "off"
    """Goals are ignored. The arm is limp, unless it was found holding."""
    ACTIVE = "active"
    HOMING = "homing"
    RESTING = "resting"
    STOPPED = "stopped"
    LOST = "lost"
