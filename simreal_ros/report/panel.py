"""A panel's report: one page, with its figures and clips inside."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, Polygon, Rectangle

from simreal_ros.panels.folder import Panel
from simreal_ros.panels.reruns import Clip
from simreal_ros.panels.summary import BROKEN_BELOW, PanelSummary, unperturbed
from simreal_ros.report import panel_tables
from simreal_ros.report.page import colour_of, data_uri, figure_uri, policy_label, write_page
from simreal_ros.tasks.checks import BASE_OUTLINE
from simreal_ros.tasks.factors import FACTORS, LAYERS
from simreal_ros.tasks.task import Task

logger = logging.getLogger(__name__)

WIDTH = 9.5
_COLUMNS = 4
_GOAL_LABEL: dict[str, Any] = {"color": "#1d5c2e", "fontsize": 8}
_MAP_STYLE: dict[str, Any] = {"cmap": "viridis", "vmin": 0, "vmax": 1, "lw": 0.3, "edgecolors": "#333333"}


def write_panel_report(
    path: Path, panel: Panel, summary: PanelSummary, clips: Sequence[Clip], why_no_clips: str | None
) -> None:
    if why_no_clips:
        logger.warning("The report has no clips. %s", why_no_clips)
    write_page(
        path,
        "panel.html",
        panel=panel,
        summary=summary,
        tables=panel_tables,
        broken_below=BROKEN_BELOW,
        ranking=figure_uri(_ranking(panel, summary)),
        table_map=figure_uri(_table_map(panel, summary)),
        ramps={layer: figure_uri(figure) for layer, figure in _ramps(summary).items()},
        clips=clips,
        data_uri=data_uri,
        why_no_clips=why_no_clips,
    )


def _ranking(panel: Panel, summary: PanelSummary) -> Figure:
    """Every episode's progress, behind each policy's mean and interval."""
    count = len(summary.policies)
    figure = Figure(figsize=(WIDTH, 0.9 + 0.6 * count), layout="constrained")
    axes = figure.add_subplot(xlabel="Progress", xlim=(-0.02, 1.02), ylim=(count - 0.5, -0.5))
    seeds = panel.plan.seeds
    spread = np.random.default_rng(0).uniform(-0.3, 0.3, seeds)
    for rank, (name, one) in enumerate(summary.policies.items()):
        progress = [result.progress for result in unperturbed(panel, name)]
        size = 16 if seeds <= 300 else 5
        axes.scatter(progress, rank + spread, size, color=colour_of(rank), alpha=0.5, linewidths=0)
        axes.plot([one.low, one.high], [rank, rank], color="black", linewidth=2)
        axes.plot(one.progress, rank, "o", color="black", markeredgecolor="white", markersize=8)
    axes.set_yticks(range(count), [policy_label(name) for name in summary.policies])
    return figure


def _table_map(panel: Panel, summary: PanelSummary) -> Figure:
    """The table from behind the arm: its left is on the left, and ahead is up."""
    count = len(summary.policies)
    columns = 2 if count in (1, 2, 4) else 3
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(WIDTH, 0.4 + 0.82 * WIDTH / columns * rows), layout="constrained")
    for number, name in enumerate(summary.policies, 1):
        axes = figure.add_subplot(rows, columns, number, xlabel="y (cm)", ylabel="x (cm)", aspect="equal")
        axes.set_title(policy_label(name), fontsize=10)
        _draw_scene(axes, panel.task)
        results = unperturbed(panel, name)
        x, y, progress, success = np.array([(r.start_x, r.start_y, r.progress, r.success) for r in results]).T
        for outcome, marker in ((1, "o"), (0, "X")):
            chosen = success == outcome
            size = (28 if outcome else 40) * min(1, math.sqrt(100 / len(results)))
            places = 100 * y[chosen], 100 * x[chosen]
            dots = axes.scatter(*places, size, progress[chosen], marker=marker, **_MAP_STYLE)
        axes.invert_xaxis()
    figure.colorbar(dots, ax=figure.axes, label="Progress", shrink=min(0.8, 1.2 / rows))
    return figure


def _draw_scene(axes: Axes, task: Task) -> None:
    axes.add_patch(Polygon(100 * BASE_OUTLINE[:, ::-1], color="#e4e7ea"))
    axes.text(0, 2.2, "arm", ha="center", va="center", color="#5c6670")
    for name, start in task.prop_starts(0).items():
        if task.definition.props[name].start.is_one_place:
            axes.add_patch(Polygon(100 * task.props[name].outline(start)[:, ::-1], color="#c5cad0"))
    goal = task.definition.goal
    if goal.prop is not None:
        region = task.definition.props[goal.prop].start
        (near, far), (right, left) = 100 * np.array([region.x, region.y])
        axes.add_patch(Rectangle((right, near), left - right, far - near, color="#bfe3c8", zorder=0.5))
        axes.text((right + left) / 2, (near + far) / 2, "goal", ha="center", va="center", **_GOAL_LABEL)
    if goal.position is not None:
        x, y = 100 * np.array(goal.position)
        axes.add_patch(Circle((y, x), 100 * goal.radius, color="#bfe3c8"))
        axes.text(y, x, "goal", ha="center", va="center", **_GOAL_LABEL)


def _ramps(summary: PanelSummary) -> dict[str, Figure]:
    ramped = next(iter(summary.policies.values())).ramps
    by_layer = {layer: [name for name in ramped if FACTORS[name].layer == layer] for layer in LAYERS}
    return {layer: _layer(summary, factors) for layer, factors in by_layer.items() if factors}


def _layer(summary: PanelSummary, factors: list[str]) -> Figure:
    rows = math.ceil(len(factors) / _COLUMNS)
    legend_rows = math.ceil(len(summary.policies) / 3)
    figure = Figure(figsize=(WIDTH, 2.1 * rows + 0.25 * legend_rows + 0.1), layout="constrained")
    for number, factor in enumerate(factors):
        axes = figure.add_subplot(rows, _COLUMNS, number + 1, ylim=(-0.04, 1.04), xticks=(0, 0.5, 1))
        axes.set_title(factor, fontsize=10)
        axes.set_xlabel(f"1 = {FACTORS[factor].describe(1)}", fontsize=8)
        axes.set_ylabel("" if number % _COLUMNS else "Progress")
        for rank, one in enumerate(summary.policies.values()):
            ramp = one.ramps[factor]
            axes.plot(ramp.levels, ramp.progress, ".-" if ramp.sensed else ":", color=colour_of(rank))
            if ramp.breaking_point is not None:
                height = np.interp(ramp.breaking_point, ramp.levels, ramp.progress)
                axes.plot(ramp.breaking_point, height, "X", color=colour_of(rank), markersize=9, mec="white")
    handles = [Line2D([], [], color=colour_of(rank)) for rank in range(len(summary.policies))]
    # The space keeps matplotlib from hiding a label that starts with an underscore.
    labels = [f" {policy_label(name)}" for name in summary.policies]
    figure.legend(handles, labels, loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    return figure
