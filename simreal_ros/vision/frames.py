"""Where cameras stand, as optical frames on the arm's base or on its gripper."""

from collections.abc import Iterable, Mapping

import mujoco
import numpy as np

from simreal_ros.arm import links
from simreal_ros.arm.frames import BASE_LINK, GRIPPER_LINK, Frame, optical_frame
from simreal_ros.vision.calibration import CameraCalibration


def calibrated_frames(cameras: Mapping[str, CameraCalibration]) -> list[Frame]:
    """Those of a bench file."""
    gripper = np.array(links.GRIPPER_FRAME_POSITION), links.rotation_matrix(links.GRIPPER_FRAME_QUATERNION)
    frames = []
    for name, camera in cameras.items():
        parent, placed = GRIPPER_LINK if camera.on_wrist else BASE_LINK, camera.in_base(*gripper)
        w, x, y, z = np.divide(placed.quaternion, np.linalg.norm(placed.quaternion)).tolist()
        frames.append(Frame(optical_frame(name), parent, placed.position, (w, x, y, z)))
    return frames


def rendered_frames(model: mujoco.MjModel, cameras: Iterable[str]) -> list[Frame]:
    """Those from which a model's cameras are rendered."""
    frames = []
    for camera in map(model.camera, cameras):
        parent = {"world": BASE_LINK, "gripper": GRIPPER_LINK}[model.body(int(camera.bodyid[0])).name]
        # MuJoCo's cameras look along -z with y up: half a turn about x from an optical frame.
        w, x, y, z = camera.quat.tolist()
        frames.append(Frame(optical_frame(camera.name), parent, tuple(camera.pos.tolist()), (-x, w, z, -y)))
    return frames
