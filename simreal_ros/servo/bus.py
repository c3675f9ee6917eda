"""Requests and replies on one port. The SDK sends; its receiver, which accepts wrong data, is replaced."""

import contextlib
import struct
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from simreal_ros.errors import BusError, InputError
from simreal_ros.servo import packets
from simreal_ros.servo.port import SerialPort, scservo_sdk
from simreal_ros.servo.registers import MEMORY_SIZE, Register

TIMEOUT = 0.02
"""Seconds to wait beyond the transmission time: over an FTDI adapter's 16 ms, within a 30 Hz cycle."""
LONGEST_TIMEOUT = 0.06
"""The timeout grows to this while requests fail, for a slow link or a busy host."""
EEPROM_TIMEOUT = 0.05
ATTEMPTS = 8

_GOAL = Register.GOAL_POSITION.address
_OUTSTANDING_SECONDS = 2.0
_MAX_PADDING = 15
_RETRY_PAUSE = 0.003


class NoReplyError(BusError):
    """A request got no valid reply in time."""

    def __init__(self, ids: Sequence[int], missing: Sequence[int], *, garbled: bool, port: str) -> None:
        self.missing = tuple(missing)
        self.garbled = garbled
        """Whether damaged bytes came, rather than none."""
        who = ", ".join(map(str, missing or ids))
        super().__init__(f"{'Garbled' if garbled else 'No'} reply from servo {who} on {port}.")


class NotStoredError(BusError):
    def __init__(self, message: str, found: int) -> None:
        super().__init__(message)
        self.found = found


@dataclass(slots=True)
class BusCounters:
    timeouts: int = 0
    corrupt_replies: int = 0
    late_replies: int = 0
    echoes: int = 0


