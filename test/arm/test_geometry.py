import threading

import mujoco
import numpy as np
import pytest

from simreal_ros.arm.calibration import DEFAULT_CALIBRATION
from simreal_ros.arm.envelope import FLOOR_MARGIN_M, Envelope
from simreal_ros.arm.geometry import DEFAULT_GEOMETRY, RELEASE_GEOMETRY, Geometry, driving
from simreal_ros.arm.joints import ARM_JOINTS, GRIPPER, HOME
from simreal_ros.arm.kinematics import clearance, gripper_pose, solve_ik
from simreal_ros.arm.profile import ArmProfile, load_profile, profile_path, save_profile
from simreal_ros.errors import InputError
from simreal_ros.tasks.jaws import angle_for, gap_at
from simreal_ros.twin.file import load_geometry, load_twin, save_twin
from simreal_ros.twin.model import build_spec
from simreal_ros.twin.simulation import Simulation
from support import SAMPLES

OWN = Geometry(
    zeros=dict(zip(ARM_JOINTS, (0.1, -0.1, 0.05, 0.12, 1.5), strict=True)), jaws_meet=0.4, table=-0.03
)
POSES = np.random.default_rng(0).uniform(*DEFAULT_CALIBRATION.limits, (50, 6))


@pytest.mark.parametrize("geometry", [DEFAULT_GEOMETRY, OWN])
def test_readings_plus_offsets_are_the_makers_angles_in_kinematics_and_in_mujoco(geometry):
    model = build_spec(geometry).compile()
    data = mujoco.MjData(model)
    for pose in POSES:
        place, rotation = gripper_pose(pose + geometry.offsets, RELEASE_GEOMETRY)
        place[2] -= geometry.table
        data.qpos[:] = pose
        mujoco.mj_kinematics(model, data)
        for found in (
            gripper_pose(pose, geometry),
            (data.site("gripperframe").xpos, data.site("gripperframe").xmat),
        ):
            np.testing.assert_allclose(found[0], place, atol=1e-12)
            np.testing.assert_allclose(found[1].ravel(), rotation.ravel(), atol=1e-12)
        height, gap = clearance(pose + geometry.offsets, RELEASE_GEOMETRY)
        assert clearance(pose, geometry) == pytest.approx((height - geometry.table, gap))


def test_calls_that_name_no_geometry_get_the_driven_arms_in_any_thread():
    point, found = (0.2, 0.05, 0.02), []
    with driving(OWN):
        thread = threading.Thread(target=lambda: found.append(solve_ik(point, seed=HOME)))
        thread.start()
        thread.join()
        assert abs(gap_at(OWN.jaws_meet)) < 0.001 and gap_at(angle_for(0.03)) == pytest.approx(0.03)
    np.testing.assert_allclose(gripper_pose(found[0], OWN)[0], point, atol=1e-4)
    np.testing.assert_array_equal(gripper_pose(found[0])[0], gripper_pose(found[0], DEFAULT_GEOMETRY)[0])


def test_a_trimmed_joint_is_not_corrected_twice():
    whole = ArmProfile(trim=dict.fromkeys(ARM_JOINTS, 0.0) | {"elbow_flex": -0.09})
    assert not whole.geometry.offsets[:GRIPPER].any()
    assert ArmProfile(trim={"wrist_roll": 1.5}).geometry == DEFAULT_GEOMETRY


def lowest_goal(profile, twins_geometry=None):
    envelope, goal = Envelope.of(DEFAULT_CALIBRATION, profile, twins_geometry), HOME
    for _ in range(400):
        goal, _ = envelope.step(goal, np.array([0, 1.2, 0.2, 0.5, 0, 0.3]), 0.005)
    return goal


def test_a_floor_is_enforced_in_the_geometry_that_it_was_measured_in(tmp_path):
    old, new = ArmProfile(floor=-0.02), load_profile(SAMPLES / "profile-v2.json")
    for twins_geometry in (None, OWN):
        for profile, measured_in in ((old, RELEASE_GEOMETRY), (new, DEFAULT_GEOMETRY)):
            height = clearance(lowest_goal(profile, twins_geometry), measured_in)[0]
            assert height == pytest.approx(profile.floor - FLOOR_MARGIN_M, abs=0.002)
    released = load_profile(SAMPLES / "profile-v1.json")
    save_profile(profile_path(tmp_path / "arm.json"), released)
    assert load_profile(tmp_path / "arm.json").floor_geometry == released.floor_geometry == RELEASE_GEOMETRY


def test_a_twins_jaws_stop_where_they_meet_and_its_hand_at_its_table():
    simulation = Simulation(load_twin().model_copy(update={"geometry": OWN}))
    simulation.write(
        np.append(solve_ik((0.2, 0, -0.02), seed=HOME, approach=(0, 0, -1), geometry=OWN)[:GRIPPER], -0.17)
    )
    simulation.advance(2.0)
    position = simulation.read().position
    assert position[GRIPPER] == pytest.approx(OWN.jaws_meet, abs=0.005)
    assert abs(clearance(position, OWN)[0]) < 0.004


def test_a_geometry_changes_a_twins_digest_and_released_twins_keep_theirs(tmp_path):
    released = load_twin(SAMPLES / "panel-v1" / "panel-twin.yaml")
    assert (released.digest, load_twin().digest) == ("514c0c15b5d28355", "3ce1c59ff83ad4db")
    assert released.geometry_on() == DEFAULT_GEOMETRY
    save_twin(path := tmp_path / "twin.yaml", released)
    with pytest.raises(InputError, match="has no `geometry`"):
        load_geometry(path)
    save_twin(path, released.model_copy(update={"geometry": OWN}))
    assert load_geometry(path) == OWN and load_twin(path).digest != released.digest
