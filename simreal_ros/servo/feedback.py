"""Turning the replies to a sync read into an ArmState, and refusing positions that cannot be true."""

import functools
import struct
import time

import numpy as np

from simreal_ros.arm.backend import ArmState
from simreal_ros.arm.calibration import Calibration
from simreal_ros.arm.joints import JOINTS, TICKS_PER_TURN, JointVector
from simreal_ros.errors import BusError
from simreal_ros.servo.registers import Register, alarm_names

END = Register.TEMPERATURE.address + 1
"""Feedback runs from ``Register.POSITION`` to just before this address."""

_HALF_TURN = TICKS_PER_TURN // 2
_JUMP_TICKS, _FASTEST_TICKS = 200, 20_000
"""A joint moves less than the first, plus the second for each second: six times a servo's top speed."""


@functools.cache
def _layout(address: int, size: int) -> struct.Struct:
    """Of one reply: alarms, position, velocity, load, voltage, temperature."""
    return struct.Struct(f"<4xB{Register.POSITION.address - address}x3H2B{size - 5 - END + address}x")


def _signed_table(register: Register) -> JointVector:
    words = np.arange(1 << 16)
    return np.where(words & register.sign, -1.0, 1.0) * (words & register.largest)


class Feedback:
    """Follows each joint across the encoder's seam, so that 4095 to 0 is one tick and never a full turn."""

    def __init__(self, calibration: Calibration, trim: JointVector) -> None:
        self.ticks: list[int] = []
        """The last positions. One that has crossed the seam lies outside 0 to 4095."""
        self.errors = [0] * len(JOINTS)
        self.wrapped: list[int] = []
        self.jumps = 0
        self._time = 0.0
        self._doubted: list[int] | None = None
        zero = calibration.to_radians(np.zeros(len(JOINTS)))
        step = calibration.to_radians(np.ones(len(JOINTS))) - zero
        self._to_radians = calibration.to_radians
        self._trim = trim
        # The load's sign bit is set while the motor drives the ticks up.
        self._scale = np.array([step, -np.sign(step) / 1000, np.full_like(step, 0.1), np.ones_like(step)])
        self._velocity, self._load = _signed_table(Register.VELOCITY), _signed_table(Register.LOAD)

    def restart(self) -> None:
        self.ticks, self._doubted = [], None

    def decode(self, replies: bytes, address: int) -> ArmState:
        rows = _layout(address, len(replies) // len(JOINTS)).iter_unpack(replies)
        errors, positions, velocities, loads, volts, degrees = zip(*rows, strict=True)
        self._follow([-(word & 0x7FFF) if word & 0x8000 else word for word in positions])
        self.errors = list(errors)
        values = np.array([self._velocity.take(velocities), self._load.take(loads), volts, degrees])
        velocity, load, voltage, temperature = values * self._scale
        alarms = self._alarms() if self.wrapped or any(errors) else ()
        return ArmState(
            self._to_radians(self.ticks) + self._trim, velocity, load, temperature, voltage, alarms
        )

    def _follow(self, readings: list[int]) -> None:
        now = time.monotonic()
        if not self.ticks:
            self.ticks = [reading % TICKS_PER_TURN for reading in readings]
        ticks = [
            last + (reading - last + _HALF_TURN) % TICKS_PER_TURN - _HALF_TURN
            for reading, last in zip(readings, self.ticks, strict=True)
        ]
        reach = _JUMP_TICKS + _FASTEST_TICKS * (now - self._time)
        # Two damaged bytes can cancel in the checksum. A real jump is still there at the next read.
        if _distance(ticks, self.ticks) > reach and (
            not self._doubted or _distance(ticks, self._doubted) > reach
        ):
            self._doubted = ticks
            self.jumps += 1
            raise BusError("A position jumped further than a joint can move, so the cycle was dropped.")
        self.ticks, self._time, self._doubted = ticks, now, None
        self.wrapped = [joint for joint, tick in enumerate(ticks) if not 0 <= tick < TICKS_PER_TURN]

    def _alarms(self) -> tuple[str, ...]:
        raised = [
            f"{n}: {alarm}"
            for n, bits in zip(JOINTS, self.errors, strict=True)
            for alarm in alarm_names(bits)
        ]
        return (*raised, *(f"{JOINTS[joint]}: wrapped past the encoder's seam" for joint in self.wrapped))


def _distance(these: list[int], those: list[int]) -> int:
    return max([abs(this - that) for this, that in zip(these, those, strict=True)])
