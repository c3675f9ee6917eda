"""What stands on the emulated rig's table: the same task as in the twin, moved by the emulator's physics."""

import threading
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import mujoco

from simreal_ros.arm.joints import FloatArray
from simreal_ros.errors import InputError
from simreal_ros.tasks.loading import load_task
from simreal_ros.tasks.task import OBJECT
from simreal_ros.twin.poses import Poses

if TYPE_CHECKING:
    from simreal_ros.vision.bench import Bench


class Scene:
    """Call ``add_to`` before the model is compiled and ``attach`` after. The rest is safe in any thread."""

    model: mujoco.MjModel

    def __init__(self, task: str | None = None, seed: int = 0, bench: "Bench | None" = None) -> None:
        self.bench = bench
        loaded = None if task is None else load_task(task)
        self.task = loaded if loaded and loaded.has_scene else None
        self.seed = seed
        """That of the latest start, which also chooses a bench's backgrounds."""
        self._lock: AbstractContextManager[Any] = threading.Lock()

    def add_to(self, spec: mujoco.MjSpec) -> None:
        if self.task is not None:
            self.task.add_to(spec)
        if self.bench is not None:
            self.bench.apply(spec)

    def attach(self, model: mujoco.MjModel, data: mujoco.MjData, lock: AbstractContextManager[Any]) -> None:
        """``lock`` is the one that is held while ``data`` is stepped."""
        self.model, self._data, self._lock = model, data, lock
        if self.task is not None:
            self.place(self.seed)

    def place(self, seed: int) -> None:
        """Put everything on this seed's start, as an operator would."""
        if self.task is None:
            raise InputError("The table is empty. Start the emulator with a --task that has a scene.")
        with self._lock:
            self.task.place(self.model, self._data, seed)
            self.seed = seed

    def object_pose(self) -> FloatArray | None:
        if self.task is None:
            return None
        with self._lock:
            return self._data.joint(OBJECT).qpos.copy()

    def poses(self) -> Poses:
        """A copy for rendering, so that the physics does not wait for it."""
        with self._lock:
            return Poses.of(self._data)
