"""The arm's safety state machine, which the backend node and panels both put in front of a Backend."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.arm.backend import Alarm, AlarmKind, ArmState, Backend
from simreal_ros.arm.calibration import DEFAULT_CALIBRATION, Calibration
from simreal_ros.arm.envelope import MAX_CYCLE_S, Envelope, Hindrance, Refusal
from simreal_ros.arm.fault import Cause, Fault
from simreal_ros.arm.geometry import Geometry
from simreal_ros.arm.joints import GRIPPER, JOINTS, JointVector
from simreal_ros.arm.mode import Mode
from simreal_ros.arm.motion import SlowMove, route
from simreal_ros.arm.profile import ArmProfile
from simreal_ros.arm.protection import DUTY_PER_RAD, SAG_RAD, WARM_C, HealthWatch, StallGuard
from simreal_ros.errors import ArmLostError, BusError, OvercurrentError

STILL_SPEED = 0.15
"""Radians a second: two counts of the servo's own speed reading."""
STEADY_S = 0.2
JAMMED_S = 15.0
"""Even backed off, a stalled joint would overheat in a few minutes."""
ARRIVED_RAD = 0.2
SETTLE_S = (0.25, 2.0)
"""The shortest and longest wait for the arm after a slow move."""
RELEASE_RAD = 0.12
"""How near its rest pose the arm must be before it goes limp."""
_GRIP_OVERLOAD = Alarm("gripper", AlarmKind.OVERLOAD)


