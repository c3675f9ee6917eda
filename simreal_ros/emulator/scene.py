"""What stands on the emulated rig's table: the same task as in the twin, moved by the emulator's physics."""

import threading
from contextlib import AbstractContextManager
from typing import Any

import mujoco

from simreal_ros.arm.joints import FloatArray
from simreal_ros.errors import InputError
from simreal_ros.tasks.loading import load_task
from simreal_ros.tasks.task import OBJECT


class Scene:
    """Call ``add_to`` before the model is compiled and ``attach`` after. The rest is safe in any thread."""

    model: mujoco.MjModel

    def __init__(self, task: str | None = None, seed: int = 0) -> None:
        loaded = None if task is None else load_task(task)
        self.task = loaded if loaded and loaded.has_scene else None
        self._seed = seed
        self._lock: AbstractContextManager[Any] = threading.Lock()

    def add_to(self, spec: mujoco.MjSpec) -> None:
        if self.task is not None:
            self.task.add_to(spec)

    def attach(self, model: mujoco.MjModel, data: mujoco.MjData, lock: AbstractContextManager[Any]) -> None:
        """``lock`` is the one that is held while ``data`` is stepped."""
        self.model, self._data, self._lock = model, data, lock
        if self.task is not None:
            self.place(self._seed)

    def place(self, seed: int) -> None:
        """Put everything on this seed's start, as an operator would."""
        if self.task is None:
            raise InputError("The table is empty. Start the emulator with a --task that has a scene.")
        with self._lock:
            self.task.place(self.model, self._data, seed)

    def object_pose(self) -> FloatArray | None:
        if self.task is None:
            return None
        with self._lock:
            return self._data.joint(OBJECT).qpos.copy()

    def copy_poses(self, into: mujoco.MjData) -> None:
        """Copy the poses for rendering, so that the physics does not wait for it."""
        with self._lock:
            into.qpos[:] = self._data.qpos
            into.mocap_pos[:], into.mocap_quat[:] = self._data.mocap_pos, self._data.mocap_quat
