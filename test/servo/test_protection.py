"""The Controller's self-protection against the firmware's own, through the serial path."""

import numpy as np
import pytest

from simreal_ros.arm.backend import AlarmKind
from simreal_ros.arm.controller import Controller, Mode
from simreal_ros.arm.envelope import Refusal
from simreal_ros.arm.fault import Cause
from simreal_ros.arm.joints import GRIPPER, HOME
from simreal_ros.errors import BusError
from support import wait_for
from support.emulator import CALIBRATION, PROFILE, fresh, run_for

OPEN, SHUT = (np.append(HOME[:GRIPPER], angle) for angle in (1.0, -0.17))


@pytest.fixture
def follower(connect):
    return connect()


@pytest.fixture
def controller(arm, follower):
    made = Controller(follower, CALIBRATION, PROFILE)
    made.enable()
    run_for(made, arm, 2.0, goal=OPEN)
    return made


def test_unguarded_a_grip_overloads(arm, follower, controller):
    arm.inject("jam:gripper,angle=0.4")
    follower.write(SHUT)
    arm.advance(3.0)
    assert arm.state()["alarms"][GRIPPER] == AlarmKind.OVERLOAD.bit == 0x20


def test_a_grip_lasts_for_minutes_without_overload_and_lets_go(arm, controller):
    arm.inject("jam:gripper,angle=0.4")
    run_for(controller, arm, 1.5, goal=SHUT)
    for _ in range(180):
        run_for(controller, arm, 1.0, goal=SHUT, period=0.1)
        state = arm.state()
        assert not any(state["alarms"])
        assert -0.25 < state["duty"][GRIPPER] < -0.15
    assert controller.mode is Mode.ACTIVE
    run_for(controller, arm, 1.0, goal=OPEN)
    assert arm.state()["position"][GRIPPER] == pytest.approx(1.0, abs=0.02)


def test_a_stop_keeps_a_safe_grip_with_nobody_watching(arm, controller):
    arm.inject("jam:gripper,angle=0.4")
    run_for(controller, arm, 0.45, goal=SHUT)
    controller.stop()
    arm.advance(5.0)
    state = arm.state()
    assert not any(state["alarms"])
    assert state["duty"][GRIPPER] < -0.15


def test_a_new_driver_takes_over_without_sag_and_keeps_the_grip(arm, connect, follower, controller):
    arm.inject("jam:gripper,angle=0.4")
    run_for(controller, arm, 1.5, goal=SHUT)
    follower.close()
    before = arm.state()
    successor = Controller(connect(), CALIBRATION, PROFILE)
    successor.enable()
    run_for(successor, arm, 1.0)
    assert arm.state()["position"] == pytest.approx(before["position"], abs=0.005)
    assert arm.state()["duty"][GRIPPER] < -0.15


@pytest.mark.parametrize("joint", [0, 1, 2])
def test_a_stalled_joint_is_backed_off_before_its_servo_trips(arm, controller, joint):
    arm.inject(f"jam:{joint + 1}")
    goal = OPEN - 0.55 * np.eye(6)[joint]
    for _ in range(12):
        run_for(controller, arm, 0.5, goal=goal)
        assert not any(arm.state()["alarms"])
    assert "stall" in controller.warnings
    assert abs(arm.state()["duty"][joint]) < 0.7
    arm.clear("jam")
    run_for(controller, arm, 2.0, goal=goal)
    assert arm.state()["position"] == pytest.approx(goal, abs=0.05)


def test_a_joint_that_stays_jammed_stops_pushing(arm, controller):
    arm.inject("jam:1")
    controller.command(OPEN + 0.5 * np.eye(6)[0])
    run_for(controller, arm, 20.0, period=0.05)
    assert controller.mode is Mode.STOPPED and "shoulder_pan has been stalled" in controller.reason
    assert abs(arm.state()["duty"][0]) < 0.05 and all(arm.state()["torque"])


def test_heat_warns_then_rests_the_arm_before_the_servo_cuts_out(arm, follower, controller):
    arm.inject("heat:58")
    run_for(controller, arm, 2.0)
    assert "shoulder_lift is at 58 °C" in controller.warnings["heat"]
    assert controller.mode is Mode.ACTIVE
    arm.inject("heat:67")
    for _ in range(800):
        run_for(controller, arm, 0.01)
        if not follower.torque_on:
            break
    state = arm.state()
    assert not any(state["torque"])
    assert state["position"][:GRIPPER] == pytest.approx(PROFILE.rest_rad[:GRIPPER], abs=0.05)
    with pytest.raises(Refusal, match="hot"):
        controller.enable()


def test_a_stopped_arm_that_gets_hot_stays_put_until_enable_sends_it_to_rest(arm, controller):
    controller.stop()
    arm.inject("heat:67")
    run_for(controller, arm, 2.0)
    assert controller.mode is Mode.STOPPED
    with pytest.raises(Refusal, match="moving to rest"):
        controller.enable()
    run_for(controller, arm, 6.0)
    state = arm.state()
    assert not any(state["torque"])
    assert state["position"][:GRIPPER] == pytest.approx(PROFILE.rest_rad[:GRIPPER], abs=0.05)


def test_a_release_that_one_servo_does_not_confirm_is_not_undone_by_the_next_goal(arm, controller):
    arm.inject("register:name=baud,value=1,servo=gripper")
    with pytest.raises(BusError, match="may still be holding"):
        controller.disable()
    arm.clear("register")
    run_for(controller, arm, 0.2)
    assert arm.state()["torque"] == [False] * GRIPPER + [True]


def test_a_sagging_supply_is_warned_of(arm, follower, controller):
    arm.inject("voltage:8")
    fresh(follower)
    run_for(controller, arm, 0.1)
    assert "8.0 V" in controller.warnings["voltage"]


def test_a_tripped_arm_joint_stops_the_arm(arm, controller):
    arm.inject("overload:elbow_flex")
    run_for(controller, arm, 0.1)
    assert controller.mode is Mode.STOPPED
    assert "elbow_flex: overload" in controller.reason


def test_a_servo_that_cuts_its_own_torque_is_an_overload_and_no_loss_of_the_rig(arm, controller):
    arm.inject("register:name=protection_current,value=10,servo=1")
    arm.inject("jam:1")
    run_for(controller, arm, 0.25, goal=OPEN + 0.2 * np.eye(6)[0])
    arm.advance(2.5)
    wait_for(
        lambda: run_for(controller, arm, 0.01) or controller.mode is Mode.OFF, "the arm to be taken back"
    )
    assert controller.fault.cause is Cause.OVERLOAD and "too much current" in controller.fault.reason
    with pytest.raises(Refusal, match="until it is enabled"):
        controller.rest()
