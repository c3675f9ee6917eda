"""Checks that a task is possible. Each error names the key to change."""

import itertools
import logging
import math

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.arm.joints import HOME, FloatArray
from simreal_ros.arm.kinematics import gripper_pose, solve_ik
from simreal_ros.errors import InputError
from simreal_ros.tasks import containers
from simreal_ros.tasks.definition import Region
from simreal_ros.tasks.objects import Start, TableObject, outlines_overlap
from simreal_ros.tasks.task import Task

logger = logging.getLogger(__name__)

REACH_TOLERANCE = 0.005
OUT_OF_REACH = 0.02
"""Metres beyond the model's reach at which a file is refused. A real arm's geometry differs a little."""
BASE_OUTLINE = np.array([(0.075, 0.056), (-0.03, 0.056), (-0.03, -0.056), (0.075, -0.056)])
"""The arm's base, from above."""
_SEEDS_TRIED = 32


def check_task(task: Task) -> None:
    """The arm's start is checked against the limits and the floor later, once the arm is known."""
    if not task.has_scene:
        return
    starts = _extreme_starts(task.definition.start, task.target)
    if type(task).start is not Task.start:
        starts = [task.start(seed) for seed in range(_SEEDS_TRIED)]
        if turned := [start.yaw for start in starts if abs(start.yaw) > 2 * math.pi]:
            raise _refuse(
                task, "start", f"the yaw {turned[0]:g} looks like degrees. The method gives radians."
            )
    _check_starts(task, starts)
    if (prop := task.definition.goal.prop) is not None:
        _check_goal_prop(task, prop)
    else:
        _check_goal(task, starts)
    _check_props(task, starts)
    _warn_of_the_hand(task)


def _refuse(task: Task, key: str, problem: str) -> InputError:
    return InputError(f"{task.source}: {key}: {problem}")


def shortfall(point: ArrayLike) -> float:
    """Metres by which a point is out of the gripper frame's reach."""
    angles = solve_ik(point, seed=HOME)
    return float(np.linalg.norm(gripper_pose(angles)[0] - np.asarray(point)))


def _extreme_starts(region: Region, item: TableObject) -> list[Start]:
    """A grid over the region with its edges, at several yaws."""
    axes = (np.unique(np.linspace(*span, 5)).tolist() for span in (region.x, region.y))
    yaws = np.unique(np.radians(np.linspace(*region.yaw, 1 if item.is_round else 4))).tolist()
    return [Start(x, y, item.height / 2, yaw) for x, y, yaw in itertools.product(*axes, yaws)]


def _check_starts(task: Task, starts: list[Start]) -> None:
    for x, y, z in sorted({(start.x, start.y, start.z) for start in starts}):
        if (short := shortfall((x, y, z))) > OUT_OF_REACH:
            raise _refuse(
                task,
                "start",
                f"({x:g}, {y:g}) is unreachable by {100 * short:.1f} cm. "
                "Bring start.x and start.y nearer to the arm; they are metres from its base.",
            )
    for start in starts:
        if outlines_overlap(task.target.outline(start), BASE_OUTLINE):
            where = f"at ({start.x:g}, {start.y:g})"
            raise _refuse(task, "start", f"{where} the object overlaps the arm's base. Move it further out.")


