"""A verdict as text, JSON and a page. The terminal and the page show the same sentences."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from simreal_ros import stats
from simreal_ros.report import Block, TextTable, advice, counted, number
from simreal_ros.report import race as race_wording
from simreal_ros.report.agreement_figure import draw_diagonal
from simreal_ros.report.page import colour_of, figure_uri, policy_label, write_page
from simreal_ros.verdict.agreement import MAX_MMRV, MIN_PEARSON, MIN_POLICIES
from simreal_ros.verdict.claims import Difference, TaskVerdict, Verdict
from simreal_ros.verdict.estimates import Estimate
from simreal_ros.verdict.validation import SPOT_CHECK_TRIALS, OrderCheck, Validation

_WHERE = {"real": "on the real arm", "emulated": "on the emulated rig", "mujoco": "in MuJoCo"}
_WARNINGS = {
    None: "Simulation alone: nothing is claimed about the real arm.",
    "emulated": "These trials are emulated, on a virtual rig. They are no evidence about hardware.",
    "mujoco": "These trials are a rehearsal in MuJoCo. They are no evidence about a real arm.",
}


@dataclass(frozen=True, kw_only=True)
class Section:
    """The text for one task."""

    title: str
    warning: str
    headline: str
    table: TextTable
    notes: Sequence[str]
    lists: Mapping[str, Sequence[str]]
    """Bullet points, by heading."""
    steps: Sequence[advice.NextStep]


def task_sections(verdict: Verdict) -> list[Section]:
    return [_section(task, verdict) for task in verdict.tasks]


def risk_statement(verdict: Verdict) -> str:
    if not verdict.claims:
        return ""
    if races := [task.race for task in verdict.tasks if task.race]:
        if len(verdict.tasks) == 1:
            return race_wording.guarantee(races[0], alpha=verdict.alpha)
        return (
            f"Each race takes a risk of {verdict.alpha:g} of its own. The {verdict.claims} intervals and "
            f"comparisons carry a separate risk of {verdict.alpha:g} together."
        )
    confidence = f"with {100 * (1 - verdict.alpha):g}% confidence"
    if verdict.claims == 1:
        return f"The interval holds {confidence}."
    each = f"each has α = {verdict.risk:.2g}"
    return f"All {verdict.claims} intervals and comparisons hold together {confidence}: {each}."


def write_verdict(path: Path, verdict: Verdict, sections: Sequence[Section]) -> None:
    pictures = [figure_uri(_plot(task, verdict.score)) for task in verdict.tasks]
    write_page(path, "verdict.html", tasks=zip(sections, pictures, strict=True), risk=risk_statement(verdict))


def _section(task: TaskVerdict, verdict: Verdict) -> Section:
    evidence, kind = task.evidence, task.evidence.hardware_type
    header = ["policy", f"sim {verdict.score}", "sim runs"]
    if kind:
        header += ["trials", "trial mean", f"{kind} {verdict.score}", "interval", "twin validated?"]
    table = TextTable(header, [_row(task, name)[: len(header)] for name in task.estimates])
    if task.race:
        places = [race_wording.status(task.race, name) for name in task.estimates]
        table = TextTable(
            [*header, "race"], [[*row, place] for row, place in zip(table.rows, places, strict=True)]
        )
    established_first = sorted(task.differences, key=lambda one: not one.established_by)
    return Section(
        title=f"Task {evidence.name}" + (f", twin {evidence.twin}" if evidence.twin else ""),
        warning=_WARNINGS.get(kind, ""),
        headline=_headline(task, verdict.score, verdict.alpha),
        table=table,
        notes=list(_notes(task, verdict.score)),
        lists={
            "Differences": [_difference(one) for one in established_first],
            "The twin": list(_twin(task)),
            "What is not known": list(advice.unknowns(task)),
        },
        steps=advice.next_steps(task, verdict),
    )


def _notes(task: TaskVerdict, score: str) -> Iterator[str]:
    if any(one.runs.sim for one in task.tried.values()):
        yield (
            f"The {task.evidence.hardware_type} {score} is the trial mean, corrected for how much easier "
            "or harder the twin found those starts than the rest."
        )
    for name, one in task.estimates.items():
        if one.runs.checkpoint:
            yield f"{name} is {one.runs.checkpoint}."
        if one.interval and one.interval.note:
            yield f"{name}: {one.interval.note}"


def _headline(task: TaskVerdict, score: str, alpha: float) -> str:
    if task.evidence.hardware_type is None:
        return "No policy is established as best: there are no real trials."
    where = _WHERE[task.evidence.hardware_type]
    if task.race and len(task.race.candidates) + len(task.race.dropped_after) > 1:
        return race_wording.headline(task.race, score=score, where=where, alpha=alpha)
    if not task.tried:
        return "Nothing is established: no trial has a score yet."
    if task.best:
        best = task.best + (f" ({served})" if (served := task.estimates[task.best].runs.checkpoint) else "")
        return f"Of the {len(task.tried)} policies tried, {best} has the best mean {score} {where}."
    name, leader = next(iter(task.tried.items()))
    if len(task.tried) == 1 and leader.interval:
        return f"The mean {score} of {name} {where} lies within {_span(leader.interval)}."
    beaten = {one.second for one in task.differences if one.established_by}
    contenders = ", ".join(name for name in task.tried if name not in beaten)
    return f"Which policy is best {where} is undecided. Of those tried, it may be any of: {contenders}."


def _span(interval: stats.Interval) -> str:
    """Bounds rounded outward, so that the printed interval contains the computed one."""
    low, high = math.floor(interval.low * 100 + 1e-9), math.ceil(interval.high * 100 - 1e-9)
    return f"{low / 100:.2f}..{high / 100:.2f}"


def _row(task: TaskVerdict, name: str) -> list[str]:
    one = task.estimates[name]
    planned = one.runs.log.plan.trials if one.runs.log and not task.race else len(one.scores)
    trials = str(len(one.scores)) + (f" of {planned}" if planned != len(one.scores) else "")
    return [
        name,
        number(one.sim_mean, 2, "-"),
        str(len(one.runs.sim)),
        trials + (f" ({one.unscored} unscored)" if one.unscored else ""),
        number(one.trial_mean, 2, "-"),
        f"{one.interval.estimate:.2f}" if one.interval else "-",
        _span(one.interval) if one.interval else "no claim",
        task.validation_status(name) if one.runs.sim else "-",
    ]


def _difference(one: Difference) -> str:
    partly = one.scored_pairs < one.pairs
    where = f" where both have a score, on {one.scored_pairs} of {one.pairs} starts" if partly else ""
    seen = "" if one.observed is None else f" (seen: {one.observed:+.2f}{where})"
    if one.established_by == "intervals":
        return f"{one.first} is better than {one.second}: their intervals are apart{seen}."
    if one.established_by:
        when = f"after {one.decided_after}" if one.decided_after else f"on {one.pairs}"
        return f"{one.first} is better than {one.second}: decided by N-SCORE {when} pairs{seen}."
    return f"{one.first} against {one.second}: undecided after {counted(one.pairs, 'pair')}{seen}."


def _twin(task: TaskVerdict) -> Iterator[str]:
    kind = task.evidence.hardware_type
    if task.order_check:
        yield from _order(task.order_check)
    if kind is None or not any(one.runs.sim for one in task.tried.values()):
        return
    yield _saving(task, kind)
    if any(not log.plan.twin_fitted for log in task.evidence.logs):
        yield "The twin was not fitted to this arm."
    is_new = all(one.agreement != task.agreement for one in task.validations.values())
    if task.agreement and is_new and len(task.tried) >= MIN_POLICIES:
        yield f"Over all the policies tried {_WHERE[kind]}: {_measures(task.agreement)}."
    yield from (_validation(one, kind) for one in task.validations.values())
    yield from (_gap(name, one, kind) for name, one in task.tried.items() if one.large_gap)


def _saving(task: TaskVerdict, kind: str) -> str:
    saved, run = task.trials_saved, sum(len(one.scores) for one in task.tried.values())
    found = [
        f"{name} {one.correlation:.2f}" for name, one in task.tried.items() if one.correlation is not None
    ]
    because = f" Its correlation with the trials, start by start: {', '.join(found)}." if found else ""
    if task.race:
        return f"The twin guided the race. A bad one costs trials, but makes no claim false.{because}"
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
    if one.status == "failed":
        return f"Its ranking failed validation for {who}: {_measures(one.agreement)}, outside {bands}."
    covers = "this twin, task and family" if one.family else "this twin and task, and those policies"
    spans = one.agreement.intervals
    firm = spans["mmrv"][1] <= MAX_MMRV and spans["pearson"][0] >= MIN_PEARSON
    doubt = "" if firm else " The measures' intervals reach outside the bands, so more trials could undo it."
    return (
        f"Its ranking is validated {_WHERE[kind]} for {who}: {_measures(one.agreement)}, within {bands}. "
        f"That covers {covers} only.{doubt}"
    )


def _gap(name: str, one: Estimate, kind: str) -> str:
    assert one.interval is not None and one.sim_mean is not None
    inside = one.interval.low <= one.sim_mean <= one.interval.high
    return (
        f"Large gap: {name} scores {one.sim_mean:.2f} in the twin and {one.interval.estimate:.2f} "
        f"{_WHERE[kind]}{', though its interval still allows no gap' if inside else ''}."
    )


def _order(check: OrderCheck) -> Iterator[str]:
    if check.kept:
        yield f"The panel keeps the known order of {len(check.order)} policies. That is no validation."
        return
    yield f"The panel does not keep the known order (Spearman {number(check.spearman, 2)})."
    for swap in check.swaps:
        how = "beyond chance" if swap.beyond_chance else "which chance could give"
        yield f"It scores {swap.worse} no lower than {swap.better}, {how}."


def _plot(task: TaskVerdict, score: str) -> Figure:
    kind, count = task.evidence.hardware_type, len(task.estimates)
    paired = {name: one for name, one in task.tried.items() if one.runs.sim}
    figure = Figure(figsize=(10, max(3.6 if paired else 1.8, 1.2 + 0.4 * count)), layout="constrained")
    widths = [3, 2] if paired else [3]
    axes, *others = figure.subplots(1, len(widths), width_ratios=widths, squeeze=False)[0]
    handles = {}
    for row, one in enumerate(task.estimates.values()):
        colour = colour_of(row)
        if one.interval:
            axes.plot([one.interval.low, one.interval.high], [row, row], color=colour, linewidth=3, alpha=0.6)
            (handles[f"{kind}, with its interval"],) = axes.plot(
                one.interval.estimate, row, "o", color=colour
            )
        if one.sim_mean is not None:
            (handles["simulated"],) = axes.plot(one.sim_mean, row, "D", color="#333333", fillstyle="none")
        if one.runs.name in paired:
            sims = [one.runs.sim[seed].value(score) for seed in one.scores]
            others[0].plot(sims, list(one.scores.values()), "o", color=colour, alpha=0.55, markersize=4)
    axes.set_yticks(range(count), [policy_label(name) for name in task.estimates])
    axes.set(xlim=(-0.02, 1.02), ylim=(count - 0.5, -0.5), xlabel=f"mean {score}")
    axes.legend(handles.values(), handles, loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False)
    for scatter in others:
        draw_diagonal(scatter)
        scatter.set(xlabel=f"simulated {score}, start by start", ylabel=f"{kind} {score}")
    return figure


def as_json(verdict: Verdict, sections: Sequence[Section]) -> dict[str, Any]:
    tasks = zip(verdict.tasks, sections, strict=True)
    return {
        "score": verdict.score,
        "alpha": verdict.alpha,
        "claims": verdict.claims,
        "alpha_per_claim": verdict.risk,
        "tasks": {task.evidence.name: _task_json(task, section) for task, section in tasks},
    }


def _task_json(task: TaskVerdict, section: Section) -> dict[str, Any]:
    policies = {
        name: {
            "checkpoint": one.runs.checkpoint,
            "family": one.runs.family,
            "sim_mean": one.sim_mean,
            "sim_runs": len(one.runs.sim),
            "trials": len(one.scores),
            "unscored": one.unscored,
            "repeated": one.repeated,
            "corrected": one.corrected,
            "trial_mean": one.trial_mean,
            "interval": one.interval and asdict(one.interval),
            "correlation": one.correlation,
            "trials_saved": one.trials_saved,
            "gap": one.gap,
            "large_gap": one.large_gap,
            "validation": task.validation_status(name),
        }
        for name, one in task.estimates.items()
    }
    return {
        "hardware_type": task.evidence.hardware_type,
        "twin": task.evidence.twin,
        "warning": section.warning,
        "headline": section.headline,
        "best": task.best,
        "race": task.race and asdict(task.race),
        "policies": policies,
        "differences": [asdict(one) for one in task.differences],
        "trials_saved": task.trials_saved,
        "agreement": task.agreement and asdict(task.agreement),
        "validations": [asdict(one) for one in task.validations.values()],
        "known_order": task.order_check and asdict(task.order_check),
        "unknown": list(advice.unknowns(task)),
        "next": [asdict(step) for step in section.steps],
    }


def as_text(verdict: Verdict, sections: Sequence[Section]) -> Iterator[Block]:
    for section in sections:
        yield "\n".join(filter(None, [section.title, section.warning, section.headline]))
        yield section.table
        yield "\n".join(filter(None, [risk_statement(verdict), *section.notes]))
        for heading, lines in section.lists.items():
            if lines:
                yield "\n".join([heading, *(f"  - {line}" for line in lines)])
        yield "\n".join(["What to run next", *map(_step, section.steps)])


def _step(step: advice.NextStep) -> str:
    return f"  - {step.advice}\n      {step.command}".rstrip()
