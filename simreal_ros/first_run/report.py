"""The one file that an owner attaches to a report. It has no pictures and no personal paths."""

import enum
import platform
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from simreal_ros import __version__, files

VERSION = 1
NAME = "first-run.json"
HIDDEN = "<path>"
_PATH = re.compile(r"(?<![\w>/°])~?/(?!dev/|sys/)[^\s`'\"]*[^\s`'\".,;:)]")
"""Any absolute path but a device's, which says what kind of adapter the arm has."""


class Outcome(str, enum.Enum):
    PASSED = "passed"
    FAILED = "failed"
    DECLINED = "declined"
    INTERRUPTED = "interrupted"
    NOT_RUN = "not run"


class FirstRunReport:
    """Rewritten at every change, so that a crash leaves all that came before it."""

    def __init__(self, folder: Path, steps: Sequence[str], *, backend: str, private: Iterable[Path]) -> None:
        """``private`` are paths to hide whole, since a space in one would hide only its start."""
        self.path = folder / NAME
        self.backend = backend
        self.steps: dict[str, dict[str, Any]] = {name: {"outcome": Outcome.NOT_RUN} for name in steps}
        self._private: set[str] = set()
        for path in (folder, Path.home(), Path.cwd(), *private):
            self.hide(path)
        self._write()

    def hide(self, path: Path) -> None:
        forms = (path, path.absolute(), path.resolve())
        self._private |= {str(form) for form in forms if len(form.parts) > 1 and form.parts[1] != "dev"}

    def note(self, step: str, **facts: Any) -> None:
        self.steps[step] |= facts
        self._write()

    @property
    def passed(self) -> bool:
        return all(step["outcome"] is Outcome.PASSED for step in self.steps.values())

    def _write(self) -> None:
        document = {
            "version": VERSION,
            "passed": self.passed,
            "backend": self.backend,
            "simreal_ros": __version__,
            "python": platform.python_version(),
            "system": platform.platform(),
            "steps": self.steps,
        }
        files.write_json(self.path, self._without_paths(document))

    def _without_paths(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._without_paths(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._without_paths(item) for item in value]
        if isinstance(value, Path):
            return HIDDEN
        if not isinstance(value, str) or isinstance(value, enum.Enum):
            return value
        for path in sorted(self._private, key=len, reverse=True):
            value = value.replace(path, "/path")
        return _PATH.sub(HIDDEN, value)
