"""An arm's profile: its home, rest pose, floor and trim, stored beside its LeRobot calibration."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pydantic

from simreal_ros import files
from simreal_ros.arm.calibration import split_arm
from simreal_ros.arm.geometry import RELEASE_GEOMETRY, Geometry, Zeros
from simreal_ros.arm.joints import ARM_JOINTS, HOME, JOINTS, JointVector
from simreal_ros.errors import unknown_choice

VERSION = 2


def _known_joint(name: str) -> str:
    if name not in JOINTS:
        raise unknown_choice("joint", name, JOINTS)
    return name


def _all_joints(values: dict[str, Any]) -> dict[str, Any]:
    if missing := [name for name in JOINTS if name not in values]:
        raise ValueError(f"nothing is given for {', '.join(missing)}")
    return values


Joint = Annotated[str, pydantic.AfterValidator(_known_joint)]
EVERY_JOINT = pydantic.AfterValidator(_all_joints)
Angles = dict[Joint, Annotated[float, pydantic.Field(ge=-3.5, le=3.5)]]
Pose = Annotated[Angles, EVERY_JOINT]


class ArmProfile(files.Document):
    """Angles are radians by joint name. ``home``, ``rest`` and ``floor`` are as seen after ``trim``."""

    version: int = VERSION
    home: Pose | None = None
    rest: Pose | None = None
    """Where the arm can go limp."""
    floor: float | None = pydantic.Field(default=None, ge=-1.0, le=0.2)
    """Metres above the base plane at which the computed gripper frame touched the table."""
    floor_geometry: Geometry = RELEASE_GEOMETRY
    """The geometry that ``floor`` was computed in, and so the only one in which it is enforced."""
    trim: Angles = pydantic.Field(default_factory=dict)
    """Added to every angle that the calibration gives, to correct its zero."""

    @property
    def home_rad(self) -> JointVector:
        return HOME if self.home is None else _vector(self.home)

    @property
    def rest_rad(self) -> JointVector | None:
        return None if self.rest is None else _vector(self.rest)

    @property
    def trim_rad(self) -> JointVector:
        return _vector(self.trim)

    @property
    def geometry(self) -> Geometry:
        """The default, but for the joints with a trim: those already read the makers' angles."""
        return Geometry(zeros=Zeros(**{name: 0.0 for name in ARM_JOINTS if name in self.trim}))

    def without_rest(self) -> "ArmProfile":
        """The part that bears on an episode."""
        return self.model_copy(update={"rest": None, "version": VERSION})


def _vector(angles: dict[str, float]) -> JointVector:
    return np.array([angles.get(name, 0.0) for name in JOINTS])


def profile_path(calibration_path: Path) -> Path:
    file, arm = split_arm(calibration_path)
    return file.with_suffix(f".{arm.lower().removesuffix('_arm')}.simreal.yaml" if arm else ".simreal.yaml")


def save_profile(path: Path, profile: ArmProfile) -> None:
    unused = {"floor_geometry"} if profile.floor is None else set()
    files.write_yaml(path, profile.model_dump(exclude_none=True, exclude=unused) | {"version": VERSION})


def load_profile(calibration_path: Path) -> ArmProfile:
    """The profile beside a calibration file, or an empty one."""
    path = profile_path(calibration_path)
    if not path.exists():
        return ArmProfile()
    document = files.read_yaml(path)
    files.check_version(document, newest=VERSION, source=path)
    return files.validate(ArmProfile, document, source=path)
