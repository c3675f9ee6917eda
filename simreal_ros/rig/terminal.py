"""The only reader of the terminal: lines that answer questions, and single keys for teleoperation."""

import codecs
import contextlib
import os
import re
import select
import sys
import termios
import threading
import tty
from collections import deque
from collections.abc import Callable, Iterator

from simreal_ros.errors import SimrealError

_STDIN = 0
_POLL_S = 0.01
_SEQUENCE = re.compile(r"\x1b(?:\[[0-9;]*|O)[@-~]|\x1b[^\x1b\[O]|.", re.DOTALL)
_UNFINISHED_SEQUENCE = re.compile(rb"\x1b(\[[0-9;]*|O)?$")
_SEQUENCE_WAIT_S = 0.05
_KEY_NAMES = {" ": "space", "\n": "enter", "\r": "enter", "\t": "tab", "\x1b": "esc", "\x7f": "backspace"}
_ARROWS = {"A": "up", "B": "down", "C": "right", "D": "left"}


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def read_line(
    descriptor: int = _STDIN,
    *,
    meanwhile: Callable[[], None] | None = None,
    cancel: threading.Event | None = None,
) -> str | None:
    """The next line, stripped. None at the end of input, or once ``cancel`` is set."""
    line = b""
    # Byte by byte, since select cannot see what a buffered reader has taken.
    while not line.endswith(b"\n"):
        if cancel and cancel.is_set():
            return None
        if meanwhile:
            meanwhile()
        if select.select([descriptor], [], [], _POLL_S)[0]:
            if not (byte := os.read(descriptor, 1)) and not line:
                return None
            line += byte or b"\n"
    return line.decode(errors="replace").strip()


def read_keys(cancel: threading.Event) -> Iterator[str]:
    """Each character as it is typed on stdin, without echo, until Ctrl-D, a hang-up or ``cancel``."""
    before, decoder = termios.tcgetattr(_STDIN), codecs.getincrementaldecoder("utf-8")("ignore")
    try:
        tty.setcbreak(_STDIN, termios.TCSAFLUSH)
        while not cancel.is_set():
            if select.select([_STDIN], [], [], _POLL_S)[0]:
                if not (data := os.read(_STDIN, 1024)) or b"\x04" in data:
                    return
                yield from (key for key in _SEQUENCE.findall(decoder.decode(data)) if len(key) == 1)
    finally:
        with contextlib.suppress(termios.error):
            termios.tcsetattr(_STDIN, termios.TCSAFLUSH, before)


def ask(question: str, *, unanswered: str, meanwhile: Callable[[], None] | None = None) -> str:
    """The next line of stdin, in lower case. ``unanswered`` is the error to raise at the end of input."""
    if os.isatty(_STDIN):
        termios.tcflush(_STDIN, termios.TCIFLUSH)  # What was typed earlier does not answer this question.
    say(question)
    if (line := read_line(meanwhile=meanwhile)) is None:
        raise SimrealError(unanswered)
    return line.lower()


def ask_to_hold(reason: str, *, unanswered: str) -> None:
    """Return only once the person says that the arm is safe to release."""
    question = (
        f"{reason} Hold the arm, as it will fall. Press Enter to switch torque off, or Ctrl-C to leave it."
    )
    if ask(question, unanswered=unanswered) not in ("", "y", "yes"):
        raise SimrealError("The arm goes on holding.")


def confirm(question: str) -> bool | None:
    """Ask for a yes or no at the terminal, never from a pipe. None if there is no terminal."""
    try:
        with open(os.dup(_STDIN) if os.isatty(_STDIN) else "/dev/tty") as terminal:
            termios.tcflush(terminal, termios.TCIFLUSH)
            # `ros2 launch` shows nothing of a line until it has ended.
            print(f"{question} [y/N]", end=" " if sys.stderr.isatty() else "\n", file=sys.stderr, flush=True)
            return (read_line(terminal.fileno()) or "").lower() in ("y", "yes")
    except (OSError, termios.error):
        return None


def parse_keys(text: str) -> list[str]:
    """Letters in lower case, and names such as ``space`` and ``up``. Other escape sequences are dropped."""
    keys = []
    for key in _SEQUENCE.findall(text):
        if len(key) == 1:
            keys.append(_KEY_NAMES.get(key, key.lower()))
        elif len(key) > 2 and key[-1] in _ARROWS:
            keys.append(_ARROWS[key[-1]])
    return keys


class KeyTerminal:
    """Single key presses and a status line. Without a descriptor it has no keys and shows nothing."""

    def __init__(self, descriptor: int | None = None) -> None:
        self._descriptor = descriptor
        self.attended = descriptor is not None
        self._keys: deque[str] = deque()

    def key(self) -> str | None:
        """The next key that was pressed, without waiting for one."""
        if not self._keys:
            data = self._read(0.0)
            # Over a slow link an arrow's first byte may come alone, and would be mistaken for Esc.
            while _UNFINISHED_SEQUENCE.search(data) and (more := self._read(_SEQUENCE_WAIT_S)):
                data += more
            self._keys.extend(parse_keys(data.decode(errors="ignore")))
        return self._keys.popleft() if self._keys else None

    def _read(self, timeout: float) -> bytes:
        if self._descriptor is not None and select.select([self._descriptor], [], [], timeout)[0]:
            with contextlib.suppress(OSError):
                return os.read(self._descriptor, 1024)
        return b""

    def show(self, status: str) -> None:
        """Draw the status line below the cursor, which leaves room for log messages. "" erases it."""
        if self._descriptor is not None:
            # The write does not block, so a stalled link cannot hold up the arm.
            with contextlib.suppress(OSError):
                width = os.get_terminal_size(self._descriptor).columns or 200
                line = f"\n{status[: width - 1]}\x1b[A\r" if status else ""
                os.write(self._descriptor, f"\r\x1b[J{line}".encode())


def _open_device() -> int | None:
    """Open the terminal. ``/dev/tty`` is tried first, since under ``ros2 launch`` stdin is not a terminal."""
    flags = os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK
    try:
        descriptor = os.open("/dev/tty", flags)
    except OSError:
        return os.open(os.ttyname(_STDIN), flags) if os.isatty(_STDIN) else None
    # A background job that touched the terminal would be suspended.
    if os.tcgetpgrp(descriptor) == os.getpgrp():
        return descriptor
    os.close(descriptor)
    return None


def has_terminal() -> bool:
    if (descriptor := _open_device()) is not None:
        os.close(descriptor)
    return descriptor is not None


@contextlib.contextmanager
def open_key_terminal() -> Iterator[KeyTerminal]:
    """Put the terminal in cbreak mode: keys arrive at once and without echo, and Ctrl-C still signals."""
    if (descriptor := _open_device()) is None:
        yield KeyTerminal()
        return
    before = termios.tcgetattr(descriptor)
    terminal = KeyTerminal(descriptor)
    try:
        tty.setcbreak(descriptor, termios.TCSANOW)
        termios.tcflush(descriptor, termios.TCIFLUSH)
        yield terminal
    finally:
        terminal.show("")
        with contextlib.suppress(termios.error):
            termios.tcflush(descriptor, termios.TCIFLUSH)
            termios.tcsetattr(descriptor, termios.TCSANOW, before)
        os.close(descriptor)
