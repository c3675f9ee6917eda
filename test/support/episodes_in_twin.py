"""Running one episode in the twin, without a panel."""

import atexit
import functools

from simreal_ros.policies.builtin._skills.hand import Hand
from simreal_ros.policies.builtin._skills.manipulation import Skills
from simreal_ros.policies.loading import load_policy
from simreal_ros.policies.loop import PolicyLoop
from simreal_ros.rig.twin_arm import TwinArm
from simreal_ros.tasks.loading import load_task
from simreal_ros.tasks.world import World
from simreal_ros.twin.file import load_twin


@functools.cache
def world_of(task, twin="default"):
    world = World(load_twin(twin), load_task(task))
    atexit.register(world.close)
    return world


def roll_out(world, policy, seed=0, *, task=None, watch=None, profile=None):
    if isinstance(policy, str):
        policy = load_policy(policy, task=task or world.task)
    loop = PolicyLoop(policy, simulated_time=True)
    arm = TwinArm(world, loop.spec, seed, profile)
    arm.watchers += [watch] if watch else []
    try:
        return arm.run(loop)
    finally:
        loop.close()


class Script:
    """A policy from a generator function of the skills and the object's first pose."""

    never_blocks = True

    def __init__(self, world, steps):
        self.world, self.steps = world, steps

    def reset(self, seed):
        self.hand = None

    def act(self, observation):
        if self.hand is None:
            self.hand = Hand(self.world.calibration, observation)
            self.running = self.steps(Skills(self.hand, self.world.task.target), observation.object_pose)
        self.hand.observe(observation)
        next(self.running, None)
        return self.hand.goal
