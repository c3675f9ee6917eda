"""What can be wrong with an arm, each with its remedy. The driver and ``doctor`` judge by the same rules."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from simreal_ros.arm.backend import AlarmKind
from simreal_ros.arm.calibration import Calibration
from simreal_ros.arm.joints import JOINTS, TICK_RAD, TICKS_PER_TURN
from simreal_ros.errors import InputError
from simreal_ros.servo.bus import Bus
from simreal_ros.servo.inventory import ROLL_CALL_SECONDS, RollCall, Servo, read_present, roll_call
from simreal_ros.servo.registers import (
    MODEL_STS3215,
    MULTI_TURN_BIT,
    ZERO_IS_TOP_SPEED_BIT,
    Register,
    alarm_kinds,
)

Severity = Literal["error", "warning", "note"]
Servos = Mapping[str, Servo]
"""By joint name."""

FAR_OUTSIDE_TICKS = round(0.35 / TICK_RAD)
"""A joint further than this outside its range suggests a wrong calibration."""
OVER_VOLTS, UNDER_VOLTS = 1.0, 0.5
"""How far outside the stored limits a supply only draws a warning. A wrong one is much further off."""

_ALARM_REMEDIES = {
    AlarmKind.ENCODER: "Its magnet or sensor is faulty. If a power cycle does not help, replace the servo.",
    AlarmKind.TEMPERATURE: "Let the arm cool with its torque off.",
    AlarmKind.CURRENT: "Free the joint, and check that it turns by hand.",
    AlarmKind.OVERLOAD: "Free the joint. If the alarm stays, hold the arm and switch its power off and on.",
}


@dataclass(frozen=True)
class Finding:
    severity: Severity
    """The driver refuses an arm with an error, and runs one with a warning. A note needs no action."""
    check: str
    problem: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.problem} {self.remedy}"


def refuse(findings: Iterable[Finding]) -> None:
    """Raise InputError if any of them is an error."""
    if errors := [str(finding) for finding in findings if finding.severity == "error"]:
        raise InputError(" ".join(errors))


def read_all(bus: Bus, ids: Sequence[int], seconds: float = ROLL_CALL_SECONDS) -> dict[str, Servo]:
    """Every servo's memory, by joint name. Raises InputError unless all answer."""
    roll = roll_call(bus, ids, seconds)
    refuse(check_roll_call(roll, ids, bus.port.port_name))
    return read_present(bus, ids, roll)


def listed(items: Iterable[object]) -> str:
    *others, last = map(str, items)
    return f"{', '.join(others)} and {last}" if others else last


def check_roll_call(roll: RollCall, ids: Sequence[int], port: str) -> Iterator[Finding]:
    if roll.garbled:
        also = f", and {listed(roll.silent)} gave none" if roll.silent else ""
        yield Finding(
            "error",
            "ids",
            f"ID {listed(roll.garbled)} gave only garbled replies on {port}{also}.",
            "Two servos probably share an ID (a duplicate; new ones all have 1). Give each its own, one at "
            "a time, with `lerobot-setup-motors`. Otherwise check the cables.",
        )
    elif not roll.present:
        yield Finding(
            "error",
            "ids",
            f"No servo answers on {port}.",
            "Check the power supply (USB does not power the servos), the cable from the board to "
            "shoulder_pan, and that the board's jumpers select USB (B on a Waveshare board).",
        )
    elif roll.silent:
        yield _some_silent(roll, ids, port)


def _some_silent(roll: RollCall, ids: Sequence[int], port: str) -> Finding:
    joints = [index for index, servo_id in enumerate(ids) if servo_id in roll.silent]
    who = f"Servos {listed(roll.silent)} do" if len(joints) > 1 else f"Servo {roll.silent[0]} does"
    problem = (
        f"{who} not answer on {port}, but {listed(roll.present)} {'do' if roll.present[1:] else 'does'}."
    )
    if joints == list(range(joints[0], len(ids))):
        remedy = f"Check the cable from {JOINTS[joints[0] - 1]} to {JOINTS[joints[0]]}."
    else:
        remedy = f"Check the plugs of {listed(JOINTS[joint] for joint in joints)}."
    return Finding("error", "ids", problem, f"{remedy} Otherwise an ID or a baud rate is wrong.")


def check_servos(servos: Servos) -> Iterator[Finding]:
    """The checks that need no calibration."""
    if others := {n: s[Register.MODEL] for n, s in servos.items() if s[Register.MODEL] != MODEL_STS3215}:
        yield Finding(
            "error",
            "model",
            f"{listed(f'{name} is model {model}' for name, model in others.items())}, not an STS3215 (777).",
            "Other models have other registers. Check that this port is an SO-101.",
        )
        return
    for check in (_firmware, _voltage, _settings, _alarms):
        yield from check(servos)


def _firmware(servos: Servos) -> Iterator[Finding]:
    versions = {servo.firmware for servo in servos.values()}
    found = listed(
        f"{v} ({', '.join(n for n in servos if servos[n].firmware == v)})" for v in sorted(versions)
    )
    remedy = "Update all six to one version, 3.10 or later, with Feetech's FD software."
    if len(versions) > 1:
        yield Finding(
            "warning", "firmware", f"The firmware is mixed, which LeRobot refuses: {found}.", remedy
        )
    elif versions == {"3.9"}:
        problem = "The firmware is 3.9, which one report links to corrupt replies."
        yield Finding("note", "firmware", problem, f"If many cycles fail: {remedy}")


