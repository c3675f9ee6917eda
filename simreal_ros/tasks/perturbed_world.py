"""A world with one perturbation applied."""

import bisect
import copy
import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.arm.backend import ArmState
from simreal_ros.arm.calibration import DEFAULT_CALIBRATION, Calibration
from simreal_ros.arm.geometry import Geometry
from simreal_ros.arm.joints import GRIPPER, HOME, JOINTS, JointVector
from simreal_ros.tasks import perturbations
from simreal_ros.tasks.bodies import place_body
from simreal_ros.tasks.factors import Perturbation
from simreal_ros.tasks.task import OBJECT, Task, random_stream
from simreal_ros.tasks.world import World
from simreal_ros.twin.file import Twin
from simreal_ros.twin.poses import Poses
from simreal_ros.twin.render import Image, Size

if TYPE_CHECKING:
    from simreal_ros.vision.bench import Bench

SHOVE_BETWEEN = (0.1, 0.5)
"""As shares of the time limit."""
SHOVE_TIME = 0.2


class PerturbedWorld(World):
    """Its ``task`` holds the changed object, for the scorer. The policy is given the usual one."""

    task: Task

    def __init__(
        self,
        twin: Twin,
        task: Task,
        change: Perturbation,
        *,
        calibration: Calibration = DEFAULT_CALIBRATION,
        bench: "Bench | None" = None,
        geometry: Geometry | None = None,
    ) -> None:
        self._usual, self._change = task, change
        self._events: list[tuple[float, Callable[[], None]]] = []
        stream = perturbations.stream_of(change)
        self._drift_rate = np.zeros(len(JOINTS))
        if change.factor == "encoder_drift":
            rate = math.radians(change.amount) / task.time_limit
            self._drift_rate[:GRIPPER] = rate * stream.choice([-1, 1], GRIPPER)
        elif change.factor == "servo":
            twin = twin.perturbed(stream, change.amount)
        changed = copy.copy(task)
        changed.target = perturbations.changed_object(task.target, change)
        super().__init__(twin, changed, calibration=calibration, bench=bench, geometry=geometry)

    def _scene(self) -> mujoco.MjSpec:
        spec = super()._scene()
        if self._change.factor == "object_colour":
            # A bench may have painted it as in a photograph.
            spec.geom(OBJECT).material, spec.geom(OBJECT).rgba = "", (*self.task.target.colour, 1)
        perturbations.change_scene(spec, self._usual, self._change)
        return spec

    @property
    def instruction(self) -> str:
        return perturbations.changed_instruction(self._usual, self._change)

    def reset(self, seed: int, position: ArrayLike = HOME) -> None:
        super().reset(seed, position)
        self._events.clear()
        if self._change.factor == "shove":
            share = random_stream(self._change.seed, "shove time").uniform(*SHOVE_BETWEEN)
            self._at(share * self.task.time_limit, self._shove)

    def _place(self, task: Task, seed: int) -> None:
        self._usual.place(self.model, self.data, seed)
        start = perturbations.changed_start(self._usual, task.target, seed, self._change)
        place_body(self.model, self.data, OBJECT, start)

    def _at(self, time: float, event: Callable[[], None]) -> None:
        bisect.insort(self._events, (time, event), key=lambda entry: entry[0])

    def advance(self, seconds: float) -> None:
        while self._events and self._events[0][0] <= self.time + seconds:
            time, event = self._events.pop(0)
            part = min(max(time - self.time, 0.0), seconds)
            super().advance(part)
            seconds -= part
            event()
        super().advance(seconds)

    def _shove(self) -> None:
        """Give the object the speed to slide the set distance, and push the gripper likewise."""
        way = perturbations.direction(perturbations.stream_of(self._change), 2)
        slide = self._change.amount / 100
        gravity = -self.model.opt.gravity[2]
        self.data.joint(OBJECT).qvel[:2] += way * math.sqrt(2 * self.task.target.friction * gravity * slide)
        force = self.data.body("gripper").xfrc_applied
        force[:2] = way * self._change.amount
        self._at(self.time + SHOVE_TIME, partial(force.fill, 0.0))

    def _drift(self) -> JointVector:
        return self._drift_rate * min(self.time, self.task.time_limit)

    def read(self) -> ArmState:
        state = super().read()
        if self._change.factor == "encoder_drift":
            state.position = self.calibration.quantise(state.position + self._drift())
        return state

    def true_position(self, state: ArmState) -> JointVector:
        return super().read().position

    def write(self, goal_rad: JointVector) -> None:
        # A servo closes its loop on its own encoder, so a drifted reading moves the joint the other way.
        write = partial(super().write, goal_rad - self._drift())
        if self._change.factor == "latency":
            self._at(self.time + self._change.amount / 1000, write)
        else:
            write()

    def image(self, camera: str, size: Size = (640, 480), poses: Poses | None = None) -> Image:
        return perturbations.change_image(super().image(camera, size, poses), camera, self.time, self._change)
