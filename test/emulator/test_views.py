import mujoco
import numpy as np
import pytest
from scipy.spatial.distance import pdist

from simreal_ros.arm.cameras import parse_cameras
from simreal_ros.emulator.views import add_views
from simreal_ros.twin.model import build_spec


def places(cameras, pan=0.0):
    add_views(spec := build_spec(), cameras)
    data = mujoco.MjData(model := spec.compile())
    data.joint("shoulder_pan").qpos = pan
    mujoco.mj_forward(model, data)
    return np.array([data.camera(camera.name).xpos for camera in cameras])


@pytest.mark.parametrize(
    "names", ["top wrist front front_2 side left_wrist right_wrist phone,mount=wrist", "a b c d e f g h"]
)
def test_each_camera_has_its_own_view_and_only_those_on_the_wrist_move(names):
    cameras = parse_cameras(names)
    still = places(cameras)
    assert pdist(still).min() > 0.015
    assert np.array_equal(places(cameras[::-1])[::-1], still)
    moved = np.linalg.norm(places(cameras, pan=0.5) - still, axis=1) > 0.01
    assert moved.tolist() == [camera.on_wrist for camera in cameras]
