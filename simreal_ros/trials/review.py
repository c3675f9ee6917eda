"""From a trial that has run to its score: the tracker's proposal, and the operator's answer."""

from dataclasses import replace

from simreal_ros.arm.kinematics import gripper_pose
from simreal_ros.rig.episode import start_pose
from simreal_ros.trials.attempt import TrialRun, photograph_path
from simreal_ros.trials.dialogue import Dialogue
from simreal_ros.trials.log import Attempt, TrialLog
from simreal_ros.trials.operator.prompts import Answer, OperatorConsole, Prompt

_KEEP_CLEAR = "Then keep clear: the arm moves next."


def score_trial(
    log: TrialLog, attempt: Attempt, run: TrialRun, dialogue: Dialogue, *, always_ask: bool
) -> None:
    """Log the score. One that the operator is asked about counts only once they have answered."""
    progress, success = run.proposal or (None, None)
    reason = "stopped by the operator" if run.stopped else ""
    unseen = run.proposal is None and dialogue.console.task.has_scene
    attempt = replace(
        attempt,
        status="unscored",
        proposed_progress=progress,
        proposed_success=success,
        failure=str(run.outcome.policy_failure or ""),
        reason=reason or ("the tracker could not see how it ended" if unseen else ""),
    )
    if dialogue.attended and (always_ask or run.proposal is None or run.stopped or run.outcome.arm_fault):
        attempt = log.update(replace(attempt, review="pending"))
        dialogue.tell("waiting for the score.")
        request = "Confirm or correct the score." if run.died else _request(attempt, dialogue.console)
        _ask(
            log,
            attempt,
            dialogue,
            Prompt(kind="review", text=f"{run.remark} {request} {_KEEP_CLEAR}".strip()),
        )
    elif run.proposal:
        log.update(replace(attempt, status="scored", scored_by="tracker", progress=progress, success=success))
    else:
        log.update(attempt)


def score_old_trials(log: TrialLog, dialogue: Dialogue) -> None:
    """Ask about each trial that an earlier sitting left without a score."""
    for attempt in [one for one in log.attempts if dialogue.attended and one.status == "unscored"]:
        dialogue.heading = f"Attempt {attempt.attempt}"
        dialogue.tell("it was left without a score.")
        # Where other trials have followed, or nobody watched it, a redo would be a second chance.
        may_redo = attempt.review == "pending" and attempt.attempt == len(log.attempts)
        failed = "The policy failed in it. " if attempt.failure else ""
        otherwise = "If you cannot tell, discard the trial."
        prompt = Prompt(
            kind="review" if may_redo else "rescore",
            text=f"{failed}{_request(attempt, dialogue.console)} {otherwise} {_KEEP_CLEAR}",
            past=True,
            photograph=path if (path := photograph_path(log, attempt)).is_file() else None,
        )
        _ask(log, attempt, dialogue, prompt)


def _ask(log: TrialLog, attempt: Attempt, dialogue: Dialogue, prompt: Prompt) -> None:
    def keep_draft(draft: Answer) -> None:
        log.update(replace(attempt, progress=draft.progress, success=draft.success))

    drafted = _has_draft(attempt)
    prompt = replace(
        prompt,
        progress=attempt.progress if drafted else attempt.proposed_progress,
        success=attempt.success if drafted else attempt.proposed_success,
        keep_draft=keep_draft,
    )
    log.update(_as_answered(attempt, dialogue.ask(prompt)))


def _has_draft(attempt: Attempt) -> bool:
    typed = attempt.progress, attempt.success
    return typed not in ((None, None), (attempt.proposed_progress, attempt.proposed_success))


def _request(attempt: Attempt, console: OperatorConsole) -> str:
    if _has_draft(attempt):
        return "Confirm or correct the score that you typed."
    if attempt.proposed_progress is not None:
        return "Confirm or correct the tracker's score."
    if not console.task.has_scene:
        return f"Progress is the share of these stages that it reached: {', '.join(console.task.stages)}."
    task, rig = console.task.for_seed(attempt.seed), console.rig
    gripper = gripper_pose(start_pose(task, rig.calibration, rig.profile))[0]
    distance = task.distance(gripper, task.start(attempt.seed).pose)
    return (
        "The tracker could not score this trial. Progress is the share of the starting distance that was "
        f"closed: the {'gripper' if task.kind == 'reach' else 'object'} began {100 * distance:.1f} cm "
        f"from its goal. Success needs it within {100 * task.definition.goal.radius:g} cm, and still."
    )


def _as_answered(attempt: Attempt, answer: Answer) -> Attempt:
    reason = "; ".join(filter(None, [attempt.reason, answer.reason.strip()]))
    attempt = replace(attempt, review="confirmed", reason=reason)
    if answer.action != "confirm":
        status = "redone" if answer.action == "redo" else "discarded"
        return replace(attempt, status=status, progress=None, success=None)
    agreed = (answer.progress, answer.success) == (attempt.proposed_progress, attempt.proposed_success)
    return replace(
        attempt,
        status="scored",
        progress=answer.progress,
        success=answer.success,
        scored_by="tracker" if agreed else "operator",
    )
