"""A wrist camera from its footage, accepted only where two halves of the footage agree."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from simreal_ros.arm.geometry import Geometry
from simreal_ros.mirror.cameras.footage import Footage
from simreal_ros.mirror.cameras.recovered import RecoveredCamera
from simreal_ros.mirror.cameras.tracks import Stretch, track_footage
from simreal_ros.mirror.cameras.wrist import model as m
from simreal_ros.mirror.cameras.wrist.bundle import adjust, free_arm_prior, search
from simreal_ros.mirror.cameras.wrist.consensus import find_consensus
from simreal_ros.mirror.cameras.wrist.model import WristModel, degrees_apart
from simreal_ros.mirror.cameras.wrist.sightings import find_sightings


@dataclass(frozen=True, eq=False)
class WristFit:
    camera: RecoveredCamera
    """Its pose assumes the geometry that it was given."""
    explained: bool = False
    """Whether the pictures of any episode move as those of a camera on this hand."""
    roll: float | None = None
    """Radians to add to the zero of ``wrist_roll``, if the jaws showed that."""


def fit_wrist(footage: Footage, geometry: Geometry) -> WristFit:
    stretches = track_footage(footage, geometry, stretches=60, keys=14, most_clips=60)
    consensus = find_consensus(stretches, find_sightings(stretches, geometry))
    footage, inconsistent = footage.without(consensus.contradicted), tuple(sorted(consensus.contradicted))
    sound = [stretch for stretch in stretches if stretch.clip.episode.index in consensus.sound]
    halves = sound[::2], sound[1::2]
    if not all(halves):
        doubts = ("Too little of its footage moves as the joints say.",)
        return WristFit(
            RecoveredCamera(footage=footage, mount="wrist", inconsistent=inconsistent, doubts=doubts)
        )
    parts = tqdm([*halves, sound], f"Fitting {footage.name}", leave=False, disable=None)
    first, second, whole = (_fit(part, geometry) for part in parts)
    errors = [
        find_sightings(part, geometry).errors(model)
        for part, model in zip(halves, (second, first), strict=True)
    ]
    agree = (
        degrees_apart(first.rotation, second.rotation) < 6
        and abs(first.values[m.FOCAL] - second.values[m.FOCAL]) < 0.1
    )
    doubt = (
        "The side of the hand that it is on is not determined."
        if agree
        else "Two halves of its footage disagree."
    )
    camera = RecoveredCamera(
        footage=footage,
        mount="wrist",
        calibration=whole.calibration() if agree else None,
        lag=whole.lag,
        held_out_pixels=float(np.median(np.concatenate(errors))),
        inconsistent=inconsistent,
        doubts=(doubt,),
    )
    return WristFit(camera, explained=True)


def _fit(stretches: Sequence[Stretch], geometry: Geometry) -> WristModel:
    sightings = find_sightings(stretches, geometry, (1, 2, 4)).thinned(2000)
    return adjust(sightings, search(sightings, stretches[0].clip.size), free_arm_prior())
