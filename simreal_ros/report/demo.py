"""The demo's page: the verdict's answer, one round beside the twin, and the commands that led there."""

from collections.abc import Sequence
from pathlib import Path

from simreal_ros.graph.demo import VERDICT, FinishedStep
from simreal_ros.report.clips import gallery
from simreal_ros.report.page import write_page
from simreal_ros.report.verdict import Section
from simreal_ros.verdict.claims import TaskVerdict
from simreal_ros.verdict.clips import TrialClip


def write_demo_page(
    page: Path,
    folder: Path,
    steps: Sequence[FinishedStep],
    task: TaskVerdict,
    section: Section,
    clips: Sequence[TrialClip],
) -> None:
    """``folder`` is the run's, beside the page. The recommended policy's clip comes first."""
    shown = sorted(clips, key=lambda clip: task.ranking.index(clip.attempt.policy))
    write_page(
        page,
        "demo.html",
        emulated=True,
        folder=folder.name,
        verdict_page=VERDICT,
        steps=steps,
        settled=task.best is not None,
        section=section,
        tally=tally(task),
        gallery=gallery(shown, task.label, page),
    )


def tally(task: TaskVerdict) -> str:
    """Each policy's successes in the trials, beside what the twin foresaw."""
    sentences = []
    for name in filter(task.tried.__contains__, task.ranking):
        one = task.estimates[name]
        scored = len(one.scored)
        won = round(one.trial_means["success"] * scored)
        foreseen = f", against {one.sim_means['success']:.0%} in the twin" if one.runs.sim else ""
        sentences.append(f"{task.label(name)} succeeded in {won} of {scored} scored trials{foreseen}.")
    return " ".join(sentences)
