"""The safety envelope: which goals are admitted, and how far the goal may move in one cycle."""

import enum
import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.arm.calibration import Calibration
from simreal_ros.arm.geometry import DEFAULT_GEOMETRY, Geometry
from simreal_ros.arm.joints import (
    GRIPPER,
    JOINTS,
    STOCK_LOWER,
    STOCK_UPPER,
    WRIST_ROLL,
    FloatArray,
    JointVector,
)
from simreal_ros.arm.kinematics import clearance
from simreal_ros.arm.profile import ArmProfile
from simreal_ros.errors import SimrealError

OVERSHOOT_RAD = 0.35
"""A leader arm's range is never quite the follower's, so goals this far out are clamped, not refused."""
MAX_SPEED = (6.0, 6.0, 6.0, 6.0, 6.0, 8.0)
"""Radians a second: just above what the servos can do, and what people do when they teleoperate."""
MAX_STEP_RAD = 0.6
"""An arm joint whose command jumps further than this goes there at ``RAMP_SPEED``."""
RAMP_SPEED = 1.0
CAUGHT_UP_RAD = 0.05
MAX_CYCLE_S = 0.1
"""The longest cycle that counts toward a step, so that a paused host causes no jump."""
MAX_AGE_S = 0.5
UNMEASURED_FLOOR_M = -0.08
"""Calibration zeros are a few degrees off, so a real arm that touches the table can seem well below it."""
FLOOR_MARGIN_M = 0.02
"""Below a measured floor. A servo pushes only when its goal lies beyond where it is."""
FOLD_OVERLAP_M = 0.005
"""How far a pose may compute as inside the arm itself. A folded arm lies against its own links."""


class Hindrance(enum.Enum):
    """What keeps the arm from its target. The values are keys in ``diagnostics``."""

    FLOOR = "floor"
    COLLISION = "collision"
    STALL = "stall"


class Refusal(SimrealError):
    """A command that the arm will not follow, and why."""


