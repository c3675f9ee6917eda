"""LeRobot's calibration file, and the map between encoder ticks and radians that it defines."""

import os
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pydantic
from numpy.typing import ArrayLike

from simreal_ros import files
from simreal_ros.arm.joints import (
    GRIPPER,
    GRIPPER_CLOSED_RAD,
    JOINTS,
    STOCK_LOWER,
    STOCK_UPPER,
    TICK_RAD,
    WRIST_ROLL,
    FloatArray,
    JointVector,
    constant,
)
from simreal_ros.errors import InputError

Role = Literal["follower", "leader"]

# LeRobot's folders, today's name first.
_FOLDERS = {
    "follower": ("robots/so_follower", "robots/so101_follower", "robots/so100_follower"),
    "leader": ("teleoperators/so_leader", "teleoperators/so101_leader", "teleoperators/so100_leader"),
}


class JointCalibration(files.Document):
    """One servo. The range is in ticks as the servo reports them, after its homing offset."""

    model_config = pydantic.ConfigDict(extra="ignore")

    id: int = pydantic.Field(ge=0, le=253)
    drive_mode: int = pydantic.Field(default=0, ge=0, le=1)
    homing_offset: int = pydantic.Field(ge=-2047, le=2047)
    range_min: int = pydantic.Field(ge=0, le=4095)
    range_max: int = pydantic.Field(ge=0, le=4095)

    @pydantic.model_validator(mode="after")
    def _ordered(self) -> "JointCalibration":
        if self.range_min >= self.range_max:
            raise ValueError(f"range_min {self.range_min} is not below range_max {self.range_max}")
        return self


@dataclass(frozen=True)
class Calibration:
    """Six servos, in the order of ``JOINTS``.

    An arm joint's zero is the middle of its range. The gripper is at -0.1745 rad when closed. As in
    LeRobot, ``drive_mode`` mirrors percentages and so the gripper, but never an arm joint's angle.
    """

    joints: tuple[JointCalibration, ...]

    @cached_property
    def range_min(self) -> JointVector:
        return constant([joint.range_min for joint in self.joints])

    @cached_property
    def range_max(self) -> JointVector:
        return constant([joint.range_max for joint in self.joints])

    @cached_property
    def step_rad(self) -> JointVector:
        return constant([TICK_RAD] * 5 + [-TICK_RAD if self.joints[GRIPPER].drive_mode else TICK_RAD])

    @cached_property
    def zero_tick(self) -> JointVector:
        zero = (self.range_min + self.range_max) / 2
        closed = (self.range_max if self.joints[GRIPPER].drive_mode else self.range_min)[GRIPPER]
        zero[GRIPPER] = closed - GRIPPER_CLOSED_RAD / self.step_rad[GRIPPER]
        return constant(zero)

    @cached_property
    def limits(self) -> tuple[JointVector, JointVector]:
        """Lower and upper angles. ``wrist_roll`` is calibrated as a full turn, but has stops."""
        lower, upper = np.sort(self.to_radians([self.range_min, self.range_max]), axis=0)
        lower[WRIST_ROLL] = max(lower[WRIST_ROLL], STOCK_LOWER[WRIST_ROLL])
        upper[WRIST_ROLL] = min(upper[WRIST_ROLL], STOCK_UPPER[WRIST_ROLL])
        return constant(lower), constant(upper)

    def to_radians(self, ticks: ArrayLike) -> FloatArray:
        """Shape (..., 6) in and out."""
        return (np.asarray(ticks, dtype=float) - self.zero_tick) * self.step_rad

    def to_ticks(self, radians: ArrayLike) -> FloatArray:
        """The exact inverse of ``to_radians``: not rounded."""
        return np.asarray(radians, dtype=float) / self.step_rad + self.zero_tick

    def quantise(self, radians: ArrayLike) -> FloatArray:
        """The nearest angles that the encoders can report."""
        return self.to_radians(np.rint(self.to_ticks(radians)))

    def to_dict(self) -> dict[str, dict[str, int]]:
        return {name: joint.model_dump() for name, joint in zip(JOINTS, self.joints, strict=True)}

    @classmethod
    def from_dict(cls, document: Mapping[str, Any], *, source: Path | str, arm: str = "") -> "Calibration":
        """Motors may have a prefix, as LeKiwi's ``arm_gripper`` has. ``arm`` chooses among prefixes."""
        if "start_pos" in document or "motor_names" in document:
            raise InputError(
                f"{source} is in the calibration format that LeRobot used before mid-2025, which has no "
                "joint ranges. Make a new one with `simreal calibrate --port PORT`."
            )
        entries = {str(name).strip().lower(): entry for name, entry in document.items()}
        prefix = _arm_prefix(entries, arm, source)
        entries = {name: entries[prefix + name] for name in JOINTS if prefix + name in entries}
        if missing := [name for name in JOINTS if name not in entries]:
            raise InputError(
                f"{source} is not an SO-101 calibration: it lacks {', '.join(missing)}. "
                "Use the file that `simreal calibrate` or `lerobot-calibrate` wrote."
            )
        joints = tuple(files.validate(JointCalibration, entries[n], source=f"{source}, {n}") for n in JOINTS)
        if len({joint.id for joint in joints}) < len(JOINTS):
            raise InputError(f"{source} gives two joints the same servo id. Calibrate the arm again.")
        return cls(joints)


