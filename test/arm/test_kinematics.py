import mujoco
import numpy as np
import pyarrow.parquet
import pytest

from simreal_ros.arm import links
from simreal_ros.arm.calibration import DEFAULT_CALIBRATION
from simreal_ros.arm.geometry import Geometry
from simreal_ros.arm.joints import FOLDED, GRIPPER, HOME, WRIST_ROLL
from simreal_ros.arm.kinematics import clearance, gripper_pose, solve_ik
from simreal_ros.arm.units import to_radians
from simreal_ros.errors import InputError
from simreal_ros.twin.model import build_spec

LIMITS = DEFAULT_CALIBRATION.limits
DOWN = (0, 0, -1)


def random_poses(count):
    return np.random.default_rng(0).uniform(*LIMITS, (count, 6))


def posed(poses):
    # The first revision's solids are the envelope's boxes. Later ones have slimmer fingers.
    model = build_spec(Geometry(revision=1)).compile()
    data = mujoco.MjData(model)
    for pose in poses:
        data.qpos[:] = pose
        mujoco.mj_kinematics(model, data)
        yield pose, model, data


def test_the_gripper_frame_is_mujocos():
    for pose, _, data in posed(random_poses(200)):
        position, rotation = gripper_pose(pose)
        np.testing.assert_allclose(position, data.site("gripperframe").xpos, atol=1e-12)
        np.testing.assert_allclose(rotation.ravel(), data.site("gripperframe").xmat, atol=1e-12)


def test_a_batch_keeps_its_shape():
    poses = random_poses(6).reshape(2, 3, 6)
    positions, rotations = gripper_pose(poses)
    assert rotations.shape == (2, 3, 3, 3)
    np.testing.assert_array_equal(positions[1, 2], gripper_pose(poses[1, 2])[0])


@pytest.mark.parametrize("seed", [HOME, FOLDED])
def test_ik_points_down_all_over_the_task_area(seed):
    for goal in np.random.default_rng(1).uniform((0.12, -0.15, 0.0), (0.25, 0.15, 0.05), (100, 3)):
        angles = solve_ik(goal, seed=seed, limits=LIMITS, approach=DOWN, roll=0.7, offset=links.FINGERTIP)
        position, rotation = gripper_pose(angles)
        np.testing.assert_allclose(position + rotation @ links.FINGERTIP, goal, atol=1e-4)
        assert rotation[2, 0] < -0.999
        assert (angles[WRIST_ROLL], angles[GRIPPER]) == (0.7, seed[GRIPPER])


def test_ik_from_a_near_seed_stays_near():
    for pose in random_poses(200) * 0.8:
        goal, rotation = gripper_pose(pose)
        angles = solve_ik(
            goal, seed=pose + 0.02, limits=LIMITS, approach=rotation[:, 0], roll=pose[WRIST_ROLL]
        )
        assert np.linalg.norm(gripper_pose(angles)[0] - goal) < 2e-4
        assert np.abs(angles - pose).max() < 0.2


def test_the_approach_gives_way_to_the_position():
    angles = solve_ik((0.38, 0, 0.2), seed=HOME, limits=LIMITS, approach=DOWN)
    position, rotation = gripper_pose(angles)
    np.testing.assert_allclose(position, (0.38, 0, 0.2), atol=3e-4)
    assert rotation[2, 0] > -0.9


@pytest.mark.parametrize("goal", [(1, 0, 0.1), (0.4, 0.6, 0.3), (0, 0, 2)])
def test_out_of_reach_it_comes_nearer_than_any_sampled_pose(goal):
    angles = solve_ik(goal, seed=HOME, limits=LIMITS)
    assert np.all((angles >= LIMITS[0]) & (angles <= LIMITS[1]))
    others = random_poses(20_000)
    others[:, WRIST_ROLL] = HOME[WRIST_ROLL]
    nearest = np.linalg.norm(gripper_pose(others)[0] - goal, axis=1).min()
    assert np.linalg.norm(gripper_pose(angles)[0] - goal) <= nearest


@pytest.mark.parametrize(
    "call",
    [
        lambda: gripper_pose(np.zeros(5)),
        lambda: clearance(np.zeros((2, 6))),
        lambda: solve_ik((np.nan, 0, 0), seed=HOME, limits=LIMITS),
        lambda: solve_ik((0.2, 0, 0), seed=HOME, limits=LIMITS, approach=(0, 0, 0)),
    ],
)
def test_bad_arguments_are_refused(call):
    with pytest.raises(InputError):
        call()


def solids(model, *bodies):
    return [model.geom(name).id for link in links.LINKS if link.name in bodies for name in link.solids]


def least_distance(model, data, first, second):
    return min(mujoco.mj_geomDistance(model, data, a, b, 1.0, None) for a in first for b in second)


def test_the_height_is_mujocos_distance_to_the_table():
    for pose, model, data in posed(random_poses(200)):
        moving = solids(model, "upper_arm", "lower_arm", "wrist", "gripper", "moving_jaw")
        expected = least_distance(model, data, [model.geom("table").id], moving)
        assert clearance(pose)[0] == pytest.approx(expected, abs=1e-9)


def test_the_gap_is_negative_where_mujoco_finds_the_hand_in_the_base():
    poses = np.random.default_rng(2).uniform(
        (-1, -1.2, 0.5, 0.5, -2, 0), (1, 1.5, 1.69, 1.8, 2, 1.5), (300, 6)
    )
    hits = frees = 0
    for pose, model, data in posed(poses):
        hand = solids(model, "wrist", "gripper", "moving_jaw")
        if least_distance(model, data, solids(model, "base"), hand) < -1e-3:
            assert clearance(pose)[1] < 0
            hits += 1
        elif least_distance(model, data, solids(model, "base", "shoulder", "upper_arm"), hand) > 0.005:
            assert clearance(pose)[1] > 0
            frees += 1
    assert hits > 20 and frees > 20


def test_no_real_pose_or_command_counts_as_a_collision(shared_data):
    table = pyarrow.parquet.read_table(shared_data / "two-arm-desk" / "data")
    for column in ("action", "observation.state"):
        poses = to_radians(np.stack(table[column].to_numpy()).reshape(-1, 6), "degrees")
        assert min(clearance(pose)[1] for pose in poses) > 0