class Bus(contextlib.AbstractContextManager["Bus"]):
    """Safe to share between threads. With ``passive`` it refuses any write that could drive a servo.

    Replies carry no sequence number, so a late one could pass for the answer to the next request. While a
    reply of some length is owed, reads therefore ask for a few bytes more, and go by the length.
    """

    def __init__(self, path: str, *, passive: bool = False, counters: BusCounters | None = None) -> None:
        self.port = SerialPort(path)
        self.counters = counters or BusCounters()
        self._passive = passive
        # Not PacketHandler(0), which sets the byte order of every other user in the process.
        self._sdk = scservo_sdk.protocol_packet_handler()
        self._lock = threading.RLock()
        self._outstanding: dict[int, float] = {}
        self._requests: dict[tuple[tuple[int, ...], int, int], bytes] = {}
        self._failures = 0

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self.port.closePort()

    def sync_read(
        self, ids: tuple[int, ...], address: int, count: int, timeout: float | None = None
    ) -> bytes:
        """One whole packet from each servo, all of one length, with ``count`` bytes or a few more."""
        with self._lock:
            count = self._padded_length(address, count)
            self._discard_input()
            # Every cycle asks the same, so the SDK builds each request once.
            if request := self._requests.get((ids, address, count)):
                self.port.writePort(request)
            else:
                self._send(self._sdk.syncReadTx, address, count, ids, len(ids))
                self._requests[ids, address, count] = self.port.sent
            return self._receive(ids, count, timeout or self._timeout())

    def broadcast_ping(self) -> float | None:
        """Ping every servo, and return the seconds to the first byte. The replies collide."""
        with self._lock:
            self._discard_input()
            self._send(self._sdk.txPacket, list(packets.encode(packets.BROADCAST, packets.Instruction.PING)))
            start, stream = time.monotonic(), b""
            while received := self.port.receive(start + LONGEST_TIMEOUT):
                stream += received
                if not self.port.sent.startswith(stream):
                    return time.monotonic() - start
            return None

    def read_once(self, servo_id: int, address: int, count: int, timeout: float | None = None) -> bytes:
        with self._lock:
            padded = self._padded_length(address, count)
            self._discard_input()
            self._send(self._sdk.readTx, servo_id, address, padded)
            return self._receive((servo_id,), padded, timeout or self._timeout())[5 : 5 + count]

    def read_block(self, servo_id: int, address: int, count: int, attempts: int = ATTEMPTS) -> bytes:
        for _ in range(attempts - 1):
            with contextlib.suppress(NoReplyError):
                return self.read_once(servo_id, address, count)
            time.sleep(_RETRY_PAUSE)
        return self.read_once(servo_id, address, count)

    def read(self, servo_id: int, register: Register) -> int:
        return register.decode(self.read_block(servo_id, register.address, register.size), register.address)

    def sync_write(self, register: Register, values: Mapping[int, int]) -> None:
        """Write one register of several servos. They do not acknowledge it."""
        parameters = b"".join([bytes((id_,)) + register.encode(value) for id_, value in values.items()])
        self._check_passive(register, *values.values())
        with self._lock:
            self._send(
                self._sdk.syncWriteTxOnly, register.address, register.size, parameters, len(parameters)
            )

    def write_goals(self, ids_and_ticks: Sequence[int]) -> None:
        """The sync write of every cycle: each ID, then its goal. The caller keeps goals within one turn."""
        if self._passive:
            self._check_passive(Register.GOAL_POSITION)
        parameters = struct.pack("<" + "BH" * (len(ids_and_ticks) // 2), *ids_and_ticks)
        with self._lock:
            self._send(self._sdk.syncWriteTxOnly, _GOAL, 2, parameters, len(parameters))

    def write_once(self, servo_id: int, register: Register, value: int) -> None:
        """Wait for the acknowledgement, but do not require it: at response level 0 there is none."""
        data = register.encode(value)
        self._check_passive(register, value)
        with self._lock:
            self._discard_input()
            self._send(self._sdk.writeTxOnly, servo_id, register.address, len(data), data)
            with contextlib.suppress(NoReplyError):
                self._receive((servo_id,), 0, EEPROM_TIMEOUT)

    def write(self, servo_id: int, register: Register, value: int) -> None:
        """Write until the value reads back."""
        for _ in range(3):
            self.write_once(servo_id, register, value)
            if (found := self.read(servo_id, register)) == value:
                return
        raise NotStoredError(
            f"Servo {servo_id} on {self.port.port_name} keeps {found} in {register.name.lower()}, though "
            f"{value} was written.",
            found,
        )

    def _check_passive(self, register: Register, *values: int) -> None:
        if self._passive and (
            register is Register.GOAL_POSITION or (register is Register.TORQUE_ENABLE and any(values))
        ):
            raise InputError(f"The arm on {self.port.port_name} is moved by hand, and is never sent a goal.")

    def _timeout(self) -> float:
        return min(TIMEOUT * (1 + self._failures), LONGEST_TIMEOUT)

    def _padded_length(self, address: int, count: int) -> int:
        """The shortest read length that no outstanding reply has, or else the oldest outstanding."""
        if not self._outstanding:
            return count
        now = time.monotonic()
        self._outstanding = {length: until for length, until in self._outstanding.items() if until > now}
        lengths = range(count, max(count, min(count + _MAX_PADDING, MEMORY_SIZE - 1 - address)) + 1)
        return min(lengths, key=lambda length: self._outstanding.get(length, 0.0))

    def _discard_input(self) -> None:
        if stale := self.port.discard_input():
            self._count_late_replies(stale, None)

    def _send(self, request: Callable[..., int], *arguments: object) -> None:
        # The SDK's flag stays set after a read request or an exception. Our lock does its job.
        self.port.is_using = False
        result = request(self.port, *arguments)
        if result != scservo_sdk.COMM_SUCCESS:
            raise BusError(f"Cannot send on {self.port.port_name}: {self._sdk.getTxRxResult(result)}")

    def _receive(self, ids: tuple[int, ...], count: int, timeout: float) -> bytes:
        expected = len(ids) * (count + packets.OVERHEAD)
        start = time.monotonic()
        deadline = start + timeout + (expected + len(self.port.sent)) * 10 / self.port.baudrate
        # Owed until it comes, so that Ctrl-C in the wait leaves no reply unaccounted for.
        self._outstanding[count] = start + _OUTSTANDING_SECONDS
        stream = b""
        while len(stream) < 1 << 16 and (received := self.port.receive(deadline)):
            stream += received
            if stream.startswith(self.port.recent):
                stream = self._without_echoes(stream)
            if replies := packets.find_replies(stream, ids, count):
                if len(stream) > expected:
                    self._count_late_replies(stream, count)
                del self._outstanding[count]
                self._failures = 0
                return replies
            if len(stream) == expected and len(self._outstanding) == 1:
                deadline = min(deadline, time.monotonic() + _RETRY_PAUSE)
        raise self._failure(stream, ids, count)

    def _without_echoes(self, stream: bytes) -> bytes:
        """Strip echoed requests, which look like valid replies. Adapters that join TX to RX echo."""
        for request in self.port.recent:
            if stream.startswith(request):
                self.counters.echoes += 1
                stream = stream[len(request) :]
        return stream

    def _count_late_replies(self, stream: bytes, count: int | None) -> list[packets.Packet]:
        found, _ = packets.split(stream)
        self.counters.late_replies += any(
            len(packet.data) != count
            and len(packet.data) in self._outstanding
            and packet.id != packets.BROADCAST
            for packet in found
        )
        return found

    def _failure(self, stream: bytes, ids: Sequence[int], count: int) -> NoReplyError:
        found = self._count_late_replies(stream, count)
        garbled = sum(len(packet.data) + packets.OVERHEAD for packet in found) < len(stream)
        answered = {packet.id for packet in found if len(packet.data) == count}
        self._failures += 1
        self.counters.corrupt_replies += garbled
        self.counters.timeouts += not garbled
        missing = [servo_id for servo_id in ids if servo_id not in answered]
        return NoReplyError(ids, missing, garbled=garbled, port=self.port.port_name)
