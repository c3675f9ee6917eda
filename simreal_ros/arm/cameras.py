"""A rig's cameras, by the user's names. Launch files import this, so it needs no library."""

import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from simreal_ros.errors import InputError, unknown_choice

CAMERAS = ("top", "wrist")
"""The cameras that the twin draws, and that the emulated rig has unless others are named."""
MAX_CAMERAS = 8
MAX_NAME_LENGTH = 40
NO_CAMERA = "none"
"""What ``serve --camera`` maps an input to in order to leave it out, and so no camera's name."""
SYNTAX = "NAME=SOURCE[,size=WxH][,rotation=DEGREES][,fps=N][,mount=fixed|wrist]"

_MOUNTS = ("fixed", "wrist")
_ROTATIONS = {"0": 0, "90": 90, "180": 180, "270": 270, "-90": 270}
_ON_WRIST = re.compile(r"wrist|gripper|handeye|handcam|effector|(?<![a-z])(hand|claw|eef?|tool)(?![a-z])")
_LAST_SETTING = re.compile(r"(.*),\s*([A-Za-z]+)\s*=([^,=/&]*)", re.DOTALL)


@dataclass(frozen=True, kw_only=True)
class CameraConfig:
    """One camera of a rig. ``str`` gives the text that ``parse_camera`` reads."""

    name: str
    source: str = ""
    """An index, a device, a stream's URL or a file. A virtual rig needs none."""
    size: tuple[int, int] | None = None
    """Width and height after the rotation, as in LeRobot's configurations and datasets."""
    rotation: int = 0
    """Degrees clockwise, as in LeRobot: 0, 90, 180 or 270."""
    fps: float | None = None
    mount: str | None = None
    """``fixed`` or ``wrist``. None leaves it to the name."""

    @property
    def on_wrist(self) -> bool:
        """Whether it moves with the hand."""
        return is_on_wrist(self.name) if self.mount is None else self.mount == "wrist"

    def __str__(self) -> str:
        settings = {
            "size": self.size and format_size(self.size),
            "rotation": self.rotation,
            "fps": self.fps and f"{self.fps:g}",
            "mount": self.mount,
        }
        head = f"{self.name}={self.source}" if self.source else self.name
        return ",".join([head, *(f"{key}={value}" for key, value in settings.items() if value)])


def is_on_wrist(name: str) -> bool:
    """Whether a name, such as ``left_wrist`` or ``handeye``, is that of a camera on the hand."""
    return bool(_ON_WRIST.search(name.lower()))


def fixed_cameras(cameras: Mapping[str, CameraConfig]) -> list[str]:
    """The names of those that do not move with the hand."""
    return [name for name, camera in cameras.items() if not camera.on_wrist]


def camera_name(text: str) -> str:
    """The rig's name for what a user, a dataset or a checkpoint calls a camera.

    It is safe in a topic, a node's name, a file's name, a URL and a key. Letter case and the kind of
    separator do not count, so ``observation.images.Wrist.left`` and ``wrist-left`` are both ``wrist_left``.
    """
    bare = re.sub(r"^observation\.(images\.)?", "", text.strip())
    name = "_".join(re.findall(r"[^\s._-]+", bare)).lower()
    if name[:1].isdecimal():  # No part of a topic may start with a digit.
        name = f"camera_{name}"
    if not re.fullmatch(r"[a-z0-9_]+", name) or len(name) > MAX_NAME_LENGTH or name == NO_CAMERA:
        raise InputError(
            f"{text[:60]!r} cannot name a camera. Use up to {MAX_NAME_LENGTH} letters from a to z, digits "
            f"and _, as in front or left_wrist, and not {NO_CAMERA!r}."
        )
    return name


def parse_camera(text: str) -> CameraConfig:
    """A camera from text such as ``front=0`` or ``side=/dev/video2,size=480x640,rotation=90``."""
    settings: dict[str, Any] = {}
    while match := _LAST_SETTING.fullmatch(text):
        text, key = match[1], match[2].lower()
        if key in settings:
            raise InputError(f"A camera's {key} is given twice. Give it once.")
        settings[key] = _setting(key, match[3].strip().lower())
    name, equals, source = text.partition("=")
    if not equals and (name.strip().isdecimal() or "/" in name):
        raise InputError("A camera needs a name before its source, as in front=0 or wrist=/dev/video2.")
    source = source.strip()
    if re.match(r"(\d+|/dev/[^,]+),", source):
        raise InputError(f"Cannot read the camera {text!r}. Write it as {SYNTAX}.")
    return CameraConfig(name=camera_name(name), source=source, **settings)


def _setting(key: str, value: str) -> Any:
    if key == "size":
        return parse_size(value)
    if key == "rotation":
        return parse_rotation(value)
    if key == "fps":
        if not re.fullmatch(r"\d{1,3}(\.\d+)?", value) or float(value) < 1:
            raise InputError(f"A camera's fps should be a number from 1 to 999, not {value!r}.")
        return float(value)
    if key != "mount":
        raise unknown_choice("camera setting", key, ("size", "rotation", "fps", "mount"))
    if value not in _MOUNTS:
        raise unknown_choice("mount", value, _MOUNTS)
    return value


def parse_cameras(text: str) -> tuple[CameraConfig, ...]:
    """The cameras of a launch argument or a parameter: separated by spaces, and quoted as in a shell."""
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise InputError(f"Cannot read the cameras ({error}). Write them as 'front=0 wrist=2'.") from None
    return tuple(map(parse_camera, words))


def format_cameras(cameras: Iterable[CameraConfig]) -> str:
    return shlex.join(map(str, cameras))


def parse_rotation(text: str) -> int:
    if text not in _ROTATIONS:
        raise InputError(f"A camera's rotation is 0, 90, 180 or 270 (-90) degrees clockwise, not {text!r}.")
    return _ROTATIONS[text]


def turned(size: tuple[int, int], rotation: int) -> tuple[int, int]:
    """A frame's width and height after a rotation, or before it."""
    return (size[1], size[0]) if rotation % 180 else size


def parse_size(text: str, *, smallest: int = 16) -> tuple[int, int]:
    """Width and height in pixels, from text such as ``640x480``."""
    match = re.fullmatch(r"(\d{1,4})\s*[xX×,]\s*(\d{1,4})", text.strip())
    if not match or min(int(match[1]), int(match[2])) < smallest:
        raise InputError(f"A camera's size should be a width and a height such as 640x480, not {text!r}.")
    return int(match[1]), int(match[2])


def format_size(size: tuple[int, int]) -> str:
    return f"{size[0]}x{size[1]}"
