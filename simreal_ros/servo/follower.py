"""The real arm as a Backend."""

import contextlib
import logging
import math
import time
from collections.abc import Iterator

from simreal_ros.arm.backend import ArmState
from simreal_ros.arm.envelope import Refusal
from simreal_ros.arm.joints import JOINTS, TICKS_PER_TURN, JointVector
from simreal_ros.arm.settings import ServoSettings
from simreal_ros.errors import ArmLostError, BusError, InputError
from simreal_ros.servo import checks, configuration, feedback
from simreal_ros.servo.connection import Connection
from simreal_ros.servo.inventory import Servo, read_servo
from simreal_ros.servo.registers import SPEED_IN_TICKS_BIT, Alarm, Register

logger = logging.getLogger(__name__)

AUDIT_SECONDS = 0.1
"""How often a read takes in the torque registers too, and how old a read may be when a goal is sent."""
CREEP_FROM_TICKS = 5
CREEP_SPEED = 100
"""Ticks a second, or 9° a second."""


class ServoFollower(Connection):
    """Connecting never moves the arm and never changes its torque."""

    _torque: list[bool]
    _audited_at = _read_at = -math.inf
    _creep_until: float | None = None

    @property
    def settings(self) -> ServoSettings:
        """Those that the arm moves under: LeRobot's, at the supply voltage found on connecting."""
        volts = configuration.settings_of(self.servos).supply_voltage
        return configuration.LEROBOT.model_copy(update={"supply_voltage": volts})

    @property
    def torque_on(self) -> bool:
        return any(self._torque)

    def write(self, goal_rad: JointVector) -> None:
        """Raises BusError unless the servos have just answered, since nothing acknowledges a goal."""
        exact = self.calibration.to_ticks(goal_rad - self._trim).tolist()
        if not math.isfinite(sum(exact)):
            raise InputError(f"A goal must be six finite angles, not {goal_rad}.")
        with self._lock, self._watching():
            if not self._lost and time.monotonic() - self._read_at > AUDIT_SECONDS:
                self.read()
            if not self.torque_on:
                raise BusError("Torque is off, and a goal would switch it on. Enable the arm first.")
            goals = [min(max(round(tick), 0), TICKS_PER_TURN - 1) for tick in exact]
            for joint in self._feedback.wrapped:
                # To any goal in its range, the servo would now go the long way round.
                goals[joint] = self._feedback.ticks[joint] % TICKS_PER_TURN
            if self._creep_until is not None and time.monotonic() > self._creep_until:
                self._limit_speeds(dict.fromkeys(JOINTS, 0))
                self._creep_until = None
            self._bus.sync_write(Register.GOAL_POSITION, dict(zip(self._ids, goals, strict=True)))
            if not all(self._torque):
                self._torque = [True] * len(JOINTS)

    def set_torque(self, on: bool) -> None:
        """Switching on raises Refusal where a joint lies so far outside its range that it would swing."""
        with self._lock, self._watching():
            if on:
                self._switch_on()
            else:
                self._switch_off()

    @contextlib.contextmanager
    def _watching(self) -> Iterator[None]:
        """Only ``read`` reconnects, so that no goal from before a loss reaches the arm after it."""
        if self._lost:
            raise ArmLostError(self._lost)
        try:
            yield
        except ArmLostError as error:
            raise self._lose(str(error)) from None

    def _configure(self) -> None:
        self._torque = [servo.holding for servo in self.servos.values()]
        self._audited_at = self._read_at = -math.inf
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

    def _sample(self, now: float) -> ArmState:
        audit = self._failures or now - self._audited_at > AUDIT_SECONDS or self._tripped()
        address = (Register.TORQUE_ENABLE if audit else Register.POSITION).address
        self._read_at = -math.inf
        replies = self._bus.sync_read(self._ids, address, feedback.END - address)
        state = self._feedback.decode(replies, address)
        if audit or self._tripped():
            self._audit(
                replies if audit else self._bus.sync_read(self._ids, Register.TORQUE_ENABLE.address, 2)
            )
            self._audited_at = now
        self._read_at = now
        return state

    def _tripped(self) -> bool:
        """Whether a servo may have cut its own torque, which the next goal would switch on again."""
        return any(self._feedback.errors) and any(error & Alarm.CURRENT for error in self._feedback.errors)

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
        if dropped and self._tripped():
            raise ArmLostError(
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
                speeds[name] = (
                    CREEP_SPEED if servo[Register.PHASE] & SPEED_IN_TICKS_BIT else CREEP_SPEED // 50
                )
                self._creep_until = max(
                    self._creep_until or 0.0, time.monotonic() + outside / CREEP_SPEED + 0.2
                )
                logger.warning("%s rests %d ticks beyond its range, and creeps back into it.", name, outside)
        self._limit_speeds(speeds)

    def _limit_speeds(self, speeds: dict[str, int]) -> None:
        for name, speed in speeds.items():
            self.servos[name] = configuration.store(
                self._bus, self.servos[name], {Register.GOAL_VELOCITY: speed}
            )

    def _switch_off(self) -> None:
        """All at once, and then each in turn, so that one silent servo leaves no other holding."""
        self._torque = [False] * len(JOINTS)
        self._bus.sync_write(Register.TORQUE_ENABLE, dict.fromkeys(self._ids, 0))
        failure = None
        for joint, servo_id in enumerate(self._ids):
            try:
                if self._bus.read(servo_id, Register.TORQUE_ENABLE):
                    self._bus.write(servo_id, Register.TORQUE_ENABLE, 0)
            except BusError as error:
                self._torque[joint], failure = True, error
        if failure:
            raise failure


def _clamped(servo: Servo, tick: int) -> int:
    low, high = checks.stored_range(servo)
    return min(max(tick, low), high)
