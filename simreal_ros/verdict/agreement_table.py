"""Reading the agreement CSV: ``task,policy,real,sim``, then any other columns."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import numpy as np

from simreal_ros import tables
from simreal_ros.errors import InputError, unknown_choice
from simreal_ros.panels.scores import names, unit_scores

MAX_BYTES = 1 << 20
MAX_TASKS = 200
MAX_POLICIES = 100
MAX_CONDITIONS = 200

_UNPERTURBED = ("none", "0", "baseline", "nominal", "default")


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One row, as one evaluator sees it. A blank score or count is NaN."""

    task: str
    policy: str
    perturbation: str
    severity: str
    real: float
    sim: float
    n_real: float
    n_sim: float

    @property
    def unperturbed(self) -> bool:
        cells = [_without_zeros(cell.lower()) for cell in (self.perturbation, self.severity) if cell]
        return not cells or any(cell in _UNPERTURBED for cell in cells)

    @staticmethod
    def pooled(entries: Sequence["Entry"]) -> "Entry":
        """The mean of several rows, with the trial count that a mean of equal weights is worth."""
        return replace(
            entries[0],
            real=fmean(entry.real for entry in entries),
            sim=fmean(entry.sim for entry in entries),
            n_real=len(entries) / fmean(1 / entry.n_real for entry in entries),
            n_sim=len(entries) / fmean(1 / entry.n_sim for entry in entries),
        )


def _without_zeros(cell: str) -> str:
    return "0" if cell.startswith("0") and not cell.strip("0.,% ") else cell


@dataclass(frozen=True)
class AgreementTable:
    entries: Mapping[str, Sequence[Entry]]
    """By evaluator."""

    def by_task(self, evaluator: str) -> dict[str, list[Entry]]:
        grouped = defaultdict(list)
        for entry in self.entries[evaluator]:
            grouped[entry.task].append(entry)
        return dict(grouped)


def read_agreement_table(path: Path, evaluators: Sequence[str] = ()) -> AgreementTable:
    """By default the evaluators are ``sim``, and each other column X that has its trial counts in ``n_X``."""
    required = ("task", "policy", "real", *(() if evaluators else ("sim",)))
    table = tables.read_table(path, required, aliases={"factor": "perturbation"}, max_bytes=MAX_BYTES)
    if not len(table):
        raise InputError(f"{path} has no rows under its header. Add one for each task and policy.")
    chosen = _evaluators(table, evaluators)
    conditions = [
        table.text(name) if name in table else [""] * len(table) for name in ("perturbation", "severity")
    ]
    keys = list(zip(names(table, "task"), names(table, "policy"), *conditions, strict=True))
    _check_keys(table, keys)
    real, n_real = unit_scores(table, "real", blanks=True).tolist(), _counts(table, "real")
    entries = {}
    for name in chosen:
        sim, n_sim = unit_scores(table, name, blanks=True).tolist(), _counts(table, name)
        entries[name] = [
            Entry(
                task=task,
                policy=policy,
                perturbation=perturbation,
                severity=severity,
                real=real[row],
                sim=sim[row],
                n_real=n_real[row],
                n_sim=n_sim[row],
            )
            for row, (task, policy, perturbation, severity) in enumerate(keys)
        ]
    return AgreementTable(entries)


def _evaluators(table: tables.Table, asked: Sequence[str]) -> list[str]:
    others = [name for name in table.columns if name not in ("task", "policy", "real")]
    chosen = [tables.column_name(name) for name in asked]
    for name in chosen:
        if name not in others:
            raise unknown_choice(f"column of {table.path}", name, others)
    return list(dict.fromkeys(chosen or ["sim", *(name for name in others if f"n_{name}" in table)]))


def _counts(table: tables.Table, scores: str) -> list[float]:
    """From ``n_X``, or else from the one column whose name goes on from there, such as ``n_X_trials``."""
    longer = [name for name in table.columns if name.startswith(f"n_{scores}_") and name[2:] not in table]
    column = f"n_{scores}" if f"n_{scores}" in table or len(longer) != 1 else longer[0]
    if column not in table:
        return [math.nan] * len(table)
    counts = table.numbers(column, blanks=True)
    unscored = np.isnan(table.numbers(scores, blanks=True))
    if len(bad := np.flatnonzero(((counts < 1) | (counts % 1 > 0)) & ~unscored)):
        raise table.error(bad[0], column, "should be a whole number of trials, from 1")
    return counts.tolist()


def _check_keys(table: tables.Table, keys: Sequence[tuple[str, ...]]) -> None:
    first_seen: dict[tuple[str, ...], int] = {}
    for row, key in enumerate(keys):
        if (earlier := first_seen.setdefault(key, row)) != row:
            raise InputError(
                f"{table.path}, lines {table.line(earlier)} and {table.line(row)}: duplicate rows for policy "
                f"{key[1]!r} on task {key[0]!r}. Keep one, or tell them apart in a perturbation column."
            )
    conditions = Counter(key[:2] for key in keys)
    policies = Counter(task for task, _ in conditions)
    for what, count, limit in (
        ("tasks", len(policies), MAX_TASKS),
        ("policies in one task", max(policies.values()), MAX_POLICIES),
        ("conditions for one policy", max(conditions.values()), MAX_CONDITIONS),
    ):
        if count > limit:
            raise InputError(f"{table.path} has {count} {what}, over the limit of {limit}. Split the table.")
