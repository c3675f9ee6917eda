"""Loading panels, trials and score CSVs as a verdict's evidence, and refusing inconsistent ones."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from simreal_ros.errors import InputError
from simreal_ros.panels import plan as panel_plan
from simreal_ros.panels import scores
from simreal_ros.panels.scores import RowKey, ScoreRow, describe, read_scores
from simreal_ros.trials import log as trial_log
from simreal_ros.trials import plan as trial_plan
from simreal_ros.trials.log import TrialLog
from simreal_ros.trials.plan import TrialPlan

MAX_TASKS = 100
MAX_POLICIES = 100
"""In one task."""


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
    hardware_type: str | None = None
    """What the trials ran on; None where there are none."""
    unused: list[Path] = field(default_factory=list)
    """Other trials in the same panel, which this verdict does not use."""
    _origins: dict[str, tuple[str, Path]] = field(default_factory=dict)

    @property
    def logs(self) -> list[TrialLog]:
        return list(dict.fromkeys(runs.log for runs in self.policies.values() if runs.log))

    @property
    def race_log(self) -> TrialLog | None:
        """A race is a task's only set of trials."""
        return next((log for log in self.logs if log.plan.race), None)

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
            self._expect_same("twins", twin, path, "A verdict holds for one twin: run a verdict on each")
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


def gather(paths: Sequence[Path]) -> list[TaskEvidence]:
    """Each path is a panel folder (with the trials inside it), a trials folder or a scores CSV."""
    tables, folders = _sort_paths(paths)
    tasks: dict[str, TaskEvidence] = {}
    origins: dict[RowKey, Path] = {}
    for path in tables:
        _add_table(tasks, origins, path)
    for folder in folders:
        log = TrialLog(folder, trial_plan.read_plan(folder))
        task = tasks.setdefault(log.plan.task, TaskEvidence(log.plan.task))
        _add_trials(task, log)
        task.unused += [other for other in _other_plans(log, folders) if other not in task.unused]
    if not tasks:
        raise InputError(f"There are no scores in {', '.join(map(str, paths))}. Run `simreal panel` first.")
    for task in tasks.values():
        _check_task(task, origins)
    return list(tasks.values())


