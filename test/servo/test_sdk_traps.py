"""Each trap of feetech-servo-sdk 1.0.0, sprung on the bare SDK where it can be, and harmless on our bus."""

import contextlib
import os
import subprocess
import sys
import termios
import threading
import time

import pytest
import scservo_sdk

from simreal_ros.errors import ArmLostError, BusError, InputError
from simreal_ros.servo import bus as bus_module
from simreal_ros.servo.bus import Bus, NoReplyError
from simreal_ros.servo.inventory import roll_call
from simreal_ros.servo.registers import Register
from support import simreal, wait_for
from support.emulator import CALIBRATION, fresh, patient, vendor_sdk

IDS = (1, 2, 3, 4, 5, 6)


def test_a_late_reply_is_not_the_answer_to_the_next_request(arm, link):
    position = arm.servos[0].position
    with vendor_sdk(link) as (port, sdk):
        arm.inject("late:1,delay=0.3")
        assert sdk.read2ByteTxRx(port, 1, 56)[1] == scservo_sdk.COMM_RX_TIMEOUT
        arm.clear("late")
        assert sdk.read2ByteTxRx(patient(port), 1, 3)[:2] == (position, scservo_sdk.COMM_SUCCESS)
    with Bus(str(link)) as bus:
        arm.inject("late:1,delay=0.3")
        with pytest.raises(NoReplyError):
            bus.read_once(1, 56, 2)
        arm.clear("late")
        assert Register.MODEL.decode(bus.read_once(1, 3, 2, timeout=5.0), 3) == 777
        assert bus.counters.late_replies >= 1


def test_a_late_sample_is_not_published_as_the_next(arm, connect):
    follower = connect()
    pose = fresh(follower).position
    fresh(follower)
    arm.inject("late:1,delay=0.25")
    with pytest.raises(BusError):
        follower.read()
    arm.clear("late")
    arm.hold(pose + 0.1)
    assert fresh(follower).position == pytest.approx(pose + 0.1, abs=0.002)


def test_a_leftover_acknowledgement_is_not_data(arm, link):
    with vendor_sdk(link) as (port, sdk):
        sdk.write1ByteTxOnly(port, 1, 41, 10)
        with pytest.raises(IndexError):
            sdk.read2ByteTxRx(patient(port), 1, 3)
    with Bus(str(link)) as bus:
        arm.inject("late:1,delay=0.15")
        bus.write_once(1, Register.ACCELERATION, 20)
        arm.clear("late")
        assert bus.read_once(1, 41, 1, timeout=5.0) == bytes([20])


def test_an_echoed_request_is_not_a_reply(arm, link, connect):
    arm.inject("echo")
    with vendor_sdk(link) as (port, sdk):
        assert sdk.read2ByteTxRx(patient(port), 1, 56) == (568, scservo_sdk.COMM_SUCCESS, 2)
    with Bus(str(link)) as bus:
        assert bus.read(1, Register.POSITION) == arm.servos[0].position
        assert roll_call(bus, (1, 9), seconds=0.3).silent == [9]
    follower = connect()
    follower.set_torque(True)
    follower.write(fresh(follower).position)
    assert CALIBRATION.to_ticks(fresh(follower).position).round().astype(int).tolist() == arm.state()["ticks"]
    assert follower.diagnostics()["echoes"] > 0


def test_a_sync_read_keeps_its_alarms_and_names_them_all(arm, connect):
    follower = connect()
    for fault in ("overload:gripper", "heat:75,servo=gripper", "voltage:14.5"):
        arm.inject(fault)
    alarms = {str(alarm) for alarm in fresh(follower).alarms}
    assert {"gripper: overload", "gripper: temperature", "gripper: voltage", "elbow_flex: voltage"} < alarms
    assert "elbow_flex: overload" not in alarms


def test_one_silent_servo_drops_the_whole_cycle(arm, connect):
    follower = connect()
    fresh(follower)
    dropped = follower.diagnostics()["dropped_cycles"]
    arm.inject("absent:3")
    with pytest.raises(NoReplyError) as caught:
        follower.read()
    assert 3 in caught.value.missing
    assert follower.diagnostics()["dropped_cycles"] == dropped + 1


def test_torque_can_go_off_after_ctrl_c_in_mid_read(arm, connect, monkeypatch):
    follower = connect()
    follower.set_torque(True)

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(follower._bus.port, "receive", interrupt)
        follower.read()
    follower.set_torque(False)
    assert not any(arm.state()["torque"])


def test_threads_take_turns(arm, bus):
    found = {}

    def read(register):
        found[register] = {bus.read(1, register) for _ in range(200)}

    threads = [
        threading.Thread(target=read, args=(each,)) for each in (Register.MODEL, Register.MIN_POSITION)
    ]
    for action in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            action(thread)
    assert found == {Register.MODEL: {777}, Register.MIN_POSITION: {796}}


