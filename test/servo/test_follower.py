"""Starting, losing and finding the arm."""

import contextlib
import logging

import numpy as np
import pytest

from benchmarks.servo_soak import soak
from simreal_ros.arm.calibration import Calibration, load_calibration
from simreal_ros.arm.joints import GRIPPER, HOME, TICK_RAD
from simreal_ros.arm.settings import ServoSettings
from simreal_ros.emulator import firmware
from simreal_ros.errors import BusError, InputError
from simreal_ros.servo import connection, port
from simreal_ros.servo.bus import LONGEST_TIMEOUT, NoReplyError
from simreal_ros.servo.follower import CREEP_SPEED, ServoFollower
from simreal_ros.servo.leader import ServoLeader
from simreal_ros.servo.registers import Register
from support import wait_for
from support.emulator import CALIBRATION, fresh, lost, threaded_arm


def holding_at_home(arm, connect):
    follower = connect()
    follower.set_torque(True)
    follower.write(HOME)
    arm.advance(2.0)
    return follower


def test_starting_stores_lerobots_settings_once_and_moves_nothing(arm, connect):
    before = arm.state()
    follower = connect()
    assert follower.settings == ServoSettings(supply_voltage=12.0)
    assert not follower.torque_on
    arm.advance(1.0)
    first = arm.state()
    assert (first["ticks"], first["torque"], first["goal_writes"]) == (before["ticks"], [False] * 6, 0)
    assert arm.servos[GRIPPER][Register.TORQUE_LIMIT] == 500
    follower.close()
    arm.inject("power-loss")
    arm.clear("power-loss")
    gains = (Register.P_GAIN, Register.I_GAIN, Register.D_GAIN, Register.MAX_ACCELERATION, Register.LOCK)
    assert {tuple(servo[each] for each in gains) for servo in arm.servos} == {(16, 0, 32, 254, 1)}
    limits = (Register.MAX_TORQUE, Register.PROTECTION_CURRENT, Register.OVERLOAD_TORQUE)
    assert [arm.servos[GRIPPER][each] for each in limits] == [500, 250, 25]
    connect().set_torque(True)
    assert arm.state()["eeprom_writes"] == first["eeprom_writes"]
    assert {servo[Register.ACCELERATION] for servo in arm.servos} == {254}
    calibrated = (Register.HOMING_OFFSET, Register.MIN_POSITION, Register.MAX_POSITION)
    assert not any(servo.writes[each.address] for servo in arm.servos for each in calibrated)


def test_an_arm_that_holds_under_other_gains_is_untouched_until_enabled(arm, connect, caplog):
    holding_at_home(arm, connect).close()
    arm.inject("register:name=p_gain,value=32")
    arm.advance(1.0)
    before = arm.state()
    follower = connect()
    fresh(follower)
    arm.advance(1.0)
    after = arm.state()
    assert follower.torque_on
    assert (after["writes"], after["ticks"]) == (before["writes"], before["ticks"])
    assert "p_gain 32 against 16" in caplog.text
    follower.set_torque(True)
    assert {servo[Register.P_GAIN] for servo in arm.servos} == {16}
    assert arm.state()["goal_ticks"] == before["goal_ticks"]
    assert not any(servo.writes[Register.TORQUE_ENABLE.address] > 1 for servo in arm.servos)


def test_state_has_the_signs_and_units_of_the_backend(arm, connect):
    follower = holding_at_home(arm, connect)
    for sign in (1, -1):
        follower.write(HOME + sign * 0.6 * np.eye(6)[0])
        arm.advance(0.14)
        state, truth = fresh(follower), arm.state()
        assert state.position == pytest.approx(truth["position"], abs=0.02)
        assert state.velocity[0] == pytest.approx(arm.mechanism.data.qvel[0], rel=0.2)
        assert sign * state.velocity[0] > 1
        assert state.load == pytest.approx(truth["duty"])
        assert sign * state.load[0] > 0.1
        arm.advance(1.0)
    assert (state.temperature[0], state.voltage[0]) == (28, 12.0)


@pytest.mark.parametrize("name", ["desk-right-follower", "other-follower"])
def test_other_peoples_calibrations_work_as_they_are(shared_data, link, name):
    calibration = load_calibration(shared_data / "calibration" / f"{name}.json")
    with (
        threaded_arm(link, calibration=calibration) as arm,
        contextlib.closing(ServoFollower(link, calibration)) as follower,
    ):
        start = fresh(follower).position
        assert start == pytest.approx(arm.state()["position"], abs=TICK_RAD)
        follower.set_torque(True)
        arm.advance(1.0)
        assert fresh(follower).position == pytest.approx(start, abs=0.01)
        follower.write(HOME)
        arm.advance(2.0)
        assert arm.state()["position"] == pytest.approx(HOME, abs=0.05)


