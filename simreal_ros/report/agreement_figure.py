"""The scatter plot of real scores against each evaluator's."""

import math
import textwrap
from collections.abc import Mapping
from pathlib import Path

from matplotlib.axes import Axes

from simreal_ros import files
from simreal_ros.errors import InputError
from simreal_ros.report.agreement import headline
from simreal_ros.report.page import PLOT_DPI, colour_of, new_figure, plain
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
    shown = tasks[:_MOST_IN_LEGEND]
    # One column, as wide as a phone, with the legend below.
    figure = new_figure(4.3 * len(evaluations) + 0.2 * len(shown))
    handles = {}
    for number, (name, evaluation) in enumerate(evaluations.items(), 1):
        axes = figure.add_subplot(len(evaluations), 1, number, xlabel=plain(name[:40]), ylabel="real")
        axes.set_title(plain(textwrap.fill(headline(name[:40], evaluation), 40)), fontsize=10, loc="left")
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
        for gap in sorted(evaluation.gaps, key=lambda gap: -abs(gap.real - gap.sim))[:5]:
            shift, align = (-6, "right") if gap.sim > 0.5 else (6, "left")
            label, point = plain(gap.policy[:18]), (gap.sim, gap.real)
            axes.annotate(label, point, (shift, 3), textcoords="offset points", fontsize=9, ha=align)
    labels = [plain(task[:40]) for task in shown]
    marks = [handles[task] for task in shown]
    figure.legend(marks, labels, loc="outside lower left", frameon=False, fontsize=9)
    with files.replacing(path) as scratch:
        figure.savefig(scratch, format=kind, dpi=PLOT_DPI)
