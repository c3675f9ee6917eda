"""A check of a policy as text, JSON and a page. Each opens with the answer."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from simreal_ros.arm.joints import JOINTS
from simreal_ros.check.asking import Condition
from simreal_ros.check.causes import Attempt
from simreal_ros.check.imitation import ActionError
from simreal_ros.check.moments import PER_EPISODE
from simreal_ros.check.record import CONFIDENCE, Belief
from simreal_ros.check.run import Check
from simreal_ros.report import Block, TextTable, counted, listed
from simreal_ros.report import belief as belief_wording
from simreal_ros.report.looks import picture_uri
from simreal_ros.report.page import COLOURS, figure_uri, new_figure, write_page

NO_RANKING = (
    "This finds faults, and does not rank: policies with the same error can differ widely on the arm, and "
    "the error is flattered on episodes that a policy was trained on."
)
_CAUSES = {
    "units": "units",
    "zero_pose": "the zero pose",
    "swapped_cameras": "swapped cameras",
    "colour_order": "colour order",
}
_ZEROS = {
    "middle": "zero at the middle of each range",
    "2048": "zero at tick 2048",
    "old": "LeRobot's zero pose from before mid-2025",
}


def headline(check: Check) -> str:
    found, diagnosis = check.imitation, check.diagnosis
    error, holding = found.error.mean, found.holding.mean
    errors = f"{error:.1f}° from the demonstrated ones, against {holding:.1f}° for holding still"
    if remedy := diagnosis.remedy:
        causes = listed(_CAUSES[cause] for cause in diagnosis.causes)
        return (
            f"The error is explained by {causes}. The policy's actions are {errors}. With "
            f"{_described(remedy.condition, diagnosis.as_given)}, the error in "
            f"{counted(remedy.episodes, 'episode')} falls from {remedy.error_as_given:.1f}° to "
            f"{remedy.error:.1f}°."
        )
    opening = "follows the demonstrations" if found.beats_holding else "does no better than holding still"
    tried = "No other unit, zero pose, camera order or colour order explains the error."
    if not diagnosis.finished:
        tried = "Time ran out before all the usual causes were tried: raise --max-seconds."
    elif found.beats_holding:
        tried = "No other unit, zero pose, camera order or colour order does markedly better."
    return f"The policy {opening}: its actions are {errors}. {tried}"


def _described(condition: Condition, given: Condition) -> str:
    parts = []
    if condition.units != given.units:
        parts.append(f"angles in {condition.units}")
    if condition.zero != given.zero:
        parts.append(_ZEROS[condition.zero])
    if offsets := [
        f"{name} {np.degrees(x):+.0f}°" for name, x in zip(JOINTS, condition.offsets, strict=True) if x
    ]:
        parts.append(f"zeros moved ({', '.join(offsets)})")
    parts += [f"{feed} shown as {camera}" for camera, feed in condition.cameras]
    if condition.reversed_colours:
        parts.append(f"red and blue exchanged in {listed(condition.reversed_colours)}")
    return ", ".join(parts)


def advice(check: Check) -> Iterator[str]:
    if check.diagnosis.remedy is None:
        yield from _weak_points(check)
        return
    found, given = check.diagnosis.remedy.condition, check.diagnosis.as_given
    if found.units != given.units:
        yield (
            f"It is run in {given.units}. Add ,units={found.units} to a checkpoint's path, or put "
            f"`units: {found.units}` in a policy YAML."
        )
    if found.zero == "old":
        yield "Convert its state and actions to today's zero pose, or train it on `simreal export`'s dataset."
    elif found.zero != given.zero:
        yield f"Put `zero: {found.zero}` in a policy YAML, and give the arm's --calibration."
    if any(found.offsets):
        yield (
            "It seems to have been trained under another calibration than this source's. Run it with the "
            "calibration of its training data, or train it again."
        )
    if found.cameras:
        options = "".join(f",camera={camera}={feed}" for camera, feed in found.cameras)
        yield (
            f"If the source's cameras are named as your rig's, add {options} to a checkpoint's path, or "
            "exchange the cameras' keys in its YAML."
        )
    if found.reversed_colours:
        yield (
            f"Change `colour` (rgb or bgr) for {listed(found.reversed_colours)} in a policy YAML, unless it "
            "is the source that has its colours reversed."
        )
    if check.belief:
        yield "The twin was judged with this fault in place. Mend it, and check again."


def _weak_points(check: Check) -> Iterator[str]:
    found = check.imitation
    if not found.beats_holding:
        yield "Check that this is the task that it was trained on, and that training had converged."
        if check.steps == 1:
            yield "Holding still is hard to beat over a single step, so a small error need not be a fault."
        return
    for where, error, holding in (
        ("", found.error, found.holding),
        (" around grasps", found.grasp_error, found.grasp_holding),
    ):
        # A joint that the demonstrations hardly move is held still best.
        if error and holding and (weak := [j for j in JOINTS if error.joints[j] > holding.joints[j] + 1]):
            yield f"It is further off than holding still{where} in {listed(weak)}."


def method(check: Check) -> str:
    count = len(check.actions)
    fewer = f" (of {check.planned_episodes} planned)" if count < check.planned_episodes else ""
    memory = " It has memory, so each episode was played to it from the start." if check.has_memory else ""
    return (
        f"Mean absolute errors over {counted(check.steps, 'step')} at {check.rate:g} Hz, from {PER_EPISODE} "
        f"moments in each of {counted(count, 'episode')}{fewer}.{memory}"
    )


def errors_table(check: Check) -> TextTable:
    found = check.imitation
    columns: dict[str, ActionError] = {"Policy": found.error, "Holding still": found.holding}
    if found.grasp_error and found.grasp_holding:
        columns |= {"Policy at grasps": found.grasp_error, "Holding at grasps": found.grasp_holding}
    rows = [[joint, *(f"{one.joints[joint]:.1f}°" for one in columns.values())] for joint in JOINTS]
    return TextTable(["Error", *columns], [*rows, ["all", *(f"{one.mean:.1f}°" for one in columns.values())]])


def attempts_table(check: Check) -> TextTable:
    def cells(one: Attempt) -> list[str]:
        if one.error is None:
            return [f"failed: {one.failure}", "", ""]
        return [f"{one.error:.1f}°", f"{one.error_as_given:.1f}°", str(one.episodes)]

    given = check.diagnosis.as_given
    rows = [[_described(one.condition, given), *cells(one)] for one in check.diagnosis.attempts]
    return TextTable(["Tried with", "Error", "As given", "Episodes"], rows)


def shifts_table(belief: Belief, *, joints: bool = False) -> TextTable:
    shifts = {f"{camera} alone": one for camera, one in belief.cameras.items() if len(belief.cameras) > 1}
    shifts[listed(belief.cameras)] = belief.together
    if belief.around_grasps:
        shifts["  around grasps"] = belief.around_grasps
    if joints:
        shifts |= {f"  in {joint}": one for joint, one in belief.joints.items()}
    rows = [
        [name, f"{one.shift:.1f}°", f"{one.spread:.1f}°", f"{one.ratio:.2f}", belief_wording.interval(one)]
        for name, one in shifts.items()
    ]
    header = ["Twin's picture for", "Actions move", "Between episodes", "Ratio", f"{CONFIDENCE:.0%} interval"]
    return TextTable(header, rows)


def twin_lines(check: Check) -> Iterator[str]:
    if (belief := check.belief) is None:
        yield from filter(None, [check.why_no_belief])
        return
    yield belief_wording.finding("This policy" if belief.conclusion != "unclear" else "this policy", belief)
    if belief.noise > 0.01:
        yield f"Two answers to the same pictures differ by {belief.noise:.1f}°, which is taken out."
    if belief.conclusion == "real":
        yield "That is about pictures alone. Only real trials show whether the twin's score is the arm's."
    elif not belief.subject.bench:
        yield "`simreal mirror` makes a bench file from this source, with its cameras and backgrounds."
    if not belief.identified:
        yield (
            "Its weights can change without our seeing it, so a panel carries this finding only from its "
            "own folder: give --out PANEL/checks."
        )


def as_text(check: Check) -> Iterator[Block]:
    yield "\n".join([f"{check.policy} on {check.source.path}", headline(check), *advice(check)])
    yield errors_table(check)
    yield "\n".join([method(check), NO_RANKING])
    yield "\n".join(twin_lines(check))
    if check.belief:
        yield shifts_table(check.belief)


def as_json(check: Check) -> dict[str, Any]:
    found, diagnosis = asdict(check.imitation), check.diagnosis

    def attempt(one: Attempt) -> dict[str, Any]:
        condition = one.condition
        return {
            "units": condition.units,
            "zero": condition.zero,
            "offsets": dict(zip(JOINTS, np.degrees(condition.offsets), strict=True)),
            "cameras": dict(condition.cameras),
            "reversed_colours": condition.reversed_colours,
            **{key: getattr(one, key) for key in ("episodes", "error", "error_as_given", "failure")},
        }

    return {
        "policy": check.policy,
        "source": check.source.path,
        "backend": check.source.backend,
        "headline": headline(check),
        "advice": list(advice(check)),
        "episodes": sorted(moments.episode.index for moments in check.actions),
        "steps": check.steps,
        "has_memory": check.has_memory,
        **{key: found[key] for key in ("error", "holding", "grasp_error", "grasp_holding")},
        "beats_holding": check.imitation.beats_holding,
        "causes": diagnosis.causes,
        "remedy": diagnosis.remedy and attempt(diagnosis.remedy),
        "tried": [attempt(one) for one in diagnosis.attempts],
        "tried_all": diagnosis.finished,
        "twin": belief_wording.as_json(check.belief),
        "why_no_twin": check.why_no_belief,
    }


def write_check_report(path: Path, check: Check) -> None:
    frames: dict[str, list[dict[str, Any]]] = {}
    for pair in check.pairs:
        shown = {"pair": pair, "real": picture_uri(pair.real), "rendered": picture_uri(pair.rendered)}
        frames.setdefault(pair.camera, []).append(shown)
    write_page(
        path,
        "check.html",
        check=check,
        emulated=check.source.backend == "emulated",
        headline=headline(check),
        advice=list(advice(check)),
        errors=errors_table(check),
        method=method(check),
        no_ranking=NO_RANKING,
        traces=_traces(check),
        attempts=attempts_table(check),
        twin_lines=list(twin_lines(check)),
        shifts=check.belief and shifts_table(check.belief, joints=True),
        frames=frames,
    )


def _traces(check: Check) -> dict[str, str]:
    """One episode's commands, with the chunk that the policy gave at each moment."""
    moments, chunks = next(iter(check.actions.items()))
    episode, start = moments.episode, moments.episode.time[0]
    plots = {}
    for joint, name in enumerate(JOINTS):
        figure = new_figure(2)
        axes = figure.add_subplot(xlabel=f"seconds of episode {episode.index}", ylabel="degrees")
        axes.set_title(name, fontsize=10, fontweight="bold")
        axes.plot(episode.command_time - start, np.degrees(episode.command[:, joint]), color="#8a949e")
        times, angles = moments.step_times(check.steps).T - start, np.degrees(chunks[..., joint]).T
        axes.plot(times, angles, "o-", color=COLOURS[1], markevery=[0], markersize=3, linewidth=1.2)
        for grasp in moments.grasps:
            axes.axvline(grasp - start, color=COLOURS[0], linestyle=":", linewidth=1)
        plots[f"The demonstrated commands of {name}, and the policy's actions"] = figure_uri(figure)
    return plots
