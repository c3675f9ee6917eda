"""Fitting a wrist camera three times: on each half of its tracks, to check it, and on all of them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from simreal_ros.arm.geometry import Geometry
from simreal_ros.mirror.cameras.tracks import Stretch
from simreal_ros.mirror.cameras.wrist import model as m
from simreal_ros.mirror.cameras.wrist.bundle import (
    Prior,
    adjust,
    deviations,
    free_arm_prior,
    search,
    usual_prior,
)
from simreal_ros.mirror.cameras.wrist.consensus import LEAST_SIGHTINGS
from simreal_ros.mirror.cameras.wrist.edges import lasting_edges
from simreal_ros.mirror.cameras.wrist.jaws import Jaws, JawSearch
from simreal_ros.mirror.cameras.wrist.model import WristModel, degrees_apart
from simreal_ros.mirror.cameras.wrist.sightings import Sightings, find_sightings
from simreal_ros.vision.images import Image, Size

_SQUARE = 0.05
"""Pixels this nearly square are taken to be so. Pictures that were squeezed are 10% off or more."""
_JAWS_SPREAD = 0.004
"""Metres to which the jaws give the position."""
_LEAST_MATCH = 0.08
_LEAST_LEAD = 1.08
_MOST_TURN_SPREAD, _MOST_FOCAL_SPREAD = math.radians(3), 0.05
_SAME_ROLL = math.radians(15)


@dataclass(frozen=True, eq=False)
class PartFit:
    model: WristModel
    jaws: Jaws | None = None
    picture: Image | None = None


@dataclass(frozen=True)
class Agreement:
    """How far apart the halves' cameras are."""

    degrees: float
    metres: float
    focal: float

    @property
    def holds(self) -> bool:
        return self.degrees < 6 and self.metres < 0.035 and self.focal < 0.1


@dataclass(frozen=True, eq=False)
class HalvedFit:
    whole: PartFit
    halves: tuple[PartFit, PartFit]
    determined: bool
    """Whether the motion fixes the orientation and the focal length. Halves that move alike can err alike."""
    held_out_pixels: float
    """The median error of all corners, each under the camera of the half that it is not in."""

    @property
    def agreement(self) -> Agreement:
        first, second = (half.model for half in self.halves)
        return Agreement(
            degrees_apart(first.rotation, second.rotation),
            float(np.linalg.norm(first.position - second.position)),
            float(np.abs(np.log(first.focal / second.focal)).max()),
        )


def split(stretches: Sequence[Stretch]) -> tuple[list[Stretch], list[Stretch]]:
    """Every other episode. A single one is cut in the middle."""
    ordered = sorted(stretches, key=lambda one: (one.clip.episode.index, one.clip.time[one.frames[0]]))
    episodes = sorted({one.clip.episode.index for one in ordered})
    if len(episodes) < 2:
        return ordered[: len(ordered) // 2], ordered[len(ordered) // 2 :]
    first, second = ([one for one in ordered if one.clip.episode.index in episodes[n::2]] for n in (0, 1))
    return first, second


def fit_in_halves(
    stretches: Sequence[Stretch], geometry: Geometry, on_step: Callable[[], object] = lambda: None
) -> HalvedFit | None:
    """None if a half has too few corners. The jaws count only if each half finds them the same way round."""
    halves = split(stretches)
    sightings = [find_sightings(half, geometry) for half in halves]
    if min(map(len, sightings)) < LEAST_SIGHTINGS:
        return None
    parts = (*halves, stretches)
    tracked = [find_sightings(part, geometry, (1, 2)).thinned(2000) for part in parts]
    fits = [PartFit(_from_motion(seen, stretches[0].clip.size)) for seen in tracked]
    on_step()
    spread = deviations(tracked[-1], fits[-1].model, usual_prior())
    determined = bool(spread[m.TURN].max() < _MOST_TURN_SPREAD and spread[m.FOCAL] < _MOST_FOCAL_SPREAD)
    whole = _with_jaws(fits[-1].model, tracked[-1], stretches) if determined else fits[-1]
    on_step()
    if (jaws := whole.jaws) and jaws.match > max(_LEAST_MATCH, _LEAST_LEAD * jaws.rival):
        settled = [_with_jaws(fits[n].model, tracked[n], halves[n]) for n in (0, 1)]
        if all(one.jaws and math.cos(one.jaws.roll - jaws.roll) > math.cos(_SAME_ROLL) for one in settled):
            fits = [*settled, whole]
    first, second, whole = fits
    errors = np.concatenate([sightings[0].errors(second.model), sightings[1].errors(first.model)])
    return HalvedFit(whole, (first, second), determined, float(np.median(errors)))


def _prior_for(model: WristModel) -> Prior:
    prior = free_arm_prior()
    return prior.changed(m.ASPECT, 0) if model.values[m.ASPECT] == 0 else prior


def _from_motion(sightings: Sightings, size: Size) -> WristModel:
    model = adjust(sightings, search(sightings, size), free_arm_prior())
    if abs(model.values[m.ASPECT]) > _SQUARE:
        return model
    square = model.changed(m.ASPECT, 0)
    return adjust(sightings, square, _prior_for(square))


def _with_jaws(moved: WristModel, sightings: Sightings, stretches: Sequence[Stretch]) -> PartFit:
    """The jaws place the camera, the tracks then correct its lens, and the jaws place it again."""
    geometry = sightings.geometry
    if not (edges := lasting_edges(stretches, geometry, moved.lag)):
        return PartFit(moved)
    jaws = JawSearch(moved, edges, geometry).find()
    model = adjust(sightings, moved, _prior_for(moved).changed(m.POSITION, _JAWS_SPREAD, jaws.position))
    again = JawSearch(model, edges, geometry)
    jaws = again.refine(jaws)
    return PartFit(model.changed(m.POSITION, jaws.position), jaws, again.drawn(jaws))
