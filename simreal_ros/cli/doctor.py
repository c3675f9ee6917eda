"""Examine an arm's port, bus and servos, and give each finding a remedy.

It only reads, unless --exercise is given. It exits 0 on a healthy arm, 1 on any error or warning, and 2
where the port cannot be opened. Attach the output of --json to a bug report.

Example:
  simreal doctor
  simreal doctor --port /dev/ttyACM0 --calibration my_follower --exercise
"""

import argparse
import contextlib
import dataclasses
import os
import platform
from typing import TYPE_CHECKING, Any

from simreal_ros import __version__
from simreal_ros.cli import BAD_INPUT
from simreal_ros.cli._output import add_json_argument, emit, format_table
from simreal_ros.cli._port import add_port_argument, how_to_release
from simreal_ros.errors import InputError, SimrealError
from simreal_ros.rig.terminal import ask, say
from simreal_ros.servo import port as ports
from simreal_ros.servo.checks import Finding
from simreal_ros.servo.examination import Examination, examine
from simreal_ros.servo.identity import KnownArm, named_arm
from simreal_ros.servo.inventory import Servo
from simreal_ros.servo.registers import Register, alarm_names

if TYPE_CHECKING:
    from simreal_ros.servo.exercise import Move

UNHEALTHY = 1

_SERVO_BOARD = (0x1A86, 0x55D3)
"""The USB IDs of the CH343 on the kits' Waveshare board."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_port_argument(parser, required=False)
    parser.add_argument(
        "--calibration", metavar="F", help="a file or a LeRobot id (default: the one that the servos match)"
    )
    parser.add_argument(
        "--exercise", action="store_true", help="ask, then move each joint by 14° and check that it follows"
    )
    parser.add_argument("--yes", action="store_true", help="exercise without asking")
    add_json_argument(parser)


def run(args: argparse.Namespace) -> int:
    arm = named_arm(args.calibration) if args.calibration else None
    adapters = ports.find_ports()
    # Opening a port resets some devices, such as 3D printers, so strangers are only listed.
    likely = [name for name, info in adapters.items() if (info.vid, info.pid) == _SERVO_BOARD]
    chosen = [args.port] if args.port else likely
    if len(chosen) > 1 and (arm or args.exercise):
        raise InputError(f"There are several arms, on {' and '.join(chosen)}. Choose one with --port.")
    arms = [_report(args, port, arm) for port in chosen]
    findings = [each for report in arms for each in report["findings"]]
    general = [] if chosen else [dataclasses.asdict(_nothing_to_examine(bool(adapters)))]
    healthy = all(finding["severity"] == "note" for finding in findings + general)
    result = {
        "healthy": healthy,
        "simreal_ros": __version__,
        "python": platform.python_version(),
        "system": platform.platform(),
        "ports": [_describe_port(name, info.description) for name, info in adapters.items()],
        "arms": arms,
        "findings": general,
    }
    emit(args, result, _text(result))
    unopened = any(finding["check"] == "port" for finding in findings)
    return 0 if healthy else BAD_INPUT if unopened else UNHEALTHY


def _nothing_to_examine(any_ports: bool) -> Finding:
    if any_ports:
        return Finding("error", "port", "No port is a known servo board.", "Name the arm's with --port.")
    return Finding(
        "error",
        "port",
        "No USB serial port is plugged in.",
        "Use a USB cable that carries data. Pass the device through to a container, a virtual machine or "
        "WSL. Without an arm, `simreal emulate --link /tmp/arm` makes a port for --port.",
    )


def _describe_port(name: str, description: str) -> dict[str, Any]:
    allowed = os.access(name, os.R_OK | os.W_OK)
    return {
        "port": name,
        "description": description,
        "stable_name": ports.stable_name(name),
        "permitted": allowed,
        "remedy": None if allowed else ports.permission_remedy(name),
    }


def _report(args: argparse.Namespace, port: str, arm: KnownArm | None) -> dict[str, Any]:
    try:
        exam = examine(port, arm)
    except InputError as error:
        problem, _, remedy = str(error).partition(". ")
        exam = Examination(port, findings=[Finding("error", "port", f"{problem}.", remedy)])
    moves = _exercise(exam, args.yes) if args.exercise else []
    return {
        "port": port,
        "calibration": exam.arm and exam.arm.path,
        "role": exam.arm and exam.arm.role,
        "servos": {name: _describe_servo(servo) for name, servo in exam.servos.items()},
        "other_ids": exam.strays,
        "traffic": exam.traffic and dataclasses.asdict(exam.traffic),
        "exercise": [dataclasses.asdict(move) for move in moves],
        "findings": [dataclasses.asdict(finding) for finding in exam.findings],
    }


def _describe_servo(servo: Servo) -> dict[str, Any]:
    return {
        "id": servo.id,
        "firmware": servo.firmware,
        "volts": servo.volts,
        "alarms": alarm_names(servo[Register.STATUS]),
        "registers": {register.name.lower(): servo[register] for register in Register if register in servo},
    }


def _exercise(exam: Examination, yes: bool) -> list["Move"]:
    from simreal_ros.arm.controller import Controller
    from simreal_ros.arm.profile import load_profile
    from simreal_ros.servo.exercise import Exercise
    from simreal_ros.servo.follower import ServoFollower
    from simreal_ros.servo.pacing import paced

    if reason := _reason_not_to_move(exam, yes):
        exam.findings.append(Finding("warning", "exercise", "The arm was not exercised.", reason))
        return []
    assert exam.arm is not None
    profile = load_profile(exam.arm.path)
    with contextlib.closing(ServoFollower(exam.port, exam.arm.calibration, profile)) as follower:
        was_limp, controller = not follower.torque_on, Controller(follower, exam.arm.calibration, profile)
        try:
            with paced(controller) as cycle:
                exercise = Exercise(controller, cycle)
                exercise.run()
                if exercise.stranded:
                    say(f"The arm may be raised, so it goes on holding. {how_to_release(exam.port)}")
                elif was_limp:
                    controller.disable()
        except (KeyboardInterrupt, SimrealError) as error:
            say(f"The arm may be holding. {how_to_release(exam.port)}")
            if isinstance(error, KeyboardInterrupt):
                raise
            exercise.findings.append(Finding("error", "exercise", "The exercise was cut short.", str(error)))
    exam.findings += exercise.findings
    return exercise.moves


def _reason_not_to_move(exam: Examination, yes: bool) -> str | None:
    if any(finding.severity == "error" for finding in exam.findings):
        return "Mend the errors first."
    if exam.arm is None:
        return "Pass the follower's --calibration. Without one it could be a leader, which is never driven."
    if exam.arm.role == "leader":
        return "It is a leader, which is never driven."
    if yes:
        return None
    limp = not any(servo.holding for servo in exam.servos.values())
    question = (
        "Each joint will move by 14° and back"
        + (", and then the arm goes limp again. Lay it at rest and let go of it. " if limp else ". ")
        + "Clear the space around it. Ctrl-C freezes it. Go on? [y/N]"
    )
    with contextlib.suppress(SimrealError):
        if ask(question, unanswered="") in ("y", "yes"):
            return None
    return "Answer y, or pass --yes."


def _text(result: dict[str, Any]) -> str:
    lines = []
    for port in result["ports"]:
        lines.append(f"{port['port']}: {port['description']}")
        lines += [f"  It keeps the name {port['stable_name']}"] * bool(port["stable_name"])
        lines += [f"  You have no permission to open it. {port['remedy']}"] * (not port["permitted"])
    for arm in result["arms"]:
        lines += _arm_text(arm) + _findings_text(arm["findings"]) + [""]
    return "\n".join(
        [*lines, *_findings_text(result["findings"]), "Healthy." if result["healthy"] else "Not healthy."]
    )


def _arm_text(arm: dict[str, Any]) -> list[str]:
    lines = [f"The bus on {arm['port']}"]
    if arm["servos"]:
        header = ("joint", "id", "firmware", "volts", "limits", "°C", "torque", "tick", "range", "offset")
        lines.append(format_table(header, [_servo_row(name, servo) for name, servo in arm["servos"].items()]))
    if traffic := arm["traffic"]:
        lines.append(
            "{reads} reads: {lost} lost, {garbled} garbled, {late} late; median {median_ms} ms, "
            "99th percentile {p99_ms} ms".format(**traffic)
        )
    if arm["calibration"]:
        lines.append(f"Calibration: {arm['calibration']} ({arm['role']})")
    if moves := arm["exercise"]:
        rows = [(move["joint"], f"{move['asked']:+.1f}°", f"{move['moved']:+.1f}°") for move in moves]
        lines.append(format_table(("exercise", "asked", "moved"), rows))
    return lines


def _servo_row(name: str, servo: dict[str, Any]) -> tuple[object, ...]:
    held = servo["registers"]
    return (
        name,
        servo["id"],
        servo["firmware"],
        servo["volts"],
        f"{held['min_voltage'] / 10:g}-{held['max_voltage'] / 10:g} V",
        held["temperature"],
        "on" if held["torque_enable"] == 1 else "off",
        held["position"],
        f"{held['min_position']}-{held['max_position']}",
        held["homing_offset"],
    )


def _findings_text(findings: list[dict[str, str]]) -> list[str]:
    return ["{severity}: {problem}\n  {remedy}".format(**finding) for finding in findings]
