"""What went wrong for SO-101 owners, from LeRobot's and others' trackers, through the serial path.

The cancelled calibration is in test_calibrate.py, and the camera's rate with the vision tests.
"""

import numpy as np
import pytest

from simreal_ros.arm.backend import Alarm, AlarmKind
from simreal_ros.arm.calibration import Calibration
from simreal_ros.arm.controller import Controller, Mode
from simreal_ros.arm.envelope import RAMP_SPEED, Refusal
from simreal_ros.arm.joints import GRIPPER, HOME, STOCK_UPPER, TICK_RAD, WRIST_ROLL
from simreal_ros.arm.profile import ArmProfile
from simreal_ros.errors import ArmLostError, BusError, InputError
from simreal_ros.servo.bus import Bus
from simreal_ros.servo.checks import check_servos, read_all
from simreal_ros.servo.examination import examine
from simreal_ros.servo.inventory import DEFAULT_IDS
from simreal_ros.servo.leader import ServoLeader
from simreal_ros.servo.registers import MULTI_TURN_BIT, Register
from support.emulator import CALIBRATION, PROFILE, fresh, lost, run_for

ROLL = np.eye(6)[WRIST_ROLL]


def enabled(follower):
    controller = Controller(follower, CALIBRATION, PROFILE)
    controller.enable()
    return controller


def test_failed_reads_are_retried_and_then_silent_ids_are_named(arm, connect):
    """lerobot#3131"""
    arm.inject("drop:0.1")
    connect().close()
    arm.clear("drop")
    arm.inject("absent:4+5+6")
    with pytest.raises(InputError, match=r"4, 5 and 6 do not answer.*from elbow_flex to wrist_flex"):
        connect()


def test_corrupt_replies_are_reported_beside_firmware_and_voltage(arm, link):
    """lerobot#1010"""
    for fault in ("corrupt:0.05", "register:name=firmware_minor,value=9", "voltage"):
        arm.inject(fault)
    found = {finding.check: finding.problem for finding in examine(str(link), None).findings}
    assert "garbled" in found["errors"]
    assert "3.9" in found["firmware"]
    assert "12.0 V" in found["voltage"]


def test_ids_that_were_never_assigned_are_called_duplicates(arm, connect):
    """lerobot#526"""
    arm.inject("duplicate:all")
    with pytest.raises(InputError, match=r"ID 1 .* garbled.*duplicate.*lerobot-setup-motors"):
        connect()


def test_twelve_volts_on_a_leader_shows_the_voltage_and_the_limits(arm, connect):
    """lerobot#2387"""
    arm.inject("voltage")
    with pytest.raises(InputError, match=r"12\.0 V.*4\.0 to 8\.0 V"):
        connect(kind=ServoLeader)
    assert arm.state()["writes"] == 0


def test_an_overloaded_gripper_still_connects_and_is_backed_off(arm, link, connect):
    """physical-ai-studio#955"""
    arm.hold(HOME + np.eye(6)[GRIPPER] * 0.5)
    arm.hold(None)
    arm.inject("jam:gripper,angle=0.6")
    earlier = connect()
    earlier.set_torque(True)
    earlier.write(HOME - np.eye(6)[GRIPPER] * 0.45)
    arm.advance(3.0)
    earlier.close()
    follower = connect()
    assert fresh(follower).alarms == (Alarm("gripper", AlarmKind.OVERLOAD),)
    controller = enabled(follower)
    run_for(controller, arm, 4.0, goal=HOME - np.eye(6)[GRIPPER] * 0.45)
    assert controller.mode is Mode.ACTIVE
    assert fresh(follower).alarms == ()


def test_a_gripper_that_is_not_where_its_calibration_allows_is_not_powered(arm, connect):
    """lerobot#3942"""
    arm.hold(HOME - np.eye(6)[GRIPPER] * 1.5)
    follower = connect()
    with pytest.raises(Refusal, match=r"gripper is 59° outside.*simreal calibrate"):
        follower.set_torque(True)
    assert not any(arm.state()["torque"])
    assert not follower.torque_on


def test_the_multi_turn_bit_is_cleared_for_good_and_no_other(arm, connect):
    """lerobot#1296"""
    arm.inject("multi-turn:wrist_roll")
    assert arm.servos[WRIST_ROLL].position > 4095
    follower = connect()
    assert fresh(follower).position == pytest.approx(arm.state()["position"], abs=TICK_RAD)
    assert arm.servos[WRIST_ROLL].eeprom[Register.PHASE.address] == 12


def test_the_multi_turn_bit_is_not_cleared_under_torque(arm, connect):
    arm.inject("multi-turn:wrist_roll")
    arm.inject("register:name=torque_enable,value=1")
    with pytest.raises(InputError, match=r"multi-turn.*power off and on"):
        connect()
    assert arm.servos[WRIST_ROLL][Register.PHASE] & MULTI_TURN_BIT


def test_crossing_the_seam_is_no_jump_and_is_not_driven_the_long_way(arm, connect):
    """lerobot#1255, #3587"""
    arm.hold(HOME + 3.0 * ROLL)
    follower, seen = connect(), []
    for angle in np.arange(3.0, 3.3, 0.02):
        arm.hold(HOME + angle * ROLL)
        state = fresh(follower)
        seen.append(state.position[WRIST_ROLL])
    assert arm.servos[WRIST_ROLL].position < 200
    assert np.abs(np.diff(seen)).max() < 0.03
    assert state.alarms == (Alarm("wrist_roll", AlarmKind.WRAPPED),)
    with pytest.raises(Refusal, match="long way round"):
        follower.set_torque(True)


