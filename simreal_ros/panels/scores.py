"""The scores CSV: one row for each run of a policy on a seeded start."""

import logging
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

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

_SUCCESS_WORDS = {"true": True, "yes": True, "false": False, "no": False}


@dataclass(frozen=True, kw_only=True)
class ScoreRow:
    task: str
    policy: str
    seed: int
    backend: str
    """One of ``BACKENDS``."""
    progress: float
    success: bool
    extra: Mapping[str, object] = field(default_factory=dict)
    """The other columns. They are text once read from a file."""

    @property
    def key(self) -> RowKey:
        """Unique among the rows."""
        return self.task, self.policy, self.seed, self.backend

    def value(self, score: str) -> float:
        return float(getattr(self, score))

    def text(self, column: str) -> str:
        """Another column's cell, or nothing where there is no such column."""
        cell = self.extra.get(column)
        return "" if cell is None else str(cell)


def read_scores(path: Path) -> list[ScoreRow]:
    """Read a scores CSV, refusing scores out of range, unknown backends and duplicate runs."""
    table = tables.read_table(path, COLUMNS, max_bytes=MAX_BYTES)
    others = {name: table.text(name) for name in table.columns if name not in COLUMNS}
    columns = (
        names(table, "task"),
        names(table, "policy"),
        table.integers("seed").tolist(),
        _backends(table),
        unit_scores(table, "progress").tolist(),
        _successes(table),
    )
    rows = [
        ScoreRow(**dict(zip(COLUMNS, cells, strict=True)), extra={name: others[name][row] for name in others})
        for row, cells in enumerate(zip(*columns, strict=True))
    ]
    if duplicate := find_duplicate(table, [row.key for row in rows]):
        number, lines = duplicate
        raise InputError(
            f"{lines}: duplicate rows for {describe(rows[number])}. "
            "Keep one, or average repeats of a start into one row."
        )
    return rows


def write_scores(path: Path, rows: Iterable[ScoreRow]) -> None:
    cells = [{**{name: getattr(row, name) for name in COLUMNS}, **row.extra} for row in rows]
    header = dict.fromkeys([*COLUMNS, *(name for row in cells for name in row)])
    tables.write_table(path, list(header), cells)


def find_duplicate(table: tables.Table, keys: Iterable[object]) -> tuple[int, str] | None:
    """The first row that repeats a key, and the file and lines of both rows."""
    first_seen: dict[object, int] = {}
    for row, key in enumerate(keys):
        if (earlier := first_seen.setdefault(key, row)) != row:
            return row, f"{table.path}, lines {table.line(earlier)} and {table.line(row)}"
    return None


def describe(row: ScoreRow) -> str:
    return f"policy {row.policy!r} on seed {row.seed} of task {row.task!r} ({row.backend})"


def names(table: tables.Table, column: str) -> list[str]:
    """Read a column of names. Variant spellings merge for tasks; for policies they only get a warning."""
    cells = table.text(column)
    if "" in cells:
        raise table.error(cells.index(""), column, f"should name the {column}")
    usual: dict[str, str] = {}
    read_as = {}
    for cell, _ in Counter(cells).most_common():
        first = usual.setdefault(unicodedata.normalize("NFKC", cell).casefold().rstrip("."), cell)
        if first != cell and column == "task":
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


def _backends(table: tables.Table) -> list[str]:
    cells = [cell.lower() for cell in table.text("backend")]
    for row, cell in enumerate(cells):
        if cell not in BACKENDS:
            raise table.error(row, "backend", "should be sim, real or emulated")
    return cells


def _successes(table: tables.Table) -> list[bool]:
    cells = [cell.lower() for cell in table.text("success")]
    successes = list(map(_success, cells))
    if None in successes:
        raise table.error(successes.index(None), "success", "should be 0 or 1")
    return list(map(bool, successes))


@lru_cache
def _success(cell: str) -> bool | None:
    try:
        return {0.0: False, 1.0: True}.get(float(cell.lstrip("'").replace(",", ".")))
    except ValueError:
        return _SUCCESS_WORDS.get(cell)
