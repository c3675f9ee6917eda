import json

import numpy as np
import pytest

from simreal_ros.arm.calibration import DEFAULT_CALIBRATION, Calibration
from simreal_ros.arm.joints import HOME, STOCK_LOWER, STOCK_UPPER, WRIST_ROLL
from simreal_ros.arm.kinematics import clearance, gripper_pose
from simreal_ros.episodes.source import load_source
from simreal_ros.errors import InputError
from simreal_ros.policies.protocol import Observation
from simreal_ros.sysid.capture import Excitation
from simreal_ros.sysid.excitation import MOTIONS, RATE, plan_camera_tour, plan_excitation
from simreal_ros.twin.file import load_twin
from simreal_ros.twin.simulation import Simulation
from support import simreal
from support.twins import excitation, record, weak_arm


def narrowed(joint, span):
    joints = list(DEFAULT_CALIBRATION.joints)
    joints[joint] = joints[joint].model_copy(
        update={"range_min": 2048 - span // 2, "range_max": 2048 + span // 2}
    )
    return Calibration(tuple(joints))


@pytest.mark.parametrize(
    ("seed", "calibration"), [(0, DEFAULT_CALIBRATION), (1, narrowed(1, 1500)), (2, narrowed(0, 700))]
)
@pytest.mark.parametrize("motions", MOTIONS)
def test_goals_and_a_sagging_arm_keep_every_promised_margin(seed, calibration, motions):
    goals = MOTIONS[motions](HOME, calibration, seed=seed)
    assert len(goals) / RATE == pytest.approx(120, abs=6)
    np.testing.assert_allclose(goals[[0, -1]], [HOME, HOME])
    for poses in (goals, record(weak_arm(), goals).position):
        assert np.all(poses >= np.maximum(calibration.limits[0], STOCK_LOWER) + np.radians(10))
        assert np.all(poses <= np.minimum(calibration.limits[1], STOCK_UPPER) - np.radians(10))
        assert np.abs(poses[:, WRIST_ROLL]).max() <= np.pi / 2
        height, gap = np.min([clearance(pose) for pose in poses], axis=0)
        assert height >= 0.05 and gap > 0


def test_a_camera_tour_is_slow_fills_space_and_looks_at_the_table():
    goals = plan_camera_tour(HOME, DEFAULT_CALIBRATION, duration=60)
    hand, rotation = gripper_pose(goals)
    assert np.abs(np.diff(goals, axis=0)).max() * RATE < 1.2
    assert np.linalg.eigvalsh(np.cov(hand.T)).min() > 0.03**2
    assert np.mean(rotation[:, 2, 0] < -0.3) > 0.7


def test_a_seed_repeats_and_another_differs():
    np.testing.assert_array_equal(excitation(10, 3), excitation(10, 3))
    assert np.abs(excitation(10, 3)[:300] - excitation(10, 4)[:300]).max() > 0.3


def test_a_calibration_with_no_room_is_refused():
    with pytest.raises(InputError, match="elbow_flex no room"):
        plan_excitation(HOME, narrowed(2, 200))


def play(twin, blocked=None):
    arm, policy = Simulation(twin), Excitation(excitation(30))
    if blocked is not None:
        arm.model.jnt_range[blocked] = HOME[blocked] - 0.01, HOME[blocked] + 0.01
    while not policy.over(observation := Observation(time=arm.time, position=arm.read().position)):
        arm.write(policy.act(observation))
        arm.advance(1 / RATE)
    return policy


def test_a_slow_weak_arm_is_not_aborted_but_a_blocked_joint_is():
    assert play(weak_arm()).problem is None
    aborted = play(load_twin(), blocked=0)
    assert "shoulder_pan has a tracking error" in aborted.problem and aborted.played < aborted.duration / 2


def test_a_stalled_host_pauses_the_motion():
    goals = excitation(10)
    policy = Excitation(goals)
    policy.act(Observation(time=0.0, position=HOME))
    np.testing.assert_array_equal(policy.act(Observation(time=5.0, position=HOME)), goals[3])


@pytest.mark.end_to_end
def test_a_capture_of_the_emulated_rig_gives_its_twin(tmp_path):
    pytest.importorskip("rclpy")
    simreal("capture", "--hardware-type", "emulated", "--duration", 15, "--out", tmp_path / "capture")
    source = load_source(tmp_path / "capture")
    assert source.backend == "emulated" and source.episodes[0].metadata["policy"] == "capture"
    np.testing.assert_allclose(source.episodes[0].position[0], HOME, atol=0.08)
    result = json.loads(
        simreal("sysid", tmp_path / "capture", "--out", tmp_path / "twin.yaml", "--json").stdout
    )
    assert result["emulated"] and result["held_out"]["mae_deg"] < 0.5
    assert load_twin(tmp_path / "twin.yaml").settings.supply_voltage == source.settings.supply_voltage > 4
