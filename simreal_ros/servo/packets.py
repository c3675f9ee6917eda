"""Feetech's packets: ``FF FF id length code parameters checksum``."""

import functools
from enum import IntEnum
from typing import NamedTuple

HEADER = b"\xff\xff"
BROADCAST = 0xFE
OVERHEAD = 6
"""Bytes of a packet beside its parameters."""


class Instruction(IntEnum):
    PING = 0x01
    READ = 0x02
    WRITE = 0x03
    DEFERRED_WRITE = 0x04
    ACTION = 0x05
    SYNC_READ = 0x82
    SYNC_WRITE = 0x83


class Packet(NamedTuple):
    id: int
    code: int
    """A request's instruction, or a reply's alarm bits."""
    data: bytes


def encode(servo_id: int, code: int, data: bytes | bytearray = b"") -> bytes:
    body = bytes((servo_id, len(data) + 2, code)) + data
    return HEADER + body + bytes((~sum(body) & 0xFF,))


def split(stream: bytes) -> tuple[list[Packet], bytes]:
    """The valid packets in a stream, and the end of it that more bytes may yet make into one."""
    packets: list[Packet] = []
    at = 0
    unfinished = None
    while (start := stream.find(HEADER, at)) >= 0:
        at = start + 1
        end = start + 4 + (stream[start + 3] if start + 3 < len(stream) else 2)
        if end > len(stream):
            # A damaged length byte looks the same, so the search goes on.
            unfinished = start if unfinished is None else unfinished
        elif end - start >= OVERHEAD and stream[start + 2] != 0xFF and _checksum_ok(stream, start, end):
            packets.append(Packet(stream[start + 2], stream[start + 4], stream[start + 5 : end - 1]))
            at, unfinished = end, None
    if unfinished is None:
        return packets, b"\xff" if at < len(stream) and stream[-1] == 0xFF else b""
    return packets, stream[unfinished:]


def find_replies(stream: bytes, ids: tuple[int, ...], count: int) -> bytes | None:
    """One valid reply of ``count`` bytes from each servo, in order and back to back, or None.

    The checksum alone is too weak. A reply that lost an FF byte borrows the next header's, and sums
    correctly with all its fields shifted. Only the gap that it leaves gives it away.
    """
    heads = _heads(ids, count)
    size = count + OVERHEAD
    start = stream.find(heads[0])
    while 0 <= start <= len(stream) - size * len(ids):
        at = start
        for head in heads:
            if not stream.startswith(head, at) or sum(stream[at + 2 : at + size]) & 0xFF != 0xFF:
                break
            at += size
        else:
            return stream[start:at]
        start = stream.find(heads[0], start + 1)
    return None


@functools.lru_cache(maxsize=64)
def _heads(ids: tuple[int, ...], count: int) -> list[bytes]:
    return [HEADER + bytes((servo_id, count + 2)) for servo_id in ids]


def _checksum_ok(stream: bytes, start: int, end: int) -> bool:
    return sum(stream[start + 2 : end]) & 0xFF == 0xFF
