"""The twin file: servo parameters, how sure they are, and what they were fitted on."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pydantic

from simreal_ros import files
from simreal_ros.arm.joints import GRIPPER, JOINTS, FloatArray, JointVector
from simreal_ros.arm.settings import ServoSettings
from simreal_ros.twin.parameters import PARAMETERS, Servo

VERSION = 1


class Twin(files.Document):
    version: int = VERSION
    name: str = "twin"
    settings: ServoSettings = ServoSettings()
    payload: float = pydantic.Field(default=0.0, ge=0, le=0.5)
    joints: dict[str, Servo]

    @property
    def fitted(self) -> bool:
        """Whether it was fitted to the user's own recordings."""
        return False

    @property
    def digest(self) -> str:
        text = json.dumps(self.model_dump(exclude={"name"}), sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    @property
    def max_duty(self) -> JointVector:
        duty = np.ones(len(JOINTS))
        duty[GRIPPER] = self.settings.gripper_torque_limit / 1000
        return duty

    def table(self) -> FloatArray:
        return np.array([[getattr(self.joints[joint], name) for joint in JOINTS] for name in PARAMETERS])

    def perturbed(self, rng: np.random.Generator, sigmas: float = 1.0) -> "Twin":
        table = self.table() * np.exp(0.05 * sigmas * rng.standard_normal((len(PARAMETERS), 6)))
        joints = {
            j: Servo.model_construct(**dict(zip(PARAMETERS, c, strict=False)))
            for j, c in zip(JOINTS, table.T.tolist(), strict=False)
        }
        return self.model_copy(update={"joints": joints})


_STOCK = Servo(
    delay=0,
    max_velocity=1e4,
    max_acceleration=1e7,
    offset=0,
    dead_band=0,
    kp=998.22,
    kd=2.731,
    start_torque=0,
    max_torque=3.35,
    damping=0.6,
    friction=0.052,
    motor_friction=0,
    load_friction=0,
    armature=0.028,
)
_ROUGH = Servo(
    delay=0.014,
    max_velocity=4.5,
    max_acceleration=36,
    offset=0,
    dead_band=0.001,
    kp=18,
    kd=0.45,
    start_torque=0.1,
    max_torque=3.5,
    damping=1.0,
    friction=0.18,
    motor_friction=0.15,
    load_friction=0.25,
    armature=0.018,
)


def load_twin(name: str | Path = "default") -> Twin:
    if name in ("default", "stock"):
        servo = _STOCK if name == "stock" else _ROUGH
        return Twin(name=str(name), payload=0.05 * (name == "default"), joints=dict.fromkeys(JOINTS, servo))
    document = files.read_yaml(Path(name))
    files.check_version(document, newest=VERSION, source=name)
    return files.validate(Twin, document, source=name)


def save_twin(path: Path, twin: Twin) -> None:
    files.write_yaml(path, twin.model_dump())
