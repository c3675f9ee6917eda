"""What a servo does between packets: the goal ramp, the position loop, the H-bridge and the winding.

The motor's constants are Rhoban BAM's for the 12 V STS3215. The D and I scales, the current ceiling (which
gives the measured stall torque) and the thermal figures are our own guesses.
"""

import math
from dataclasses import dataclass

from simreal_ros.arm.joints import TICK_RAD

TORQUE_CONSTANT = 1.444
"""N·m/A at the output shaft, and so V·s/rad."""
RESISTANCE = 2.03
MAX_CURRENT = 2.4
ARMATURE, COULOMB, VISCOUS = 0.0325, 0.196, 0.0305

TOP_SPEED = 3400
"""Ticks a second."""
FULL_PWM = 970
"""Duty is counted in thousandths."""

AMBIENT_C = 28.0
_KELVIN_PER_WATT, _COOLING_SECONDS = 8.0, 480.0

_PWM_PER_TICK = 166 * TICK_RAD
_PWM_PER_TICK_SPEED = 3e-4
_PWM_PER_TICK_SECOND = 0.05
_SPEED_FILTER_SECONDS = 0.01


@dataclass(frozen=True, slots=True)
class Tuning:
    """The registers that the loop reads, in ticks, seconds and thousandths of duty."""

    p: int
    i: int
    d: int
    dead_zone: int
    startup_pwm: int
    max_pwm: int
    acceleration: int
    speed: int


class PositionLoop:
    """Moves a set point toward the goal along a trapezoid, and chases it in whole ticks."""

    def __init__(self) -> None:
        self.speed = 0.0
        """The shaft's speed in ticks a second, filtered from the encoder."""
        self._set_point = self._set_speed = self._integral = 0.0

    def count(self, ticks_moved: int, dt: float) -> None:
        self.speed += (ticks_moved / dt - self.speed) * dt / _SPEED_FILTER_SECONDS

    def idle(self, position: int) -> None:
        self._set_point, self._set_speed, self._integral = position, 0.0, 0.0

    def pwm(self, goal: int, position: int, tuning: Tuning, dt: float) -> int:
        error = round(self._ramp(goal, tuning, dt)) - position
        if abs(error) <= tuning.dead_zone:
            return 0
        if tuning.i:
            self._integral += _PWM_PER_TICK_SECOND * tuning.i * error * dt
            self._integral = min(max(self._integral, -FULL_PWM), FULL_PWM)
        push = _PWM_PER_TICK * tuning.p * error
        push = math.copysign(max(abs(push), tuning.startup_pwm), error)
        braking = _PWM_PER_TICK_SPEED * tuning.d * self.speed
        return min(max(int(push - braking + self._integral), -tuning.max_pwm), tuning.max_pwm)

    def _ramp(self, goal: int, tuning: Tuning, dt: float) -> float:
        way = goal - self._set_point
        if way or self._set_speed:
            wanted = math.copysign(min(tuning.speed, math.sqrt(2 * tuning.acceleration * abs(way))), way)
            change = tuning.acceleration * dt
            self._set_speed += min(max(wanted - self._set_speed, -change), change)
            self._set_point += self._set_speed * dt
            if (goal - self._set_point) * way <= 0 and abs(self._set_speed) <= 4 * change:
                self._set_point, self._set_speed = goal, 0.0
        return self._set_point


class Winding:
    def __init__(self) -> None:
        self.current = 0.0
        self.temperature = AMBIENT_C

    def torque(self, volts: float | None, shaft_speed: float, dt: float) -> float:
        """With ``volts`` None the bridge is open, and the motor neither drives nor brakes."""
        current = 0.0 if volts is None else (volts - TORQUE_CONSTANT * shaft_speed) / RESISTANCE
        self.current = current = min(max(current, -MAX_CURRENT), MAX_CURRENT)
        settles_at = AMBIENT_C + _KELVIN_PER_WATT * RESISTANCE * current * current
        self.temperature += (settles_at - self.temperature) * dt / _COOLING_SECONDS
        return TORQUE_CONSTANT * current
