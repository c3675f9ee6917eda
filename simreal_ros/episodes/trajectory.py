"""The trajectory CSV: ``episode,time,<joint>.cmd...,<joint>.pos...``."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from simreal_ros import tables
from simreal_ros.arm.joints import JOINTS, FloatArray
from simreal_ros.episodes import naming
from simreal_ros.episodes.cleaning import period
from simreal_ros.episodes.raw import Contents, Notes, RawEpisode, group_rows
from simreal_ros.episodes.selection import Selection
from simreal_ros.errors import InputError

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
    raw_episodes = [
        RawEpisode(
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
    _check_seconds(max(raw_episodes, key=lambda raw: len(raw.time)).time, path, notes)
    return Contents(
        raw_episodes=raw_episodes, arm=arm, table=table, columns=(command_columns, position_columns)
    )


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
