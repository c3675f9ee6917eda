"""Reading people's own tables of trials, which need only a policy and a score."""

import contextlib
import hashlib
import logging
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from simreal_ros import tables
from simreal_ros.errors import InputError, unknown_choice
from simreal_ros.panels import scores
from simreal_ros.panels.scores import ScoreRow

logger = logging.getLogger(__name__)

MAX_COUNTED_TRIALS = 100_000
FIRST_NAMED_SEED = 2**53
"""Starts that have no number get a seed from here up, which no table's whole numbers reach."""

_USUAL_HEADINGS = {
    "task": (),
    "policy": ("model", "checkpoint", "policy_name", "model_name"),
    "seed": ("start",),
    "backend": (),
    "progress": ("score",),
    "success": ("result", "outcome", "succeeded", "is_success"),
    "successes": (),
    "trials": ("n_trials", "episodes", "n"),
    "twin": (),
    "family": (),
    "planned": (),
}
"""Our columns, and the headings that are taken for each where a table lacks it."""
_TOTALS = ("total", "totals", "overall", "sum", "average")
_LABELS = ("twin", "family", "planned")


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    backend: str | None = None
    """For tables that have no such column."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """Their heading for each of our columns: ``a``, ``a+b`` joined, ``a/5`` scaled, or empty for none."""
    success_words: Sequence[str] = ()
    """If given, these cells are successes, and any other that is not blank is a failure."""


@dataclass(frozen=True)
class ScoreTable:
    path: Path
    rows: Sequence[ScoreRow]
    """A task is empty where the table names none. A missing score is NaN or None."""
    lacks: Sequence[str] = ()
    """The kinds of score that it has no column for."""


def parse_column(text: str) -> tuple[str, str]:
    ours, equals, theirs = text.partition("=")
    if not equals:
        raise InputError(f"write it like policy=model, with our name and then your heading, not {text!r}")
    if (ours := tables.column_name(ours)) not in (*_USUAL_HEADINGS, "start"):
        raise unknown_choice("column of ours", ours, _USUAL_HEADINGS)
    return "seed" if ours == "start" else ours, theirs.strip()


def named_seed(name: str) -> int:
    return FIRST_NAMED_SEED + int.from_bytes(hashlib.sha256(name.encode()).digest()[:7], "big")


def read_own_table(path: Path, options: TableOptions) -> ScoreTable:
    asked = [part for theirs in options.columns.values() for part in _headings(theirs)]
    usual = [heading for ours, others in _USUAL_HEADINGS.items() for heading in (ours, *others)]
    table = tables.read_table(path, expected=[*usual, *asked], max_bytes=scores.MAX_BYTES)
    if all(name in table for name in scores.COLUMNS) and not all(name in table for name in asked):
        options = TableOptions()  # It is in our own format, and the options are for another table.
    return _Reader(table, options).read()


def _headings(theirs: str) -> list[str]:
    return [tables.column_name(part) for part in _without_scale(theirs)[0].split("+") if part]


def _without_scale(theirs: str) -> tuple[str, float]:
    match = re.fullmatch(r"(.+)/([1-9]\d*)", theirs)
    return (match[1], float(match[2])) if match else (theirs, 1.0)


class _Reader:
    def __init__(self, table: tables.Table, options: TableOptions) -> None:
        self._table, self._options = table, options
        self._columns = {ours: found for ours in _USUAL_HEADINGS if (found := self._find(ours))}
        """The table's columns that make up each of ours."""

    def _find(self, ours: str) -> list[str]:
        table, given = self._table, self._options.columns
        if ours in given:
            whole = tables.column_name(given[ours])
            headings = [whole] if whole in table else _headings(given[ours])
            table.require(headings, f"Check --column {ours}={given[ours]}")
            if headings[1:] and ours in (*scores.SCORES, "successes", "trials"):
                raise InputError(f"--column {ours} takes one heading: only names can be joined with +.")
            return headings
        taken = {heading for theirs in given.values() for heading in _headings(theirs)}
        if ours in table and ours not in taken:
            return [ours]
        if ours in scores.SCORES and any(name in table or name in given for name in scores.SCORES):
            return []  # Beside a named score, a "score" or "result" could be anything.
        found = [name for name in _USUAL_HEADINGS[ours] if name in table and name not in taken]
        if found and ours != "trials":
            found = found if ours == "policy" else found[:1]
            spelled = " with ".join(repr(table.headings[name]) for name in found)
            logger.info("%s: %s is read as the %s.", table.path, spelled, ours)
        return found

    def read(self) -> ScoreTable:
        table, columns = self._table, self._columns
        if "policy" not in columns and "policy" not in self._options.columns:
            remedy = (
                "Name yours with --column policy=HEADING, or give --column policy= to use the file's name"
            )
            table.require(["policy"], remedy)
        counted = "successes" in columns and (
            "success" not in columns or "successes" in self._options.columns
        )
        if not counted and not columns.keys() & {*scores.SCORES}:
            table.require(
                ["success"], "Name yours with --column success=HEADING or --column progress=HEADING"
            )
        rows = self._rows(counted)
        self._warn_of_pooled_checkpoints(rows)
        footers = self._footers(rows, counted)
        if counted:
            trials = [row for row in self._trials_of(rows) if row.policy not in footers]
            return ScoreTable(table.path, trials, ["progress"])
        remedy = "Keep one, or average repeats of a start into one row"
        remedy += ". If a column numbers the repeats, add it as in --column seed=position+repeat"
        scores.refuse_duplicates(table, [row.key for row in rows], lambda n: scores.describe(rows[n]), remedy)
        rows = [row for row in rows if row.policy not in footers]
        return ScoreTable(table.path, rows, [name for name in scores.SCORES if name not in columns])

    def _footers(self, rows: Sequence[ScoreRow], counted: bool) -> set[str]:
        """The names in the policy column that are a total or a remark, on one row of their task."""
        seen = Counter((row.task, row.policy) for row in rows)
        found = {row.policy for row in rows}
        for row in rows:
            is_blank = not counted and row.success is None and math.isnan(row.progress)
            if seen[row.task, row.policy] > 1 or not (
                is_blank or row.policy.casefold().rstrip(":") in _TOTALS
            ):
                found.discard(row.policy)
        for name in sorted(found):
            logger.warning(
                "%s: the row %r is taken for a total or a remark, and skipped.", self._table.path, name
            )
        return found

    def _rows(self, counted: bool) -> list[ScoreRow]:
        table, count = self._table, len(self._table)
        tasks, policies = self._names("task", ""), self._names("policy", table.path.stem)
        backends, (seeds, starts) = self._backends(), self._starts()
        progress = [math.nan] * count if counted else self._progress()
        successes = [None] * count if counted else self._successes()
        labels = {name: table.text(self._columns[name][0]) for name in _LABELS if name in self._columns}
        return [
            ScoreRow(
                task=tasks[row],
                policy=policies[row],
                seed=seeds[row],
                backend=backends[row],
                progress=progress[row],
                success=successes[row],
                extra={"start": starts[row], **{name: cells[row] for name, cells in labels.items()}},
            )
            for row in range(count)
        ]

    def _names(self, ours: str, default: str) -> list[str]:
        if ours not in self._columns:
            return [default] * len(self._table)
        parts = [scores.names(self._table, column, ours) for column in self._columns[ours]]
        return [" ".join(cells) for cells in zip(*parts, strict=True)]

    def _backends(self) -> list[str]:
        if "backend" in self._columns:
            return scores.backends(self._table, self._columns["backend"][0])
        if self._options.backend is None:
            raise InputError(
                f"{self._table.path} does not say where its scores come from. Add --backend real for trials "
                "on an arm, or --backend sim."
            )
        return [self._options.backend] * len(self._table)

    def _starts(self) -> tuple[list[int], list[str]]:
        """Each row's seed, and its start's name if that is no number. An unnamed start is not shared."""
        table, columns = self._table, self._columns.get("seed", [])
        if len(columns) == 1:
            with contextlib.suppress(InputError):
                return table.integers(columns[0]).tolist(), [""] * len(table)
        names = [" ".join(cells).strip() for cells in zip(*map(table.text, columns), strict=True)]
        names = names or [""] * len(table)
        contents = hashlib.sha256(table.path.read_bytes()).hexdigest() + table.path.stem
        seeds = [
            int(name)
            if re.fullmatch(r"\d{1,15}", name)
            else named_seed(name.casefold() or f"{contents} {row}")
            for row, name in enumerate(names)
        ]
        return seeds, names

    def _progress(self) -> list[float]:
        if "progress" not in self._columns:
            return [math.nan] * len(self._table)
        column, given = self._columns["progress"][0], self._options.columns.get("progress", "")
        top = 1.0 if tables.column_name(given) == column else _without_scale(given)[1]
        values = self._table.numbers(column, blanks=True) / top
        if len(bad := np.flatnonzero((values < 0) | (values > 1))):
            remedy = f"Write a percentage as 45%, or give the top score as in --column progress={column}/100"
            raise self._table.error(bad[0], column, f"is out of range: scores lie in 0..{top:g}. {remedy}")
        return values.tolist()

    def _successes(self) -> list[bool | None]:
        if "success" not in self._columns:
            return [None] * len(self._table)
        column = self._columns["success"][0]
        cells = [cell.casefold() for cell in self._table.text(column)]
        if words := {word.casefold() for word in self._options.success_words}:
            if words.isdisjoint(cells):
                logger.warning("%s: no trial is a success by --success.", self._table.path)
            return [None if cell in tables.BLANKS and cell not in words else cell in words for cell in cells]
        found = list(map(scores.success_of, cells))
        for row, cell in enumerate(cells):
            if found[row] is None and cell not in tables.BLANKS:
                raise self._table.error(
                    row,
                    column,
                    "should be 0 or 1, or a word such as yes or fail. Name your own words for a success with "
                    f"--success WORD, or give --column successes={column} if it is a count",
                )
        return found

    def _trials_of(self, rows: Sequence[ScoreRow]) -> Iterator[ScoreRow]:
        """A row for each trial, from rows that count successes. Such trials share no starts."""
        table = self._table
        if "trials" not in self._columns:
            table.require(["trials"], "Name the one that counts them with --column trials=HEADING")
        wins, trials = (table.integers(self._columns[name][0]) for name in ("successes", "trials"))
        if len(bad := np.flatnonzero((wins < 0) | (wins > trials))):
            raise table.error(bad[0], self._columns["successes"][0], "should be from 0 to the row's trials")
        if trials.sum(dtype=float) > MAX_COUNTED_TRIALS:
            raise InputError(f"{table.path} counts more trials than the limit of {MAX_COUNTED_TRIALS:,}.")
        # A second row could be the total of others, which would then count twice.
        keys = [(row.task, row.policy, row.backend, row.text("twin")) for row in rows]
        remedy = "Add their counts up, or tell them apart with --column task=HEADING"
        scores.refuse_duplicates(table, keys, lambda number: f"policy {rows[number].policy!r}", remedy)
        for row, won, count in zip(rows, wins.tolist(), trials.tolist(), strict=True):
            for trial in range(count):
                yield replace(row, seed=named_seed(f"{row.policy} {row.seed} {trial}"), success=trial < won)

    def _warn_of_pooled_checkpoints(self, rows: Sequence[ScoreRow]) -> None:
        if "checkpoint" not in self._table or "checkpoint" in self._columns.get("policy", ()):
            return
        found = defaultdict(set)
        for row, checkpoint in zip(rows, self._table.text("checkpoint"), strict=True):
            found[row.policy].add(checkpoint)
        if pooled := [policy for policy, own in found.items() if len(own) > 1]:
            logger.warning(
                "%s: the checkpoints of %s count as one policy. To tell them apart, add "
                "--column policy=policy+checkpoint.",
                *(self._table.path, ", ".join(pooled)),
            )