class Controller:
    """Call ``sense`` then ``act`` once a cycle. The other methods may raise Refusal."""

    def __init__(
        self,
        backend: Backend,
        calibration: Calibration = DEFAULT_CALIBRATION,
        profile: ArmProfile | None = None,
        geometry: Geometry | None = None,
    ) -> None:
        self._backend = backend
        self._profile = profile or ArmProfile()
        self.envelope = Envelope.of(calibration, self._profile, geometry)
        self._guard = StallGuard(backend.settings)
        self._health = HealthWatch(backend.settings)
        self.mode = Mode.OFF
        self.reason = "The arm is not enabled. It ignores goals until follower/enable is called."
        """Why the arm is in this mode."""
        self.fault: Fault | None = None
        """What last stopped the arm. Until ``enable`` clears it, no request starts a motion."""
        self._faults = 0
        self.state: ArmState | None = None
        """The last sample; None when that cycle failed."""
        self.interventions: Counter[str] = Counter()
        """How often each of ``refused``, ``floor``, ``collision`` and ``stall`` began."""
        self.dropped_cycles = 0
        self._last_state: ArmState | None = None
        self.mode_changes = 0
        self._target = self.goal = self.applied = np.zeros(len(JOINTS))
        """What was commanded, how far the envelope has let it come, and that with stalls backed off."""
        self._commanded = False
        self._steady_s = self._stalled_s = 0.0
        self.hindrance: Hindrance | None = None
        self._move: SlowMove | None = None
        self._move_s = 0.0

    @property
    def stalled(self) -> list[str]:
        return self._guard.stalled

    @property
    def warnings(self) -> dict[str, str]:
        found = dict(self._health.warnings)
        if self.hindrance is Hindrance.STALL:
            stalled = ", ".join(self._guard.stalled)
            found["stall"] = f"{stalled} stalled and is backed off. Is something in the way?"
        elif self.hindrance:
            obstacle = "the floor" if self.hindrance is Hindrance.FLOOR else "a collision with itself"
            found[self.hindrance.value] = f"The arm is held short of {obstacle}."
        return found

    def cycle(self, dt: float) -> JointVector | None:
        self.sense()
        return self.act(dt)

    def sense(self) -> ArmState | None:
        """A fresh sample, or None."""
        try:
            self.state = self._last_state = self._backend.read()
        except BusError as error:
            self._fail(error)
            return None
        if self.mode is Mode.LOST:
            self._enter(Mode.OFF, "The arm is connected again, and waits for enable.")
        return self.state

    def act(self, dt: float) -> JointVector | None:
        """Write this cycle's goal and return it. Without a fresh sample, or torque, nothing is written."""
        state = self.state
        if state is None:
            return None
        self._health.update(state, dt)
        if self.mode is Mode.OFF:
            return None
        try:
            self._protect(state)
            if self._move is not None:
                self._follow_move(self._move, state, min(dt, MAX_CYCLE_S))
                return None if self.mode is Mode.OFF else self._write(state, dt, None)
            obstacle = None
            if self._commanded:
                self.goal, obstacle = self.envelope.step(self.goal, self._target, dt)
            return self._write(state, dt, obstacle)
        except BusError as error:
            self._fail(error)
            return None

    def command(self, values: ArrayLike, *, names: Sequence[str] = (), age: float = 0.0) -> None:
        """Set the target. When commands cease, the arm holds the last one."""
        if self.mode is not Mode.ACTIVE:
            raise Refusal(self.reason)
        try:
            self._target = self.envelope.admit(values, previous=self._target, names=names, age=age)
        except Refusal:
            self.interventions["refused"] += 1
            raise
        self._commanded = True

    def hold(self, joints: Sequence[int]) -> None:
        """Keep these joints where they are, as ``stop`` does, but go on following commands."""
        if self.mode is Mode.ACTIVE and self._last_state is not None:
            held, frozen = np.isin(range(len(JOINTS)), joints), self._frozen(self._last_state)
            self.goal, self._target = np.where(held, frozen, self.goal), np.where(held, frozen, self._target)

    def enable(self) -> None:
        """Hold the present position, and ramp to the first command."""
        if self.mode in (Mode.ACTIVE, Mode.HOMING):
            return
        if self._health.hot:
            if self._holds_after_fault:
                # It cannot cool while it holds, and may not move to rest until it is enabled.
                self._take_hold()
                self._activate()
                self._rest_from_heat()
            moving = "The arm is moving to rest. " if self.mode is Mode.RESTING else ""
            raise Refusal(f"The servos are hot. {moving}Let them cool below {WARM_C:.0f} °C.")
        self._take_hold()
        self._activate()

    def disable(self) -> None:
        """Go limp at once, wherever the arm is."""
        self._latch(Cause.STOP, "Torque is off.")
        try:
            self._backend.set_torque(False)
        except BusError as error:
            # Most joints may be limp and falling. One more goal would snatch them back.
            self._enter(Mode.OFF, str(error))
            self._fail(error)
            raise
        self._enter(Mode.OFF, "Torque is off.")

    def stop(self, reason: str = "The arm was stopped.", cause: Cause = Cause.STOP) -> None:
        """Freeze at the measured position, keeping any grip, until ``enable``."""
        if self.mode in (Mode.OFF, Mode.LOST, Mode.STOPPED):
            if self.fault is None:  # so that a request to rest, already on its way, is refused
                self._latch(cause, reason)
            return
        self._enter(Mode.STOPPED, f"{reason} It holds until it is enabled again.")
        self._latch(cause, self.reason)
        state = self._sense_with_retries(3) or self._last_state
        if state is not None and self.mode is Mode.STOPPED:
            self.goal = self.applied = self._frozen(state)
            try:
                self._backend.write(self.goal)
            except BusError as error:
                self._fail(error)

    def home(self) -> None:
        """Start a slow move home. The mode is ACTIVE again on arrival."""
        if self.mode not in (Mode.ACTIVE, Mode.HOMING):
            raise Refusal(self.reason)
        home = np.clip(self._profile.home_rad, self.envelope.lower, self.envelope.upper)
        self._start_move(Mode.HOMING, "The arm is moving home.", self._route(home, home))

    def move_to(self, values: ArrayLike) -> None:
        """Start a slow move to a pose that the envelope admits. The mode is ACTIVE again on arrival."""
        if self.mode not in (Mode.ACTIVE, Mode.HOMING):
            raise Refusal(self.reason)
        try:
            pose = self.envelope.admit_pose(values)
        except Refusal as refusal:
            raise Refusal(f"The arm will not move to that pose. {refusal}") from None
        poses = self._route(pose, self._profile.home_rad)
        self._start_move(Mode.HOMING, "The arm is moving to a pose.", poses)

    def rest(self, reason: str = "") -> None:
        """Start a slow move to the rest pose. Torque goes off, and the mode OFF, only on arrival."""
        if self.mode in (Mode.STOPPED, Mode.LOST):
            raise Refusal(self.reason)
        if self._holds_after_fault:
            raise Refusal(f"{self.fault} The arm holds until it is enabled again.")
        if self.mode is Mode.RESTING or (self.mode is Mode.OFF and not self._backend.torque_on):
            return
        if (rest := self._profile.rest_rad) is None:
            raise Refusal(
                "No rest pose is known for this arm, so it goes on holding. Hold it in your hand before "
                "torque goes off. `simreal calibrate` records a rest pose."
            )
        self._take_hold()
        poses = self._route(rest, self._profile.home_rad)
        self._start_move(Mode.RESTING, f"{reason} The arm is moving to rest.".strip(), poses)

    @property
    def _holds_after_fault(self) -> bool:
        holding = self.mode is Mode.STOPPED or (self.mode is Mode.OFF and self._backend.torque_on)
        return holding and self.fault is not None

    def _latch(self, cause: Cause, reason: str) -> None:
        self._faults += 1
        self.fault = Fault(cause, reason, self._faults)

    def _enter(self, mode: Mode, reason: str) -> None:
        self.mode, self.reason = mode, reason
        self.mode_changes += 1
        self._move = self.hindrance = None
        self._commanded, self._stalled_s = False, 0.0

    def _activate(self) -> None:
        self._enter(Mode.ACTIVE, "The arm follows commands.")
        self.fault, self._target = None, self.goal
        self.envelope.ramp()

    def _fail(self, error: BusError) -> None:
        self.state = None
        self.dropped_cycles += 1
        if isinstance(error, ArmLostError):
            if self.mode is not Mode.LOST:
                self._latch(Cause.OVERLOAD if isinstance(error, OvercurrentError) else Cause.LOST, str(error))
            self._enter(Mode.LOST, str(error))

    def _sense_with_retries(self, tries: int) -> ArmState | None:
        for _ in range(tries):
            if (state := self.sense()) is not None or self.mode is Mode.LOST:
                return state
        return None

    def _take_hold(self) -> None:
        """Switch torque on at a fresh sample. An enabled arm keeps its goal, or it would sag."""
        if self.mode not in (Mode.OFF, Mode.LOST):
            return
        state = self._sense_with_retries(20)
        if state is None:
            raise Refusal(self.reason if self.mode is Mode.LOST else "The arm does not answer. Try again.")
        settings, found_holding = self._backend.settings, self._backend.torque_on
        self._backend.set_torque(True)
        self._guard = StallGuard(settings)
        self.goal = self.applied = state.position.copy()
        if found_holding:
            # Another program's goal shows in the load: keep the error that carries the arm and its grip.
            self.goal += np.clip(state.load / (DUTY_PER_RAD * settings.p_gain), -SAG_RAD, SAG_RAD)

    def _frozen(self, state: ArmState) -> JointVector:
        """The goal that keeps the arm where it is.

        A servo makes torque only from error. So a still gripper keeps a safe squeeze, and an arm that was
        already still keeps the error that carries its weight, unless it is pushing on something.
        """
        still = np.abs(state.velocity) < STILL_SPEED
        lead = np.where(still & (self._steady_s >= STEADY_S), SAG_RAD, 0.0)
        lead[[JOINTS.index(joint) for joint in self._guard.stalled]] = 0.0
        lead[GRIPPER] = self._guard.safe_lead_rad[GRIPPER] if still[GRIPPER] else 0.0
        return np.clip(self.applied, state.position - lead, state.position + lead)

    def _write(self, state: ArmState, dt: float, obstacle: Hindrance | None) -> JointVector:
        applied = self._guard.limit(self.goal, state, dt)
        hindrance = obstacle or (Hindrance.STALL if self._guard.stalled else None)
        if hindrance and hindrance != self.hindrance:
            self.interventions[hindrance.value] += 1
        self.hindrance = hindrance
        self._stalled_s = self._stalled_s + dt if hindrance and self._guard.stalled else 0.0
        steady = applied.tolist()[:GRIPPER] == self.applied.tolist()[:GRIPPER]
        self._steady_s = self._steady_s + dt if steady else 0.0
        self._backend.write(applied)
        self.applied = applied
        return applied

    def _protect(self, state: ArmState) -> None:
        if self.mode is Mode.STOPPED:
            return
        for alarm in state.alarms:
            # Heat is handled below, a voltage alarm clears itself, and an overloaded grip is backed off.
            if alarm.kind not in (AlarmKind.TEMPERATURE, AlarmKind.VOLTAGE) and alarm != _GRIP_OVERLOAD:
                strained = alarm.kind in (AlarmKind.OVERLOAD, AlarmKind.CURRENT)
                self.stop(f"A servo raised an alarm, {alarm}.", Cause.OVERLOAD if strained else Cause.ALARM)
                return
        if self._stalled_s > JAMMED_S:
            stalled = ", ".join(self._guard.stalled)
            self.stop(f"{stalled} has been stalled for {JAMMED_S:g} s. Free it.", Cause.OVERLOAD)
        elif self._health.hot and self.mode is not Mode.RESTING:
            self._rest_from_heat()

    def _rest_from_heat(self) -> None:
        try:
            self.rest("The servos are hot.")
        except Refusal:
            self.stop(
                "The servos are hot, and no rest pose is known. Hold the arm, then release it.", Cause.HEAT
            )
        else:
            self._latch(Cause.HEAT, self.reason)

    def _route(self, end: JointVector, via: JointVector) -> list[JointVector]:
        return route(self.applied, end, via=via, geometry=self.envelope.geometry)

    def _start_move(self, mode: Mode, reason: str, poses: list[JointVector]) -> None:
        self._enter(mode, reason)
        self._move, self._move_s = SlowMove(poses), 0.0

    def _follow_move(self, move: SlowMove, state: ArmState, dt: float) -> None:
        self._move_s += dt
        self.goal = move.at(self._move_s)
        if stalled := self._guard.stalled:
            self.stop(
                f"{', '.join(stalled)} stalled during a slow move. Is something in the way?", Cause.BLOCKED
            )
            return
        waited = self._move_s - move.duration
        if waited < SETTLE_S[0]:
            return
        error = np.abs(state.position - move.end)[:GRIPPER]
        there = error.max() <= (RELEASE_RAD if self.mode is Mode.RESTING else ARRIVED_RAD)
        if waited < SETTLE_S[1] and not (there and np.all(np.abs(state.velocity) < STILL_SPEED)):
            return
        if not there:
            joint, short = JOINTS[int(error.argmax())], np.degrees(error.max())
            self.stop(
                f"{joint} ended {short:.0f}° short of its pose. Is something in the way?", Cause.BLOCKED
            )
        elif self.mode is Mode.HOMING:
            self._activate()
        else:
            self._backend.set_torque(False)
            hot = "The servos are hot. " if self._health.hot else ""
            self._enter(Mode.OFF, f"{hot}The arm is at rest, and torque is off.")
