"""Splitting raw episodes into continuous ones. Frames that cannot be used are dropped and counted."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from simreal_ros.arm.joints import FloatArray
from simreal_ros.episodes.convention import Convention
from simreal_ros.episodes.episode import Episode
from simreal_ros.episodes.raw import Notes, RawEpisode, Rows

GAP_PERIODS = 3.5
TABLE_GAP = 0.1
"""Seconds. Missing rows of a table hide commands, so what the arm did next cannot be predicted."""
BAG_GAP = 0.5
"""Seconds. A bag holds every command, so only a long silence there is a break."""

_IMPOSSIBLE_RAD = 7.0


@dataclass(frozen=True, eq=False)
class Segment:
    """A continuous episode, and the rows of the raw episode that it came from."""

    episode: Episode
    raw: RawEpisode
    rows: Rows
    """The raw episode's rows that the episode covers, those with a repeated stamp among them."""
    goals: tuple[FloatArray, FloatArray] | None
    """The raw episode's ``goals``, in radians."""


class Cleaner:
    """With ``commands_only``, an episode keeps just its first position and is not split at gaps."""

    def __init__(self, convention: Convention, *, commands_only: bool) -> None:
        self._convention, self._commands_only = convention, commands_only
        self._counts: Counter[str] = Counter()

    def segments(self, raw_episodes: Iterable[RawEpisode]) -> list[Segment]:
        return [segment for raw in raw_episodes for segment in self._split(raw)]

    def _split(self, raw: RawEpisode) -> list[Segment]:
        position, command = self._radians(raw.position), self._radians(raw.command)
        usable = np.isfinite(raw.time)
        if not self._commands_only:
            usable &= _complete(position)
        if raw.command_time is None and not self._commands_only:
            usable &= _complete(command)
        self._counts["read"] += len(usable)
        self._counts["invalid"] += int(np.sum(~usable))
        min_gap = TABLE_GAP if raw.command_time is None else BAG_GAP
        runs = list(self._runs(raw.time, np.flatnonzero(usable), min_gap))
        if raw.command_time is not None:
            runs = [part for rows in runs for part in self._while_commanded(raw, rows)]
        self._counts["splits"] += max(len(runs) - 1, 0)
        return [segment for rows in runs if (segment := self._segment(raw, rows, position, command))]

    def _radians(self, values: FloatArray) -> FloatArray:
        radians = self._convention.to_radians(np.where(np.abs(values) < 1e9, values, np.nan))
        return np.where(np.abs(radians) < _IMPOSSIBLE_RAD, radians, np.nan)

    def _runs(self, time: FloatArray, rows: Rows, min_gap: float) -> Iterator[Rows]:
        """The rows in order of time, split at each gap and each restart of the clock."""
        steps = np.diff(time[rows])
        gap = max(GAP_PERIODS * period(time[rows]), min_gap)
        # Many steps back mean rows sorted by something else, and a small one means two rows swapped.
        shuffled = np.sum(steps < 0) > max(len(steps) / 10, 1)
        restarts = np.flatnonzero((steps < -gap) & ~shuffled) + 1
        for run in np.split(rows, restarts) if len(rows) else []:
            self._counts["unordered"] += int(np.sum(np.diff(time[run]) < 0))
            run = run[np.argsort(time[run], kind="stable")]
            gap = np.inf if self._commands_only else max(GAP_PERIODS * period(time[run]), min_gap)
            yield from np.split(run, np.flatnonzero(np.diff(time[run]) > gap) + 1)

    def _while_commanded(self, raw: RawEpisode, rows: Rows) -> Iterator[Rows]:
        """The rows during which commands came, each run starting at the position before its first command."""
        assert raw.command_time is not None
        sent, time = np.sort(raw.command_time), raw.time[rows]
        pauses = np.flatnonzero((np.diff(sent) > BAG_GAP) & raw.applied) + 1
        kept = 0
        for stretch in np.split(sent, pauses) if len(sent) else []:
            first = max(int(np.searchsorted(time, stretch[0], "right")) - 1, 0)
            end = np.searchsorted(time, stretch[-1] + 1.5 * period(time), "right") if raw.applied else None
            if stretch[0] <= time[-1] and len(part := rows[first:end]):
                kept += len(part)
                yield part
        self._counts["uncommanded"] += max(len(rows) - kept, 0)

    def _segment(
        self, raw: RawEpisode, rows: Rows, position: FloatArray, command: FloatArray
    ) -> Segment | None:
        if self._commands_only:
            known = np.flatnonzero(_complete(position[rows]))
            start = known[0] if len(known) else len(rows)
            self._counts["unstarted"] += int(start)
            rows = rows[start:]
        time, first = np.unique(raw.time[rows], return_index=True)
        self._counts["repeated"] += len(rows) - len(time)
        if len(time) < (1 if self._commands_only else 2):
            self._counts["single"] += len(time)
            return None
        measured = position[rows[first]]
        if self._commands_only:
            measured[1:] = np.nan
        sent = (raw.time[rows], command[rows]) if raw.command_time is None else (raw.command_time, command)
        command_time, goals = _commands_between(
            *fill_forward(*sent, measured[0]), time[0], time[-1] + period(time)
        )
        episode = Episode(
            index=raw.index,
            time=time,
            position=measured,
            command_time=command_time,
            command=goals,
            metadata=raw.metadata,
        )
        return Segment(episode, raw, rows, raw.goals and (raw.goals[0], self._radians(raw.goals[1])))

    def report(self, path: Path, notes: Notes) -> None:
        counts = self._counts
        phrases = {
            "invalid": "{} with NaN, empty or impossible values",
            "repeated": "{} with a repeated stamp",
            "single": "{} in one-frame episodes",
            "unstarted": "{} before an episode's first position",
        }
        if dropped := sum(counts[key] for key in phrases):
            why = ", ".join(
                phrase.format(f"{counts[key]:,}") for key, phrase in phrases.items() if counts[key]
            )
            share = f"{dropped:,} of {counts['read']:,} frames ({dropped / counts['read']:.1%})"
            notes.warn(f"{path}: dropped {share}: {why}.")
        if counts["splits"]:
            notes.warn(f"{path}: split episodes at {counts['splits']:,} gaps in time.")
        if counts["unordered"]:
            notes.say(f"{path}: sorted {counts['unordered']:,} frames that were out of order.")
        if counts["uncommanded"] > counts["read"] / 20:
            notes.say(f"{path}: left out {counts['uncommanded']:,} frames in which the arm had no command.")


def _complete(values: FloatArray) -> NDArray[np.bool_]:
    return np.asarray(np.isfinite(values).all(axis=1))


def period(time: FloatArray) -> float:
    """The usual step between samples; 0 where there is none."""
    steps = np.diff(time)
    return float(np.median(steps[steps > 0])) if np.any(steps > 0) else 0.0


def fill_forward(
    time: FloatArray, commands: FloatArray, initial: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Commands in order of time. A joint that one leaves out keeps its last goal, or at first ``initial``."""
    order = np.argsort(time, kind="stable")
    values = np.vstack([initial, commands[order]])
    given = np.where(np.isfinite(values), np.arange(len(values))[:, None], 0)
    return time[order], np.take_along_axis(values, np.maximum.accumulate(given, axis=0), axis=0)[1:]


def _commands_between(
    time: FloatArray, commands: FloatArray, start: float, end: float
) -> tuple[FloatArray, FloatArray]:
    """The commands from ``start`` to ``end``. Among equal or earlier stamps, the last is kept."""
    time = np.maximum(time, start)
    kept = np.append(np.diff(time) > 0, True) & (time <= end)
    return time[kept], commands[kept]
