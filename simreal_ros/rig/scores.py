"""An episode's score as it is published, logged and recorded, with the reason where there is none."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import TYPE_CHECKING, Any

from simreal_ros.arm.fault import Cause
from simreal_ros.rig.episode import EpisodeOutcome
from simreal_ros.tasks.scoring import Score

if TYPE_CHECKING:
    from simreal_ros.tasks.task import Task

RECORDED = ("progress", "success", "unscored")
"""The keys of a score that a bag's metadata holds."""
CUT_SHORT = "the episode was cut short"


def score_fields(score: Score | None, task: "Task", *, tracked: bool) -> dict[str, Any]:
    """The fields of ``Score``, and ``unscored``: None, or why all the others are."""
    if score is not None:
        return asdict(score) | {"unscored": None}
    if not task.has_scene:
        return no_score("the task has no scene, so only a person can score it")
    if tracked and not task.trackable:
        return no_score("one camera cannot judge this task, so only a person can score it")
    return no_score("the object or its goal was not seen at the start or at the end")


def episode_score(outcome: EpisodeOutcome, task: "Task", *, tracked: bool) -> dict[str, Any]:
    """As ``score_fields``. An episode that a person or the rig cut short says nothing of its policy."""
    if outcome.arm_fault and outcome.arm_fault.cause is not Cause.OVERLOAD:
        return no_score(CUT_SHORT)
    return score_fields(outcome.score, task, tracked=tracked)


def no_score(reason: str) -> dict[str, Any]:
    return dict.fromkeys(field.name for field in fields(Score)) | {"unscored": reason}


def recorded_part(score: Mapping[str, Any]) -> dict[str, Any]:
    return {key: score[key] for key in RECORDED}


def describe_score(score: Mapping[str, Any]) -> str:
    if score["unscored"]:
        return f"No score: {score['unscored']}."
    return f"Progress {score['progress']:.2f}, and {'a success' if score['success'] else 'no success'}."