class Envelope:
    def __init__(
        self,
        calibration: Calibration,
        *,
        trim: ArrayLike = 0.0,
        floor: float | None = None,
        geometry: Geometry = DEFAULT_GEOMETRY,
        floor_geometry: Geometry | None = None,
    ) -> None:
        """A measured ``floor`` is a place only in the ``floor_geometry`` that it was computed in."""
        self.lower, self.upper = (limit + np.asarray(trim) for limit in calibration.limits)
        # A roll's trim can be any angle, and its stops lie about the true zero.
        for limit in (self.lower, self.upper):
            limit[WRIST_ROLL] = np.clip(limit[WRIST_ROLL], STOCK_LOWER[WRIST_ROLL], STOCK_UPPER[WRIST_ROLL])
        self.floor = UNMEASURED_FLOOR_M if floor is None else floor - FLOOR_MARGIN_M
        self.geometry = geometry
        measured_otherwise = floor is not None and floor_geometry != geometry
        self._floor_geometry = floor_geometry if measured_otherwise else None
        self._ranges = list(zip(self.lower.tolist(), self.upper.tolist(), strict=True))
        self._ramping = [True] * len(JOINTS)

    @classmethod
    def of(
        cls, calibration: Calibration, profile: ArmProfile, geometry: Geometry | None = None
    ) -> "Envelope":
        """The envelope of the arm with this profile. Only a twin has a ``geometry`` of its own."""
        return cls(
            calibration,
            trim=profile.trim_rad,
            floor=profile.floor,
            geometry=geometry or profile.geometry,
            floor_geometry=profile.floor_geometry,
        )

    def admit(
        self, values: ArrayLike, *, previous: JointVector, names: Sequence[str] = (), age: float = 0.0
    ) -> JointVector:
        """The target that a command asks for, clamped to the limits, or a Refusal.

        Named values are matched by name, and joints that go unnamed keep their ``previous`` target.
        ``age`` is the seconds since the command was stamped.
        """
        if abs(age) > MAX_AGE_S:
            raise Refusal(
                f"Its stamp is {'stale' if age > 0 else 'in the future'} by {abs(age):.2f} s, and the limit "
                f"is {MAX_AGE_S} s. Stamp it with the present time or with zero, and check the hosts' clocks."
            )
        before = previous.tolist()
        target = before.copy()
        for joint, angle in _by_joint(values, names):
            low, high = self._ranges[joint]
            target[joint] = angle if low <= angle <= high else self._clamped(joint, angle)
        # No joint moves further than the whole pose does, so most commands need no closer look.
        if math.dist(target, before) > MAX_STEP_RAD:
            for joint in range(GRIPPER):
                self._ramping[joint] |= abs(target[joint] - before[joint]) > MAX_STEP_RAD
        return np.array(target)

    def admit_pose(self, values: ArrayLike) -> JointVector:
        """A pose to start from or move to, clamped to the limits as a goal is, or a Refusal."""
        pose = self.clamp(values)
        height, gap = self._clearance(pose)
        if height < self.floor:
            raise Refusal(f"It puts the arm {1000 * (self.floor - height):.0f} mm below its floor. Raise it.")
        if gap < -FOLD_OVERLAP_M:
            raise Refusal(f"It folds the arm {-1000 * gap:.0f} mm into itself. Open it out.")
        return pose

    def clamp(self, values: ArrayLike, *, names: Sequence[str] = ()) -> FloatArray:
        """The values within their joints' limits, or a Refusal if one is far outside them."""
        return np.array([self._clamped(joint, angle) for joint, angle in _by_joint(values, names)])

    def _clamped(self, joint: int, angle: float) -> float:
        low, high = self._ranges[joint]
        if not low - OVERSHOOT_RAD <= angle <= high + OVERSHOOT_RAD:
            raise Refusal(_out_of_range(JOINTS[joint], angle, low, high))
        return low if angle < low else high if angle > high else angle

    def ramp(self) -> None:
        """Approach the next target slowly, however near it is."""
        self._ramping = [True] * len(JOINTS)

    def step(self, goal: JointVector, target: JointVector, dt: float) -> tuple[JointVector, Hindrance | None]:
        """The next goal on the way to ``target``, and the obstacle that limited it, if any."""
        angles, before = target.tolist(), goal.tolist()
        if angles == before:
            self._ramping = [False] * len(JOINTS)
            return goal, None
        dt = min(dt, MAX_CYCLE_S)
        for joint, now in enumerate(before):
            gap = angles[joint] - now
            if self._ramping[joint] and abs(gap) <= CAUGHT_UP_RAD:
                self._ramping[joint] = False
            reach = (RAMP_SPEED if self._ramping[joint] else MAX_SPEED[joint]) * dt
            if abs(gap) > reach:
                angles[joint] = now + math.copysign(reach, gap)
        wanted = np.array(angles)
        obstacle = self.obstacle(wanted, start=goal)
        return (wanted, None) if obstacle is None else (self._slide(goal, wanted), obstacle)

    def obstacle(self, pose: JointVector, *, start: JointVector) -> Hindrance | None:
        """What ``pose`` runs into. From a ``start`` that is already too near, only getting nearer counts."""
        height, gap = self._clearance(pose)
        if height >= self.floor and gap >= 0:
            return None
        start_height, start_gap = self._clearance(start)
        if height < min(self.floor, start_height - 1e-9):
            return Hindrance.FLOOR
        return Hindrance.COLLISION if gap < min(0.0, start_gap - 1e-9) else None

    def _clearance(self, pose: JointVector) -> tuple[float, float]:
        height, gap = clearance(pose, self.geometry)
        return height if self._floor_geometry is None else clearance(pose, self._floor_geometry)[0], gap

    def _slide(self, goal: JointVector, wanted: JointVector) -> JointVector:
        """Move the joints that still can, so that the arm slides along an obstacle."""
        for joint in range(len(JOINTS)):
            trial = goal.copy()
            trial[joint] = wanted[joint]
            if self.obstacle(trial, start=goal) is None:
                goal = trial
        return goal


def _by_joint(values: ArrayLike, names: Sequence[str]) -> Iterable[tuple[int, float]]:
    angles = np.asarray(values, dtype=float)
    if angles.shape != (len(names) or len(JOINTS),):
        expected = f"{len(names)} names" if names else f"the six joints {', '.join(JOINTS)}"
        raise Refusal(f"It has {angles.size} values for {expected}.")
    if not names:
        return enumerate(angles.tolist())
    return zip(joint_indices(names), angles.tolist(), strict=True)


def joint_indices(names: Sequence[str]) -> list[int]:
    """Where the names stand in ``JOINTS``, or a Refusal."""
    if unknown := [name for name in names if name not in JOINTS]:
        raise Refusal(f"It names the unknown joint {unknown[0]!r}. The joints are {', '.join(JOINTS)}.")
    if len(set(names)) < len(names):
        raise Refusal("It names a joint twice.")
    return [JOINTS.index(name) for name in names]


def _out_of_range(joint: str, angle: float, low: float, high: float) -> str:
    if not math.isfinite(angle):
        return f"The goal for {joint} is {'NaN' if math.isnan(angle) else 'infinite'}."
    limits = f"{low:.2f} to {high:.2f} rad"
    if math.pi + OVERSHOOT_RAD < abs(angle) <= 360:
        return f"The goal {angle:g} for {joint} looks like degrees. Send radians, {limits}."
    return f"The goal {angle:g} for {joint} is more than {OVERSHOOT_RAD} rad outside its limits, {limits}."
