"""A camera's lens and its place: the map between metres and pixels."""

from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pydantic
from numpy.typing import ArrayLike

from simreal_ros import files
from simreal_ros.arm.joints import FloatArray
from simreal_ros.arm.links import rotation_matrix
from simreal_ros.errors import InputError
from simreal_ros.vision import lens
from simreal_ros.vision.images import Size, central_crop, same_shape

MAX_SIDE = 4096

_Side = Annotated[int, pydantic.Field(ge=1, le=MAX_SIDE)]
_Focal = Annotated[float, pydantic.Field(gt=0)]
_WIDEST = 3.0
MAX_LAG_S = 1.0


class CameraCalibration(files.Document):
    """One of OpenCV's lens models, and its place. The optical frame has x to the right, y down and z ahead.

    Points are in the frame of its ``mount``: the base's, with heights from the table, or the gripper's.
    """

    size: tuple[_Side, _Side]
    focal: tuple[_Focal, _Focal]
    centre: tuple[float, float]
    """Pixels, like ``focal``."""
    distortion: tuple[float, ...] = ()
    """k1, k2, p1, p2, k3, or a fisheye's k1 to k4. Any left off the end are zero."""
    position: tuple[float, float, float]
    quaternion: tuple[float, float, float, float]
    """With ``position``: the optical frame in the mount's, as w, x, y, z."""
    fisheye: bool = False
    mount: Literal["fixed", "wrist"] = "fixed"
    lag: float = pydantic.Field(default=0.0, ge=-MAX_LAG_S, le=MAX_LAG_S)
    """Seconds by which a picture is older than the joint readings that come with it."""

    @pydantic.model_validator(mode="after")
    def _whole_distortion(self) -> "CameraCalibration":
        count = 4 if self.fisheye else 5
        if len(self.distortion) > count:
            raise ValueError("distortion should be k1, k2, p1, p2, k3, or k1 to k4 for a fisheye")
        self.__dict__["distortion"] = (*self.distortion, *[0.0] * count)[:count]
        return self

    @pydantic.field_validator("quaternion")
    @classmethod
    def _unit(cls, quaternion: tuple[float, ...]) -> tuple[float, ...]:
        if abs(np.linalg.norm(quaternion) - 1) > 0.02:
            raise ValueError("should have length 1, as [w, x, y, z]")
        return quaternion

    @pydantic.model_validator(mode="after")
    def _within_reach(self) -> "CameraCalibration":
        if self.on_wrist and np.linalg.norm(self.position) > 0.5:
            raise ValueError("position should be in metres, and within 0.5 m of the gripper frame")
        if not self.on_wrist and (self.position[2] <= 0 or np.linalg.norm(self.position) > 10):
            raise ValueError("position should be in metres, above the table and within 10 m of the arm")
        return self

    @classmethod
    def from_opencv(
        cls,
        size: Size,
        matrix: FloatArray,
        distortion: ArrayLike,
        rotation: FloatArray,
        position: ArrayLike,
        **others: object,
    ) -> "CameraCalibration":
        """From a camera matrix and a rotation. ``others`` are ``fisheye``, ``mount`` and ``lag``."""
        import mujoco

        mujoco.mju_mat2Quat(quaternion := np.empty(4), np.ravel(rotation))
        w, x, y, z = quaternion
        return cls(
            size=size,
            focal=(matrix[0, 0], matrix[1, 1]),
            centre=(matrix[0, 2], matrix[1, 2]),
            distortion=np.ravel(distortion).tolist(),
            position=np.ravel(position).tolist(),
            quaternion=(w, x, y, z),
            **others,  # type: ignore[arg-type]
        )

    @property
    def on_wrist(self) -> bool:
        return self.mount == "wrist"

    @property
    def matrix(self) -> FloatArray:
        return np.array([[self.focal[0], 0, self.centre[0]], [0, self.focal[1], self.centre[1]], [0, 0, 1]])

    @property
    def rotation(self) -> FloatArray:
        return rotation_matrix(self.quaternion)

    def resized(self, size: Size) -> "CameraCalibration":
        """The calibration of frames that ``fit_image`` has scaled and cropped to ``size``."""
        left, top, width, height = central_crop(self.size, size)
        x, y = size[0] / width, size[1] / height
        centre = ((self.centre[0] - left + 0.5) * x - 0.5, (self.centre[1] - top + 0.5) * y - 0.5)
        focal = (self.focal[0] * x, self.focal[1] * y)
        return self.model_copy(update={"size": tuple(size), "focal": focal, "centre": centre})

    def for_frames(self, size: Size, source: Path | str = "The camera's picture") -> "CameraCalibration":
        """The calibration at another resolution. Another aspect ratio is refused: its view differs."""
        if not same_shape(size, self.size):
            raise InputError(
                f"{source} is {size[0]}x{size[1]}, but the camera was calibrated at {self.size[0]}x"
                f"{self.size[1]}, which has another shape. Use that size, or calibrate the camera again."
            )
        return self.resized(size)

    def to_optical(self, points: ArrayLike) -> FloatArray:
        return (np.asarray(points, dtype=float) - self.position) @ self.rotation

    def in_base(self, position: ArrayLike, rotation: FloatArray) -> "CameraCalibration":
        """Where it stands while the gripper frame has this pose, as from ``gripper_pose``."""
        import mujoco

        if not self.on_wrist:
            return self
        mujoco.mju_mat2Quat(quaternion := np.empty(4), np.ravel(rotation @ self.rotation))
        place = {"position": np.add(position, rotation @ self.position), "quaternion": quaternion}
        return self.model_copy(update={"mount": "fixed", **{k: tuple(v.tolist()) for k, v in place.items()}})

    def project(self, points: ArrayLike) -> FloatArray:
        """Pixels (N, 2) of points (N, 3), which must lie ahead of the camera."""
        optical = self.to_optical(points).reshape(-1, 3)
        return lens.project(optical, self.focal, self.centre, self.distortion, self.fisheye)

    def rays(self, pixels: ArrayLike) -> FloatArray:
        """Unit rays (..., 3) through pixels (..., 2), in the optical frame."""
        return lens.unproject(pixels, self.focal, self.centre, self.distortion, self.fisheye)

    def normalise(self, pixels: ArrayLike) -> FloatArray:
        """For pixels (N, 2): x/z and y/z of their rays in the optical frame."""
        if not self.fisheye:
            return lens.undistort(pixels, self.focal, self.centre, self.distortion)
        rays = self.rays(pixels).reshape(-1, 3)
        return rays[:, :2] / np.maximum(rays[:, 2:], 1e-3)

    def half_view(self) -> FloatArray:
        """The largest x/z and y/z in the picture: what a plain pinhole view must cover to hold all of it."""
        across, down = (np.linspace(-0.5, side - 0.5, 9) for side in self.size)
        grid = np.stack(np.meshgrid(across, down), axis=-1)
        # A lens model can fold over in the corners, where no board was seen.
        return np.minimum(np.abs(self.normalise(grid)).max(axis=0), _WIDEST)

    def on_plane(self, pixels: ArrayLike, height: float = 0.0) -> FloatArray:
        """Where the rays of pixels (N, 2) meet a level plane, shape (N, 3). NaN above its horizon."""
        flat = self.normalise(pixels)
        rays = np.column_stack([flat, np.ones(len(flat))]) @ self.rotation.T
        with np.errstate(divide="ignore", invalid="ignore"):
            depth = (height - self.position[2]) / rays[:, 2]
        return self.position + rays * np.where((depth > 0) & np.isfinite(depth), depth, np.nan)[:, None]


OPTICAL_FROM_MUJOCO = np.diag([1.0, -1.0, -1.0])
"""MuJoCo's cameras have y up and look along -z."""


def rendered_camera(size: Size = (640, 480)) -> CameraCalibration:
    """The exact calibration of the emulated rig's rendered ``top`` view."""
    from simreal_ros.twin.model import build_spec  # which loads MuJoCo
    from simreal_ros.twin.render import intrinsics

    model = build_spec().compile()
    top = model.camera("top")
    rotation = rotation_matrix(top.quat) @ OPTICAL_FROM_MUJOCO
    return CameraCalibration.from_opencv(size, intrinsics(model, "top", size), np.zeros(5), rotation, top.pos)
