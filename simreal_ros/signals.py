"""The signals that ask a process to stop."""

import contextlib
import ctypes
import signal
import sys
from collections.abc import Callable, Iterator

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP)
"""Ctrl-Z is among them: suspending a command would leave its nodes driving the arm."""
LAUNCHED = "SIMREAL_LAUNCHED"
"""A variable that is set for the processes of a launch file, all of which Ctrl-C reaches at once."""
_PR_SET_PDEATHSIG = 1
_LIBC = ctypes.CDLL(None)


def end_with_parent(number: signal.Signals) -> None:
    """On Linux, have the kernel send this signal when the thread that started this process ends."""
    if sys.platform == "linux":
        _LIBC.prctl(_PR_SET_PDEATHSIG, int(number))


def ignore_stop_signals() -> None:
    """For a process that is ending already. Launch may repeat a Ctrl-C, and so may a person."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


@contextlib.contextmanager
def on_signals(handler: Callable[..., object] | signal.Handlers) -> Iterator[None]:
    """Give the stop signals to ``handler`` within the block."""
    before = {number: signal.signal(number, handler) for number in STOP_SIGNALS}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)
