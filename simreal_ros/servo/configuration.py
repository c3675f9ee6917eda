"""The settings that LeRobot gives an arm, and writing them with the least wear."""

import contextlib
import statistics
from collections.abc import Mapping

from simreal_ros.arm.settings import ServoSettings
from simreal_ros.errors import BusError
from simreal_ros.servo.bus import Bus
from simreal_ros.servo.checks import Servos
from simreal_ros.servo.inventory import Servo
from simreal_ros.servo.registers import FIRST_RAM_ADDRESS, MULTI_TURN_BIT, Register

Values = dict[Register, int]

LEROBOT = ServoSettings()


def common_values(servo: Servo) -> Values:
    """What a leader needs too."""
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


def differing(servo: Servo, values: Mapping[Register, int]) -> Values:
    return {register: value for register, value in values.items() if servo[register] != value}


def store(bus: Bus, servo: Servo, values: Mapping[Register, int]) -> Servo:
    """Write the values that differ, and return the servo as it then is.

    EEPROM is unlocked only on a limp servo, as LeRobot does. On one that is holding, the values last until
    the power goes, and are stored at the next start.
    """
    changes = differing(servo, values)
    memory = bytearray(servo.memory)
    unlock = not servo.holding and any(register.address < FIRST_RAM_ADDRESS for register in changes)
    try:
        if unlock:
            bus.write(servo.id, Register.LOCK, 0)
        for register, value in changes.items():
            if register is Register.MAX_ACCELERATION:
                # LeRobot writes it, but Feetech's table calls it read-only.
                bus.write_once(servo.id, register, value)
            else:
                bus.write(servo.id, register, value)
            memory[register.address : register.address + register.size] = register.encode(value)
    finally:
        if unlock:
            with contextlib.suppress(BusError):
                bus.write(servo.id, Register.LOCK, 1)
    return Servo(servo.id, bytes(memory))


def settings_of(servos: Servos) -> ServoSettings:
    """The settings in force. The gains are shoulder_lift's, which carries the most."""
    lift, gripper = servos["shoulder_lift"], servos["gripper"]
    return ServoSettings(
        p_gain=lift[Register.P_GAIN],
        i_gain=lift[Register.I_GAIN],
        d_gain=lift[Register.D_GAIN],
        acceleration=lift[Register.ACCELERATION],
        gripper_torque_limit=gripper[Register.TORQUE_LIMIT],
        gripper_protection_current=gripper[Register.PROTECTION_CURRENT],
        gripper_overload_torque=gripper[Register.OVERLOAD_TORQUE],
        supply_voltage=round(statistics.median(servo.volts for servo in servos.values()), 1),
    )
