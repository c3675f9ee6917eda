"""The emulator as the vendor's SDK sees it, at the data sheet's addresses."""

import fcntl
import os
import select

import numpy as np
import pytest
import scservo_sdk

from simreal_ros.arm.joints import HOME
from simreal_ros.emulator import adapter
from simreal_ros.servo import packets
from simreal_ros.servo.port import SerialPort
from support import wait_for
from support.emulator import CALIBRATION, PROFILE, patient, threaded_arm, vendor_sdk

TORQUE, ACCELERATION, GOAL, LOCK, POSITION, LOAD, STATUS = 40, 41, 42, 55, 56, 60, 65


class Sdk:
    def __init__(self, port, handler):
        self.port, self.handler = patient(port), handler

    def read(self, servo, address, size=2):
        data, result, _ = self.handler.readTxRx(self.port, servo, address, size)
        assert result == scservo_sdk.COMM_SUCCESS
        return int.from_bytes(data, "little")

    def write(self, servo, address, value, size=2):
        result, _ = self.handler.writeTxRx(self.port, servo, address, size, value.to_bytes(size, "little"))
        assert result == scservo_sdk.COMM_SUCCESS


@pytest.fixture
def arm(tmp_path):
    with threaded_arm(tmp_path / "arm") as emulator:
        yield emulator


@pytest.fixture
def sdk(arm):
    with vendor_sdk(arm.adapter.link) as handlers:
        yield Sdk(*handlers)


def power_cycle(arm):
    arm.inject("power-loss")
    arm.clear("power-loss")


def test_it_starts_limp_at_rest_and_stays_there(arm, sdk):
    arm.advance(20.0)
    assert [sdk.read(servo, TORQUE, 1) for servo in range(1, 7)] == [0] * 6
    ticks = [sdk.read(servo, POSITION) for servo in range(1, 7)]
    assert CALIBRATION.to_radians(ticks) == pytest.approx(PROFILE.rest_rad, abs=0.01)


def test_the_data_sheets_packets(arm):
    port = os.open(arm.adapter.link, os.O_RDWR | os.O_NOCTTY)

    def exchange(*requests):
        os.write(port, bytes.fromhex(" ".join(requests)))
        arm.advance(0)
        assert select.select([port], [], [], 30)[0]
        return os.read(port, 100).hex(" ").upper()

    assert exchange("FF FF 01 02 01 FB") == "FF FF 01 02 00 FC"
    bad_checksum, nobody = "FF FF 01 02 01 FA", "FF FF 09 02 01 F3"
    assert exchange(bad_checksum, nobody, "FF FF 01 04 02 03 02 F3") == "FF FF 01 04 00 09 03 EE"
    assert exchange("FF FF 01 05 03 1F E8 0B E4") == "FF FF 01 02 00 FC"
    os.close(port)
    assert arm.state()["ticks"][0] == 2048 - 612 + 1000


def test_no_packet_stops_it(arm):
    rng, port = np.random.default_rng(0), os.open(arm.adapter.link, os.O_RDWR | os.O_NOCTTY)
    for _ in range(1500):
        data = bytes([rng.integers(90), *rng.choice([0, 1, 2, 3, 128, 255], rng.integers(12))])
        # Not to the last servo, which must still answer, nor to all, which includes it.
        code = rng.choice([1, 2, 3, 3, 3, 4, 5, 6, 0x82, 0x83])
        os.write(port, packets.encode(254 if code > 0x80 else rng.integers(1, 6), code, data) + data[:3])
        arm.advance(0.002)
    os.close(port)
    assert np.isfinite(arm.state()["position"]).all()
    with vendor_sdk(arm.adapter.link) as (port, handler):
        wait_for(lambda: handler.read2ByteTxRx(port, 6, 3)[:2] == (777, scservo_sdk.COMM_SUCCESS), "a reply")


def test_a_killed_hosts_exclusive_mode_ends_with_it(arm):
    def exclusive():
        return any(fcntl.ioctl(watcher, adapter._TIOCGEXCL, bytes(4)))

    watcher = os.open(arm.adapter.link, os.O_RDWR | os.O_NOCTTY)
    port = SerialPort(str(arm.adapter.link))
    arm.adapter.forget_dead_host()
    assert exclusive()
    port.ser.close()
    wait_for(lambda: not exclusive(), "the port to be free")
    os.close(watcher)


def test_a_goal_switches_torque_on_and_is_reached_along_a_ramp(arm, sdk):
    sdk.write(1, ACCELERATION, 20, 1)
    sdk.write(1, GOAL, 2548)
    assert sdk.read(1, TORQUE, 1) == 1
    arm.advance(0.5)
    assert sdk.read(1, POSITION) - 2048 == pytest.approx(2000 * 0.5**2 / 2, abs=40)
    assert sdk.read(1, LOAD) & 0x400
    arm.advance(1.0)
    assert sdk.read(1, POSITION) == pytest.approx(2548, abs=4)


