"""Moving each joint a little, to see that it goes the right way and arrives."""

import contextlib
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from simreal_ros.arm.controller import Controller, Mode
from simreal_ros.arm.envelope import Refusal
from simreal_ros.arm.joints import JOINTS, JointVector
from simreal_ros.arm.kinematics import clearance
from simreal_ros.arm.motion import SlowMove
from simreal_ros.arm.profile import load_profile
from simreal_ros.errors import SimrealError
from simreal_ros.servo.checks import Finding
from simreal_ros.servo.examination import Examination
from simreal_ros.servo.follower import ServoFollower
from simreal_ros.servo.pacing import PERIOD, paced
from simreal_ros.servo.prompts import Prompter, how_to_release

STEP_RAD = 0.25
LEAST_SHARE = 0.4
"""The fraction of the step that a joint must cover. On 5 V, a loaded joint loses up to half to sag."""

_RUNAWAY_RAD = 0.4
_SETTLE_SECONDS = 0.25
# The elbow and the wrist first, which lift the fingers of a folded arm off the table.
_ORDER = ("elbow_flex", "wrist_flex", "shoulder_lift", "shoulder_pan", "wrist_roll", "gripper")


@dataclass(frozen=True)
class Move:
    """One joint's commanded and measured step, in degrees."""

    joint: str
    asked: float
    moved: float

    @property
    def finding(self) -> Finding | None:
        if self.moved / self.asked >= LEAST_SHARE and abs(self.moved - self.asked) < math.degrees(STEP_RAD):
            return None
        problem = f"{self.joint} was sent {self.asked:+.0f}°, and moved {self.moved:+.0f}°."
        if not -LEAST_SHARE < self.moved / self.asked < 1:
            return Finding("error", "direction", problem, _RUNAWAY)
        remedy = "Check that it turns freely by hand, that no cable holds it, and the power supply."
        return Finding("error", "tracking", problem, remedy)


_RUNAWAY = "Its motor runs the wrong way or away. Do not use the arm: replace that servo."


class _RunawayError(Exception):
    """A joint is far from its goal. The message says which."""


class Exercise:
    """Moves the joints out one by one and back in reverse, so that the arm ends where it began."""

    def __init__(self, controller: Controller, cycle: Callable[[], None]) -> None:
        self.moves: list[Move] = []
        self.findings: list[Finding] = []
        self.stranded = False
        """Whether it was cut short with sound joints raised, which must go on holding."""
        self._controller, self._cycle = controller, cycle
        self._position = np.zeros(len(JOINTS))

    def run(self) -> None:
        try:
            self._controller.enable()
            self._settle(None)
            poses = [
                np.clip(self._position, self._controller.envelope.lower, self._controller.envelope.upper)
            ]
            for name in _ORDER:
                poses.append(self._try(JOINTS.index(name), poses[-1]))
                if self.findings:
                    break
            for start, end in zip(poses[:0:-1], poses[-2::-1], strict=True):
                self._go(start, end)
            self._settle(poses[0])
        except Refusal as refusal:
            self._controller.stop()
            self.stranded = self._controller.mode is not Mode.OFF
            self.findings.append(Finding("error", "exercise", "The exercise was cut short.", str(refusal)))
        except _RunawayError as error:
            self._controller.stop()
            self.findings.append(Finding("error", "direction", str(error), _RUNAWAY))

    def _try(self, joint: int, pose: JointVector) -> JointVector:
        target, before = max(self._choices(joint, pose), key=_clearance_rank), self._position[joint]
        self._go(pose, target)
        self._settle(target)
        move = Move(JOINTS[joint], *np.degrees([target[joint] - pose[joint], self._position[joint] - before]))
        self.moves.append(move)
        self.findings += filter(None, [move.finding])
        return target

    def _choices(self, joint: int, pose: JointVector) -> Iterator[JointVector]:
        """Toward the middle of the range, and away from it if there is room."""
        lower, upper = self._controller.envelope.lower[joint], self._controller.envelope.upper[joint]
        inward = math.copysign(STEP_RAD, (lower + upper) / 2 - pose[joint])
        for step in (inward, -inward):
            if step == inward or lower <= pose[joint] + step <= upper:
                yield pose + step * np.eye(len(JOINTS))[joint]

    def _go(self, start: JointVector, end: JointVector) -> None:
        move = SlowMove([start, end])
        for time in np.arange(0.0, move.duration, PERIOD):
            self._command(move.at(time))

    def _settle(self, goal: JointVector | None) -> None:
        for _ in range(round(_SETTLE_SECONDS / PERIOD)):
            self._command(goal)

    def _command(self, goal: JointVector | None) -> None:
        if self._controller.mode is not Mode.ACTIVE:
            raise Refusal(self._controller.reason)
        if goal is not None:
            self._controller.command(goal)
        self._cycle()
        if self._controller.state is None:
            return
        self._position = self._controller.state.position
        if goal is not None and (error := np.abs(self._position - goal)).max() > _RUNAWAY_RAD:
            problem = f"{JOINTS[int(error.argmax())]} ran {math.degrees(error.max()):.0f}° from its goal."
            raise _RunawayError(problem)


def _clearance_rank(pose: JointVector) -> tuple[bool, float]:
    """Ranks poses: free of self-collision first, then by height, rounded so that near ties are equal."""
    height, gap = clearance(pose)
    return gap >= 0, round(height, 2)


def exercise_arm(exam: Examination, prompter: Prompter, *, confirmed: bool) -> list[Move]:
    """Exercise an examined follower if that is safe, and add what is found to ``exam.findings``."""
    if reason := _reason_not_to_move(exam, prompter, confirmed):
        exam.findings.append(Finding("warning", "exercise", "The arm was not exercised.", reason))
        return []
    assert exam.arm is not None
    profile = load_profile(exam.arm.path)
    with contextlib.closing(ServoFollower(exam.port, exam.arm.calibration, profile)) as follower:
        was_limp, controller = not follower.torque_on, Controller(follower, exam.arm.calibration, profile)
        try:
            with paced(controller) as cycle:
                exercise = Exercise(controller, cycle)
                exercise.run()
                if exercise.stranded:
                    prompter.say(f"The arm may be raised, so it goes on holding. {how_to_release(exam.port)}")
                elif was_limp:
                    controller.disable()
        except (KeyboardInterrupt, SimrealError) as error:
            prompter.say(f"The arm may be holding. {how_to_release(exam.port)}")
            if isinstance(error, KeyboardInterrupt):
                raise
            exercise.findings.append(Finding("error", "exercise", "The exercise was cut short.", str(error)))
    exam.findings += exercise.findings
    return exercise.moves


def _reason_not_to_move(exam: Examination, prompter: Prompter, confirmed: bool) -> str | None:
    if any(finding.severity == "error" for finding in exam.findings):
        return "Mend the errors first."
    if exam.arm is None:
        return "Pass the follower's --calibration. Without one it could be a leader, which is never driven."
    if exam.arm.role == "leader":
        return "It is a leader, which is never driven."
    if confirmed:
        return None
    limp = not any(servo.holding for servo in exam.servos.values())
    question = (
        "Each joint will move by 14° and back"
        + (", and then the arm goes limp again. Lay it at rest and let go of it. " if limp else ". ")
        + "Clear the space around it. Ctrl-C freezes it. Go on? [y/N]"
    )
    with contextlib.suppress(SimrealError):
        if prompter.ask(question, unanswered="") in ("y", "yes"):
            return None
    return "Answer y, or pass --yes."