def _voltage(servos: Servos) -> Iterator[Finding]:
    def limits(servo: Servo) -> tuple[float, float]:
        return servo[Register.MIN_VOLTAGE] / 10, servo[Register.MAX_VOLTAGE] / 10

    def excess(name: str) -> float:
        low, high = limits(servos[name])
        return max(low - servos[name].volts, servos[name].volts - high)

    if outside := [name for name in servos if excess(name) > 0]:
        worst = max(outside, key=excess)
        volts, (low, high) = servos[worst].volts, limits(servos[worst])
        yield Finding(
            "error" if round(excess(worst), 1) > (UNDER_VOLTS if volts < low else OVER_VOLTS) else "warning",
            "voltage",
            f"The supply voltage is {volts:.1f} V, outside the limits of {low:.1f} to {high:.1f} V in "
            f"{listed(outside)}.",
            "Check that the power supply is plugged in, and is the arm's own."
            if volts < low
            else "Use the supply made for these servos: 7.4 V ones, as in most leaders, take the 5 V supply.",
        )


def _settings(servos: Servos) -> Iterator[Finding]:
    if wrong := [name for name, servo in servos.items() if servo[Register.MODE]]:
        yield _fixable("mode", f"Position mode is off in {listed(wrong)}.", [servos[n] for n in wrong])
    if multi := [name for name, servo in servos.items() if servo[Register.PHASE] & MULTI_TURN_BIT]:
        beyond = [servos[n] for n in multi if not 0 <= servos[n][Register.POSITION] < TICKS_PER_TURN]
        problem = f"The multi-turn bit is set in {listed(multi)}, so positions can leave 0 to 4095."
        yield _fixable("multi-turn", problem, beyond)
    if slow := [name for name, servo in servos.items() if not servo[Register.PHASE] & ZERO_IS_TOP_SPEED_BIT]:
        yield Finding(
            "note",
            "phase",
            f"Bit 3 of the Phase register is clear in {listed(slow)}, unlike in a new servo.",
            "If those joints do not move, set the register to 12 with Feetech's FD software.",
        )


def _fixable(check: str, problem: str, affected: Sequence[Servo]) -> Finding:
    """A setting that the driver puts right, unless that could move a joint that is holding."""
    if any(servo.holding for servo in affected):
        remedy = (
            "It cannot be mended under torque: hold the arm, switch its power off and on, and start again."
        )
        return Finding("error", check, problem, remedy)
    return Finding("warning", check, problem, "The driver and `simreal calibrate` mend this as they start.")


def _alarms(servos: Servos) -> Iterator[Finding]:
    for name, servo in servos.items():
        for alarm in alarm_kinds(servo[Register.STATUS] & ~AlarmKind.VOLTAGE.bit):
            heat = f", at {servo[Register.TEMPERATURE]} °C" if alarm is AlarmKind.TEMPERATURE else ""
            remedy = _ALARM_REMEDIES.get(alarm, "Hold the arm and switch its power off and on.")
            yield Finding("warning", "alarm", f"{name} has raised its {alarm.value} alarm{heat}.", remedy)


def offsets_match(servos: Servos, calibration: Calibration) -> bool:
    return not _offset_differences(servos, calibration)


def _offset_differences(servos: Servos, calibration: Calibration) -> list[str]:
    return [
        f"{name} {servos[name][Register.HOMING_OFFSET]} against {joint.homing_offset}"
        for name, joint in zip(JOINTS, calibration.joints, strict=True)
        if name in servos and servos[name][Register.HOMING_OFFSET] != joint.homing_offset
    ]


def check_calibration(servos: Servos, calibration: Calibration, port: str) -> Iterator[Finding]:
    restore = f"`simreal calibrate --port {port} --restore FILE` writes a file into the servos."
    if differences := _offset_differences(servos, calibration):
        yield Finding(
            "error",
            "calibration",
            f"The homing offsets in the servos on {port} do not match the calibration file: "
            f"{', '.join(differences)}.",
            "The leader and follower ports may be swapped, or the file is another arm's or an older one. "
            f"Otherwise run `simreal calibrate`. {restore}",
        )
        return
    ranges = {n: (j.range_min, j.range_max) for n, j in zip(JOINTS, calibration.joints, strict=True)}
    if changed := [name for name, servo in servos.items() if stored_range(servo) != ranges[name]]:
        problem = f"The servos' position limits differ from the calibration file's in {listed(changed)}."
        yield Finding("warning", "limits", problem, f"A servo stops at its own limits. {restore}")
    for name, servo in servos.items():
        if finding := check_pose(name, servo[Register.POSITION] % TICKS_PER_TURN, *ranges[name]):
            yield finding


def stored_range(servo: Servo) -> tuple[int, int]:
    """The position limits that the servo clamps goals to. Equal limits mean none."""
    low, high = servo[Register.MIN_POSITION], servo[Register.MAX_POSITION]
    return (low, high) if low < high else (0, TICKS_PER_TURN - 1)


def check_pose(name: str, tick: int, low: int, high: int) -> Finding | None:
    if (outside := max(low - tick, tick - high)) <= FAR_OUTSIDE_TICKS:
        return None
    return Finding(
        "warning",
        "pose",
        f"{name} is {outside * 360 / TICKS_PER_TURN:.0f}° outside its calibrated range (tick {tick}, range "
        f"{low} to {high}), so it would swing when torque comes on.",
        "Move it into its range by hand. If it cannot get there, run `simreal calibrate`.",
    )
