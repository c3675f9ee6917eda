"""The one episode: start pose, stepping, refusals, settling and scoring, in panels, trials and live runs."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Protocol

from simreal_ros.arm.calibration import Calibration
from simreal_ros.arm.envelope import Envelope, Refusal
from simreal_ros.arm.fault import Cause, Fault
from simreal_ros.arm.joints import FloatArray, JointVector
from simreal_ros.arm.profile import ArmProfile
from simreal_ros.errors import InputError
from simreal_ros.policies.failure import Failure, FailureKind
from simreal_ros.policies.loop import PolicyLoop, Sensors
from simreal_ros.policies.protocol import Observation
from simreal_ros.tasks.grasps import Trace
from simreal_ros.tasks.scoring import END_WINDOW, SETTLE_TIME, Score, Scorer

if TYPE_CHECKING:
    from simreal_ros.tasks.task import Task

WATCH_RATE = 30.0
"""Hz at which a scene is watched as it settles in real time, however slow the policy was."""


class SteppedArm(Protocol):
    """An arm and its scene, a tick at a time: the twin in this process, or any backend over ROS."""

    simulated_time: bool
    """Whether time stands still between steps."""
    tracked: bool
    """Whether the object's pose comes from a camera."""
    true_position: JointVector
    """The position to score, which a perturbed encoder does not give the policy."""
    fault: Fault | None
    """Why the arm does not obey at this tick."""

    @property
    def sensors(self) -> Sensors:
        """The present tick, whose time counts from the first."""

    @property
    def diverged(self) -> bool:
        """Whether a simulation has blown up."""

    def goal_pose(self) -> FloatArray | None:
        """The pose of the prop that the task's goal follows, where this arm can tell."""

    def start(self) -> None:
        """Observe the first tick."""

    def admit(self, goal: JointVector) -> None:
        """Take a goal for the next step, or raise Refusal."""

    def step(self, goal: JointVector | None, rate: float) -> None:
        """Send ``goal``, or hold, for one period of ``rate``, and observe the next tick."""

    def end(self) -> None:
        """Wait until ``fault`` accounts for the present moment. A silent arm is not known as lost at once."""


@dataclass(frozen=True, kw_only=True)
class EpisodeOutcome:
    duration: float
    """Seconds for which the policy had the arm."""
    failure: Failure | None = None
    """Why the policy stopped acting. The arm then held."""
    refusal: Failure | None = None
    """The first goal that was refused, or the stall or overload after which all would be."""
    arm_fault: Fault | None = None
    """What stopped the arm, up to the end of the settling time. A fault of the rig outranks any other."""
    timing: Mapping[str, float] = field(default_factory=dict)
    score: Score | None = None
    """None without a scene, or where the object was not seen."""
    trace: Trace | None = None
    """What was scored: every tick, the settling time included."""

    @property
    def policy_failure(self) -> Failure | None:
        """What counts against a policy. A person who teleoperates may overreach."""
        return self.failure or self.refusal

    def metadata(self) -> dict[str, object]:
        """The part that a recording stores."""
        failure, fault = self.policy_failure, self.arm_fault
        return {
            "failure": failure and str(failure),
            "arm_fault": fault and str(fault),
            "timing": dict(self.timing),
        }


def start_pose(task: "Task | None", calibration: Calibration, profile: ArmProfile) -> JointVector:
    """Where this arm begins an episode: home, or the task's pose if that is within its limits and floor."""
    if task is None or task.arm_start is None:
        return profile.home_rad
    try:
        return Envelope.of(calibration, profile).admit_pose(task.arm_start)
    except Refusal as refusal:
        raise InputError(f"{task.source}: arm_start: {refusal}") from None


