"""Where an arm's readings put its links and its table.

LeRobot's zero is the middle of a joint's range, which is not the zero of the makers' model. Angles on topics,
in recordings and in observations are always readings. A geometry turns them into places.
"""

import contextlib
from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated

import pydantic

from simreal_ros import files
from simreal_ros.arm import links
from simreal_ros.arm.joints import ARM_JOINTS, GRIPPER_CLOSED_RAD, JointVector, constant

JAWS_TOUCH_RAD = -0.2
"""The makers' angle of the gripper at which their fingertips touch."""
NEWEST_REVISION = 2

_Zero = Annotated[float, pydantic.Field(ge=-3.5, le=3.5)]


class Zeros(files.Document):
    """For each arm joint, the makers' angle in radians at which it reads zero.

    The defaults are midway between the stops of the makers' meshes: see ``benchmarks/zeros.py``.
    """

    shoulder_pan: _Zero = 0.0
    shoulder_lift: _Zero = -0.0335
    elbow_flex: _Zero = -0.0955
    wrist_flex: _Zero = -0.014
    wrist_roll: _Zero = 0.0


class Geometry(files.Document):
    """One arm on its bench. Places are in the base frame, with heights measured from the table."""

    zeros: Zeros = Zeros()
    jaws_meet: float = pydantic.Field(default=GRIPPER_CLOSED_RAD, ge=-1.0, le=1.5)
    """The gripper's reading when its fingertips touch."""
    table: float = pydantic.Field(default=0.0, ge=-0.3, le=0.3)
    """Metres by which the table lies above the base's plane. Negative for an arm on a stand."""
    revision: int = pydantic.Field(default=NEWEST_REVISION, ge=1, le=NEWEST_REVISION)
    """Of the twin's solids and contacts. Scores repeat only within one revision."""

    @property
    def offsets(self) -> JointVector:
        """The makers' angles are the readings plus these, the gripper's included."""
        zeros = [getattr(self.zeros, name) for name in ARM_JOINTS]
        return constant([*zeros, JAWS_TOUCH_RAD - self.jaws_meet])


DEFAULT_GEOMETRY = Geometry()
RELEASE_GEOMETRY = Geometry(
    zeros=Zeros(**dict.fromkeys(ARM_JOINTS, 0.0)), jaws_meet=JAWS_TOUCH_RAD, revision=1
)
"""That of version 0.1, which took readings for the makers' angles. What was begun in it goes on in it."""

_driven = [DEFAULT_GEOMETRY]


def driven_geometry() -> Geometry:
    """The geometry of the arm that this process drives, or else the default."""
    return _driven[-1]


@contextlib.contextmanager
def driving(geometry: Geometry) -> Iterator[None]:
    """Make this the geometry of every call that names none, in all threads.

    Policies and tasks are users' code, which calls ``gripper_pose`` and ``solve_ik`` with angles alone.
    """
    _driven.append(geometry)
    try:
        yield
    finally:
        _driven.pop()


@lru_cache(maxsize=64)
def link_origins(geometry: Geometry) -> tuple[tuple[links.Vector, links.Quaternion], ...]:
    """Each link's frame in its parent's, while its joint reads zero. The base's is above the table."""
    origins = [((0.0, 0.0, 0.0 - geometry.table), links.LINKS[0].quaternion)]
    for link, offset in zip(links.LINKS[1:], geometry.offsets.tolist(), strict=True):
        origins.append((link.position, links.turned_about_z(link.quaternion, offset)))
    return tuple(origins)
