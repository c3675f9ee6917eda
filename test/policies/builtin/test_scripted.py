import itertools
import math
from dataclasses import replace

import numpy as np
import pytest

from simreal_ros.arm.joints import HOME
from simreal_ros.errors import InputError
from simreal_ros.policies.loading import load_policy
from simreal_ros.tasks.objects import rotation_of
from simreal_ros.tasks.scoring import Scorer
from simreal_ros.tasks.task import Task
from simreal_ros.tasks.world import World
from simreal_ros.trials.reset import Reset
from simreal_ros.twin.render import gl_problem
from support import REFERENCE_TASKS, ROOT
from support.episodes_in_twin import roll_out, world_of
from support.tracked import TrackedWorld

EXAMPLES = ("stand_task.yaml", "mesh_task.yaml", "line_task.py:OverTheLine")


def scores(world, policy, seeds):
    return [roll_out(world, policy, seed).score for seed in range(seeds)]


@pytest.mark.parametrize("task", REFERENCE_TASKS)
def test_scripted_succeeds_and_hold_gets_nowhere(task):
    assert sum(score.success for score in scores(world_of(task), "scripted", 20)) >= 18
    assert np.mean([score.progress for score in scores(world_of(task), "hold", 5)]) < 0.02


@pytest.mark.parametrize("task", REFERENCE_TASKS)
def test_scripted_is_not_tuned_to_one_twin(task):
    assert sum(score.success for score in scores(world_of(task, "stock"), "scripted", 5)) >= 4


@pytest.mark.parametrize("example", EXAMPLES)
def test_scripted_does_the_example_tasks(example):
    found = scores(world_of(f"{ROOT}/examples/{example}"), "scripted", 3)
    assert all(score.success and not score.drops for score in found)


@pytest.mark.parametrize("task", REFERENCE_TASKS)
def test_skill_makes_a_ladder_whose_scores_follow_the_seed_on_any_twin(task):
    rungs = [
        [s.progress for s in scores(world_of(task), f"scripted:skill={skill}", 4)]
        for skill in (1, 0.7, 0.4, 0.1)
    ]
    assert all(0.08 < better - worse < 0.4 for better, worse in itertools.pairwise(np.mean(rungs, axis=1)))
    elsewhere = [score.progress for score in scores(world_of(task, "stock"), "scripted:skill=0.4", 4)]
    assert np.corrcoef(rungs[2], elsewhere)[0, 1] > 0.8


@pytest.mark.parametrize(
    ("skill", "words"),
    [
        *((skill, "skill is a number from 0 to 1") for skill in ("1.5", "-1", "true")),
        ("high", "skill should be a valid number, not 'high'"),
    ],
)
def test_a_skill_out_of_range_is_refused(skill, words):
    with pytest.raises(InputError, match=words):
        load_policy(f"scripted:skill={skill}", task=world_of("reach").task)


@pytest.mark.skipif(bool(gl_problem()), reason="needs OpenGL")
@pytest.mark.parametrize(
    "name", ["push", "pick_place", f"{ROOT}/examples/stand_task.yaml"], ids=lambda name: name[-10:]
)
def test_scripted_works_through_the_camera_tracker_and_ends_out_of_its_way(name):
    task = world_of(name).task
    world = TrackedWorld(world_of(name).twin, task)
    trace, scorer = roll_out(world, "scripted", seed=1).trace, Scorer(task, tracked=True)
    world.close()
    for tick in zip(trace.time, trace.position, trace.pose, strict=True):
        scorer.add(*tick)
    assert not trace.seen.all()
    assert scorer.score().success
    assert scorer.score().final_distance == pytest.approx(task.distance(None, world.true_pose()), abs=0.004)
    assert trace.position[-1] == pytest.approx(HOME, abs=0.1)


@pytest.mark.parametrize("seed", range(4))
def test_the_reset_puts_the_object_on_a_start_at_its_yaw(seed):
    world = world_of("push")
    start = world.task.start(100 + seed)
    reset = Reset(world.task, start)
    pose = roll_out(world, reset, seed).trace.pose[-1]
    assert (reset.done, reset.failure) == (True, None)
    assert math.dist(pose[:2], (start.x, start.y)) < 0.008
    # A cube's edges lie along the start's, whichever way round.
    assert np.abs(rotation_of(pose).T @ rotation_of(start.pose)).max(axis=0).min() > math.cos(
        math.radians(12)
    )


def test_the_reset_says_when_it_has_not_got_there():
    usual = world_of("push")
    beyond = Task({**usual.task.definition.model_dump(), "start": {"x": 0.44, "y": 0.05}})
    far = Reset(usual.task, usual.task.start(1))
    roll_out(World(usual.twin, beyond), far)
    assert far.done and "reach" in far.failure
    hopeless = Reset(usual.task, replace(usual.task.start(1), x=0.6))
    roll_out(usual, hopeless)
    assert hopeless.failure is not None


def test_the_reset_never_guesses_where_an_unseen_object_is():
    class Blind(Reset):
        def act(self, observation):
            return super().act(replace(observation, object_pose=None))

    world = world_of("reach")
    reset = Blind(world.task, world.task.start(1))
    trace = roll_out(world, reset).trace
    assert reset.done and "cannot see" in reset.failure
    assert np.abs(trace.position - HOME).max() < 0.1
