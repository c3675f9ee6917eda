"""Measure how well simulated scores rank policies as the real arm does.

The table has the columns task,policy,real,sim, with mean scores in 0..1. Trial counts in n_real and n_sim
give intervals. With a perturbation or severity column, the order of the severities is checked too.

Example:
  simreal agreement results.csv --plot agreement.png
  simreal agreement results.csv --evaluator sim --evaluator video_model --json
"""

import argparse
import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from simreal_ros.cli._output import add_json_argument, emit, format_table
from simreal_ros.errors import InputError
from simreal_ros.stats.samples import check_alpha
from simreal_ros.verdict import agreement
from simreal_ros.verdict.agreement import MEASURES, Evaluation, TaskAgreement
from simreal_ros.verdict.agreement_table import read_agreement_table

_HEADINGS = ("MMRV", "Pearson", "Spearman", "R²", "slope", "max gap")
_BANDS = {True: "within", False: "outside", None: "cannot tell"}
_CHANCE = {True: ", beyond chance", False: ", which chance could give", None: ""}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", type=Path, metavar="TABLE.csv")
    parser.add_argument(
        "--evaluator",
        action="append",
        default=[],
        metavar="COLUMN",
        help="a column to compare with real; may be repeated (default: sim, and each X that has an n_X)",
    )
    parser.add_argument("--alpha", type=float, default=0.05, help="each interval's risk (default: 0.05)")
    parser.add_argument("--plot", type=Path, metavar="F.png", help="draw a scatter plot: .png, .svg or .pdf")
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    check_alpha(args.alpha)
    table = read_agreement_table(args.table, args.evaluator)
    found = {name: agreement.evaluate(table, name, args.alpha) for name in table.entries}
    if not any(evaluation.tasks for evaluation in found.values()):
        raise InputError(f"Every task in {args.table} has blank scores. Fill them in, or remove those rows.")
    if args.plot:
        from simreal_ros.report.agreement import write_scatter

        write_scatter(args.plot, found, args.alpha)
    notes = list(_notes(found, args.alpha))
    each = {name: _as_json(evaluation) for name, evaluation in found.items()}
    first = next(iter(each))
    result = {"evaluator": first, **each[first], "evaluators": each, "alpha": args.alpha, "notes": notes}
    emit(args, result, "\n\n".join(filter(None, [_table(found), *_findings(found), "\n".join(notes)])))


def _as_json(evaluation: Evaluation) -> dict[str, Any]:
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


def _figure(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.3f}"


def _task_rows(task: str, evaluator: str, found: TaskAgreement) -> Iterator[list[object]]:
    figures = [_figure(getattr(found.measures, name)) for name in MEASURES]
    yield [task, evaluator, len(found.entries), *figures, _BANDS[found.within_bands]]
    if spans := found.measures.intervals:
        cells = ["{:.2f}..{:.2f}".format(*spans[name]) if name in spans else "" for name in MEASURES]
        yield ["", "", "", *cells, ""]


def _table(found: Mapping[str, Evaluation]) -> str:
    tasks = dict.fromkeys(task for evaluation in found.values() for task in evaluation.tasks)
    rows = [
        row
        for task in tasks
        for name, evaluation in found.items()
        if task in evaluation.tasks
        for row in _task_rows(task, name, evaluation.tasks[task])
    ]
    rows += [
        [f"mean of {len(evaluation.tasks)} tasks", name, "", *map(_figure, evaluation.mean.values()), ""]
        for name, evaluation in found.items()
        if len(evaluation.tasks) > 1
    ]
    return format_table(["task", "evaluator", "policies", *_HEADINGS, "bands"], rows)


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
