"""The USB adapter: a pty behind a link, which can be pulled out and plugged in again."""

import collections
import contextlib
import fcntl
import os
import struct
import sys
import termios
import time
import tty
from pathlib import Path

from simreal_ros.errors import InputError
from simreal_ros.servo.registers import BAUD_RATES

# Linux's requests, which Python's termios lacks.
_TCGETS2, _TIOCGEXCL = 0x802C542A, 0x80045440


class Adapter:
    def __init__(self, link: Path) -> None:
        self.link = link
        self.fd: int | None = None
        self._host_side = -1
        self._outbox: collections.deque[tuple[float, bytes]] = collections.deque()
        # A link to anything but a pty may be udev's name for a real arm.
        if link.exists() and not (
            link.is_symlink() and os.readlink(link).startswith(("/dev/pts/", "/dev/ttys"))
        ):
            raise InputError(f"{link} exists, and is no link of ours. Choose another path for --link.")

    @property
    def next_due(self) -> float | None:
        return self._outbox[0][0] if self._outbox else None

    def plug(self) -> None:
        if self.fd is not None:
            return
        # The host's side stays open here too, or the pty would hang up between two programs.
        self.fd, self._host_side = os.openpty()
        tty.setraw(self._host_side)
        if sys.platform == "linux":
            attributes = termios.tcgetattr(self._host_side)
            attributes[4] = attributes[5] = getattr(termios, f"B{BAUD_RATES[0]}")
            termios.tcsetattr(self._host_side, termios.TCSANOW, attributes)
        os.set_blocking(self.fd, False)
        self.link.unlink(missing_ok=True)
        self.link.symlink_to(os.ttyname(self._host_side))

    def unplug(self) -> None:
        if self.fd is None:
            return
        self.link.unlink(missing_ok=True)
        os.close(self.fd)
        os.close(self._host_side)
        self.fd = None
        self._outbox.clear()

    def baud_rate(self) -> int:
        """The rate that the host has set. A pty carries bytes at any, but a servo hears only its own."""
        try:
            return struct.unpack_from("I", fcntl.ioctl(self._host_side, _TCGETS2, bytes(44)), 40)[0]
        except OSError:
            return BAUD_RATES[0]

    def receive(self) -> bytes:
        if self.fd is None:
            return b""
        try:
            return os.read(self.fd, 4096)
        except BlockingIOError:
            return b""

    def send(self, data: bytes, delay: float = 0.0) -> None:
        """As on a wire, nothing overtakes bytes that are held back."""
        self._outbox.append((time.monotonic() + delay, data))
        self.flush()

    def flush(self) -> None:
        while self.fd is not None and self._outbox and self._outbox[0][0] <= time.monotonic():
            # A host that never reads loses data, as it would from an adapter.
            with contextlib.suppress(BlockingIOError):
                os.write(self.fd, self._outbox.popleft()[1])

    def forget_dead_host(self) -> None:
        """A real port's exclusive mode ends with the process that set it. A pty's outlives it."""
        with contextlib.suppress(OSError):
            if self.fd is not None and any(fcntl.ioctl(self._host_side, _TIOCGEXCL, bytes(4))):
                fcntl.flock(self._host_side, fcntl.LOCK_SH | fcntl.LOCK_NB)
                fcntl.ioctl(self._host_side, termios.TIOCNXCL)
                fcntl.flock(self._host_side, fcntl.LOCK_UN)