def test_a_joint_forced_across_the_seam_stops_the_arm_and_stays_put(arm, connect):
    controller = enabled(connect())
    run_for(controller, arm, 3.5, goal=HOME + 2.8 * ROLL)
    for angle in np.arange(2.8, 3.3, 0.02):
        arm.hold(HOME + angle * ROLL)
        run_for(controller, arm, 0.01)
    run_for(controller, arm, 0.1)
    assert controller.mode is Mode.STOPPED
    assert "wrapped" in controller.reason
    assert arm.state()["goal_ticks"][WRIST_ROLL] == arm.state()["ticks"][WRIST_ROLL] < 200


def test_the_roll_stops_short_of_its_calibrated_full_turn(arm, connect):
    """lerobot#4583"""
    controller = enabled(connect())
    run_for(controller, arm, 4.0, goal=HOME + 3.1 * ROLL)
    state = arm.state()
    assert state["goal"][WRIST_ROLL] == pytest.approx(STOCK_UPPER[WRIST_ROLL], abs=TICK_RAD)
    assert abs(state["duty"][WRIST_ROLL]) < 0.05


def test_a_trim_makes_two_rolls_agree(arm, connect):
    """lerobot#3193"""
    follower = connect(profile=ArmProfile(trim={"wrist_roll": 0.2}))
    assert fresh(follower).position[WRIST_ROLL] == pytest.approx(0.2, abs=0.002)
    follower.set_torque(True)
    follower.write(HOME + 0.5 * ROLL)
    arm.advance(2.0)
    assert arm.state()["position"][WRIST_ROLL] == pytest.approx(0.3, abs=0.01)


def test_a_stale_goal_is_not_resumed_and_the_first_command_is_ramped_to(arm, connect):
    """lerobot#3913"""
    arm.inject("register:name=goal_position,value=2500")
    start = arm.state()["position"]
    controller = enabled(connect())
    arm.advance(1.0)
    assert arm.state()["position"] == pytest.approx(start, abs=0.005)
    run_for(controller, arm, 0.3, goal=HOME)
    assert 0.1 < np.abs(np.subtract(arm.state()["position"], start)).max() < 0.3 * RAMP_SPEED + 0.01


def test_a_replugged_arm_is_reopened_and_waits_for_enable(arm, connect):
    """lerobot#2997"""
    follower = connect()
    controller = enabled(follower)
    run_for(controller, arm, 2.0, goal=HOME)
    arm.inject("unplug")
    controller.cycle(0.01)
    assert controller.mode is Mode.LOST
    arm.clear("unplug")
    fresh(follower)
    writes = arm.state()["writes"]
    run_for(controller, arm, 0.5)
    assert controller.mode is Mode.OFF
    assert follower.torque_on
    assert arm.state()["writes"] == writes
    assert follower.diagnostics()["reconnections"] == 1
    controller.enable()
    run_for(controller, arm, 1.0, goal=HOME + 0.2)
    assert arm.state()["position"] == pytest.approx(HOME + 0.2, abs=0.05)


def test_an_unpowered_arm_never_reports_success(arm, connect):
    """strands-labs/robots#978"""
    follower = connect()
    follower.set_torque(True)
    arm.inject("power-loss")
    with pytest.raises(BusError):
        follower.set_torque(True)
    assert "power" in lost(follower)
    for action in (lambda: follower.write(HOME), lambda: follower.set_torque(True)):
        with pytest.raises(ArmLostError):
            action()
    follower.close()
    with pytest.raises(InputError, match=r"No servo answers.*power.*cable"):
        connect()


def test_swapped_ports_are_refused_before_anything_is_written(arm, connect):
    leader = Calibration(tuple(j.model_copy(update={"homing_offset": 100}) for j in CALIBRATION.joints))
    with pytest.raises(InputError, match=r"shoulder_pan -612 against 100.*swapped"):
        connect(leader)
    assert arm.state()["writes"] == 0


@pytest.mark.parametrize("every", [3, 4, 5, 7])
def test_a_false_150_degrees_in_a_valid_reply_is_never_reported(arm, connect, every):
    arm.inject(f"false-heat:{every},servo=all")
    follower = connect()
    assert {servo[Register.TEMPERATURE] for servo in follower.servos.values()} == {28}
    assert max(follower.read().temperature.max() for _ in range(30)) == 28
    arm.inject("false-heat:1,servo=gripper")
    assert [follower.read().temperature[-1] for _ in range(3)][-1] == 150, "heat that lasts is believed"


@pytest.mark.parametrize(("volts", "severity"), [(3.9, "warning"), (3.5, "warning"), (3.4, "error")])
def test_a_supply_just_under_the_stored_limit_draws_a_warning(arm, link, volts, severity):
    arm.inject(f"voltage:{volts}")
    with Bus(str(link), passive=True) as bus:
        found = list(check_servos(read_all(bus, DEFAULT_IDS)))
    assert [(finding.check, finding.severity) for finding in found] == [("voltage", severity)]
