"""LeRobot's own follower class, which shares no code with us, on the emulator."""

import contextlib
import json

import numpy as np
import pytest

from simreal_ros.arm import units
from simreal_ros.arm.calibration import load_calibration
from simreal_ros.arm.joints import HOME, TICK_RAD
from simreal_ros.servo.follower import ServoFollower
from simreal_ros.servo.registers import FIRST_RAM_ADDRESS
from support.emulator import CALIBRATION_FILE, fresh, threaded_arm
from support.lerobot_follower import lerobot_follower

pytestmark = [pytest.mark.lerobot, pytest.mark.timeout(1800)]

POSES = (HOME, np.array([1.2, 0.3, -0.8, -1.0, -2.0, 1.6]), np.array([-1.5, -1.2, 1.0, 0.5, 2.5, -0.1]))


@pytest.mark.parametrize("name", ["emulated", "desk-right-follower"])
def test_lerobot_moves_it_and_reads_the_same_angles_as_our_driver(tmp_path, request, name):
    file = CALIBRATION_FILE
    if name != "emulated":
        file = request.getfixturevalue("shared_data") / "calibration" / f"{name}.json"
    calibration, link = load_calibration(file), tmp_path / "arm"
    # As `simreal calibrate` writes it.
    (written := tmp_path / "arm.json").write_text(json.dumps(calibration.to_dict()))
    with threaded_arm(link, calibration=calibration) as arm, lerobot_follower(link, written) as lerobot:
        for pose in POSES:
            assert lerobot("connect")
            lerobot("send", units.from_radians(pose, "degrees", calibration).tolist())
            arm.advance(3.0)
            theirs = units.to_radians(lerobot("observe"), "degrees", calibration)
            lerobot("disconnect")
            assert arm.state()["position"] == pytest.approx(pose, abs=0.06)
            with contextlib.closing(ServoFollower(link, calibration)) as follower:
                assert follower.torque_on
                assert fresh(follower).position == pytest.approx(theirs, abs=TICK_RAD / 10)


def test_both_leave_the_same_settings_in_the_servos(tmp_path):
    calibration, stored = load_calibration(CALIBRATION_FILE), []
    with threaded_arm(tmp_path / "ours") as arm:
        ServoFollower(arm.adapter.link, calibration).close()
        stored.append([servo.eeprom + servo.memory[:FIRST_RAM_ADDRESS] for servo in arm.servos])
    with (
        threaded_arm(tmp_path / "theirs") as arm,
        lerobot_follower(arm.adapter.link, CALIBRATION_FILE) as lerobot,
    ):
        lerobot("connect")
        stored.append([servo.eeprom + servo.memory[:FIRST_RAM_ADDRESS] for servo in arm.servos])
    assert stored[0] == stored[1]
