"""The time and peak memory of a whole `simreal` command, which may take turns with others.

Memory is read from /proc as it runs. ``ru_maxrss`` would not do: a new process inherits its parent's.
"""

import contextlib
import math
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from support import SIMREAL

POLL = 0.05


@dataclass(frozen=True)
class Measured:
    seconds: float
    printed: str
    peak_bytes: int
    child_peak_bytes: int
    """Of its largest child."""


def memory_bytes(pid: int, field: str) -> int:
    """``VmHWM`` is the peak resident size, and ``RssAnon`` what is resident now and no file backs."""
    return 1024 * int(Path(f"/proc/{pid}/status").read_text().split(f"{field}:")[1].split()[0])


def _family(pid: int) -> Iterator[int]:
    yield pid
    with contextlib.suppress(OSError):  # The process has just ended.
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                yield from _family(int(child))


class Command(contextlib.AbstractContextManager):
    """Runs only within ``run``, and only that time counts."""

    def __init__(self, *arguments: object) -> None:
        self._printed = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self._seconds, self._peaks = 0.0, {}
        words = [*SIMREAL, *map(str, arguments)]
        self._process = subprocess.Popen(words, stdout=self._printed, stderr=subprocess.DEVNULL)
        self._signal(signal.SIGSTOP)

    def __exit__(self, *_: object) -> None:
        self._signal(signal.SIGKILL)
        self._process.wait()
        self._printed.close()

    @property
    def done(self) -> bool:
        return self._process.poll() is not None

    def run(self, seconds: float = math.inf) -> None:
        began = time.perf_counter()
        self._signal(signal.SIGCONT)
        while not self.done and time.perf_counter() - began < seconds:
            for pid in _family(self._process.pid):
                with contextlib.suppress(OSError, IndexError):
                    self._peaks[pid] = memory_bytes(pid, "VmHWM")
            time.sleep(POLL)
        self._signal(signal.SIGSTOP)
        self._seconds += time.perf_counter() - began

    def finish(self) -> Measured:
        self.run()
        if self._process.returncode:
            raise subprocess.CalledProcessError(self._process.returncode, self._process.args)
        self._printed.seek(0)
        own = self._peaks.pop(self._process.pid)
        return Measured(self._seconds, self._printed.read(), own, max(self._peaks.values(), default=0))

    def _signal(self, number: signal.Signals) -> None:
        for pid in () if self.done else _family(self._process.pid):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)


def measure(*arguments: object) -> Measured:
    with Command(*arguments) as command:
        return command.finish()
