"""The twin in a task's scene: the simulation behind the bridge and panels."""

from typing import TYPE_CHECKING

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.arm.backend import ArmState
from simreal_ros.arm.calibration import DEFAULT_CALIBRATION, Calibration
from simreal_ros.arm.cameras import CAMERAS
from simreal_ros.arm.geometry import Geometry
from simreal_ros.arm.joints import HOME, JOINTS, FloatArray, JointVector
from simreal_ros.arm.kinematics import clearance
from simreal_ros.tasks.task import OBJECT, Task
from simreal_ros.twin.file import Twin
from simreal_ros.twin.model import build_spec
from simreal_ros.twin.poses import PoseHistory, Poses
from simreal_ros.twin.render import Image, Renderer, Size, update_poses
from simreal_ros.twin.simulation import Simulation

if TYPE_CHECKING:
    from simreal_ros.vision.bench import Bench
    from simreal_ros.vision.matching import BenchView

_SETTLE_STEP, _SETTLE_STEPS = 0.04, 75
_AT_REST = 0.0005
"""Metres or radians a second."""
_ARM = len(JOINTS)
_RAISING = np.isin(JOINTS, ("shoulder_lift", "elbow_flex", "wrist_flex"))


class World(Simulation):
    """A simulation with a task's objects and the cameras. Call ``image`` and ``close`` in one thread."""

    def __init__(
        self,
        twin: Twin,
        task: Task | None = None,
        *,
        calibration: Calibration = DEFAULT_CALIBRATION,
        bench: "Bench | None" = None,
        geometry: Geometry | None = None,
    ) -> None:
        self.task, self._bench = task, bench
        self._lags = {name: camera.lag for name, camera in bench.cameras.items()} if bench else {}
        self._past = PoseHistory(max([0.0, *self._lags.values()]))
        self.cameras = tuple(dict.fromkeys([*CAMERAS, *self._lags]))
        """All that it can draw."""
        self.geometry = geometry or twin.geometry_on()
        super().__init__(twin, self._scene(), calibration=calibration, geometry=self.geometry)
        self._pose = self.data.joint(OBJECT).qpos if task and task.has_scene else None
        prop = task.definition.goal.prop if task and task.has_scene else None
        self._goal_prop = None if prop is None else self.data.body(f"prop_{prop}")
        self._view: Renderer | BenchView | None = None
        self._posed = mujoco.MjData(self.model)
        self.reset(0)

    def _scene(self) -> mujoco.MjSpec:
        spec = build_spec(self.geometry)
        if self.task is not None and self.task.has_scene:
            self.task.add_to(spec)
        if self._bench is not None:
            self._bench.apply(spec)
        return spec

    @property
    def instruction(self) -> str:
        return self.task.instruction if self.task else ""

    @property
    def views(self) -> list[str]:
        """The cameras worth showing: the bench's fixed ones or else ``top``, then likewise on the wrist."""
        placed = self._bench.cameras if self._bench else {}
        on_wrist = [name for name, camera in placed.items() if camera.on_wrist]
        fixed = [name for name in placed if name not in on_wrist]
        return list(dict.fromkeys([*(fixed or ["top"]), *(on_wrist or ["wrist"])]))

    def reset(self, seed: int, position: ArrayLike = HOME) -> None:
        """Time zero, with the arm at ``position`` and the scene settled on this seed's start."""
        if self.task is not None and self.task.arm_start is not None:
            position = self._out_of_the_table(np.asarray(position, float))
        self._seed = seed
        self._past.clear()
        self.restart(position)
        if self.task is None or not self.task.has_scene:
            return
        self._place(self.task, seed)
        for _ in range(_SETTLE_STEPS):
            super().advance(_SETTLE_STEP)
            if np.abs(self.data.qvel[_ARM:]).max() < _AT_REST:
                break
        settled = self.data.qpos[_ARM:].copy()
        self.restart(position)
        self._place(self.task, seed)
        self.data.qpos[_ARM:] = settled
        mujoco.mj_forward(self.model, self.data)

    def advance(self, seconds: float) -> None:
        if self._past.span:
            self._past.record(self.time, Poses.of(self.data))
        super().advance(seconds)

    def _out_of_the_table(self, position: JointVector) -> JointVector:
        """The pose, unfolded just enough. A real hand that lies on the table often computes as inside it."""
        for share in np.linspace(0, 1, 201):
            raised = position + share * (HOME - position) * _RAISING
            if clearance(raised, self.geometry)[0] >= 0:
                return raised
        return position

    def _place(self, task: Task, seed: int) -> None:
        task.place(self.model, self.data, seed)

    def object_pose(self) -> FloatArray | None:
        return None if self._pose is None else self._pose.copy()

    def goal_pose(self) -> FloatArray | None:
        """The pose of the prop that the goal follows, if it follows one."""
        body = self._goal_prop
        return None if body is None else np.concatenate([body.xpos, body.xquat])

    def true_position(self, state: ArmState) -> JointVector:
        """The latest sample, ``state.position``, without any encoder drift."""
        return state.position

    def seen_by(self, camera: str) -> Poses:
        """The poses that a frame taken now shows: those of the camera's lag ago."""
        return self._past.ago(self._lags.get(camera, 0.0), self.time, Poses.of(self.data))

    def image(self, camera: str, size: Size = (640, 480), poses: Poses | None = None) -> Image:
        """RGB of what the camera sees now, or of ``poses``. The simulation is not changed."""
        # After a step, MuJoCo's own poses are one step behind its joints.
        posed = self._posed
        (poses or self.seen_by(camera)).write(posed)
        update_poses(self.model, posed)
        if self._view is None:
            self._view = self._open_view()
        if isinstance(self._view, Renderer):
            return self._view.render(posed, camera, size)
        return self._view.render(posed, camera, size, self._seed)

    def _open_view(self) -> "Renderer | BenchView":
        if self._bench is None:
            return Renderer(self.model)
        from simreal_ros.vision.matching import BenchView

        return BenchView(self.model, self._bench)

    def close(self) -> None:
        view, self._view = self._view, None
        if view is not None:
            view.close()
