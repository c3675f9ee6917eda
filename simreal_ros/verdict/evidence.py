"""A verdict's evidence: each task's policies, with their simulated runs and their trials."""

import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from simreal_ros.check.record import Belief
from simreal_ros.errors import InputError
from simreal_ros.panels.scores import ScoreRow
from simreal_ros.trials.log import TrialLog


@dataclass(eq=False)
class TwinRuns:
    source: Path
    runs: dict[str, dict[int, ScoreRow]] = field(default_factory=dict)
    """By policy and seed."""


@dataclass(eq=False)
class PolicyRuns:
    """One policy's simulated runs and trials, by seed."""

    name: str
    sim: dict[int, ScoreRow] = field(default_factory=dict)
    real: dict[int, ScoreRow] = field(default_factory=dict)
    """Trials without a plan, whose order is not known."""
    log: TrialLog | None = None
    """The log of its planned trials. ``sim`` is then the plan's frozen copy."""
    panel: Path | None = None
    checkpoint: str = ""

    @property
    def family(self) -> str:
        named = {row.text("family") for row in (*self.sim.values(), *self.real.values())} - {""}
        return named.pop() if len(named) == 1 else ""

    @property
    def tried(self) -> bool:
        return bool(self.real) or self.log is not None


@dataclass(eq=False)
class TaskEvidence:
    name: str
    policies: dict[str, PolicyRuns] = field(default_factory=dict)
    twin: str = ""
    """The one whose runs the policies hold: the plan's, or else the first that was given."""
    twins: dict[str, TwinRuns] = field(default_factory=dict)
    """Every twin that was given, by digest."""
    lacks: dict[str, Path] = field(default_factory=dict)
    """A table that lacks each kind of score, if one does."""
    hardware_type: str | None = None
    """What the trials ran on; None where there are none."""
    unused: list[Path] = field(default_factory=list)
    """Other trials in the same panel, which this verdict does not use."""
    unfinished: dict[Path, Counter[str]] = field(default_factory=dict)
    """For each panel that has seeds still to run, how many each policy lacks."""
    beliefs: dict[str, Belief | None] = field(default_factory=dict)
    """For each simulated camera policy, whether it takes the twin for real. None if unchecked."""
    _origins: dict[str, tuple[str, Path]] = field(default_factory=dict)

    @property
    def logs(self) -> list[TrialLog]:
        return list(dict.fromkeys(runs.log for runs in self.policies.values() if runs.log))

    @property
    def race_log(self) -> TrialLog | None:
        """A race is a task's only set of trials."""
        return next((log for log in self.logs if log.plan.race), None)

    @property
    def has_table(self) -> bool:
        """Whether some trials come without a plan."""
        return any(runs.real for runs in self.policies.values())

    def runs(self, policy: str) -> PolicyRuns:
        if policy not in self.policies:
            self.policies[policy] = PolicyRuns(policy)
        return self.policies[policy]

    def _expect_same(self, kind: str, value: str, path: Path, remedy: str) -> None:
        first, origin = self._origins.setdefault(kind, (value, path))
        if first != value:
            raise InputError(
                f"Mixed {kind} for task {self.name!r}: {origin} has {first}, and {path} has {value}. "
                f"{remedy}."
            )

    def set_twin(self, twin: str, path: Path) -> None:
        if twin:
            self._expect_same(
                "twins",
                twin,
                path,
                "Run a verdict on each. Several twins can only be judged against trials that they share",
            )
            self.twin = twin

    def check_definition(self, digest: str, path: Path) -> None:
        self._expect_same("definitions", digest, path, "The task has changed: run a verdict on each")

    def check_policy(self, name: str, digest: str, checkpoint: str, path: Path) -> None:
        remedy = "One name stood for two policies: run a verdict on each"
        self._expect_same(f"versions of policy {name!r}", digest, path, remedy)
        if name in self.policies:
            self.policies[name].checkpoint = checkpoint

    def set_hardware(self, hardware_type: str, path: Path) -> None:
        self._expect_same("backends", f"{hardware_type} trials", path, "Give one kind at a time")
        self.hardware_type = hardware_type


def panel_folder(log: TrialLog) -> Path | None:
    return None if log.plan.panel is None else Path(os.path.normpath(log.folder / log.plan.panel))
