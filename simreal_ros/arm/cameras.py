"""The rig's cameras. Launch files import this, so it needs no library."""

CAMERAS = ("top", "wrist")
