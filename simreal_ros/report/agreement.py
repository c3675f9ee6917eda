"""How far each evaluator agrees with the real arm, as text and JSON."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from simreal_ros.report import Block, TextTable, counted, listed, number
from simreal_ros.verdict import agreement
from simreal_ros.verdict.agreement import MEASURES, Evaluation, TaskAgreement

_HEADINGS = ("MMRV", "Pearson", "Spearman", "R²", "slope", "max gap")
_BANDS = {True: "within", False: "outside", None: "cannot tell"}
_CHANCE = {True: ", beyond chance", False: ", which chance could give", None: ""}


def headline(evaluator: str, evaluation: Evaluation) -> str:
    bands = [task.within_bands for task in evaluation.tasks.values()]
    if not bands:
        return f"{evaluator}: no task has all its scores."
    words = {True: "agrees", False: "disagrees", None: "cannot be judged"}
    found = [
        words[band] + (f" in {counted(bands.count(band), 'task')}" if len(bands) > 1 else "")
        for band in words
        if band in bands
    ]
    gaps = f" It is far off in {counted(len(evaluation.gaps), 'score')}." if evaluation.gaps else ""
    return f"Against the real ranking, {evaluator} {listed(found)}.{gaps}"


def as_text(found: Mapping[str, Evaluation], alpha: float) -> list[Block]:
    return [
        "\n".join(headline(name, one) for name, one in found.items()),
        _table(found),
        *_findings(found),
        "\n".join(_notes(found, alpha)),
    ]


def as_json(found: Mapping[str, Evaluation], alpha: float) -> dict[str, Any]:
    each = {name: _evaluation_json(evaluation) for name, evaluation in found.items()}
    first, notes = next(iter(each)), list(_notes(found, alpha))
    return {"evaluator": first, **each[first], "evaluators": each, "alpha": alpha, "notes": notes}


def _evaluation_json(evaluation: Evaluation) -> dict[str, Any]:
    tasks = {
        name: {
            **asdict(task.measures),
            "policies": len(task.entries),
            "within_bands": task.within_bands,
            "large_gaps": [asdict(gap) for gap in task.gaps],
        }
        for name, task in evaluation.tasks.items()
    }
    orders = [asdict(order) for order in evaluation.severity_orders]
    return {"tasks": tasks, "mean": evaluation.mean, "skipped": evaluation.skipped, "severity_order": orders}


def _task_rows(task: str, evaluator: str, found: TaskAgreement) -> Iterator[list[object]]:
    figures = [number(getattr(found.measures, name)) for name in MEASURES]
    yield [task, evaluator, len(found.entries), *figures, _BANDS[found.within_bands]]
    if spans := found.measures.intervals:
        cells = ["{:.2f}..{:.2f}".format(*spans[name]) if name in spans else "" for name in MEASURES]
        yield ["", "", "", *cells, ""]


def _table(found: Mapping[str, Evaluation]) -> TextTable:
    tasks = dict.fromkeys(task for evaluation in found.values() for task in evaluation.tasks)
    rows = [
        row
        for task in tasks
        for name, evaluation in found.items()
        if task in evaluation.tasks
        for row in _task_rows(task, name, evaluation.tasks[task])
    ]
    rows += [
        [f"mean of {len(evaluation.tasks)} tasks", name, "", *map(number, evaluation.mean.values()), ""]
        for name, evaluation in found.items()
        if len(evaluation.tasks) > 1
    ]
    return TextTable(["task", "evaluator", "policies", *_HEADINGS, "bands"], rows)


def _findings(found: Mapping[str, Evaluation]) -> Iterator[str]:
    gaps = [
        f"  {gap.task}: {gap.policy} scores {gap.real:.2f} real and {gap.sim:.2f} {name}"
        f"{_CHANCE[gap.beyond_chance]}"
        for name, evaluation in found.items()
        for gap in evaluation.gaps
    ]
    if gaps:
        yield "\n".join([f"Large gaps, of {agreement.LARGE_GAP} or more, whatever the ranking:", *gaps])
    for name, evaluation in found.items():
        if orders := evaluation.severity_orders:
            lost = [
                f"  {order.task}, {order.policy}, {order.among}: {order.swapped[0][0]} is really harder than "
                f"{order.swapped[0][1]}, but not in {name} (MMRV {order.mmrv:.3f})"
                for order in orders
                if not order.kept
            ]
            kept = len(orders) - len(lost)
            heading = f"The order of severities is kept by {name} in {kept} of {len(orders)} cases."
            yield "\n".join([heading, *lost])


def _notes(found: Mapping[str, Evaluation], alpha: float) -> Iterator[str]:
    for name, evaluation in found.items():
        for task, reason in evaluation.skipped.items():
            yield f"Skipped {task} for {name}: {reason}."
        spanned = {task: one for task, one in evaluation.tasks.items() if one.measures.intervals}
        if bare := [task for task in evaluation.tasks if task not in spanned]:
            which = ", ".join(bare) if spanned else name
            yield f"No intervals for {which}: they need a trial count in n_real for every policy."
        if any(math.isnan(entry.n_sim) for task in spanned.values() for entry in task.entries):
            yield f"Where n_{name} lacks a count, the intervals take that task's {name} scores as exact."
    if len({frozenset(evaluation.tasks) for evaluation in found.values()}) > 1:
        yield "The evaluators' means are over different tasks: compare them task by task."
    if any(task.measures.intervals for evaluation in found.values() for task in evaluation.tasks.values()):
        yield f"Intervals are approximate, each at {100 * (1 - alpha):g}%."
    yield (
        f"The bands are MMRV at most {agreement.MAX_MMRV} and Pearson at least {agreement.MIN_PEARSON}, "
        f"over {agreement.MIN_POLICIES} policies or more."
    )
