"""The scores CSV: one row for each run of a policy on a seeded start."""

import logging
import math
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from simreal_ros import tables
from simreal_ros.errors import InputError

logger = logging.getLogger(__name__)

SCORES = ("progress", "success")
COLUMNS = ("task", "policy", "seed", "backend", *SCORES)
BACKENDS = ("sim", "real", "emulated")
FILE_NAME = "scores.csv"
MAX_BYTES = 32 << 20

RowKey = tuple[str, str, int, str]

_SUCCESSES = "true t yes y success successful succeeded succeed s pass passed ok done ✓ ✔ ✅"
_FAILURES = "false f no n failure fail failed unsuccessful timeout ✗ ✘ ❌"
_SUCCESS_WORDS = dict.fromkeys(_SUCCESSES.split(), True) | dict.fromkeys(_FAILURES.split(), False)


@dataclass(frozen=True, kw_only=True)
class ScoreRow:
    task: str
    policy: str
    seed: int
    backend: str
    """One of ``BACKENDS``."""
    progress: float
    success: bool | None
    """Only people's own tables can lack a score. This is then None, or ``progress`` NaN."""
    extra: Mapping[str, object] = field(default_factory=dict)
    """The other columns. They are text once read from a file."""

    @property
    def key(self) -> RowKey:
        """Unique among the rows."""
        return self.task, self.policy, self.seed, self.backend

    def value(self, score: str) -> float:
        value = getattr(self, score)
        return math.nan if value is None else float(value)

    def text(self, column: str) -> str:
        """Another column's cell, or nothing where there is no such column."""
        return str(self.extra.get(column, ""))


def read_scores(path: Path) -> list[ScoreRow]:
    """Read a scores CSV, refusing scores out of range, unknown backends and duplicate runs."""
    table = tables.read_table(path, COLUMNS, max_bytes=MAX_BYTES)
    others = {name: table.text(name) for name in table.columns if name not in COLUMNS}
    columns = (
        names(table, "task"),
        names(table, "policy"),
        table.integers("seed").tolist(),
        backends(table, "backend"),
        unit_scores(table, "progress").tolist(),
        _choices(table, "success", success_of, "0 or 1"),
    )
    rows = [
        ScoreRow(**dict(zip(COLUMNS, cells, strict=True)), extra={name: others[name][row] for name in others})
        for row, cells in enumerate(zip(*columns, strict=True))
    ]
    remedy = "Keep one, or average repeats of a start into one row"
    refuse_duplicates(table, [row.key for row in rows], lambda number: describe(rows[number]), remedy)
    return rows


def write_scores(path: Path, rows: Iterable[ScoreRow]) -> None:
    cells = [{**{name: getattr(row, name) for name in COLUMNS}, **row.extra} for row in rows]
    header = dict.fromkeys([*COLUMNS, *(name for row in cells for name in row)])
    tables.write_table(path, list(header), cells)


def refuse_duplicates(
    table: tables.Table, keys: Iterable[object], name: Callable[[int], str], remedy: str
) -> None:
    """``name`` words the key of a row, given its number."""
    first_seen: dict[object, int] = {}
    for row, key in enumerate(keys):
        if (earlier := first_seen.setdefault(key, row)) != row:
            lines = f"lines {table.line(earlier)} and {table.line(row)}"
            raise InputError(f"{table.path}, {lines}: duplicate rows for {name(row)}. {remedy}.")


def describe(row: ScoreRow) -> str:
    start = f"start {row.text('start')!r}" if row.text("start") else f"seed {row.seed}"
    task = f" of task {row.task!r}" if row.task else ""
    return f"policy {row.policy!r} on {start}{task} ({row.backend})"


def names(table: tables.Table, column: str, kind: str = "") -> list[str]:
    """Read a column of names. Variant spellings merge for tasks; for policies they only get a warning."""
    cells, kind = table.text(column), kind or column
    if "" in cells:
        raise table.error(cells.index(""), column, f"should name the {kind}")
    usual: dict[str, str] = {}
    read_as = {}
    for cell, _ in Counter(cells).most_common():
        first = usual.setdefault(unicodedata.normalize("NFKC", cell).casefold().rstrip("."), cell)
        if first != cell and kind == "task":
            read_as[cell] = first
            logger.warning("%s: the task %r is read as %r.", table.path, cell, first)
        elif first != cell:
            logger.warning("%s: %r and %r are taken for two policies. Are they one?", table.path, cell, first)
    return [read_as.get(cell, cell) for cell in cells]


def unit_scores(table: tables.Table, column: str, *, blanks: bool = False) -> np.ndarray:
    scores = table.numbers(column, blanks=blanks)
    if len(bad := np.flatnonzero((scores < 0) | (scores > 1))):
        raise table.error(
            bad[0], column, "is out of range: scores lie in 0..1. Write a percentage as 0.45 or 45%"
        )
    return scores


def backends(table: tables.Table, column: str) -> list[str]:
    return _choices(table, column, {name: name for name in BACKENDS}.get, "sim, real or emulated")


def _choices(table: tables.Table, column: str, meaning: Callable[[str], Any], expected: str) -> list[Any]:
    """The ``meaning`` of each cell, which is None for a cell that has none."""
    values = list(map(cache(meaning), map(str.lower, table.text(column))))
    if None in values:
        raise table.error(values.index(None), column, f"should be {expected}")
    return values


def success_of(cell: str) -> bool | None:
    """What a cell in lower case says, or None if it is neither a success nor a failure."""
    try:
        return {0.0: False, 1.0: True}.get(float(cell.lstrip("'").replace(",", ".")))
    except ValueError:
        return _SUCCESS_WORDS.get(cell.rstrip(".!\ufe0f"))
