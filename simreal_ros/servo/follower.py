"""The real arm as a Backend."""

import logging
import math
import time
from collections.abc import Callable

from simreal_ros.arm.backend import AlarmKind, ArmState
from simreal_ros.arm.envelope import RAMP_SPEED, Refusal
from simreal_ros.arm.joints import JOINTS, TICK_RAD, TICKS_PER_TURN, JointVector
from simreal_ros.arm.protection import SAG_RAD
from simreal_ros.arm.settings import ServoSettings
from simreal_ros.errors import ArmLostError, BusError, InputError, OvercurrentError
from simreal_ros.servo import checks, configuration, feedback
from simreal_ros.servo.connection import Connection
from simreal_ros.servo.inventory import Servo, read_servo
from simreal_ros.servo.registers import SPEED_IN_TICKS_BIT, Register

logger = logging.getLogger(__name__)

AUDIT_SECONDS = 0.1
"""The interval between checks of the torque registers, and the oldest read that a goal may follow."""
CREEP_FROM_TICKS = 5
CREEP_SPEED = 100
"""Ticks a second, or 9° a second."""
CATCH_UP_SPEED = round(RAMP_SPEED / TICK_RAD)

_TORQUE, _OVERCURRENT = Register.TORQUE_ENABLE.address, AlarmKind.CURRENT.bit


