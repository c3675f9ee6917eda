"""The trajectory CSV: ``episode,time,<joint>.cmd...,<joint>.pos...``."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from simreal_ros import tables
from simreal_ros.arm.joints import JOINTS, FloatArray
from simreal_ros.episodes import naming
from simreal_ros.episodes.cleaning import period
from simreal_ros.episodes.selection import Selection
from simreal_ros.episodes.take import Contents, Notes, Take, group_rows
from simreal_ros.errors import InputError

if TYPE_CHECKING:
    from simreal_ros.episodes.source import Source

MAX_BYTES = 512 << 20
COMMAND_COLUMNS = tuple(f"{joint}.cmd" for joint in JOINTS)
POSITION_COLUMNS = tuple(f"{joint}.pos" for joint in JOINTS)

_ALIASES = {
    **dict.fromkeys(("timestamp", "time_s", "time_(s)", "time_[s]", "t"), "time"),
    **dict.fromkeys(("episode_index", "episode_id"), "episode"),
}
_SLOWEST_PERIOD = 4.0
_DOUBTFUL_PERIOD = 1.0


def read_trajectory(path: Path, *, arm: str | None, selection: Selection, notes: Notes) -> Contents:
    table = tables.read_table(path, ("time",), aliases=_ALIASES, max_bytes=MAX_BYTES)
    names = list(table.columns)
    arm, *places = naming.pair_arm(_arms(table, "pos"), _arms(table, "cmd"), arm, path)
    position_columns, command_columns = ([names[place] for place in columns] for columns in places)
    time = table.numbers("time", blanks=True, finite=False)
    position, command = (
        np.column_stack([table.numbers(name, blanks=True, finite=False) for name in columns])
        for columns in (position_columns, command_columns)
    )
    groups = group_rows(_episode_numbers(table))
    tasks = table.text("task") if "task" in table else None
    takes = [
        Take(
            index=index,
            time=time[rows],
            position=position[rows],
            command=command[rows],
            rows=rows,
            metadata={"instruction": tasks[rows[0]]} if tasks else {},
        )
        for index in selection.choose(groups, path, notes)
        for rows in [groups[index]]
    ]
    _check_seconds(max(takes, key=lambda take: len(take.time)).time, path, notes)
    return Contents(takes=takes, arm=arm, table=table, columns=(command_columns, position_columns))


def _check_seconds(time: FloatArray, path: Path, notes: Notes) -> None:
    step = period(np.sort(time)) if len(time) > 10 else 0.0
    if step > _SLOWEST_PERIOD:
        raise InputError(f"{path}: rows are {step:g} apart in time. Is that milliseconds? Give seconds.")
    if step >= _DOUBTFUL_PERIOD:
        notes.warn(f"{path}: rows are read as {step:g} s apart. If time counts frames or ms, give seconds.")


def _arms(table: tables.Table, suffix: str) -> naming.Arms:
    """A heading may end in a unit, as in ``gripper.pos (%)``. The values decide it all the same."""
    bare = (re.sub(r"_*[(\[][^(\[]*[)\]]$", "", name) for name in table.columns)
    names = [name if re.search(rf"[\W_]{suffix}$", name) else "" for name in bare]
    if arms := naming.find_arms(names):
        return arms
    missing = ", ".join(f"{joint}.{suffix}" for joint in naming.missing_joints(names))
    raise InputError(
        f"{table.path} lacks the columns {missing}. A trajectory has episode, time, and <joint>.cmd and "
        "<joint>.pos for each joint."
    )


def _episode_numbers(table: tables.Table) -> NDArray[np.int64]:
    """Names are numbered as they first appear. An empty cell continues the episode above."""
    if "episode" not in table:
        return np.zeros(len(table), dtype=np.int64)
    try:
        numbers = table.numbers("episode", blanks=True)
    except InputError:
        numbers = None
    if numbers is None or np.any((numbers % 1 > 0) | (np.abs(numbers) > 2**53)):
        seen: dict[str, int] = {}
        names = table.text("episode")
        numbers = np.array([seen.setdefault(name, len(seen)) if name else np.nan for name in names])
    above = np.maximum.accumulate(np.where(np.isnan(numbers), 0, np.arange(len(numbers))))
    return np.nan_to_num(numbers[above]).astype(np.int64)


def write_prediction(path: Path, source: "Source", positions: Sequence[FloatArray]) -> int:
    """Write the source again with these positions in place of its own, and return the number of rows.

    ``positions`` has radians at ``episode.time`` for each of ``source.episodes``. There is one row for each
    row that was read, in the source's units. A row that no episode covers has empty positions.
    """
    takes = source.contents.takes
    predicted = {take: np.full_like(take.position, np.nan) for take in takes}
    for piece, radians in zip(source.pieces, positions, strict=True):
        samples = np.searchsorted(piece.episode.time, piece.take.time[piece.rows])
        # Rounding hides the dust of converting there and back, and is far below one tick in any unit.
        values = np.round(source.convention.from_radians(np.asarray(radians)), 9) + 0.0
        predicted[piece.take][piece.rows] = values[samples]
    position = np.concatenate(list(predicted.values()))
    command = np.concatenate([_row_commands(take) for take in takes])
    time = np.concatenate([take.time for take in takes])
    if source.contents.table is None:
        episode = np.concatenate([np.full(len(take.time), take.index) for take in takes])
        names = ["episode", "time", *COMMAND_COLUMNS, *POSITION_COLUMNS]
        tables.write_columns(path, dict(zip(names, [episode, time, *command.T, *position.T], strict=True)))
    else:
        names = ["time", *source.contents.columns[0], *source.contents.columns[1]]
        numbers = dict(zip(names, [time, *command.T, *position.T], strict=True))
        _write_over(path, source.contents.table, takes, numbers)
    return len(time)


def _write_over(
    path: Path, table: tables.Table, takes: Sequence[Take], numbers: dict[str, FloatArray]
) -> None:
    """The table's own columns and order of rows, with ``numbers`` in the place of some."""
    rows = np.concatenate([take.rows for take in takes if take.rows is not None])
    order = np.argsort(rows)
    columns: dict[str, FloatArray | Sequence[str]] = {}
    for name, heading in table.headings.items():
        if name in numbers:
            columns[heading] = numbers[name][order]
        else:
            columns[heading] = np.array(table.text(name), dtype=object)[rows[order]].tolist()
    tables.write_columns(path, columns)


def _row_commands(take: Take) -> FloatArray:
    """For each position of a bag, the command that followed it in its cycle, or else the one in force."""
    if take.command_time is None:
        return take.command
    order = np.argsort(take.command_time, kind="stable")
    sent = np.searchsorted(take.command_time[order], take.time + 0.75 * period(take.time), "right")
    return np.vstack([np.full(len(JOINTS), np.nan), take.command[order]])[sent]
