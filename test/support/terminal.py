"""A command on a real pseudo-terminal, typed at as a person would."""

import contextlib
import fcntl
import os
import struct
import subprocess
import termios
import threading

from support import SIMREAL, wait_for


class OnTerminal:
    """As under ``ros2 launch``, only ``/dev/tty`` leads to the terminal, unless ``stdin_too``."""

    def __init__(self, *arguments, program=SIMREAL, stdin_too=False):
        self._master, self._slave = os.openpty()
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", 50, 200, 0, 0))
        self._output, self._seen = b"", 0
        self.process = subprocess.Popen(
            [*program, *map(str, arguments)],
            stdin=self._slave if stdin_too else subprocess.DEVNULL,
            stdout=self._slave,
            stderr=self._slave,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(1, termios.TIOCSCTTY, 0),
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with contextlib.suppress(OSError):
            while data := os.read(self._master, 65536):
                self._output += data

    @property
    def text(self):
        return self._output.decode(errors="replace")

    @property
    def echoes(self):
        return bool(termios.tcgetattr(self._master)[3] & termios.ECHO)

    def type(self, keys, then=None):
        self._seen = len(self._output)
        os.write(self._master, keys.encode())
        if then:
            self.expect(then)

    def expect(self, words):
        """Wait for words that come after the last keys, and after the last words expected."""

        def found():
            return self._output.find(words.encode(), self._seen) + 1

        wait_for(lambda: found() or self.process.poll() is not None, repr(words), timeout=180)
        self._seen = wait_for(found, repr(words), timeout=2)

    def expect_any(self, *choices):
        """The first of these that has come."""
        return wait_for(lambda: next((words for words in choices if words in self.text), None), timeout=180)

    def finish(self):
        code = self.process.wait(120)
        assert "Traceback" not in self.text
        return code

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(60)
        os.close(self._slave)
        self._reader.join(10)
        os.close(self._master)
        print(
            "\n".join(
                line for line in self.text.splitlines() if "\x1b[A" not in line and line.strip("\x1b[J")
            )
        )
