"""Running a Controller in real time without ROS, for the commands that move an arm themselves."""

import contextlib
import signal
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from simreal_ros.arm.controller import Controller

PERIOD = 0.01
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP)


@contextlib.contextmanager
def on_signals(action: Callable[[], object]) -> Iterator[None]:
    """Call ``action`` in place of ending the process."""
    before = {number: signal.signal(number, lambda *_: action()) for number in STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextlib.contextmanager
def paced(controller: "Controller") -> Iterator[Callable[[], None]]:
    """Yield a function that runs one cycle on time. A signal or an error freezes the arm between cycles."""
    signals: list[bool] = []
    last = time.monotonic()

    def cycle() -> None:
        nonlocal last
        time.sleep(max(last + PERIOD - time.monotonic(), 0.0))
        if signals:
            raise KeyboardInterrupt
        now = time.monotonic()
        # A late cycle stretches a move rather than skip part of it.
        controller.cycle(min(now - last, 3 * PERIOD))
        last = now

    with on_signals(lambda: signals.append(True)):
        try:
            yield cycle
        except BaseException:
            controller.stop()
            raise
