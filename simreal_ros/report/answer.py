"""How a verdict opens: which policy to use, how sure that is, and what should give one pause."""

import math
from collections.abc import Iterator

from simreal_ros import stats
from simreal_ros.report import counted, listed, with_confidence
from simreal_ros.report.caveats import moved_cameras, twin_beliefs
from simreal_ros.trials.plan import StudyInputs
from simreal_ros.verdict.claims import TaskVerdict, Verdict
from simreal_ros.verdict.drift import Drift

WHERE = {"real": "on the real arm", "emulated": "on the emulated rig", "mujoco": "in MuJoCo"}
NOTABLE_LEAD = 0.1
"""In success, over a policy that was recommended for its progress."""


def span(interval: stats.Interval) -> str:
    """Bounds rounded outward, so that the printed interval contains the computed one."""
    return f"{math.floor(interval.low * 100 + 1e-9) / 100:.2f}..{_rounded_up(interval.high)}"


def choice(task: TaskVerdict) -> str:
    named = task.label(task.choice.recommended)
    if task.best or (task.race and task.race.ended == "margin"):
        return f"Use {named}."
    if len(task.entered or task.estimates) == 1:
        return f"The only policy {'tried' if task.entered else 'simulated'} is {named}."
    return f"If you must choose now, use {named}."


def full_name(task: TaskVerdict, policy: str) -> str:
    """A sentence on what a policy's label stands for, or nothing if it says it all."""
    label, served = task.label(policy), task.estimates[policy].runs.checkpoint
    if served:
        return f"{policy} is {served}."
    return "" if label == policy else f"{label} is {policy}."


def confidence(task: TaskVerdict, verdict: Verdict) -> str:
    if (kind := task.evidence.hardware_type) is None:
        if len(task.estimates) == 1:
            return "There are no real trials of it."
        return (
            f"That is a guess: it has the best {verdict.score} in simulation, and there are no real trials."
        )
    shortfall, interval = task.choice.shortfall, task.estimates[task.choice.recommended].interval
    if shortfall is not None and shortfall >= 1:
        return f"That is a guess: {_why_a_guess(task)}."
    if interval is None:
        return "Nothing is established: no trial has a score yet."
    opening, mean = with_confidence(verdict.alpha).capitalize(), f"mean {verdict.score} {WHERE[kind]}"
    field = f"the {len(task.entered)} {'shortlisted' if task.race and task.race.left_out else 'tried'}"
    proviso = " That assumes a number of trials fixed beforehand." if task.evidence.has_table else ""
    if shortfall is None:
        return f"{opening}, its {mean} lies within {span(interval)}.{proviso}"
    if task.best:
        return f"{opening}, it has the best {mean} of {field}, or is tied for it.{proviso}"
    rivals = [name for name in task.choice.candidates if name != task.choice.recommended]
    undecided = f" It is undecided against {listed(map(task.label, rivals), most=5)}." if rivals else ""
    behind = f"at most {_rounded_up(shortfall)} behind the best of {field}"
    return f"{opening}, its {mean} is {behind}.{undecided}{proviso}"


def starts(task: TaskVerdict) -> str:
    """Which starts the claim is about, for studies with no panel."""
    studies = [log.plan.study for log in task.evidence.logs if log.plan.study]
    return " ".join(dict.fromkeys(map(_starts, studies)))


def _starts(study: StudyInputs) -> str:
    if study.has_scene:
        return "The claim is about starts drawn at random from the task's scene."
    if study.dataset and study.dataset.starts:
        return (
            f"The claim is about the starts of {counted(len(study.dataset.starts), 'episode')} in "
            f"{study.dataset.path}, drawn at random and matched by hand."
        )
    return "The claim is about starts like those that the operator chose, one for each round."


def _why_a_guess(task: TaskVerdict) -> str:
    if not task.tried:
        return "no trial has a score yet"
    if unscored := [name for name in task.choice.candidates if name not in task.tried]:
        names = listed(map(task.label, unscored))
        return f"{names} {'have' if unscored[1:] else 'has'} no scores to compare with"
    if task.drift:
        return "it has the best mean, but the results drifted"
    return "the trials cannot yet say how far it is behind the best"


def cautions(task: TaskVerdict, score: str) -> Iterator[str]:
    for panel, left in task.evidence.unfinished.items():
        lacking = [
            f"{counted(count, 'seed')} of {task.label(name) if name in task.estimates else name}"
            for name, count in left.items()
        ]
        yield (
            f"The panel in {panel} is unfinished: it lacks {listed(lacking, most=10)}, so its simulated "
            "means may cover different starts. Run its `simreal panel` command again to finish it."
        )
    if any(log.plan.study and log.plan.study.starts_from == "dataset" for log in task.evidence.logs):
        yield (
            "Training starts flatter an overfitted checkpoint. If the policies learned from these episodes, "
            "new starts may rank them differently. To try that, plan a study on episodes that training left "
            "out (--episodes), or with no --dataset."
        )
    yield from (doubts := twin_beliefs(task, real=False))
    if doubts and task.tried:
        yield "A twin that misleads a policy saves fewer trials, but makes no claim from them false."
    yield from moved_cameras(task)
    if task.drift:
        yield (
            f"The results drifted: {_drift(task, task.drift[0])}. Every claim here assumes a steady "
            "bench, so find what changed before you rely on one."
        )
    rates = [one.trial_means.get("success") for one in task.tried.values()]
    if rates and all(rate == 0 for rate in rates):
        yield "No policy succeeded in any scored trial."
    if score == "progress":
        yield from _more_successful(task)
    if task.race and (left_out := task.race.left_out):
        names = listed(map(task.label, left_out), most=10)
        yield f"Never tried, so nothing is claimed of {'them' if left_out[1:] else 'it'}: {names}."


def _drift(task: TaskVerdict, drift: Drift) -> str:
    what = f"the score of {task.label(drift.policy)}"
    if drift.rival:
        what = f"the lead of {task.label(drift.policy)} over {task.label(drift.rival)}"
    return f"{what} went from {drift.earlier:.2f} to {drift.later:.2f} after {drift.after} trials"


def _more_successful(task: TaskVerdict) -> Iterator[str]:
    means = {name: one.trial_means if task.entered else one.sim_means for name, one in task.estimates.items()}
    rates = {name: own["success"] for name, own in means.items() if "success" in own}
    chosen = task.choice.recommended
    if (
        chosen in rates
        and rates[top := max(rates, key=rates.__getitem__)] >= rates[chosen] + NOTABLE_LEAD - 1e-9
    ):
        remedy = "plan the next trials with" if task.evidence.logs else "add"
        yield (
            f"{task.label(top)} succeeded more often: {rates[top]:.0%}, against {rates[chosen]:.0%} for "
            f"{task.label(chosen)}, which is chosen on progress. If success is what counts, {remedy} "
            "--score success."
        )


def _rounded_up(bound: float) -> str:
    return f"{math.ceil(100 * bound - 1e-9) / 100:.2f}"
