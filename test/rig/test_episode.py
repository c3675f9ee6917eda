"""The one episode, on the twin in this process. test/nodes/test_lockstep.py runs the same one over ROS."""

import numpy as np
import pytest

from simreal_ros.arm.joints import HOME, JOINTS
from simreal_ros.arm.profile import ArmProfile
from simreal_ros.policies.failure import Failure, FailureKind
from simreal_ros.policies.protocol import PolicySpec
from simreal_ros.rig.episode import EpisodeStepper
from simreal_ros.rig.twin_arm import TwinArm
from support.episodes_in_twin import roll_out, world_of


def test_an_episode_driven_a_step_at_a_time_equals_one_that_is_run():
    world, ticks = world_of("push"), []
    whole = roll_out(world, "scripted", seed=3, watch=ticks.append)
    episode = EpisodeStepper(TwinArm(world, PolicySpec(), 3), 30, task=world.task)
    goals = iter(tick.command for tick in ticks)
    while episode.acting:
        episode.step(next(goals))
    stepped = episode.finish()
    assert stepped.score == whole.score and whole.score.success
    assert stepped.duration == world.task.time_limit
    assert np.array_equal(stepped.trace.pose, whole.trace.pose)


def test_a_refused_goal_counts_against_the_policy_and_the_episode_goes_on():
    world = world_of("reach")
    episode = EpisodeStepper(TwinArm(world, PolicySpec(), 0), 30, task=world.task, duration=1)
    episode.step(np.full(6, 45.0))
    while episode.acting:
        episode.step(np.add(HOME, [0.3, 0, 0, 0, 0, 0]))
    outcome = episode.finish()
    assert outcome.failure is None and outcome.policy_failure.kind is FailureKind.REFUSED
    assert outcome.trace.position[-1, 0] == pytest.approx(0.3, abs=0.02)


def test_an_episode_starts_at_the_profiles_home_and_keeps_above_its_floor():
    home = np.add(HOME, [0.4, 0, 0, 0, 0, 0])
    profile = ArmProfile(home=dict(zip(JOINTS, home, strict=True)), floor=0.1)
    outcome = roll_out(world_of("push"), "scripted", profile=profile)
    assert outcome.trace.position[0] == pytest.approx(home, abs=0.002)
    assert outcome.score.progress < 0.01


def test_failures_are_stored_in_the_released_wording():
    late = Failure(FailureKind.LATE, "no action within the deadline of 2 s", 1.5)
    assert str(late) == "late: no action within the deadline of 2 s, 1.50 s into the episode"
    read = Failure.from_cell(str(late))
    assert (read.kind, str(read)) == (FailureKind.LATE, str(late))