def _sort_paths(paths: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """Split the paths into CSVs and trials folders."""
    tables, given = {}, {}
    found: dict[str, list[Path]] = defaultdict(list)
    for path in paths:
        folder = path.parent if path.name in (scores.FILE_NAME, trial_plan.FILE_NAME) else path
        if trial_plan.has_plan(folder):
            given[folder.resolve()] = folder
        elif not path.is_dir():
            tables[path.resolve()] = path
        elif (path / scores.FILE_NAME).is_file():
            tables[(path / scores.FILE_NAME).resolve()] = path / scores.FILE_NAME
            for inner in sorted(path.glob(f"*/{trial_plan.FILE_NAME}")):
                found[trial_plan.read_plan(inner.parent).hardware_type].append(inner.parent)
        else:
            raise InputError(
                f"{path} has no {scores.FILE_NAME}. Give a panel folder, a trials folder or a CSV."
            )
    # Use the trials that were named; otherwise prefer real ones to rehearsals.
    best = next((found[kind] for kind in trial_plan.HARDWARE_TYPES if kind in found), [])
    return list(tables.values()), list(given.values()) or _latest_studies(best)


def _latest_studies(folders: Sequence[Path]) -> list[Path]:
    """The newest study that was begun, and older ones as far as they fit in one verdict with it."""
    plans = {
        folder: trial_plan.read_plan(folder) for folder in {one.resolve(): one for one in folders}.values()
    }

    def recency(folder: Path) -> tuple[bool, str, Path]:
        return (folder / trial_log.FILE_NAME).exists(), plans[folder].created, folder

    def fit(one: TrialPlan, other: TrialPlan) -> bool:
        apart = not (one.race or other.race or one.policies.keys() & other.policies.keys())
        return (one.task != other.task or apart) and (one.alpha, one.score) == (other.alpha, other.score)

    chosen: list[Path] = []
    for folder in sorted(plans, key=recency, reverse=True):
        if all(fit(plans[folder], plans[other]) for other in chosen):
            chosen.append(folder)
    return [folder for folder in plans if folder in chosen]


def _add_table(tasks: dict[str, TaskEvidence], origins: dict[RowKey, Path], path: Path) -> None:
    panel = path.parent if path.name == scores.FILE_NAME and panel_plan.has_plan(path.parent) else None
    for row in read_scores(path):
        if row.task not in tasks:
            tasks[row.task] = TaskEvidence(row.task)
        if len(tasks) > MAX_TASKS:
            raise InputError(f"{path} takes the tasks over the limit of {MAX_TASKS}. Give fewer at a time.")
        task, runs = tasks[row.task], tasks[row.task].runs(row.policy)
        task.set_twin(row.text("twin"), path)
        if (origin := origins.setdefault(row.key, path)) != path:
            raise InputError(f"{origin} and {path} hold duplicate rows for {describe(row)}. Keep one.")
        if row.backend == "sim":
            runs.sim[row.seed], runs.panel = row, panel
        else:
            task.set_hardware(row.backend, path)
            runs.real[row.seed] = row
    if panel and (plan := panel_plan.read_plan(panel)).task_name in tasks:
        tasks[plan.task_name].check_definition(plan.setup.task.digest, panel)
        for name, entry in plan.policies.items():
            tasks[plan.task_name].check_policy(name, entry.digest, entry.checkpoint, panel)


def _add_trials(task: TaskEvidence, log: TrialLog) -> None:
    plan, folder = log.plan, log.folder
    task.set_twin(plan.twin, folder)
    task.set_hardware(plan.hardware_type, folder)
    task.check_definition(plan.task_digest, folder)
    _check_scores_match(log)
    for twin in {row.text("twin") for rows in log.simulated.values() for row in rows.values()}:
        task.set_twin(twin, folder / trial_plan.SIM_FILE_NAME)
    if task.race_log or (plan.race and any(runs.tried for runs in task.policies.values())):
        raise InputError(
            f"{folder} cannot be combined with the other trials given, since a race has a verdict of its "
            "own. Name one set."
        )
    for policy in plan.policies:
        runs = task.runs(policy)
        task.check_policy(policy, plan.policies[policy], plan.checkpoints.get(policy, ""), folder)
        if runs.tried:
            raise InputError(
                f"{policy!r} has trials in {folder} and in {runs.log.folder if runs.log else 'a CSV'}. "
                "Trials cannot be pooled after a look at some of them: name one set."
            )
        runs.log, runs.sim, runs.panel = log, log.simulated.get(policy, {}), runs.panel or panel_folder(log)


def panel_folder(log: TrialLog) -> Path | None:
    return None if log.plan.panel is None else Path(os.path.normpath(log.folder / log.plan.panel))


def _other_plans(log: TrialLog, given: Sequence[Path]) -> Iterator[Path]:
    """Other trials in the log's panel of the same task and hardware type."""
    panel = panel_folder(log)
    for path in sorted(panel.glob(f"*/{trial_log.FILE_NAME}")) if panel else ():
        if path.parent.resolve() not in {folder.resolve() for folder in given}:
            with contextlib.suppress(InputError):
                plan = trial_plan.read_plan(path.parent)
                if (plan.task, plan.hardware_type) == (log.plan.task, log.plan.hardware_type):
                    yield path.parent


def _check_scores_match(log: TrialLog) -> None:
    path = log.folder / scores.FILE_NAME
    logged = {row.key: row for row in log.score_rows()}
    for row in read_scores(path) if path.exists() else ():
        original = logged.get(row.key)
        if not original or original.success != row.success or abs(original.progress - row.progress) > 1e-6:
            raise InputError(
                f"{path} differs from the log beside it for {describe(row)}. It is written from the log: "
                "delete it, or copy it elsewhere to analyse it without the plan."
            )


def _check_task(task: TaskEvidence, origins: dict[RowKey, Path]) -> None:
    if len(task.policies) > MAX_POLICIES:
        raise InputError(
            f"Task {task.name!r} has {len(task.policies)} policies, over the limit of {MAX_POLICIES}."
        )
    simulated = any(runs.sim for runs in task.policies.values())
    for runs in task.policies.values():
        for row in runs.real.values():
            if simulated and row.seed not in runs.sim:
                raise InputError(
                    f"{origins[row.key]}: unpaired seed. There is no sim row for {describe(row)}. Simulate "
                    "that start too, or give the trials alone for a real-only verdict."
                )
            if row.text("planned") == "race":
                raise InputError(
                    f"{origins[row.key]} has the scores of a race, in which the results decided how many "
                    "trials each policy ran. They hold only with their plan and log: give the trials' folder."
                )
            if (planned := row.text("planned")).isdecimal() and int(planned) != len(runs.real):
                raise InputError(
                    f"{origins[row.key]} has {len(runs.real)} of the {planned} trials planned for policy "
                    f"{row.policy!r}. Such scores hold only with their plan and log: give the trials' folder."
                )
