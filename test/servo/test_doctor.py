import contextlib
import json
import os
import shutil

import pytest
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from simreal_ros import cli
from simreal_ros.arm.calibration import lerobot_path
from simreal_ros.arm.controller import Controller
from simreal_ros.arm.joints import JOINTS
from simreal_ros.errors import InputError
from simreal_ros.servo import examination, port
from simreal_ros.servo.exercise import Exercise
from support import simreal
from support.emulator import CALIBRATION, CALIBRATION_FILE, PROFILE, run_for


def doctor(link, *arguments, expect=0, **options):
    return json.loads(
        simreal("doctor", "--port", link, "--json", *arguments, expect=expect, **options).stdout
    )


def findings(report):
    return {each["check"]: f"{each['problem']} {each['remedy']}" for each in report["arms"][0]["findings"]}


def test_a_healthy_arm_passes_with_or_without_a_file_and_nothing_is_written(arm, link):
    report = doctor(link, "--calibration", CALIBRATION_FILE)
    assert report["healthy"]
    assert report["arms"][0]["servos"]["gripper"]["registers"]["homing_offset"] == 958
    assert report["arms"][0]["traffic"]["median_ms"] > 0
    arm.inject("register:name=homing_offset,value=955,servo=gripper")
    text = simreal("doctor", "--port", link).stdout
    assert "none in LeRobot's folders matches" in text
    assert text.endswith("Healthy.\n")
    assert arm.state()["writes"] == 0


def test_a_silent_bus_points_at_power_and_cables(arm, link):
    arm.inject("power-loss")
    (problem,) = findings(doctor(link, expect=1)).values()
    assert "power supply" in problem
    assert "cable" in problem


def test_a_missing_port_is_bad_input_and_still_json(link):
    assert "no port" in findings(doctor(link, expect=2))["port"]


def test_swapped_ports_name_the_leaders_file(arm, link, tmp_path):
    leader = lerobot_path("mine", "leader")
    leader.parent.mkdir(parents=True)
    document = CALIBRATION.to_dict()
    document["gripper"]["homing_offset"] = 955
    leader.write_text(json.dumps(document))
    arm.inject("register:name=homing_offset,value=955,servo=gripper")
    text = simreal("doctor", "--port", link, "--calibration", CALIBRATION_FILE, expect=1).stdout
    assert "swapped" in text
    assert f"the leader in {leader}" in text


@pytest.mark.parametrize(
    ("faults", "expected"),
    [
        (
            ["drop:0.05", "late:0.05,delay=0.03", "echo"],
            {"errors": "lost", "latency": "late", "echo": "echoes"},
        ),
        (
            ["overload", "heat:60", "multi-turn"],
            {"alarm": "overload", "temperature": "60", "multi-turn": "roll"},
        ),
        (["duplicate"], {"ids": "duplicate"}),
        (["register:name=baud,value=2,servo=3", "duplicate:5,id=77"], {"baud": "250000", "ids": "ID 77"}),
    ],
)
def test_each_fault_is_found(arm, link, monkeypatch, faults, expected):
    monkeypatch.setattr(examination, "READS", 200)
    for fault in faults:
        arm.inject(fault)
    found = examination.examine(str(link), None).findings
    for check, word in expected.items():
        assert any(each.check == check and word in str(each) and each.severity != "note" for each in found)


def test_a_stray_servo_is_found_though_the_host_slows_down_during_the_scan(arm, link, monkeypatch):
    def slow_down(ids, *_, **__):
        arm.inject("late:1,delay=0.022")
        return ids

    monkeypatch.setattr(examination, "READS", 5)
    monkeypatch.setattr(examination, "_ALL_IDS", range(75, 90))
    monkeypatch.setattr(examination, "tqdm", slow_down)
    arm.inject("duplicate:5,id=77")
    assert any("ID 77" in str(each) for each in examination.examine(str(link), None).findings)


def test_it_finds_servo_boards_and_leaves_other_devices_alone(arm, link, monkeypatch, capsys):
    board, printer = ListPortInfo(str(link)), ListPortInfo("/dev/no-such-printer")
    board.vid, board.pid, printer.vid, printer.pid = 0x1A86, 0x55D3, 0x2C99, 0x0002
    monkeypatch.setattr(list_ports, "comports", lambda: [board, printer])
    assert cli.main(["doctor", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert {each["port"] for each in report["ports"]} == {str(link), "/dev/no-such-printer"}
    assert [each["port"] for each in report["arms"]] == [str(link)]
    monkeypatch.setattr(list_ports, "comports", list)
    assert cli.main(["doctor"]) == 1
    assert "USB cable" in capsys.readouterr().out


def test_a_port_without_permission_says_how_to_get_it(arm, link):
    as_root, device = os.geteuid() == 0, str(link.resolve())
    os.chmod(link, 0)
    if as_root:
        os.seteuid(65534)
    try:
        with pytest.raises(InputError, match=r"no permission.*sudo"):
            port.SerialPort(device)
    finally:
        if as_root:
            os.seteuid(0)


def test_exercise_asks_first_and_never_drives_a_leader(arm, link, tmp_path):
    assert "--yes" in findings(doctor(link, "--exercise", expect=1))["exercise"]
    leader = shutil.copy(CALIBRATION_FILE, tmp_path / "my_leader.json")
    assert (
        "leader"
        in findings(doctor(link, "--exercise", "--yes", "--calibration", leader, expect=1))["exercise"]
    )
    assert arm.state()["writes"] == 0


def test_exercise_moves_every_joint_and_leaves_the_arm_as_it_was(live_arm, link):
    start = live_arm.state()["position"]
    moves = doctor(link, "--exercise", input="y\n")["arms"][0]["exercise"]
    assert {move["joint"] for move in moves} == set(JOINTS)
    assert all(move["moved"] == pytest.approx(move["asked"], abs=3) for move in moves)
    assert live_arm.state()["position"] == pytest.approx(start, abs=0.05)
    assert not any(live_arm.state()["torque"])


def test_an_exercise_that_an_alarm_cuts_short_does_not_drop_the_arm(arm, link, monkeypatch, capsys):
    def cycle_until_tripped(controller):
        def cycle():
            run_for(controller, arm, 0.01)
            if arm.time > 2.5 and not arm.state()["faults"]:
                arm.inject("overload:shoulder_pan")

        return contextlib.nullcontext(cycle)

    monkeypatch.setattr("simreal_ros.servo.exercise.paced", cycle_until_tripped)
    assert cli.main(["doctor", "--port", str(link), "--exercise", "--yes"]) == 1
    assert all(arm.state()["torque"])
    assert "simreal rest" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("fault", "check"),
    [("jam:shoulder_pan", "tracking"), ("reversed:shoulder_pan", "direction"), ("voltage:5", None)],
)
def test_exercise_judges_direction_and_tracking(arm, connect, fault, check):
    arm.inject(fault)
    controller = Controller(connect(), CALIBRATION, PROFILE)
    exercise = Exercise(controller, lambda: run_for(controller, arm, 0.01))
    exercise.run()
    assert [(each.check, each.problem.split()[0]) for each in exercise.findings] == (
        [(check, "shoulder_pan")] if check else []
    )
