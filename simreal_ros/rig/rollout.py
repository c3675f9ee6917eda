"""One episode of one policy in the twin, tick for tick as the ROS graph runs it in lockstep."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import mujoco

from simreal_ros.arm.backend import ArmState
from simreal_ros.arm.controller import Controller
from simreal_ros.arm.envelope import Refusal
from simreal_ros.arm.joints import HOME, FloatArray, JointVector
from simreal_ros.policies.loop import PolicyLoop
from simreal_ros.policies.protocol import PolicySpec
from simreal_ros.tasks.grasps import Trace
from simreal_ros.tasks.scoring import SETTLE_TIME, Score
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


@dataclass(frozen=True, kw_only=True)
class Rollout:
    score: Score
    failure: str | None
    interventions: int
    timing: Mapping[str, float]
    trace: Trace
    """Time, joint positions and the object's pose at each tick, the settling time included."""


class _Sensors:
    """Renders a frame only when the loop asks for it."""

    age = 0.0

    def __init__(self, world: World, spec: PolicySpec) -> None:
        self._world = world
        # A policy that fits frames itself gets them whole, as from a real camera.
        self._sizes = dict.fromkeys(spec.cameras, NATIVE_SIZE) if spec.resizes_images else spec.cameras
        self.time = 0.0
        self.position: JointVector = HOME

    def object_pose(self) -> FloatArray | None:
        return self._world.object_pose()

    def image(self, camera: str) -> Image:
        return self._world.image(camera, self._sizes[camera])


def run_episode(
    world: World, loop: PolicyLoop, seed: int, *, watch: Callable[[Tick], None] | None = None
) -> Rollout:
    """``watch`` sees each tick while the world is still at that tick's time."""
    task = world.task
    assert task is not None
    world.reset(seed)
    controller = Controller(world, world.calibration)
    controller.enable()
    loop.reset(seed, world.instruction)
    sensors, scorer = _Sensors(world, loop.spec), task.scorer()
    period, acting = 1 / loop.spec.rate, round(task.time_limit * loop.spec.rate)
    refusal = None
    for tick in range(acting + max(round(SETTLE_TIME / period), 2) + 1):
        state = controller.sense()
        assert state is not None
        sensors.time, sensors.position = tick / loop.spec.rate, state.position
        scorer.add(sensors.time, world.true_position(state), world.object_pose())
        command = loop.step(sensors) if tick < acting else None
        if command is not None:
            try:
                controller.command(command)
            except Refusal as error:
                refusal = refusal or error.as_failure()
        applied = controller.act(period)
        if watch is not None:
            watch(Tick(sensors.time, state, command, applied))
        world.advance(period)
    score = scorer.score()
    assert score is not None
    diverged = any(world.data.warning[kind].number for kind in _DIVERGED)
    return Rollout(
        score=score.voided() if diverged else score,
        failure="unstable: the simulation diverged" if diverged else loop.failure or refusal,
        interventions=sum(controller.interventions.values()),
        timing=loop.timing(),
        trace=scorer.trace(),
    )
