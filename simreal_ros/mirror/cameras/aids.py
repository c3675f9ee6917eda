"""What a user can give, besides the demonstrations, to place cameras: a recorded tour, and clicks."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from simreal_ros.episodes.source import Source, load_source
from simreal_ros.errors import InputError
from simreal_ros.mirror.cameras.fixed.clicks import Click, read_clicks
from simreal_ros.mirror.cameras.footage import Footage, find_footage
from simreal_ros.mirror.cameras.recovered import RecoveredCamera
from simreal_ros.vision.images import same_shape

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True, eq=False)
class CameraAids:
    """By camera. One that has clicks has no tour."""

    tours: Mapping[str, Footage] = field(default_factory=dict)
    clicks: Mapping[str, Sequence[Click]] = field(default_factory=dict)

    def for_source(self, camera: RecoveredCamera, footage: Footage) -> RecoveredCamera:
        """A camera that was placed from its tour, as that of the source's ``footage``."""
        if camera.name not in self.tours:
            return camera
        size = footage.size if footage.clips else camera.footage.size
        finding = "Its pictures were the tour's, so it must not have moved since the demonstrations."
        return dataclasses.replace(
            camera,
            footage=footage,
            calibration=camera.calibration and camera.calibration.resized(size),
            held_out_pixels=camera.held_out_pixels
            and camera.held_out_pixels * size[0] / camera.footage.size[0],
            inconsistent=(),
            findings=(*camera.findings, finding),
        )


NO_AIDS = CameraAids()


def read_aids(source: Source, *, tour: Path | None, clicks: Path | None) -> CameraAids:
    if tour is None and clicks is None:
        return NO_AIDS
    footages = find_footage(source)
    clicked = read_clicks(clicks, footages) if clicks else {}
    tours = _tours(tour, footages) if tour else {}
    return CameraAids(tours={name: own for name, own in tours.items() if name not in clicked}, clicks=clicked)


def _tours(path: Path, footages: Sequence[Footage]) -> dict[str, Footage]:
    tours = {footage.name: footage for footage in find_footage(load_source(path)) if footage.clips}
    wanted = {footage.name: footage for footage in footages}
    if not tours.keys() & wanted.keys():
        raise InputError(
            f"{path} has the cameras {', '.join(tours) or '(none)'}, but the source has "
            f"{', '.join(wanted) or '(none)'}. Record it with --camera NAME=SOURCE, under the source's names."
        )
    for name, tour in tours.items():
        if name not in wanted:
            logger.warning("The camera %s of %s is left out: the source has none of that name.", name, path)
        elif wanted[name].clips and not same_shape(tour.size, size := wanted[name].size):
            raise InputError(
                f"{name} is {tour.size[0]}x{tour.size[1]} in {path}, but {size[0]}x{size[1]} in the source, "
                f"which is another view. Record it with --camera {name}=SOURCE,size={size[0]}x{size[1]}."
            )
    return tours
