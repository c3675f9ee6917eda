"""A staged bench, photographed through a webcam that distorts and is off centre."""

import http.client
import json
import math
from dataclasses import replace
from pathlib import Path

import cv2
import mujoco
import numpy as np
import pytest

from simreal_ros.arm import links
from simreal_ros.arm.calibration import DEFAULT_CALIBRATION
from simreal_ros.arm.joints import FOLDED, HOME
from simreal_ros.arm.kinematics import solve_ik
from simreal_ros.tasks.loading import load_task
from simreal_ros.tasks.task import Task
from simreal_ros.twin.model import build_spec, look_at
from simreal_ros.twin.render import gl_problem, update_poses
from simreal_ros.vision.bench import Bench
from simreal_ros.vision.board import CORNERS, SQUARE_M, SQUARES, board_image
from simreal_ros.vision.calibration import OPTICAL_FROM_MUJOCO, CameraCalibration
from simreal_ros.vision.images import encode_image
from simreal_ros.vision.matching import BenchView

needs_gl = pytest.mark.skipif(bool(gl_problem()), reason=str(gl_problem()))

ASIDE = np.array([1.9, *FOLDED[1:]])
"""A pose in which the arm hides nothing of the board."""
_HALF = np.array(SQUARES) * SQUARE_M / 2


def webcam(eye=(0.45, 0.16, 0.44), focal=570.0, centre=(326.0, 233.0), k1=-0.12):
    matrix = np.array([[focal, 0, centre[0]], [0, focal * 1.004, centre[1]], [0, 0, 1]])
    rotation = links.rotation_matrix(look_at(eye, (0.18, 0, 0.02))) @ OPTICAL_FROM_MUJOCO
    return CameraCalibration.from_opencv((640, 480), matrix, [k1, 0.05, 5e-4, -5e-4, 0], rotation, eye)


def through_jpeg(rgb):
    return cv2.imdecode(np.frombuffer(encode_image(rgb), np.uint8), cv2.IMREAD_COLOR)[..., ::-1].copy()


def pose_error(found, true):
    """Millimetres and degrees between two cameras."""
    turn = cv2.Rodrigues(found.rotation.T @ true.rotation)[0]
    return math.dist(found.position, true.position) * 1000, math.degrees(np.linalg.norm(turn))


def ask_scene(url, method, path, headers=None):
    """The status and the JSON of one request to the emulator's scene."""
    connection = http.client.HTTPConnection(url.strip().removeprefix("http://"), timeout=60)
    try:
        connection.request(method, path, headers=headers or {})
        response = connection.getresponse()
        return response.status, json.load(response)
    finally:
        connection.close()


def task_with(changes, folder=Path()):
    """``pick_place`` with another object."""
    document = load_task("pick_place").definition.model_dump()
    return Task({**document, "object": {**document["object"], **changes}}, source=folder / "task.yaml")


def wooden_bench(camera):
    """A white arm and an orange-red object on a grained table."""
    grain = np.random.default_rng(1).normal(0, 14, (96, 6, 1))
    wood = cv2.resize(np.clip(np.array([150, 125, 90]) + grain, 0, 255).astype(np.uint8), (1024, 1024))
    cv2.rectangle(wood, (560, 600), (640, 700), (40, 70, 160), -1)
    colours = {"plastic": (0.9, 0.9, 0.95), "servo": (0.15, 0.15, 0.2), "object": (0.75, 0.2, 0.12)}
    return Bench(cameras={"top": camera} if camera else {}, colours=colours, textures={"table": wood})


def clutter(rng, size, patches=120):
    """Coloured patches on a blotchy ground."""
    picture = cv2.resize(np.clip(rng.normal((140, 125, 105), 12, (12, 12, 3)), 0, 255).astype(np.uint8), size)
    for _ in range(patches):
        corners = rng.uniform(0, size) + rng.normal(0, size[0] / 40, (4, 2))
        cv2.fillPoly(picture, [corners.astype(np.int32)], rng.uniform(30, 220, 3).tolist(), cv2.LINE_AA)
    return picture


