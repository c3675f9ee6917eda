"""A panel's report: one page, with its figures and clips inside."""

import logging
import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Polygon, Rectangle

from simreal_ros.panels.folder import Panel
from simreal_ros.panels.reruns import Clip
from simreal_ros.panels.summary import BROKEN_BELOW, PanelSummary, unperturbed
from simreal_ros.report import panel_tables
from simreal_ros.report.page import (
    PLOT_WIDTH,
    colour_of,
    data_uri,
    figure_uri,
    new_figure,
    policy_label,
    write_page,
)
from simreal_ros.tasks.checks import BASE_OUTLINE
from simreal_ros.tasks.factors import FACTORS, LAYERS
from simreal_ros.tasks.task import Task

logger = logging.getLogger(__name__)

_GOAL_LABEL: dict[str, Any] = {"color": "#1d5c2e", "fontsize": 9}
_MAP_STYLE: dict[str, Any] = {"cmap": "viridis", "vmin": 0, "vmax": 1, "lw": 0.3, "edgecolors": "#333333"}


def write_panel_report(
    path: Path, panel: Panel, summary: PanelSummary, clips: Sequence[Clip], why_no_clips: str | None
) -> None:
    if why_no_clips:
        logger.warning("The report has no clips. %s", why_no_clips)
    label = panel_tables.labels(panel)
    write_page(
        path,
        "panel.html",
        panel=panel,
        summary=summary,
        short=_relabelled(summary, label),
        tables=panel_tables,
        broken_below=BROKEN_BELOW,
        ranking=figure_uri(_ranking(panel, summary, label)),
        table_maps={
            f"The outcome of {name} from each start": figure_uri(_table_map(panel, name, label[name]))
            for name in summary.policies
        },
        ramps=_ramps(summary),
        policy_colours=[(label[name], colour_of(rank)) for rank, name in enumerate(summary.policies)],
        clips=clips,
        data_uri=data_uri,
        why_no_clips=why_no_clips,
    )


def _relabelled(summary: PanelSummary, label: Mapping[str, str]) -> PanelSummary:
    """For tables that checkpoints' whole paths would make too wide. The ranking has those."""
    policies = {label[name]: one for name, one in summary.policies.items()}
    gains = [replace(one, first=label[one.first], second=label[one.second]) for one in summary.differences]
    return replace(summary, policies=policies, differences=gains)


def _ranking(panel: Panel, summary: PanelSummary, label: Mapping[str, str]) -> Figure:
    """Every episode's progress, behind each policy's mean and interval."""
    count = len(summary.policies)
    figure = new_figure(0.6 + 0.6 * count)
    axes = figure.add_subplot(xlabel="Progress", xlim=(-0.02, 1.02), ylim=(count - 0.6, -0.6), yticks=[])
    axes.spines["left"].set_visible(False)
    seeds = panel.plan.seeds
    spread = np.random.default_rng(0).uniform(-0.2, 0.2, seeds)
    for rank, (name, one) in enumerate(summary.policies.items()):
        progress = [result.progress for result in unperturbed(panel, name)]
        size = 16 if seeds <= 300 else 5
        axes.scatter(progress, rank + spread, size, color=colour_of(rank), alpha=0.5, linewidths=0)
        axes.plot([one.low, one.high], [rank, rank], color="black", linewidth=2)
        axes.plot(one.progress, rank, "o", color="black", markeredgecolor="white", markersize=8)
        axes.text(0, rank - 0.3, policy_label(label[name]), in_layout=False)
    return figure


def _table_map(panel: Panel, policy: str, label: str) -> Figure:
    """The table from behind the arm: its left is on the left, and ahead is up."""
    figure = new_figure(3)
    axes = figure.add_subplot(xlabel="y (cm)", ylabel="x (cm)", aspect="equal", adjustable="datalim")
    figure.suptitle(policy_label(label), fontsize=10, fontweight="bold")
    _draw_scene(axes, panel.task)
    results = unperturbed(panel, policy)
    x, y, progress, success = np.array([(r.start_x, r.start_y, r.progress, r.success) for r in results]).T
    for outcome, marker in ((1, "o"), (0, "X")):
        chosen = success == outcome
        size = (28 if outcome else 40) * min(1, math.sqrt(100 / len(results)))
        places = 100 * y[chosen], 100 * x[chosen]
        dots = axes.scatter(*places, size, progress[chosen], marker=marker, **_MAP_STYLE)
    axes.invert_xaxis()
    figure.colorbar(dots, label="Progress", ticks=(0, 0.5, 1))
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


def _ramps(summary: PanelSummary) -> dict[str, dict[str, str]]:
    """Each layer's plots, by their descriptions."""
    ramped = next(iter(summary.policies.values())).ramps
    by_layer = {layer: [name for name in ramped if FACTORS[name].layer == layer] for layer in LAYERS}
    return {
        layer: {f"Progress and success against {name}": figure_uri(_ramp(summary, name)) for name in factors}
        for layer, factors in by_layer.items()
        if factors
    }


def _ramp(summary: PanelSummary, factor: str) -> Figure:
    """Success is beside progress, which stays high for a policy that fails only at the last stage."""
    figure = Figure(figsize=(PLOT_WIDTH, 2.3))  # Fixed margins halve the time, and there may be dozens.
    margins = {"left": 0.11, "right": 0.98, "bottom": 0.25, "top": 0.79, "wspace": 0.12}
    progress, success = figure.subplots(1, 2, sharex=True, sharey=True, gridspec_kw=margins)
    figure.suptitle(factor, fontsize=10, fontweight="bold")
    figure.text(0.54, 0.14, textwrap.fill(f"1 = {FACTORS[factor].describe(1)}", 40), ha="center", va="top")
    progress.set(ylim=(-0.06, 1.06))
    progress.set_xticks((0, 0.5, 1), ("0", "0.5", "1"))
    progress.set_yticks((0, 0.5, 1), ("0", "0.5", "1"))
    progress.set_title("Progress", fontsize=10)
    success.set_title("Success", fontsize=10)
    for rank, one in enumerate(summary.policies.values()):
        ramp, colour = one.ramps[factor], colour_of(rank)
        for axes, values in ((progress, ramp.progress), (success, ramp.success)):
            axes.plot(ramp.levels, values, ".-" if ramp.sensed else ":", color=colour)
        if ramp.breaking_point is not None:
            height = np.interp(ramp.breaking_point, ramp.levels, ramp.progress)
            progress.plot(ramp.breaking_point, height, "X", color=colour, markersize=9, mec="white")
    return figure
