"""The stored finding of whether a policy takes a twin for real, for panels and verdicts to carry."""

import datetime
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import pydantic

from simreal_ros import files
from simreal_ros.errors import InputError

logger = logging.getLogger(__name__)

VERSION = 1
FOLDER_NAME = "checks"
SUFFIX = ".check.json"
LIMIT = 0.5
"""The largest ratio at which a policy takes the twin for real. One that lost all that the pictures tell,
and moved as it does on average, would have 1."""
CONFIDENCE = 0.9

Conclusion = Literal["real", "not_real", "unclear"]


class Shift(files.Document):
    """What the twin's pictures do to a policy's actions. Angles are root mean squares, in degrees."""

    shift: float = pydantic.Field(ge=0)
    """How far the actions move from those on the real pictures."""
    spread: float = pydantic.Field(gt=0)
    """How much the actions on real pictures vary between episodes, at the same stage."""
    ratio: float = pydantic.Field(ge=0)
    low: float = pydantic.Field(ge=0)
    high: float = pydantic.Field(ge=0)
    """The ratio's interval, over episodes."""


class Subject(files.Document):
    """The digests of what was checked."""

    policy: str
    twin: str
    bench: str = ""
    task: str = ""
    """Empty where none was given, and the object was drawn as the demonstrations suggest."""


class Belief(files.Document):
    version: int = VERSION
    subject: Subject
    identified: bool = True
    """False for a server that announces no digest, or a node that the user starts. They can change unseen."""
    policy: str
    source: str
    created: pydantic.AwareDatetime
    episodes: int = pydantic.Field(ge=2)
    together: Shift
    """With every camera's picture from the twin, as in a panel."""
    cameras: dict[str, Shift]
    """With that camera's alone."""
    joints: dict[str, Shift]
    around_grasps: Shift | None = None
    noise: float = 0.0
    """Degrees between two answers to the same real pictures. It is taken out of shifts and spreads."""
    stand_ins: dict[str, str] = pydantic.Field(default_factory=dict)
    """For each camera that the twin lacks, the one of its own that was drawn."""
    object_drawn: bool = True

    @property
    def conclusion(self) -> Conclusion:
        return (
            "real" if self.together.high <= LIMIT else "not_real" if self.together.low > LIMIT else "unclear"
        )


def now() -> datetime.datetime:
    return datetime.datetime.now(datetime.timezone.utc)


def default_folder(bench: Path | None, directory: Path = Path()) -> Path:
    """Beside the bench file, or without one in the directory that commands are run from."""
    return (bench.parent if bench else directory) / FOLDER_NAME


def save_belief(path: Path, belief: Belief) -> None:
    files.write_json(path, belief.model_dump(mode="json"))


def load_belief(path: Path) -> Belief:
    document = files.read_json(path)
    files.check_version(document, newest=VERSION, source=path)
    return files.validate(Belief, document, source=path)


def stored_in(folder: Path) -> Iterator[tuple[Path, Belief]]:
    """A file that cannot be read is passed over with a warning, since scores do not depend on it."""
    for path in sorted(folder.glob(f"[!.]*{SUFFIX}")):
        try:
            yield path, load_belief(path)
        except InputError as error:
            logger.warning("A check is left out: %s", error)
