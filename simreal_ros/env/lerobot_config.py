"""``--env.type=simreal``, for LeRobot's commands. Only LeRobot's environment can import this."""

import contextlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium
from lerobot.envs.configs import EnvConfig

from simreal_ros.arm.joints import JOINTS
from simreal_ros.env import ENTRY_POINT
from simreal_ros.errors import InputError, SimrealError

# Each of LeRobot's worker processes imports the package that is named before the slash.
GYM_ID = "lerobot_env_simreal/Task-v0"
gymnasium.register(GYM_ID, entry_point=ENTRY_POINT)


@EnvConfig.register_subclass("simreal")
@dataclass
class SimrealEnvConfig(EnvConfig):
    # A built-in task.
    task: str | None = None
    # Actions a second: the rate of the training data.
    fps: int = 30
    # Those of the training data: degrees, percent, radians or ticks.
    units: str | None = None
    # The folder that `simreal mirror` wrote, for its task, twin and bench.
    mirror: str | None = None
    # A task's YAML file or class.
    task_file: str | None = None
    twin: str | None = None
    bench: str | None = None
    # The arm's calibration file or LeRobot id. By default the twin's.
    calibration: str | None = None
    # Width and height by name, as in '{front: [640, 480]}'. By default the bench's.
    cameras: dict[str, list[int]] | None = None
    # Also give the object's pose, as observation.environment_state.
    object_pose: bool = False

    def __post_init__(self) -> None:
        # Training builds its environment only at the first evaluation, which may be hours away.
        try:
            if self.server is None:
                self.sim_settings()
        except InputError as error:  # LeRobot's parser would drop the message of a ValueError.
            raise SimrealError(str(error)) from None

    @property
    def gym_id(self) -> str:
        return GYM_ID

    @property
    def gym_kwargs(self) -> dict[str, Any]:
        if self.units is None:
            raise InputError(
                "Give --env.units, since a wrong guess would give wrong scores and no error. lerobot-record "
                "uses degrees since LeRobot 0.4.4, and percent before."
            )
        return self._files() | {
            "calibration": self.calibration,
            "cameras": self.cameras,
            "object_pose": self.object_pose,
            "units": self.units,
            "rate": self.fps,
        }

    def sim_settings(self) -> dict[str, Any]:
        # Not at the top: every command of LeRobot's imports this file, and few need MuJoCo.
        from simreal_ros.env.task_env import TaskEnv

        arguments, joints = self.gym_kwargs, [f"{joint}.pos" for joint in JOINTS]
        with contextlib.closing(TaskEnv(**arguments)) as env:
            instruction = env.task_description
        return {
            "type": "gym",
            "task": self.task or Path(arguments["task"]).stem.replace(",", "_"),
            "fps": self.fps,
            "control_mode": "position",
            "robot_type": "so101_follower",
            "state_names": joints,
            "action_names": joints,
            "kwargs": {
                "gym_id": GYM_ID,
                "gym_kwargs": arguments,
                "disable_env_checker": self.disable_env_checker,
                "instruction": instruction,
            },
        }

    def _files(self) -> dict[str, str]:
        """The task, twin and bench: each as given, or else the mirror's."""
        if self.task and (self.task_file or not self.task.isidentifier()):
            # LeRobot splits this one at commas, and names folders after it.
            raise InputError(
                f"--env.task names a built-in task, and is {self.task}. Give a file or a class with "
                "--env.task_file alone."
            )
        found = {}
        if self.mirror is not None:
            paths = {key: Path(self.mirror).expanduser() / f"{key}.yaml" for key in ("task", "twin", "bench")}
            found = {key: str(path) for key, path in paths.items() if path.is_file()}
            if not {"task", "twin"} <= set(found):
                raise InputError(
                    f"{self.mirror} lacks task.yaml or twin.yaml. Give what `simreal mirror` wrote."
                )
        given = {"task": self.task or self.task_file, "twin": self.twin, "bench": self.bench}
        found |= {key: name for key, name in given.items() if name}
        if "task" not in found:
            raise InputError("Say what to simulate, with --env.mirror, --env.task or --env.task_file.")
        return found
