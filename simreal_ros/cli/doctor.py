"""Examine an arm's port, bus and servos, and give each finding a remedy.

It only reads, unless --exercise is given. It exits 0 on a healthy arm, 1 on any error or warning, and 2
where the port cannot be opened. Attach the output of --json to a bug report.

Example:
  simreal doctor
  simreal doctor --port /dev/ttyACM0 --calibration my_follower --exercise
"""

import argparse
from typing import Any

from simreal_ros.cli import BAD_INPUT
from simreal_ros.cli._flags import HELD_CALIBRATION_HELP, add_port_argument
from simreal_ros.cli._output import add_json_argument, emit, format_table
from simreal_ros.rig import terminal
from simreal_ros.servo.diagnosis import diagnose
from simreal_ros.servo.identity import named_arm

UNHEALTHY = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_port_argument(parser, required=False)
    parser.add_argument("--calibration", metavar="F", help=HELD_CALIBRATION_HELP)
    parser.add_argument(
        "--exercise", action="store_true", help="ask, then move each joint by 14° and check that it follows"
    )
    parser.add_argument("--yes", action="store_true", help="exercise without asking")
    add_json_argument(parser)


def run(args: argparse.Namespace) -> int:
    arm = named_arm(args.calibration) if args.calibration else None
    result = diagnose(args.port, arm, terminal, exercise=args.exercise, confirmed=args.yes)
    emit(args, result, _text(result))
    if any(finding["check"] == "port" for report in result["arms"] for finding in report["findings"]):
        return BAD_INPUT
    return 0 if result["healthy"] else UNHEALTHY


def _text(result: dict[str, Any]) -> str:
    lines = []
    for port in result["ports"]:
        lines.append(f"{port['port']}: {port['description']}")
        if port["stable_name"]:
            lines.append(f"  Its stable name is {port['stable_name']}")
        if not port["permitted"]:
            lines.append(f"  You have no permission to open it. {port['remedy']}")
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
