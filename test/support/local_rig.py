"""A ``Rig`` without a graph: the real controller and driver, over the serial port of an emulator in a thread.

Emulated time passes only in ``cycle``, and as fast as it can be computed.
"""

import contextlib
from pathlib import Path

from simreal_ros.arm.controller import Controller
from simreal_ros.arm.envelope import Refusal
from simreal_ros.arm.fault import Cause, Fault
from simreal_ros.arm.mode import Mode
from simreal_ros.policies.loop import PolicyLoop
from simreal_ros.rig.episode import run_episode
from simreal_ros.servo.follower import ServoFollower
from simreal_ros.trials.operator.prompts import Answer
from support import wait_for
from support.emulator import CALIBRATION, PROFILE, threaded_arm

PERIOD = 0.05


class LocalRig:
    """It is also the ``SteppedArm`` and the ``Sensors`` of its episodes. The object lies still, in view."""

    hardware_type, calibration, profile = "real", CALIBRATION, PROFILE
    simulated_time, tracked, diverged, age = True, False, False, 0.0

    def __init__(self, emulator, follower):
        self.emulator, self.controller = emulator, Controller(follower, CALIBRATION, PROFILE)
        self.on_cycle = lambda: None
        self.in_episode, self.pose, self.endings = False, None, []
        self._degrees, self.cameras = None, {}

    def cycle(self, seconds=PERIOD):
        self.controller.cycle(seconds)
        if (state := self.controller.state) is not None:
            self.position = self.true_position = state.position
            self._degrees = state.temperature.max()
        self.emulator.advance(seconds)
        self.on_cycle()

    def reconnect(self):
        """Cycle until the servos answer, which takes the driver some real time."""
        wait_for(lambda: self.cycle() or self.controller.state is not None, "the servos to answer")

    @property
    def fault(self):
        controller = self.controller
        if self.in_episode and controller.mode is not Mode.ACTIVE:
            return controller.fault or Fault(Cause.STOP, controller.reason)
        return controller.fault

    def temperature(self):
        self.cycle()
        return self._degrees

    def enable(self):
        self.controller.enable()

    def stop(self):
        self.controller.stop()

    def home(self):
        self._move(self.controller.home, Mode.ACTIVE)

    def move_to(self, pose):
        self._move(lambda: self.controller.move_to(pose), Mode.ACTIVE)

    def go_to_start(self, task):
        self.home()

    def rest(self):
        self._move(self.controller.rest, Mode.OFF)

    def _move(self, start, arrived):
        start()
        moving = self.controller.mode
        while self.controller.mode is moving is not arrived:
            self.cycle()
        if self.controller.mode is not arrived:
            raise Refusal(self.controller.reason)

    def image(self, camera):
        return None

    def object_pose(self):
        return self.pose

    def place_object(self, seed):
        return True

    def start_recording(self, metadata):
        return Path("recordings/episode")

    def stop_recording(self, metadata):
        self.endings.append(metadata)

    def run_policy(self, policy, *, seed, task, instruction, until):
        self.in_episode, self.pose = True, task.start(seed).pose
        try:
            with contextlib.closing(PolicyLoop(policy, self.options, simulated_time=True)) as loop:
                return run_episode(self, loop, seed=seed, instruction=instruction, task=task, until=until)
        finally:
            self.in_episode, self.pose = False, None

    @property
    def sensors(self):
        return self

    def goal_pose(self):
        return None

    def start(self):
        self.time = 0.0
        self.cycle()

    def admit(self, goal):
        self.controller.command(goal)

    def step(self, goal, rate):
        self.time += 1 / rate
        self.cycle(1 / rate)

    def end(self):
        self.reconnect()


@contextlib.contextmanager
def local_rig(link, options):
    with (
        threaded_arm(link) as emulator,
        contextlib.closing(ServoFollower(link, CALIBRATION, PROFILE)) as follower,
    ):
        rig = LocalRig(emulator, follower)
        rig.options = options
        rig.reconnect()
        rig.enable()
        yield rig


def go_on(prompt):
    """The answer of an operator who agrees to everything."""
    some = (prompt.stages[1].progress, prompt.stages[1].success) if prompt.stages else (0.5, False)
    score = some if prompt.progress is None else (prompt.progress, prompt.success)
    return Answer(action=prompt.actions[0], progress=score[0], success=score[1])
