"""``panel.json``: what a panel's scores were made with, and which runs it should hold."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pydantic

from simreal_ros import files
from simreal_ros.arm.geometry import RELEASE_GEOMETRY, Geometry
from simreal_ros.arm.profile import ArmProfile
from simreal_ros.errors import InputError
from simreal_ros.policies.options import LoopOptions
from simreal_ros.policies.weights import is_same_policy
from simreal_ros.tasks.factors import FACTORS, VARIANTS, Perturbation

VERSION = 2
FILE_NAME = "panel.json"
TWIN_FILE_NAME = "panel-twin.yaml"
MAX_SEEDS = 100_000
MAX_RUNS = 150_000
"""As many rows as still fit the size limit of a scores CSV."""
LEVELS = (0.25, 0.5, 0.75, 1.0)


class Run(NamedTuple):
    """One episode: unperturbed, on a step of a ramp, or in a scene variant."""

    policy: str
    seed: int
    factor: str = ""
    level: float = 0.0
    variant: str = ""

    @property
    def perturbation(self) -> Perturbation | None:
        if self.variant:
            return VARIANTS[self.variant]
        return Perturbation(self.factor, self.level, self.seed) if self.factor else None

    @property
    def unperturbed(self) -> "Run":
        return Run(self.policy, self.seed)


class NamedInput(files.Document):
    """A task or bench as the user named it, and the digest that it had."""

    given: str
    digest: str


class PolicyEntry(files.Document):
    digest: str
    """As it first was, since plans of trials hold it too."""
    wider_digest: str = ""
    """Where ``digest`` is from version 1 and misses some weights, the digest that covers them."""
    checkpoint: str = ""
    """The checkpoint that its server announced."""
    family: str = ""
    repeatable: bool = True
    real_time: bool = False
    cameras: tuple[str, ...] = ()

    def is_unchanged(self, digest: str) -> bool:
        return is_same_policy(recorded=self.wider_digest or self.digest, now=digest)

    def label(self, name: str) -> str:
        return f"policy {name}" + (f", which was {self.checkpoint}" if self.checkpoint else "")


class Setup(files.Document):
    """What every episode of a panel shares."""

    directory: str
    """Where the names of tasks, policies and benches are looked up."""
    task: NamedInput
    twin: str
    """The digest of the copy in the panel's folder."""
    calibration: dict[str, Any]
    profile: ArmProfile | None = None
    """The arm's home, floor and trim. None in a panel of version 1, which ran without them."""
    geometry: Geometry = RELEASE_GEOMETRY
    """The one that it began in, and so goes on in. Version 1 has no such key."""
    bench: NamedInput | None = None
    options: LoopOptions = LoopOptions()

    def differences(self, other: "Setup") -> list[str]:
        """The names of the settings that would make the two give different scores."""
        mine, theirs = dataclasses.asdict(self.options), dataclasses.asdict(other.options)
        pairs = {
            "task": (self.task.digest, other.task.digest),
            "twin": (self.twin, other.twin),
            "bench": (self.bench and self.bench.digest, other.bench and other.bench.digest),
            # A deadline is wall-clock time. Raising it is how a user recovers from a slow server.
            **{f"--{key}": (mine[key], theirs[key]) for key in mine if key != "deadline"},
        }
        found = [f"{name} ({old}, now {new})" for name, (old, new) in pairs.items() if old != new]
        if self.calibration != other.calibration:
            found.append("calibration")
        if (self.profile or ArmProfile()) != (other.profile or ArmProfile()):
            found.append("profile")
        return found


class PanelPlan(files.Document):
    version: int = VERSION
    task_name: str
    time_limit: float = pydantic.Field(gt=0)
    setup: Setup
    software: str = ""
    """The versions that ran it. Another MuJoCo gives scores that are as valid, but not the same."""
    policies: dict[str, PolicyEntry] = pydantic.Field(min_length=1)
    seeds: int = pydantic.Field(ge=1, le=MAX_SEEDS)
    """Every policy meets the seeds from 0 up to this."""
    race_seeds: dict[str, pydantic.PositiveInt] = pydantic.Field(default_factory=dict)
    """How many seeds a race needs, by policy. Those beyond ``seeds`` are left out of the panel's report."""
    ramps: dict[str, pydantic.PositiveInt] = pydantic.Field(default_factory=dict)
    """The number of seeds at each level, by factor."""
    variants: int = pydantic.Field(default=0, ge=0)
    """The number of seeds in each scene variant."""

    @pydantic.model_validator(mode="after")
    def _possible(self) -> "PanelPlan":
        if unknown := [factor for factor in self.ramps if factor not in FACTORS]:
            raise ValueError(f"ramps: there is no factor {unknown[0]!r}")
        if max([self.variants, *self.ramps.values()]) > self.seeds:
            raise ValueError("ramps and variants cannot have more seeds than the panel")
        most = max(
            self.seeds,
            *self.race_seeds.values(),
            len(LEVELS) * sum(self.ramps.values()),
            len(VARIANTS) * self.variants,
        )
        if most * len(self.policies) > MAX_RUNS:
            raise ValueError(f"that is over the limit of {MAX_RUNS:,} episodes of a kind; use fewer seeds")
        return self

    def seeds_of(self, policy: str) -> int:
        return max(self.seeds, self.race_seeds.get(policy, 0))

    def runs(self) -> Iterator[Run]:
        """Every planned run, the unperturbed first, and by policy so that a worker holds one in memory."""
        for policy in self.policies:
            yield from (Run(policy, seed) for seed in range(self.seeds_of(policy)))
        for policy in self.policies:
            for factor in FACTORS:
                for level in LEVELS:
                    yield from (Run(policy, seed, factor, level) for seed in range(self.ramps.get(factor, 0)))
            for variant in VARIANTS:
                yield from (Run(policy, seed, variant=variant) for seed in range(self.variants))

    def is_blind_to(self, run: Run) -> bool:
        """Whether the run must repeat the unperturbed one, since its policy cannot sense the change."""
        policy, change = self.policies[run.policy], run.perturbation
        return change is not None and change.is_only_seen and policy.repeatable and not policy.cameras


def has_plan(folder: Path) -> bool:
    return (folder / FILE_NAME).is_file()


def read_plan(folder: Path) -> PanelPlan:
    path = folder / FILE_NAME
    if not has_plan(folder):
        raise InputError(f"{folder} is not a panel: it has no {FILE_NAME}. Make one with `simreal panel`.")
    document = files.read_json(path)
    files.check_version(document, newest=VERSION, source=path)
    return files.validate(PanelPlan, document, source=path)


def write_plan(folder: Path, plan: PanelPlan) -> None:
    files.write_json(folder / FILE_NAME, plan.model_dump(mode="json"))
