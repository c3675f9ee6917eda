"""Running a plan's trials on a rig: cool, place, run and score, logging each step before the next."""

import logging
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from simreal_ros import files
from simreal_ros.arm.kinematics import gripper_pose
from simreal_ros.arm.protection import WARM_C
from simreal_ros.errors import SimrealError
from simreal_ros.policies.failure import FailureKind
from simreal_ros.policies.protocol import Policy, spec_of
from simreal_ros.rig.episode import EpisodeOutcome
from simreal_ros.trials.log import Attempt, TrialLog
from simreal_ros.trials.operator.blinding import divert_output
from simreal_ros.trials.operator.prompts import (
    PLACING_TOLERANCE,
    Answer,
    Operator,
    OperatorConsole,
    Prompt,
    describe_start,
)
from simreal_ros.trials.reset import reset_object
from simreal_ros.trials.schedule import Turn, most_trials_left, remaining_turns

logger = logging.getLogger(__name__)

COOL_C = WARM_C - 8
"""Far enough below the resting point for many trials before the next rest."""
LONGEST_REST_S = 3600.0
FIRST_READING_S = 5.0
VIRTUAL_RETRIES = 3


class _Leave(Exception):
    """The operator is done for now, or something that the trials need is missing. The arm itself is fine."""


@dataclass(frozen=True)
class TrialRun:
    outcome: EpisodeOutcome
    stopped: bool
    """By the operator."""


