"""The frames and the URDF that an arm publishes agree with what is rendered, for any geometry and bench."""

import mujoco
import numpy as np
import pytest

from simreal_ros.arm import links
from simreal_ros.arm.calibration import DEFAULT_CALIBRATION
from simreal_ros.arm.frames import GRIPPER_LINK, joint_frames
from simreal_ros.arm.geometry import Geometry, Zeros
from simreal_ros.arm.joints import HOME
from simreal_ros.arm.urdf import urdf
from simreal_ros.twin.model import build_spec
from simreal_ros.vision.bench import Bench
from simreal_ros.vision.calibration import OPTICAL_FROM_MUJOCO, CameraCalibration
from simreal_ros.vision.frames import calibrated_frames, rendered_frames

GEOMETRY = Geometry(zeros=Zeros(shoulder_pan=0.1, wrist_roll=1.5), jaws_meet=0.1, table=-0.05)
POSE = HOME + 0.2
LENS = {"size": (64, 48), "focal": (50, 50), "centre": (32, 24), "quaternion": (0.2, 0.8, -0.4, 0.4)}
CAMERAS = {
    "side": CameraCalibration(**LENS, position=(0.3, 0.2, 0.4)),
    "eye": CameraCalibration(**LENS, position=(-0.05, 0.01, 0.04), mount="wrist"),
}


def posed(model):
    data = mujoco.MjData(model)
    data.qpos = POSE
    mujoco.mj_forward(model, data)
    return data


def in_base(frame):
    parents = {
        link.name: link._replace(quaternion=links.turned_about_z(link.quaternion, angle))
        for link, angle in zip(joint_frames(GEOMETRY), POSE, strict=True)
    }
    position, rotation = np.zeros(3), np.eye(3)
    while frame:
        step = links.rotation_matrix(frame.quaternion)
        position, rotation, frame = (
            step @ position + frame.position,
            step @ rotation,
            parents.get(frame.parent),
        )
    return position, rotation


def test_a_benchs_cameras_stand_where_they_are_rendered_from():
    Bench(cameras=CAMERAS).apply(spec := build_spec(GEOMETRY))
    data = posed(model := spec.compile())
    for frames in (calibrated_frames(CAMERAS), rendered_frames(model, CAMERAS)):
        for name, frame in zip(CAMERAS, frames, strict=True):
            position, rotation = in_base(frame)
            assert frame.name == f"{name}_camera_optical_frame"
            assert position == pytest.approx(data.camera(name).xpos)
            assert rotation == pytest.approx(data.camera(name).xmat.reshape(3, 3) @ OPTICAL_FROM_MUJOCO)


def test_the_urdf_has_the_arms_own_zeros_and_stands_at_its_height():
    described = posed(mujoco.MjModel.from_xml_string(urdf(GEOMETRY, *DEFAULT_CALIBRATION.limits)))
    twin = posed(build_spec(GEOMETRY).compile())
    for theirs, ours in ((GRIPPER_LINK, "gripper"), ("moving_jaw_so101_v1_link", "moving_jaw")):
        assert described.body(theirs).xpos == pytest.approx(twin.body(ours).xpos, abs=1e-6)
        assert described.body(theirs).xmat == pytest.approx(twin.body(ours).xmat, abs=1e-6)
    assert described.geom("foot").xpos == pytest.approx(twin.geom("foot").xpos)
