"""Where the emulated rig's cameras stand, so that it can stand in for a rig with any names."""

import math
import zlib
from collections.abc import Iterable, Sequence

import mujoco

from simreal_ros.arm.cameras import CameraConfig
from simreal_ros.errors import InputError
from simreal_ros.twin.model import look_at

_TARGET = (0.18, 0.0, 0.06)
_DISTANCE = 0.55
_FIXED_VIEWS = {
    "front": (0, 15),
    "side": (-90, 20),
    "left": (90, 25),
    "right": (-55, 35),
    "overhead": (0, 85),
    "back": (145, 40),
    "corner": (45, 35),
    "shoulder": (-140, 45),
}
"""Azimuth and elevation in degrees, from the middle of the workspace, by the word that asks for each."""
_WRIST_TURNS = (20, -20, 40, -40, 60, -60, 80, -80)
"""Degrees about the hand's axis from the makers' mount, which ``wrist`` itself has."""


def add_views(spec: mujoco.MjSpec, cameras: Iterable[CameraConfig]) -> None:
    """Give each camera that the model lacks a view of its own. The order of ``cameras`` does not matter."""
    known = {camera.name for camera in spec.cameras}
    new = {camera.name: camera for camera in cameras if camera.name not in known}
    fixed = [name for name, camera in new.items() if not camera.on_wrist]
    for name, view in _share_out(fixed, list(_FIXED_VIEWS)).items():
        azimuth, elevation = map(math.radians, _FIXED_VIEWS[view])
        level, height = _DISTANCE * math.cos(elevation), _DISTANCE * math.sin(elevation)
        x, y, z = _TARGET
        eye = (x + level * math.cos(azimuth), y + level * math.sin(azimuth), z + height)
        spec.worldbody.add_camera(name=name, pos=eye, quat=look_at(eye, _TARGET), fovy=45)
    mount = spec.camera("wrist")
    for name, turn in _share_out(new.keys() - fixed, [str(turn) for turn in _WRIST_TURNS]).items():
        half = math.radians(int(turn)) / 2
        frame = mount.parent.add_frame(quat=(math.cos(half), 0, 0, math.sin(half)))
        mount.parent.add_camera(name=name, pos=mount.pos, quat=mount.quat, fovy=mount.fovy).set_frame(frame)


def _share_out(names: Iterable[str], views: Sequence[str]) -> dict[str, str]:
    """A different view for each name: the one that it mentions, or else one that follows from its letters."""
    mentioned = {name: next((view for view in views if view in name.split("_")), None) for name in names}
    if len(mentioned) > len(views):
        raise InputError(f"The emulated rig has room for {len(views)} such cameras, not {len(mentioned)}.")
    chosen: dict[str, str] = {}
    for name, wanted in sorted(mentioned.items(), key=lambda item: (item[1] is None, item[0])):
        first = views.index(wanted) if wanted else zlib.crc32(name.encode()) % len(views)
        chosen[name] = next(view for view in [*views[first:], *views] if view not in chosen.values())
    return chosen
