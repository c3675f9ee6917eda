"""The scatter plot of real scores against each evaluator's."""

import math
from collections.abc import Mapping
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simreal_ros import files
from simreal_ros.errors import InputError
from simreal_ros.report.page import colour_of, plain
from simreal_ros.stats.intervals import exact_bounds
from simreal_ros.verdict.agreement import LARGE_GAP, Evaluation

_MARKERS = "os^Dv"
_MOST_IN_LEGEND = 24


def draw_diagonal(axes: Axes) -> None:
    """Perfect agreement, and the band outside which a gap is flagged."""
    axes.fill_between([0, 1], [-LARGE_GAP, 1 - LARGE_GAP], [LARGE_GAP, 1 + LARGE_GAP], color="#f2f4f6")
    axes.plot([0, 1], [0, 1], color="#999999", linewidth=1)
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), aspect="equal")


def write_scatter(path: Path, evaluations: Mapping[str, Evaluation], alpha: float) -> None:
    if (kind := path.suffix.lower().lstrip(".")) not in ("png", "svg", "pdf"):
        raise InputError(f"Cannot tell what kind of picture {path} is. End its name in .png, .svg or .pdf.")
    tasks = list(dict.fromkeys(task for evaluation in evaluations.values() for task in evaluation.tasks))
    columns = min(len(evaluations), 3)
    rows = math.ceil(len(evaluations) / columns)
    figure = Figure(figsize=(5 * columns, 5 * rows), layout="constrained")
    handles = {}
    for number, (name, evaluation) in enumerate(evaluations.items(), 1):
        axes = figure.add_subplot(rows, columns, number, xlabel=plain(name), ylabel="real")
        draw_diagonal(axes)
        for task, found in evaluation.tasks.items():
            index = tasks.index(task)
            colour, marker = colour_of(index), _MARKERS[index % len(_MARKERS)]
            points = [entry.sim for entry in found.entries], [entry.real for entry in found.entries]
            handles[task] = axes.scatter(*points, color=colour, marker=marker, zorder=3)
            for entry in found.entries:
                if not math.isnan(entry.n_real):
                    bounds = exact_bounds(entry.real, entry.n_real, alpha)
                    axes.plot([entry.sim] * 2, bounds, color=colour, alpha=0.35, linewidth=1)
        for gap in sorted(evaluation.gaps, key=lambda gap: -abs(gap.real - gap.sim))[:8]:
            shift, align = (-6, "right") if gap.sim > 0.7 else (6, "left")
            label, point = plain(gap.policy[:30]), (gap.sim, gap.real)
            axes.annotate(label, point, (shift, 3), textcoords="offset points", fontsize=8, ha=align)
    shown = tasks[:_MOST_IN_LEGEND]
    labels = [plain(task[:48]) for task in shown]
    marks = [handles[task] for task in shown]
    figure.legend(marks, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=9)
    with files.replacing(path) as scratch:
        figure.savefig(scratch, format=kind, dpi=130, bbox_inches="tight")
