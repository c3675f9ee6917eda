"""An arm's own geometry: on two real arms' held-out episodes, and on emulated rigs whose geometry is hidden.

The real twins are fitted on episodes 0-39 of ``two-arm-desk``. Inside a panel, the commands of 40-49 pass
through the envelope into a world with a solid table, from each episode's first position, and the twin's
readings are scored against the arm's. The world holds no object.

Each emulated rig has all five zeros up to 8° from the default, and its table from 30 mm below to 15 mm above
its base. A scripted operator who sees the hand records 30 demonstrations through the driver
(``test/support/hidden_rig.py``), and lands on the table in half of them or none. Between them the arm either
folds on its stops, as teleoperated arms do, or stays raised. ``fit_twin`` gets only the angles. The error is
the fingertip's mean over the task's area, up to 60 mm high. No height shows the zero of ``shoulder_pan``,
which turns the arm and every place found by it together, so the error is taken after that turn. The error
with it is given beside.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.desk import ABSENT, ARMS, FITTED, FOLDER, HELD_OUT, compare, desk, figures
from benchmarks.rows import Row
from simreal_ros.arm.controller import Controller
from simreal_ros.arm.geometry import DEFAULT_GEOMETRY, RELEASE_GEOMETRY, Geometry
from simreal_ros.arm.joints import FloatArray
from simreal_ros.episodes.episode import Episode
from simreal_ros.episodes.source import Source
from simreal_ros.sysid.fidelity import PredictionErrors
from simreal_ros.sysid.fit import fit_twin
from simreal_ros.sysid.samples import command_at
from simreal_ros.tasks.world import World
from simreal_ros.twin.file import Twin
from support import hidden_rig
from support.twins import as_source

IN_PANEL_TARGET = 0.35
REPLAY_TARGETS = {"right": 0.255, "left": 0.187}
FINGERTIP_TARGET = 4.0
RIGS = ((True, 0.5), (False, 0.5), (False, 0.0))
"""Whether the arm folds on its stops, and the share of episodes that land on the table."""


def _through_envelope(world: World, episode: Episode) -> FloatArray:
    world.reset(0, episode.position[0])
    controller = Controller(world, world.calibration, geometry=world.geometry)
    controller.enable()
    readings = [episode.position[0]]
    for goal, seconds in zip(command_at(episode, episode.time), np.diff(episode.time), strict=False):
        controller.sense()
        controller.command(goal)
        controller.act(seconds)
        world.advance(seconds)
        readings.append(world.read().position)
    return np.array(readings)


def in_panel(twin: Twin, source: Source, geometry: Geometry | None = None) -> PredictionErrors:
    world = World(twin, calibration=twin.likely_calibration or source.calibration, geometry=geometry)
    return PredictionErrors.of(source.episodes, [_through_envelope(world, one) for one in source.episodes])


def _desk(quick: bool) -> Iterator[Row]:
    for arm in ARMS:
        twin, test = fit_twin(desk(arm, "0-9" if quick else FITTED)), desk(arm, HELD_OUT)
        for name, geometry in (("version 0.1's", RELEASE_GEOMETRY), ("the default", DEFAULT_GEOMETRY)):
            yield Row(
                f"{arm} arm inside a panel, in {name} geometry", figures(in_panel(twin, test, geometry))
            )
        for name, errors, target in (
            ("inside a panel, in its own geometry", in_panel(twin, test), IN_PANEL_TARGET),
            ("in replay", compare(twin, test), REPLAY_TARGETS[arm]),
        ):
            met = bool(np.degrees(errors.arm_error) <= target)
            yield Row(f"{arm} arm {name}", figures(errors), f"≤ {target}°", met)


def _hidden(folder: Path, rigs: int, folds: bool, landings: float) -> Row:
    errors = []
    for seed in range(100, 100 + rigs):
        truth = hidden_rig.hidden_geometry(seed)
        episodes = hidden_rig.on_emulator(
            folder / "arm", truth, 30, seed=seed, folds=folds, landings=landings
        )
        found = fit_twin(as_source(folder / "demonstrations.csv", *episodes)).geometry_on()
        both = [hidden_rig.fingertip_errors(geometry, truth) for geometry in (found, DEFAULT_GEOMETRY)]
        errors.append(1000 * np.mean(both, axis=2))
    (unturned, turned), (_, unfitted) = np.moveaxis(errors, 0, -1)
    text = (
        f"{turned.mean():.1f} mm (each: {', '.join(f'{error:.1f}' for error in np.sort(turned))}; "
        f"not fitted {unfitted.mean():.0f}; with the pan's zero {unturned.mean():.0f})"
    )
    habit = "fold on their stops" if folds else "never reach a stop"
    measure = f"emulated: fingertip on {rigs} rigs, which {habit}"
    if not landings:
        return Row(f"{measure} or land on the table", text)
    return Row(measure, text, f"≤ {FINGERTIP_TARGET:g} mm", bool(turned.mean() <= FINGERTIP_TARGET))


def run(quick: bool = False) -> list[Row]:
    rows = list(_desk(quick)) if FOLDER.is_dir() else [Row("Two real arms", ABSENT)]
    with tempfile.TemporaryDirectory() as scratch:
        return rows + [_hidden(Path(scratch), 1 if quick else 6, *kind) for kind in RIGS]
