"""The STS3215's memory table, from Feetech's documentation and LeRobot's driver."""

import numbers
from enum import Enum

from simreal_ros.arm.backend import AlarmKind
from simreal_ros.errors import InputError

MODEL_STS3215 = 777
MEMORY_SIZE = 87
FIRST_RAM_ADDRESS = 40
BAUD_RATES = (1_000_000, 500_000, 250_000, 128_000, 115_200, 76_800, 57_600, 38_400)
"""By the value of ``Register.BAUD``."""

MULTI_TURN_BIT = 0x10
"""Of ``Register.PHASE``: positions count on past 4095."""
SPEED_IN_TICKS_BIT = 0x04
"""Of ``Register.PHASE``: speeds are in ticks a second, not in fifties."""
ZERO_IS_TOP_SPEED_BIT = 0x08
"""Of ``Register.PHASE``: a goal velocity of 0 means no limit, not standing still."""


class Register(Enum):
    """Address, size in bytes, and the bit that holds the sign (0 for none). Words are little-endian."""

    FIRMWARE_MAJOR = 0, 1
    FIRMWARE_MINOR = 1, 1
    MODEL = 3, 2
    ID = 5, 1
    BAUD = 6, 1
    RETURN_DELAY = 7, 1
    RESPONSE_LEVEL = 8, 1
    MIN_POSITION = 9, 2
    MAX_POSITION = 11, 2
    MAX_TEMPERATURE = 13, 1
    MAX_VOLTAGE = 14, 1
    MIN_VOLTAGE = 15, 1
    MAX_TORQUE = 16, 2
    PHASE = 18, 1
    PROTECTION_MASK = 19, 1
    LED_MASK = 20, 1
    P_GAIN = 21, 1
    D_GAIN = 22, 1
    I_GAIN = 23, 1
    STARTUP_FORCE = 24, 1
    CW_DEAD_ZONE = 26, 1
    CCW_DEAD_ZONE = 27, 1
    PROTECTION_CURRENT = 28, 2
    RESOLUTION = 30, 1
    HOMING_OFFSET = 31, 2, 11
    MODE = 33, 1
    PROTECTIVE_TORQUE = 34, 1
    OVERLOAD_TIME = 35, 1
    OVERLOAD_TORQUE = 36, 1
    SPEED_P_GAIN = 37, 1
    OVERCURRENT_TIME = 38, 1
    SPEED_I_GAIN = 39, 1
    TORQUE_ENABLE = 40, 1
    ACCELERATION = 41, 1
    GOAL_POSITION = 42, 2, 15
    GOAL_TIME = 44, 2, 10
    GOAL_VELOCITY = 46, 2, 15
    TORQUE_LIMIT = 48, 2
    LOCK = 55, 1
    POSITION = 56, 2, 15
    VELOCITY = 58, 2, 15
    LOAD = 60, 2, 10
    VOLTAGE = 62, 1
    TEMPERATURE = 63, 1
    DEFERRED_WRITE = 64, 1
    STATUS = 65, 1
    MOVING = 66, 1
    CURRENT = 69, 2, 15
    MAX_ACCELERATION = 85, 1

    def __init__(self, address: int, size: int, sign_bit: int = 0) -> None:
        self.address = address
        self.size = size
        self.sign = 1 << sign_bit if sign_bit else 0
        self.largest = self.sign - 1 if sign_bit else 256**size - 1

    def encode(self, value: int) -> bytes:
        """Signed registers hold a sign and a magnitude: two's complement -5 would mean -32763."""
        least = -self.largest if self.sign else 0
        if not isinstance(value, numbers.Integral) or not least <= value <= self.largest:
            raise InputError(
                f"The register {self.name.lower()} holds whole numbers from {least} to {self.largest}, "
                f"not {value!r}."
            )
        return int(value if value >= 0 else self.sign - value).to_bytes(self.size, "little")

    def decode(self, memory: bytes | bytearray, start: int = 0) -> int:
        """This register's value in a block that was read from the address ``start``."""
        at = self.address - start
        word = memory[at] if self.size == 1 else memory[at] | memory[at + 1] << 8
        return -(word & self.largest) if word & self.sign else word


def alarm_kinds(error: int) -> list[AlarmKind]:
    """The alarms in a reply's error byte. They are not refusals: the data is valid, and writes apply."""
    return [kind for bit, kind in enumerate(AlarmKind) if error >> bit & 1]
