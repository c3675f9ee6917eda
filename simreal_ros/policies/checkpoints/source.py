"""A checkpoint's folder as a policy, with the options that follow its path."""

import contextlib
import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from simreal_ros.arm.calibration import Calibration
from simreal_ros.arm.cameras import parse_size
from simreal_ros.arm.units import UNITS
from simreal_ros.errors import InputError, unknown_choice
from simreal_ros.policies.adapter import Adapted
from simreal_ros.policies.checkpoints import description
from simreal_ros.policies.checkpoints.description import (
    IMAGES,
    CheckpointInterface,
    TrainingSettings,
    describe_checkpoint,
    find_checkpoint,
    find_dataset,
)
from simreal_ros.policies.checkpoints.environment import find_python
from simreal_ros.policies.checkpoints.process import ServerProcess
from simreal_ros.policies.interface import Interface
from simreal_ros.policies.remote import ServerSource

logger = logging.getLogger(__name__)

OPTIONS = ("dataset", "units", "rate", "camera", "image_size", "instruction", "device")


@dataclass(frozen=True)
class TrainingData:
    """A study's dataset, which stands for the one that a checkpoint was trained on if that is not found."""

    path: str
    units: str


@dataclass(frozen=True, kw_only=True)
class CheckpointSource:
    label: str
    """The path as the user gave it."""
    path: Path
    settings: TrainingSettings
    device: str | None = None
    trained_on: TrainingData | None = None
    given: Interface = field(default_factory=Interface)
    source: str = "--policy"
    """The policy YAML that ``given`` is from."""

    def check(self) -> None:
        with _quiet():
            self.describe(weigh=False)
        find_python()

    def cameras(self) -> dict[str, tuple[int, int] | None]:
        with _quiet():
            return {name: camera.size for name, camera in self.describe(weigh=False).cameras.items()}

    def identity(self) -> Any:
        with _quiet():
            return [self.describe().stated, self.given.stated]

    def describe(self, *, weigh: bool = True) -> CheckpointInterface:
        """What its server will announce. Without ``weigh``, its digest does not follow the weights."""
        folder = self._folder
        try:
            described = describe_checkpoint(folder, self._settings(folder), weigh=weigh)
        except InputError as error:
            if " --" not in f" {error}":
                raise
            raise InputError(
                f"{error} With --policy, such flags follow the path, as in "
                f"{self.label},units=degrees,rate=30,dataset=DIR,camera=front=top."
            ) from error
        return described.model_copy(update={"checkpoint": self.label[-500:]})

    def serve(self) -> ServerProcess:
        """Start its server, which the caller must close."""
        folder, described = self._folder, self.describe(weigh=False)
        if self.trained_on and self._assumes_data(folder) and not find_dataset(folder, None):
            logger.info("Taking %s to have been trained on %s.", self.label, self.trained_on.path)
        return ServerProcess(folder, described.served(), self.device)

    def at(self, url: str) -> ServerSource:
        """This checkpoint, on a server that ``serve`` has started."""
        return ServerSource(url, self.given, self.source)

    def load(self, task: object, calibration: Calibration) -> Adapted:
        server = self.serve()
        try:
            return self.at(server.url).load(task, calibration, on_close=server.close)
        except BaseException:
            server.close()
            raise

    @property
    def _folder(self) -> Path:
        return find_checkpoint(str(self.path.absolute()))

    def _settings(self, folder: Path) -> TrainingSettings:
        """The options, then what the YAML states, then what the study's dataset shows."""
        own = self.settings
        settings = replace(own, units=own.units or self.given.units, rate=own.rate or self.given.rate)
        if not (self.trained_on and self._assumes_data(folder)):
            return settings
        return replace(
            settings, dataset=Path(self.trained_on.path), units=settings.units or self.trained_on.units
        )

    def _assumes_data(self, folder: Path) -> bool:
        assert self.trained_on is not None
        own, study = self.settings, Path(self.trained_on.path)
        if not os.path.isfile(study / "meta/info.json"):
            return False
        if found := find_dataset(folder, own.dataset):
            return found.resolve() == study.resolve()
        return not ((own.units or self.given.units) and (own.rate or self.given.rate))


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """A checkpoint is described many times. Its warnings are given when it is served."""
    before, description.logger.disabled = description.logger.disabled, True
    try:
        yield
    finally:
        description.logger.disabled = before


def with_options(
    source: CheckpointSource, options: Iterable[tuple[str, str]], folder: Path
) -> CheckpointSource:
    """Apply ``serve``'s flags, given as keys and values. A relative dataset is looked up from ``folder``."""
    for key, text in options:
        try:
            source = _with_option(source, key.lower().replace("-", "_"), text, folder)
        except InputError as error:
            raise InputError(f"Policy {source.label}: {error}") from error
    return source


def _with_option(source: CheckpointSource, key: str, text: str, folder: Path) -> CheckpointSource:
    if key not in OPTIONS:
        raise unknown_choice("option", key, OPTIONS)
    if key == "device":
        return replace(source, device=text)
    value: Any = text
    if key == "dataset":
        value = folder / Path(text).expanduser()
    elif key == "image_size":
        value = parse_size(text, smallest=1)
    elif key == "units" and (value := text.lower()) not in UNITS:
        raise unknown_choice("units", text, UNITS)
    elif key == "rate":
        try:
            value = float(text)
        except ValueError:
            raise InputError(f"rate is a number of actions a second, such as 30, not {text!r}.") from None
    elif key == "camera":
        theirs, equals, ours = text.partition("=")
        if not equals:
            raise InputError(f"write it like camera=front=top, the checkpoint's name first, not {text!r}.")
        key, value = "cameras", {**source.settings.cameras, theirs.removeprefix(IMAGES): ours}
    return replace(source, settings=replace(source.settings, **{key: value}))
