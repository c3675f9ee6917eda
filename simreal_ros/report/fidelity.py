"""The fidelity page: command, arm and twin overlaid, with the errors before and after fitting."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from simreal_ros.arm.joints import ARM_JOINTS, JOINTS, FloatArray
from simreal_ros.episodes.episode import Episode
from simreal_ros.mirror.validation import ContactFidelity
from simreal_ros.report import contacts as contact_report
from simreal_ros.report import fidelity_tables as tables
from simreal_ros.report.page import COLOURS, figure_uri, write_page
from simreal_ros.sysid.drift import BLOCK_SECONDS, blocks
from simreal_ros.sysid.fidelity import Fidelity, PredictionErrors

SHOWN_SECONDS = 30.0
"""Of a longer episode, only the stretch around its largest error is drawn."""
_TWIN, _STOCK, _DEFAULT, _COMMAND = COLOURS[5], COLOURS[1], COLOURS[2], "#a5adb5"


def write_fidelity_report(
    path: Path, fidelity: Fidelity, summary: tables.Summary, contacts: ContactFidelity | None = None
) -> None:
    ranked = [index for index, _ in fidelity.scored.ranked_episodes()]
    shown = {ranked[len(ranked) // 2]: "the median", ranked[0]: "the worst" if ranked[1:] else "the only one"}
    write_page(
        path,
        "fidelity.html",
        emulated=summary["emulated"],
        summary=summary,
        tables=tables,
        contacts=contacts,
        words=contact_report,
        bars=figure_uri(_bars(summary)),
        overlays=[
            (index, rank, figure_uri(_overlay(fidelity, index, summary))) for index, rank in shown.items()
        ],
        history=figure_uri(_history(fidelity)) if summary["drift"] else None,
        block_seconds=BLOCK_SECONDS,
    )


def _scored_label(summary: tables.Summary) -> str:
    if not summary["twin"]:
        return "sim side"
    return "fitted twin" if summary["twin"]["fitted"] else "scored twin"


def _bars(summary: tables.Summary) -> Figure:
    baselines = summary["baselines"]
    models = [
        ("position = command", baselines["command"], _COMMAND),
        ("stock model", baselines["stock"], _STOCK),
        ("default twin", baselines["default"], _DEFAULT),
        (_scored_label(summary), summary, _TWIN),
    ]
    figure = Figure(figsize=(9.5, 3.2), layout="constrained")
    joints, frame = figure.subplots(1, 2, width_ratios=(6, 1))
    for number, (label, figures, colour) in enumerate(models):
        shift = (number - 1.5) * 0.21
        errors = [figures["joints"][name]["mae_deg"] for name in JOINTS]
        bars = joints.bar(np.arange(len(JOINTS)) + shift, errors, 0.2, color=colour, label=label)
        joints.bar_label(bars, fmt="%.2f", fontsize=6.5)
        bars = frame.bar(shift, figures["gripper_frame"]["translation_mm"], 0.2, color=colour)
        frame.bar_label(bars, fmt="%.1f", fontsize=6.5)
    joints.set(xticks=range(len(JOINTS)), xticklabels=JOINTS, ylabel="mean absolute error, °")
    frame.set(xticks=[0], xticklabels=["gripper frame"], ylabel="mean distance, mm")
    figure.legend(loc="outside upper center", ncols=len(models), frameon=False)
    return figure


def _longest_segment(scored: PredictionErrors, index: int) -> tuple[Episode, FloatArray]:
    pairs = zip(scored.episodes, scored.predictions, strict=True)
    return max((pair for pair in pairs if pair[0].index == index), key=lambda pair: pair[0].duration)


def _overlay(fidelity: Fidelity, index: int, summary: tables.Summary) -> Figure:
    episode, predicted = _longest_segment(fidelity.scored, index)
    whole, stock = _longest_segment(fidelity.baselines["stock"], index)
    errors = predicted - episode.position
    worst = episode.time[np.abs(errors[:, : len(ARM_JOINTS)]).sum(axis=1).argmax()]
    start = max(min(worst - SHOWN_SECONDS / 2, episode.time[-1] - SHOWN_SECONDS), episode.time[0])
    rows, sent, stock_rows = (
        (time >= start) & (time <= start + SHOWN_SECONDS)
        for time in (episode.time, episode.command_time, whole.time)
    )
    arm = f"{tables.arm_label(summary)} arm"
    figure = Figure(figsize=(9.5, 9.5), layout="constrained")
    grid = figure.subplots(len(JOINTS), 2, sharex=True, width_ratios=(3, 2))
    for joint, (angles, error_axes) in enumerate(grid):
        time, command = episode.time[rows], np.degrees(episode.command[sent, joint])
        angles.step(episode.command_time[sent], command, _COMMAND, where="post", lw=1, label="command")
        angles.plot(time, np.degrees(episode.position[rows, joint]), "k", lw=1.5, label=arm)
        angles.plot(time, np.degrees(predicted[rows, joint]), _TWIN, lw=0.9, label=_scored_label(summary))
        angles.set_ylabel(f"{JOINTS[joint]}, °")
        before = np.degrees(stock - whole.position)[stock_rows, joint]
        error_axes.axhline(0, color=_COMMAND, lw=0.5)
        error_axes.plot(whole.time[stock_rows], before, _STOCK, lw=0.7, label="stock model")
        error_axes.plot(time, np.degrees(errors[rows, joint]), _TWIN, lw=1)
    grid[0, 0].set_title("Angle", fontsize=10)
    grid[0, 1].set_title("Error, °", fontsize=10)
    for axes in grid[-1]:
        axes.set_xlabel("seconds")
    handles = [handle for axes in grid[0] for handle in axes.get_legend_handles_labels()[0]]
    figure.legend(handles=handles, loc="outside upper center", ncols=4, frameon=False)
    return figure


def _history(fidelity: Fidelity) -> Figure:
    recordings = {"earlier recording": fidelity.earlier, "this recording": fidelity.scored}
    shown = {title: comparison for title, comparison in recordings.items() if comparison}
    figure = Figure(figsize=(9.5, 4), layout="constrained")
    grid = figure.subplots(2, len(shown), sharex="col", sharey="row", squeeze=False)
    for column, (title, comparison) in zip(grid.T, shown.items(), strict=True):
        seconds, figures = blocks(comparison)
        for row, axes in enumerate(column):
            axes.set_prop_cycle(color=COLOURS)
            lines = axes.plot(seconds / 60, np.degrees(figures[:, row, : len(ARM_JOINTS)]), lw=1)
        column[1].set_xlabel(f"minutes of {title}")
    grid[0, 0].set_ylabel("mean error, °")
    grid[1, 0].set_ylabel("bias, °")
    figure.legend(lines, ARM_JOINTS, loc="outside upper center", ncols=len(ARM_JOINTS), frameon=False)
    return figure