@pytest.mark.parametrize(
    "action", [lambda bus: bus.read(1, Register.MODEL), lambda bus: bus.write_goals([1, 2048])]
)
def test_unplugging_is_one_kind_of_error(arm, link, action):
    with vendor_sdk(link) as (port, sdk):
        arm.inject("unplug")
        wait_for(lambda: not os.isatty(port.ser.fd), "the hang-up")
        with pytest.raises(termios.error):
            sdk.read2ByteTxRx(port, 1, 56)
    arm.clear("unplug")
    with Bus(str(link)) as bus:
        arm.inject("unplug")
        wait_for(lambda: not os.isatty(bus.port.ser.fd), "the hang-up")
        for _ in range(2):
            with pytest.raises(ArmLostError, match="USB cable"):
                action(bus)


def test_a_wait_sleeps_until_a_deadline_on_the_monotonic_clock(arm, bus, monkeypatch):
    waits, receive = [], bus.port.receive

    def counted(deadline):
        waits.append(deadline - time.monotonic())
        return receive(deadline)

    monkeypatch.setattr(bus.port, "receive", counted)
    monkeypatch.setattr(time, "time", lambda: 0.0)
    with pytest.raises(NoReplyError):
        bus.read_once(99, 56, 2)
    assert len(waits) == 1
    assert waits[0] < 1 / 30


def test_a_slow_link_gets_a_longer_wait(arm, bus):
    arm.inject(f"late:1,delay={bus_module.TIMEOUT * 1.3}")
    assert bus.read(1, Register.MODEL) == 777


def test_another_handlers_byte_order_changes_nothing(arm, link):
    try:
        with vendor_sdk(link) as (port, sdk):
            scservo_sdk.PacketHandler(1)
            assert sdk.read2ByteTxRx(patient(port), 1, 3)[0] == 2307
        with Bus(str(link)) as bus:
            assert bus.read(1, Register.MODEL) == 777
            bus.write(1, Register.TORQUE_LIMIT, 777)
        assert arm.servos[0][Register.TORQUE_LIMIT] == 777
    finally:
        scservo_sdk.PacketHandler(0)


def test_negative_words_are_sign_and_magnitude(arm, link):
    with vendor_sdk(link) as (port, sdk):
        sdk.write2ByteTxRx(patient(port), 1, 46, -5)
    assert arm.servos[0][Register.GOAL_VELOCITY] == -32763
    with Bus(str(link)) as bus:
        bus.write(1, Register.GOAL_VELOCITY, -5)
    assert arm.servos[0][Register.GOAL_VELOCITY] == -5


def test_bad_values_are_refused_and_leave_the_bus_usable(arm, bus):
    for register, value in [(Register.GOAL_POSITION, 2048.5), (Register.P_GAIN, 256), (Register.P_GAIN, b"")]:
        with pytest.raises(InputError):
            bus.write(1, register, value)
        with pytest.raises(InputError):
            bus.sync_write(register, {1: 16, 2: value})
    assert bus.read(1, Register.MODEL) == 777
    assert arm.state()["writes"] == 0


def test_a_second_opener_is_refused(arm, link, connect):
    follower = connect()
    with pytest.raises(InputError, match="in use"):
        Bus(str(link))
    assert "in use" in simreal("rest", "--port", link, expect=2).stderr
    assert fresh(follower)
    follower.close()
    Bus(str(link)).close()


def test_a_first_opener_that_took_no_lock_is_named(arm, link):
    script = (
        f"import scservo_sdk as s; p = s.PortHandler({str(link)!r}); p.openPort(); print(flush=True); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        other.stdout.readline()
        with pytest.raises(InputError, match=f"process {other.pid}"):
            Bus(str(link))
        other.communicate(b"\n")


def test_ping_needs_no_second_packet_and_may_be_broadcast(arm, link):
    with vendor_sdk(link) as (port, sdk):
        assert sdk.ping(patient(port), 4) == (777, scservo_sdk.COMM_SUCCESS, 0)
        assert sdk.ping(port, 254)[1] == scservo_sdk.COMM_NOT_AVAILABLE
    with Bus(str(link)) as bus:
        wait_for(lambda: bus.broadcast_ping() is not None, "an answer to the broadcast")
        arm.inject("power-loss")
        arm.inject("echo")
        wait_for(lambda: bus.broadcast_ping() is None, "silence but for the echo")


def test_goals_that_nobody_hears_do_not_pass_for_success(arm, connect):
    follower = connect()
    follower.set_torque(True)
    goal = fresh(follower).position
    arm.inject("power-loss")

    def refused():
        with contextlib.suppress(BusError):
            follower.write(goal)
            return False
        return True

    assert wait_for(refused, "a write to fail with no read between")


def test_a_clashing_sdk_is_explained(tmp_path, link):
    (tmp_path / "scservo_sdk.py").write_text("class PortHandler: pass\n")
    done = simreal("doctor", "--port", link, expect=2, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert "ftservo-python-sdk" in done.stderr
    assert "--force-reinstall feetech-servo-sdk" in done.stderr
