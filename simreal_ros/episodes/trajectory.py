"""The trajectory CSV, ``episode,time,<joint>.cmd...,<joint>.pos...``, and other stacks' logs like it."""

import re
from collections.abc import Sequence, Set
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from simreal_ros import tables
from simreal_ros.arm.joints import JOINTS, FloatArray
from simreal_ros.episodes import naming
from simreal_ros.episodes.cleaning import period
from simreal_ros.episodes.raw import Contents, Notes, RawEpisode, group_rows
from simreal_ros.episodes.resampling import measured_rate
from simreal_ros.episodes.selection import ReadOptions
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


def read_trajectory(path: Path, options: ReadOptions, notes: Notes) -> Contents:
    aliases = _ALIASES | ({"frame_index": "time", "frame": "time"} if options.true_fps else {})
    table = tables.read_table(path, ("time",), aliases=aliases, max_bytes=MAX_BYTES)
    names = list(table.columns)
    arm, *places = naming.pair_arm(*_position_and_command_arms(table, options), options.arm, path)
    position_columns, command_columns = ([names[place] for place in columns] for columns in places)
    if not all(name.endswith("cmd") for name in command_columns):
        first_command, first_position = (table.headings[c[0]] for c in (command_columns, position_columns))
        notes.say(f"{path}: columns like {first_command} are commands, and like {first_position} positions.")
    time = table.numbers("time", blanks=True, finite=False)
    position, command = (
        np.column_stack([table.numbers(name, blanks=True, finite=False) for name in columns])
        for columns in (position_columns, command_columns)
    )
    groups = group_rows(_episode_numbers(table))
    if options.true_fps and groups:
        time = time * measured_rate(time[max(groups.values(), key=len)]) / options.true_fps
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
        for index in options.episodes.choose(groups, path, notes)
        for rows in [groups[index]]
    ]
    if not options.true_fps:
        _check_seconds(max(raw_episodes, key=lambda raw: len(raw.time)).time, path, notes)
    return Contents(
        raw_episodes=raw_episodes, arm=arm, table=table, columns=(command_columns, position_columns)
    )


def _check_seconds(time: FloatArray, path: Path, notes: Notes) -> None:
    step = period(np.sort(time)) if len(time) > 10 else 0.0
    if step > _SLOWEST_PERIOD:
        raise InputError(f"{path}: rows are {step:g} apart in time. Is that milliseconds? Give seconds.")
    if step >= _DOUBTFUL_PERIOD:
        notes.warn(f"{path}: rows are read as {step:g} s apart. If time counts frames, give --true-fps.")


def _position_and_command_arms(table: tables.Table, options: ReadOptions) -> tuple[naming.Arms, naming.Arms]:
    """Each by its flag, or else by our suffix, or else by the words that other stacks use for it."""
    # A heading may end in a unit, as in ``gripper.pos (%)``. The values decide it all the same.
    names = [re.sub(r"_*[(\[][^(\[\d]*[)\]]$", "", name) for name in table.columns]
    other_words = naming.COMMAND_WORDS | naming.LEADER_WORDS
    if options.commands:
        commands = _named_arms(table, names, options.commands, "--commands")
    else:
        candidates = (_with_suffix(names, "cmd"), _with_word(names, naming.COMMAND_WORDS))
        commands = _first_arms(table, "cmd", *candidates, _with_word(names, naming.LEADER_WORDS))
    taken = {place for places in commands.values() for place in places}
    names = ["" if place in taken else name for place, name in enumerate(names)]
    if options.positions:
        return _named_arms(table, names, options.positions, "--positions"), commands
    rest = ["" if other_words.intersection(naming.words_of(name)) else name for name in names]
    # With our suffix on both, a leader is an arm like any other.
    ours = _with_suffix(names if naming.find_arms(_with_suffix(table.columns, "cmd")) else rest, "pos")
    unmarked = [name if naming.joint_of(name) else "" for name in rest]
    by_word = _with_word(rest, naming.POSITION_WORDS)
    return _first_arms(table, "pos", ours, by_word, unmarked, _with_word(rest, {"pos", "position"})), commands


def _with_suffix(names: Sequence[str], suffix: str) -> list[str]:
    """The names with this suffix, and "" in place of the others."""
    return [name if re.search(rf"[\W_]{suffix}$", name) else "" for name in names]


def _with_word(names: Sequence[str], marks: Set[str]) -> list[str]:
    """The names that hold one of these words, without it, and "" in place of the others."""
    split = map(naming.words_of, names)
    return ["_".join(w for w in words if w not in marks) if marks & set(words) else "" for words in split]


def _first_arms(table: tables.Table, suffix: str, *candidates: list[str]) -> naming.Arms:
    if arms := next(filter(None, map(naming.find_arms, candidates)), None):
        return arms
    missing = min(map(naming.missing_joints, candidates), key=len)
    raise InputError(
        f"{table.path} lacks the columns {', '.join(f'{joint}.{suffix}' for joint in missing)}. A trajectory "
        "has episode, time, and <joint>.cmd and <joint>.pos for each joint. Name columns that are called "
        "otherwise with --commands and --positions."
    )


def _named_arms(table: tables.Table, names: Sequence[str], given: str, flag: str) -> naming.Arms:
    """``given`` is six headings in the joints' order, or text that their headings share."""
    parts = [tables.column_name(part) for part in given.split(",")]
    if len(parts) == len(JOINTS) and set(parts) <= set(table.columns):
        return {"": [table.columns.index(part) for part in parts]}
    text = re.escape(tables.column_name(given).strip("*"))
    # As a whole word first, so that q does not also take the columns of qd.
    for pattern in (rf"(?<![a-z]){text}(?![a-z])", text):
        rest = [re.sub(pattern, "_", name, count=1) if re.search(pattern, name) else "" for name in names]
        if arms := naming.find_arms(rest):
            return arms
    raise InputError(
        f"{flag} {given} does not name six joints in {table.path}. Give what their headings share, or all "
        f"six with commas between. It has: {', '.join(table.headings.values())[:400]}."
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
