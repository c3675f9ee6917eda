"""The fidelity page: command, arm and twin overlaid, with the errors before and after fitting."""

from pathlib import Path

import numpy as np

from simreal_ros.arm.joints import ARM_JOINTS, JOINTS, FloatArray
from simreal_ros.episodes.episode import Episode
from simreal_ros.mirror.validation import ContactFidelity
from simreal_ros.report import contacts as contact_report
from simreal_ros.report import fidelity_tables as tables
from simreal_ros.report.page import COLOURS, figure_uri, new_figure, write_page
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
        bars=_bars(summary),
        bar_legend=[(label, colour) for label, _, colour in _models(summary)],
        overlays=[(index, rank, _overlays(fidelity, index)) for index, rank in shown.items()],
        overlay_legend=[
            ("command", _COMMAND),
            (f"{tables.arm_label(summary)} arm", "black"),
            (_scored_label(summary), _TWIN),
            ("stock model", _STOCK),
        ],
        history=_history(fidelity) if summary["drift"] else None,
        history_legend=list(zip(ARM_JOINTS, COLOURS, strict=False)),
        block_seconds=BLOCK_SECONDS,
    )


def _scored_label(summary: tables.Summary) -> str:
    if not summary["twin"]:
        return "sim side"
    return "fitted twin" if summary["twin"]["fitted"] else "scored twin"


def _models(summary: tables.Summary) -> list[tuple[str, tables.Summary, str]]:
    baselines = summary["baselines"]
    return [
        ("position = command", baselines["command"], _COMMAND),
        ("stock model", baselines["stock"], _STOCK),
        ("default twin", baselines["default"], _DEFAULT),
        (_scored_label(summary), summary, _TWIN),
    ]


def _bars(summary: tables.Summary) -> dict[str, str]:
    def plot(errors: dict[str, list[float]], xlabel: str, form: str) -> str:
        figure = new_figure(0.6 + 0.7 * len(errors))
        axes = figure.add_subplot(xlabel=xlabel, ylim=(len(errors) - 0.5, -0.5), xmargin=0.2)
        for row, values in enumerate(errors.values()):
            bars = axes.barh(row + 0.21 * (np.arange(len(values)) - 1.5), values, 0.2, color=colours)
            axes.bar_label(bars, fmt=form, fontsize=9, padding=2)
        axes.set_yticks(range(len(errors)), list(errors))
        return figure_uri(figure)

    _, models, colours = zip(*_models(summary), strict=True)
    joints = {name: [model["joints"][name]["mae_deg"] for model in models] for name in JOINTS}
    frame = {"gripper frame": [model["gripper_frame"]["translation_mm"] for model in models]}
    return {
        "Each model's mean error in each joint": plot(joints, "mean absolute error, °", "%.2f"),
        "Each model's mean error in the gripper frame": plot(frame, "mean distance, mm", "%.1f"),
    }


def _longest_segment(scored: PredictionErrors, index: int) -> tuple[Episode, FloatArray]:
    pairs = zip(scored.episodes, scored.predictions, strict=True)
    return max((pair for pair in pairs if pair[0].index == index), key=lambda pair: pair[0].duration)


def _overlays(fidelity: Fidelity, index: int) -> dict[str, str]:
    episode, predicted = _longest_segment(fidelity.scored, index)
    whole, stock = _longest_segment(fidelity.baselines["stock"], index)
    errors = predicted - episode.position
    worst = episode.time[np.abs(errors[:, : len(ARM_JOINTS)]).sum(axis=1).argmax()]
    start = max(min(worst - SHOWN_SECONDS / 2, episode.time[-1] - SHOWN_SECONDS), episode.time[0])
    rows, sent, stock_rows = (
        (time >= start) & (time <= start + SHOWN_SECONDS)
        for time in (episode.time, episode.command_time, whole.time)
    )
    plots = {}
    for joint, name in enumerate(JOINTS):
        figure = new_figure(2.7)
        angles, error_axes = figure.subplots(2, sharex=True, height_ratios=(3, 2))
        time, command = episode.time[rows], np.degrees(episode.command[sent, joint])
        angles.step(episode.command_time[sent], command, _COMMAND, where="post", lw=1)
        angles.plot(time, np.degrees(episode.position[rows, joint]), "k", lw=1.3)
        angles.plot(time, np.degrees(predicted[rows, joint]), _TWIN, lw=0.7)
        angles.set_title(name, fontsize=10, fontweight="bold")
        angles.set_ylabel("angle, °")
        before = np.degrees(stock - whole.position)[stock_rows, joint]
        error_axes.axhline(0, color=_COMMAND, lw=0.5)
        error_axes.plot(whole.time[stock_rows], before, _STOCK, lw=0.6)
        error_axes.plot(time, np.degrees(errors[rows, joint]), _TWIN, lw=0.8)
        error_axes.set(xlabel="seconds", ylabel="error, °")
        figure.align_ylabels()
        plots[f"Command, recorded and predicted angle of {name} in episode {index}"] = figure_uri(figure)
    return plots


def _history(fidelity: Fidelity) -> dict[str, str]:
    recordings = {"earlier recording": fidelity.earlier, "this recording": fidelity.scored}
    shown = {title: blocks(comparison) for title, comparison in recordings.items() if comparison}
    degrees = {title: np.degrees(found[:, :, : len(ARM_JOINTS)]) for title, (_, found) in shown.items()}
    everything = np.concatenate(list(degrees.values()))
    plots = {}
    for title, (seconds, _) in shown.items():
        figure = new_figure(3.4)
        for row, axes in enumerate(figure.subplots(2, sharex=True)):
            axes.set_prop_cycle(color=COLOURS)
            axes.plot(seconds / 60, degrees[title][:, row], lw=1)
            # Both recordings get one scale.
            axes.update_datalim([(seconds[0] / 60, end(everything[:, row])) for end in (np.min, np.max)])
            axes.set_ylabel(("mean error, °", "bias, °")[row])
        axes.set_xlabel(f"minutes of {title}")
        plots[f"Mean error and bias of each arm joint over {title}"] = figure_uri(figure)
    return plots
