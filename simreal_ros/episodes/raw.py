"""A source's data as a reader returns it: in its own units, with no frame dropped."""

import logging
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from simreal_ros.arm.calibration import Calibration
from simreal_ros.arm.joints import FloatArray
from simreal_ros.arm.units import Units

if TYPE_CHECKING:
    from simreal_ros.tables import Table  # which would load Arrow in every process that runs a policy

logger = logging.getLogger(__name__)

MAX_FRAMES = 5_000_000
"""Of one source's chosen episodes: 46 hours at 30 frames a second."""

Rows = NDArray[np.intp]


class Notes(list[str]):
    """What was inferred, assumed or dropped. Each note is also logged, once."""

    def say(self, text: str, level: int = logging.INFO) -> None:
        if text not in self:
            self.append(text)
            logger.log(level, "%s", text)

    def warn(self, text: str) -> None:
        self.say(text, logging.WARNING)


class CameraFrames(Protocol):
    """One camera's frames in one episode, decoded only on demand."""

    @property
    def time(self) -> FloatArray:
        """When each was captured, on the episode's clock."""

    def frames(self, numbers: Sequence[int]) -> Generator[NDArray[np.uint8], None, None]:
        """RGB images. ``numbers`` never falls, and may repeat."""


@dataclass(kw_only=True, eq=False)
class RawEpisode:
    """One episode as stored. Values may be NaN, and times may repeat or run backwards."""

    index: int
    time: FloatArray
    position: FloatArray
    command: FloatArray
    command_time: FloatArray | None = None
    """None in a table, where each row has its command."""
    goals: tuple[FloatArray, FloatArray] | None = None
    """Times and values of the commands as issued, where ``command`` holds what the envelope applied."""
    applied: bool = False
    """Whether commands came in every cycle with torque on, so that a pause in them means a limp arm."""
    rows: Rows | None = None
    """Which rows of a CSV these are."""
    cameras: Mapping[str, CameraFrames] = field(default_factory=dict)
    seen: Mapping[str, Mapping[float, float]] = field(default_factory=dict)
    """By camera, then by an observation's time: when the image was captured that the policy saw with it."""
    object_poses: Callable[[], tuple[FloatArray, FloatArray]] | None = None
    """Gives times and, for each, the object's x y z qw qx qy qz. Poses are decoded only on demand."""
    goal_poses: Callable[[], tuple[FloatArray, FloatArray]] | None = None
    """Likewise, of the prop that the task's goal follows."""
    bag: Path | None = None
    arm: str = ""
    """Which of the bag's arms this is."""
    metadata: Mapping[str, Any] = field(default_factory=dict)


@dataclass(kw_only=True, eq=False)
class Contents:
    """All that a reader found in a source."""

    raw_episodes: list[RawEpisode]
    sim_raw_episodes: list[RawEpisode] = field(default_factory=list)
    """The other side of a paired recording."""
    arm: str = ""
    units: Units | None = None
    """None unless the source states its unit."""
    calibration: Calibration | None = None
    rate: float | None = None
    own_clock: bool = False
    """Whether times were measured, as a bag's are. A table's may be just a frame's number over a rate."""
    table: "Table | None" = None
    """A CSV as it was read."""
    columns: tuple[Sequence[str], Sequence[str]] = ((), ())
    """The table's command columns and position columns, each in the order of ``JOINTS``."""


def group_rows(labels: NDArray[np.int64]) -> dict[int, Rows]:
    """The rows of each label, in file order, by rising label."""
    order = np.argsort(labels, kind="stable")
    values, starts = np.unique(labels[order], return_index=True)
    return dict(zip(values.tolist(), np.split(order, starts[1:]), strict=False))
