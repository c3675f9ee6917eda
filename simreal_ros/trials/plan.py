"""The plan of a set of trials: everything that must be fixed before anybody sees a result."""

import hashlib
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, TypeVar

import pydantic

from simreal_ros import files

VERSION = 1
FILE_NAME = "plan.yaml"
SIM_FILE_NAME = "sim.csv"
"""The panel's rows when the plan was made. A panel that grows later cannot change the analysis."""
DEFAULT_TRIALS, MAX_TRIALS = 30, 1000
DEFAULT_ALPHA = 0.05
DEFAULT_SCORE = "progress"
HARDWARE_TYPES = ("real", "emulated", "mujoco")
"""From the strongest evidence to the weakest."""

ScoreName = Literal["progress", "success"]
ItemT = TypeVar("ItemT")


class TrialPlan(files.Document):
    version: int = VERSION
    created: str
    panel: str
    """The panel's folder, relative to the plan's."""
    task: str
    task_digest: str
    twin: str
    twin_fitted: bool
    hardware_type: Literal["real", "emulated", "mujoco"]
    policies: dict[str, str] = pydantic.Field(min_length=1)
    """Each policy's digest, by name."""
    checkpoints: dict[str, str] = pydantic.Field(default_factory=dict)
    """The checkpoint that each served policy was, by name."""
    trials: int = pydantic.Field(ge=1, le=MAX_TRIALS)
    """The number of trials of each policy."""
    alpha: float = pydantic.Field(gt=0, lt=1)
    score: ScoreName
    stop_early: bool
    seed: int = pydantic.Field(ge=0)
    """Seeds the draw of starts, and the policies' order on each."""
    starts: tuple[int, ...]
    """The panel's seeds to run, in order."""

    @pydantic.model_validator(mode="after")
    def _one_start_a_trial(self) -> "TrialPlan":
        if not len(self.starts) == len(set(self.starts)) == self.trials:
            raise ValueError(f"starts should list {self.trials} different seeds; a plan cannot be edited")
        return self

    @property
    def backend(self) -> str:
        """The hardware type as the scores CSV spells it."""
        return "sim" if self.hardware_type == "mujoco" else self.hardware_type

    @property
    def claims(self) -> int:
        return count_claims(len(self.policies))

    def order(self, start: int) -> list[str]:
        """The order in which the policies run on one start."""
        return drawn(self.policies, f"{self.seed} order {start}")


def count_claims(policies: int) -> int:
    """One interval for each policy, and one comparison for each two."""
    return policies + math.comb(policies, 2)


def drawn(items: Iterable[ItemT], salt: str) -> list[ItemT]:
    """The items in a random order that depends on the salt alone, whatever the libraries' versions."""
    return sorted(items, key=lambda item: hashlib.sha256(f"{salt} {item}".encode()).digest())


def default_folder(panel: Path, hardware_type: str) -> Path:
    return panel / f"trials-{hardware_type}"


def has_plan(folder: Path) -> bool:
    return (folder / FILE_NAME).is_file()


def read_plan(folder: Path) -> TrialPlan:
    path = folder / FILE_NAME
    document = files.read_yaml(path)
    files.check_version(document, newest=VERSION, source=path)
    if "created" in document:  # YAML reads a time without quotes as a date.
        document["created"] = str(document["created"])
    return files.validate(TrialPlan, document, source=path)


def write_plan(folder: Path, plan: TrialPlan) -> None:
    files.write_yaml(folder / FILE_NAME, plan.model_dump(mode="json"))
