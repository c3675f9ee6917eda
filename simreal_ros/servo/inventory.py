"""Which servos answer on a bus, and what each holds in its memory. Nothing here writes."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median_low

from simreal_ros.arm.joints import JOINTS
from simreal_ros.arm.protection import WARM_C
from simreal_ros.servo.bus import Bus, NoReplyError
from simreal_ros.servo.feedback import TEMPERATURE_READS
from simreal_ros.servo.registers import Register

DEFAULT_IDS = (1, 2, 3, 4, 5, 6)
ROLL_CALL_SECONDS = 1.5
"""Long enough for servos that have just got power, and for an adapter that restarts when opened."""

# Short blocks, since no source gives the size of the firmware's buffer.
_BLOCKS = ((0, 20), (20, 20), (40, 16), (56, 15))


@dataclass(frozen=True)
class Servo:
    """One servo's memory, as it was read."""

    id: int
    memory: bytes

    def __getitem__(self, register: Register) -> int:
        return register.decode(self.memory)

    def __contains__(self, register: Register) -> bool:
        return register.address < len(self.memory)

    @property
    def firmware(self) -> str:
        return f"{self[Register.FIRMWARE_MAJOR]}.{self[Register.FIRMWARE_MINOR]}"

    @property
    def volts(self) -> float:
        return self[Register.VOLTAGE] / 10

    @property
    def holding(self) -> bool:
        return self[Register.TORQUE_ENABLE] == 1


@dataclass
class RollCall:
    present: list[int] = field(default_factory=list)
    garbled: list[int] = field(default_factory=list)
    """IDs that drew bytes, but never a valid reply."""
    silent: list[int] = field(default_factory=list)


def roll_call(bus: Bus, ids: Sequence[int], seconds: float = ROLL_CALL_SECONDS) -> RollCall:
    """Ask each servo by itself, until all have answered or the time is up.

    It reads rather than pings: a ping's echo is, byte for byte, the reply of a servo with a voltage alarm.
    """
    present: set[int] = set()
    garbled: set[int] = set()
    deadline = time.monotonic() + seconds
    while True:
        for servo_id in sorted(set(ids) - present):
            try:
                bus.read_once(servo_id, 0, Register.ID.address + 1)
                present.add(servo_id)
            except NoReplyError as error:
                if error.garbled:
                    garbled.add(servo_id)
        if len(present) == len(ids) or time.monotonic() > deadline:
            return RollCall(
                present=[each for each in ids if each in present],
                garbled=[each for each in ids if each in garbled - present],
                silent=[each for each in ids if each not in garbled | present],
            )


def read_present(bus: Bus, ids: Sequence[int], roll: RollCall) -> dict[str, Servo]:
    """By joint name. ``ids`` are in the order of the joints."""
    return {name: read_servo(bus, id_) for name, id_ in zip(JOINTS, ids, strict=True) if id_ in roll.present}


def read_servo(bus: Bus, servo_id: int) -> Servo:
    memory = bytearray(Register.MAX_ACCELERATION.address)
    for address, count in _BLOCKS:
        memory[address : address + count] = bus.read_block(servo_id, address, count)
    heat = Register.TEMPERATURE
    if memory[heat.address] >= WARM_C:
        memory[heat.address] = median_low(bus.read(servo_id, heat) for _ in range(TEMPERATURE_READS))
    # Older memory tables end before this one.
    with contextlib.suppress(NoReplyError):
        memory += bus.read_block(servo_id, len(memory), 1, attempts=3)
    return Servo(servo_id, bytes(memory))
