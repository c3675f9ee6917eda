"""Servo protection: backing off stalls and grips, and watching temperature and supply voltage."""

import math
from dataclasses import dataclass

import numpy as np

from simreal_ros.arm.backend import Alarm, AlarmKind, ArmState
from simreal_ros.arm.joints import GRIPPER, JOINTS, TICK_RAD, JointVector
from simreal_ros.arm.settings import ServoSettings

# A servo drops to a fifth of its torque once its duty has been over its overload threshold for 2 s.
ARM_OVERLOAD = 0.8
BACK_OFF_AT, BACK_OFF_TO = 0.9, 0.8
"""Shares of that threshold."""
STALLED_S, STRAINED_S = 0.3, 1.2
"""How long a high load is allowed on a still joint, and on a moving one."""
STALLED_RAD = 0.02
EASE_S = 0.2
"""The time constant of backing off. Any quicker, and the servo's D term opens the jaws for a moment."""
DUTY_PER_RAD = 0.166
"""For each unit of P gain, as measured by Rhoban's BAM project."""
SAG_RAD = 0.15
"""The most that gravity holds a joint off its goal, at LeRobot's gains on 5 V."""

WARM_C, HOT_C = 55.0, 65.0
"""The servo itself cuts its drive at 70 °C, which would drop the arm."""
HOT_FOR_S = 1.0
"""Longer than one misread temperature."""
LOW_VOLTS = 4.5
SUPPLY_DROP = 0.2
"""As a share of the voltage at the start."""


@dataclass(slots=True)
class _Strain:
    """A period of high load on one joint."""

    start_rad: float
    seconds: float = 0.0


@dataclass(slots=True)
class _Bound:
    """How far a stalled joint's goal may go, in the direction that it pushes."""

    direction: float
    lead_rad: float
    goal_rad: float
    slack_rad: float
    """What is still allowed beyond that, while the joint is eased back."""


class StallGuard:
    """Backs each stalled joint off to a load that it can sustain. This also limits the grip force."""

    def __init__(self, settings: ServoSettings) -> None:
        self._overload = [ARM_OVERLOAD] * GRIPPER + [settings.gripper_overload_torque / 100]
        self._strains: dict[int, _Strain] = {}
        self._bounds: dict[int, _Bound] = {}
        self.safe_lead_rad = [
            BACK_OFF_TO * duty / (DUTY_PER_RAD * settings.p_gain) for duty in self._overload
        ]

    @property
    def stalled(self) -> list[str]:
        """The arm joints that are backed off. A bounded grip is normal, so it is not listed."""
        return [JOINTS[joint] for joint in self._bounds if joint != GRIPPER]

    def limit(self, goal: JointVector, state: ArmState, dt: float) -> JointVector:
        for joint, load in enumerate(state.load.tolist()):
            tripped = bool(state.alarms) and Alarm(JOINTS[joint], AlarmKind.OVERLOAD) in state.alarms
            if tripped or abs(load) > BACK_OFF_AT * self._overload[joint]:
                self._strain(joint, goal[joint], state.position[joint], load, dt)
            elif self._strains:
                self._strains.pop(joint, None)
        if not self._bounds:
            return goal
        limited = goal.copy()
        for joint, bound in list(self._bounds.items()):
            # The bound follows a joint that gets free, but never retreats: under gravity the arm would sink.
            ahead = state.position[joint] + bound.direction * bound.lead_rad
            if bound.direction * (ahead - bound.goal_rad) > 0:
                bound.goal_rad = ahead
            bound.slack_rad = bound.slack_rad * math.exp(-dt / EASE_S) if bound.slack_rad > TICK_RAD else 0.0
            if (beyond := bound.direction * (goal[joint] - bound.goal_rad)) > 0:
                limited[joint] = bound.goal_rad + bound.direction * min(beyond, bound.slack_rad)
            else:
                del self._bounds[joint]
        return limited

    def _strain(self, joint: int, goal: float, position: float, load: float, dt: float) -> None:
        strain = self._strains.setdefault(joint, _Strain(position))
        strain.seconds += dt
        moving = abs(position - strain.start_rad) > STALLED_RAD
        if moving and strain.seconds % STALLED_S < dt:
            strain.start_rad = position
        if strain.seconds < (STRAINED_S if moving else STALLED_S):
            return
        if bound := self._bounds.get(joint):
            if bound.slack_rad > STALLED_RAD:
                return
            goal = bound.goal_rad + bound.direction * bound.slack_rad
        error = goal - position
        share = min(1.0, BACK_OFF_TO * self._overload[joint] / max(abs(load), 1e-3))
        lead = min(abs(error) * share, self.safe_lead_rad[joint])
        direction = math.copysign(1.0, error)
        self._bounds[joint] = _Bound(direction, lead, position + direction * lead, abs(error) - lead)
        del self._strains[joint]


class HealthWatch:
    """Turns temperatures and voltages into warnings, and says when the arm is too hot to go on."""

    def __init__(self, settings: ServoSettings) -> None:
        self._low_volts = max(LOW_VOLTS, (1 - SUPPLY_DROP) * (settings.supply_voltage or 0.0))
        self._hot_s = 0.0
        self.warnings: dict[str, str] = {}
        """Keyed by kind, so that a changed figure is not a new warning."""
        self.hot = False
        """True from ``HOT_C`` until the arm is back under ``WARM_C``."""

    def update(self, state: ArmState, dt: float) -> None:
        self.warnings = {str(alarm): f"Servo alarm, {alarm}." for alarm in state.alarms}
        if state.temperature is not None:
            joint = int(np.argmax(state.temperature))
            degrees = state.temperature[joint]
            self._hot_s = self._hot_s + dt if degrees >= HOT_C else 0.0
            self.hot = self._hot_s >= HOT_FOR_S or (self.hot and degrees >= WARM_C)
            if degrees >= WARM_C:
                self.warnings["heat"] = (
                    f"{JOINTS[joint]} is at {degrees:.0f} °C. The arm rests at {HOT_C:.0f} °C."
                )
        if state.voltage is not None and (volts := state.voltage.min()) < self._low_volts:
            self.warnings["voltage"] = (
                f"The supply voltage has sagged to {volts:.1f} V. Check the power supply."
            )
