"""The arm acts each case out in MuJoCo. It is scored from exact poses, and as a tracker gives them."""

from dataclasses import replace

import numpy as np
import pytest

from simreal_ros.arm.joints import GRIPPER, GRIPPER_CLOSED_RAD, HOME
from simreal_ros.tasks.loading import load_task
from simreal_ros.tasks.scoring import Scorer
from simreal_ros.tasks.task import Task
from support.episodes_in_twin import Script, roll_out, world_of

GOAL = np.array([0.2, -0.05, 0.015])


def as_tracked(task, trace, seed=0):
    """Flat, noisy, ten a second, and lingering while the gripper is near enough to hide the object."""
    scorer, rng, last, seen = Scorer(task, tracked=True), np.random.default_rng(seed), None, -1.0
    for tick, (time, pose) in enumerate(zip(trace.time, trace.pose, strict=True)):
        if tick % 3 == 0 and np.linalg.norm(trace.gripper[tick] - pose[:3]) > 0.07:
            last, seen = np.array([*(pose[:2] + rng.normal(0, 0.001, 2)), 0.015, *pose[3:]]), time
        scorer.add(time, trace.position[tick], last if time - seen < 1 else None)
    return scorer.score()


def act(steps, task="pick_place"):
    world = world_of(task)
    rollout = roll_out(world, Script(world, steps))
    assert rollout.failure is None
    return rollout.score, as_tracked(world.task, rollout.trace)


def deliver(skills, pose, to=GOAL, clear=0.05):
    grip = yield from skills.pick(pose, skills.grasps(pose)[0])
    yield from skills.carry(grip, to, grip.heading, clear=clear)
    yield from skills.withdraw()


def test_a_lifted_placed_and_released_object_is_a_success_either_way():
    exact, tracked = act(deliver)
    assert exact.success and tracked.success
    assert tracked.progress == pytest.approx(exact.progress, abs=0.02)
    assert tracked.lift == pytest.approx(exact.lift, abs=0.006)
    assert (exact.drops, exact.regrasps, tracked.drops, tracked.regrasps) == (0, 0, 0, 0)


def test_progress_is_the_share_of_the_distance_closed():
    exact, _ = act(lambda skills, pose: deliver(skills, pose, (pose[:3] + GOAL) / 2))
    assert exact.progress == pytest.approx(0.5, abs=0.04)
    assert exact.distance_closed == pytest.approx(exact.start_distance - exact.final_distance)
    assert not exact.success


def test_going_the_wrong_way_is_no_progress_and_a_negative_distance():
    exact, _ = act(lambda skills, pose: deliver(skills, pose, pose[:3] + np.array([0, 0.05, 0])))
    assert exact.progress == 0
    assert exact.distance_closed == pytest.approx(-0.05, abs=0.01)


@pytest.mark.parametrize(
    "steps",
    [lambda skills, pose: deliver(skills, pose, clear=0.012), lambda skills, pose: skills.push(pose, GOAL)],
    ids=["dragged", "pushed"],
)
def test_pick_place_needs_its_lift(steps):
    def then_withdraw(skills, pose):
        yield from steps(skills, pose)
        yield from skills.withdraw()

    for score in act(then_withdraw):
        assert score.final_distance < 0.02 and score.lift < 0.03 and not score.success


def test_an_object_that_is_still_held_is_no_success():
    def keep_hold(skills, pose):
        grip = yield from skills.pick(pose, skills.grasps(pose)[0])
        for step in (
            grip.at_height(0.07),
            replace(grip, point=GOAL).at_height(0.07),
            replace(grip, point=GOAL),
        ):
            yield from skills.hand.move(step, 0.15)

    exact, tracked = act(keep_hold)
    assert exact.final_distance < 0.02 and exact.lift > 0.03 and not exact.success
    assert tracked is None


