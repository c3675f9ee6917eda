"""Follows trajectories by giving the controller one target a cycle, so that its envelope applies to them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from simreal_ros.arm.backend import ArmState
from simreal_ros.arm.controller import Controller
from simreal_ros.arm.envelope import MAX_AGE_S, MAX_CYCLE_S, Hindrance, Refusal
from simreal_ros.arm.goals import Ending, Goal, Outcome, Progress
from simreal_ros.arm.joints import JOINTS, FloatArray
from simreal_ros.arm.mode import Mode
from simreal_ros.arm.trajectory import Knot

MAX_DELAY_S = 60.0
"""A trajectory that starts later than this was stamped by another clock."""


@dataclass(kw_only=True, eq=False)
class Execution:
    """One goal while it is followed."""

    goal: Goal
    on_end: Callable[[Outcome], None]
    start: Knot
    time: float
    spell: tuple[Controller, int]
    """The controller, and its count of mode changes, under which it began."""
    progress: Progress | None = None
    last_goal: FloatArray = field(default_factory=lambda: np.empty(0))
    steady_s: float = 0.0


class TrajectoryFollower:
    """Call ``step`` between the controller's ``sense`` and ``act``. ``controller`` gives the present one.

    Goals for different joints run side by side. The newest goal or command for a joint pre-empts the last.
    """

    def __init__(self, controller: Callable[[], Controller]) -> None:
        self._present_controller = controller
        self._running: list[Execution] = []

    @property
    def controller(self) -> Controller:
        return self._present_controller()

    @property
    def busy(self) -> bool:
        return bool(self._running)

    def start(
        self, goal: Goal, *, age: float = 0.0, on_end: Callable[[Outcome], None] = lambda _: None
    ) -> Execution:
        """Begin a goal that was due to start ``age`` seconds ago. A Refusal leaves the others running."""
        controller, trajectory = self.controller, goal.trajectory
        if controller.mode is not Mode.ACTIVE:
            raise Refusal(controller.reason)
        if age > trajectory.duration + MAX_AGE_S or age < -MAX_DELAY_S:
            when = f"ended {age - trajectory.duration:.2f} s ago" if age > 0 else f"starts in {-age:.0f} s"
            raise Refusal(f"By its stamp it {when}. Stamp it with zero, or check the clocks.")
        for extreme in trajectory.extremes:
            controller.envelope.clamp(extreme, names=trajectory.names)
        self.review()
        # From the last goal, not the measured position: that lags, and sags by what carries the arm.
        start = np.array([controller.applied, self._desired_velocity(), np.zeros(len(JOINTS))])
        self.preempt(trajectory.names, "A newer trajectory took over.")
        execution = Execution(
            goal=goal,
            on_end=on_end,
            start=Knot(age, start[:, trajectory.joints]),
            time=age,
            spell=self._spell,
        )
        self._running.append(execution)
        return execution

    def preempt(self, names: Sequence[str], reason: str) -> None:
        """End the goals that share a joint with ``names``, which if empty are all the joints."""
        for execution in self._sharing(names):
            self._end(execution, Outcome(Ending.PREEMPTED, reason))

    def hold(self, names: Sequence[str], reason: str) -> None:
        """The same, and keep their joints where they are."""
        for execution in self._sharing(names):
            self._fail(execution, Outcome(Ending.PREEMPTED, reason))

    def cancel(self, execution: Execution) -> None:
        if execution in self._running:
            self._fail(execution, Outcome(Ending.CANCELLED, "The goal was cancelled."))

    def review(self) -> None:
        """End the goals from before any change of mode, so that none goes on after a stop."""
        for execution in [each for each in self._running if each.spell != self._spell]:
            controller = self.controller
            reason = "The arm was interrupted." if controller.mode is Mode.ACTIVE else controller.reason
            self._end(execution, Outcome(Ending.HALTED, reason))

    def step(self, dt: float) -> None:
        """Judge each goal by the last sample, and set its target for ``dt`` later."""
        self.review()
        if (state := self.controller.state) is not None:
            for execution in self._running.copy():
                self._step(execution, state, min(dt, MAX_CYCLE_S))

    def _step(self, execution: Execution, state: ArmState, dt: float) -> None:
        trajectory = execution.goal.trajectory
        target, _ = trajectory.at(execution.time + dt, start=execution.start)
        try:
            execution.progress = self._progress(execution, state, dt)
            outcome = execution.goal.judge(execution.progress)
            if outcome is None or outcome.succeeded:
                self.controller.command(target, names=trajectory.names)
        except Refusal as refusal:
            outcome = Outcome(
                Ending.HALTED, f"The trajectory leaves the limits between its points. {refusal}"
            )
        execution.time += dt
        if outcome is not None:
            (self._end if outcome.succeeded else self._fail)(execution, outcome)

    def _progress(self, execution: Execution, state: ArmState, dt: float) -> Progress:
        controller, trajectory = self.controller, execution.goal.trajectory
        desired, desired_velocity = trajectory.at(execution.time, start=execution.start)
        desired = controller.envelope.clamp(desired, names=trajectory.names)
        goal = controller.goal[trajectory.joints]
        execution.steady_s = execution.steady_s + dt if np.array_equal(goal, execution.last_goal) else 0.0
        execution.last_goal = goal
        hindrance = controller.hindrance
        if hindrance is Hindrance.STALL:
            hindered = not set(controller.stalled).isdisjoint(trajectory.names)
        else:
            hindered = not np.array_equal(goal, desired)
        return Progress(
            time=execution.time,
            desired=desired,
            desired_velocity=desired_velocity,
            position=state.position[trajectory.joints],
            velocity=state.velocity[trajectory.joints],
            steady_s=execution.steady_s,
            hindrance=controller.warnings[hindrance.value] if hindrance and hindered else "",
        )

    @property
    def _spell(self) -> tuple[Controller, int]:
        return self.controller, self.controller.mode_changes

    def _desired_velocity(self) -> FloatArray:
        velocity = np.zeros(len(JOINTS))
        for execution in self._running:
            trajectory = execution.goal.trajectory
            _, velocity[trajectory.joints] = trajectory.at(execution.time, start=execution.start)
        return velocity

    def _sharing(self, names: Sequence[str]) -> list[Execution]:
        return [each for each in self._running if set(names or JOINTS) & set(each.goal.trajectory.names)]

    def _fail(self, execution: Execution, outcome: Outcome) -> None:
        self.controller.hold(execution.goal.trajectory.joints)
        self._end(execution, outcome)

    def _end(self, execution: Execution, outcome: Outcome) -> None:
        self._running.remove(execution)
        execution.on_end(outcome)
