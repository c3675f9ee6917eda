"""The tracker looks again with the arm aside: only with leave, and never at an object that is held."""

import numpy as np
import pytest

from simreal_ros import files
from simreal_ros.arm.joints import GRIPPER, HOME
from simreal_ros.arm.kinematics import gripper_pose, solve_ik
from simreal_ros.share import share_path
from simreal_ros.tasks.grasps import Trace
from simreal_ros.tasks.jaws import angle_for
from simreal_ros.tasks.loading import load_task
from simreal_ros.trials.operator.prompts import Answer
from simreal_ros.trials.second_look import look_again, may_look_again
from support.local_rig import go_on

TASK = load_task("pick_place")
CUBE = TASK.start(0).pose


@pytest.fixture
def hidden(bench, tmp_path, monkeypatch):
    """Each trial ends with the cube out of sight. Afterwards it is seen halfway to its goal."""
    monkeypatch.setattr("simreal_ros.trials.second_look.LONGEST_LOOK_S", 0.2)
    document = files.read_yaml(share_path("config", "tasks", "pick_place.yaml"))
    files.write_yaml(tmp_path / "task.yaml", document | {"time_limit": 0.5})
    task = bench.console.task = load_task(str(tmp_path / "task.yaml"))
    rig = bench.rig

    def object_pose():
        if rig.in_episode:
            return rig.pose if rig.time < 0.3 else None
        if bench.console.start:
            return None
        pose = task.start(bench.log.attempts[-1].seed).pose
        return np.r_[(pose[:2] + document["goal"]["position"]) / 2, pose[2:]]

    rig.object_pose = object_pose
    return bench


def test_the_arm_moves_aside_only_on_the_operators_answer(hidden):
    def answer(prompt):
        return Answer(action="look") if prompt.may_look and len(hidden.log.attempts) == 1 else go_on(prompt)

    hidden.run(answer)
    reviews = [(one.may_look, one.progress is None) for one in hidden.prompts if one.kind == "review"]
    assert reviews == [(True, True), (False, False), (True, True)]
    looked, typed = hidden.log.attempts
    assert (looked.scored_by, looked.progress) == ("tracker", pytest.approx(0.5, abs=0.01))
    assert "looked again" in looked.reason
    assert (typed.scored_by, typed.proposed_progress) == (
        "operator",
        None,
    )


def test_an_unattended_run_looks_by_itself_and_leaves_what_it_still_cannot_see(hidden):
    rig, seen = hidden.rig, hidden.rig.object_pose
    rig.object_pose = lambda: seen() if rig.in_episode or len(hidden.log.attempts) == 1 else None
    hidden.run()
    assert [one.status for one in hidden.log.attempts] == ["scored", "unscored"]
    assert hidden.log.attempts[0].progress == pytest.approx(0.5, abs=0.01)


def over_the_cube(*steps):
    """A trace from home through these (height, gap) steps, which hide the cube."""
    positions = [HOME] * 10
    for height, gap in steps:
        position = solve_ik((*CUBE[:2], height), seed=HOME, approach=(0, 0, -1))
        position[GRIPPER] = angle_for(gap)
        positions += [position] * 20
    poses = np.full((len(positions), 7), np.nan)
    poses[:10] = CUBE
    return Trace(np.arange(len(positions)) / 30, np.array(positions), poses)


@pytest.mark.parametrize(
    ("steps", "may_look"),
    [
        ([(0.015, 0.07), (0.015, 0.03)], False),
        ([(0.015, 0.07), (0.015, 0.03), (0.09, 0.03)], False),
        ([(0.015, 0.07), (0.015, 0.03), (0.015, 0.07)], True),
        ([(0.015, 0.07), (0.015, 0.002)], True),
        ([(0.09, 0.03)], True),
    ],
    ids=["gripped", "carried", "let go", "missed", "never low"],
)
def test_an_object_that_may_be_in_the_jaws_is_not_looked_for(steps, may_look):
    assert may_look_again(TASK, over_the_cube(*steps)) is may_look


def test_the_fingers_rise_clear_of_the_object_before_they_move_sideways(bench):
    rig, trace, path = bench.rig, over_the_cube((0.02, 0.07)), []
    rig.move_to(trace.position[-1])
    bench.console.task, rig.pose = TASK, CUBE
    rig.on_cycle = lambda: path.append(rig.position)
    assert look_again(bench.console, 0, trace).progress == 0
    points = gripper_pose(np.array(path))[0]
    low = points[:, 2] < TASK.target.height + 0.01
    assert low.any() and not low[-1] and np.linalg.norm(points[low, :2] - CUBE[:2], axis=1).max() < 0.008
    assert np.ptp(np.array(path)[low, GRIPPER]) < 0.02
