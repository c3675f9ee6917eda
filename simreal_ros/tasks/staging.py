"""Posing the twin and a task's objects as the rig stands in one photograph."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import mujoco
import numpy as np

from simreal_ros.arm.joints import JOINTS, JointVector
from simreal_ros.arm.units import Units
from simreal_ros.errors import InputError
from simreal_ros.servo.observer import ServoObserver, geometry_of
from simreal_ros.tasks.bodies import place_body
from simreal_ros.tasks.loading import load_task
from simreal_ros.tasks.objects import Start
from simreal_ros.tasks.task import OBJECT, Task
from simreal_ros.twin.model import build_spec
from simreal_ros.vision.bench import Bench
from simreal_ros.vision.calibrating import angles_in_radians, calibration_for
from simreal_ros.vision.calibration import CameraCalibration
from simreal_ros.vision.images import Image
from simreal_ros.vision.tracker import MAX_REACH_M, ObjectTracker


@dataclass(frozen=True, kw_only=True)
class Staging:
    """What a photograph shows. The arm's angles are given as ``joints``, or read from ``port``."""

    joints: Sequence[float] | None = None
    port: str | None = None
    calibration: str | None = None
    units: Units = "radians"
    task: str | None = None
    object_at: Sequence[float] | None = None
    """x and y in metres, and yaw in degrees. Without it, the tracker finds the object."""

    def build(
        self, bench: Bench, camera: CameraCalibration, photograph: Image
    ) -> tuple[mujoco.MjModel, mujoco.MjData]:
        if self.object_at and not self.task:
            raise InputError("--object-at needs the --task whose object it is.")
        spec, task = (
            build_spec(geometry_of(self.calibration, self.port)),
            load_task(self.task) if self.task else None,
        )
        if task is not None:
            task.add_to(spec)
        bench.apply(spec)
        model = spec.compile()
        data = mujoco.MjData(model)
        data.qpos[: len(JOINTS)] = self._angles()
        if task is not None:
            place_body(model, data, OBJECT, self._object_place(task, camera, photograph))
            for name, start in task.prop_starts(0).items():
                if not task.definition.props[name].start.is_one_place:
                    # Nothing says where it stands in this photograph.
                    place_body(model, data, f"prop_{name}", replace(start, z=-100.0))
        mujoco.mj_forward(model, data)
        return model, data

    def _angles(self) -> JointVector:
        if bool(self.joints) == bool(self.port):
            raise InputError("Tell the arm's pose in the picture with either --port or --joints.")
        if self.joints:
            return angles_in_radians(
                np.array(self.joints),
                self.units,
                calibration_for(self.units, self.calibration),
                source="--joints",
            )
        with contextlib.closing(ServoObserver(str(self.port), self.calibration)) as arm:
            return arm.angles()

    def _object_place(self, task: Task, camera: CameraCalibration, rgb: Image) -> Start:
        if self.object_at:
            x, y, yaw = self.object_at
            if math.hypot(x, y) > MAX_REACH_M:
                raise InputError(f"--object-at {x:g} {y:g} is far from the arm. Give it in metres.")
            return Start(x, y, task.target.height / 2, math.radians(yaw))
        remedy = "Say where it is with --object-at X Y YAW."
        try:
            tracker = ObjectTracker(camera, task.target)
        except InputError:
            raise InputError(f"The tracker cannot follow a grey object without a marker. {remedy}") from None
        if (pose := tracker.locate(rgb)) is None:
            raise InputError(f"The tracker cannot place the object: {tracker.problem}. {remedy}")
        return Start(pose[0], pose[1], pose[2], 2 * math.atan2(pose[6], pose[3]))
