"""The half-duplex line: which servos hear a request, what they answer, and what noise does to it."""

import functools
import itertools
import operator
import random
from collections.abc import Iterable, Sequence

from simreal_ros.emulator.faults import Fault
from simreal_ros.emulator.firmware import VirtualServo
from simreal_ros.servo import packets
from simreal_ros.servo.packets import BROADCAST, Instruction, Packet
from simreal_ros.servo.registers import Register

EEPROM_SECONDS = 0.004
"""How long a servo takes to store a value before it acknowledges. A guess."""


def answer(request: Packet, servos: Sequence[VirtualServo]) -> tuple[list[bytes], float]:
    """The replies in the order that they go out, and how long the first takes."""
    _, code, data = request
    if code == Instruction.SYNC_READ and request.id == BROADCAST and len(data) > 2:
        slots = [
            [_reply(servo, servo.read(data[0], data[1])) for servo in servos if servo.id == servo_id]
            for servo_id in data[2:]
        ]
        return [_collide(slot) for slot in slots if slot], 0.0
    if code == Instruction.SYNC_WRITE and request.id == BROADCAST and len(data) > 2:
        _sync_write(data, servos)
        return [], 0.0
    addressed = [servo for servo in servos if request.id in (servo.id, BROADCAST)]
    stored = sum(servo.eeprom_writes for servo in addressed)
    replies = [reply for servo in addressed if (reply := _obey(servo, request))]
    if not replies or (request.id == BROADCAST and code != Instruction.PING):
        return [], 0.0
    wrote_eeprom = sum(servo.eeprom_writes for servo in addressed) > stored
    return [_collide(replies)], EEPROM_SECONDS if wrote_eeprom else 0.0


def _obey(servo: VirtualServo, request: Packet) -> bytes | None:
    _, code, data = request
    if code == Instruction.PING:
        return _reply(servo, b"")
    if code == Instruction.READ and len(data) == 2:
        return _reply(servo, servo.read(*data))
    if code == Instruction.WRITE and len(data) > 1:
        servo.write(data[0], data[1:])
    elif code == Instruction.DEFERRED_WRITE and len(data) > 1:
        servo.defer(data[0], data[1:])
    elif code == Instruction.ACTION:
        servo.act()
    else:
        return None
    return packets.encode(request.id, servo.alarms) if servo[Register.RESPONSE_LEVEL] else None


def _sync_write(data: bytes, servos: Sequence[VirtualServo]) -> None:
    address, size = data[0], data[1] + 1
    values = {data[at]: data[at + 1 : at + size] for at in range(2, len(data) - size + 1, size)}
    for servo in servos:
        if values.get(servo.id):
            servo.write(address, values[servo.id])


def _reply(servo: VirtualServo, data: bytes | bytearray) -> bytes:
    return packets.encode(servo.id, servo.alarms, data)


def _collide(replies: Sequence[bytes]) -> bytes:
    """Servos that talk at once start a little apart, and a low bit from any of them wins."""
    if len(replies) == 1:
        return replies[0]
    skewed = [b"\xff" * order + reply for order, reply in enumerate(replies)]
    return bytes(
        functools.reduce(operator.and_, bits) for bits in itertools.zip_longest(*skewed, fillvalue=0xFF)
    )


def disturb(
    replies: list[bytes], faults: Iterable[Fault], rng: random.Random
) -> tuple[bytes, float, list[str]]:
    """The bytes that reach the host, how late they are, and the faults that struck."""
    struck = [fault for fault in faults if "rate" in fault.options and rng.random() < fault.options["rate"]]
    stream, delay = bytearray().join(replies), 0.0
    for fault in struck:
        if fault.name == "late":
            delay += fault.options["delay"]
        elif stream and fault.name == "corrupt":
            stream[rng.randrange(len(stream))] ^= rng.randrange(1, 256)
        elif stream:
            size = rng.choice([len(stream), min(len(replies[0]), len(stream)), 1])
            start = size * rng.randrange(len(stream) // size)
            del stream[start : start + size]
    return bytes(stream), delay, [fault.name for fault in struck]
