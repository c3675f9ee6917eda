"""The time and peak memory of a whole `simreal` command.

Memory is read from /proc as it runs. ``ru_maxrss`` would not do: a new process inherits its parent's.
"""

import contextlib
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from support import SIMREAL


@dataclass(frozen=True)
class Measured:
    seconds: float
    printed: str
    peak_bytes: int
    child_peak_bytes: int
    """Of its largest child."""


def memory_bytes(pid: int, field: str) -> int:
    """``VmRSS`` is the resident size, and ``VmHWM`` its peak."""
    return 1024 * int(Path(f"/proc/{pid}/status").read_text().split(f"{field}:")[1].split()[0])


def _note_peaks(pid: int, peaks: dict[int, int]) -> None:
    with contextlib.suppress(OSError, IndexError):  # The process has just ended.
        peaks[pid] = memory_bytes(pid, "VmHWM")
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                _note_peaks(int(child), peaks)


def measure(*arguments: object) -> Measured:
    command, peaks = [*SIMREAL, *map(str, arguments)], {}
    with tempfile.TemporaryFile("w+") as printed:
        began = time.perf_counter()
        with subprocess.Popen(command, stdout=printed, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None:
                _note_peaks(process.pid, peaks)
                time.sleep(0.05)
        seconds = time.perf_counter() - began
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        printed.seek(0)
        return Measured(seconds, printed.read(), peaks.pop(process.pid), max(peaks.values(), default=0))