def test_other_ids_and_a_mirrored_gripper(link):
    joints = [j.model_copy(update={"id": 20 - j.id, "drive_mode": 1}) for j in CALIBRATION.joints]
    calibration = Calibration(tuple(joints))
    with (
        threaded_arm(link, calibration=calibration) as arm,
        contextlib.closing(ServoFollower(link, calibration)) as follower,
    ):
        follower.set_torque(True)
        follower.write(HOME)
        arm.advance(0.1)
        assert fresh(follower).load[GRIPPER] > 0
        arm.advance(2.0)
        assert arm.state()["position"] == pytest.approx(HOME, abs=0.05)


def test_a_joint_resting_beyond_the_servos_limit_creeps_in(arm, connect, caplog):
    arm.inject("register:name=min_position,value=2148,servo=shoulder_pan")
    follower = connect()
    assert "limits differ" in caplog.text
    follower.set_torque(True)
    arm.advance(0.5)
    assert 30 < arm.state()["ticks"][0] - 2048 < 55

    def back_at_full_speed():
        with contextlib.suppress(BusError):
            follower.write(HOME)
        return not arm.servos[0][Register.GOAL_VELOCITY]

    wait_for(back_at_full_speed)


def test_a_joint_whose_goal_ran_ahead_while_it_crept_does_not_snap_there(arm, connect):
    arm.inject("register:name=min_position,value=2068,servo=shoulder_pan")
    follower = connect()
    follower.set_torque(True)
    goal = HOME + np.eye(6)[0]

    def speed_limit():
        with contextlib.suppress(BusError):
            follower.read()
            follower.write(goal)
        return arm.servos[0][Register.GOAL_VELOCITY]

    wait_for(lambda: speed_limit() != CREEP_SPEED)
    arm.advance(0.3)
    assert 0.2 < arm.state()["position"][0] < 0.32
    arm.advance(1.0)
    wait_for(lambda: not speed_limit())


@pytest.mark.parametrize("leftover", ["response_level,value=0", "mode,value=1", "goal_velocity,value=10"])
def test_what_another_program_left_is_no_obstacle(arm, connect, leftover):
    arm.inject(f"register:name={leftover},servo=elbow_flex")
    holding_at_home(arm, connect)
    assert arm.state()["position"] == pytest.approx(HOME, abs=0.05)


def test_firmware_that_keeps_its_own_acceleration_limit_runs_and_says_so(arm, connect, monkeypatch):
    monkeypatch.setattr(firmware, "_WRITABLE", firmware._WRITABLE - {Register.MAX_ACCELERATION.address})
    follower = holding_at_home(arm, connect)
    assert follower.settings.differences(ServoSettings()) == ["acceleration 100 against 254"]


def test_a_gain_that_will_not_store_is_an_error(arm, connect, monkeypatch):
    monkeypatch.setattr(firmware, "_WRITABLE", firmware._WRITABLE - {Register.P_GAIN.address})
    with pytest.raises(BusError, match="keeps 32 in p_gain"):
        connect()
    assert arm.servos[0][Register.LOCK] == 1


def test_another_model_is_refused_and_mixed_firmware_is_warned_of(arm, connect, caplog):
    arm.inject("register:name=firmware_minor,value=9,servo=2")
    connect().close()
    assert "3.9 (shoulder_lift)" in caplog.text
    arm.inject("register:name=model,value=1284,servo=2")
    with pytest.raises(InputError, match="shoulder_lift is model 1284"):
        connect()


def test_a_supply_just_over_the_limit_only_warns(arm, connect, caplog):
    arm.inject("voltage:14.3")
    assert connect().settings.supply_voltage == 14.3
    assert [record.levelno for record in caplog.records if "14.3 V" in record.message] == [logging.WARNING]


def test_no_goal_is_sent_while_torque_is_off_or_if_it_is_not_finite(arm, connect):
    follower = connect()
    with pytest.raises(BusError):
        follower.write(HOME)
    assert not any(arm.state()["torque"])
    follower.set_torque(True)
    fresh(follower)
    writes = arm.state()["goal_writes"]
    for bad in (HOME * np.nan, HOME + np.inf, HOME[:5]):
        with pytest.raises(InputError):
            follower.write(bad)
    assert arm.state()["goal_writes"] == writes


