"""From demonstrations to a folder with a twin, a task and a bench file, ready for panels and trials."""

import functools
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from simreal_ros import files
from simreal_ros.episodes.source import Source
from simreal_ros.errors import InputError
from simreal_ros.mirror.cameras.aids import NO_AIDS, CameraAids
from simreal_ros.mirror.cameras.recover import RecoveredCameras, recover_cameras
from simreal_ros.mirror.cameras.recovered import RecoveredCamera
from simreal_ros.mirror.looks.fit import Looks, write_bench
from simreal_ros.mirror.task import MirroredTask, mirror_task
from simreal_ros.mirror.validation import ContactFidelity, score_contacts
from simreal_ros.sysid import fit
from simreal_ros.sysid.plausibility import doubts
from simreal_ros.sysid.rollouts import Example
from simreal_ros.tasks.task import Task
from simreal_ros.twin.file import Twin, save_twin
from simreal_ros.twin.skin import skin_for

TWIN_FILE, TASK_FILE, BENCH_FILE, REPORT_FILE = "twin.yaml", "task.yaml", "bench.yaml", "report.html"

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
    cameras: Sequence[RecoveredCamera] = ()
    bench: Path | None = None
    """None where no video was read."""
    looks: Looks | None = None


def check_folder(folder: Path, *, overwrite: bool, videos: bool = True) -> None:
    """The task is meant to be edited, so an earlier mirror is never replaced unasked."""
    names = (TWIN_FILE, TASK_FILE, BENCH_FILE) if videos else (TWIN_FILE, TASK_FILE)
    if not overwrite and (taken := [name for name in names if (folder / name).exists()]):
        raise InputError(
            f"{folder} already has {' and '.join(taken)}, and any edits would be lost. "
            "Give another --out, or --overwrite."
        )


def mirror_bench(
    source: Source,
    folder: Path,
    *,
    videos: bool = True,
    skin: str | None = None,
    aids: CameraAids = NO_AIDS,
    time_limit: float | None = None,
    progress: bool = False,
) -> Mirror:
    """Fit the twin and the task on all episodes, and write them. Contacts are scored by cross-validation."""
    skin = (
        skin_for(folder / BENCH_FILE, skin)
        if videos and any(one.raw.cameras for one in source.segments)
        else None
    )
    name = folder.resolve().name or "mirror"
    examples, unidentified = fit.prepare([source])
    prior = fit.prior_for([source])
    twin = fit.fit_examples([source], examples, unidentified, prior, name=name, progress=progress)
    seen = RecoveredCameras()
    if videos:
        never_shut = twin.geometry_fit is not None and "jaws_meet" in twin.geometry_fit.undetermined
        seen = recover_cameras(source, twin.geometry_on(), aids, find_jaws_meet=never_shut)
    twin, prior = seen.applied_to(twin), seen.applied_to(prior)
    task = mirror_task(source, twin, name=name, time_limit=time_limit)
    refit = functools.partial(_fit_without, examples, prior)
    contacts = score_contacts(source, twin, refit=refit, progress=progress)
    save_twin(folder / TWIN_FILE, twin)
    header = _NO_SCENE_HEADER if task.no_scene else _SCENE_HEADER
    files.write_yaml(folder / TASK_FILE, task.document, header=header)
    bench = folder / BENCH_FILE if any(camera.mount for camera in seen.cameras) else None
    looks = write_bench(bench, seen.cameras, source, twin, Task(task.document), skin=skin) if bench else None
    return Mirror(
        source=source,
        folder=folder,
        twin=twin,
        task=task,
        contacts=contacts,
        warnings=doubts(twin, [source]),
        cameras=seen.cameras,
        bench=bench,
        looks=looks,
    )


def _fit_without(examples: Sequence[Example], prior: Twin, left_out: Collection[int]) -> Twin:
    """From the prior, so that nothing of the episodes left out reaches it. It skips the slow, wide search."""
    rest = [example for example in examples if example.samples.episode.index not in left_out]
    return fit.with_geometry(fit.estimate(rest, prior, start=prior, fixed=["geometry"]), rest)[0]
