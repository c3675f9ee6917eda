"""What ``mirror`` found, as text, JSON and a page."""

import math
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Polygon, Rectangle

from simreal_ros.episodes.selection import describe
from simreal_ros.mirror.cameras.fixed.clicks import CLICKS_PAGE, Click, shots_to_click
from simreal_ros.mirror.run import BENCH_FILE, REPORT_FILE, TASK_FILE, TWIN_FILE, Mirror
from simreal_ros.mirror.task import NO_INSTRUCTION, MirroredTask
from simreal_ros.report import Block, cameras, contacts, fit, listed, looks
from simreal_ros.report.clicks import write_clicks_page
from simreal_ros.report.geometry import geometry_text
from simreal_ros.report.page import COLOURS, figure_uri, new_figure, write_page
from simreal_ros.tasks.checks import BASE_OUTLINE

_THIN = 0.008
"""Metres. A block narrower than this, and taller than wide, stands in for the edge of something larger."""


def as_json(mirror: Mirror) -> dict[str, Any]:
    folder = mirror.folder
    return {
        "out": folder,
        "report": folder / REPORT_FILE,
        "emulated": mirror.twin.emulated,
        "twin": fit.as_json(mirror.twin, folder / TWIN_FILE),
        "task": {"out": folder / TASK_FILE, "no_scene": mirror.task.no_scene, **mirror.task.document},
        "bench": mirror.bench,
        "cameras": cameras.as_json(mirror.cameras),
        "looks": mirror.looks and looks.as_json(mirror.looks),
        "replay": mirror.contacts.summary(),
        "failures": [
            {"episode": one.episode, "cause": one.outcome.value} for one in mirror.contacts.failures
        ],
        "warnings": mirror.warnings,
        "notes": list(mirror.source.notes),
    }


def as_text(mirror: Mirror, calibration: str | None) -> Iterator[Block]:
    if mirror.twin.emulated:
        yield "These results are emulated, and are no evidence about hardware."
    yield from contacts.as_text(mirror.contacts)
    yield "\n".join(task_sentences(mirror.task))
    yield arm_sentence(mirror)
    yield from geometry_text(mirror.twin)
    yield from cameras.as_text(mirror.cameras)
    if mirror.looks and (matched := " ".join(looks.sentences(mirror.looks))):
        yield matched
    names = [TWIN_FILE, TASK_FILE, *([BENCH_FILE] if mirror.bench else []), REPORT_FILE]
    written = f"Wrote {listed(names)} in {mirror.folder}. Edit the task, then:"
    yield "\n".join([written, *(f"  {command}" for command in next_commands(mirror, calibration))])


def task_sentences(task: MirroredTask) -> Iterator[str]:
    keys = task.document
    if task.no_scene:
        yield (
            f"The demonstrations are not of carrying one object: {task.no_scene}. "
            "So the task has no scene, and serves real trials but no panel."
        )
    else:
        item = keys["object"]
        extents = np.broadcast_to(item["size"], 3)
        size = " × ".join(f"{1000 * edge:.3g}" for edge in extents)
        goal = _goal(keys).format(f"a block of {size} mm")
        yield f"The task is to {goal}, within {keys['time_limit']:g} s."
        if extents[0] < min(_THIN, extents[2]):
            yield "The jaws held something thin, such as a rim or a handle. Give the object its real shape."
    if keys["instruction"] == NO_INSTRUCTION:
        yield "The source has no instruction. Write the one that your policies were trained with."


def _goal(keys: dict[str, Any]) -> str:
    goal = keys["goal"]
    if keys["kind"] == "lift":
        return f"lift {{}} by {1000 * goal['lift']:.0f} mm and hold it"
    if "position" in goal:
        x, y = goal["position"]
        return f"put {{}} within {100 * goal['radius']:.1f} cm of ({100 * x:.0f}, {100 * y:.0f}) cm"
    [(name, prop)] = keys["props"].items()
    moves = " whose place varies" if isinstance(prop["start"]["x"], list) else ""
    return f"put {{}} {'in' if 'inside' in goal else 'on'} a {name}{moves}"


def arm_sentence(mirror: Mirror) -> str:
    if not (held := mirror.twin.held_out):
        return "There was too little data to measure the twin's joint error."
    return (
        f"The twin follows the arm's joints to {math.degrees(held.error):.2f}°, and its gripper to "
        f"{1000 * held.gripper_frame:.1f} mm, on held-out data: {held.data}."
    )


