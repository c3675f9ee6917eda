"""Turning the replies to a sync read into an ArmState, and refusing positions that cannot be true."""

import functools
import struct
from collections import deque
from collections.abc import Sequence

import numpy as np

from simreal_ros.arm.backend import Alarm, AlarmKind, ArmState
from simreal_ros.arm.calibration import Calibration
from simreal_ros.arm.joints import JOINTS, TICK_RAD, TICKS_PER_TURN, JointVector
from simreal_ros.errors import BusError
from simreal_ros.servo.registers import Register, alarm_kinds

START, END = Register.POSITION.address, Register.TEMPERATURE.address + 1
"""The addresses that hold the feedback."""
TEMPERATURE_READS = 5
"""A temperature is the median of this many reads: real servos now and then give 150 °C in a valid reply."""

_HALF_TURN = TICKS_PER_TURN // 2
_JUMP_TICKS, _FASTEST_TICKS = 200, 20_000
"""A plausible move is at most 200 ticks plus 20,000 a second: six times a servo's top speed."""


@functools.cache
def _layout(address: int, size: int) -> struct.Struct:
    """The layout of one reply: alarms, position, velocity, load, voltage, temperature."""
    return struct.Struct(f"<4xB{START - address}x3H2B{size - 5 - END + address}x")


class Feedback:
    """Follows each joint across the encoder's seam, so that 4095 to 0 is one tick and never a full turn.

    The arithmetic is on plain numbers: for six values, numpy's calls cost more than all else in a cycle.
    """

    def __init__(self, calibration: Calibration, trim: JointVector) -> None:
        self.ticks: list[int] = []
        """The last positions. One that has crossed the seam lies outside 0 to 4095."""
        self.wrapped: list[int] = []
        self.errors = 0
        """The alarm bits of all the servos together."""
        self.jumps = 0
        zero = calibration.to_ticks(np.zeros(len(JOINTS)))
        step = calibration.to_radians(zero + 1)
        self.scales = list(
            zip(zero.tolist(), np.copysign(TICK_RAD, step).tolist(), trim.tolist(), strict=True)
        )
        """For each joint, angle = (tick - zero) * step + trim."""
        self._time = 0.0
        self._unconfirmed: list[int] = []
        self._temperatures: deque[Sequence[float]] = deque(maxlen=TEMPERATURE_READS)

    def restart(self, temperatures: list[int]) -> None:
        self.ticks, self._unconfirmed = [], []
        self._temperatures.extend([temperatures] * TEMPERATURE_READS)

    def decode(self, replies: bytes, address: int, now: float) -> ArmState:
        rows = list(_layout(address, len(replies) // len(JOINTS)).iter_unpack(replies))
        lasts = self.ticks or [_HALF_TURN] * len(JOINTS)
        ticks: list[int] = []
        values: list[float] = []
        errors = furthest = 0
        for row, last, (zero, step, trim) in zip(rows, lasts, self.scales, strict=True):
            error, reading, speed, load, volts, degrees = row
            moved = ((0x8000 - reading if reading & 0x8000 else reading) - last + _HALF_TURN) % TICKS_PER_TURN
            moved -= _HALF_TURN
            ticks.append(last + moved)
            furthest = max(furthest, abs(moved))
            errors |= error
            # The load's sign bit is set while the motor drives the ticks up.
            duty = (load & 0x3FF) / (1000 if (load & 0x400 > 0) == (step > 0) else -1000)
            velocity = (0x8000 - speed if speed & 0x8000 else speed) * step
            values += ((last + moved - zero) * step + trim, velocity, duty, degrees, volts / 10)
        if furthest > _JUMP_TICKS and self.ticks:
            self._check_jump(ticks, furthest, now)
        self.ticks, self.errors, self._time, self._unconfirmed = ticks, errors, now, []
        if self.wrapped or min(ticks) < 0 or max(ticks) >= TICKS_PER_TURN:
            self.wrapped = [joint for joint, tick in enumerate(ticks) if not 0 <= tick < TICKS_PER_TURN]
        self._temperatures.append(latest := values[3::5])
        # A reading that fills most of the window is its median, as on nearly every cycle.
        if 2 * self._temperatures.count(latest) <= len(self._temperatures):
            values[3::5] = [sorted(each)[len(each) // 2] for each in zip(*self._temperatures, strict=True)]
        table = np.array(values)
        alarms = self._alarms([row[0] for row in rows]) if errors or self.wrapped else ()
        return ArmState(table[0::5], table[1::5], table[2::5], table[3::5], table[4::5], alarms)

    def _check_jump(self, ticks: list[int], furthest: int, now: float) -> None:
        """Reject a jump until the next read confirms it, since two bad bytes can cancel in the checksum."""
        reach = _JUMP_TICKS + _FASTEST_TICKS * (now - self._time)
        confirmed = self._unconfirmed and np.abs(np.subtract(ticks, self._unconfirmed)).max() <= reach
        if furthest > reach and not confirmed:
            self._unconfirmed = ticks
            self.jumps += 1
            raise BusError("A position jumped further than a joint can move, so the cycle was dropped.")

    def _alarms(self, errors: list[int]) -> tuple[Alarm, ...]:
        raised = [Alarm(JOINTS[i], kind) for i, bits in enumerate(errors) for kind in alarm_kinds(bits)]
        return (*raised, *(Alarm(JOINTS[joint], AlarmKind.WRAPPED) for joint in self.wrapped))
