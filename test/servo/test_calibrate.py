"""``simreal calibrate``, with the emulator's hand as the person at the arm."""

import json
import signal

import numpy as np
import pytest

from simreal_ros import files
from simreal_ros.arm.calibration import Calibration, lerobot_path, load_calibration
from simreal_ros.arm.geometry import RELEASE_GEOMETRY
from simreal_ros.arm.joints import FOLDED, GRIPPER, HOME, TICK_RAD, WRIST_ROLL
from simreal_ros.arm.kinematics import solve_ik
from simreal_ros.arm.profile import load_profile
from simreal_ros.errors import SimrealError
from simreal_ros.servo.calibrating import Encoders, RangeSweep, storing
from simreal_ros.servo.inventory import DEFAULT_IDS, read_present, roll_call
from simreal_ros.servo.leader import ServoLeader
from simreal_ros.servo.registers import Register
from support import simreal, wait_for
from support.emulator import CALIBRATION, CALIBRATION_FILE, fresh

MIDDLE = np.array([0.1, -0.05, 0.08, 0.0, 0.0, 0.9])
LOWER, UPPER = (np.where(np.arange(6) == WRIST_ROLL, 0.0, limit) for limit in CALIBRATION.limits)
OTHER = Calibration(tuple(j.model_copy(update={"homing_offset": -300}) for j in CALIBRATION.joints))


def stored(arm):
    """What outlasts the power."""
    registers = (Register.HOMING_OFFSET, Register.MIN_POSITION, Register.MAX_POSITION)
    return [[register.decode(servo.eeprom) for register in registers] for servo in arm.servos]


def listed(calibration):
    return [[joint.homing_offset, joint.range_min, joint.range_max] for joint in calibration.joints]


def servos_on(bus):
    return read_present(bus, DEFAULT_IDS, roll_call(bus, DEFAULT_IDS))


def sweep_through(arm, *poses):
    """By way of the middle, and staying on each pose until it has been read a few times."""
    for pose in poses:
        for waypoint in (pose, MIDDLE):
            arm.hold(waypoint)
            seen = arm.state()["requests"]
            wait_for(lambda seen=seen: arm.state()["requests"] > seen + 4)


def begin(arm, dialogue):
    dialogue.hear("middle of its range")
    arm.hold(MIDDLE)
    dialogue.answer()
    dialogue.hear("gripper ")


def test_a_follower_from_the_factory(arm, talk, connect):
    for fault in ("register:name=homing_offset,value=0", "multi-turn", "register:name=torque_enable,value=1"):
        arm.inject(fault)
    dialogue = talk("calibrate", "--id", "mine")
    dialogue.hear("Hold the arm")
    assert all(arm.state()["torque"])
    dialogue.answer()
    begin(arm, dialogue)
    sweep_through(arm, LOWER)
    dialogue.answer()
    dialogue.hear("moved less than usual")
    sweep_through(arm, UPPER)
    dialogue.answer()
    dialogue.hear("trim")
    arm.hold([0.04, 0, 0, 0, -0.1, 0])
    dialogue.answer("t")
    dialogue.hear("close to the base")
    dialogue.answer()
    dialogue.hear("too high")
    for where, point in (("close to the base", (0.17, 0, 0.004)), ("far out", (0.28, 0, -0.01))):
        dialogue.hear(where)
        # With a trim, readings are the makers' angles, and no default zero is added to them.
        arm.hold(solve_ik(point, seed=HOME, approach=(0, 0, -1), geometry=RELEASE_GEOMETRY))
        dialogue.answer()
    dialogue.hear("rest pose")
    arm.hold(FOLDED)
    dialogue.answer()
    assert "joint" in dialogue.end()

    path = lerobot_path("mine")
    assert path.parts[-3:] == ("robots", "so_follower", "mine.json")
    assert list(json.loads(path.read_text())["gripper"]) == list(
        json.loads(CALIBRATION_FILE.read_text())["gripper"]
    )
    calibration, profile = load_calibration("mine"), load_profile(path)
    assert stored(arm) == listed(calibration)
    assert listed(calibration)[WRIST_ROLL][1:] == [0, 4095]
    assert profile.trim_rad == pytest.approx([-0.04, 0, 0, 0, 0.1, 0], abs=0.003)
    assert profile.floor == pytest.approx(-0.01, abs=0.002) and profile.floor_geometry == profile.geometry
    assert profile.rest_rad == pytest.approx(FOLDED + profile.trim_rad, abs=0.003)
    assert (arm.state()["goal_writes"], arm.state()["torque"]) == (0, [False] * 6)
    assert fresh(connect(calibration, profile)).position == pytest.approx(profile.rest_rad, abs=TICK_RAD)