def test_success_does_not_latch():
    def deliver_then_spoil(skills, pose):
        grip = yield from skills.pick(pose, skills.grasps(pose)[0])
        yield from skills.carry(grip, GOAL, grip.heading, clear=0.04)
        there = yield from skills.look()
        assert np.linalg.norm(there[:3] - GOAL) < 0.02
        yield from deliver(skills, there, GOAL + np.array([0, -0.05, 0]), clear=0.02)

    exact, _ = act(deliver_then_spoil)
    assert (exact.success, exact.regrasps, exact.drops) == (False, 1, 0)
    assert exact.final_distance == pytest.approx(0.05, abs=0.01)


def test_letting_go_in_the_air_is_a_drop():
    for score in act(lambda skills, pose: deliver(skills, pose, GOAL + np.array([0, 0, 0.03]), clear=0.01)):
        assert score.drops == 1


def test_miming_a_grasp_is_no_lift():
    def mime(skills, pose):
        grip = yield from skills.pick(pose, skills.grasps(pose)[0])
        yield from skills.let_go()
        yield from skills.hand.move(replace(grip, offset=0.021, jaw=0.5).at_height(0.05), 0.15)
        yield from skills.hand.move(grip.at_height(0.05), 0.15)
        yield from skills.hand.move(replace(grip, point=GOAL).at_height(0.1), 0.15)

    for score in act(mime):
        assert score.lift < 0.01


def test_a_gripper_that_is_told_to_shut_keeps_its_object():
    """Learned policies command the jaw far past the object, and the controller then backs the grip off."""

    def shut_and_lift(skills, pose):
        hand = skills.hand
        grip = yield from skills.pick(pose, skills.grasps(pose)[0])
        hand.loosen()
        hand.reference[GRIPPER] = GRIPPER_CLOSED_RAD
        yield from hand.move(replace(grip, jaw=GRIPPER_CLOSED_RAD).at_height(0.08), 0.14)

    world = world_of("pick_place")
    for seed in range(4):
        heights = roll_out(world, Script(world, shut_and_lift), seed).trace.pose[:, 2]
        assert heights[-1] > 0.06 and heights[-1] > heights.max() - 0.005


def fed(poses, *, tracked):
    task = load_task("push")
    scorer = Scorer(task, tracked=tracked)
    for tick in range(90):
        scorer.add(tick / 30, HOME, poses(tick / 30, task.start(0).pose, np.array([*GOAL, 1, 0, 0, 0])))
    return scorer.score()


@pytest.mark.parametrize("tracked", [False, True])
def test_an_object_that_is_sliding_over_the_goal_is_no_success(tracked):
    def sliding(speed):
        return lambda time, start, goal: start if time < 1 else goal + np.eye(7)[0] * speed * (time - 3)

    assert fed(sliding(0.0), tracked=tracked).success
    assert not fed(sliding(0.03), tracked=tracked).success


def test_an_unseen_object_gets_no_score_rather_than_a_guess():
    assert fed(lambda time, start, goal: start if time < 2 else None, tracked=True) is None
    assert fed(lambda *_: None, tracked=True) is None


@pytest.mark.parametrize(("height", "success"), [(0.045, True), (0.015, False)])
def test_a_stack_needs_the_object_on_top_and_a_person_to_see_it(height, success):
    base = {"shape": "box", "size": 0.03, "start": {"x": 0.2, "y": -0.05}}
    document = load_task("pick_place").definition.model_dump(exclude_defaults=True)
    task = Task(document | {"goal": {"position": GOAL[:2].tolist(), "height": 0.03}, "props": {"base": base}})
    exact, tracked = Scorer(task), Scorer(task, tracked=True)
    places = [task.start(0).pose[:3], (0.2, 0.0, 0.08), *[(*GOAL[:2], height)] * 10]
    for tick, place in enumerate(places):
        for scorer in (exact, tracked):
            scorer.add(tick / 10, HOME, np.array([*place, 1, 0, 0, 0]))
    assert exact.score().success == success
    assert tracked.score() is None
