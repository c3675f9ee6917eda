"""Loading panels, trials and tables as a verdict's evidence, and refusing inconsistent ones."""

import contextlib
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from simreal_ros.errors import InputError
from simreal_ros.panels import plan as panel_plan
from simreal_ros.panels import scores
from simreal_ros.panels.beliefs import find_beliefs
from simreal_ros.panels.scores import RowKey, ScoreRow, describe, read_scores
from simreal_ros.policies.failure import was_absent
from simreal_ros.trials import log as trial_log
from simreal_ros.trials import plan as trial_plan
from simreal_ros.trials.log import TrialLog
from simreal_ros.trials.plan import TrialPlan
from simreal_ros.verdict import eval_info
from simreal_ros.verdict.evidence import TaskEvidence, TwinRuns, panel_folder
from simreal_ros.verdict.own_tables import FIRST_NAMED_SEED, ScoreTable, TableOptions, read_own_table

MAX_TASKS = 100
MAX_POLICIES = 100
"""In one task."""
UNNAMED_TASK = "unnamed"

Origins = dict[tuple[RowKey, str], Path]
"""The file of each row, by its key and, if it is simulated, its twin."""


def gather(paths: Sequence[Path], options: TableOptions | None = None) -> list[TaskEvidence]:
    """Each path is a panel (with the trials inside it), a trials folder, a CSV or an ``eval_info.json``."""
    table_paths, folders = _sort_paths(paths)
    tables = _read_tables(table_paths, options or TableOptions())
    logs = [TrialLog(folder, trial_plan.read_plan(folder)) for folder in folders]
    named = {row.task for table in tables for row in table.rows if row.task} | {log.plan.task for log in logs}
    unnamed = named.pop() if len(named) == 1 else UNNAMED_TASK
    tasks: dict[str, TaskEvidence] = {}
    origins: Origins = {}
    for table in tables:
        _add_table(tasks, origins, table, unnamed)
    for log in logs:
        task = tasks.setdefault(log.plan.task, TaskEvidence(log.plan.task))
        _add_trials(task, log)
        task.unused += [other for other in _other_plans(log, folders) if other not in task.unused]
    if not tasks:
        raise InputError(f"There are no scores in {', '.join(map(str, paths))}.")
    for task in tasks.values():
        _choose_twin(task)
        _check_task(task, origins)
        _add_beliefs(task)
    return list(tasks.values())


