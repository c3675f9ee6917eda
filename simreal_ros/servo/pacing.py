"""Running a Controller in real time without ROS, for the commands that move an arm themselves."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from simreal_ros.signals import on_signals

if TYPE_CHECKING:
    from simreal_ros.arm.controller import Controller

PERIOD = 0.01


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

    with on_signals(lambda *_: signals.append(True)):
        try:
            yield cycle
        except BaseException:
            controller.stop()
            raise
