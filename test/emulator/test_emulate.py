"""The command, its faults' syntax, and playing a leader."""

import contextlib
import signal

import numpy as np
import pytest
import scservo_sdk

from simreal_ros.arm import units
from simreal_ros.arm.calibration import load_calibration
from simreal_ros.arm.joints import GRIPPER, HOME, JOINTS, TICK_RAD
from simreal_ros.emulator.faults import KINDS, parse_fault
from simreal_ros.emulator.playback import Playback
from simreal_ros.episodes.source import load_source
from simreal_ros.errors import InputError
from simreal_ros.servo.leader import ServoLeader
from support import ROOT, simreal, wait_for
from support.emulator import CALIBRATION, emulated_arm, fresh, patient, threaded_arm, vendor_sdk


def test_the_vendors_sdk_pings_and_moves_it_and_ctrl_c_leaves_nothing(tmp_path):
    link = tmp_path / "arm"
    with emulated_arm(link) as arm, vendor_sdk(link) as (port, sdk):
        assert sdk.ping(patient(port), 1) == (777, scservo_sdk.COMM_SUCCESS, 0)
        sdk.write2ByteTxRx(port, 1, 42, 2400)
        wait_for(lambda: abs(sdk.read2ByteTxRx(port, 1, 56)[0] - 2400) < 5, "the joint to arrive")
        assert "already runs" in simreal("emulate", "--link", link, expect=2).stderr
        simreal("emulate", "--link", link, "--inject", "unplug")
        assert not link.exists()
        simreal("emulate", "--link", link, "--clear", "unplug")
        assert link.exists()
        arm.process.send_signal(signal.SIGINT)
        assert arm.process.wait() == 0
    assert not list(tmp_path.glob("arm*"))


def test_it_replaces_neither_a_file_nor_a_link_to_a_device(tmp_path):
    (file := tmp_path / "notes").write_text("mine")
    (device := tmp_path / "so101").symlink_to("/dev/null")
    for path in (file, device):
        assert "--link" in simreal("emulate", "--link", path, expect=2).stderr
    assert (file.read_text(), str(device.readlink())) == ("mine", "/dev/null")


def test_a_fault_begins_and_ends_on_time(tmp_path):
    with threaded_arm(tmp_path / "arm", "unplug:at=1,for=0.5") as arm:
        present = []
        for _ in range(4):
            arm.advance(0.45)
            present.append(arm.adapter.link.exists())
    assert present == [True, True, False, True]


def test_the_ways_to_write_a_fault():
    for text in ("drop:0.1", "drop=0.1", "DROP:rate=0.1"):
        assert parse_fault(text).options == {"rate": 0.1}
    assert parse_fault("multi_turn:wrist_flex+5").joints == (3, 4)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("dorp", "Did you mean 'drop'"),
        ("drop:2", "from 0 to 1"),
        ("late:delay=nan", "from 0 to 10"),
        ("absent:elbow", "elbow_flex"),
        ("echo:rate=1", "Choose from: at, for"),
        ("register:name=baud", "needs a name and a value"),
        ("register:name=baud,value=300", "0 to 255"),
    ],
)
def test_a_bad_fault_is_explained(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_fault(text)


def test_every_fault_is_in_the_manual():
    manual = (ROOT / "docs" / "real-arm.md").read_text()
    assert [name for name in KINDS if f"| `{name}" not in manual] == []


def test_it_plays_a_leader_from_a_recording(tmp_path):
    rows = [[0, time, *(HOME + 0.2 * (time > 0)), *HOME] for time in np.arange(0, 600, 0.1).round(1)]
    header = ["episode", "time", *(f"{joint}.{part}" for part in ("cmd", "pos") for joint in JOINTS)]
    (source := tmp_path / "moves.csv").write_text(
        "\n".join(",".join(map(str, row)) for row in [header, *rows])
    )
    with (
        emulated_arm(tmp_path / "leader", "--play", source, "--units", "radians") as arm,
        contextlib.closing(ServoLeader(arm.link, CALIBRATION)) as leader,
    ):
        assert arm.state()["position"] == pytest.approx(HOME)
        wait_for(lambda: fresh(leader).position == pytest.approx(HOME + 0.2, abs=TICK_RAD), "the move")
        assert not any(arm.state()["torque"])


def test_a_real_leaders_motion_comes_through_the_serial_path(tmp_path, shared_data):
    source = load_source(shared_data / "two-arm-desk", arm="right", episodes="0-1", commands_only=True)
    calibration = load_calibration(shared_data / "calibration" / "desk-leader.json")
    recorded = units.from_radians(source.episodes[0].command, "degrees", source.calibration)
    playback = Playback(source.episodes, source.calibration, calibration)
    with threaded_arm(tmp_path / "leader", calibration=calibration) as arm:
        arm.player = playback
        arm.advance(0.01)
        with contextlib.closing(ServoLeader(arm.adapter.link, calibration)) as leader:
            fresh(leader)
            for frame in range(3, 450, 3):
                arm.advance(0.1)
                read = units.from_radians(fresh(leader).position, "degrees", calibration)
                assert read == pytest.approx(recorded[frame], abs=0.7)
    poses = np.array([playback(time) for time in np.arange(0, 120, 1 / 30)])
    largest = max(np.abs(np.diff(each.command, axis=0)).max() for each in source.episodes)
    assert np.abs(np.diff(poses, axis=0))[:, :GRIPPER].max() <= largest
