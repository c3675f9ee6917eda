"""The rig's cameras. Launch files import this, so it needs no library."""

import re

from simreal_ros.errors import InputError

CAMERAS = ("top", "wrist")


def parse_size(text: str, *, smallest: int = 16) -> tuple[int, int]:
    """Width and height in pixels, from text such as ``640x480``."""
    match = re.fullmatch(r"(\d{1,4})\s*[xX×,]\s*(\d{1,4})", text.strip())
    if not match or min(int(match[1]), int(match[2])) < smallest:
        raise InputError(f"A camera's size should be a width and a height such as 640x480, not {text!r}.")
    return int(match[1]), int(match[2])
