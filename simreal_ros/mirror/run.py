"""From demonstrations to a folder with a twin and a task, ready for panels and trials."""

import functools
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from simreal_ros import files
from simreal_ros.episodes.source import Source
from simreal_ros.errors import InputError
from simreal_ros.mirror.task import MirroredTask, mirror_task
from simreal_ros.mirror.validation import ContactFidelity, score_contacts
from simreal_ros.sysid import fit
from simreal_ros.sysid.plausibility import doubts
from simreal_ros.sysid.rollouts import Example
from simreal_ros.twin.file import Twin, save_twin

TWIN_FILE, TASK_FILE, REPORT_FILE = "twin.yaml", "task.yaml", "report.html"

_SCENE_HEADER = """\
# Edit this to match your bench. Lengths are metres from the arm's base: x ahead, y to its left.
# The joints showed the object's width and where it was taken and left. Its shape, length and colour,
# and any prop, are guesses.
"""
_NO_SCENE_HEADER = """\
# A task with no scene, for real trials. To score partial progress, add e.g. stages: [grasped, lifted, placed]
"""


@dataclass(frozen=True, kw_only=True, eq=False)
class Mirror:
    source: Source
    folder: Path
    twin: Twin
    task: MirroredTask
    contacts: ContactFidelity
    warnings: list[str]


def check_folder(folder: Path, *, overwrite: bool) -> None:
    """The task is meant to be edited, so an earlier mirror is never replaced unasked."""
    if not overwrite and (taken := [name for name in (TWIN_FILE, TASK_FILE) if (folder / name).exists()]):
        raise InputError(
            f"{folder} already has {' and '.join(taken)}, and any edits would be lost. "
            "Give another --out, or --overwrite."
        )


def mirror_bench(source: Source, folder: Path, *, progress: bool = False) -> Mirror:
    """Fit the twin and the task on all episodes, and write them. Contacts are scored by cross-validation."""
    name = folder.resolve().name or "mirror"
    examples, unidentified = fit.prepare([source])
    prior = fit.prior_for([source])
    twin = fit.fit_examples([source], examples, unidentified, prior, name=name, progress=progress)
    task = mirror_task(source, twin, name=name)
    refit = functools.partial(_fit_without, examples, prior)
    contacts = score_contacts(source, twin, refit=refit, progress=progress)
    save_twin(folder / TWIN_FILE, twin)
    header = _NO_SCENE_HEADER if task.no_scene else _SCENE_HEADER
    files.write_yaml(folder / TASK_FILE, task.document, header=header)
    return Mirror(
        source=source, folder=folder, twin=twin, task=task, contacts=contacts, warnings=doubts(twin, [source])
    )


def _fit_without(examples: Sequence[Example], prior: Twin, left_out: Collection[int]) -> Twin:
    """From the prior, so that nothing of the episodes left out reaches it. It skips the slow, wide search."""
    rest = [example for example in examples if example.samples.episode.index not in left_out]
    return fit.with_geometry(fit.estimate(rest, prior, start=prior, fixed=["geometry"]), rest)[0]
