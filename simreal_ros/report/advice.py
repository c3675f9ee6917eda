"""What a verdict leaves unknown, and what to run next."""

import itertools
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from simreal_ros.report import counted
from simreal_ros.report import race as race_wording
from simreal_ros.stats.race.planning import trials_for_new_race
from simreal_ros.trials.log import TrialLog
from simreal_ros.trials.plan import DEFAULT_SCORE, MAX_TRIALS, default_folder
from simreal_ros.trials.schedule import most_trials_left
from simreal_ros.verdict.claims import TaskVerdict, Verdict, paired_scores
from simreal_ros.verdict.estimates import FEWEST_TO_MEASURE, Estimate
from simreal_ros.verdict.evidence import panel_folder
from simreal_ros.verdict.validation import SPOT_CHECK_TRIALS

SHORTLIST = 3
ROUNDS_TO_BEGIN_WITH = 20

_NO_HARDWARE = {
    None: "How any policy does on the real arm, or which is best there: no real trial has been run.",
    "emulated": "How any policy does on a real arm: these trials were emulated.",
    "mujoco": "How any policy does on a real arm: these trials ran in MuJoCo, on the twin itself.",
}


@dataclass(frozen=True)
class NextStep:
    advice: str
    command: str = ""


def unknowns(task: TaskVerdict) -> Iterator[str]:
    hardware_type = task.evidence.hardware_type
    if hardware_type != "real":
        yield _NO_HARDWARE[hardware_type]
    if hardware_type is None:
        return
    if undecided := [one for one in task.differences if not one.established_by]:
        pairs = "; ".join(f"{one.first} and {one.second}" for one in undecided[:6])
        more = f", and {len(undecided) - 6} more pairs" if len(undecided) > 6 else ""
        yield f"Which is the better of {pairs}{more}. Undecided does not mean equal."
    if task.race:
        yield from race_wording.unknowns(task.race)
    left_out = task.race.left_out if task.race else ()
    if untried := [name for name in task.estimates if name not in task.tried and name not in left_out]:
        yield f"The score on the arm of each policy without a scored trial: {', '.join(untried)}."
    if unvalidated := _unvalidated(task):
        yield (
            f"Whether the twin's score can be trusted for {', '.join(unvalidated)}. That takes "
            f"{SPOT_CHECK_TRIALS} trials of the policy, or a validation of its family."
        )
    for name, one in task.estimates.items():
        yield from _caveats(name, one)
    if unused := task.evidence.unused:
        yield (
            f"What the trials in {', '.join(map(str, unused))} show. Each plan takes its own risk, so report "
            "them all, and not only the one that came out best."
        )
    if any(one.runs.real for one in task.estimates.values()):
        yield (
            "How the trials were chosen, as they come without a plan. The claims hold only if the starts "
            "were drawn at random, the number of trials was fixed beforehand, and the simulator was not "
            "tuned on them."
        )
        if len({frozenset(one.scores) for one in task.tried.values()}) > 1:
            yield "Why the policies ran different starts. Each comparison uses only those that both ran."
    yield "Anything about other tasks, objects, starts or arms."


def _caveats(name: str, one: Estimate) -> Iterator[str]:
    if one.unscored:
        yield (
            f"The score of {one.unscored} of the {len(one.scores)} trials of {name}. Its interval and its "
            "comparisons allow for any score that they could have had."
        )
    if one.failures:
        yield (
            f"How {name} does when it runs as it should: it failed in {one.failures} of its trials, "
            "which count as they ended. The log's failure column says why."
        )
    if one.corrected:
        yield (
            f"Who was right in the {counted(one.corrected, 'trial')} of {name} whose tracked "
            "score the operator changed. The operator's counts; the log has both."
        )
    if one.repeated:
        yield (
            f"How {name} would have scored in {counted(one.repeated, 'redone or interrupted attempt')}. "
            "The claims assume that the outcome was not the reason; see the log."
        )


def _unvalidated(task: TaskVerdict) -> list[str]:
    if task.evidence.hardware_type == "mujoco":
        return []
    simulated = [name for name, one in task.estimates.items() if one.runs.sim]
    return [name for name in simulated if task.validation_status(name) == "unvalidated"]


def next_steps(task: TaskVerdict, verdict: Verdict) -> list[NextStep]:
    steps = [step for log in task.evidence.logs if (step := _finish(log))]
    if task.race and (log := task.evidence.race_log):
        steps += [
            NextStep(text, _resume_command(log, *flags)) for text, flags in race_wording.next_steps(task.race)
        ]
    if task.order_check and not task.order_check.kept:
        steps.append(_refit("The panel does not keep the order that you know. Before spending real trials"))
    if task.evidence.hardware_type != "real":
        return steps + list(_first_real_trials(task, verdict))
    if not steps:
        steps += _separate_the_leaders(task, verdict)
    fresh = [name for name in _unvalidated(task) if not task.estimates[name].runs.tried]
    if fresh and not task.race:
        command = _trials_command(task, fresh, "--trials", SPOT_CHECK_TRIALS)
        steps.append(NextStep(f"Spot-check {', '.join(fresh)} on the arm.", command))
    failed = any(one.status == "failed" for one in task.validations.values())
    if failed or any(one.large_gap for one in task.estimates.values()):
        steps.append(_refit("The twin and the arm disagree. Before relying on another panel"))
    if task.race:
        return steps or [NextStep("Nothing more is needed. Another --policy may join the race at any time.")]
    if not any(one.runs.sim for one in task.estimates.values()):
        steps.append(
            NextStep("Simulate the same starts, and ten more for each trial, to narrow the intervals.")
        )
    done = "Nothing more is needed to rank these policies. For a narrower interval, plan new trials."
    return steps or [NextStep(done, "simreal plan --width 0.1")]


