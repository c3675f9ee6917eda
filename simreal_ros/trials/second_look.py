"""Scoring a trial that ended with the arm hiding the object, by moving the arm aside and looking again."""

import time

import numpy as np

from simreal_ros.arm.joints import FloatArray
from simreal_ros.arm.kinematics import gripper_pose, solve_ik
from simreal_ros.rig.episode import WATCH_RATE
from simreal_ros.tasks.grasps import Trace, may_be_held
from simreal_ros.tasks.scoring import END_WINDOW, Score, Scorer
from simreal_ros.tasks.task import Task
from simreal_ros.trials.operator.prompts import OperatorConsole

CLEARANCE = 0.03
"""Metres above the object to which the fingertips rise before they move sideways."""
LONGEST_LOOK_S = 3.0


def may_look_again(task: Task, trace: Trace | None) -> bool:
    """Whether seeing the object now would give a score, and moving the arm would not carry it off."""
    if trace is None or not task.trackable or not trace.seen.any():
        return False
    last_seen = trace.pose[trace.seen][-1]
    could_score = _rescore(task, trace, [last_seen, last_seen]) is not None
    return could_score and not may_be_held(trace, task.target, highest_surface=_highest_surface(task))


def look_again(console: OperatorConsole, seed: int, trace: Trace) -> Score | None:
    """Move the arm to its start, where the object was seen from before. None if it is still not seen."""
    rig, task, ended = console.rig, console.task.for_seed(seed), trace.position[-1]
    point, rotation = gripper_pose(ended)
    if point[2] < (clear := _highest_surface(task) + task.target.height + CLEARANCE):
        # Straight up, with the jaws as they are, so that they do not push the object.
        above = (point[0], point[1], clear)
        rig.move_to(solve_ik(above, seed=ended, limits=rig.calibration.limits, approach=rotation[:, 0]))
    rig.go_to_start(task)
    poses: list[FloatArray] = []
    deadline = time.monotonic() + LONGEST_LOOK_S
    while len(poses) < 2 * END_WINDOW * WATCH_RATE and time.monotonic() < deadline:
        console.check()
        if (pose := rig.object_pose()) is not None:
            poses.append(pose)
        time.sleep(1 / WATCH_RATE)
    return _rescore(task, trace, poses) if len(poses) > 1 else None


def _highest_surface(task: Task) -> float:
    return max((stand.height for stand in task.stands), default=0.0)


def _rescore(task: Task, trace: Trace, poses: list[FloatArray]) -> Score | None:
    """The score had the object been seen at these poses, with the arm still where the policy left it."""
    scorer = Scorer(task, tracked=True)
    for seconds, position, pose, seen in zip(trace.time, trace.position, trace.pose, trace.seen, strict=True):
        scorer.add(seconds, position, pose if seen else None)
    for seconds, pose in zip(trace.time[-1] + np.arange(1, len(poses) + 1) / WATCH_RATE, poses, strict=True):
        scorer.add(seconds, trace.position[-1], pose)
    return scorer.score()