class ServoFollower(Connection):
    """Connecting never moves the arm and never changes its torque."""

    _torque: list[bool]
    _configured: bool
    _audited_at = _read_at = -math.inf
    _creep_until: float | None = None

    @property
    def settings(self) -> ServoSettings:
        """The settings that apply once the arm is enabled: LeRobot's, as far as the servos took them."""
        found = configuration.settings_of(self.servos)
        if self._configured:
            return found
        return configuration.LEROBOT.model_copy(update={"supply_voltage": found.supply_voltage})

    @property
    def torque_on(self) -> bool:
        return any(self._torque)

    def write(self, goal_rad: JointVector) -> None:
        """Raises BusError unless the servos have just answered, since nothing acknowledges a goal."""
        with self._lock:
            now = time.monotonic()
            if self._lost or now - self._read_at > AUDIT_SECONDS:
                self._guarded(self._refresh)
            if True not in self._torque:
                raise BusError("Torque is off, and a goal would switch it on. Enable the arm first.")
            pairs = self._ids_and_ticks(goal_rad)
            if self._creep_until is not None and now > self._creep_until:
                self._guarded(self._catch_up, pairs[1::2])
            self._guarded(self._bus.write_goals, pairs)
            self._torque = [True] * len(JOINTS)

    def set_torque(self, on: bool) -> None:
        """Switching on raises Refusal where a joint lies so far outside its range that it would swing."""
        with self._lock:
            self._guarded(self._switch_on if on else self._switch_off)

    def _guarded(self, action: Callable[..., object], *arguments: object) -> None:
        """Run a bus action unless the arm is lost. It never reconnects, so no stale goal is sent."""
        if self._lost:
            raise ArmLostError(self._lost)
        try:
            action(*arguments)
        except ArmLostError as error:
            self._lose(str(error))
            raise

    def _refresh(self) -> None:
        """Read with retries, since the goal that follows may be the one that freezes the arm."""
        for attempts_left in (2, 1, 0):
            try:
                self.read()
                return
            except BusError:
                if self._lost or not attempts_left:
                    raise

    def _ids_and_ticks(self, goal_rad: JointVector) -> list[int]:
        pairs: list[int] = []
        try:
            for id_, angle, (zero, step, trim) in zip(
                self._ids, goal_rad.tolist(), self._feedback.scales, strict=True
            ):
                tick = round((angle - trim) / step + zero)
                pairs += (id_, 0 if tick < 0 else tick if tick < TICKS_PER_TURN else TICKS_PER_TURN - 1)
        except (ValueError, OverflowError):
            raise InputError(f"A goal must be six finite angles, not {goal_rad}.") from None
        for joint in self._feedback.wrapped:
            # To any goal in its range, the servo would now go the long way round.
            pairs[2 * joint + 1] = self._feedback.ticks[joint] % TICKS_PER_TURN
        return pairs

    def _configure(self) -> None:
        self._torque = [servo.holding for servo in self.servos.values()]
        self._audited_at = self._read_at = -math.inf
        self._configured = False
        if not self.torque_on:
            self._apply_settings()
        elif differences := configuration.settings_of(self.servos).differences(configuration.LEROBOT):
            logger.warning(
                "The arm is holding under other settings than LeRobot's (%s). New gains shift an arm a "
                "little, so they wait until it is enabled.",
                "; ".join(differences),
            )

    def _apply_settings(self) -> None:
        for name, servo in self.servos.items():
            self.servos[name] = configuration.store(
                self._bus, servo, configuration.follower_values(name, servo)
            )
        self._configured = True

    def _sample(self, now: float) -> ArmState:
        audit = self._failures or now - self._audited_at > AUDIT_SECONDS
        address = _TORQUE if audit else feedback.START
        self._read_at = -math.inf
        replies = self._bus.sync_read(self._ids, address, feedback.END - address)
        state = self._feedback.decode(replies, address, now)
        # With this alarm a servo may have cut its own torque, which the next goal would switch on again.
        if audit or self._feedback.errors & _OVERCURRENT:
            self._audit(replies if audit else self._bus.sync_read(self._ids, _TORQUE, 2))
            self._audited_at = now
        self._read_at = now
        return state

    def _audit(self, replies: bytes) -> None:
        """Catch a servo that restarted between two reads: it is limp, and has lost its settings."""
        size = len(replies) // len(JOINTS)
        torque, accelerations = [value == 1 for value in replies[5::size]], replies[6::size]
        dropped = [
            name
            for joint, (name, servo) in enumerate(self.servos.items())
            if (self._torque[joint] and not torque[joint])
            or (servo[Register.ACCELERATION] and not accelerations[joint])
        ]
        self._torque = torque
        if dropped and self._feedback.errors & _OVERCURRENT:
            raise OvercurrentError(
                f"{checks.listed(dropped)} drew too much current and cut its torque. Free the joint."
            )
        if dropped:
            raise ArmLostError(
                f"{checks.listed(dropped)} went limp or restarted, as after a dip in the power. "
                "Check the power supply and its plug."
            )

    def _switch_on(self) -> None:
        self.servos = {name: read_servo(self._bus, servo.id) for name, servo in self.servos.items()}
        limp = {name: servo for name, servo in self.servos.items() if not servo.holding}
        for name, servo in limp.items():
            self._refuse_a_swing(name, servo[Register.POSITION])
        self._apply_settings()
        self._creep_into_range(list(limp))
        # A servo that is holding keeps its goal: with its position as the goal it would sag, or let go.
        for name, servo in limp.items():
            seed = _clamped(servo, self._bus.read(servo.id, Register.POSITION))
            self._torque[JOINTS.index(name)] = True
            self._bus.write(servo.id, Register.GOAL_POSITION, seed)
            self._bus.write(servo.id, Register.TORQUE_ENABLE, 1)
        self._audited_at = -math.inf

    def _refuse_a_swing(self, name: str, tick: int) -> None:
        joint = JOINTS.index(name)
        if joint in self._feedback.wrapped or not 0 <= tick < TICKS_PER_TURN:
            raise Refusal(
                f"{name} has wrapped past its encoder's seam, and would turn the long way round. Turn it "
                "back by hand, and switch the power off and on. If its travel crosses the seam, calibrate "
                "again."
            )
        calibrated = self.calibration.joints[joint]
        for span in ((calibrated.range_min, calibrated.range_max), checks.stored_range(self.servos[name])):
            if finding := checks.check_pose(name, tick, *span):
                raise Refusal(str(finding))

    def _creep_into_range(self, limp: list[str]) -> None:
        """A servo clamps goals to its limits, so one that rests beyond them must move. Slow it down."""
        speeds = dict.fromkeys(JOINTS, 0)
        self._creep_until = None
        for name in limp:
            servo = self.servos[name]
            outside = abs(servo[Register.POSITION] - _clamped(servo, servo[Register.POSITION]))
            if outside > CREEP_FROM_TICKS:
                speeds[name] = CREEP_SPEED
                self._creep_until = max(
                    self._creep_until or 0.0, time.monotonic() + outside / CREEP_SPEED + 0.2
                )
                logger.warning("%s rests %d ticks beyond its range, and creeps back into it.", name, outside)
        self._limit_speeds(speeds)

    def _catch_up(self, goals: list[int]) -> None:
        """Limit a creeping joint's speed until it nears its goal, so that it does not snap there."""
        speeds = {}
        for (name, servo), goal, tick in zip(self.servos.items(), goals, self._feedback.ticks, strict=True):
            behind = abs(_clamped(servo, goal) - tick) * TICK_RAD > SAG_RAD
            speeds[name] = CATCH_UP_SPEED if behind and servo[Register.GOAL_VELOCITY] else 0
        self._limit_speeds(speeds)
        if not any(speeds.values()):
            self._creep_until = None

    def _limit_speeds(self, speeds: dict[str, int]) -> None:
        """In ticks a second, with 0 for no limit."""
        for name, speed in speeds.items():
            servo = self.servos[name]
            counts = speed if servo[Register.PHASE] & SPEED_IN_TICKS_BIT else speed // 50
            self.servos[name] = configuration.store(self._bus, servo, {Register.GOAL_VELOCITY: counts})

    def _switch_off(self) -> None:
        holding = configuration.release(self._bus, self._ids)
        self._torque = [servo_id in holding for servo_id in self._ids]
        if holding:
            raise BusError(f"Servo {checks.listed(holding)} on {self.port} may still be holding. Try again.")


def _clamped(servo: Servo, tick: int) -> int:
    low, high = checks.stored_range(servo)
    return min(max(tick, low), high)
