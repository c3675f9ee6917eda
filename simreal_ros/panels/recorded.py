"""The scores of recorded episodes: as they were stored, or worked out afterwards from the object's poses."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from simreal_ros import tables
from simreal_ros.arm.geometry import RELEASE_GEOMETRY, Geometry, driven_geometry, driving
from simreal_ros.arm.joints import GRIPPER, FloatArray
from simreal_ros.episodes.bags.scores import store_score
from simreal_ros.episodes.episode import Episode
from simreal_ros.episodes.raw import RawEpisode
from simreal_ros.episodes.source import Source
from simreal_ros.errors import InputError
from simreal_ros.panels import scores
from simreal_ros.rig.episode import WATCH_RATE
from simreal_ros.rig.scores import CUT_SHORT, RECORDED, no_score, recorded_part, score_fields
from simreal_ros.sysid.fidelity import compare_sides
from simreal_ros.sysid.samples import interpolate
from simreal_ros.tasks import BUILT_IN
from simreal_ros.tasks.loading import load_task
from simreal_ros.tasks.scoring import Scorer
from simreal_ros.tasks.task import Task

logger = logging.getLogger(__name__)

POSE_FRESH_S = 1.0
"""As in a live episode, a pose stands for this long after it was seen."""
_COLUMNS = (*scores.COLUMNS, "twin", "episode")


@dataclass(frozen=True, kw_only=True)
class RecordedScore:
    """One side of one recorded episode."""

    episode: int
    task: str | None
    policy: str | None
    seed: int | None
    backend: str | None
    """``sim``, ``real`` or ``emulated``, as in a table of scores."""
    twin: str | None
    shadow: bool
    """Whether this is a twin that copied the arm's commands, and so ran no policy."""
    progress: float | None
    success: bool | None
    unscored: str | None
    gap_deg: float | None
    """Between the two sides of a pair: the mean absolute difference of the five arm joints."""
    gap_mm: float | None
    """The mean distance between their grippers."""


def stored_scores(source: Source) -> list[RecordedScore]:
    return _entries(source, {})


def score_again(source: Source, task_name: str | None) -> list[RecordedScore]:
    """Score every side of every episode, and store the result beside each bag."""
    if not any(raw.object_poses for raw in _sides(source)):
        raise InputError(
            f"{source.path} has no poses of an object, so there is nothing to score. Record with --task and, "
            "on a real arm, a calibrated top camera."
        )
    found: dict[RawEpisode, dict[str, Any]] = {}
    tasks: dict[tuple[str, Geometry], Task] = {}
    for raws, episodes in (
        (source.contents.raw_episodes, source.episodes),
        (source.contents.sim_raw_episodes, source.sim_episodes),
    ):
        for raw in raws:
            if not (pieces := [episode for episode in episodes if episode.index == raw.index]):
                continue
            key = name, geometry = task_name or _recorded_task(raw, source), recorded_geometry(raw.metadata)
            with driving(geometry):
                task = tasks[key] = tasks.get(key) or load_task(name)
                score = {"task": task.name, **recorded_part(_score(raw, pieces, task))}
            had_one = raw.metadata.get("task") == task.name and raw.metadata.get("progress") is not None
            if not (had_one and score["unscored"]):
                found[raw] = score
    for raw, score in found.items():
        if raw.bag is not None:
            store_score(raw.bag, raw.arm, score)
    return _entries(source, found)


def _sides(source: Source) -> list[RawEpisode]:
    """By episode, the twin's side first."""
    return sorted([*source.contents.sim_raw_episodes, *source.contents.raw_episodes], key=lambda r: r.index)


def _recorded_task(raw: RawEpisode, source: Source) -> str:
    if (name := raw.metadata.get("task")) not in list(BUILT_IN):
        which = f"was recorded with the task {name!r}, which is not built in" if name else "names no task"
        raise InputError(f"Episode {raw.index} of {source.path} {which}. Give its file or name with --task.")
    return str(name)


def recorded_geometry(metadata: Mapping[str, Any]) -> Geometry:
    if isinstance(metadata.get("geometry"), dict):
        return Geometry.model_validate(metadata["geometry"])
    # The first release stored none, and its virtual arms had its own.
    return RELEASE_GEOMETRY if metadata.get("backend") in ("mujoco", "emulated") else driven_geometry()


