"""LeRobot's servo settings, and writing them with as few EEPROM writes as possible."""

import contextlib
import statistics
from collections.abc import Mapping, Sequence

from simreal_ros.arm.settings import ServoSettings
from simreal_ros.errors import ArmLostError, BusError
from simreal_ros.servo.bus import Bus, NotStoredError
from simreal_ros.servo.checks import Servos, listed
from simreal_ros.servo.inventory import Servo
from simreal_ros.servo.registers import FIRST_RAM_ADDRESS, MULTI_TURN_BIT, Register

Values = dict[Register, int]

LEROBOT = ServoSettings()

_OPTIONAL = (Register.RETURN_DELAY, Register.MAX_ACCELERATION, Register.ACCELERATION)
"""LeRobot writes these, but by Feetech's tables some firmware ignores or caps them."""


def common_values(servo: Servo) -> Values:
    """The register values that both a leader and a follower need."""
    return {
        Register.RETURN_DELAY: 0,
        Register.PHASE: servo[Register.PHASE] & ~MULTI_TURN_BIT,
        Register.MODE: 0,
    }


def follower_values(name: str, servo: Servo) -> Values:
    values = common_values(servo) | {
        Register.P_GAIN: LEROBOT.p_gain,
        Register.I_GAIN: LEROBOT.i_gain,
        Register.D_GAIN: LEROBOT.d_gain,
        Register.MAX_ACCELERATION: LEROBOT.acceleration,
        Register.ACCELERATION: LEROBOT.acceleration,
        Register.TORQUE_LIMIT: servo[Register.MAX_TORQUE],
    }
    if name == "gripper":
        values |= {
            Register.MAX_TORQUE: LEROBOT.gripper_torque_limit,
            # The working limit is loaded from the stored one only at power-up.
            Register.TORQUE_LIMIT: LEROBOT.gripper_torque_limit,
            Register.PROTECTION_CURRENT: LEROBOT.gripper_protection_current,
            Register.OVERLOAD_TORQUE: LEROBOT.gripper_overload_torque,
        }
    return values


def store(bus: Bus, servo: Servo, values: Mapping[Register, int]) -> Servo:
    """Write the values that differ, and return the servo as it then is.

    EEPROM is unlocked only on a limp servo, as LeRobot does. On one that is holding, the values last until
    the power goes, and are stored at the next start.
    """
    changes = {each: value for each, value in values.items() if each in servo and servo[each] != value}
    memory = bytearray(servo.memory)
    unlock = not servo.holding and any(register.address < FIRST_RAM_ADDRESS for register in changes)
    try:
        if unlock:
            bus.write(servo.id, Register.LOCK, 0)
        for register, value in changes.items():
            held = value
            try:
                bus.write(servo.id, register, value)
            except NotStoredError as error:
                if register not in _OPTIONAL:
                    raise
                held = error.found
            memory[register.address : register.address + register.size] = register.encode(held)
    finally:
        if unlock:
            with contextlib.suppress(BusError):
                bus.write(servo.id, Register.LOCK, 1)
    return Servo(servo.id, bytes(memory))


def store_common(bus: Bus, servos: Servos) -> dict[str, Servo]:
    return {name: store(bus, servo, common_values(servo)) for name, servo in servos.items()}


def release(bus: Bus, ids: Sequence[int]) -> list[int]:
    """Switch torque off, all at once and then each in turn. Returns the IDs that did not confirm it."""
    bus.sync_write(Register.TORQUE_ENABLE, dict.fromkeys(ids, 0))
    unconfirmed = []
    for servo_id in ids:
        try:
            if bus.read(servo_id, Register.TORQUE_ENABLE):
                bus.write(servo_id, Register.TORQUE_ENABLE, 0)
        except ArmLostError:
            raise
        except BusError:
            unconfirmed.append(servo_id)
    return unconfirmed


def release_or_raise(bus: Bus, ids: Sequence[int]) -> None:
    if holding := release(bus, ids):
        raise BusError(f"Servo {listed(holding)} may still be holding. Try again.")


def settings_of(servos: Servos) -> ServoSettings:
    """The settings in force. The gains are shoulder_lift's, which carries the most."""
    lift, gripper = servos["shoulder_lift"], servos["gripper"]
    return ServoSettings(
        p_gain=lift[Register.P_GAIN],
        i_gain=lift[Register.I_GAIN],
        d_gain=lift[Register.D_GAIN],
        acceleration=min(lift[each] for each in _OPTIONAL[1:] if each in lift),
        gripper_torque_limit=gripper[Register.TORQUE_LIMIT],
        gripper_protection_current=gripper[Register.PROTECTION_CURRENT],
        gripper_overload_torque=gripper[Register.OVERLOAD_TORQUE],
        supply_voltage=round(statistics.median(servo.volts for servo in servos.values()), 1),
    )
