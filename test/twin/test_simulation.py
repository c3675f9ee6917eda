import mujoco
import numpy as np
import pytest

from simreal_ros.arm.calibration import DEFAULT_CALIBRATION, Calibration
from simreal_ros.arm.joints import GRIPPER, HOME, TICK_RAD
from simreal_ros.arm.kinematics import gripper_pose
from simreal_ros.errors import InputError
from simreal_ros.twin.file import load_twin
from simreal_ros.twin.model import build_spec
from simreal_ros.twin.simulation import Simulation
from support.datasets import FOLLOWER
from support.twins import changed, excitation, record

STEP = np.array([0.3, 0.2, -0.2, -0.3, 0.4, 0.3])


@pytest.fixture
def arm():
    return Simulation(load_twin())


def angles(arm):
    return arm.data.qpos[:6].copy()


def test_a_held_arm_does_not_creep(arm):
    arm.advance(1)
    settled = angles(arm)
    arm.advance(30)
    assert np.abs(settled - HOME).max() < np.radians(2)
    assert np.abs(angles(arm) - settled).max() < TICK_RAD / 2


def test_positions_are_on_encoder_ticks(arm):
    arm.write(HOME + STEP)
    arm.advance(0.1234)
    ticks = DEFAULT_CALIBRATION.to_ticks(arm.read().position)
    np.testing.assert_allclose(ticks, np.rint(ticks), atol=1e-6)


@pytest.mark.parametrize("drive_mode", [0, 1])
def test_a_reading_is_what_the_calibration_quantises_to(drive_mode):
    joints = FOLLOWER.to_dict()
    joints["gripper"]["drive_mode"] = drive_mode
    calibration = Calibration.from_dict(joints, source="a follower")
    arm = Simulation(load_twin(), calibration=calibration)
    for end in np.arange(1, 20) / 30:
        (reached,) = arm.play(np.array([end]), np.array([HOME + STEP]))
        state = arm.read()
        assert state.position.tolist() == calibration.quantise(reached).tolist()
        assert state.velocity.tolist() == arm.data.qvel.tolist()


def test_a_run_repeats_bit_for_bit_after_a_reset(arm):
    def run():
        arm.restart()
        for goal in excitation(10)[:150]:
            arm.write(goal)
            arm.advance(1 / 30)
        return arm.data.qpos.tobytes()

    first = run()
    arm.set_torque(False)
    arm.advance(0.3)
    arm.set_torque(True)
    assert run() == first


@pytest.mark.parametrize("pieces", [3, 7, 100, 1000])
def test_how_time_is_cut_up_changes_nothing(arm, pieces):
    def run(count):
        arm.restart()
        for goal in (HOME + STEP, HOME):
            for _ in range(count):
                arm.write(goal)
                arm.advance(0.111 / count)
        return angles(arm)

    np.testing.assert_allclose(run(pieces), run(1), atol=1e-9)


def test_the_physics_keeps_up_with_the_clock(arm):
    for _ in range(900):
        arm.advance(1 / 30)
    assert arm.time == pytest.approx(30, abs=1e-9)
    assert arm.data.time == pytest.approx(30, abs=1e-6)


def test_one_motion_at_two_command_rates_differs_by_the_half_period_alone():
    def play(rate, lead):
        time = np.arange(4 * rate) / rate
        return record(load_twin(), HOME + np.outer(np.sin(2 * (time + lead)) ** 3, STEP), rate).position

    slow, fast = play(30, 1 / 60), play(100, 1 / 200)
    assert np.abs(slow[::3] - fast[::10]).mean() < np.radians(0.2)


def test_nothing_moves_until_the_delay_has_passed():
    arm = Simulation(changed(delay=0.08))
    arm.advance(1)
    before = angles(arm)
    arm.write(HOME + STEP)
    arm.advance(0.078)
    assert np.abs(angles(arm) - before).max() < 1e-5
    arm.advance(0.1)
    assert np.all((angles(arm) - before) * np.sign(STEP) > 0.02)


def test_without_torque_the_arm_falls_and_with_it_again_holds_there(arm):
    arm.restart([0, 0, -0.5, 0, 0, 0.3])
    height = gripper_pose(angles(arm))[0][2]
    arm.set_torque(False)
    arm.advance(2)
    fallen = angles(arm)
    assert not arm.torque_on and not arm.read().load.any()
    assert gripper_pose(fallen)[0][2] < height - 0.1
    arm.set_torque(True)
    arm.advance(1)
    assert np.abs(angles(arm) - fallen).max() < np.radians(1)


def test_joints_stop_where_the_calibration_says():
    joints = list(DEFAULT_CALIBRATION.joints)
    joints[0] = joints[0].model_copy(update={"range_min": 1748, "range_max": 2348})
    arm = Simulation(load_twin(), calibration=type(DEFAULT_CALIBRATION)(tuple(joints)))
    arm.data.qfrc_applied[0] = 8
    arm.advance(1)
    assert angles(arm)[0] == pytest.approx(300 * TICK_RAD, abs=2 * TICK_RAD)


def test_a_blocked_gripper_presses_with_half_duty_and_stays_still():
    spec = build_spec()
    spec.body("gripper").add_geom(
        type=mujoco.mjtGeom.mjGEOM_SPHERE, size=(0.015, 0, 0), pos=(0.007, 0, -0.085), mass=0
    )
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_FILTERPARENT
    for geom in spec.geoms:
        if geom.parent.name not in ("gripper", "moving_jaw"):
            geom.contype = geom.conaffinity = 0
    arm = Simulation(load_twin(), spec)
    arm.restart([*HOME[:5], 0.8])
    arm.write(np.array([*HOME[:5], -0.17]))
    arm.advance(2)
    assert arm.data.ncon and angles(arm)[GRIPPER] > 0
    assert arm.read().load[GRIPPER] == pytest.approx(-0.5)
    assert -2.2 < arm.data.actuator_force[GRIPPER] < -1.0
    assert np.abs(arm.data.qvel).max() < 1e-3


@pytest.mark.parametrize("seconds", [-0.1, np.nan, np.inf])
def test_impossible_times_are_refused(arm, seconds):
    with pytest.raises(InputError, match="advance"):
        arm.advance(seconds)