class TrialRunner:
    """Runs the trials that a log still lacks. With ``scripted_reset``, the operator is asked only in need."""

    def __init__(
        self,
        log: TrialLog,
        console: OperatorConsole,
        policies: Mapping[str, Policy],
        *,
        operator: Operator | None,
        scripted_reset: bool,
    ) -> None:
        self._log, self._console, self._policies = log, console, policies
        self._rig, self._task = console.rig, console.task
        self._operator, self._scripted_reset = operator, scripted_reset
        self._heading = ""
        self._faults = 0

    def run(self, on_progress: Callable[[int, int], None] = lambda done, total: None) -> str | None:
        """Returns None once the plan is finished, or else why it was left."""
        log = self._log
        for attempt in log.attempts:
            if attempt.status == "running":
                log.update(
                    replace(attempt, status="interrupted", reason="the program ended during the trial")
                )
        of = "of at most" if log.plan.stop_early or log.plan.race else "of"
        try:
            self._score_old_trials()
            while True:
                turns, done = remaining_turns(log), sum(len(log.settled(name)) for name in log.plan.policies)
                total = done + most_trials_left(log)
                on_progress(done, total)
                if not turns:
                    return None
                self._heading = f"Run {done + 1} {of} {total}"
                self._run_turn(turns[0])
        except _Leave as reason:
            return str(reason)

    def _run_turn(self, turn: Turn) -> None:
        try:
            self._cool()
            placed_by = self._place(self._log.plan.starts[turn.trial - 1])
            attempt, run = self._attempt(turn, placed_by)
        except SimrealError as fault:
            self._recover(fault)
            return
        self._faults = 0
        if self._operator and (run.outcome.score is None or run.stopped or not self._scripted_reset):
            self._review(attempt, run)

    def _tell(self, status: str) -> None:
        if self._operator:
            self._operator.tell(f"{self._heading}: {status}")

    def _ask(self, prompt: Prompt) -> Answer:
        assert self._operator is not None
        answer = self._operator.ask(prompt)
        if answer.action == "quit":
            raise _Leave("")
        return answer

    def _is_warm(self) -> bool:
        # A rig that has just started has yet to report. The twin never does.
        deadline = time.monotonic() + (0.0 if self._rig.hardware_type == "mujoco" else FIRST_READING_S)
        while self._rig.temperature() is None and time.monotonic() < deadline:
            time.sleep(0.05)
        return (self._rig.temperature() or 0.0) >= WARM_C

    def _cool(self) -> None:
        if not self._is_warm():
            return
        logger.info(
            "A servo is at %.0f °C. Resting the arm until it is under %.0f °C.",
            self._rig.temperature(),
            COOL_C,
        )
        self._tell(f"resting the arm until its servos have cooled to {COOL_C:.0f} °C.")
        self._rig.rest()
        deadline = time.monotonic() + LONGEST_REST_S
        while (self._rig.temperature() or math.inf) >= COOL_C:
            if time.monotonic() > deadline:
                raise _Leave("The servos have not cooled in an hour. Switch the arm off for a while.")
            time.sleep(0.2)
        if self._operator and not self._scripted_reset:
            self._ask(
                Prompt(kind="pause", text="The servos have cooled. Keep clear: the arm goes home next.")
            )
        self._console.enable()

    def _recover(self, fault: SimrealError) -> None:
        """Enable the arm again after a fault. A real one moves only when a person says so."""
        self._faults += 1
        retry = self._faults <= VIRTUAL_RETRIES
        if retry and self._is_warm() and not self._console.stopped.is_set():
            return
        if self._operator:
            self._ask(Prompt(kind="pause", text=f"{fault} If you continue, keep clear: the arm goes home."))
        elif self._rig.hardware_type == "real" or not retry:
            raise fault
        else:
            logger.warning("%s Trying again.", fault)
            time.sleep(self._faults)
        try:
            self._console.enable()
        except SimrealError as refusal:
            self._recover(refusal)

    def _place(self, seed: int) -> str:
        """Get the arm home and the object on its start. Returns who put it there."""
        self._tell("the arm is going home.")
        self._rig.home()
        problem = ""
        if self._scripted_reset:
            self._tell("the arm is putting the object on its start.")
            if not (failure := reset_object(self._rig, self._task, seed)):
                return "reset"
            self._rig.home()  # Raises if it was the arm that failed.
            problem = f"The scripted reset failed: {failure}. "
            logger.info("%s", problem)
        virtual = self._rig.place_object(seed)
        if self._operator:
            return self._ask_to_place(seed, problem)
        if not virtual:
            raise _Leave(f"{problem}A person must place the object.")
        return "stand-in"

    def _ask_to_place(self, seed: int, problem: str) -> str:
        console = self._console
        console.start = self._task.start(seed)
        try:
            self._tell("waiting for the object to be placed.")
            self._ask(
                Prompt(kind="place", text=f"{problem}{describe_start(self._task, seed)} Then keep clear.")
            )
            if (off := self._distance_off()) > PLACING_TOLERANCE:
                text = f"The object seems {1000 * off:.0f} mm from its start. Move it, or start anyway."
                self._ask(Prompt(kind="place", text=text))
                off = self._distance_off()
        finally:
            console.start = None
        console.enable()
        self._rig.home()
        return f"operator, {1000 * off:.0f} mm off" if off > PLACING_TOLERANCE else "operator"

    def _distance_off(self) -> float:
        return math.hypot(*(self._console.misplacement() or (0.0, 0.0)))

    def _attempt(self, turn: Turn, placed_by: str) -> tuple[Attempt, TrialRun]:
        """Run a turn, and log it as scored by the tracker or as unscored. A fault logs it as interrupted."""
        log, policy = self._log, self._policies[turn.policy]
        attempt = log.begin(turn.trial, turn.policy, placed_by, turn.lineup)
        unblinded = ""  # A reason that names the policy, and so is only for the log.
        try:
            bag = self._rig.start_recording(self._metadata(attempt))
            attempt = log.update(replace(attempt, recording=f"{bag.parent.name}/{bag.name}"))
            self._tell("a policy is running.")
            try:
                with divert_output(log.folder):
                    run = self._run_episode(policy, attempt.seed)
            except SimrealError as fault:
                self._rig.stop_recording({"arm_fault": str(fault)})
                raise
            self._rig.stop_recording(_recorded_ending(run.outcome))
            if run.outcome.arm_fault and not run.stopped:
                raise SimrealError(run.outcome.arm_fault)
            # The policy never saw the start, so running the trial again hides no bad result.
            if (failure := run.outcome.failure) and failure.kind is FailureKind.ABSENT:
                unblinded = f"A policy could not begin: {failure.detail}. Serve it again."
                raise _Leave("A policy's server is gone or replaced. Check that all of them are served.")
        except (SimrealError, _Leave, KeyboardInterrupt) as fault:
            log.update(replace(attempt, status="interrupted", reason=unblinded or str(fault) or "Ctrl-C"))
            raise
        if picture := self._console.picture():
            with files.replacing(self._photograph(attempt)) as scratch:
                scratch.write_bytes(picture)
        return log.update(_as_tracked(attempt, run)), run

    def _run_episode(self, policy: Policy, seed: int) -> TrialRun:
        task, stopped = self._task, self._console.stopped
        outcome = self._rig.run_policy(
            policy, seed=seed, task=task, instruction=task.instruction, until=lambda _: stopped.is_set()
        )
        return TrialRun(outcome, stopped.is_set())

    def _metadata(self, attempt: Attempt) -> dict[str, object]:
        return {
            "policy": attempt.policy,
            "task": self._task.name,
            "instruction": self._task.instruction,
            "seed": attempt.seed,
            "rate": spec_of(self._policies[attempt.policy]).rate,
            "trial": attempt.trial,
            "attempt": attempt.attempt,
        }

    def _photograph(self, attempt: Attempt) -> Path:
        return self._log.folder / "photographs" / f"attempt_{attempt.attempt:06d}.jpg"

    def _review(self, attempt: Attempt, run: TrialRun) -> None:
        task = "Confirm or correct the tracker's score." if run.outcome.score else self._scoring_help(attempt)
        self._tell("waiting for the score.")
        text = f"{task} Then keep clear: the arm moves next."
        if run.stopped:
            text = f"You stopped the arm. If the policy was to blame, score the trial as it stands. {text}"
        answer = self._ask(
            Prompt(kind="review", text=text, progress=attempt.progress, success=attempt.success)
        )
        self._log.update(_as_answered(attempt, answer))
        try:
            self._console.enable()
        except SimrealError as fault:
            self._recover(fault)

    def _score_old_trials(self) -> None:
        for attempt in self._log.attempts:
            if self._operator and attempt.status == "unscored":
                self._heading = f"Attempt {attempt.attempt}"
                self._tell("it was left without a score.")
                photograph = path if (path := self._photograph(attempt)).is_file() else None
                text = f"{self._scoring_help(attempt)} If you cannot tell, discard the trial."
                answer = self._ask(Prompt(kind="rescore", text=text, photograph=photograph))
                self._log.update(_as_answered(attempt, answer))

    def _scoring_help(self, attempt: Attempt) -> str:
        task = self._task
        distance = task.distance(gripper_pose(self._rig.profile.home_rad)[0], task.start(attempt.seed).pose)
        return (
            "The tracker could not score this trial. Progress is the share of the starting distance that was "
            f"closed: the {'gripper' if task.kind == 'reach' else 'object'} began {100 * distance:.1f} cm "
            f"from its goal. Success needs it within {100 * task.definition.goal.radius:g} cm, and still."
        )


