"""Self-contained HTML reports."""

from typing import NamedTuple


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]
