"""The one block that stands for the object in all demonstrations: its size, mass and friction."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from simreal_ros.arm.geometry import Geometry
from simreal_ros.arm.joints import JOINTS, FloatArray
from simreal_ros.mirror.demonstrations import Demonstration
from simreal_ros.mirror.replay import ObjectReplay, Outcome
from simreal_ros.sysid.rollouts import Example, LinkLoads, Rollouts
from simreal_ros.sysid.samples import Samples
from simreal_ros.tasks import jaws
from simreal_ros.tasks.objects import LARGEST, SMALLEST, TableObject
from simreal_ros.twin.dynamics import LANES
from simreal_ros.twin.file import Twin

SHORTEST = 0.02
"""The jaws do not show an object's length. A thin one gets twice a fingertip's width."""
MASSES = np.geomspace(0.01, 0.4, LANES).round(3)
"""Kilograms. Anything lighter bends the arm by less than an encoder tick."""
FRICTIONS = (0.6, 0.9, 1.4)
"""Hard plastic, cloth or foam, and rubber."""
_COLOUR = (0.85, 0.1, 0.1)
_HALF_PAD = 0.004
_SAMPLE = 8
"""Mass and friction take simulations, so they are fitted on this many of the demonstrations."""
_LOADED_JOINTS = (JOINTS.index("shoulder_lift"), JOINTS.index("elbow_flex"))


def fit_object(twin: Twin, demonstrations: Sequence[Demonstration], assumed: FloatArray) -> TableObject:
    """``assumed`` has the joints' limits, as ``assumed_range`` gives them."""
    sample = [
        demonstrations[row] for row in np.unique(np.linspace(0, len(demonstrations) - 1, _SAMPLE, dtype=int))
    ]
    item = TableObject(
        shape="box",
        extents=_size(demonstrations, twin.geometry_on()),
        mass=_mass(twin, sample, assumed),
        friction=FRICTIONS[0],
        colour=_COLOUR,
    )
    return _with_friction(twin, item, sample, assumed)


def grasp_widths(demonstrations: Sequence[Demonstration], geometry: Geometry) -> FloatArray:
    return jaws.gap_at(np.array([one.lifts[0].jaw for one in demonstrations]), geometry)


def grasp_heights(demonstrations: Sequence[Demonstration], geometry: Geometry) -> FloatArray:
    return np.array([one.path(one.lifts[0], geometry)[0, 2] for one in demonstrations])


def _size(demonstrations: Sequence[Demonstration], geometry: Geometry) -> tuple[float, float, float]:
    """A cube as wide as the jaws stood, made taller if the pads closed above that."""
    width = np.median(grasp_widths(demonstrations, geometry))
    height = np.quantile(grasp_heights(demonstrations, geometry), 0.9) + _HALF_PAD
    extents = np.clip([width, max(width, SHORTEST), max(width, height)], SMALLEST, LARGEST)
    return tuple(extents.round(4).tolist())


def _mass(twin: Twin, demonstrations: Sequence[Demonstration], assumed: FloatArray) -> float:
    """The load, present only while the hand is up with the object, that best explains the arm's sag."""
    links, examples, masks = LinkLoads(twin.geometry_on()), [], []
    for demonstration in demonstrations:
        episode = demonstration.episode
        carrying = np.zeros(len(episode.time), bool)
        carrying[demonstration.raised_frames(twin.geometry_on())[0]] = True
        loads = links.along(episode)
        loads[:, :, 0] += twin.payload * loads[:, :, 1]
        loads[~carrying, :, 1] = 0
        examples.append(Example(Samples.of(episode), assumed, loads))
        masks.append(carrying)
    rollouts, carrying = Rollouts(examples, twin.stops, twin.max_duty), np.concatenate(masks)
    errors = np.zeros(LANES)
    for joint in _LOADED_JOINTS:
        lanes = np.full(LANES, joint)
        angles = rollouts.angles(lanes, twin.table()[:, lanes], MASSES)
        errors += np.abs(angles - rollouts.position[:, [joint]])[carrying].sum(axis=0)
    return float(MASSES[errors.argmin()])


def _with_friction(
    twin: Twin, item: TableObject, demonstrations: Sequence[Demonstration], assumed: FloatArray
) -> TableObject:
    """The least friction that carries the most. More is tried only while the object slips from the jaws."""
    best, most = item, -1
    for friction in FRICTIONS:
        candidate = dataclasses.replace(item, friction=friction)
        replay = ObjectReplay(twin, candidate, assumed)
        outcomes = [replay.run(demonstration).outcome for demonstration in demonstrations]
        if outcomes.count(Outcome.CARRIED) > most:
            best, most = candidate, outcomes.count(Outcome.CARRIED)
        if Outcome.DROPPED not in outcomes and Outcome.MISSED not in outcomes:
            break
    return best
