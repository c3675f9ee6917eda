"""From what a user names to the worlds that episodes run in, for panels and the Gymnasium environment."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from simreal_ros.arm.calibration import DEFAULT_CALIBRATION, Calibration, find_calibration, load_calibration
from simreal_ros.arm.geometry import Geometry, driving
from simreal_ros.arm.profile import ArmProfile, load_profile
from simreal_ros.errors import InputError
from simreal_ros.panels.plan import NamedInput, Setup
from simreal_ros.tasks.factors import Perturbation
from simreal_ros.tasks.loading import load_task
from simreal_ros.tasks.perturbed_world import PerturbedWorld
from simreal_ros.tasks.task import Task
from simreal_ros.tasks.world import World
from simreal_ros.twin.file import Twin

if TYPE_CHECKING:
    from simreal_ros.vision.bench import Bench


def new_setup(
    task: str, twin: Twin, *, calibration: str | None, bench: str | None, geometry: Geometry | None = None
) -> tuple[Setup, Task]:
    """``calibration`` brings its arm's profile. ``geometry`` is by default the twin's, on that arm."""
    profile = load_profile(find_calibration(calibration)) if calibration else None
    geometry = geometry or twin.geometry_on(profile)
    with driving(geometry):
        loaded = load_task(task)
    if not loaded.has_scene:
        raise InputError(
            f"{loaded.source} has no scene, so there is nothing for a panel to simulate. Compare the "
            "policies on the arm with `simreal trials --task`, or give the task 'kind', 'object', 'start' "
            "and 'goal'."
        )
    arm = load_calibration(calibration) if calibration else twin.likely_calibration or DEFAULT_CALIBRATION
    setup = Setup(
        directory=os.getcwd(),
        task=NamedInput(given=task, digest=loaded.digest),
        twin=twin.digest,
        calibration=arm.to_dict(),
        profile=profile.without_rest() if profile else ArmProfile(),
        geometry=geometry,
        bench=None if bench is None else NamedInput(given=bench, digest=_load_bench(bench).digest),
    )
    return setup, loaded


class Scene:
    """A setup's task, bench and calibration, loaded and checked against its digests."""

    def __init__(self, setup: Setup, twin: Twin) -> None:
        self._twin, self._geometry = twin, setup.geometry
        with driving(setup.geometry):
            self.task = load_task(setup.task.given)
        check_digest(f"task {setup.task.given}", self.task.digest, setup.task.digest)
        self.bench: Bench | None = None
        if setup.bench is not None:
            self.bench = _load_bench(setup.bench.given)
            check_digest(f"bench {setup.bench.given}", self.bench.digest, setup.bench.digest)
        self.calibration = Calibration.from_dict(setup.calibration, source="the panel's calibration")

    def world(self, change: Perturbation | None = None) -> World:
        """A new one, which the caller closes."""
        twin, task, bench = self._twin, self.task, self.bench
        if change is None:
            return World(twin, task, calibration=self.calibration, bench=bench, geometry=self._geometry)
        return PerturbedWorld(
            twin, task, change, calibration=self.calibration, bench=bench, geometry=self._geometry
        )


def check_digest(what: str, now: str, recorded: str) -> None:
    if now != recorded:
        raise InputError(
            f"The {what} has changed since the panel began (digest {recorded}, now {now}), and their scores "
            "must not be mixed. Put it back, or start a panel in another folder."
        )


def _load_bench(path: str) -> "Bench":
    from simreal_ros.vision.bench import load_bench  # which loads OpenCV

    return load_bench(Path(path))
