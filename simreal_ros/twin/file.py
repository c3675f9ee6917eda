"""The twin file: servo parameters, their uncertainty, and what they were fitted on."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pydantic

from simreal_ros import files
from simreal_ros.arm.calibration import Calibration, JointCalibration
from simreal_ros.arm.geometry import DEFAULT_GEOMETRY, RELEASE_GEOMETRY, Geometry
from simreal_ros.arm.joints import GRIPPER, JOINTS, STOCK_LOWER, STOCK_UPPER, FloatArray, JointVector
from simreal_ros.arm.profile import EVERY_JOINT, ArmProfile, Joint
from simreal_ros.arm.settings import ServoSettings
from simreal_ros.errors import InputError, check_type
from simreal_ros.share import share_path
from simreal_ros.twin.parameters import (
    PARAMETERS,
    SERVO_SPREAD,
    ServoParameters,
    from_coordinates,
    to_coordinates,
)

VERSION = 2
BUILT_IN = ("default", "stock")
MAX_PAYLOAD = 0.5
_NAMED_GEOMETRIES = {"default": DEFAULT_GEOMETRY, "release": RELEASE_GEOMETRY}


def _triangular(rows: list[list[float]]) -> list[list[float]]:
    if [len(row) for row in rows] != list(range(1, len(PARAMETERS) + 1)):
        raise ValueError(f"should be {len(PARAMETERS)} rows of 1, 2, 3... numbers; delete it or fit again")
    return rows


Triangle = Annotated[list[list[float]], pydantic.AfterValidator(_triangular)]


class Stops(files.Document):
    """Where a joint was seen to stop, in radians. None leaves that end to the calibration."""

    lower: float | None = pydantic.Field(default=None, ge=-7, le=0.1)
    upper: float | None = pydantic.Field(default=None, gt=0.1, le=7)


class FittedSource(files.Document):
    model_config = pydantic.ConfigDict(coerce_numbers_to_str=True)

    source: str
    arm: str | None = None
    backend: str | None = None
    episodes: str
    """Such as ``0-39``."""
    seconds: float
    fingerprints: str = ""
    """A hash of each episode, which identifies it under another name or unit."""


class HeldOut(files.Document):
    """Mean absolute errors, open loop, on data that a first fit did not see."""

    data: str
    error: float
    """Radians, over the arm joints that were fitted."""
    joints: dict[Joint, float]
    gripper_frame: float
    """Metres."""
    baselines: dict[str, float] = pydantic.Field(default_factory=dict)
    """As ``error``, for the built-in twins."""


class GeometryFit(files.Document):
    """How well recordings determined a twin's geometry, and with what."""

    undetermined: list[str]
    """The joints' zeros, ``jaws_meet`` or ``table``, where they mostly follow the default."""
    uncertainty: dict[str, float]
    """Standard deviations, in radians and metres."""
    stops: list[Joint]
    """The joints that were pressed on a stop."""
    touches: int
    """At how many reaches and pitches the fingers pressed on something."""
    grasps: int


class Twin(files.Document):
    """One arm's dynamics and geometry, in SI units."""

    model_config = pydantic.ConfigDict(coerce_numbers_to_str=True)

    version: int = VERSION
    name: str = "twin"
    credit: str | None = None
    method: str | None = None
    fitted_on: list[FittedSource] = pydantic.Field(default_factory=list)
    held_out: HeldOut | None = None
    unidentified: dict[Joint, str] = pydantic.Field(default_factory=dict)
    """Why the data does not determine a joint."""
    geometry: Geometry | None = None
    """None where it was not estimated."""
    geometry_fit: GeometryFit | None = None
    settings: ServoSettings = ServoSettings()
    payload: float = pydantic.Field(default=0.0, ge=0, le=MAX_PAYLOAD)
    """Kilograms on the gripper beyond the makers' model, such as a camera."""
    payload_uncertainty: float | None = pydantic.Field(default=None, ge=0)
    joints: Annotated[dict[Joint, ServoParameters], EVERY_JOINT]
    stops: dict[Joint, Stops] = pydantic.Field(default_factory=dict)
    calibration: Annotated[dict[Joint, JointCalibration], EVERY_JOINT] | None = None
    """The fitted data's calibration, given or recovered. Used for data that has none."""
    uncertainty: dict[Joint, dict[str, float]] = pydantic.Field(default_factory=dict)
    """Standard deviations, in each parameter's unit."""
    covariance_root: dict[Joint, Triangle] = pydantic.Field(default_factory=dict)
    """Cholesky factors, in the coordinates of ``parameters``. Unlike a covariance, one survives rounding."""

    @property
    def fitted(self) -> bool:
        """Whether it comes from the user's recordings, rather than with the package."""
        return bool(self.fitted_on) and self.credit is None

    @property
    def emulated(self) -> bool:
        return any(source.backend == "emulated" for source in self.fitted_on)

    @property
    def likely_calibration(self) -> Calibration | None:
        return Calibration(tuple(self.calibration[name] for name in JOINTS)) if self.calibration else None

    @property
    def digest(self) -> str:
        """Changes with anything that changes a simulation, and not with names or notes."""
        content = self.model_dump(include={"settings", "payload", "joints", "stops", "covariance_root"})
        if self.geometry is not None:
            content["geometry"] = self.geometry.model_dump()
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]

    @property
    def max_duty(self) -> JointVector:
        duty = np.ones(len(JOINTS))
        duty[GRIPPER] = np.clip(self.settings.gripper_torque_limit / 1000, 0, 1)
        return duty

    @property
    def knows_table(self) -> bool:
        """Whether the table was stated or found where the arm works, rather than assumed."""
        fit = self.geometry_fit
        return bool(self.geometry) and (fit is None or fit.touches >= 3 or "table" not in fit.undetermined)

    def geometry_on(self, profile: ArmProfile | None = None) -> Geometry:
        """Its own geometry, or else that of the arm with this profile."""
        return self.geometry or (profile or ArmProfile()).geometry

    def table(self) -> FloatArray:
        """Shape (parameters, joints)."""
        return np.array([[getattr(self.joints[joint], name) for joint in JOINTS] for name in PARAMETERS])

    def with_table(self, table: FloatArray, **changes: Any) -> "Twin":
        servos = [
            ServoParameters(**dict(zip(PARAMETERS, column, strict=True))) for column in table.T.tolist()
        ]
        return self.model_copy(update={"joints": dict(zip(JOINTS, servos, strict=True)), **changes})

    def root(self, joint: str) -> FloatArray:
        """A joint's ``covariance_root``. Where the file has none, the usual spread between servos."""
        if joint not in self.covariance_root:
            return np.diag(SERVO_SPREAD)
        return np.array([row + [0.0] * (len(PARAMETERS) - len(row)) for row in self.covariance_root[joint]])

    def perturbed(self, rng: np.random.Generator, sigmas: float = 1.0) -> "Twin":
        """A draw from the uncertainty, widened ``sigmas`` times. It keeps the ratios that the data fixed."""
        if sigmas == 0:
            return self
        shifts = np.column_stack([self.root(name) @ rng.standard_normal(len(PARAMETERS)) for name in JOINTS])
        payload = self.payload + sigmas * (self.payload_uncertainty or 0.0) * rng.standard_normal()
        return self.with_table(
            from_coordinates(to_coordinates(self.table()) + sigmas * shifts),
            payload=float(np.clip(payload, 0, MAX_PAYLOAD)),
        )


