"""A panel's episode behind Gymnasium's interface, with observations as LeRobot names them."""

import dataclasses
import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from simreal_ros.arm.cameras import camera_name
from simreal_ros.arm.geometry import driving
from simreal_ros.arm.joints import JOINTS, JointVector
from simreal_ros.arm.profile import ArmProfile
from simreal_ros.arm.units import Units, from_radians, to_radians
from simreal_ros.errors import InputError, SimrealError, unknown_choice
from simreal_ros.panels.scene import Scene, new_setup
from simreal_ros.policies.chunks import BadAction, as_chunk
from simreal_ros.policies.failure import Failure, FailureKind
from simreal_ros.policies.protocol import PolicySpec
from simreal_ros.rig.episode import EpisodeStepper
from simreal_ros.rig.twin_arm import NATIVE_SIZE, TwinArm
from simreal_ros.twin.file import Twin, load_twin
from simreal_ros.twin.render import Size, gl_problem

Name = str | os.PathLike[str]
Step = dict[str, Any]

_SEEDS = 2**31
_FARTHEST = float(np.finfo(np.float32).max)


class TaskEnv(gymnasium.Env[Step, Any]):
    """One task in the twin. ``reset(seed=N)`` gives the start that a panel calls seed N.

    An action is six joint goals in ``units``. An episode always lasts the task's time limit. Its last step
    lets the scene settle, and is the only one with a reward: the progress, from 0 to 1.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 30}  # noqa: RUF012

    def __init__(
        self,
        task: Name = "pick_place",
        twin: Name | Twin = "default",
        bench: Name | None = None,
        *,
        calibration: Name | None = None,
        cameras: Mapping[str, Sequence[int]] | None = None,
        object_pose: bool = False,
        units: Units = "degrees",
        rate: float = 30.0,
        render_mode: str | None = None,
    ) -> None:
        """``cameras`` gives each one's width and height. By default they are the bench's."""
        if render_mode is not None and render_mode not in self.metadata["render_modes"]:
            raise unknown_choice("render mode", render_mode, self.metadata["render_modes"])
        twin = twin if isinstance(twin, Twin) else load_twin(os.fspath(twin))
        setup, _ = new_setup(os.fspath(task), twin, calibration=_text(calibration), bench=_text(bench))
        self._scene, self._profile = Scene(setup, twin), setup.profile or ArmProfile()
        self._units, self._has_pose, self._world = units, object_pose, self._scene.world()
        sizes = {name: self._size(name) for name in self._world.views} if cameras is None else cameras
        if not isinstance(sizes, Mapping):
            raise InputError(f"cameras are like {{'top': (640, 480)}}, not {cameras!r}.")
        self._cameras = {key: camera_name(key) for key in sizes}
        """The twin's name for each key of ``pixels``."""
        self._spec = self._checked_spec(rate, {self._cameras[key]: size for key, size in sizes.items()})
        self._episode: EpisodeStepper | None = None
        self._failure: Failure | None = None

        self.render_mode, self.metadata = render_mode, self.metadata | {"render_fps": rate}
        self.action_space = self._angles(*self._scene.calibration.limits)
        self.observation_space = self._observation_space()
        # LeRobot reads these two by name.
        self.task_description = self._world.instruction
        self._max_episode_steps = math.ceil(self._begin(0).end * rate)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Step, Step]:
        super().reset(seed=seed)
        if options:
            raise InputError(f"reset takes a seed and no options, not {', '.join(map(str, options))}.")
        seed = int(self.np_random.integers(_SEEDS)) if seed is None else seed
        self._episode, self._failure = self._begin(seed), None
        return self._observe(), {"seed": seed, "is_success": False}

    def step(self, action: ArrayLike) -> tuple[Step, float, bool, bool, Step]:
        if (episode := self._episode) is None:
            raise SimrealError("No episode is running. Call reset first.")
        with driving(self._world.geometry):
            episode.step(self._goal(action))
            if episode.acting:
                # LeRobot counts a success at any step, and a panel only in the settled scene.
                return self._observe(), 0.0, False, False, {"is_success": False}
            self._episode, outcome = None, episode.finish(self._failure)
        assert outcome.score is not None
        metrics = {name: float(value) for name, value in dataclasses.asdict(outcome.score).items()}
        info = {
            "is_success": bool(metrics.pop("success")),
            "metrics": metrics,
            "failure": str(outcome.policy_failure or ""),
        }
        return self._observe(), metrics["progress"], True, False, info

    def render(self) -> Any:
        """The first camera's RGB view."""
        if self.render_mode is None:
            return None
        camera = next(iter(self._spec.cameras), self._world.views[0])
        return self._world.image(camera, self._spec.cameras.get(camera) or self._size(camera))

    def close(self) -> None:
        self._world.close()

    def _begin(self, seed: int) -> EpisodeStepper:
        self._arm = TwinArm(self._world, self._spec, seed, self._profile)
        with driving(self._world.geometry):
            return EpisodeStepper(self._arm, self._spec.rate, task=self._scene.task.for_seed(seed))

    def _goal(self, action: ArrayLike) -> JointVector | None:
        """None once an action has not been finite: the arm then holds to the end, as in a panel."""
        if np.shape(action) != (len(JOINTS),):
            raise InputError(
                f"An action is one goal for each of six joints, not of shape {np.shape(action)}."
            )
        if self._failure is None:
            try:
                return to_radians(as_chunk(action)[0], self._units, self._scene.calibration)
            except BadAction as error:
                self._failure = Failure(FailureKind.INVALID, f"the policy {error}", self._arm.time)
        return None

    def _observe(self) -> Step:
        arm = self._arm
        position = from_radians(arm.position, self._units, self._scene.calibration)
        observation: Step = {"agent_pos": position.astype(np.float32)}
        if self._cameras:
            observation["pixels"] = {key: arm.image(name) for key, name in self._cameras.items()}
        if self._has_pose:
            observation["environment_state"] = np.array(arm.object_pose(), np.float32)
        return observation

    def _observation_space(self) -> spaces.Dict:
        # A joint can be pushed past its calibrated range, but an encoder reads only one turn.
        turn = np.full(len(JOINTS), 2 * math.pi)
        parts: dict[str, spaces.Space[Any]] = {"agent_pos": self._angles(-turn, turn)}
        if self._cameras:
            shapes = {key: (*self._spec.cameras[name][::-1], 3) for key, name in self._cameras.items()}
            parts["pixels"] = spaces.Dict(
                [(key, spaces.Box(0, 255, shape, np.uint8)) for key, shape in shapes.items()]
            )
        if self._has_pose:
            parts["environment_state"] = spaces.Box(-_FARTHEST, _FARTHEST, (7,), np.float32)
        return spaces.Dict(parts)

    def _angles(self, low: JointVector, high: JointVector) -> spaces.Box:
        ends = from_radians([low, high], self._units, self._scene.calibration).astype(np.float32)
        return spaces.Box(ends.min(axis=0), ends.max(axis=0), dtype=np.float32)

    def _size(self, camera: str) -> Size:
        placed = self._scene.bench.cameras if self._scene.bench else {}
        return placed[camera].size if camera in placed else NATIVE_SIZE

    def _checked_spec(self, rate: float, cameras: Mapping[str, Any]) -> PolicySpec:
        spec = PolicySpec(rate=rate, cameras=cameras)
        if missing := [name for name in spec.cameras if name not in self._world.cameras]:
            raise InputError(
                f"The twin has no camera {missing[0]}, only {', '.join(self._world.cameras)}. Give a bench "
                "that has it, such as the one that `simreal mirror` makes of the dataset."
            )
        if spec.cameras and (problem := gl_problem()):
            raise SimrealError(f"The environment has cameras. {problem}")
        return spec


def _text(name: Name | None) -> str | None:
    return None if name is None else os.path.expanduser(name)