def _arm_prefix(motors: Collection[str], arm: str, source: Path | str) -> str:
    """The prefix of the only arm's motors, or of the arm that ``arm`` names in whole or by one word."""
    found = Counter(name.removesuffix(joint) for name in motors for joint in JOINTS if name.endswith(joint))
    prefixes = [prefix for prefix, count in found.items() if count == max(found.values())]
    if not arm and (len(prefixes) <= 1 or "" in prefixes):
        return min(prefixes, default="")
    names = {prefix.strip("_-./ "): prefix for prefix in prefixes}
    word = arm.lower()
    matches = [name for name in names if name == word] or [n for n in names if word in n.split("_")]
    if len(matches) != 1:
        problem = f"has no one arm called {arm!r}" if arm else f"holds {len(names)} arms"
        choices = " or ".join(f"{source}:{name}" if name else str(source) for name in names or [""])
        raise InputError(f"{source} {problem}. Say which: give {choices}.")
    return names[matches[0]]


DEFAULT_CALIBRATION = Calibration(
    tuple(
        JointCalibration(id=number, homing_offset=0, range_min=low, range_max=high)
        for number, (low, high) in enumerate(
            [(796, 3300), (853, 3243), (946, 3150), (865, 3231), (0, 4095), (1750, 3250)], start=1
        )
    )
)
"""Used where no file says: the stock ranges, widened to ±105° and ±104° where real arms fold beyond them."""


def lerobot_home() -> Path:
    """Where LeRobot keeps calibrations, and datasets by their names on the Hub."""
    hub = Path(os.environ.get("HF_HOME", "~/.cache/huggingface"))
    return Path(os.environ.get("HF_LEROBOT_HOME", hub / "lerobot")).expanduser()


def _lerobot_folders(role: Role) -> list[Path]:
    root = Path(os.environ.get("HF_LEROBOT_CALIBRATION", lerobot_home() / "calibration")).expanduser()
    return [root / folder for folder in _FOLDERS[role]]


def lerobot_path(name: str, role: Role = "follower") -> Path:
    """Where LeRobot keeps the calibration of the arm with this id."""
    candidates = [folder / f"{name}.json" for folder in _lerobot_folders(role)]
    return next((path for path in candidates if path.is_file()), candidates[0])


def split_arm(path: Path) -> tuple[Path, str]:
    """The file and the arm in ``two-arms.json:left``. The arm is "" where none is given."""
    file, _, arm = path.name.rpartition(":")
    return (path.with_name(file), arm) if file.lower().endswith(".json") else (path, "")


def find_calibration(name: str | Path, role: Role = "follower") -> Path:
    """Resolve a path, which may end in ``:ARM``, or the id that LeRobot knows the arm by."""
    path = Path(name).expanduser()
    if split_arm(path)[0].exists():
        return path
    known = lerobot_path(str(name), role)
    is_id = not path.suffix and len(path.parts) == 1
    if is_id and known.is_file():
        return known
    ids = sorted(file.stem for folder in _lerobot_folders(role) for file in folder.glob("*.json"))
    listed = f"LeRobot has the {role}s {', '.join(ids)}. " if ids else ""
    raise InputError(
        f"There is no calibration file {path}{f' or {known}' if is_id else ''}. {listed}"
        "Check the name, or make one with `simreal calibrate --port PORT`."
    )


def load_calibration(name: str | Path, role: Role = "follower") -> Calibration:
    path, arm = split_arm(find_calibration(name, role))
    return Calibration.from_dict(files.read_json(path), source=path, arm=arm)