def _stock() -> Twin:
    """The figures of SO-ARM100's so101_new_calib.xml: an ideal position servo within the makers' ranges."""
    makers = {"kp": 998.22, "kd": 2.731, "max_torque": 3.35, "damping": 0.6, "friction": 0.052}
    instant = {"max_velocity": 1e4, "max_acceleration": 1e7}
    servo = ServoParameters(**{**dict.fromkeys(PARAMETERS, 0.0), **makers, **instant, "armature": 0.028})
    ranges = zip(JOINTS, STOCK_LOWER.tolist(), STOCK_UPPER.tolist(), strict=True)
    return Twin(
        name="stock",
        credit="The makers' parameters, from TheRobotStudio/SO-ARM100 (Apache-2.0).",
        joints=dict.fromkeys(JOINTS, servo),
        stops={joint: Stops(lower=lower, upper=upper) for joint, lower, upper in ranges},
    )


def load_twin(name: str | Path = "default") -> Twin:
    """Read a twin file, or give ``default`` (fitted to two real arms) or ``stock`` (the makers' figures)."""
    check_type("name", name, str, os.PathLike)
    if name == "stock":
        return _stock()
    path = share_path("config", "default_twin.yaml") if name == "default" else Path(name).expanduser()
    if not path.is_file():
        raise InputError(
            f"There is no twin file {path}. Give one that `simreal sysid` wrote, or {' or '.join(BUILT_IN)}."
        )
    document = _lower_keys(files.read_yaml(path))
    version = files.check_version(document, newest=VERSION, source=path)
    if "joints" not in document:
        raise InputError(f"{path} is not a twin, as it has no `joints`. Give one that `simreal sysid` wrote.")
    return files.validate(Twin, {"name": path.stem, **document, "version": version}, source=path)


def load_geometry(name: str | Path) -> Geometry:
    """``default``, ``release``, or the ``geometry`` in a YAML file such as a twin."""
    if name in _NAMED_GEOMETRIES:
        return _NAMED_GEOMETRIES[str(name)]
    path = Path(name).expanduser()
    document = _lower_keys(files.read_yaml(path))
    if "geometry" not in document:
        raise InputError(f"{path} has no `geometry`. Give a twin that `simreal sysid` wrote, or default.")
    return files.validate(Geometry, document["geometry"], source=f"{path}, geometry")


def _lower_keys(value: Any) -> Any:
    if not isinstance(value, Mapping):
        return value
    return {key: _lower_keys(item) for key, item in files.tidy_keys(value).items()}


def save_twin(path: str | Path, twin: Twin) -> None:
    check_type("twin", twin, Twin)
    content = twin.model_dump(exclude_none=True)
    files.write_yaml(Path(path), {key: value for key, value in content.items() if value not in ({}, [])})


def settings_warning(twin: Twin, settings: ServoSettings | None, subject: str = "The arm") -> str | None:
    """A warning if an arm's or a recording's servo settings differ from the twin's."""
    if settings is None or not (differences := settings.differences(twin.settings)):
        return None
    return (
        f"{subject} and the twin {twin.name!r} have different servo settings: {', '.join(differences)}. "
        "They will move differently; fit a twin to recordings made with these settings."
    )
