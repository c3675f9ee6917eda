"""Real pictures, each beside what the twin says is in it."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import mujoco
import numpy as np

from simreal_ros.arm.joints import FloatArray
from simreal_ros.arm.kinematics import gripper_pose
from simreal_ros.mirror.cameras.footage import Clip, Footage
from simreal_ros.mirror.moments import Reenactment
from simreal_ros.vision.bench_file import PARTS
from simreal_ros.vision.calibration import CameraCalibration
from simreal_ros.vision.images import Image, size_of
from simreal_ros.vision.photographs import Mask

GREY = 0.5
"""Of every surface in the twin that gives the shading."""
LONGEST_SIDE = 640
_LONGEST_MASK_SIDE = 320
_FRAMES = 14


@dataclass(frozen=True, kw_only=True, eq=False)
class Sighting:
    picture: Image
    camera: CameraCalibration
    """At the picture's size, and where it then stood in the base frame."""
    surfaces: dict[str, Mask]
    """The pixels of each surface in view. These and ``shading`` may be smaller than the picture."""
    shading: Image
    """The twin's picture, with every surface ``GREY``."""
    hulls: FloatArray
    """Of all that casts a shadow."""

    def bench_mask(self, arm_margin: float, object_margin: float) -> Mask:
        """The picture's pixels that are clear of all surfaces. Margins are shares of its height."""
        arm, things = np.zeros((2, *self.shading.shape[:2]), bool)
        for name, mask in self.surfaces.items():
            (arm if name == "servo" or name in PARTS else things)[mask] = True
        taken = _near(arm, arm_margin) | _near(things, object_margin)
        return cv2.resize(taken.view(np.uint8), size_of(self.picture), interpolation=cv2.INTER_NEAREST) == 0


def _near(mask: Mask, share: float) -> Mask:
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3) <= share * mask.shape[0]


def sightings(
    grey: Reenactment, footage: Footage, camera: CameraCalibration, clip: Clip
) -> Iterator[Sighting]:
    """Frames from all through a clip. ``grey`` draws the twin with no colours and no backgrounds."""
    size, small = footage.size_within(LONGEST_SIDE), footage.size_within(_LONGEST_MASK_SIDE)
    frames = np.unique(((np.arange(_FRAMES) + 0.5) * len(clip.time) / _FRAMES).astype(np.intp))
    names, numbers = np.unique(
        [_surface(grey.model, geom) for geom in range(grey.model.ngeom)] + [""], return_inverse=True
    )
    for frame, picture in zip(frames.tolist(), clip.pictures(frames, size), strict=False):
        moment = (clip.episode, float(clip.time[frame]), footage.name, small)
        shown = numbers[grey.geom_ids(*moment)]
        yield Sighting(
            picture=picture,
            camera=camera.resized(size).in_base(
                *gripper_pose(clip.positions(frame, camera.lag), grey.geometry)
            ),
            surfaces={
                str(names[n]): shown == n for n in np.flatnonzero(np.bincount(shown.ravel())) if names[n]
            },
            shading=grey.image(*moment),
            hulls=grey.hulls(*moment[:3]),
        )


def _surface(model: mujoco.MjModel, geom: int) -> str:
    """The name by which a bench colours it."""
    material = model.material(model.geom_matid[geom]).name if model.geom_matid[geom] >= 0 else ""
    if material == "plastic":
        return model.body(model.geom_bodyid[geom]).name
    return "servo" if material == "servo" else model.geom(geom).name