def test_a_leader_goes_in_the_leaders_folder_and_keeps_the_old_file(arm, talk, connect):
    path = lerobot_path("leader", "leader")
    path.parent.mkdir(parents=True)
    path.write_text("the old one")
    dialogue = talk("calibrate", "--leader")
    begin(arm, dialogue)
    dialogue.answer()
    dialogue.hear("hardly moved")
    sweep_through(arm, LOWER, UPPER)
    dialogue.answer()
    dialogue.hear("trim")
    dialogue.answer()
    dialogue.end()
    assert path.with_suffix(".json.previous").read_text() == "the old one"
    leader = connect(load_calibration("leader", "leader"), load_profile(path), ServoLeader)
    assert fresh(leader).position == pytest.approx(MIDDLE, abs=2 * TICK_RAD)


@pytest.mark.parametrize(("how", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9), (None, 2)])
def test_cancelling_leaves_the_servos_and_the_files_as_they_were(arm, talk, how, code):
    """makermodslab#31"""
    dialogue = talk("calibrate")
    begin(arm, dialogue)
    sweep_through(arm, LOWER, UPPER)
    if how:
        dialogue.process.send_signal(how)
        dialogue.process.wait()
    dialogue.end(expect=code)
    assert stored(arm) == listed(CALIBRATION)
    assert [servo[Register.HOMING_OFFSET] for servo in arm.servos] == [row[0] for row in stored(arm)]
    assert not list(lerobot_path("follower").parent.iterdir())


@pytest.mark.parametrize("failure", [KeyboardInterrupt, SimrealError])
def test_the_servos_are_rolled_back_if_the_file_is_not_written(arm, bus, failure):
    with pytest.raises(failure), storing(bus, servos_on(bus), OTHER):
        assert stored(arm) == listed(OTHER)
        raise failure
    assert stored(arm) == listed(CALIBRATION)
    assert {servo[Register.LOCK] for servo in arm.servos} == {1}


def test_offsets_are_never_written_under_torque(arm, bus):
    arm.inject("register:name=torque_enable,value=1,servo=4")
    with pytest.raises(SimrealError, match="holding"), storing(bus, servos_on(bus), OTHER):
        pass
    assert stored(arm) == listed(CALIBRATION)


@pytest.mark.parametrize("case", ["begun at a stop", "encoder at 4095"])
def test_no_start_puts_the_seam_in_a_joints_travel(arm, bus, case):
    """lerobot#3370"""
    start = (
        LOWER if case == "begun at a stop" else CALIBRATION.to_radians([2048, 2720, 2048, 2048, 1789, 2500])
    )
    arm.hold(start)
    sweep = RangeSweep(Encoders(bus, servos_on(bus)))
    for pose in np.concatenate([np.linspace(start, LOWER, 30), np.linspace(LOWER, UPPER, 60)]):
        arm.hold(pose)
        sweep.update()
    calibration = sweep.calibration()
    with storing(bus, servos_on(bus), calibration):
        arm.hold(HOME)
    angles = calibration.to_radians(arm.state()["ticks"])
    assert np.delete(angles, WRIST_ROLL) == pytest.approx(np.delete(HOME, WRIST_ROLL), abs=2 * TICK_RAD)
    assert calibration.range_max[GRIPPER] - calibration.range_min[GRIPPER] == 1500


def test_poses_can_be_added_to_lerobots_calibration(arm, link):
    path = lerobot_path("theirs")
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps(CALIBRATION.to_dict()))
    simreal("calibrate", "--port", link, "--poses-only", "theirs", input="\ns\n\n")
    assert load_profile(path).rest_rad == pytest.approx(arm.state()["position"], abs=TICK_RAD)
    assert load_profile(path).floor is None
    assert arm.state()["writes"] == 0


def test_restoring_asks_before_it_replaces_a_calibration(arm, link, tmp_path):
    (file := tmp_path / "other.json").write_text(json.dumps(OTHER.to_dict()))
    simreal("calibrate", "--port", link, "--restore", file, input="\n", expect=2)
    assert stored(arm) == listed(CALIBRATION)
    simreal("calibrate", "--port", link, "--restore", file, input="y\n")
    assert stored(arm) == listed(OTHER)


def test_a_leader_is_not_given_the_file_of_a_follower_with_the_same_id(arm, link):
    files.write_json(lerobot_path("blue", "follower"), OTHER.to_dict())
    files.write_json(lerobot_path("blue", "leader"), CALIBRATION.to_dict())
    assert "so_leader" in simreal("calibrate", "--port", link, "--leader", "--restore", "blue").stdout
