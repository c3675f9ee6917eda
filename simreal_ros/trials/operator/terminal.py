"""The operator at a terminal: single keys and typed lines, with Enter as the stop button."""

import logging
import queue
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from simreal_ros import files
from simreal_ros.errors import InputError, SimrealError
from simreal_ros.rig.terminal import read_keys, read_line, say
from simreal_ros.trials.operator.prompts import QUIET_S, Answer, OperatorConsole, Prompt, parse_progress

logger = logging.getLogger(__name__)

REFRESH_S = 2.0

_ABBREVIATIONS = {"q": "quit", "r": "redo", "d": "discard", "l": "look"}
_SUCCESS = {"y": True, "yes": True, "1": True, "n": False, "no": False, "0": False}
_HINTS = {
    "start": "Enter starts; then Space says that the trial is done, and Enter or Esc stops the arm",
    "continue": "Enter continues",
    "confirm": "type PROGRESS and y or n for success, as in 0.4 n",
    "look": "look moves the arm aside for the tracker",
    "redo": "redo REASON",
    "discard": "discard REASON",
    "quit": "q rests the arm and leaves",
    "hold": "hold leaves the arm as it is",
}


class TerminalOperator:
    def __init__(self, console: OperatorConsole, folder: Path) -> None:
        self._console, self._folder = console, folder
        self._lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._asking = threading.Event()
        self._open: Prompt | None = None
        """The question that keys now answer."""
        self._line, self._key_at = "", -QUIET_S
        self.closed = threading.Event()

    def tell(self, status: str) -> None:
        say(status)

    def ask(self, prompt: Prompt) -> Answer:
        self._asking.set()
        try:
            question = "\n".join(filter(None, self._question(prompt)))
            while (line := self._put(question, prompt)) is not None:
                try:
                    # Someone who is hammering Enter to stop the arm must not set it going again.
                    if not line and self._console.stopped.is_set():
                        raise InputError(f"The arm is stopped. To go on, type the word {prompt.actions[0]}.")
                    prompt.check(answer := parse_answer(line, prompt))
                except InputError as error:
                    question = str(error)
                else:
                    self._console.note_answer()
                    return answer
            self._lines.put(None)
            return Answer(action="hold")
        finally:
            self._asking.clear()

    def _put(self, question: str, prompt: Prompt) -> str | None:
        """Ask once the keys are at rest, so that one that is held or hit twice does not answer."""
        while (wait := self._key_at + QUIET_S - time.monotonic()) > 0:
            time.sleep(wait)
        self._line, self._open = "", prompt
        say(question)
        return self._await_line()

    def _await_line(self) -> str | None:
        """Meanwhile keep the advice and the pictures fresh, since a camera is lined up by them."""
        told = self._console.guidance()
        while self._console.advice:
            with suppress(queue.Empty):
                return self._lines.get(timeout=REFRESH_S)
            self._save_pictures()
            if not self._line and (latest := self._console.guidance()) != told:
                say(told := latest)
        return self._lines.get()

    def _question(self, prompt: Prompt) -> Iterator[str]:
        console = self._console
        yield prompt.text
        yield console.guidance()
        if prompt.kind == "place" or console.ghosts:
            for camera, path in self._save_pictures().items():
                yield f"The {camera} camera's view is in {path}."
        if prompt.photograph:
            yield f"A photograph of its end is in {prompt.photograph}."
        hints = [_HINTS[action] for action in prompt.actions]
        for key, stage in enumerate(prompt.stages):
            yield f"  {key}  {stage.name}" + (f": {stage.meaning}" if stage.meaning else "")
            hints[0] = f"0 to {key} gives the stage"
        if (proposed := prompt.stage_of(prompt.progress, prompt.success)) is not None:
            yield f"Proposed: {proposed}, {prompt.stages[proposed].name}."
        elif prompt.progress is not None:
            yield f"Proposed: progress {prompt.progress:.2f}, {'a' if prompt.success else 'no'} success."
        if prompt.progress is not None:
            hints.insert(0, "Enter confirms")
        if console.stopped.is_set():
            hints[0] = hints[0].replace("Enter", f"the word {prompt.actions[0]}", 1)
        yield f"[{'; '.join(hints)}]"

    def _save_pictures(self) -> dict[str, Path]:
        cameras, saved = self._console.ghosted or self._console.cameras[:1], {}
        for camera in cameras:
            if picture := self._console.picture(camera):
                saved[camera] = self._folder / (f"ghost-{camera}.jpg" if len(cameras) > 1 else "ghost.jpg")
                with files.replacing(saved[camera]) as scratch:
                    scratch.write_bytes(picture)
        return saved

    def listen(self) -> None:
        """Queue each answer, or stop the arm, until ``closed`` is set or the input ends."""
        if sys.stdin.isatty():
            with suppress(OSError):  # from a terminal that has hung up
                for key in read_keys(self.closed):
                    self._take_key(key)
            if not self.closed.is_set():
                self._console.lose_operator("The terminal's input has ended")
        else:
            # Piped answers all come at once, so an empty line is no stop.
            while (line := read_line(cancel=self.closed)) is not None:
                self._take_line(line)
        self._lines.put(None)

    def _take_line(self, line: str) -> None:
        if line.lower() == "stop":
            _press(self._console.stop)
        elif line.lower() == "done" and not self._asking.is_set():
            _press(self._console.finish_trial)
        else:
            self._open = None
            self._lines.put(line)

    def _take_key(self, key: str) -> None:
        prompt, is_enter = self._open, key in "\r\n"
        if key != " ":  # It answers no question, so the stage's key may follow it at once.
            self._key_at = time.monotonic()
        if key == "\x1b" or (is_enter and not self._asking.is_set()):
            _press(self._console.stop)
        elif prompt is None:
            if key == " ":
                _press(self._console.finish_trial)
        elif is_enter or (prompt.stages and key.isdecimal() and not self._line):
            line, self._line = (self._line + key).strip(), ""
            say(key.strip())
            self._take_line(line)
        elif key in "\x7f\b" and self._line:
            self._line = self._line[:-1]
            _echo("\b \b")
        elif key.isprintable() and (self._line + key).strip():
            self._line += key
            _echo(key)


def _press(button: Callable[[], None]) -> None:
    try:
        button()
    except SimrealError as error:
        logger.warning("%s", error)


def _echo(text: str) -> None:
    print(text, end="", file=sys.stderr, flush=True)


def parse_answer(line: str, prompt: Prompt) -> Answer:
    if not line.strip():
        return Answer(action=prompt.actions[0], progress=prompt.progress, success=prompt.success)
    first, *rest = line.split(maxsplit=1)
    word, rest_text = _ABBREVIATIONS.get(first.lower(), first.lower()), "".join(rest)
    if word.isalpha():
        return Answer(action=word, progress=prompt.progress, success=prompt.success, reason=rest_text)
    if word.isdecimal() and not rest_text and int(word) < len(prompt.stages):
        stage = prompt.stages[int(word)]
        return Answer(action="confirm", progress=stage.progress, success=stage.success)
    success, _, reason = rest_text.partition(" ")
    progress = parse_progress(word)
    return Answer(action="confirm", progress=progress, success=_SUCCESS.get(success.lower()), reason=reason)


@contextmanager
def terminal_operator(console: OperatorConsole, folder: Path) -> Iterator[TerminalOperator]:
    operator = TerminalOperator(console, folder)
    listener = threading.Thread(target=operator.listen, name="operator", daemon=True)
    listener.start()
    try:
        yield operator
    finally:
        operator.closed.set()
        listener.join(1.0)