def _check_goal(task: Task, starts: list[Start]) -> None:
    goal = task.definition.goal
    for point in {tuple(task.goal(start.pose).tolist()) for start in starts}:
        if (short := shortfall(point)) > OUT_OF_REACH:
            low_enough = shortfall((*point[:2], task.target.height / 2)) <= OUT_OF_REACH
            height = "goal.lift" if task.kind == "lift" else "goal.height"
            raise _refuse(
                task,
                height if low_enough else "goal.position",
                f"({', '.join(f'{value:g}' for value in point)}) is unreachable by {100 * short:.1f} cm. "
                "Bring it nearer to the arm; lengths are metres from its base.",
            )
    if goal.position is not None and outlines_overlap(_on_goal(task), BASE_OUTLINE):
        raise _refuse(task, "goal.position", "it is unreachable, under the arm's base. Move it further out.")
    if goal.position is not None and type(task).start is Task.start:
        x, y = task.definition.start.nearest(*goal.position)
        starts = [*starts, Start(x, y, task.target.height / 2, 0.0)]
    home = gripper_pose(HOME)[0]
    nearest = min(task.distance(home, start.pose) for start in starts)
    if type(task).distance is not Task.distance:
        if nearest <= 0:
            raise _refuse(task, "distance", "it is 0 on some starts, which leaves no progress to make.")
    elif task.kind != "lift" and nearest <= goal.radius:
        key = "goal.position" if goal.position else "goal.height"
        raise _refuse(task, key, "some starts are within goal.radius of it already. Move it, or 'start'.")


def _check_goal_prop(task: Task, name: str) -> None:
    prop, item, inside = task.props[name], task.target, task.definition.goal.inside
    if inside and np.any(np.sort(item.extents)[:2] >= np.sort(prop.extents[:2]) - 2 * containers.WALL):
        raise _refuse(task, "goal.inside", f"the object does not fit into {name}. Check both sizes.")
    # Anywhere over a container's opening will do.
    leeway = min(prop.extents[:2]) / 2 if inside else 0.0
    for x, y in sorted({(at.x, at.y) for at in _extreme_starts(task.definition.props[name].start, prop)}):
        if (short := shortfall((x, y, prop.height + item.height / 2)) - leeway) > OUT_OF_REACH:
            problem = f"at ({x:g}, {y:g}) its top is unreachable by {100 * short:.1f} cm. Bring it nearer."
            raise _refuse(task, f"props.{name}.start", problem)


def _warn_of_the_hand(task: Task) -> None:
    if task.arm_start is None:
        return
    x, y, z = gripper_pose(task.arm_start)[0].tolist()
    if z < task.target.height and math.dist((x, y), task.definition.start.nearest(x, y)) < task.target.radius:
        logger.warning(
            "%s: arm_start puts the hand at (%.2f, %.2f), where the object can start. In the twin it will "
            "knock the object away on those seeds. Move 'start' clear of it.",
            *(task.source, x, y),
        )


def _on_goal(task: Task) -> FloatArray:
    x, y, z = task.goal(task.start(0).pose).tolist()
    return task.target.outline(Start(x, y, z, 0.0))


def _check_props(task: Task, starts: list[Start]) -> None:
    goal = task.definition.goal
    supported = not (goal.position and goal.height)
    for name, item in task.props.items():
        key, prop = f"props.{name}.start", task.definition.props[name]
        outlines = [item.outline(start) for start in _extreme_starts(prop.start, item)]
        if any(outlines_overlap(outline, BASE_OUTLINE) for outline in outlines):
            raise _refuse(task, key, "it overlaps the arm's base. Move it further out.")
        if not prop.start.is_one_place:
            continue
        place = prop.start.x[0], prop.start.y[0]
        among_starts = task.definition.start.nearest(*place) == place
        if among_starts or any(outlines_overlap(outlines[0], task.target.outline(at)) for at in starts):
            raise _refuse(task, key, "it overlaps the object on some of its starts. Move it, or 'start'.")
        if goal.position is not None and outlines_overlap(outlines[0], _on_goal(task)):
            if prop.fixed and item.height > goal.height + 0.001:
                problem = (
                    f"it overlaps the goal. Move it or, for a stand, set goal.height to {item.height:g}."
                )
                raise _refuse(task, key, problem)
            supported |= math.isclose(item.height, goal.height, abs_tol=0.001)
    if not supported:
        raise _refuse(
            task,
            "goal.height",
            "nothing of that height stands under the goal. Add it to 'props', with one x and y, not ranges.",
        )
    for seed in range(_SEEDS_TRIED if task.props else 0):
        task.prop_starts(seed)
