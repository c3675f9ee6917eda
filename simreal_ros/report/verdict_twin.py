"""What a verdict's trials show about its twin, or about several."""

from collections.abc import Iterator

from simreal_ros import stats
from simreal_ros.report import TextTable, counted, number
from simreal_ros.report.answer import WHERE
from simreal_ros.report.caveats import twin_beliefs
from simreal_ros.verdict.agreement import MAX_MMRV, MIN_PEARSON, MIN_POLICIES, within_bands
from simreal_ros.verdict.claims import TaskVerdict
from simreal_ros.verdict.estimates import Estimate
from simreal_ros.verdict.validation import SPOT_CHECK_TRIALS, OrderCheck, Validation


def twins_table(task: TaskVerdict) -> TextTable:
    rows = [
        [
            one.twin or "unnamed",
            one.source,
            task.label(max(one.means, key=one.means.__getitem__)),
            *(number(value, 2, "-") for value in (one.mmrv, one.mean_gap, one.pearson, one.correlation)),
        ]
        for one in task.twins
    ]
    return TextTable(["twin", "from", "its best", "MMRV", "mean gap", "Pearson", "start by start"], rows)


def twins_notes(task: TaskVerdict) -> Iterator[str]:
    closest, used = task.twins[0], next((one for one in task.twins if one.used), None)
    compared = counted(len(closest.means), "policy", "policies")
    if task.twins[1:]:
        yield (
            f"{closest.twin} is the closest on the {compared} that all ran, by MMRV and then by mean gap. "
            "That describes these trials, and is no claim."
        )
    yield (
        f"The intervals use {used.twin if used else 'no twin'}. A twin that is chosen on these trials may "
        "only guide new ones."
    )


def findings(task: TaskVerdict) -> Iterator[str]:
    kind = task.evidence.hardware_type
    yield from twin_beliefs(task, real=True)
    if task.order_check:
        yield from _order(task, task.order_check)
    if kind is None or not any(one.runs.sim for one in task.tried.values()):
        return
    yield _saving(task, kind)
    if any(not log.plan.twin_fitted for log in task.evidence.logs):
        yield "The twin was not fitted to this arm."
    is_new = all(one.agreement != task.agreement for one in task.validations.values())
    if task.agreement and is_new and len(task.tried) >= MIN_POLICIES:
        yield f"Over all the policies tried {WHERE[kind]}: {_measures(task.agreement)}."
    yield from (_validation(one, kind) for one in task.validations.values())
    yield from (_gap(task.label(name), one, kind) for name, one in task.tried.items() if one.large_gap)


def _saving(task: TaskVerdict, kind: str) -> str:
    saved, run = task.trials_saved, sum(len(one.scores) for one in task.tried.values())
    found = [
        f"{one.correlation:.2f} for {task.label(name)}"
        for name, one in task.tried.items()
        if one.correlation is not None
    ]
    because = f" Its correlation with the trials, start by start: {', '.join(found)}." if found else ""
    if task.race:
        return f"The twin guided the race. A bad one costs trials, but makes no claim false.{because}"
    if not any(one.scores.keys() <= one.sim_scores.keys() for one in task.tried.values()):
        return "The simulated runs share no starts with the trials, so the intervals do not use them."
    if saved is None:
        return "The trials are too few to say how many the twin saved."
    if saved > 0:
        return (
            f"The twin saved about {counted(saved, f'{kind} trial')}: without it, these widths take about "
            f"{run + saved}, not {run}.{because}"
        )
    return f"The twin saved no trials: the intervals are no narrower than without it.{because}"


def _measures(found: stats.Agreement) -> str:
    parts = []
    for label, name in (("MMRV", "mmrv"), ("Pearson", "pearson")):
        span = found.intervals.get(name)
        about = " (roughly {:.2f}..{:.2f})".format(*span) if span else ""
        parts.append(f"{label} {number(getattr(found, name))}{about}")
    return ", ".join(parts)


def _validation(one: Validation, kind: str) -> str:
    who = f"the family {one.family}" if one.family else "the policies that name no family"
    bands = f"the bands of MMRV at most {MAX_MMRV} and Pearson at least {MIN_PEARSON}"
    if one.agreement is None or one.status == "not tested":
        return (
            f"Its ranking is not validated for {who}: that takes {MIN_POLICIES} policies that differ, "
            f"with {SPOT_CHECK_TRIALS} trials each."
        )
    if one.status == "failed" and within_bands(one.agreement, len(one.policies)):
        return (
            f"It failed validation for {who}: it is far off for each, and on the arm they score too much "
            "alike to have a ranking."
        )
    if one.status == "failed":
        return f"Its ranking failed validation for {who}: {_measures(one.agreement)}, outside {bands}."
    covers = "this twin, task and family" if one.family else "this twin and task, and those policies"
    spans = one.agreement.intervals
    firm = spans["mmrv"][1] <= MAX_MMRV and spans["pearson"][0] >= MIN_PEARSON
    doubt = "" if firm else " The measures' intervals reach outside the bands, so more trials could undo it."
    return (
        f"Its ranking is validated {WHERE[kind]} for {who}: {_measures(one.agreement)}, within {bands}. "
        f"That covers {covers} only.{doubt}"
    )


def _gap(name: str, one: Estimate, kind: str) -> str:
    assert one.interval is not None and one.sim_mean is not None
    inside = one.interval.low <= one.sim_mean <= one.interval.high
    return (
        f"Large gap: {name} scores {one.sim_mean:.2f} in the twin and {one.interval.estimate:.2f} "
        f"{WHERE[kind]}{', though its interval still allows no gap' if inside else ''}."
    )


def _order(task: TaskVerdict, check: OrderCheck) -> Iterator[str]:
    if check.kept:
        yield f"The panel keeps the known order of {len(check.order)} policies. That is no validation."
        return
    yield f"The panel does not keep the known order (Spearman {number(check.spearman, 2)})."
    for swap in check.swaps:
        how = "beyond chance" if swap.beyond_chance else "which chance could give"
        yield f"It scores {task.label(swap.worse)} no lower than {task.label(swap.better)}, {how}."
