"""The arm's frames, under the makers' link names, so that tools set up for their URDF find them.

``base_link`` is the frame of every place on a topic: it lies on the table, below or above the base's own.
"""

import math
from typing import NamedTuple

from simreal_ros.arm import links
from simreal_ros.arm.geometry import Geometry, link_origins

BASE_LINK, GRIPPER_LINK = "base_link", "gripper_link"


class Frame(NamedTuple):
    """A frame's pose in its parent's."""

    name: str
    parent: str
    position: links.Vector
    quaternion: links.Quaternion


GRIPPER_FRAME = Frame("gripper_frame_link", GRIPPER_LINK, links.GRIPPER_FRAME_POSITION, (0, 0, 1, 0))
"""The makers' URDF has z along the fingers, where their MJCF has x."""


def link_frame(link: links.Link) -> str:
    return "moving_jaw_so101_v1_link" if link.name == "moving_jaw" else f"{link.name}_link"


def optical_frame(camera: str) -> str:
    return f"{camera}_camera_optical_frame"


def joint_frames(geometry: Geometry) -> list[Frame]:
    """The link that each joint turns, while that joint reads zero."""
    frames = []
    for parent, link, (position, quaternion) in zip(
        links.LINKS, links.LINKS[1:], link_origins(geometry)[1:], strict=False
    ):
        (x, y, z), length = position, math.hypot(*quaternion)
        height = z - geometry.table if parent is links.LINKS[0] else z
        w, i, j, k = (part / length for part in quaternion)
        frames.append(Frame(link_frame(link), link_frame(parent), (x, y, height), (w, i, j, k)))
    return frames
