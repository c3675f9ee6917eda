"""Questions to the person at the arm."""

import os
import select
import sys
import termios
from collections.abc import Callable

from simreal_ros.errors import SimrealError

_WATCH_SECONDS = 0.01


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def ask(question: str, *, unanswered: str, meanwhile: Callable[[], None] | None = None) -> str:
    """The next line of input, in lower case. ``unanswered`` is the error where there is no input."""
    if os.isatty(0):
        # An Enter that was typed earlier is no answer to this question.
        termios.tcflush(0, termios.TCIFLUSH)
    say(question)
    line = b""
    # Byte by byte, since select cannot see what a buffered reader has taken.
    while not line.endswith(b"\n"):
        if meanwhile:
            meanwhile()
        if select.select([0], [], [], _WATCH_SECONDS if meanwhile else None)[0]:
            if not (byte := os.read(0, 1)) and not line:
                raise SimrealError(unanswered)
            line += byte or b"\n"
    return line.decode(errors="replace").strip().lower()


def ask_to_hold(reason: str, *, unanswered: str) -> None:
    """Return only once the person says that the arm is safe to release."""
    question = (
        f"{reason} Hold the arm, as it will fall. Press Enter to switch torque off, or Ctrl-C to leave it."
    )
    if ask(question, unanswered=unanswered) not in ("", "y", "yes"):
        raise SimrealError("The arm goes on holding.")


def confirm(question: str) -> bool | None:
    """A yes or no from whoever is at the terminal. None where nobody is."""
    try:
        with open(os.dup(0) if sys.stdin.isatty() else "/dev/tty") as terminal:
            termios.tcflush(terminal, termios.TCIFLUSH)  # What was typed earlier is no answer.
            # `ros2 launch` shows nothing of a line until it has ended.
            print(f"{question} [y/N]", end=" " if sys.stderr.isatty() else "\n", file=sys.stderr, flush=True)
            return terminal.readline().strip().lower() in ("y", "yes")
    except (OSError, termios.error):
        return None
