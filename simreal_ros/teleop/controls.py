"""The input devices of teleoperation, a leader arm and the keyboard. Each runs as a policy."""

import math
from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from simreal_ros.arm.calibration import Calibration
from simreal_ros.arm.joints import GRIPPER, GRIPPER_CLOSED_RAD, JOINTS, WRIST_ROLL, JointVector, constant
from simreal_ros.arm.kinematics import gripper_pose, solve_ik
from simreal_ros.arm.motion import SlowMove, smoothstep
from simreal_ros.policies.protocol import Observation, Policy, PolicySpec

NEAR_RAD = 0.1
"""A leader within this angle of the follower's goal is followed without a ramp."""
OVERSHOOT_RAD = 0.2
"""How far past the follower's limits a leader's goal may lie. The envelope accepts this much."""

STEP_RAD = math.radians(2)
STEP_M = 0.005
FINE_SCALE = 0.25
KEY_SPEED = constant([1.2, 1.2, 1.2, 1.2, 1.5, 2.5])
"""The fastest that keys move each joint, in rad/s."""
MAX_LEAD_RAD = 0.35
"""How far a target may lead the arm, so that a key held against an obstacle stores up no motion."""

_SHIFTS = {
    "up": (1, 0, 0),
    "down": (-1, 0, 0),
    "left": (0, 1, 0),
    "right": (0, -1, 0),
    "i": (0, 0, 1),
    "k": (0, 0, -1),
}
_WRIST_FLEX = JOINTS.index("wrist_flex")
_TURNS = {
    ",": (_WRIST_FLEX, -1),
    ".": (_WRIST_FLEX, 1),
    "j": (WRIST_ROLL, -1),
    "l": (WRIST_ROLL, 1),
    "o": (GRIPPER, 2),
    "p": (GRIPPER, -2),
}


class Controls(Policy):
    """A policy that a person drives. ``reset`` keeps the goal, so the arm holds still between episodes."""

    never_blocks = True
    help = ""
    ready = True
    """Whether the person is in control of the arm, so that an episode may start."""
    lost = False

    @abstractmethod
    def status(self) -> str: ...

    def press(self, key: str) -> None:
        """Take a key that is no command of the session."""

    @abstractmethod
    def forget_goal(self) -> None:
        """Forget the goal, because something else has moved or stopped the arm."""


class LeaderControls(Controls):
    """Follows a leader arm, ramping to it at the start and after a dropout. Holds during a dropout."""

    def __init__(
        self,
        read: Callable[[], JointVector | None],
        follower: Calibration,
        leader: Calibration | None,
        *,
        rate: float,
    ) -> None:
        self.spec = PolicySpec(rate=rate, repeatable=False)
        self._read = read
        self._lower, self._upper = follower.limits[0] - OVERSHOOT_RAD, follower.limits[1] + OVERSHOOT_RAD
        # As in LeRobot, the trigger's whole travel opens the jaw all the way.
        self._grip_scale = _gripper_travel(follower) / _gripper_travel(leader or follower)
        self._seen = False
        self.forget_goal()

    def forget_goal(self) -> None:
        self._goal: JointVector | None = None
        self.reset(0)

    def reset(self, seed: int) -> None:
        """Plan the ramp again, since the leader has moved since the last tick."""
        self._ramp: tuple[JointVector, float, float] | None = None
        self.ready = False

    def act(self, observation: Observation) -> JointVector:
        if self._goal is None:
            self._goal = observation.position
        leader = self._read()
        if leader is None or not np.isfinite(leader).all():
            self.lost = self._seen
            self.reset(0)
            return self._goal
        self._seen, self.lost = True, False
        wanted = leader.copy()
        wanted[GRIPPER] = GRIPPER_CLOSED_RAD + (leader[GRIPPER] - GRIPPER_CLOSED_RAD) * self._grip_scale
        wanted = np.clip(wanted, self._lower, self._upper)
        self._goal = wanted if self.ready else self._ramp_to(self._goal, wanted, observation.time)
        return self._goal

    def _ramp_to(self, goal: JointVector, wanted: JointVector, now: float) -> JointVector:
        """Blend from the arm's goal to the leader's pose, in a fixed time even if the leader keeps moving."""
        if self._ramp is None:
            near = np.abs(wanted - goal).max() < NEAR_RAD
            self._ramp = (goal, now, 0.0 if near else SlowMove([goal, wanted]).duration)
        start, began, duration = self._ramp
        share = min((now - began) / duration, 1.0) if duration else 1.0
        self.ready = share == 1.0
        return start + (wanted - start) * smoothstep(share)

    def status(self) -> str:
        if self.ready:
            return "following the leader"
        if self._ramp is not None:
            return "ramping to the leader"
        return "LEADER LOST: holding" if self.lost else "waiting for the leader"


