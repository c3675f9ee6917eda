"""How the workflows in this package talk to the person at the arm."""

from collections.abc import Callable
from typing import Protocol


class Prompter(Protocol):
    """Implemented by the module ``rig.terminal``. ``unanswered`` is the error to raise if input ends."""

    def say(self, text: str) -> None: ...
    def ask(self, question: str, *, unanswered: str, meanwhile: Callable[[], None] | None = None) -> str: ...
    def ask_to_hold(self, reason: str, *, unanswered: str) -> None: ...


def how_to_release(port: str) -> str:
    return f"`simreal rest --port {port}` parks it; with --release it lets go where it is, while you hold it."
