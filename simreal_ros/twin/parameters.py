"""One servo's parameters, and the coordinates in which they are fitted. ``dynamics`` uses them."""

from typing import Any

import numpy as np
import pydantic

from simreal_ros import files
from simreal_ros.arm.joints import FloatArray, constant

TIMESTEP = 0.002


def _between(lowest: float, highest: float, unit: str) -> Any:
    return pydantic.Field(ge=lowest, le=highest, description=unit)


def _least_armature(kp: Any, kd: Any, damping: Any) -> Any:
    """Below this inertia, explicit steps of the servo law overshoot."""
    return (kp * TIMESTEP + kd + damping) * TIMESTEP


class ServoParameters(files.Document):
    """One servo with its gearbox, seen from the output shaft, in SI units."""

    delay: float = _between(0, 0.25, "s")
    """From sending a goal until the servo acts on it."""
    max_velocity: float = _between(0.1, 1e4, "rad/s")
    max_acceleration: float = _between(1, 1e7, "rad/s²")
    """The firmware approaches each goal within these two limits."""
    dead_band: float = _between(0, 0.05, "rad")
    kp: float = _between(0.5, 2000, "N·m/rad")
    kd: float = _between(0, 10, "N·m·s/rad")
    start_torque: float = _between(0, 2, "N·m")
    """Added in the direction of any error beyond the dead band."""
    max_torque: float = _between(0.1, 20, "N·m")
    """At stall and full duty."""
    damping: float = _between(0.01, 10, "N·m·s/rad")
    """Back-EMF and viscous friction."""
    friction: float = _between(0, 2, "N·m")
    stiction: float = _between(0, 2, "N·m")
    """Further dry friction, near standstill."""
    load_friction: float = _between(0, 0.8, "")
    """Further dry friction, for each N·m of gravity torque."""
    armature: float = _between(0.001, 0.5, "kg·m²")

    @pydantic.model_validator(mode="after")
    def _stable(self) -> "ServoParameters":
        least = _least_armature(self.kp, self.kd, self.damping)
        if self.armature < 0.99 * least:
            raise ValueError(f"with this kp, kd and damping, armature must be at least {least:.2g}")
        return self


PARAMETERS = tuple(ServoParameters.model_fields)
_SCHEMA = ServoParameters.model_json_schema()["properties"]
UNITS = {name: _SCHEMA[name]["description"] for name in PARAMETERS}
LOWEST = constant([_SCHEMA[name]["minimum"] for name in PARAMETERS])
HIGHEST = constant([_SCHEMA[name]["maximum"] for name in PARAMETERS])

_KP, _KD, _DAMPING, _ARMATURE = map(PARAMETERS.index, ("kp", "kd", "damping", "armature"))
PER_KP = np.isin(
    PARAMETERS, ["kd", "start_torque", "max_torque", "damping", "friction", "stiction", "armature"]
)
LOGARITHMIC = np.isin(
    PARAMETERS, ["max_velocity", "max_acceleration", "kp", "max_torque", "damping", "armature"]
)

# Standard deviations, in coordinates. The first is shared by an arm's servos, which have one model, supply,
# set of gains and host. The second is each servo's own.
_SPREADS = {
    "delay": (0.03, 0.005),
    "max_velocity": (0.4, 0.1),
    "max_acceleration": (0.7, 0.15),
    "dead_band": (0.002, 0.0005),
    "kp": (0.6, 0.25),
    "kd": (0.02, 0.005),
    "start_torque": (0.003, 0.001),
    "max_torque": (0.5, 0.1),
    "damping": (0.6, 0.15),
    "friction": (0.012, 0.006),
    "stiction": (0.004, 0.002),
    "load_friction": (0.15, 0.07),
    "armature": (0.8, 0.25),
}
ARM_SPREAD, SERVO_SPREAD = constant([_SPREADS[name] for name in PARAMETERS]).T


def to_coordinates(values: FloatArray) -> FloatArray:
    """Shape (parameters, servos) in and out. Torques are divided by kp, and scales become logarithms.

    Positions show a torque only relative to the links' weight and inertia. In these coordinates, the
    uncertainty of a lightly loaded joint lies along one axis: kp.
    """
    coordinates = np.array(values, dtype=float)
    coordinates[PER_KP] /= values[_KP]
    coordinates[LOGARITHMIC] = np.log(coordinates[LOGARITHMIC])
    return coordinates


def from_coordinates(coordinates: FloatArray) -> FloatArray:
    """The inverse of ``to_coordinates``, kept to valid servos."""
    values = np.array(coordinates, dtype=float)
    values[LOGARITHMIC] = np.exp(np.minimum(values[LOGARITHMIC], 20))
    values[PER_KP] *= values[_KP]
    values = np.clip(values, LOWEST[:, None], HIGHEST[:, None])
    least = _least_armature(values[_KP], values[_KD], values[_DAMPING])
    values[_ARMATURE] = np.maximum(values[_ARMATURE], least)
    return values


def deviations(values: FloatArray, covariance: FloatArray) -> FloatArray:
    """One servo's standard deviations in SI units, to first order, from its covariance in coordinates."""
    slopes = np.diag(np.where(LOGARITHMIC, values, np.where(PER_KP, values[_KP], 1.0)))
    slopes[PER_KP, _KP] = values[PER_KP]
    return np.sqrt(np.diag(slopes @ covariance @ slopes.T))
