"""What a policy reads and writes, as a policy YAML or a server's metadata states it."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pydantic
from numpy.typing import ArrayLike

from simreal_ros import files
from simreal_ros.arm.cameras import camera_name, parse_size
from simreal_ros.arm.joints import JOINTS
from simreal_ros.arm.units import UNITS, Units, Zero
from simreal_ros.errors import InputError
from simreal_ros.policies.arguments import OptionsLoader
from simreal_ros.policies.protocol import MAX_RATE, MIN_RATE
from simreal_ros.policies.served import Served
from simreal_ros.policies.wire import METADATA_KEY

VERSION = 1
MAX_HISTORY = 64

_AnyCase = pydantic.BeforeValidator(files.lowered)
Side = Annotated[int, pydantic.Field(ge=1, le=8192)]


def _size(value: Any) -> Any:
    return parse_size(value, smallest=1) if isinstance(value, str) else value


ImageSize = Annotated[tuple[Side, Side] | None, pydantic.BeforeValidator(_size)]


class CameraInput(files.Document):
    """How a policy wants one camera's images."""

    key: str | None = None
    size: ImageSize = None
    """Width and height."""
    fit: Annotated[Literal["pad", "crop", "stretch"] | None, _AnyCase] = None
    """What to do with a frame of another shape. None refuses it."""
    colour: Annotated[Literal["rgb", "bgr"], _AnyCase] = "rgb"
    layout: Annotated[Literal["hwc", "chw"], _AnyCase] = "hwc"


