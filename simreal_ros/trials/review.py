"""From a trial that has run to its score: the tracker's proposal, and the operator's answer."""

from dataclasses import replace

from simreal_ros.arm.kinematics import gripper_pose
from simreal_ros.errors import SimrealError
from simreal_ros.rig.episode import start_pose
from simreal_ros.tasks.stages import describe_stages, describe_success
from simreal_ros.tasks.task import Task
from simreal_ros.trials.attempt import TrialRun, photograph_path
from simreal_ros.trials.dialogue import Dialogue
from simreal_ros.trials.interlock import Interlock
from simreal_ros.trials.log import Attempt, TrialLog
from simreal_ros.trials.operator.prompts import SAME_PROGRESS, Answer, OperatorConsole, Prompt, Stage
from simreal_ros.trials.second_look import look_again, may_look_again

DOUBTFUL_PROGRESS = 0.5
"""A success with less is asked about, since it is more often a slip than a result."""

_KEEP_CLEAR = "Then keep clear: the arm moves next."
_UNSEEN = "the tracker could not see how it ended"
_SECOND_LOOK = "the tracker looked again, with the arm aside"
_STOPPED = "stopped by the operator"


def score_trial(
    log: TrialLog,
    attempt: Attempt,
    run: TrialRun,
    dialogue: Dialogue,
    interlock: Interlock,
    *,
    always_ask: bool,
) -> None:
    """Log the score. One that the operator is asked about counts only once they have answered."""
    task, outcome = dialogue.console.task, run.outcome
    progress, success = run.proposal or (None, None)
    attempt = replace(
        attempt,
        status="unscored",
        proposed_progress=progress,
        proposed_success=success,
        failure=str(outcome.policy_failure or ""),
        reason=_STOPPED if run.stopped else _UNSEEN if run.proposal is None and task.trackable else "",
        duration=round(outcome.duration, 2),
        ended_by=run.ended_by,
    )
    may_look = run.proposal is None and may_look_again(task, outcome.trace)
    unusual = run.proposal is None or run.stopped or run.done or outcome.arm_fault
    if dialogue.attended and (always_ask or unusual):
        _review(log, replace(attempt, review="pending"), run, dialogue, interlock, may_look=may_look)
        return
    if may_look and not outcome.arm_fault:
        attempt = _look(log.update(attempt), run, dialogue, interlock)
    if attempt.proposed_progress is not None:
        progress, success = attempt.proposed_progress, attempt.proposed_success
        attempt = replace(attempt, status="scored", scored_by="tracker", progress=progress, success=success)
    log.update(attempt)


def _review(
    log: TrialLog,
    attempt: Attempt,
    run: TrialRun,
    dialogue: Dialogue,
    interlock: Interlock,
    *,
    may_look: bool,
) -> None:
    remark = run.remark
    while True:
        log.update(attempt)
        dialogue.tell("waiting for the score.")
        request = "Confirm or correct the score." if run.died else _request(attempt, dialogue.console)
        offer = "The arm may be hiding the object: it can move aside for the tracker to look again."
        text = " ".join(filter(None, [remark, request, offer if may_look else "", _KEEP_CLEAR]))
        answer = _ask(log, attempt, dialogue, Prompt(kind="review", text=text, may_look=may_look))
        if answer.action != "look":
            log.update(_as_answered(attempt, answer))
            return
        may_look, remark = False, run.remark
        try:
            attempt = _look(attempt, run, dialogue, interlock)
        except SimrealError as error:
            remark = f"{remark} {error}".strip()


def _look(attempt: Attempt, run: TrialRun, dialogue: Dialogue, interlock: Interlock) -> Attempt:
    """The attempt, with what the tracker proposes once the arm is out of its way."""
    assert run.outcome.trace is not None
    interlock.resume()
    dialogue.tell("the arm is moving aside, for the tracker to look again.")
    if (score := look_again(dialogue.console, attempt.seed, run.outcome.trace)) is None:
        return attempt
    return replace(
        attempt,
        proposed_progress=round(score.progress, 4),
        proposed_success=score.success,
        reason=f"{_STOPPED}; {_SECOND_LOOK}" if run.stopped else _SECOND_LOOK,
    )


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
        log.update(_as_answered(attempt, _ask(log, attempt, dialogue, prompt)))


def _ask(log: TrialLog, attempt: Attempt, dialogue: Dialogue, prompt: Prompt) -> Answer:
    def keep_draft(draft: Answer) -> None:
        log.update(replace(attempt, progress=draft.progress, success=draft.success))

    drafted = _has_draft(attempt)
    prompt = replace(
        prompt,
        progress=attempt.progress if drafted else attempt.proposed_progress,
        success=attempt.success if drafted else attempt.proposed_success,
        stages=_stages(dialogue.console.task),
        keep_draft=keep_draft,
    )
    accepted = attempt.proposed_progress, attempt.proposed_success
    while _is_doubtful(answer := dialogue.ask(prompt)) and (answer.progress, answer.success) != accepted:
        accepted = answer.progress, answer.success
        keep_draft(answer)
        text = f"A success, with a progress of only {answer.progress:g}? Confirm or correct it. {_KEEP_CLEAR}"
        prompt = replace(prompt, text=text, progress=answer.progress, success=answer.success)
    return answer


def _is_doubtful(answer: Answer) -> bool:
    return answer.action == "confirm" and bool(answer.success) and (answer.progress or 0) < DOUBTFUL_PROGRESS


def _stages(task: Task) -> tuple[Stage, ...]:
    if not task.stages:
        return ()
    nothing = "none of them" if len(task.stages) > 1 else f"not {task.stages[0]}"
    named = [(nothing, ""), *describe_stages(task).items()]
    scores = map(task.stage_score, range(len(named)))
    return tuple(
        Stage(name=name, meaning=meaning, progress=progress, success=success)
        for (name, meaning), (progress, success) in zip(named, scores, strict=True)
    )


def _has_draft(attempt: Attempt) -> bool:
    typed = attempt.progress, attempt.success
    return typed not in ((None, None), (attempt.proposed_progress, attempt.proposed_success))


def _request(attempt: Attempt, console: OperatorConsole) -> str:
    if _has_draft(attempt):
        return "Confirm or correct the score that you typed."
    if attempt.proposed_progress is not None:
        return "Confirm or correct the tracker's score."
    if console.task.stages:
        unseen = "The tracker could not score this trial. " if console.task.has_scene else ""
        return f"{unseen}Give the last stage that it reached."
    task, rig = console.task.for_seed(attempt.seed), console.rig
    gripper = gripper_pose(start_pose(task, rig.calibration, rig.profile))[0]
    distance = task.distance(gripper, task.start(attempt.seed).pose)
    return (
        "The tracker could not score this trial. Progress is the share of the starting distance that was "
        f"closed: the {'gripper' if task.kind == 'reach' else 'object'} began {100 * distance:.1f} cm "
        f"from its goal. It is a success if {describe_success(task)}."
    )


def _as_answered(attempt: Attempt, answer: Answer) -> Attempt:
    reason = "; ".join(filter(None, [attempt.reason, answer.reason.strip()]))
    attempt = replace(attempt, review="confirmed", reason=reason)
    if answer.action != "confirm":
        status = "redone" if answer.action == "redo" else "discarded"
        return replace(attempt, status=status, progress=None, success=None)
    agreed = answer.success == attempt.proposed_success and (
        abs((answer.progress or 0) - (attempt.proposed_progress or 0)) < SAME_PROGRESS
    )
    return replace(
        attempt,
        status="scored",
        progress=answer.progress,
        success=answer.success,
        scored_by="tracker" if agreed else "operator",
    )