class EpisodeStepper:
    """Call ``step`` with a goal for ``arm.sensors`` while it is ``acting``, and then ``finish``.

    It lasts ``duration`` seconds, or else the task's time limit, or else until the caller finishes it.
    """

    def __init__(
        self, arm: SteppedArm, rate: float, *, task: "Task | None" = None, duration: float | None = None
    ) -> None:
        self.arm, self._rate = arm, rate
        self._scorer = Scorer(task, tracked=arm.tracked) if task and task.has_scene else None
        limit = duration or (task.time_limit if task else None)
        # Half a period short of a whole number of ticks, so that a late tick does not change their count.
        self.end = math.inf if limit is None else (max(round(limit * rate), 1) - 0.5) / rate
        self._refusal: Failure | None = None
        arm.start()
        self._fault = arm.fault
        if self._fault and self._fault.cause is Cause.OVERLOAD:  # It came before the first goal.
            self._fault = replace(self._fault, cause=Cause.BLOCKED)

    @property
    def acting(self) -> bool:
        return self.arm.sensors.time < self.end and self.arm.fault is None

    def step(self, goal: JointVector | None) -> None:
        """Send this tick's goal, or hold for None, and go on to the next tick."""
        if goal is not None:
            try:
                self.arm.admit(goal)
            except Refusal as refusal:
                self._refusal = self._refusal or Failure(FailureKind.REFUSED, str(refusal).rstrip("."))
        self._advance(goal, self._rate)

    def finish(self, failure: Failure | None = None) -> EpisodeOutcome:
        """Let the scene settle while the arm holds, and score it. ``failure`` is the policy's, if any."""
        arm, duration = self.arm, self.arm.sensors.time
        self._note_fault()
        if self._scorer is not None:
            self._settle()
        arm.end()
        self._note_fault()
        fault, refusal = self._fault, self._refusal
        if fault and fault.cause is Cause.OVERLOAD:
            refusal = refusal or Failure(FailureKind.REFUSED, fault.reason.rstrip("."))
        outcome = EpisodeOutcome(duration=duration, failure=failure, refusal=refusal, arm_fault=fault)
        if self._scorer is None:
            return outcome
        score = self._scorer.score()
        if score and arm.diverged:
            score, failure = score.voided(), Failure(FailureKind.UNSTABLE, "the simulation diverged")
        return replace(outcome, failure=failure, score=score, trace=self._scorer.trace())

    def _settle(self) -> None:
        arm = self.arm
        # A tracked pose is reported for a second after it was seen. The scorer's last window must hold none
        # from before the policy ended.
        seconds = SETTLE_TIME + END_WINDOW if arm.tracked else SETTLE_TIME
        rate = self._rate if arm.simulated_time else WATCH_RATE
        for _ in range(max(round(seconds / (1 / rate)), 2) + 1):
            self._advance(None, rate)
            self._note_fault()

    def _note_fault(self) -> None:
        fault, known = self.arm.fault, self._fault
        if fault and (known is None or (fault.of_rig and not known.of_rig)):
            self._fault = fault

    def _advance(self, goal: JointVector | None, rate: float) -> None:
        arm = self.arm
        if self._scorer is not None:
            self._scorer.add(arm.sensors.time, arm.true_position, arm.sensors.object_pose(), arm.goal_pose())
        arm.step(goal, rate)


def run_episode(
    arm: SteppedArm,
    loop: PolicyLoop,
    *,
    seed: int,
    instruction: str,
    task: "Task | None" = None,
    duration: float | None = None,
    until: Callable[[Observation], bool] | None = None,
) -> EpisodeOutcome:
    """Step an episode with a policy, until its time is up or ``until``, shown no images, returns true."""
    loop.reset(seed, instruction)
    episode = EpisodeStepper(arm, loop.spec.rate, task=task and task.for_seed(seed), duration=duration)
    endless = episode.end == math.inf
    while episode.acting:
        sensors = arm.sensors
        # After a failure, a simulation holds until the time is up. Nobody waits for that in real time.
        if loop.failure and (endless or not arm.simulated_time):
            break
        if endless and getattr(loop.policy, "finished", False):
            break
        if until and until(
            Observation(time=sensors.time, position=sensors.position, object_pose=sensors.object_pose())
        ):
            break
        episode.step(loop.step(sensors))
    loop.end()
    return replace(episode.finish(loop.failure), timing=loop.timing())
