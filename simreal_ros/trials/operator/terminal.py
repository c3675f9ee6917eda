"""The operator at a terminal: lines typed on stdin, and Enter as the stop button."""

import logging
import queue
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from simreal_ros import files
from simreal_ros.errors import InputError, SimrealError
from simreal_ros.rig.terminal import read_line, say
from simreal_ros.trials.operator.prompts import Answer, OperatorConsole, Prompt

logger = logging.getLogger(__name__)

_ABBREVIATIONS = {"q": "quit", "r": "redo", "d": "discard"}
_SUCCESS = {"y": True, "yes": True, "1": True, "n": False, "no": False, "0": False}
_HINTS = {
    "start": "Enter starts, and Enter again stops the arm",
    "continue": "Enter continues",
    "confirm": "type PROGRESS and y or n for success, as in 0.4 n",
    "redo": "redo REASON",
    "discard": "discard REASON",
    "quit": "q rests the arm and leaves",
    "hold": "hold leaves the arm as it is",
}


class TerminalOperator:
    def __init__(self, console: OperatorConsole, ghost_path: Path) -> None:
        self._console, self._ghost_path = console, ghost_path
        self._lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._asking = threading.Event()
        self.closed = threading.Event()

    def tell(self, status: str) -> None:
        say(status)

    def ask(self, prompt: Prompt) -> Answer:
        self._asking.set()
        try:
            say("\n".join(filter(None, self._question(prompt))))
            while (line := self._lines.get()) is not None:
                try:
                    # Someone who is hammering Enter to stop the arm must not set it going again.
                    if not line and self._console.stopped.is_set():
                        raise InputError(f"The arm is stopped. To go on, type the word {prompt.actions[0]}.")
                    prompt.check(answer := parse_answer(line, prompt))
                except InputError as error:
                    say(str(error))
                else:
                    self._console.note_answer()
                    return answer
            self._lines.put(None)
            return Answer(action="hold")
        finally:
            self._asking.clear()

    def _question(self, prompt: Prompt) -> Iterator[str]:
        yield prompt.text
        if prompt.kind == "place":
            yield self._console.guidance()
            if picture := self._console.picture():
                with files.replacing(self._ghost_path) as scratch:
                    scratch.write_bytes(picture)
                yield f"The camera's view is in {self._ghost_path}."
        if prompt.photograph:
            yield f"A photograph of its end is in {prompt.photograph}."
        hints = [_HINTS[action] for action in prompt.actions]
        if prompt.progress is not None:
            yield f"Proposed: progress {prompt.progress:.2f}, {'a' if prompt.success else 'no'} success."
            hints.insert(0, "Enter confirms")
        if self._console.stopped.is_set():
            hints[0] = hints[0].replace("Enter", f"the word {prompt.actions[0]}", 1)
        yield f"[{'; '.join(hints)}]"

    def listen(self) -> None:
        """Queue each line as an answer, or stop the arm, until ``closed`` is set or the input ends."""
        typed = sys.stdin.isatty()
        with suppress(OSError):  # from a terminal that has hung up
            self._take_lines(typed)
        if typed and not self.closed.is_set():
            self._console.lose_operator("The terminal's input has ended")
        self._lines.put(None)

    def _take_lines(self, typed: bool) -> None:
        while (line := read_line(cancel=self.closed)) is not None:
            # Piped answers all come at once, so only a person's Enter is a stop.
            if line.lower() != "stop" and (self._asking.is_set() or not typed):
                self._lines.put(line)
                continue
            try:
                self._console.stop()
            except SimrealError as error:
                logger.warning("%s", error)


def parse_answer(line: str, prompt: Prompt) -> Answer:
    if not line.strip():
        return Answer(action=prompt.actions[0], progress=prompt.progress, success=prompt.success)
    first, *rest = line.split(maxsplit=1)
    word, rest_text = _ABBREVIATIONS.get(first.lower(), first.lower()), "".join(rest)
    if word.isalpha():
        return Answer(action=word, progress=prompt.progress, success=prompt.success, reason=rest_text)
    success, _, reason = rest_text.partition(" ")
    try:
        progress = float(word.replace(",", ".").rstrip("%")) / (100 if word.endswith("%") else 1)
    except ValueError:
        progress = None
    return Answer(action="confirm", progress=progress, success=_SUCCESS.get(success.lower()), reason=reason)


@contextmanager
def terminal_operator(console: OperatorConsole, folder: Path) -> Iterator[TerminalOperator]:
    operator = TerminalOperator(console, folder / "ghost.jpg")
    listener = threading.Thread(target=operator.listen, name="operator", daemon=True)
    listener.start()
    try:
        yield operator
    finally:
        operator.closed.set()
        listener.join(1.0)
