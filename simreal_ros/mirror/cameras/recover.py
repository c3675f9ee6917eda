"""Every camera of a source, each by the method that suits where its pictures show it to be."""

import dataclasses
import math
from dataclasses import dataclass

from simreal_ros.arm.cameras import MAX_CAMERAS, is_on_wrist
from simreal_ros.arm.geometry import Geometry
from simreal_ros.episodes.source import Source
from simreal_ros.mirror.cameras.aids import NO_AIDS, CameraAids
from simreal_ros.mirror.cameras.fixed.place import fit_fixed
from simreal_ros.mirror.cameras.footage import Footage, find_footage
from simreal_ros.mirror.cameras.mount import SURELY_FIXED, SURELY_WRIST, moving_share
from simreal_ros.mirror.cameras.recovered import RecoveredCamera
from simreal_ros.mirror.cameras.wrist.fit import WristFit, fit_wrist
from simreal_ros.mirror.cameras.wrist.model import rolled_calibration
from simreal_ros.twin.file import Twin


@dataclass(frozen=True, eq=False)
class RecoveredCameras:
    cameras: tuple[RecoveredCamera, ...] = ()
    roll_zero: float | None = None
    """The zero of ``wrist_roll``, if a wrist camera showed it. The cameras' poses assume it."""
    jaws_meet: float | None = None
    """The gripper's reading with its fingertips together, if a wrist camera was asked, and showed it."""

    def applied_to(self, twin: Twin) -> Twin:
        """The twin, with what the pictures showed of its geometry."""
        shown = {"wrist_roll": self.roll_zero, "jaws_meet": self.jaws_meet}
        if all(value is None for value in shown.values()):
            return twin
        if known := twin.geometry_fit:
            rest = [name for name in known.undetermined if shown.get(name) is None]
            known = known.model_copy(update={"undetermined": rest})
        geometry = _corrected(twin.geometry_on(), self.roll_zero, self.jaws_meet)
        return twin.model_copy(update={"geometry": geometry, "geometry_fit": known})


def _corrected(geometry: Geometry, roll_zero: float | None, jaws_meet: float | None) -> Geometry:
    if jaws_meet is not None:
        geometry = geometry.model_copy(update={"jaws_meet": jaws_meet})
    if roll_zero is None:
        return geometry
    return geometry.model_copy(update={"zeros": geometry.zeros.model_copy(update={"wrist_roll": roll_zero})})


def recover_cameras(
    source: Source, geometry: Geometry, aids: CameraAids = NO_AIDS, *, find_jaws_meet: bool = False
) -> RecoveredCameras:
    """Wrist cameras come first, since a fixed one is fitted to a hand whose roll they correct.

    ``find_jaws_meet`` is for a source whose empty jaws never shut, so that its joints do not show that.
    """
    everything = find_footage(source)
    found: dict[str, RecoveredCamera] = {}
    wrists: list[WristFit] = []
    fixed: list[Footage] = []
    for footage in (aids.tours.get(one.name, one) for one in everything):
        if not footage.clips:
            found[footage.name] = _unplaced(footage, "It has no video. Download the source's videos.")
        elif len(wrists) + len(fixed) + sum(bool(one.mount) for one in found.values()) == MAX_CAMERAS:
            found[footage.name] = _unplaced(footage, f"A bench has at most {MAX_CAMERAS} cameras.")
        elif footage.name in aids.clicks:
            fixed.append(footage)
        elif (share := moving_share(footage, geometry)) is None:
            found[footage.name] = _unplaced(footage, "The arm hardly moves, or the pictures are blank.")
        elif share > SURELY_FIXED and (fit := fit_wrist(footage, geometry)).camera.calibration:
            wrists.append(fit)
        elif share <= SURELY_FIXED or (share <= SURELY_WRIST and not fit.explained):
            fixed.append(footage)
        # Before a plain background, the only corners that a fixed camera sees are the moving arm's.
        elif (camera := fit_fixed(footage, geometry)).calibration:
            found[footage.name] = camera
        else:
            wrists.append(fit)
    roll = next((fit.roll for fit in wrists if fit.roll is not None), None)
    roll_zero = None if roll is None else math.remainder(geometry.zeros.wrist_roll + roll, math.tau)
    opening = next((fit.opening for fit in wrists if find_jaws_meet and fit.opening is not None), None)
    jaws_meet = None if opening is None else min(max(geometry.jaws_meet - opening, -1.0), 1.5)
    for camera in (fit.with_opening(adopted=find_jaws_meet) for fit in wrists):
        calibration = camera.calibration and rolled_calibration(camera.calibration, roll or 0.0)
        found[camera.name] = dataclasses.replace(camera, calibration=calibration)
    for footage in fixed:
        found[footage.name] = fit_fixed(
            footage, _corrected(geometry, roll_zero, jaws_meet), aids.clicks.get(footage.name, ())
        )
    cameras = (aids.for_source(found[one.name], one) for one in everything)
    return RecoveredCameras(tuple(map(_with_name_checked, cameras)), roll_zero, jaws_meet)


def _unplaced(footage: Footage, why: str) -> RecoveredCamera:
    return RecoveredCamera(footage=footage, mount=None, doubts=(why,))


def _with_name_checked(camera: RecoveredCamera) -> RecoveredCamera:
    if camera.mount is None or is_on_wrist(camera.name) == (camera.mount == "wrist"):
        return camera
    doubt = (
        f"Its name does not suggest a {camera.mount} camera, as its pictures do. Check that the cameras were "
        f"not swapped, and give the real one as --camera {camera.name}=SOURCE,mount={camera.mount}."
    )
    return dataclasses.replace(camera, doubts=(*camera.doubts, doubt))