def _resume_command(log: TrialLog, *flags: str) -> str:
    plan, panel = log.plan, panel_folder(log)
    if panel is None:
        return ""
    is_default = log.folder.resolve() == default_folder(panel, plan.hardware_type).resolve()
    out = [] if is_default else ["--out", log.folder]
    port = ["--usb-port", "PORT"] if plan.hardware_type == "real" else []
    return _command("trials", panel, "--hardware-type", plan.hardware_type, *port, *out, *flags)


def _finish(log: TrialLog) -> NextStep | None:
    command = _resume_command(log)
    if left := most_trials_left(log):
        count = f"up to {left}" if log.plan.stop_early or log.plan.race else left
        return NextStep(f"Finish the plan, which has {count} trials left.", command)
    if any(one.status == "unscored" for one in log.attempts):
        return NextStep("Score the unscored trials yourself, from their photographs.", command)
    return None


def _first_real_trials(task: TaskVerdict, verdict: Verdict) -> Iterator[NextStep]:
    leaders = list(task.estimates)[:SHORTLIST]
    which = "the leading policies" if len(task.estimates) > SHORTLIST else "these policies"
    forecast, budget = _forecast(task, verdict, leaders)
    yield NextStep(
        f"Race {which} on the real arm, which stops once the best is known.{forecast}",
        _trials_command(task, leaders, "--budget", budget, *_score_flags(verdict)),
    )
    if task.evidence.hardware_type is None and task.order_check is None and len(task.estimates) > 1:
        yield NextStep(
            "Until then, if you know the order of some checkpoints, see whether the panel keeps it: add "
            "--known-order BEST ... WORST."
        )


def _forecast(task: TaskVerdict, verdict: Verdict, leaders: list[str]) -> tuple[str, int]:
    """A sentence on how many trials a race of the leaders would take, and the budget to begin with."""
    usual = ROUNDS_TO_BEGIN_WITH * len(leaders)
    runs = [task.estimates[name].runs.sim.values() for name in leaders]
    if len(runs) < 2 or min(map(len, runs)) < SPOT_CHECK_TRIALS:
        return "", usual
    scores = [np.array(sorted(row.value(verdict.score) for row in own)) for own in runs]
    trials = trials_for_new_race(scores, alpha=verdict.alpha, most=MAX_TRIALS)
    opening = " If they differ there as in the twin, "
    if trials is None:
        return f"{opening}{MAX_TRIALS} trials would name no winner, but {usual} say which to use.", usual
    return f"{opening}{trials} trials in all name it four times in five; a real arm is noisier.", trials


def _separate_the_leaders(task: TaskVerdict, verdict: Verdict) -> Iterator[NextStep]:
    leader = next(iter(task.tried), None)
    open_pairs = [one for one in task.differences if not one.established_by]
    closest = next((one for one in open_pairs if one.first == leader), None)
    if closest is None:
        return
    names = [closest.first, closest.second]
    first, second = paired_scores(*(task.estimates[name] for name in names))
    seen = ~np.isnan(first + second)
    advice = (
        f"To tell {names[0]} from {names[1]}, race them; adding to these trials would void the intervals."
    )
    budget: int | None = 2 * ROUNDS_TO_BEGIN_WITH
    if seen.sum() >= FEWEST_TO_MEASURE:
        budget = trials_for_new_race([first[seen], second[seen]], alpha=verdict.alpha, most=MAX_TRIALS)
        if budget is None:
            yield NextStep(
                f"If {names[0]} and {names[1]} are as close as they look, {MAX_TRIALS} trials would "
                "not tell them apart. Choose between them on other grounds."
            )
            return
        advice += f" If they differ as much as they seem to, {budget} trials decide it four times in five."
    yield NextStep(advice, _trials_command(task, names, "--budget", budget, *_score_flags(verdict)))


def _refit(reason: str) -> NextStep:
    return NextStep(
        f"{reason}, fit the twin to a new recording of this arm (simreal capture, then simreal sysid) and "
        "match its cameras. Never tune it on trials that a verdict uses."
    )


def _score_flags(verdict: Verdict) -> list[str]:
    return [] if verdict.score == DEFAULT_SCORE else ["--score", verdict.score]


def _trials_command(task: TaskVerdict, policies: Iterable[str], *flags: object) -> str:
    """The ``simreal trials`` command, or "" if the policies do not come from one panel."""
    names = list(policies)
    panels = {task.evidence.policies[name].panel for name in names}
    if len(panels) > 1 or (panel := panels.pop()) is None:
        return ""
    usual = default_folder(panel, "real")
    numbered = (usual.with_name(f"{usual.name}-{number}") for number in itertools.count(2))
    out = ["--out", next(folder for folder in numbered if not folder.exists())] if usual.exists() else []
    chosen = [word for name in names for word in ("--policy", name)]
    rig = ["--hardware-type", "real", "--usb-port", "PORT"]
    return _command("trials", panel, *rig, *chosen, *flags, *out)


def _command(*words: object) -> str:
    return shlex.join(["simreal", *map(str, words)])
