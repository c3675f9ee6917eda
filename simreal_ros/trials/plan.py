"""The plan of a study: everything that must be fixed before anybody sees a result.

A study is either of fixed size, or a race. A race's budget, margin and list of policies may change later.
"""

import hashlib
import itertools
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, TypeVar

import pydantic

from simreal_ros import files
from simreal_ros.policies.options import LoopOptions
from simreal_ros.stats.control_variate import BLOCK_RUNS, PILOT_RUNS

VERSION = 2
FILE_NAME = "plan.yaml"
SIM_FILE_NAME = "sim.csv"
"""The panel's rows that the plan uses. A panel that changes later cannot change the analysis."""
TASK_FILE_NAME = "trials-task.yaml"
"""The task of a study with no panel, unless it has a scene."""
DEFAULT_TRIALS, MAX_TRIALS = 30, 1000
DEFAULT_ALPHA = 0.05
DEFAULT_SCORE = "progress"
HARDWARE_TYPES = ("real", "emulated", "mujoco")
"""From the strongest evidence to the weakest."""

ScoreName = Literal["progress", "success"]
ItemT = TypeVar("ItemT")


class RaceRules(files.Document):
    budget: int = pydantic.Field(ge=1, le=MAX_TRIALS)
    """The most trials in all."""
    margin: float = pydantic.Field(default=0.0, ge=0, lt=1)
    """The race also ends once the shortfall is within this."""
    joined: dict[str, pydantic.PositiveInt] = pydantic.Field(default_factory=dict)
    """The first round of each policy that joined late."""
    left_out: dict[str, str] = pydantic.Field(default_factory=dict)
    """The digest of each policy that missed the shortlist, from the twin's best to its worst."""


class DatasetEntry(files.Document):
    path: str
    options: dict[str, Any] = pydantic.Field(default_factory=dict)
    """How it is read: arguments of ``load_source``."""
    digest: str
    cameras: tuple[str, ...] = ()
    """The fixed cameras whose first frames show the starts."""
    starts: tuple[int, ...] = ()
    """The episodes that starts are drawn from. Empty if it has no such pictures."""


class StudyInputs(files.Document):
    """What a study with no panel keeps in place of one."""

    directory: str
    """Where the names of policies are looked up."""
    task: str = ""
    """The name of a task with a scene, or of a class. Any other task is a file in the study's folder."""
    has_scene: bool = False
    dataset: DatasetEntry | None = None
    cameras: tuple[str, ...] = ()
    """Those of the last sitting, each as ``--camera`` takes it."""
    options: LoopOptions = LoopOptions()

    @property
    def starts_from(self) -> Literal["scene", "dataset", "operator"]:
        if self.has_scene:
            return "scene"
        return "dataset" if self.dataset and self.dataset.starts else "operator"


class TrialPlan(files.Document):
    version: int = VERSION
    created: str
    panel: str | None = None
    """The panel's folder, relative to the plan's, if the study has one."""
    study: StudyInputs | None = None
    task: str
    task_digest: str
    twin: str = ""
    """The twin's digest. Empty if the study uses no simulated runs."""
    twin_fitted: bool = False
    hardware_type: Literal["real", "emulated", "mujoco"]
    policies: dict[str, str] = pydantic.Field(min_length=1)
    """Each policy's digest, by name, in the order that they entered."""
    checkpoints: dict[str, str] = pydantic.Field(default_factory=dict)
    """The checkpoint that each served policy was, by name."""
    trials: int = pydantic.Field(ge=1, le=MAX_TRIALS)
    """The number of trials of each policy. In a race, the most rounds that its budgets have allowed."""
    alpha: float = pydantic.Field(gt=0, lt=1)
    score: ScoreName
    stop_early: bool = False
    seed: int = pydantic.Field(ge=0)
    """Seeds the draw of starts, and the policies' order on each."""
    race: RaceRules | None = None
    starts: tuple[int, ...]
    """Each round's start: a number that the task turns into a scene. With a twin, a panel's seed."""

    @pydantic.model_validator(mode="after")
    def _one_start_a_trial(self) -> "TrialPlan":
        if not len(self.starts) == len(set(self.starts)) == self.trials:
            raise ValueError(f"starts should list {self.trials} different seeds; a plan cannot be edited")
        return self

    @pydantic.model_validator(mode="after")
    def _race_is_whole(self) -> "TrialPlan":
        if self.race:
            first_rounds = [self.race.joined.get(name, 1) for name in self.policies]
            if first_rounds[0] > 1 or first_rounds != sorted(first_rounds) or first_rounds[-1] > self.trials:
                raise ValueError(
                    "policies should be listed in the order that they joined; a plan cannot be edited"
                )
            if self.twin and any(start not in round_seeds(n) for n, start in enumerate(self.starts, 1)):
                raise ValueError("starts should each be one of their round's seeds; a plan cannot be edited")
        return self

    @property
    def backend(self) -> str:
        """The hardware type as the scores CSV spells it."""
        return "sim" if self.hardware_type == "mujoco" else self.hardware_type

    @property
    def claims(self) -> int:
        return count_claims(len(self.policies))

    def episode(self, trial: int) -> int | None:
        """The dataset's episode whose first frames are a round's start, if starts come from one."""
        episodes = self.study.dataset.starts if self.study and self.study.dataset else ()
        return episodes[self.starts[trial - 1] % len(episodes)] if episodes else None

    def order(self, start: int) -> list[str]:
        """The order in which the policies run on one start."""
        return drawn(self.policies, f"{self.seed} order {start}")

    def block(self, trial: int) -> list[int]:
        """The seeds of the extra simulated runs that go with one round of a race."""
        return [seed for seed in round_seeds(trial) if seed != self.starts[trial - 1]]


def round_seeds(trial: int) -> range:
    """The panel's seeds for a race's round, counted from 1: its start and block, whatever the budget."""
    return range(PILOT_RUNS + (trial - 1) * (1 + BLOCK_RUNS), PILOT_RUNS + trial * (1 + BLOCK_RUNS))


def free_starts(seed: int, count: int) -> list[int]:
    """Different random numbers below 2³¹, for a study with no twin. A larger count only adds to them.

    Their remainders on division by a dataset's size are draws from it with replacement.
    """
    starts: dict[int, None] = {}
    draws = itertools.count()
    while len(starts) < count:
        digest = hashlib.sha256(f"{seed} start {next(draws)}".encode()).digest()
        starts[int.from_bytes(digest[:4], "big") >> 1] = None
    return list(starts)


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
