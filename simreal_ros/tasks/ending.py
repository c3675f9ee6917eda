"""What a task judges success on."""

from dataclasses import dataclass

from simreal_ros.arm.joints import FloatArray


@dataclass(frozen=True, kw_only=True, eq=False)
class Ending:
    """The settled scene at the end of an episode."""

    gripper: FloatArray
    pose: FloatArray
    start_pose: FloatArray
    distance: float
    lift: float
    """The most that the object rose during the episode, in metres."""
    released: bool
    still: bool
