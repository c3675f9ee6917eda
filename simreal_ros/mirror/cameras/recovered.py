"""What a source's videos showed of one camera."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from simreal_ros.mirror.cameras.footage import Footage
from simreal_ros.vision.calibration import CameraCalibration
from simreal_ros.vision.images import Image

Mount: TypeAlias = Literal["fixed", "wrist"]


@dataclass(frozen=True, kw_only=True, eq=False)
class RecoveredCamera:
    footage: Footage
    """Without the episodes whose pictures contradict their joints."""
    mount: Mount | None
    """None if the pictures do not tell."""
    calibration: CameraCalibration | None = None
    """At the footage's size, in the base's frame or, on the wrist, the gripper's. None if not placed."""
    lag: float = 0.0
    """Seconds by which a picture is older than the joints of the same stamp."""
    held_out_pixels: float | None = None
    """The error on pictures that the fit did not see, at the footage's size."""
    inconsistent: tuple[int, ...] = ()
    """The episodes whose pictures contradict their joints."""
    findings: tuple[str, ...] = ()
    """Sentences for the user: how the camera was placed, and how well."""
    doubts: tuple[str, ...] = ()
    """Sentences for the user: what the data left open, or why the camera was not placed, and what to do."""
    picture: Image | None = None
    """Real frames with the fitted outlines on them, for the user to check."""
    table: float = 0.0
    """Metres from the base's plane up to the table, from which a fixed calibration measures its height."""

    @property
    def position(self) -> list[float] | None:
        """From the origin of the base itself, or of the gripper frame."""
        if self.calibration is None:
            return None
        x, y, z = self.calibration.position
        return [x, y, z + self.table]

    @property
    def name(self) -> str:
        return self.footage.name
