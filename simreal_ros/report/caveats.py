"""What a verdict leaves unknown, and the trials that did not simply run and get a score."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from simreal_ros.report import belief as belief_wording
from simreal_ros.report import counted, listed
from simreal_ros.report import race as race_wording
from simreal_ros.trials.log import SETTLED, Attempt
from simreal_ros.verdict.claims import TaskVerdict
from simreal_ros.verdict.estimates import Estimate
from simreal_ros.verdict.validation import SPOT_CHECK_TRIALS

_MOST_LISTED = 6
_NO_HARDWARE = {
    None: "How any policy does on the real arm, or which is best there: no real trial has been run.",
    "emulated": "How any policy does on a real arm: these trials were emulated.",
    "mujoco": "How any policy does on a real arm: these trials ran in MuJoCo, on the twin itself.",
}


def irregular_attempts(task: TaskVerdict) -> list[Attempt]:
    """Those that were stopped, redone, discarded or left unscored, or in which the policy failed."""
    attempts = (one for log in task.evidence.logs for one in log.attempts)
    return [one for one in attempts if one.status != "scored" or one.reason or one.failure]


def irregularities(task: TaskVerdict) -> Iterator[str]:
    """One line for each policy, status and reason."""
    groups = defaultdict(list)
    for one in irregular_attempts(task):
        reason = "; ".join(filter(None, [one.reason, one.failure])) or "no reason was given"
        groups[one.policy, one.status, " ".join(reason.split()).rstrip(".")].append(str(one.trial))
    for (policy, status, reason), trials in sorted(groups.items()):
        which = f"trial{'s' if trials[1:] else ''} {', '.join(trials)}"
        if len(trials) > _MOST_LISTED:
            which = f"{len(trials)} trials from {trials[0]} to {trials[-1]}"
        yield f"{task.label(policy)}, {which}, {status}: {reason}."


def moved_cameras(task: TaskVerdict) -> Iterator[str]:
    """Cautions on the trials that began with a fixed camera out of place."""
    for log in task.evidence.logs:
        # The first attempt alone is compared with the dataset, and later ones with it.
        if log.attempts and (first := log.attempts[0]).camera_shift:
            yield (
                f"The study began with a camera out of place. {first.camera_notes} A policy that reads it "
                "may do better with it put back."
            )
    later = (one for one in _counted_attempts(task) if one.attempt > 1)
    if moved := [one for one in later if one.camera_shift]:
        each = Counter(one.policy for one in moved)
        trials = listed([f"{counted(count, 'trial')} of {task.label(name)}" for name, count in each.items()])
        yield (
            f"A fixed camera was up to {max(one.camera_shift or 0 for one in moved):.0f} px from where the "
            f"study began in {trials}. That can break a policy, yet every trial counts. See camera_notes in "
            "the log."
        )


def twin_beliefs(task: TaskVerdict, *, real: bool) -> list[str]:
    """What checks found of the policies that take the twin for real, or of the others."""
    beliefs = {task.label(name): belief for name, belief in task.evidence.beliefs.items()}
    return belief_wording.findings(beliefs, real=real)


def _counted_attempts(task: TaskVerdict) -> list[Attempt]:
    return [one for log in task.evidence.logs for one in log.attempts if one.status in SETTLED]


def unknowns(task: TaskVerdict) -> Iterator[str]:
    hardware_type = task.evidence.hardware_type
    if hardware_type != "real":
        yield _NO_HARDWARE[hardware_type]
    if unchecked := [task.label(name) for name, belief in task.evidence.beliefs.items() if belief is None]:
        yield f"{belief_wording.unchecked(unchecked)} `simreal check` does that."
    if hardware_type is None:
        return
    if undecided := [one for one in task.differences if not one.established_by]:
        shown, rest = undecided[:_MOST_LISTED], undecided[_MOST_LISTED:]
        pairs = "; ".join(f"{task.label(one.first)} and {task.label(one.second)}" for one in shown)
        more = f", and {counted(len(rest), 'more pair')}" if rest else ""
        yield f"Which is the better of {pairs}{more}. Undecided does not mean equal."
    if task.race:
        yield from race_wording.unknowns(task.race, task.label)
    left_out = task.race.left_out if task.race else ()
    if untried := [name for name in task.estimates if name not in task.tried and name not in left_out]:
        yield f"The arm's score of each policy with no scored trial: {listed(map(task.label, untried))}."
    if task.unvalidated:
        yield (
            f"Whether the twin's score can be trusted for {listed(map(task.label, task.unvalidated))}. "
            f"That takes {SPOT_CHECK_TRIALS} trials of the policy, or a validation of its family."
        )
    for name, one in task.estimates.items():
        yield from _of_policy(task.label(name), one)
    if unmeasured := [one for one in _counted_attempts(task) if one.camera_notes and not one.camera_shift]:
        yield (
            f"Whether the fixed cameras were in place in {counted(len(unmeasured), 'trial')}, where that "
            "could not be measured."
        )
    if unused := task.evidence.unused:
        yield (
            f"What the trials in {', '.join(map(str, unused))} show. Each plan takes its own risk, so report "
            "them all, and not only the one that came out best."
        )
    if task.evidence.has_table:
        yield (
            "How the trials were chosen, as they come without a plan. The claims hold only if the starts "
            "were drawn at random, the number of trials was fixed beforehand, and no simulator was tuned "
            "on them."
        )
    if any(not one.paired for one in task.differences):
        yield "Whether the policies met equally hard starts. They share too few to be paired."
    elif task.evidence.has_table and len({frozenset(one.scores) for one in task.tried.values()}) > 1:
        yield "Why the policies ran different starts. Each comparison uses only those that both ran."
    yield "Anything about other tasks, objects, starts or arms."


def _of_policy(name: str, one: Estimate) -> Iterator[str]:
    if one.unscored and one.scored:
        yield (
            f"The score of {one.unscored} of the {len(one.scores)} trials of {name}. Its interval and its "
            "comparisons allow for any score that they could have had."
        )
    if one.failures:
        yield (
            f"How {name} does when it runs as it should: it failed in {one.failures} of its trials, "
            "which count as they ended."
        )
    if one.corrected:
        yield (
            f"Who was right in the {counted(one.corrected, 'trial')} of {name} whose tracked "
            "score the operator changed. The operator's counts; the log has both."
        )
    if one.repeated:
        yield (
            f"How {name} would have scored in {counted(one.repeated, 'redone or interrupted attempt')}. "
            "The claims assume that the outcome was not the reason."
        )
