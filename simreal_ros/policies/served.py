"""What a server must know of its policy, as plain data, since LeRobot's environment may lack pydantic."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Served:
    announced: dict[str, Any]
    """The server's own part of its first message."""
    state_key: str
    prompt_key: str
    object_pose_key: str | None
    images: dict[str, tuple[int, int]]
    """Width and height, by each image's key."""
    instruction: str
    history: int
    old_zero: tuple[list[float], list[float]] | None = None
    """The scale and offset that take each joint from today's zero pose to the checkpoint's."""
