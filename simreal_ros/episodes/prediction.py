"""Writing a source's predicted positions as a trajectory CSV."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from simreal_ros import tables
from simreal_ros.arm.joints import JOINTS, FloatArray
from simreal_ros.episodes.cleaning import period
from simreal_ros.episodes.raw import RawEpisode
from simreal_ros.episodes.source import Source
from simreal_ros.episodes.trajectory import COMMAND_COLUMNS, POSITION_COLUMNS


def write_prediction(path: Path, source: Source, positions: Sequence[FloatArray]) -> int:
    """Write the source again with these positions in place of its own, and return the number of rows.

    ``positions`` has radians at ``episode.time`` for each of ``source.episodes``. There is one row for each
    row that was read, in the source's units. A row that no episode covers has empty positions.
    """
    raw_episodes = source.contents.raw_episodes
    predicted = {raw: np.full_like(raw.position, np.nan) for raw in raw_episodes}
    for segment, radians in zip(source.segments, positions, strict=True):
        samples = np.searchsorted(segment.episode.time, segment.raw.time[segment.rows])
        # Rounding removes the error of converting twice, and is far below one tick in any unit.
        values = np.round(source.convention.from_radians(np.asarray(radians)), 9) + 0.0
        predicted[segment.raw][segment.rows] = values[samples]
    position = np.concatenate(list(predicted.values()))
    command = np.concatenate([_row_commands(raw) for raw in raw_episodes])
    time = np.concatenate([raw.time for raw in raw_episodes])
    numbers = [time, *command.T, *position.T]
    columns: dict[str, FloatArray | Sequence[str]]
    if (table := source.contents.table) is None:
        episode = np.concatenate([np.full(len(raw.time), raw.index) for raw in raw_episodes])
        names = ["episode", "time", *COMMAND_COLUMNS, *POSITION_COLUMNS]
        columns = dict(zip(names, [episode, *numbers], strict=True))
    else:  # A CSV keeps its headings, its other columns and its order of rows.
        command_names, position_names = source.contents.columns
        ours = dict(zip(["time", *command_names, *position_names], numbers, strict=True))
        rows = np.concatenate([raw.rows for raw in raw_episodes if raw.rows is not None])
        order = np.argsort(rows)
        columns = {
            heading: ours[name][order] if name in ours else table.text(name, rows[order])
            for name, heading in table.headings.items()
        }
    tables.write_columns(path, columns)
    return len(time)


def _row_commands(raw: RawEpisode) -> FloatArray:
    """For each position of a bag, the command that followed it in its cycle, or else the one in force."""
    if raw.command_time is None:
        return raw.command
    order = np.argsort(raw.command_time, kind="stable")
    sent = np.searchsorted(raw.command_time[order], raw.time + 0.75 * period(raw.time), "right")
    return np.vstack([np.full(len(JOINTS), np.nan), raw.command[order]])[sent]