def _sort_paths(paths: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """Split the paths into tables and trials folders."""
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
        elif (path / eval_info.FILE_NAME).is_file():
            tables[(path / eval_info.FILE_NAME).resolve()] = path / eval_info.FILE_NAME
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


def _panel_of(path: Path) -> Path | None:
    return path.parent if path.name == scores.FILE_NAME and panel_plan.has_plan(path.parent) else None


def _read_tables(paths: Sequence[Path], options: TableOptions) -> list[ScoreTable]:
    read = eval_info.read_eval_infos([path for path in paths if path.suffix.lower() == ".json"])
    read |= {path: ScoreTable(path, read_scores(path)) for path in paths if _panel_of(path)}
    return [read.get(path) or read_own_table(path, options) for path in paths]


def _add_table(tasks: dict[str, TaskEvidence], origins: Origins, table: ScoreTable, unnamed: str) -> None:
    """Rows without a task belong to the task ``unnamed``."""
    path, panel = table.path, _panel_of(table.path)
    for row in (row if row.task else replace(row, task=unnamed) for row in table.rows):
        if row.backend == "sim" and (_is_blank(row, table) or was_absent(row.text("failure"))):
            continue
        if row.task not in tasks:
            tasks[row.task] = TaskEvidence(row.task)
        if len(tasks) > MAX_TASKS:
            raise InputError(f"{path} takes the tasks over the limit of {MAX_TASKS}. Give fewer at a time.")
        task, runs, twin = tasks[row.task], tasks[row.task].runs(row.policy), row.text("twin")
        task.lacks |= dict.fromkeys(table.lacks, path)
        if (origin := origins.setdefault((row.key, twin if row.backend == "sim" else ""), path)) != path:
            raise InputError(
                f"{origin} and {path} hold duplicate rows for {describe(row)}. Keep one or, if they are from "
                "two simulators, name each in a column called twin."
            )
        if row.backend == "sim":
            if twin not in task.twins:
                task.twins[twin] = TwinRuns(panel or path)
            task.twins[twin].runs.setdefault(row.policy, {})[row.seed] = row
            runs.panel = runs.panel or panel
        else:
            task.set_twin(twin, path)
            task.set_hardware(row.backend, path)
            runs.real[row.seed] = row
    if panel and (plan := panel_plan.read_plan(panel)).task_name in tasks:
        tasks[plan.task_name].check_definition(plan.setup.task.digest, panel)
        for name, entry in plan.policies.items():
            tasks[plan.task_name].check_policy(name, entry.digest, entry.checkpoint, panel)
        scored = {(row.policy, row.seed) for row in table.rows if not was_absent(row.text("failure"))}
        planned = (run for run in plan.runs() if run == run.unperturbed)
        if left := Counter(run.policy for run in planned if (run.policy, run.seed) not in scored):
            tasks[plan.task_name].unfinished[panel] = left


def _is_blank(row: ScoreRow, table: ScoreTable) -> bool:
    return any(math.isnan(row.value(score)) for score in scores.SCORES if score not in table.lacks)


def _choose_twin(task: TaskEvidence) -> None:
    """Give the policies one twin's runs. The choice ignores the scores, or the intervals would not hold."""
    tried = {name for name, runs in task.policies.items() if runs.tried}
    for name, twin in task.twins.items():
        if not task.twin or tried.isdisjoint(twin.runs):
            task.set_twin(name, twin.source)
    used = task.twins.setdefault(task.twin, TwinRuns(task.logs[0].folder if task.logs else Path()))
    if task.twin and (unlabelled := task.twins.pop("", None)):
        for policy, rows in unlabelled.runs.items():
            used.runs[policy] = rows | used.runs.get(policy, {})
    for policy, rows in used.runs.items():
        if (runs := task.runs(policy)).log is None:
            runs.sim = rows
    used.runs |= {name: runs.sim for name, runs in task.policies.items() if runs.sim}
    # A policy that only another twin ran has no score here.
    task.policies = {name: runs for name, runs in task.policies.items() if runs.sim or runs.tried}
    if not used.runs:
        del task.twins[task.twin]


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
        runs.log, runs.sim = log, log.simulated.get(policy, {})
        own = panel_folder(log)
        runs.panel = own if own and panel_plan.has_plan(own) else runs.panel or own


def _add_beliefs(task: TaskEvidence) -> None:
    """From each policy's panel, provided that its simulated runs are still that panel's."""
    for panel in dict.fromkeys(runs.panel for runs in task.policies.values()):
        if panel is None or not panel_plan.has_plan(panel):
            continue
        plan = panel_plan.read_plan(panel)
        for name, belief in find_beliefs(panel, plan).items():
            if (runs := task.policies.get(name)) and runs.sim and runs.panel == panel:
                digests = plan.policies[name].digest, plan.setup.task.digest
                tried = (runs.log.plan.policies[name], runs.log.plan.task_digest) if runs.log else digests
                task.beliefs[name] = belief if plan.setup.twin == task.twin and tried == digests else None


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


def _check_task(task: TaskEvidence, origins: Origins) -> None:
    if len(task.policies) > MAX_POLICIES:
        raise InputError(
            f"Task {task.name!r} has {len(task.policies)} policies, over the limit of {MAX_POLICIES}."
        )
    for runs in task.policies.values():
        numbered = any(seed < FIRST_NAMED_SEED for seed in runs.sim)
        for row in runs.real.values():
            if numbered and row.seed < FIRST_NAMED_SEED and row.seed not in runs.sim:
                raise InputError(
                    f"{origins[row.key, '']}: unpaired seed. There is no sim row for {describe(row)}. "
                    "Simulate that start too, or give the trials alone for a real-only verdict."
                )
            if row.text("planned") == "race":
                raise InputError(
                    f"{origins[row.key, '']} has the scores of a race, in which the results decided how many "
                    "trials each policy ran. They hold only with their plan and log: give the trials' folder."
                )
            if (planned := row.text("planned")).isdecimal() and int(planned) != len(runs.real):
                raise InputError(
                    f"{origins[row.key, '']} has {len(runs.real)} of the {planned} trials planned for policy "
                    f"{row.policy!r}. Such scores hold only with their plan and log: give the trials' folder."
                )
