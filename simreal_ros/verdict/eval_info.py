"""Reading LeRobot's ``eval_info.json``, which ``lerobot-eval`` writes, as simulated successes."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import pydantic

from simreal_ros import files
from simreal_ros.errors import InputError
from simreal_ros.panels.scores import MAX_BYTES, ScoreRow
from simreal_ros.verdict.labels import short_labels
from simreal_ros.verdict.own_tables import ScoreTable, named_seed

FILE_NAME = "eval_info.json"


class _Episode(pydantic.BaseModel):
    success: bool
    seed: int | None = None


class _Metrics(pydantic.BaseModel):
    successes: tuple[bool, ...] = ()
    per_episode: tuple[_Episode, ...] = ()


class _Task(pydantic.BaseModel):
    task_group: str
    task_id: int
    metrics: _Metrics


class _Evaluation(_Metrics):
    """Older releases of LeRobot wrote one task's ``per_episode`` at the top."""

    per_task: tuple[_Task, ...] = ()


def read_eval_infos(paths: Sequence[Path]) -> dict[Path, ScoreTable]:
    """The file names no policy, so each is named after its folder, or after itself if it was renamed."""
    places = {path: path.resolve().parent if path.name == FILE_NAME else path.resolve() for path in paths}
    names = {path: place.name.removesuffix(".json") for path, place in places.items()}
    if len(set(names.values())) < len(names):
        labels = short_labels({str(place): str(place) for place in places.values()})
        names = {path: labels[str(place)] for path, place in places.items()}
    return {path: _read(path, names[path]) for path in paths}


def _read(path: Path, policy: str) -> ScoreTable:
    document = files.read_json(path, max_bytes=MAX_BYTES)
    # People also gather several evaluations in one file, each under a name.
    gathered = {name: one for name, one in document.items() if isinstance(one, dict) and "per_task" in one}
    rows = [
        row
        for name, one in (gathered or {policy: document}).items()
        for row in _rows(files.validate(_Evaluation, one, source=path), name)
    ]
    if not rows:
        raise InputError(
            f"{path} has no successes under per_task or per_episode, as LeRobot's {FILE_NAME} has. "
            "Give other scores as a CSV."
        )
    return ScoreTable(path, rows, ["progress"])


def _rows(evaluation: _Evaluation, policy: str) -> Iterator[ScoreRow]:
    """A suite's tasks count as one task, as in LeRobot's own summary. Rewards have no scale, and are left."""
    for task in evaluation.per_task or [_Task(task_group="", task_id=0, metrics=evaluation)]:
        episodes = task.metrics.per_episode or [_Episode(success=one) for one in task.metrics.successes]
        for number, episode in enumerate(episodes):
            yield ScoreRow(
                task=task.task_group,
                policy=policy,
                seed=named_seed(f"lerobot {task.task_id} {number} {episode.seed}"),
                backend="sim",
                progress=math.nan,
                success=episode.success,
            )