class Interface(files.Document):
    version: int = VERSION
    units: Annotated[Units | None, _AnyCase] = None
    zero: Annotated[Zero, _AnyCase, pydantic.BeforeValidator(str)] = "middle"
    rate: float | None = pydantic.Field(default=None, ge=MIN_RATE, le=MAX_RATE)
    joints: tuple[str, ...] = JOINTS
    """The order of the policy's state and actions."""
    cameras: dict[str, CameraInput] = pydantic.Field(default_factory=dict)
    state_key: str = "observation/state"
    prompt_key: str = "prompt"
    action_key: str = "actions"
    object_pose_key: str | None = None
    instruction: str = ""
    """Used where the task or the command gives none."""
    family: str = ""

    @property
    def stated(self) -> dict[str, Any]:
        """The keys that affect a policy's actions. Defaults are left out, so a new key changes no digest."""
        return self.model_dump(exclude_defaults=True, exclude={"policy", "options", "checkpoint"})

    @pydantic.field_validator("joints")
    @classmethod
    def _our_joints(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        ours = tuple(next((joint for joint in JOINTS if joint in name.lower()), name) for name in names)
        if sorted(ours) != sorted(JOINTS):
            raise ValueError(
                f"the policy expects {', '.join(names) or 'none'}; the rig offers {', '.join(JOINTS)}, "
                "each once and in any order"
            )
        return ours

    @pydantic.field_validator("cameras")
    @classmethod
    def _our_cameras(cls, cameras: dict[str, CameraInput]) -> dict[str, CameraInput]:
        ours = {camera_name(name): camera for name, camera in cameras.items()}
        if len(ours) < len(cameras):
            raise ValueError(f"two of {', '.join(cameras)} are one name to the rig. Rename one")
        return ours


class Announcement(Interface):
    """The interface that a server announces, under ``simreal`` in its first message."""

    history: int = pydantic.Field(default=1, ge=1, le=MAX_HISTORY)
    """Above 1, a request carries the observations of the ticks before it, oldest first, as ``history``."""
    seeded: bool = False
    """Whether a request's ``seed`` starts an episode whose actions then repeat exactly."""
    digest: str = ""
    """Changes with the weights."""
    checkpoint: str = pydantic.Field(default="", max_length=500)
    """What is served, for people to read."""

    def served(self) -> Served:
        return Served(
            announced={"version": VERSION, **self.model_dump(exclude_unset=True, exclude_none=True)},
            state_key=self.state_key,
            prompt_key=self.prompt_key,
            object_pose_key=self.object_pose_key,
            images={one.key: one.size for one in self.cameras.values() if one.key and one.size},
            instruction=self.instruction,
            history=self.history,
        )


class PolicyFile(Interface):
    policy: str
    options: dict[str, Any] = pydantic.Field(default_factory=dict)
    """Keyword arguments for a class, or a ROS node's options."""


def read_policy_file(path: Path) -> PolicyFile:
    document = files.tidy_keys(files.read_yaml(path, OptionsLoader))
    version = files.check_version(document, newest=VERSION, source=path)
    if isinstance(cameras := files.tidy_keys(document.get("cameras")), dict):
        document["cameras"] = {name: files.tidy_keys(camera) for name, camera in cameras.items()}
    return files.validate(PolicyFile, document | {"version": version}, source=path)


def read_announcement(metadata: Mapping[str, Any], source: str) -> Announcement:
    """Other servers' metadata is free in form, so only an unmistakable rate or unit is taken from it."""
    if isinstance(ours := metadata.get(METADATA_KEY), dict):
        files.check_version(ours, newest=VERSION, source=source)
        return files.validate(Announcement, ours, source=source)
    stated: dict[str, Any] = {}
    if isinstance(units := metadata.get("units"), str) and units in UNITS:
        stated["units"] = units
    if isinstance(rate := metadata.get("rate", metadata.get("fps")), int | float | np.number):
        stated["rate"] = float(rate)
    return files.validate(Announcement, stated, source=source)


def combine(own: Announcement, given: Interface, own_source: str, given_source: str) -> Announcement:
    """The policy's own interface, completed by a policy YAML. A key that both give must agree."""
    shared = set(Interface.model_fields) - {"version"}
    conflicts: list[str] = []
    merged = _merge(
        own.model_dump(exclude_unset=True, exclude_none=True),
        given.model_dump(exclude_unset=True, exclude_none=True, include=shared),
        conflicts,
    )
    if "cameras" in own.model_fields_set and not set(given.cameras) <= set(own.cameras):
        conflicts.append(_conflict("cameras", list(own.cameras) or "none", list(given.cameras)))
    if conflicts:
        heading = f"{given_source} contradicts {own_source}. Correct or remove these keys:"
        raise InputError("\n".join([heading, *conflicts]))
    for name, camera in merged.get("cameras", {}).items():
        if "size" not in camera:
            raise InputError(
                f"{given_source}: the key 'cameras.{name}.size' is missing. Give [width, height]."
            )
    return files.validate(Announcement, merged, source=given_source)


def _merge(
    own: dict[str, Any], given: dict[str, Any], conflicts: list[str], prefix: str = ""
) -> dict[str, Any]:
    merged = own | given
    for key in (key for key in own if key in given):
        if isinstance(own[key], dict):
            merged[key] = _merge(own[key], given[key], conflicts, f"{prefix}{key}.")
        elif own[key] != given[key] and key not in ("instruction", "family", "fit"):
            conflicts.append(_conflict(prefix + key, own[key], given[key]))
    return merged


def _conflict(key: str, *values: Any) -> str:
    own, given = (f"[{', '.join(map(str, v))}]" if isinstance(v, tuple | list) else v for v in values)
    return f"- {key}: the policy expects {own}; the file says {given}"


def plausible_units(values: ArrayLike) -> tuple[Units, ...]:
    """The units that values of this size could have, for an arm that is not at its zero."""
    largest = float(np.abs(values).max())
    if largest <= 3.5:
        return ("radians",)
    return ("degrees", "percent") if largest <= 400 else ("ticks",)


def digest_files(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with open(path, "rb") as stream:
            while block := stream.read(1 << 22):
                digest.update(block)
    return digest.hexdigest()[:16]
