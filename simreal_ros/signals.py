"""The signals that ask a process to stop."""

import contextlib
import signal
from collections.abc import Callable, Iterator

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP)
"""Ctrl-Z is among them: suspending a command would leave its nodes driving the arm."""


@contextlib.contextmanager
def on_signals(handler: Callable[..., object] | signal.Handlers) -> Iterator[None]:
    """Give the stop signals to ``handler`` within the block."""
    before = {number: signal.signal(number, handler) for number in STOP_SIGNALS}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)