def _gripper_travel(calibration: Calibration) -> float:
    return float(calibration.range_max[GRIPPER] - calibration.range_min[GRIPPER])


class KeyboardControls(Controls):
    """Each press moves a target by one step, and the goal follows it smoothly. A held key repeats."""

    help = (
        "  arrows  forward, back, left, right   i k  up, down      o p  open, close\n"
        "  1 to 6  choose a joint   + -  turn it   , .  tilt   j l  roll   tab  fine steps"
    )

    def __init__(self, calibration: Calibration, *, rate: float) -> None:
        self.spec = PolicySpec(rate=rate, repeatable=False)
        self._limits = calibration.limits
        self._joint, self._scale = 0, 1.0
        self._pending: list[str] = []
        self._goal: JointVector | None = None
        self._target = self._position = np.zeros(len(JOINTS))
        solve_ik((0.2, 0, 0.1), seed=self._target, limits=self._limits)  # compiled now, not on the first key

    def forget_goal(self) -> None:
        self._goal = None
        self._pending.clear()

    def reset(self, seed: int) -> None:
        """Keep the target from one episode to the next."""

    def press(self, key: str) -> None:
        self._pending.append(key)

    def act(self, observation: Observation) -> JointVector:
        self._position = observation.position
        if self._goal is None:
            self._goal = self._target = np.clip(observation.position, *self._limits)
        for key in self._pending:
            target = np.clip(self._moved(key), *self._limits)
            lead, before = (np.abs(pose - self._position) for pose in (target, self._target))
            if np.all(lead <= np.maximum(before, MAX_LEAD_RAD)):
                self._target = target
        self._pending.clear()
        error = self._target - self._goal
        self._goal = self._goal + error / max(1.0, np.max(np.abs(error) * self.spec.rate / KEY_SPEED))
        return self._goal

    def _moved(self, key: str) -> JointVector:
        target = self._target.copy()
        turns = {**_TURNS, "+": (self._joint, 1), "=": (self._joint, 1), "-": (self._joint, -1)}
        if key in turns:
            joint, steps = turns[key]
            target[joint] += steps * STEP_RAD * self._scale
        elif key in _SHIFTS:
            return self._shifted(np.array(_SHIFTS[key]) * STEP_M * self._scale)
        elif key in tuple("123456"):
            self._joint = int(key) - 1
        elif key == "tab":
            self._scale = 1.0 if self._scale == FINE_SCALE else FINE_SCALE
        return target

    def _shifted(self, shift: np.ndarray) -> JointVector:
        """The target that moves the gripper by ``shift`` metres in the base frame, and keeps its pitch."""
        position, rotation = gripper_pose(self._target)
        turned = solve_ik(position + shift, seed=self._target, limits=self._limits)
        panned = np.array([turned[0], *self._target[1:]])
        approach = gripper_pose(panned)[1][:, 0] if shift[:2].any() else rotation[:, 0]
        return solve_ik(position + shift, seed=self._target, limits=self._limits, approach=approach)

    def status(self) -> str:
        x, y, z = gripper_pose(self._position)[0] * 1000
        angle = math.degrees(self._position[self._joint])
        status = f"{x:.0f} {y:.0f} {z:.0f} mm, {JOINTS[self._joint]} {angle:.0f}°"
        return f"{status}, fine" if self._scale == FINE_SCALE else status
