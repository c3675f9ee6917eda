"""The servo settings that shape an arm's motion. Recordings and twins carry them."""

from simreal_ros import files

VOLTAGE_TOLERANCE = 0.12
"""As a share of the voltage: more than a supply sags under load, less than the step from 5 V to 6 V."""


class ServoSettings(files.Document):
    """Register values, LeRobot's by default, since policies are trained on an arm set up so."""

    p_gain: int = 16
    i_gain: int = 0
    d_gain: int = 32
    acceleration: int = 254
    gripper_torque_limit: int = 500
    gripper_protection_current: int = 250
    gripper_overload_torque: int = 25
    supply_voltage: float | None = None
    """Volts; None where it was not measured."""

    def differences(self, other: "ServoSettings") -> list[str]:
        """One phrase for each setting that would make the two arms move differently."""
        mine, theirs = self.model_dump(), other.model_dump()
        volts, other_volts = mine.pop("supply_voltage"), theirs.pop("supply_voltage")
        found = [
            f"{key} {value} against {theirs[key]}" for key, value in mine.items() if value != theirs[key]
        ]
        if volts and other_volts and abs(volts - other_volts) > VOLTAGE_TOLERANCE * max(volts, other_volts):
            found.append(f"supply_voltage {volts:.1f} V against {other_volts:.1f} V")
        return found
