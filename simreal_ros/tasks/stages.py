"""The stages of a task with a scene, defined so that the twin and a person's eye agree on them."""

from typing import TYPE_CHECKING

import numpy as np

from simreal_ros.arm.joints import FloatArray
from simreal_ros.tasks.grasps import PLAY, SHORTEST_GRASP, SQUEEZE, Trace
from simreal_ros.tasks.objects import TableObject, rotation_of

if TYPE_CHECKING:
    from simreal_ros.tasks.task import Task

NEAR = 0.02
"""Metres from the object within which the point between the fingertips has reached it."""
AROUND = 0.005
"""The same, for fingertips that are on either side of it."""
STEADY_GAP = 0.001


def describe_stages(task: "Task") -> dict[str, str]:
    """What a person should look for, by stage. A task with no scene has only its stages' names."""
    if not task.has_scene:
        return dict.fromkeys(task.stages, "")
    meanings = {
        "reached": f"the fingertips came within {100 * NEAR:g} cm of the object",
        "grasped": "the jaws closed on the object",
        "lifted": f"the object rose {100 * task.definition.goal.lift:g} cm",
    }
    last = dict.fromkeys(task.stages[-1:], describe_success(task))
    return {stage: meanings[stage] for stage in task.stages[:-1]} | last


def describe_success(task: "Task") -> str:
    goal = task.definition.goal
    if task.kind == "reach":
        where = f"{100 * goal.height:g} cm above the object"
        return f"the gripper ended still, within {100 * goal.radius:g} cm of the point {where}"
    if task.kind == "lift":
        return f"the object ended in the jaws, {100 * goal.lift:g} cm up or more"
    place = f"within {100 * goal.radius:g} cm of its goal"
    if goal.prop is not None:
        place = f"{'inside' if goal.inside else 'on top of'} the {goal.prop}"
    lifted = f"rose {100 * goal.lift:g} cm, and " if task.kind == "pick_place" and goal.lift else ""
    return f"the object {lifted}ended {place}, released and still"


def stages_reached(task: "Task", trace: Trace, *, lift: float, success: bool) -> int:
    """The number of the furthest stage reached at any time. A stage implies those before it."""
    if success:
        return len(task.stages)
    poses = trace.pose[np.maximum.accumulate(np.where(trace.seen, np.arange(len(trace.time)), 0))]
    distances = np.array(
        [
            _distance_to(task.target, pose, point)
            for pose, point in zip(poses, trace.between_jaws, strict=True)
        ]
    )
    met = {
        "reached": bool(np.any(distances <= NEAR)),
        "grasped": _was_grasped(task.target, trace, poses, np.flatnonzero(distances <= AROUND).tolist()),
        "lifted": lift >= task.definition.goal.lift,
    }
    return max((number for number, stage in enumerate(task.stages[:-1], 1) if met[stage]), default=0)


def _distance_to(item: TableObject, pose: FloatArray, point: FloatArray) -> float:
    """From a point to the object's bounding box; NaN before the object has been seen."""
    local = (point - pose[:3]) @ rotation_of(pose)
    return float(np.linalg.norm(np.maximum(np.abs(local) - np.array(item.extents) / 2, 0)))


def _was_grasped(item: TableObject, trace: Trace, poses: FloatArray, ticks: list[int]) -> bool:
    """Whether the jaws stood still at the object's width, for long enough, in these ticks."""
    first = previous = None
    for tick in ticks:
        width, gap = item.width_along(trace.opening[tick], poses[tick]), trace.gap[tick]
        if not max(min(item.extents) - SQUEEZE, min(item.extents) / 2) <= gap <= width + PLAY:
            continue
        if first is None or previous != tick - 1 or abs(gap - trace.gap[first]) > STEADY_GAP:
            first = tick
        previous = tick
        if trace.time[tick] - trace.time[first] >= SHORTEST_GRASP:
            return True
    return False
