"""One attempt at a trial: recording it, running the policy, and deciding whether it counts."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

from simreal_ros import files
from simreal_ros.arm.fault import Cause
from simreal_ros.errors import SimrealError
from simreal_ros.policies.failure import FailureKind
from simreal_ros.rig.episode import EpisodeOutcome
from simreal_ros.trials.dialogue import Dialogue, Leave
from simreal_ros.trials.log import Attempt, TrialLog
from simreal_ros.trials.operator.prompts import OperatorConsole
from simreal_ros.trials.policy_process import PolicyProcess

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class TrialRun:
    outcome: EpisodeOutcome
    stopped: bool
    """By the operator."""
    done: bool = False
    """Whether the operator said so, which is neither a stop nor a fault."""
    died: bool
    """Whether the policy's process did."""

    @property
    def proposal(self) -> tuple[float, bool] | None:
        """Progress and success. A policy that kills its process scores nothing, as in a panel."""
        if self.died:
            return 0.0, False
        score = self.outcome.score
        return (round(score.progress, 4), score.success) if score else None

    @property
    def ended_by(self) -> str:
        if self.outcome.failure or (self.outcome.arm_fault and not self.stopped):
            return "failure"
        return "done" if self.done else "stop" if self.stopped else "limit"

    @property
    def remark(self) -> str:
        """What the operator should know of how it ended. It does not tell one policy from another."""
        if self.died:
            return "The policy crashed, which scores 0 and is no reason for a redo."
        if self.outcome.arm_fault and self.outcome.arm_fault.cause is Cause.OVERLOAD:
            return "The policy stalled or overloaded the arm. The trial is scored as it stands."
        if self.outcome.failure:
            return "The policy failed, and the arm held. The trial is scored as it stands."
        if self.stopped:
            return "You stopped the arm. If the policy was to blame, score the trial as it stands."
        return "The arm refused some of the policy's goals." if self.outcome.refusal else ""


def run_attempt(
    log: TrialLog, attempt: Attempt, policy: PolicyProcess, dialogue: Dialogue
) -> tuple[Attempt, TrialRun]:
    """Run an attempt that the log has begun. A fault of the rig logs it as interrupted, and is raised."""
    console, rig = dialogue.console, dialogue.console.rig
    unblinded = ""  # A reason that names the policy, and so is only for the log.
    try:
        for camera in console.cameras:
            rig.image(camera)  # From now on, an episode notices if it dies.
        bag = rig.start_recording(_metadata(attempt, policy, console))
        attempt = log.update(replace(attempt, recording=f"{bag.parent.name}/{bag.name}"))
        try:
            run = _run_episode(policy, attempt.seed, dialogue)
        except SimrealError as fault:
            rig.stop_recording({"arm_fault": str(fault)})
            raise
        interruption = _interruption(run, console)
        rig.stop_recording(_recorded_ending(run) | ({"arm_fault": interruption} if interruption else {}))
        if interruption:
            raise SimrealError(interruption)
        # The policy never saw the start, so running the trial again hides no bad result.
        if (failure := run.outcome.failure) and failure.kind is FailureKind.ABSENT:
            unblinded = f"A policy could not begin: {failure.detail}. Serve it again."
            raise Leave("A policy's server is gone or replaced. Check that all of them are served.")
    except (SimrealError, Leave, KeyboardInterrupt) as fault:
        log.update(replace(attempt, status="interrupted", reason=unblinded or str(fault) or "Ctrl-C"))
        raise
    if run.outcome.failure:
        logger.warning(
            "A policy failed in attempt %d. The trial counts, and the log says how.", attempt.attempt
        )
    if picture := console.cameras and console.picture(console.cameras[0]):
        with files.replacing(photograph_path(log, attempt)) as scratch:
            scratch.write_bytes(picture)
    return attempt, run


def photograph_path(log: TrialLog, attempt: Attempt) -> Path:
    return log.folder / "photographs" / f"attempt_{attempt.attempt:06d}.jpg"


def _run_episode(policy: PolicyProcess, seed: int, dialogue: Dialogue) -> TrialRun:
    console = dialogue.console
    task, stopped, done = console.task, console.stopped, console.done
    try:
        with console.running_trial():
            dialogue.tell("a policy is running.")
            outcome = console.rig.run_policy(
                policy,
                seed=seed,
                task=task,
                instruction=task.instruction,
                until=lambda _: stopped.is_set() or done.is_set(),
            )
    finally:
        dialogue.tell("the trial is over.")
    if done.is_set() and outcome.arm_fault and outcome.arm_fault.cause is Cause.STOP:
        outcome = replace(outcome, arm_fault=None)  # Done froze it.
    was_stopped = stopped.is_set() and not done.is_set()
    run = TrialRun(outcome=outcome, stopped=was_stopped, done=done.is_set(), died=policy.died)
    policy.end_episode(failed=outcome.failure is not None)
    return run


def _interruption(run: TrialRun, console: OperatorConsole) -> str | None:
    """Why the attempt says nothing about its policy, if so."""
    fault, failure = run.outcome.arm_fault, run.outcome.failure
    if fault and (fault.of_rig or (fault.cause is Cause.STOP and not run.stopped)):
        return fault.reason
    if failure and failure.kind is FailureKind.BLIND:
        return "A camera has stopped giving frames. Check its cable."
    return console.lost.reason if console.lost else None


def _metadata(attempt: Attempt, policy: PolicyProcess, console: OperatorConsole) -> dict[str, object]:
    return {
        "policy": attempt.policy,
        "task": console.task.name,
        "instruction": console.task.instruction,
        "seed": attempt.seed,
        "rate": policy.spec.rate,
        "trial": attempt.trial,
        "attempt": attempt.attempt,
    }


def _recorded_ending(run: TrialRun) -> dict[str, object]:
    """What a trial's bag stores. Its score is only proposed, since the operator may correct it in the log."""
    progress, success = run.proposal or (None, None)
    return {"proposed_progress": progress, "proposed_success": success} | run.outcome.metadata()
