"""A wrist camera as a vector of parameters, for fitting."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from simreal_ros.arm import links
from simreal_ros.arm.joints import FloatArray
from simreal_ros.vision import lens
from simreal_ros.vision.calibration import CameraCalibration
from simreal_ros.vision.images import Size

TURN, POSITION, CENTRE = slice(0, 3), slice(3, 6), slice(8, 10)
FOCAL, ASPECT, BEND, EDGE_BEND, LAG = 6, 7, 10, 11, 12
ZEROS, GAINS = slice(13, 18), slice(18, 23)
COUNT = 23

_GRIPPER_FRAME = links.rotation_matrix(links.GRIPPER_FRAME_QUATERNION)


@dataclass(frozen=True, eq=False)
class WristModel:
    """``values`` holds, by the indices above:

    - a rotation vector and a position: the optical frame in the gripper frame;
    - the logarithms of fx over the picture's longer side, and of fy over fx;
    - the principal point from the picture's middle, in longer sides;
    - the lens's bend, from 1 for a pinhole through 0 for an equidistant fisheye, and more of it at the edge;
    - the lag in seconds;
    - for each arm joint, radians to add to its reading, and a share of the reading to add.
    """

    size: Size
    values: FloatArray

    def changed(self, index: int | slice, value: ArrayLike) -> "WristModel":
        values = self.values.copy()
        values[index] = value
        return WristModel(self.size, values)

    def placed(self, rotation: FloatArray, position: ArrayLike) -> "WristModel":
        return self.changed(TURN, Rotation.from_matrix(rotation).as_rotvec()).changed(POSITION, position)

    @property
    def rotation(self) -> FloatArray:
        return Rotation.from_rotvec(self.values[TURN]).as_matrix()

    @property
    def position(self) -> FloatArray:
        return self.values[POSITION]

    @property
    def lag(self) -> float:
        return float(self.values[LAG])

    @property
    def focal(self) -> FloatArray:
        return max(self.size) * np.exp(self.values[FOCAL] + np.array([0, self.values[ASPECT]]))

    @property
    def centre(self) -> FloatArray:
        return (np.array(self.size) - 1) / 2 + max(self.size) * self.values[CENTRE]

    @property
    def distortion(self) -> FloatArray:
        """The series of tan(√b θ) / √b, which stays a plausible lens beyond the corners that were tracked."""
        series = np.array([1 / 3, 2 / 15, 17 / 315, 62 / 2835]) * self.values[BEND] ** np.arange(1, 5)
        return series + np.array([0, self.values[EDGE_BEND], 0, 0])

    def project(self, optical: FloatArray) -> FloatArray:
        return lens.project(optical, self.focal, self.centre, self.distortion, fisheye=True)

    def rays(self, pixels: FloatArray) -> FloatArray:
        return lens.unproject(pixels, self.focal, self.centre, self.distortion, fisheye=True)

    def corrected(self, positions: FloatArray) -> FloatArray:
        """Readings (..., 6), as the joints' zeros and gains have them."""
        return positions * np.append(1 + self.values[GAINS], 1) + np.append(self.values[ZEROS], 0)

    def calibration(self) -> CameraCalibration:
        """Without the joints' zeros and gains, which belong to the arm."""
        x, y, z, w = Rotation.from_rotvec(self.values[TURN]).as_quat().tolist()
        return CameraCalibration(
            size=self.size,
            focal=self.focal.tolist(),
            centre=self.centre.tolist(),
            distortion=self.distortion.tolist(),
            fisheye=True,
            position=self.position.tolist(),
            quaternion=(w, x, y, z),
            mount="wrist",
            lag=self.lag,
        )


def degrees_apart(first: FloatArray, second: FloatArray) -> float:
    """The angle between two rotations."""
    return float(np.degrees(Rotation.from_matrix(first.T @ second).magnitude()))


def from_gripper_link(points: ArrayLike) -> FloatArray:
    """Points (..., 3) of the ``gripper`` link, in the gripper frame."""
    return (np.asarray(points) - links.GRIPPER_FRAME_POSITION) @ _GRIPPER_FRAME


def rolled(rotation: FloatArray, position: ArrayLike, roll: ArrayLike) -> tuple[FloatArray, FloatArray]:
    """A pose in the gripper frame, once ``roll`` is added to the zero of ``wrist_roll``. Takes batches."""
    turn = Rotation.from_rotvec(np.multiply.outer(roll, (1.0, 0.0, 0.0))).as_matrix()
    axis = from_gripper_link(np.zeros(3))
    return turn @ rotation, axis + np.einsum("...ij,...j->...i", turn, np.asarray(position) - axis)


def rolled_calibration(camera: CameraCalibration, roll: float) -> CameraCalibration:
    rotation, position = rolled(camera.rotation, camera.position, roll)
    x, y, z, w = Rotation.from_matrix(rotation).as_quat().tolist()
    return camera.model_copy(update={"position": tuple(position.tolist()), "quaternion": (w, x, y, z)})
