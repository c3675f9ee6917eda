"""Reading the agreement CSV: ``task,policy,real,sim``, then any other columns."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import numpy as np

from simreal_ros import tables
from simreal_ros.errors import InputError, unknown_choice
from simreal_ros.panels.scores import names, refuse_duplicates, unit_scores

MAX_BYTES = 1 << 20
MAX_TASKS = 200
MAX_POLICIES = 100
MAX_CONDITIONS = 200

_UNPERTURBED = re.compile(r"none|baseline|nominal|default|0[0.,% ]*", re.IGNORECASE)


@dataclass(frozen=True)
class Entry:
    """One row, with one evaluator's score as ``sim``. A blank score or count is NaN."""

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
        cells = self.perturbation, self.severity
        return not any(cells) or any(map(_UNPERTURBED.fullmatch, cells))

    @staticmethod
    def pooled(entries: Sequence["Entry"]) -> "Entry":
        """The unweighted mean of several rows, with its effective trial counts."""
        return replace(
            entries[0],
            real=fmean(entry.real for entry in entries),
            sim=fmean(entry.sim for entry in entries),
            n_real=len(entries) / fmean(1 / entry.n_real for entry in entries),
            n_sim=len(entries) / fmean(1 / entry.n_sim for entry in entries),
        )


def read_agreement_table(path: Path, evaluators: Sequence[str] = ()) -> dict[str, dict[str, list[Entry]]]:
    """Rows by evaluator and task. The default evaluators are ``sim``, and each X with a column ``n_X``."""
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
    entries: dict[str, dict[str, list[Entry]]] = {name: {} for name in chosen}
    for name in chosen:
        sim, n_sim = unit_scores(table, name, blanks=True).tolist(), _counts(table, name)
        for key, *figures in zip(keys, real, sim, n_real, n_sim, strict=True):
            entry = Entry(*key, *figures)
            entries[name].setdefault(entry.task, []).append(entry)
    return entries


def _evaluators(table: tables.Table, asked: Sequence[str]) -> list[str]:
    others = [name for name in table.columns if name not in ("task", "policy", "real")]
    chosen = [tables.column_name(name) for name in asked]
    for name in chosen:
        if name not in others:
            raise unknown_choice(f"column of {table.path}", name, others)
    return list(dict.fromkeys(chosen or ["sim", *(name for name in others if f"n_{name}" in table)]))


def _counts(table: tables.Table, scores: str) -> list[float]:
    """Trial counts from ``n_X``, or else from the only column that begins so, such as ``n_X_trials``."""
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
    remedy = "Keep one, or tell them apart in a perturbation column"
    refuse_duplicates(table, keys, lambda row: f"policy {keys[row][1]!r} on task {keys[row][0]!r}", remedy)
    conditions = Counter(key[:2] for key in keys)
    policies = Counter(task for task, _ in conditions)
    for what, count, limit in (
        ("tasks", len(policies), MAX_TASKS),
        ("policies in one task", max(policies.values()), MAX_POLICIES),
        ("conditions for one policy", max(conditions.values()), MAX_CONDITIONS),
    ):
        if count > limit:
            raise InputError(f"{table.path} has {count} {what}, over the limit of {limit}. Split the table.")
