"""The twin in this process, stepped exactly as the ROS graph steps it in lockstep."""

from collections.abc import Callable
from dataclasses import dataclass

import mujoco

from simreal_ros.arm.backend import ArmState
from simreal_ros.arm.controller import Controller
from simreal_ros.arm.fault import Fault
from simreal_ros.arm.geometry import driving
from simreal_ros.arm.joints import FloatArray, JointVector
from simreal_ros.arm.profile import ArmProfile
from simreal_ros.policies.loop import PolicyLoop, Sensors
from simreal_ros.policies.protocol import PolicySpec
from simreal_ros.rig.episode import EpisodeOutcome, run_episode, start_pose
from simreal_ros.tasks.world import World
from simreal_ros.twin.render import Image

NATIVE_SIZE = (640, 480)
_DIVERGED = (
    mujoco.mjtWarning.mjWARN_BADQPOS,
    mujoco.mjtWarning.mjWARN_BADQVEL,
    mujoco.mjtWarning.mjWARN_BADQACC,
)


@dataclass(frozen=True, slots=True)
class Tick:
    """What was read at one time, and what was then sent."""

    time: float
    state: ArmState
    command: JointVector | None
    """The policy's goal; None where it gave none."""
    applied: JointVector | None
    """The goal after the safety envelope."""


class TwinArm:
    """A ``SteppedArm`` that starts at the task's pose or at home, with the scene on one seed's start.

    It is its own ``Sensors``, and renders a frame only when one is asked for.
    """

    simulated_time, tracked = True, False
    fault: Fault | None = None
    """Never: a controller that has stopped refuses goals, which counts against the policy."""
    age = 0.0

    def __init__(self, world: World, spec: PolicySpec, seed: int, profile: ArmProfile | None = None) -> None:
        self.world, self._seed, self._profile = world, seed, profile or ArmProfile()
        # A policy that fits frames itself gets them whole, as from a real camera.
        self._sizes = dict.fromkeys(spec.cameras, NATIVE_SIZE) if spec.resizes_images else spec.cameras
        self.sensors: Sensors = self
        self.watchers: list[Callable[[Tick], None]] = []
        """Each sees every tick, while the world is still at that tick's time."""

    def run(self, loop: PolicyLoop) -> EpisodeOutcome:
        """One episode of the world's task."""
        world = self.world
        with driving(world.geometry):
            return run_episode(self, loop, seed=self._seed, instruction=world.instruction, task=world.task)

    def start(self) -> None:
        self.world.reset(self._seed, start_pose(self.world.task, self.world.calibration, self._profile))
        self.controller = Controller(self.world, self.world.calibration, self._profile, self.world.geometry)
        self.controller.enable()
        self._ticks, self.time = 0, 0.0
        self._sense()

    def admit(self, goal: JointVector) -> None:
        self.controller.command(goal)

    def step(self, goal: JointVector | None, rate: float) -> None:
        applied = self.controller.act(1 / rate)
        for watch in self.watchers:
            watch(Tick(self.time, self._state, goal, applied))
        self.world.advance(1 / rate)
        self._ticks += 1
        self.time = self._ticks / rate
        self._sense()

    def end(self) -> None:
        """The twin is always up to date."""

    def _sense(self) -> None:
        state = self.controller.sense()
        assert state is not None
        self._state, self.position = state, state.position
        self.true_position = self.world.true_position(state)

    @property
    def diverged(self) -> bool:
        return any(self.world.data.warning[kind].number for kind in _DIVERGED)

    def object_pose(self) -> FloatArray | None:
        return self.world.object_pose()

    def goal_pose(self) -> FloatArray | None:
        return self.world.goal_pose()

    def image(self, camera: str) -> Image:
        return self.world.image(camera, self._sizes[camera])
