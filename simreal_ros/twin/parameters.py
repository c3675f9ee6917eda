"""What describes one servo. ``dynamics`` has the law that these numbers enter."""

from typing import Any, NamedTuple

import pydantic

from simreal_ros import files


def _between(lowest: float, highest: float, unit: str) -> Any:
    return pydantic.Field(ge=lowest, le=highest, description=unit)


class Servo(files.Document):
    """One servo with its gearbox, seen from the output shaft, in SI units."""

    delay: float = _between(0, 0.25, "s")
    """From sending a goal until the servo acts on it."""
    max_velocity: float = _between(0.1, 1e4, "rad/s")
    max_acceleration: float = _between(1, 1e7, "rad/s²")
    """The firmware approaches each goal within these two limits."""
    offset: float = _between(-0.1, 0.1, "rad")
    """Added to each goal."""
    dead_band: float = _between(0, 0.05, "rad")
    kp: float = _between(0.1, 2000, "N·m/rad")
    kd: float = _between(0, 10, "N·m·s/rad")
    start_torque: float = _between(0, 2, "N·m")
    """Added in the direction of any error beyond the dead band."""
    max_torque: float = _between(0.1, 20, "N·m")
    """At stall and full duty."""
    damping: float = _between(0.01, 10, "N·m·s/rad")
    """Back-EMF and viscous friction."""
    friction: float = _between(0, 2, "N·m")
    motor_friction: float = _between(0, 0.8, "")
    """Dry friction for each N·m that the motor gives."""
    load_friction: float = _between(0, 0.8, "")
    """Dry friction for each N·m that the links' weight asks."""
    armature: float = _between(0.004, 0.5, "kg·m²")


class Range(NamedTuple):
    lowest: float
    highest: float
    unit: str


PARAMETERS = tuple(Servo.model_fields)
RANGES = {
    name: Range(field["minimum"], field["maximum"], field["description"])
    for name, field in Servo.model_json_schema()["properties"].items()
}
SCALES = frozenset({"max_velocity", "max_acceleration", "kp", "max_torque", "damping", "armature"})
"""Parameters that are fitted and perturbed by factors, and so stay positive."""
