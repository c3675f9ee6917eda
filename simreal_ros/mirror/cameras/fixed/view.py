"""A camera and the arm's zeros as one vector, in terms that a fit can vary independently.

Focal length and distance nearly cancel. So the terms are how large the middle of the workspace appears,
which any picture shows, and its inverse depth, which only perspective shows.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from simreal_ros.arm.joints import FloatArray
from simreal_ros.vision.calibration import CameraCalibration
from simreal_ros.vision.images import Size

TURN = slice(0, 3)
"""The rotation vector from the base's frame to the optical frame."""
SHIFT = slice(3, 5)
"""Where the middle of the workspace appears, in half diagonals from the picture's centre."""
LOG_SCALE = 5
"""Of half diagonals a metre, there."""
NEARNESS = 6
"""One over its depth."""
LOG_ASPECT, K1, LAG = 7, 8, 9
ZEROS = slice(10, 15)
"""Added to the readings of all joints but ``shoulder_pan``, whose zero only turns the whole bench."""
SWELL = 15
"""Metres by which the arm's outline lies outside the model's."""
TERMS = 16

_NEAREST = 0.02
_WIDEST = 1.0
"""The squared tangent beyond which distortion stops growing, so that the lens never folds over."""


@dataclass(frozen=True, eq=False)
class Projection:
    """What turns a view's terms into pixels."""

    size: Size
    middle: FloatArray
    """Of the workspace, in the base's frame."""

    @property
    def half_diagonal(self) -> float:
        return float(np.hypot(*self.size) / 2)

    @property
    def centre(self) -> FloatArray:
        return (np.array(self.size) - 1) / 2

    def focal(self, views: FloatArray) -> FloatArray:
        """Pixels, shape (..., 2)."""
        mean = self.half_diagonal * np.exp(views[..., LOG_SCALE]) / views[..., NEARNESS]
        return mean[..., None] * np.exp(views[..., LOG_ASPECT, None] * [0.5, -0.5])

    def extrinsics(self, views: FloatArray) -> tuple[FloatArray, FloatArray]:
        """R (..., 3, 3) and t (..., 3), such that a point x of the base's frame is at R x + t."""
        rotation = Rotation.from_rotvec(views[..., TURN]).as_matrix()
        across = views[..., SHIFT] * np.exp(-views[..., LOG_SCALE, None])
        return rotation, np.concatenate([across, 1 / views[..., NEARNESS, None]], -1) - rotation @ self.middle

    def position(self, view: FloatArray) -> FloatArray:
        rotation, translation = self.extrinsics(view)
        return -translation @ rotation

    def project(self, view: FloatArray, points: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The pixels (..., 2) and depths (...) of points (..., 3)."""
        rotation, translation = self.extrinsics(view)
        optical = (points.reshape(-1, 3) @ rotation.T + translation).reshape(points.shape)
        depth = np.maximum(optical[..., 2], _NEAREST)
        flat = optical[..., :2] / depth[..., None]
        radial = 1 + view[K1] * np.minimum(flat[..., 0] ** 2 + flat[..., 1] ** 2, _WIDEST)
        return flat * radial[..., None] * self.focal(view) + self.centre, depth

    def calibration(self, view: FloatArray, size: Size) -> CameraCalibration:
        """For the same pictures, stretched to ``size``."""
        (fx, fy), (cx, cy) = self.focal(view) * size / self.size, (np.array(size) - 1) / 2
        matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
        rotation = self.extrinsics(view)[0].T.copy()
        return CameraCalibration.from_opencv(
            size, matrix, [view[K1], 0, 0, 0, 0], rotation, self.position(view), lag=max(view[LAG], 0.0)
        )

    def difference(self, first: FloatArray, second: FloatArray) -> tuple[float, float, float]:
        """Between two cameras: metres, degrees, and the share of the focal length."""
        turn = Rotation.from_rotvec(first[TURN]) * Rotation.from_rotvec(second[TURN]).inv()
        return (
            float(np.linalg.norm(self.position(first) - self.position(second))),
            float(np.degrees(turn.magnitude())),
            float(np.abs(np.log(self.focal(first) / self.focal(second))).max()),
        )