def cluttered_bench(seed, size=(320, 240)):
    """A rig to hide from the mirror: a fixed ``front`` and a fisheye ``wrist``, which lag and tint."""
    rng = np.random.default_rng(seed)
    front = webcam(eye=np.array([0.45, 0.2, 0.4]) + rng.normal(0, 0.04, 3), focal=rng.uniform(480, 620))
    eye = np.array([-0.075, 0.055, 0.01]) + rng.normal(0, 0.004, 3)
    rotation = links.rotation_matrix(look_at(eye, (0.04, 0, 0.01), up=(0, 1, 0))) @ OPTICAL_FROM_MUJOCO
    matrix = np.array([[430.0, 0, 322], [0, 428, 237], [0, 0, 1]])
    wrist = CameraCalibration.from_opencv(
        (640, 480), matrix, [-0.02], rotation, eye, fisheye=True, mount="wrist", lag=0.05
    )
    tints = {"front": np.eye(3, 10, 1) * [[0.95], [0.9], [0.8]] + 0.04 * np.eye(1, 10)}
    tints["wrist"] = 1.2 * np.eye(3, 10, 1) - 0.3 * np.eye(3, 10, 4)
    ground = clutter(rng, size)
    return Bench(
        cameras={"front": front.resized(size).model_copy(update={"lag": 0.03}), "wrist": wrist.resized(size)},
        backgrounds={"front": tuple(cv2.convertScaleAbs(ground, alpha=light) for light in (1, 0.9, 1.1))},
        colour_maps={name: tuple(map(tuple, rows.tolist())) for name, rows in tints.items()},
        colours={"plastic": (0.85, 0.85, 0.9), "moving_jaw": (0.9, 0.45, 0.1), "object": (0.1, 0.3, 0.85)},
        textures={"table": clutter(rng, (1024, 1024), 300), "room": clutter(rng, (1024, 512))},
    )


class Studio:
    """Photographs a scene: oversampled, then through JPEG."""

    def __init__(self, bench, spec=None):
        spec = spec or build_spec()
        bench.apply(spec)
        self.model = spec.compile()
        self.data = mujoco.MjData(self.model)
        self.size = bench.cameras["top"].size
        self._view = BenchView(self.model, replace(bench, backgrounds={}))

    def photograph(self, position):
        self.data.qpos[:6] = position
        update_poses(self.model, self.data)
        large = self._view.render(self.data, "top", (2 * self.size[0], 2 * self.size[1]))
        return through_jpeg(cv2.resize(large, self.size, interpolation=cv2.INTER_AREA))

    def close(self):
        self._view.close()


def spec_with_board():
    """The board is the one mocap body, with its origin in its middle and y up the page."""
    spec, margin = build_spec(), 40
    page = np.dstack([np.pad(board_image(100), margin, constant_values=255)] * 3)
    texture = spec.add_texture(
        name="board",
        type=mujoco.mjtTexture.mjTEXTURE_2D,
        width=page.shape[1],
        height=page.shape[0],
        nchannel=3,
    )
    texture.data = page.tobytes()
    spec.add_material(name="board", specular=0).textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "board"
    body = spec.worldbody.add_body(name="board", mocap=True)
    size = (*(_HALF + margin / 100 * SQUARE_M), 1e-4)
    body.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=size, material="board", contype=0, conaffinity=0)
    return spec


def held_poses(camera, rng):
    """The board's poses for the eight views that the live calibration asks for."""
    tilts = [(0.55, 0), (-0.55, 0), (0, 0.55), (0, -0.55), *rng.uniform(-0.3, 0.3, (4, 2))]
    places = [(0, 0)] * 4 + [(-0.18, -0.13), (0.18, -0.13), (0.18, 0.13), (-0.18, 0.13)]
    for tilt, place in zip(tilts, places, strict=True):
        turn = cv2.Rodrigues(np.array([*tilt, rng.uniform(-0.2, 0.2)]))[0]
        quaternion = np.empty(4)
        mujoco.mju_mat2Quat(quaternion, (camera.rotation @ OPTICAL_FROM_MUJOCO @ turn).ravel())
        yield camera.position + camera.rotation @ np.array([*place, 1]) * rng.uniform(0.3, 0.34), quaternion


def table_pose(yaw=math.pi / 2 + 0.1):
    return np.array([0.21, 0.01, 0.0]), np.array([math.cos(yaw / 2), 0, 0, math.sin(yaw / 2)])


def touches(pose):
    """Corner numbers, and the angles that the encoders read with the fingertip there."""
    for number, corner in CORNERS.items():
        place = pose[0] + links.rotation_matrix(pose[1])[:, :2] @ (
            (np.array(corner) * SQUARE_M - _HALF) * (1, -1)
        )
        limits = DEFAULT_CALIBRATION.limits
        angles = solve_ik(place, seed=HOME, limits=limits, approach=(0, 0, -1), offset=links.FINGERTIP)
        yield number, DEFAULT_CALIBRATION.quantise(angles)


def photograph_boards(camera, rng):
    """Eight views of the held board, and then one of it on the table."""
    studio, pictures = Studio(Bench(cameras={"top": camera}), spec_with_board()), []
    for pose in (*held_poses(camera, rng), table_pose()):
        studio.data.mocap_pos[0], studio.data.mocap_quat[0] = pose
        pictures.append(studio.photograph(ASIDE))
    studio.close()
    return pictures