def next_commands(mirror: Mirror, calibration: str | None) -> list[str]:
    task, twin = (shlex.quote(str(mirror.folder / name)) for name in (TASK_FILE, TWIN_FILE))
    arm = fit.calibration_flag(calibration)
    trials = f"simreal trials --task {task} --policy A --policy B --hardware-type real{arm} --out study"
    placed = any(camera.calibration for camera in mirror.cameras)
    bench = f" --bench {shlex.quote(str(mirror.bench))}" if placed else ""
    panel = f"simreal panel --task {task} --twin {twin}{bench}{arm} --policy A --policy B --out panel"
    return [trials] if mirror.task.no_scene else [panel, trials]


def write_mirror_report(mirror: Mirror, calibration: str | None) -> None:
    write_page(
        mirror.folder / REPORT_FILE,
        "mirror.html",
        emulated=mirror.twin.emulated,
        mirror=mirror,
        episodes=describe(episode.index for episode in mirror.source.episodes),
        contacts=mirror.contacts,
        words=contacts,
        camera_words=cameras,
        looks_sentences=list(looks.sentences(mirror.looks)) if mirror.looks else [],
        views=list(looks.views(mirror.looks)) if mirror.looks else [],
        task_sentences=list(task_sentences(mirror.task)),
        task_text=(mirror.folder / TASK_FILE).read_text(encoding="utf-8"),
        table_map=None if mirror.task.no_scene else figure_uri(_table_map(mirror)),
        arm=[arm_sentence(mirror), *geometry_text(mirror.twin)],
        commands=next_commands(mirror, calibration),
    )


def offer_clicks(mirror: Mirror, earlier: Mapping[str, Sequence[Click]]) -> None:
    """Write the page for the fixed cameras that were not placed, or remove an earlier one if all were."""
    shots = {
        camera.name: list(shots_to_click(camera.footage, mirror.twin.geometry_on()))
        for camera in mirror.cameras
        if camera.mount == "fixed" and camera.calibration is None and camera.footage.clips
    }
    page = mirror.folder / CLICKS_PAGE
    if any(shots.values()):
        command = ["simreal", "mirror", str(mirror.source.path), "--out", str(mirror.folder), "--overwrite"]
        write_clicks_page(page, shots, earlier, shlex.join([*command, "--clicks", "clicks.json"]))
    elif mirror.bench:
        page.unlink(missing_ok=True)


def _table_map(mirror: Mirror) -> Figure:
    """From above, as seen from behind the arm: x runs up the page, and y to the left."""
    figure = new_figure(4)
    axes = figure.subplots()
    task, keys = mirror.task, mirror.task.document
    axes.add_patch(Polygon(100 * BASE_OUTLINE[:, ::-1], color="#a5adb5", label="the arm's base"))
    starts = 100 * np.array([(start.y, start.x) for start in task.starts])
    axes.scatter(starts[:, 0], starts[:, 1], s=12, color=COLOURS[0], label="grasped")
    if failed := [(100 * one.start.y, 100 * one.start.x) for one in mirror.contacts.failures]:
        axes.scatter(
            [y for y, _ in failed],
            [x for _, x in failed],
            s=45,
            marker="x",
            color=COLOURS[1],
            label="not carried in the twin",
        )
    axes.add_patch(_region(keys["start"], 0.0, color=COLOURS[0], label="the task's starts"))
    if keys["kind"] != "lift":
        axes.scatter(
            100 * task.releases[:, 1],
            100 * task.releases[:, 0],
            s=12,
            marker="s",
            color=COLOURS[2],
            label="let go",
        )
        style = {"color": COLOURS[2], "label": "its goal"}
        if place := keys["goal"].get("position"):
            axes.add_patch(
                Circle((100 * place[1], 100 * place[0]), 100 * keys["goal"]["radius"], fill=False, **style)
            )
        for prop in keys.get("props", {}).values():
            axes.add_patch(_region(prop["start"], prop["size"][0] / 2, **style))
    axes.set(aspect="equal", adjustable="datalim", xlabel="y, cm to the arm's left", ylabel="x, cm ahead")
    axes.invert_xaxis()
    figure.legend(
        loc="outside lower center", ncols=2, frameon=False, fontsize=9, columnspacing=1, handlelength=1
    )
    return figure


def _region(region: dict[str, Any], margin: float, **style: Any) -> Rectangle:
    (near, far), (right, left) = (100 * np.add(region[axis], (-margin, margin)) for axis in "xy")
    return Rectangle((right, near), left - right, far - near, fill=False, **style)
