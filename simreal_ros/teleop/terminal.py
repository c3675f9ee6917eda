"""Single keys from the terminal, and a status line on it."""

import contextlib
import os
import re
import select
import termios
import tty
from collections import deque
from collections.abc import Iterator

_SEQUENCE = re.compile(r"\x1b(?:\[[0-9;]*|O)[@-~]|\x1b[^\x1b\[O]|.", re.DOTALL)
_UNFINISHED = re.compile(rb"\x1b(\[[0-9;]*|O)?$")
_SEQUENCE_WAIT_S = 0.05
_NAMES = {" ": "space", "\n": "enter", "\r": "enter", "\t": "tab", "\x1b": "esc", "\x7f": "backspace"}
_ARROWS = {"A": "up", "B": "down", "C": "right", "D": "left"}


def parse_keys(text: str) -> list[str]:
    """Letters in lower case, and names such as ``space`` and ``up``. Other sequences are dropped whole."""
    keys = []
    for key in _SEQUENCE.findall(text):
        if len(key) == 1:
            keys.append(_NAMES.get(key, key.lower()))
        elif len(key) > 2 and key[-1] in _ARROWS:
            keys.append(_ARROWS[key[-1]])
    return keys


class Terminal:
    """With no descriptor, nobody is there: no key comes, and nothing is shown."""

    def __init__(self, descriptor: int | None = None) -> None:
        self._descriptor = descriptor
        self._keys: deque[str] = deque()

    @property
    def attended(self) -> bool:
        return self._descriptor is not None

    def key(self) -> str | None:
        """The next key that was pressed. It does not wait for one."""
        if not self._keys:
            data = self._read(0.0)
            # Over a slow link an arrow's first byte may come alone, and would pass for Esc.
            while _UNFINISHED.search(data) and (more := self._read(_SEQUENCE_WAIT_S)):
                data += more
            self._keys.extend(parse_keys(data.decode(errors="ignore")))
        return self._keys.popleft() if self._keys else None

    def _read(self, timeout: float) -> bytes:
        if self._descriptor is not None and select.select([self._descriptor], [], [], timeout)[0]:
            with contextlib.suppress(OSError):
                return os.read(self._descriptor, 1024)
        return b""

    def show(self, status: str) -> None:
        """Draw the line below the cursor, which leaves room for other processes' messages above it."""
        if self._descriptor is not None:
            with contextlib.suppress(OSError):
                width = os.get_terminal_size(self._descriptor).columns or 200
                self._write(f"\r\x1b[J\n{status[: width - 1]}\x1b[A\r")

    def clear(self) -> None:
        self._write("\r\x1b[J")

    def _write(self, text: str) -> None:
        """A terminal that takes no output, as a stalled link does, must not hold up the arm."""
        if self._descriptor is not None:
            with contextlib.suppress(OSError):
                os.write(self._descriptor, text.encode())


def _open_device() -> int | None:
    """``/dev/tty`` comes first, since under ``ros2 launch`` stdin is no terminal."""
    flags = os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK
    try:
        descriptor = os.open("/dev/tty", flags)
    except OSError:
        return os.open(os.ttyname(0), flags) if os.isatty(0) else None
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
def open_terminal() -> Iterator[Terminal]:
    """Keys arrive unechoed and at once, while Ctrl-C still signals. What was typed before is dropped."""
    if (descriptor := _open_device()) is None:
        yield Terminal()
        return
    before = termios.tcgetattr(descriptor)
    terminal = Terminal(descriptor)
    try:
        tty.setcbreak(descriptor, termios.TCSANOW)
        termios.tcflush(descriptor, termios.TCIFLUSH)
        yield terminal
    finally:
        terminal.clear()
        with contextlib.suppress(termios.error):
            termios.tcflush(descriptor, termios.TCIFLUSH)
            termios.tcsetattr(descriptor, termios.TCSANOW, before)
        os.close(descriptor)
