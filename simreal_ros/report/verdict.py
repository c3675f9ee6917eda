"""A verdict as text and as a page. Both show the same sentences, and open with the answer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from simreal_ros.report import (
    Block,
    TextTable,
    answer,
    caveats,
    counted,
    number,
    verdict_twin,
    with_confidence,
)
from simreal_ros.report import race as race_wording
from simreal_ros.report.advice import Advice
from simreal_ros.report.agreement_figure import draw_diagonal
from simreal_ros.report.clips import gallery
from simreal_ros.report.page import colour_of, figure_uri, new_figure, write_page
from simreal_ros.verdict.claims import TaskVerdict, Verdict
from simreal_ros.verdict.clips import TrialClip
from simreal_ros.verdict.differences import Difference
from simreal_ros.verdict.estimates import Estimate
from simreal_ros.verdict.gathering import UNNAMED_TASK

_WARNINGS = {
    None: "Simulation alone: nothing is claimed about the real arm.",
    "emulated": "These trials are emulated, on a virtual rig. They are no evidence about hardware.",
    "mujoco": "These trials are a rehearsal in MuJoCo. They are no evidence about a real arm.",
}
_TESTS = {"McNemar": "McNemar's exact test", "Fisher": "Fisher's exact test", "betting": "a betting test"}


class Part(NamedTuple):
    heading: str
    lines: Sequence[str]
    table: TextTable | None = None


@dataclass(frozen=True, kw_only=True)
class Section:
    """The text for one task, in the order that it is shown."""

    title: str
    warning: str
    choice: str
    confidence: str
    starts: str
    full_name: str
    cautions: Sequence[str]
    table: TextTable
    notes: Sequence[str]
    advice: Advice
    parts: Sequence[Part]


def task_sections(verdict: Verdict) -> list[Section]:
    folders: set[Path] = set()
    return [_section(task, verdict, Advice(task, verdict, folders)) for task in verdict.tasks]


def _section(task: TaskVerdict, verdict: Verdict, advice: Advice) -> Section:
    evidence = task.evidence
    title = "Unnamed task" if evidence.name == UNNAMED_TASK else f"Task {evidence.name}"
    established_first = sorted(task.differences, key=lambda one: not one.established_by)
    parts = [
        Part("Stops, redos and discards", list(caveats.irregularities(task))),
        Part("Differences", [_difference(task, one) for one in established_first]),
        Part("The twin", list(verdict_twin.findings(task))),
    ]
    if task.twins:
        parts.append(
            Part(
                "Twins against these trials",
                list(verdict_twin.twins_notes(task)),
                verdict_twin.twins_table(task),
            )
        )
    parts.append(Part("How sure this is", list(_guarantees(task, verdict))))
    parts.append(Part("What is not known", list(caveats.unknowns(task))))
    return Section(
        title=title + (f", twin {evidence.twin}" if evidence.twin else ""),
        warning=_WARNINGS.get(evidence.hardware_type, ""),
        choice=answer.choice(task),
        confidence=answer.confidence(task, verdict),
        starts=answer.starts(task),
        full_name=answer.full_name(task, task.choice.recommended),
        cautions=list(answer.cautions(task, verdict.score)),
        table=_table(task, verdict.score),
        notes=list(_notes(task)),
        advice=advice,
        parts=[part for part in parts if part.lines],
    )


def _table(task: TaskVerdict, score: str) -> TextTable:
    """A column that no policy has a value for is left out."""
    rows = [_cells(task, task.estimates[name], score) for name in task.ranking]
    header = [heading for heading in rows[0] if any(row[heading] for row in rows)]
    return TextTable(header, [[row[heading] or "-" for heading in header] for row in rows])


def _cells(task: TaskVerdict, one: Estimate, score: str) -> dict[str, str]:
    name, kind = one.runs.name, task.evidence.hardware_type
    means = one.trial_means if kind else one.sim_means
    cells = {
        "policy": task.label(name),
        "trials" if kind else "sim runs": _trials(one) if kind else str(len(one.sim_scores)),
        "success": f"{means['success']:.0%}" if "success" in means else "",
        "progress": "" if "progress" in task.evidence.lacks else number(means.get("progress"), 2, ""),
    }
    if kind:
        cells[f"{score} interval"] = answer.span(one.interval) if one.interval else "no claim"
        cells["time to success"] = _time_to_success(one)
        cells[f"sim {score}"] = number(one.sim_mean, 2, "")
        cells["twin validated?"] = task.validation_status(name) if one.runs.sim else ""
        cells["race"] = race_wording.status(task.race, name) if task.race else ""
    return cells


def _trials(one: Estimate) -> str:
    log, done = one.runs.log, len(one.scores)
    planned = f" of {log.plan.trials}" if log and not log.plan.race and log.plan.trials != done else ""
    return f"{done}{planned}" + (f" ({one.unscored} unscored)" if one.unscored else "")


def _time_to_success(one: Estimate) -> str:
    if one.time_to_success is None:
        return ""
    timed, successes = one.timed_successes, len(one.success_times)
    return f"{one.time_to_success:.1f} s" + (f" ({timed} of {successes} timed)" if timed < successes else "")


def _notes(task: TaskVerdict) -> Iterator[str]:
    for name in task.ranking:
        one, label = task.estimates[name], task.label(name)
        if name != task.choice.recommended and (full_name := answer.full_name(task, name)):
            yield full_name
        if one.interval and one.interval.note:
            yield f"{label}: {one.interval.note}"
    if any(one.timed_successes for one in task.estimates.values()):
        yield (
            "Time to success is the median of the successes that the operator marked as done. It leaves out "
            "the failures, and no difference in it is claimed."
        )


def _guarantees(task: TaskVerdict, verdict: Verdict) -> Iterator[str]:
    if task.evidence.hardware_type is None:
        return
    alpha, confidence = verdict.alpha, with_confidence(verdict.alpha)
    if task.race:
        yield race_wording.guarantee(task.race, task.label, alpha=alpha)
    elif verdict.claims == 1:
        yield f"The interval holds {confidence}."
    else:
        each = f"each has α = {verdict.risk:.2g}"
        yield f"All {verdict.claims} intervals and comparisons hold together {confidence}: {each}."
    if not task.race and 0 < (task.choice.shortfall or 0) < 1:
        yield f"How far the recommended policy can be behind carries a separate risk of {alpha:g}."
    if any(one.interval and one.interval.method == "exact" for one in task.tried.values()):
        yield (
            "The intervals (Clopper-Pearson) and tests are exact. They assume that the number of trials was "
            "fixed beforehand, and do not hold if you stopped or went on because of the results."
        )
    if any(
        one.interval and one.interval.estimate != one.trial_mean and one.runs.sim
        for one in task.tried.values()
    ):
        yield (
            "The table has the trials' plain means. The intervals also allow for how much easier or harder "
            "the twin found those starts than the rest."
        )


def _difference(task: TaskVerdict, one: Difference) -> str:
    first, second = task.label(one.first), task.label(one.second)
    partly = one.paired and one.scored_pairs < one.pairs
    where = f" where both have a score, on {one.scored_pairs} of {one.pairs} starts" if partly else ""
    seen = "" if one.observed is None else f" (seen: {one.observed:+.2f}{where})"
    data = counted(one.decided_after or one.pairs, "pair") if one.paired else "unpaired trials"
    if one.established_by is None:
        return f"{first} against {second}: undecided {'after' if one.paired else 'on'} {data}{seen}."
    if one.established_by == "intervals":
        return f"{first} is better than {second}: their intervals are apart{seen}."
    if one.established_by == "N-SCORE":
        when = f"after {one.decided_after}" if one.decided_after else f"on {one.pairs}"
        return f"{first} is better than {second}: decided by N-SCORE {when} pairs{seen}."
    p_value = "" if one.p_value is None else f", p = {one.p_value:.2g}"
    return (
        f"{first} is better than {second}: decided by {_TESTS[one.established_by]} on {data}{p_value}{seen}."
    )


def write_verdict(
    path: Path, verdict: Verdict, sections: Sequence[Section], clips: Sequence[Sequence[TrialClip]]
) -> None:
    """``sections`` and ``clips`` have an entry for each task."""
    tasks = [
        (task, section, _scatter(task), gallery(own, task.label, path))
        for task, section, own in zip(verdict.tasks, sections, clips, strict=True)
    ]
    write_page(path, "verdict.html", tasks=tasks, score=verdict.score)


def _scatter(task: TaskVerdict) -> dict[str, object] | None:
    paired = [one for one in task.tried.values() if one.scores.keys() <= one.sim_scores.keys()]
    if not paired:
        return None
    figure = new_figure(3.5)
    axes = figure.add_subplot(xlabel="simulated", ylabel=task.evidence.hardware_type)
    draw_diagonal(axes)
    for rank, one in enumerate(paired):
        simulated = [one.sim_scores[seed] for seed in one.scores]
        axes.scatter(simulated, [*one.scores.values()], 20, color=colour_of(rank), alpha=0.55)
    legend = [(task.label(one.runs.name), colour_of(rank)) for rank, one in enumerate(paired)]
    return {"uri": figure_uri(figure), "legend": legend}


def as_text(sections: Sequence[Section]) -> Iterator[Block]:
    for section in sections:
        yield "\n".join(filter(None, [section.title, section.warning]))
        opening = [section.choice, section.confidence, section.starts, section.advice.outlook]
        yield "\n".join(filter(None, [*opening, section.full_name]))
        yield "\n".join(f"! {caution}" for caution in section.cautions)
        yield section.table
        yield "\n".join(section.notes)
        steps = [f"  - {step.advice}\n      {step.command}".rstrip() for step in section.advice.steps]
        yield "\n".join(["What to run next", *steps, f"  {section.advice.footnote}"]).rstrip()
        for part in section.parts:
            yield "\n".join([part.heading, *(f"  - {line}" for line in part.lines)])
            yield part.table or ""
