"""Running a panel's episodes again, to write them as videos or bags."""

import logging
import tempfile
from dataclasses import dataclass
from pathlib import Path

from simreal_ros.errors import InputError, SimrealError
from simreal_ros.panels.folder import Panel
from simreal_ros.panels.plan import Run
from simreal_ros.panels.regression import choose_policy
from simreal_ros.panels.results import Result
from simreal_ros.panels.summary import unperturbed
from simreal_ros.tasks.factors import Perturbation
from simreal_ros.twin.render import gl_problem

logger = logging.getLogger(__name__)

_CLIP = {"views": 1, "size": [384, 288], "fps": 10, "quality": 28}


@dataclass(frozen=True)
class Clip:
    run: Run
    label: str
    progress: float
    """In the rerun, which may differ from the panel's."""
    mp4: bytes


def choose_run(
    panel: Panel, policy: str | None, seed: int, factor: str | None, level: float | None, variant: str
) -> Run:
    policy = choose_policy(panel, policy, "--policy")
    if seed not in panel.seeds:
        raise InputError(f"{panel.folder} has the seeds 0 to {panel.seeds[-1]}, and not {seed}.")
    if (factor is None) != (level is None):
        raise InputError("--factor and --level go together, as in --factor mass --level 0.5.")
    if factor and level:
        Perturbation(factor, level)  # Refuses a level out of range.
        return Run(policy, seed, factor, level)
    return Run(policy, seed, variant=variant)


def write_episode(
    panel: Panel, run: Run, video: Path | None, bag: Path | None, size: tuple[int, int] | None = None
) -> tuple[Result, bool | None]:
    """Return the result, and whether it equals the panel's (None if the panel lacks this run)."""
    if video is None and bag is None:
        raise InputError("Say what to write, with --video F.mp4, --bag DIR or both.")
    if video is not None and video.suffix.lower() != ".mp4":
        raise InputError(f"The video is an MP4 file, so {video} should end in .mp4.")
    if bag is not None and bag.exists():
        raise InputError(f"{bag} exists, and a bag is never overwritten. Give a new folder.")
    panel.check_policy(run.policy)
    paths = {kind: str(path.resolve()) for kind, path in (("video", video), ("bag", bag)) if path}
    result = panel.rerun({run: {**paths, "size": size} if size else paths}, workers=1)[run]
    if not all(Path(path).exists() for path in paths.values()):
        raise InputError(f"The episode could not be written, because its policy {result.failure}.")
    if (recorded := panel.results.get(run)) is None:
        return result, None
    same = (recorded.progress, recorded.final_distance) == (result.progress, result.final_distance)
    if not same:
        logger.warning("This run differs from the panel's, whose progress was %.3f.", recorded.progress)
    return result, same


def best_and_worst_clips(panel: Panel, workers: int | None = None) -> tuple[list[Clip], str | None]:
    """Film each policy's best and worst episodes. Return the clips, and the reason if that failed."""
    if problem := gl_problem():
        return [], problem
    labels = {run: label for name in panel.policies for run, label in _extremes(panel, name).items()}
    with tempfile.TemporaryDirectory() as folder:
        paths = {run: Path(folder, f"{number}.mp4") for number, run in enumerate(labels)}
        outputs = {run: {**_CLIP, "video": str(path)} for run, path in paths.items()}
        try:
            again = panel.rerun(outputs, workers=workers)
        except SimrealError as error:
            return [], str(error)
        written = [run for run in paths if paths[run].exists()]
        return [Clip(run, labels[run], again[run].progress, paths[run].read_bytes()) for run in written], None


def _extremes(panel: Panel, policy: str) -> dict[Run, str]:
    results = unperturbed(panel, policy)

    def merit(seed: int) -> tuple[bool, float, float]:
        result = results[seed]
        return result.success, result.progress, 0.0 if result.failure else result.distance_closed

    # An episode that crashed its process would do so again, and leave no video.
    seeds = [seed for seed in panel.seeds if results[seed].was_run]
    if not seeds:
        return {}
    return {Run(policy, max(seeds, key=merit)): "Best", Run(policy, min(reversed(seeds), key=merit)): "Worst"}