def test_a_leader_is_never_sent_a_goal(arm, connect):
    leader = connect(kind=ServoLeader)
    arm.hold(HOME)
    assert fresh(leader).position == pytest.approx(HOME, abs=TICK_RAD)
    for attempt in (
        lambda: leader._bus.write_goals([1, 2048]),
        lambda: leader._bus.write(1, Register.GOAL_POSITION, 2048),
        lambda: leader._bus.sync_write(Register.TORQUE_ENABLE, {1: 1}),
    ):
        with pytest.raises(InputError, match="never sent a goal"):
            attempt()
    arm.inject("unplug")
    lost(leader)
    arm.clear("unplug")
    fresh(leader)
    assert (arm.state()["goal_writes"], arm.state()["torque"]) == (0, [False] * 6)


def test_silence_is_a_loss_within_half_a_second_by_construction():
    # The wait that was running as the silence began, the limit, and the wait that crosses it.
    assert 0.01 + connection.SILENT_SECONDS + 2 * LONGEST_TIMEOUT < 0.5


def test_after_a_power_loss_the_arm_is_limp_and_set_up_again(arm, connect):
    follower = holding_at_home(arm, connect)
    arm.inject("power-loss")
    assert "power supply" in lost(follower)
    arm.advance(2.0)
    arm.clear("power-loss")
    fresh(follower)
    assert not follower.torque_on
    assert not any(arm.state()["torque"])
    assert arm.servos[0][Register.ACCELERATION] == 254


def test_a_dip_too_short_to_be_a_loss_does_not_jerk_the_fallen_arm_back(arm, connect):
    follower = holding_at_home(arm, connect)
    arm.inject("power-loss")
    with pytest.raises(BusError):
        follower.read()
    arm.advance(1.0)
    arm.clear("power-loss")
    with pytest.raises(BusError):
        follower.write(HOME)
    assert "restarted" in lost(follower)
    assert not any(arm.state()["torque"])


def test_a_servo_that_cut_its_own_torque_is_not_switched_on_by_the_next_goal(arm, connect):
    follower = holding_at_home(arm, connect)
    arm.inject("register:name=protection_current,value=10,servo=1")
    arm.inject("jam:1")
    follower.write(HOME + 0.2 * np.eye(6)[0])
    arm.advance(2.5)
    assert "shoulder_pan drew too much current" in lost(follower)
    assert arm.state()["torque"] == [False] + [True] * 5


def test_late_replies_are_not_a_lost_arm(arm, connect):
    follower = connect()
    arm.inject("late:1,delay=0.1")
    while follower.diagnostics()["dropped_cycles"] < 12:
        with contextlib.suppress(NoReplyError):
            follower.read()
    arm.clear("late")
    fresh(follower)
    assert follower.diagnostics()["reconnections"] == 0


def test_another_arm_on_the_same_port_is_not_taken(arm, connect):
    follower = connect()
    arm.inject("unplug")
    lost(follower)
    arm.inject("register:name=homing_offset,value=55")
    writes = arm.state()["writes"]
    arm.clear("unplug")
    wait_for(lambda: "do not match" in lost(follower))
    assert arm.state()["writes"] == writes
    arm.clear("register")
    assert fresh(follower)


def test_an_adapter_that_returns_under_another_name_is_found(arm, link, tmp_path, monkeypatch):
    # The emulator's link stands for udev's, and the pty's own name for /dev/ttyACM0.
    monkeypatch.setattr(port, "STABLE_NAMES", tmp_path)
    first_name = tmp_path / "dev" / "ttyACM0"
    first_name.parent.mkdir()
    first_name.symlink_to(link.resolve())
    with contextlib.closing(ServoFollower(first_name, CALIBRATION)) as follower:
        arm.inject("unplug")
        first_name.unlink()
        lost(follower)
        arm.clear("unplug")
        assert fresh(follower)


def test_a_sample_that_no_joint_could_reach_is_dropped_once(arm, connect, monkeypatch):
    monkeypatch.setattr("simreal_ros.servo.feedback._FASTEST_TICKS", 0)
    follower = connect()
    fresh(follower)
    arm.hold(HOME)
    assert fresh(follower).position == pytest.approx(HOME, abs=TICK_RAD)
    assert follower.diagnostics()["position_jumps"] == 1


@pytest.mark.parametrize(("name", "cause"), [("nothing", "There is no port"), (".", "not a serial port")])
def test_a_wrong_port_is_explained(tmp_path, name, cause):
    with pytest.raises(InputError, match=f"{cause}.*simreal doctor"):
        ServoFollower(tmp_path / name, CALIBRATION)


def test_no_wrong_position_gets_through_faulty_replies():
    counts = soak(2000, seed=1)
    assert counts["faults"] > 25
    assert counts["moved"] > 1900
    assert counts["published"] > 1600
    assert counts["wrong"] == counts["lost"] == 0
    assert counts["counted"] >= counts["faults"] / 2
