"""The wording of results, for the terminal, JSON and HTML pages. Nothing here runs a simulation."""

from collections.abc import Iterable, Sequence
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


def with_confidence(alpha: float) -> str:
    return f"with {100 * (1 - alpha):g}% confidence"


def listed(names: Iterable[str], most: int | None = None) -> str:
    """Such as "a, b and c", or "a, b and 5 more"."""
    items = list(names)
    if most and len(items) > most:
        items = [*items[:most], f"{len(items) - most} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
