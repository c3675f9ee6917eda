"""A wrist camera from its footage, accepted only where two halves of the footage agree."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from tqdm import tqdm

from simreal_ros.arm.geometry import Geometry
from simreal_ros.arm.joints import ARM_JOINTS
from simreal_ros.episodes.selection import describe
from simreal_ros.mirror.cameras.footage import Footage
from simreal_ros.mirror.cameras.recovered import RecoveredCamera
from simreal_ros.mirror.cameras.tracks import Stretch, track_footage
from simreal_ros.mirror.cameras.wrist import model as m
from simreal_ros.mirror.cameras.wrist.consensus import find_consensus
from simreal_ros.mirror.cameras.wrist.halves import Agreement, HalvedFit, fit_in_halves
from simreal_ros.mirror.cameras.wrist.sightings import find_sightings

_STRETCHES, _KEYS = 60, 14
"""At most 3,960 frames are tracked, however long the recording."""
_NOTABLE = math.radians(6)
_MORE_MOTION = "Record more, turning the wrist every way above a table with things on it."


@dataclass(frozen=True, eq=False)
class WristFit:
    camera: RecoveredCamera
    """Its pose assumes the geometry that it was given."""
    explained: bool = False
    """Whether the pictures of any episode move as those of a camera on this hand."""
    roll: float | None = None
    """Radians to add to the zero of ``wrist_roll``, if the jaws showed that."""
    opening: float | None = None
    """Radians by which the jaws look more open than the geometry has them."""

    def with_opening(self, *, adopted: bool) -> RecoveredCamera:
        """The camera, with a word on ``opening``: that the twin takes it, or that the two disagree."""
        camera, opening = self.camera, self.opening
        if opening is None or not (adopted or abs(opening) > _NOTABLE):
            return camera
        looks = (
            f"The jaws look {abs(math.degrees(opening)):.0f}° more {'open' if opening > 0 else 'shut'} than"
        )
        if adopted:
            finding = f"{looks} by default. They never shut empty, so the twin takes that from the pictures."
            return replace(camera, findings=(*camera.findings, finding))
        doubt = f"{looks} the twin has them. Add a recording in which the empty jaws shut."
        return replace(camera, doubts=(*camera.doubts, doubt))


def track_wrist(footage: Footage, geometry: Geometry) -> list[Stretch]:
    return track_footage(footage, geometry, stretches=_STRETCHES, keys=_KEYS, most_clips=_STRETCHES)


def fit_wrist(footage: Footage, geometry: Geometry) -> WristFit:
    return fit_tracked(footage, track_wrist(footage, geometry), geometry)


def fit_tracked(footage: Footage, stretches: Sequence[Stretch], geometry: Geometry) -> WristFit:
    with tqdm(total=4, desc=f"Fitting {footage.name}", leave=False, disable=None) as bar:
        consensus = find_consensus(stretches, find_sightings(stretches, geometry))
        bar.update()
        sound = [stretch for stretch in stretches if stretch.clip.episode.index in consensus.sound]
        fit = fit_in_halves(sound, geometry, bar.update)
    footage, inconsistent = footage.without(consensus.contradicted), tuple(sorted(consensus.contradicted))
    if fit is None:
        doubt = f"Too little of the scene could be followed. {_MORE_MOTION}"
        if inconsistent and not consensus.sound:
            doubt = "No camera on this hand would see such motion. Check --units and --arm."
        camera = RecoveredCamera(footage=footage, mount="wrist", inconsistent=inconsistent, doubts=(doubt,))
        return WristFit(camera)
    unchecked = {clip.episode.index for clip in footage.clips} - set(consensus.sound)
    placed = fit.determined and fit.agreement.holds
    jaws = fit.whole.jaws if placed else None
    camera = RecoveredCamera(
        footage=footage,
        mount="wrist",
        calibration=fit.whole.model.calibration() if placed else None,
        lag=fit.whole.model.lag if placed else 0.0,
        held_out_pixels=fit.held_out_pixels,
        inconsistent=inconsistent,
        findings=tuple(_findings(fit, unchecked)) if placed else (),
        doubts=tuple(_doubts(fit)),
        picture=fit.whole.picture if jaws else None,
    )
    if jaws is None:
        return WristFit(camera, explained=True)
    return WristFit(camera, explained=True, roll=jaws.roll, opening=jaws.opening)


def _differences(agreement: Agreement) -> str:
    millimetres = 1000 * agreement.metres
    return f"{agreement.degrees:.1f}°, {millimetres:.0f} mm and {agreement.focal:.1%} of the focal length"


def _findings(fit: HalvedFit, unchecked: set[int]) -> Iterator[str]:
    yield f"Two halves of its footage, fitted apart, agree to {_differences(fit.agreement)}."
    if jaws := fit.whole.jaws:
        roll = math.degrees(math.remainder(jaws.roll, math.tau))
        yield f"The jaws in the picture gave its position, and moved the zero of wrist_roll by {roll:.0f}°."
    if unchecked:
        yield f"Episodes that were not checked against their joints: {describe(unchecked)}."


def _doubts(fit: HalvedFit) -> Iterator[str]:
    if not fit.determined:
        yield f"The hand moves in too few ways to show its orientation and its lens. {_MORE_MOTION}"
        return
    if not fit.agreement.holds:
        yield f"Two halves of its footage differ by {_differences(fit.agreement)}. {_MORE_MOTION}"
        return
    if not fit.whole.jaws:
        yield (
            "The stock jaws were not clearly found in the picture. So its position may be centimetres off, "
            "and the side of the hand that it is on is not determined: the twin may draw the jaws turned. "
            "Record the jaws opening and closing in view, while the arm moves."
        )
    for joint, *zeros in zip(ARM_JOINTS, *(half.model.values[m.ZEROS] for half in fit.halves), strict=True):
        if min(zeros) > _NOTABLE or max(zeros) < -_NOTABLE:
            yield (
                f"The pictures put the zero of {joint} about {np.degrees(np.mean(zeros)):+.0f}° from the "
                "twin's. The twin keeps its own, so its view may be tilted by as much."
            )