def _score(raw: RawEpisode, pieces: Sequence[Episode], task: Task) -> dict[str, Any]:
    tracked, seed = raw.metadata.get("backend") != "mujoco", raw.metadata.get("seed")
    # Without a policy, Ctrl-C is how a recording ends.
    was_interrupted = raw.metadata.get("interrupted") and raw.metadata.get("policy")
    if was_interrupted or raw.metadata.get("unscored") == CUT_SHORT:
        return no_score(CUT_SHORT)
    if not task.has_scene or raw.object_poses is None:
        return score_fields(None, task, tracked=tracked)
    time, position = np.hstack([e.time for e in pieces]), np.vstack([e.position for e in pieces])
    ticks = time[:: max(round(len(time) / max(time[-1] - time[0], 1e-3) / WATCH_RATE), 1)]
    goals = _latest(*raw.goal_poses(), ticks) if raw.goal_poses else [None] * len(ticks)
    scorer = Scorer(task.for_seed(seed) if isinstance(seed, int) else task, tracked=tracked)
    poses = _latest(*raw.object_poses(), ticks)
    for tick in zip(ticks.tolist(), interpolate(ticks, time, position), poses, goals, strict=True):
        scorer.add(*tick)
    return score_fields(scorer.score(), task, tracked=tracked)


def _latest(times: FloatArray, poses: FloatArray, ticks: FloatArray) -> list[FloatArray | None]:
    """The pose that was fresh at each tick."""
    usable = np.flatnonzero(np.isfinite(poses).all(axis=1))
    order = usable[np.argsort(times[usable], kind="stable")]
    times, poses = times[order], poses[order]
    rows = np.searchsorted(times, ticks + 1e-6) - 1
    return [
        poses[row] if row >= 0 and tick - times[row] < POSE_FRESH_S else None
        for row, tick in zip(rows, ticks, strict=True)
    ]


def _entries(source: Source, found: Mapping[RawEpisode, Mapping[str, Any]]) -> list[RecordedScore]:
    degrees, millimetres = {}, {}
    if source.sim_episodes and (gap := compare_sides(source)):
        degrees = gap.by_episode(np.degrees(np.abs(gap.errors[:, :GRIPPER]).mean(axis=1)))
        millimetres = gap.by_episode(1000 * gap.distances)
    entries = []
    for raw in _sides(source):
        known = {**raw.metadata, **found.get(raw, {})}
        is_twin = known.get("backend") == "mujoco"
        entries.append(
            RecordedScore(
                episode=raw.index,
                backend="sim" if is_twin else known.get("backend"),
                shadow=is_twin and known.get("mode") == "shadow",
                gap_deg=degrees.get(raw.index),
                gap_mm=millimetres.get(raw.index),
                **{key: known.get(key) for key in ("task", "policy", "seed", "twin", *RECORDED)},
            )
        )
    return entries


def read_rows(path: Path) -> dict[tuple[str, ...], dict[str, object]]:
    """The rows that ``add_rows`` wrote, by task, policy, seed and backend. Any other table is refused."""
    if not path.exists():
        return {}
    table = tables.read_table(path, max_bytes=scores.MAX_BYTES)
    if not set(_COLUMNS) <= set(table.columns):
        raise InputError(
            f"{path} is not a table of recorded episodes, and would be lost. Give another place."
        )
    columns = {name: table.text(name) for name in table.columns}
    rows = [{name: cells[row] for name, cells in columns.items()} for row in range(len(table))]
    return {_key(row): dict(row) for row in rows}


def _key(row: Mapping[str, object]) -> tuple[str, ...]:
    return tuple(str(row[name]) for name in ("task", "policy", "seed", "backend"))


def add_rows(path: Path, entries: Sequence[RecordedScore]) -> None:
    """Add to a table that ``verdict`` reads. A run without a score has blank cells, for a person to fill.

    A shadow is left out: it repeats the arm's commands, so it would flatter the twin.
    """
    rows = read_rows(path)
    for entry in entries:
        if entry.shadow or entry.unscored == CUT_SHORT:
            continue
        row = {name: getattr(entry, name) for name in _COLUMNS} | {
            "policy": entry.policy or "unnamed",
            "seed": entry.episode if entry.seed is None else entry.seed,
            "progress": math.nan if entry.progress is None else round(entry.progress, 6),
        }
        earlier = rows.get(_key(row), {})
        if earlier and str(earlier["episode"]) != str(entry.episode):
            logger.warning(
                "%s: episode %s replaces episode %s, which had the same policy and seed. Give a new --seed "
                "to add runs.",
                *(path, entry.episode, earlier["episode"]),
            )
        elif entry.progress is None and earlier:
            continue  # A person may have filled it in.
        rows[_key(row)] = earlier | row
    header = dict.fromkeys([*_COLUMNS, *(name for row in rows.values() for name in row)])
    tables.write_table(path, list(header), rows.values())