def test_group_reads_writes_and_deferred_writes(arm, sdk):
    goals = CALIBRATION.to_ticks(HOME).round().astype(int).tolist()
    writer = scservo_sdk.GroupSyncWrite(sdk.port, sdk.handler, GOAL, 2)
    reader = scservo_sdk.GroupSyncRead(sdk.port, sdk.handler, POSITION, 2)
    for servo, goal in enumerate(goals, start=1):
        writer.addParam(servo, list(goal.to_bytes(2, "little")))
        reader.addParam(servo)
    writer.txPacket()
    sdk.handler.regWriteTxRx(sdk.port, 1, GOAL, 2, (1800).to_bytes(2, "little"))
    arm.advance(2.0)
    assert reader.txRxPacket() == scservo_sdk.COMM_SUCCESS
    assert [reader.getData(servo, POSITION, 2) for servo in range(1, 7)] == pytest.approx(goals, abs=20)
    sdk.handler.action(sdk.port, 254)
    arm.advance(1.0)
    assert sdk.read(1, POSITION) == pytest.approx(1800, abs=4)


def test_gravity_sags_a_soft_joint_and_drops_a_limp_one(arm, sdk):
    arm.hold(np.zeros(6))
    for servo in range(1, 7):
        sdk.write(servo, TORQUE, 1, 1)
    arm.hold(None)
    sags = []
    for gain in (32, 8):
        sdk.write(3, 21, gain, 1)
        arm.advance(1.5)
        sags.append(sdk.read(3, POSITION) - 2048)
    assert 1 < sags[0] < sags[1] / 2
    sdk.write(3, TORQUE, 0, 1)
    arm.advance(1.5)
    assert sdk.read(3, POSITION) - 2048 > 300


def test_goals_stop_at_the_limits_and_without_them_at_the_stops(arm, sdk):
    sdk.write(6, 11, 2500)
    sdk.write(6, GOAL, 4000)
    arm.advance(1.5)
    assert sdk.read(6, POSITION) == pytest.approx(2500, abs=4)
    sdk.write(6, 11, 4095)
    sdk.write(6, GOAL, 3600)
    arm.advance(1.5)
    assert sdk.read(6, POSITION) == pytest.approx(3250, abs=10)
    assert sdk.read(6, STATUS, 1) == 0
    arm.advance(2.0)
    assert (sdk.read(6, STATUS, 1), sdk.read(6, LOAD) & 0x3FF) == (0x20, 200)
    sdk.write(6, GOAL, 3000)
    arm.advance(1.0)
    assert sdk.read(6, STATUS, 1) == 0


def test_torque_alone_resumes_an_old_goal(arm, sdk):
    sdk.write(5, GOAL, 2500)
    sdk.write(5, TORQUE, 0, 1)
    arm.advance(1.0)
    assert sdk.read(5, POSITION) < 2100
    sdk.write(5, TORQUE, 1, 1)
    arm.advance(1.0)
    assert sdk.read(5, POSITION) == pytest.approx(2500, abs=4)


def test_only_unlocked_writes_outlast_the_power(arm, sdk):
    sdk.write(6, 21, 20, 1)
    sdk.write(6, LOCK, 0, 1)
    sdk.write(6, 16, 500)
    assert (sdk.read(6, 21, 1), sdk.read(6, 48)) == (20, 1000)
    power_cycle(arm)
    assert (sdk.read(6, 21, 1), sdk.read(6, 48), sdk.read(6, LOCK, 1)) == (32, 500, 1)


def test_128_in_torque_enable_rezeroes(arm, sdk):
    sdk.write(3, TORQUE, 128, 1)
    assert sdk.read(3, POSITION) == 2048


def test_heat_cuts_the_drive_until_it_is_five_degrees_cooler(arm, sdk):
    arm.inject("heat:71,servo=1")
    sdk.write(1, GOAL, 2300)
    for celsius, alarm in ((67, 0x04), (64, 0)):
        assert sdk.read(1, POSITION) == 2048
        arm.inject(f"heat:{celsius},servo=1")
        arm.advance(1.0)
        assert sdk.read(1, STATUS, 1) == alarm
    assert sdk.read(1, POSITION) == pytest.approx(2300, abs=4)


def test_a_straining_motor_warms(arm, sdk):
    arm.inject("jam:1")
    sdk.write(1, GOAL, 2090)
    arm.advance(30.0)
    assert sdk.read(1, 63, 1) > sdk.read(2, 63, 1) + 2
