"""The wording of results, for the terminal, JSON and HTML pages. Nothing here runs a simulation."""

from collections.abc import Sequence
from typing import NamedTuple


class TextTable(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


Block = str | TextTable
"""A paragraph or a table of a command's output."""


def counted(count: int, noun: str, plural: str = "") -> str:
    """Such as "1 trial" or "2 trials"."""
    return f"{count} {noun}" if count == 1 else f"{count} {plural or noun + 's'}"


def number(value: float | None, digits: int = 3, missing: str = "undefined") -> str:
    return missing if value is None else f"{value:.{digits}f}"