def _recorded_ending(outcome: EpisodeOutcome) -> dict[str, object]:
    """What a trial's bag stores. Its score is only proposed, since the operator may correct it in the log."""
    score = outcome.score
    proposed = {"proposed_progress": score and score.progress, "proposed_success": score and score.success}
    return proposed | outcome.metadata()


def _as_tracked(attempt: Attempt, run: TrialRun) -> Attempt:
    attempt = replace(
        attempt,
        failure=str(run.outcome.policy_failure or ""),
        reason="stopped by the operator" if run.stopped else "",
    )
    if run.outcome.score is None:
        return replace(
            attempt, status="unscored", reason=attempt.reason or "the tracker could not see how it ended"
        )
    progress, success = round(run.outcome.score.progress, 4), run.outcome.score.success
    attempt = replace(attempt, proposed_progress=progress, proposed_success=success)
    return replace(attempt, status="scored", scored_by="tracker", progress=progress, success=success)


def _as_answered(attempt: Attempt, answer: Answer) -> Attempt:
    reason = "; ".join(filter(None, [attempt.reason, answer.reason.strip()]))
    if answer.action != "confirm":
        status = "redone" if answer.action == "redo" else "discarded"
        return replace(attempt, status=status, progress=None, success=None, scored_by="", reason=reason)
    agreed = (answer.progress, answer.success) == (attempt.progress, attempt.success)
    return replace(
        attempt,
        status="scored",
        progress=answer.progress,
        success=answer.success,
        scored_by="tracker" if agreed else "operator",
        reason=reason,
    )
