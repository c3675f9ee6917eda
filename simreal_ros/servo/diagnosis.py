"""The report of ``simreal doctor``: the ports, each arm's examination, and the optional exercise."""

import dataclasses
import os
import platform
from typing import Any

from simreal_ros import __version__
from simreal_ros.errors import InputError
from simreal_ros.servo import port as ports
from simreal_ros.servo.checks import Finding
from simreal_ros.servo.examination import examine
from simreal_ros.servo.identity import KnownArm
from simreal_ros.servo.inventory import Servo
from simreal_ros.servo.prompts import Prompter
from simreal_ros.servo.registers import Register, alarm_kinds

_SERVO_BOARD = (0x1A86, 0x55D3)
"""The USB IDs of the CH343 on the kits' Waveshare board."""
_NO_BOARD = Finding("error", "port", "No port is a known servo board.", "Name the arm's with --port.")
_NO_PORT = Finding(
    "error",
    "port",
    "No USB serial port is plugged in.",
    "Use a USB cable that carries data. Pass the device through to a container, a virtual machine or "
    "WSL. Without an arm, `simreal emulate --link /tmp/arm` makes a port for --port.",
)


def diagnose(
    port: str | None, arm: KnownArm | None, prompter: Prompter, *, exercise: bool, confirmed: bool
) -> dict[str, Any]:
    """Examine ``port``, or every known servo board. With ``confirmed``, the exercise does not ask first."""
    adapters = ports.find_ports()
    # Opening a port resets some devices, such as 3D printers, so others are only listed.
    likely = [name for name, info in adapters.items() if (info.vid, info.pid) == _SERVO_BOARD]
    chosen = [port] if port else likely
    if len(chosen) > 1 and (arm or exercise):
        raise InputError(f"There are several arms, on {' and '.join(chosen)}. Choose one with --port.")
    arms = [_report(name, arm, prompter, exercise, confirmed) for name in chosen]
    findings = [each for report in arms for each in report["findings"]]
    general = [] if chosen else [dataclasses.asdict(_NO_BOARD if adapters else _NO_PORT)]
    healthy = all(finding["severity"] == "note" for finding in findings + general)
    return {
        "healthy": healthy,
        "simreal_ros": __version__,
        "python": platform.python_version(),
        "system": platform.platform(),
        "ports": [_describe_port(name, info.description) for name, info in adapters.items()],
        "arms": arms,
        "findings": general,
    }


def _describe_port(name: str, description: str) -> dict[str, Any]:
    allowed = os.access(name, os.R_OK | os.W_OK)
    return {
        "port": name,
        "description": description,
        "stable_name": ports.stable_name(name),
        "permitted": allowed,
        "remedy": None if allowed else ports.permission_remedy(name),
    }


def _report(
    port: str, arm: KnownArm | None, prompter: Prompter, exercise: bool, confirmed: bool
) -> dict[str, Any]:
    exam, moves = examine(port, arm), []
    if exercise:
        from simreal_ros.servo.exercise import exercise_arm  # which loads numba

        moves = exercise_arm(exam, prompter, confirmed=confirmed)
    return {
        "port": exam.port,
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
        "alarms": [kind.value for kind in alarm_kinds(servo[Register.STATUS])],
        "registers": {register.name.lower(): servo[register] for register in Register if register in servo},
    }
