"""Videos of a known wrist camera, drawn by casting rays at a littered table, without the twin or its lens."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from simreal_ros.arm import links
from simreal_ros.arm.geometry import DEFAULT_GEOMETRY
from simreal_ros.arm.kinematics import gripper_pose
from simreal_ros.arm.units import from_radians
from simreal_ros.episodes.lerobot.sidecar import Sidecar
from simreal_ros.episodes.lerobot.writer import DatasetWriter
from simreal_ros.twin.fingers import HULLS

FPS, SIZE = 30, (192, 192)
FOCAL = np.array([105.0, 140.0])
"""An equidistant fisheye, whose 4:3 picture was squeezed into a square."""
POSITION = np.array([-0.085, 0.06, 0.008])
ROTATION = Rotation.from_euler("z", -28, degrees=True).as_matrix() @ [[0, 0, 1], [0, -1, 0], [1, 0, 0]]
LAG, ROLL_ZERO = 0.08, np.radians(-84)

_random = np.random.default_rng(0)
_TABLE = cv2.resize(
    _random.integers(40, 255, (90, 90, 3), np.uint8), (720, 720), interpolation=cv2.INTER_CUBIC
)
_CENTRE = (np.array(SIZE) - 1) / 2
_bent = (np.stack(np.meshgrid(*map(np.arange, SIZE)), axis=-1) - _CENTRE) / FOCAL
_angle = np.linalg.norm(_bent, axis=-1, keepdims=True)
_RAYS = np.concatenate([_bent * np.sin(_angle) / _angle, np.cos(_angle)], axis=-1).astype(np.float32)


@dataclass(frozen=True)
class Waving:
    """Each joint swings about a pose that looks down at the table."""

    seed: int
    swing: tuple = (0.4, 0.15, 0.15, 0.25, 0.5, 0.25)

    def at(self, time):
        random = np.random.default_rng(self.seed)
        phase = np.multiply.outer(time, random.uniform(1.2, 2.4, 6)) + random.uniform(0, 6, 6)
        return np.array([0, -0.3, 0.1, 1.4, 0, 0.2]) + np.sin(phase) * self.swing


def wrist_picture(readings, jaws=True):
    place, turn = gripper_pose(readings + np.eye(6)[4] * ROLL_ZERO, DEFAULT_GEOMETRY)
    eye, rays = place + turn @ POSITION, _RAYS @ (turn @ ROTATION).T.astype(np.float32)
    ground = eye[:2] - rays[..., :2] * eye[2] / np.minimum(rays[..., 2:], -0.05)
    texels = (360 + 450 * ground).astype(np.float32)
    picture = cv2.remap(_TABLE, texels, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    jaw = links.LINKS[-1]
    opened = Rotation.from_euler("z", readings[5] + DEFAULT_GEOMETRY.offsets[5]).as_matrix()
    moving = [
        hull @ (links.rotation_matrix(jaw.quaternion) @ opened).T + jaw.position
        for hull in HULLS["moving_jaw"].values()
    ]
    for hull in [*HULLS["gripper"].values(), *moving] if jaws else []:
        held = (hull - links.GRIPPER_FRAME_POSITION) @ links.rotation_matrix(links.GRIPPER_FRAME_QUATERNION)
        seen = (held - POSITION) @ ROTATION
        off_axis = np.linalg.norm(seen[:, :2], axis=1, keepdims=True)
        pixels = _CENTRE + FOCAL * seen[:, :2] / off_axis * np.arctan2(off_axis, seen[:, 2:])
        cv2.fillConvexPoly(
            picture, cv2.convexHull((16 * pixels).astype(np.int32)), (20, 20, 25), cv2.LINE_AA, 4
        )
    return picture


def fixed_picture(readings):
    """The table, with a patch that follows the hand."""
    picture = _TABLE[: SIZE[1], : SIZE[0]].copy()
    x, y = (np.array([20, 70]) + 200 * gripper_pose(readings, DEFAULT_GEOMETRY)[0][:2]).astype(int)
    picture[y : y + 50, x : x + 50] = _TABLE[-50:, -50:]
    return picture


def write_dataset(root, motions, cameras, seconds=4.5):
    """``cameras`` maps each name to a function of an episode's number and a time, which gives a picture."""
    writer = DatasetWriter(root, FPS, Sidecar(units="degrees"), codec="h264", robot_type="so101_follower")
    time = np.arange(0, seconds, 1 / FPS)
    for number, motion in enumerate(motions):
        values = from_radians(motion.at(time), "degrees")
        images = {name: iter([draw(number, moment) for moment in time]) for name, draw in cameras.items()}
        writer.add_episode({"action": values, "observation.state": values}, images, "Wave", {})
    writer.finish()
    return root
