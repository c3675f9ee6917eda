"""What to read of a source: the arm, the topics or columns, and episodes as in ``0-9,15,40-``."""

import math
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from simreal_ros.episodes.raw import Notes
from simreal_ros.errors import InputError


class Selection:
    def __init__(self, wanted: str | int | Iterable[int] | None = None) -> None:
        self._ranges: list[tuple[float, float]]
        if wanted is None:
            self._ranges = [(-math.inf, math.inf)]
        elif isinstance(wanted, str):
            self._ranges = [_range(part, wanted) for part in wanted.strip(", ").split(",")]
        else:
            numbers = wanted if isinstance(wanted, Iterable) else [wanted]
            self._ranges = [(number, number) for number in numbers]

    def choose(self, available: Collection[int], path: Path, notes: Notes) -> list[int]:
        if not available:
            raise InputError(f"{path} holds no episodes. Is it the right source?")
        chosen = sorted(n for n in available if any(low <= n <= high for low, high in self._ranges))
        if not chosen:
            raise InputError(f"{path} has none of the chosen episodes. It has {describe(available)}.")
        closed = [(low, high) for low, high in self._ranges if high < math.inf]
        if any(sum(low <= n <= high for n in chosen) <= high - low for low, high in closed):
            notes.warn(f"{path} lacks some of the chosen episodes. It has {describe(available)}.")
        return chosen


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The arguments of ``load_source`` that every reader takes."""

    episodes: Selection
    arm: str | None
    positions: str | None
    commands: str | None
    true_fps: float | None


def _range(part: str, whole: str) -> tuple[float, float]:
    match = re.fullmatch(r"\s*([0-9]{1,15})\s*(?:([-–])\s*([0-9]{0,15})\s*)?", part)
    if not match or (match[3] and int(match[3]) < int(match[1])):
        raise InputError(f"Cannot read the episodes {whole!r}. Write them as in 0-39, or 2,5,10-12, or 40-.")
    return int(match[1]), (int(match[3]) if match[3] else math.inf) if match[2] else int(match[1])


def describe(numbers: Iterable[int]) -> str:
    """The numbers as ranges, such as ``0-9,15``."""
    runs: list[list[int]] = []
    for number in sorted(set(numbers)):
        if runs and number == runs[-1][1] + 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    parts = [str(low) if low == high else f"{low}-{high}" for low, high in runs]
    return ",".join(parts if len(parts) <= 12 else [*parts[:10], "...", parts[-1]])
