"""Read-only checks of a bus and its servos."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from tqdm import tqdm

from simreal_ros.arm.joints import JOINTS
from simreal_ros.arm.profile import load_profile
from simreal_ros.arm.protection import WARM_C
from simreal_ros.errors import BusError, InputError
from simreal_ros.servo import checks, feedback
from simreal_ros.servo.bus import LONGEST_TIMEOUT, TIMEOUT, Bus, NoReplyError
from simreal_ros.servo.checks import Finding, listed
from simreal_ros.servo.identity import KnownArm, identify, ids_of
from simreal_ros.servo.inventory import Servo, read_present, roll_call
from simreal_ros.servo.port import PortError
from simreal_ros.servo.registers import BAUD_RATES, Register

READS, MAX_SECONDS = 1000, 5.0
BAD_SHARE, LATE_SHARE = 0.003, 0.008
"""The fractions of lost or garbled reads, and of late reads, above which a warning is given."""
SLOW_MS = 8.0
"""A median read that leaves a 100 Hz cycle no time for its write."""

_READ_TIMEOUT = 0.15
"""Far over the driver's timeout, to tell a late reply from a lost one."""
_ALL_IDS = range(254)


@dataclass
class Traffic:
    """Error counts and latency of the driver's sync read."""

    reads: int = 0
    lost: int = 0
    garbled: int = 0
    late: int = 0
    echoed: bool = False
    median_ms: float | None = None
    p99_ms: float | None = None


@dataclass
class Examination:
    port: str
    servos: dict[str, Servo] = field(default_factory=dict)
    arm: KnownArm | None = None
    """The calibration that was named, or else the one that the servos hold."""
    strays: dict[int, list[int]] = field(default_factory=dict)
    """IDs that answer where none was expected, by baud rate."""
    traffic: Traffic | None = None
    findings: list[Finding] = field(default_factory=list)


def examine(port: str, arm: KnownArm | None) -> Examination:
    exam, ids = Examination(port, arm=arm), ids_of(arm)
    try:
        with Bus(port, passive=True) as bus:
            roll = roll_call(bus, ids)
            exam.findings += checks.check_roll_call(roll, ids, port)
            if roll.silent and not roll.garbled:
                exam.strays = _search(bus, roll.silent, ids)
                exam.findings += _check_strays(exam.strays)
            if roll.present:
                exam.traffic = _measure(bus, tuple(roll.present))
                exam.findings += _check_traffic(exam.traffic)
                exam.servos = read_present(bus, ids, roll)
    except PortError as error:
        return Examination(port, findings=[Finding("error", "port", error.problem, error.remedy)])
    except BusError as error:
        exam.findings.append(Finding("error", "bus", str(error), "Check the cables and the power supply."))
    if exam.servos:
        exam.arm = arm or identify(exam.servos)
        exam.findings += [*checks.check_servos(exam.servos), *_check_heat(exam), *_check_calibration(exam)]
    return exam


def _search(bus: Bus, silent: Sequence[int], expected: Sequence[int]) -> dict[int, list[int]]:
    """Look for the silent servos at every baud rate and, at a rate where any byte comes, under every ID."""
    strays: dict[int, list[int]] = {}
    for rate in BAUD_RATES:
        if not bus.port.setBaudRate(rate):
            continue
        usual = rate == BAUD_RATES[0]
        found = [] if usual else _answering(bus, silent, TIMEOUT)
        if not found and (seconds := bus.broadcast_ping()) is not None:
            others = [id_ for id_ in _ALL_IDS if not usual or id_ not in expected]
            for timeout in (min(2 * seconds + 0.004, TIMEOUT), LONGEST_TIMEOUT):
                late = bus.counters.late_replies
                progress = tqdm(others, f"Scanning IDs at {rate} baud", leave=False, disable=None)
                # On a busy host a reply can miss the short wait, and then comes during the next ID's.
                if (found := _answering(bus, progress, timeout)) or bus.counters.late_replies == late:
                    break
        if found:
            strays[rate] = found
    bus.port.setBaudRate(BAUD_RATES[0])
    return strays


def _answering(bus: Bus, ids: Sequence[int], timeout: float) -> list[int]:
    found = []
    for servo_id in ids:
        with contextlib.suppress(NoReplyError):
            bus.read_once(servo_id, Register.ID.address, 1, timeout)
            found.append(servo_id)
    return found


def _check_strays(strays: dict[int, list[int]]) -> Iterator[Finding]:
    for rate, ids in strays.items():
        if rate == BAUD_RATES[0]:
            check, problem = "ids", f"A servo answers to ID {listed(ids)}, which is no joint's."
        else:
            check, problem = "baud", f"Servo {listed(ids)} answers at {rate} baud, not {BAUD_RATES[0]}."
        yield Finding("error", check, problem, "`lerobot-setup-motors` sets each servo's ID and baud rate.")


def _measure(bus: Bus, ids: tuple[int, ...]) -> Traffic:
    traffic, seconds, end = Traffic(), [], time.monotonic() + MAX_SECONDS
    while traffic.reads < READS and (start := time.monotonic()) < end:
        traffic.reads += 1
        try:
            bus.sync_read(ids, feedback.START, feedback.END - feedback.START, _READ_TIMEOUT)
            seconds.append(time.monotonic() - start)
        except NoReplyError as error:
            traffic.garbled += error.garbled
            traffic.lost += not error.garbled
    traffic.late, traffic.echoed = sum(each > TIMEOUT for each in seconds), bus.counters.echoes > 0
    if seconds:
        traffic.median_ms, traffic.p99_ms = np.round(1000 * np.percentile(seconds, [50, 99]), 2).tolist()
    return traffic


def _check_traffic(traffic: Traffic) -> Iterator[Finding]:
    if traffic.lost + traffic.garbled > max(BAD_SHARE * traffic.reads, 2):
        yield Finding(
            "warning",
            "errors",
            f"Of {traffic.reads} reads, {traffic.lost} were lost and {traffic.garbled} garbled.",
            "Reseat the three-pin cables, try a short USB cable without a hub, and check the power supply "
            "and the firmware. The driver drops such cycles.",
        )
    if (traffic.median_ms or 0.0) > SLOW_MS or traffic.late > max(LATE_SHARE * traffic.reads, 2):
        yield Finding(
            "warning",
            "latency",
            f"A read takes {traffic.median_ms} ms, and {traffic.late} of {traffic.reads} were late, at over "
            f"{TIMEOUT * 1000:.0f} ms.",
            "Give the adapter a USB port of its own, apart from the cameras, and lighten the host's load. "
            "For an FTDI adapter, write 1 to /sys/bus/usb-serial/devices/ttyUSB0/latency_timer.",
        )
    if traffic.echoed:
        yield Finding(
            "warning",
            "echo",
            "The adapter echoes each request. Our driver copes, but the vendor's SDK reads echoes as data.",
            "Use a half-duplex servo adapter, not a serial one with TX joined to RX.",
        )


def _check_heat(exam: Examination) -> Iterator[Finding]:
    heats = {name: servo[Register.TEMPERATURE] for name, servo in exam.servos.items()}
    if warm := [f"{name} is at {degrees} °C" for name, degrees in heats.items() if degrees >= WARM_C]:
        yield Finding("warning", "temperature", f"{listed(warm)}.", "Rest the arm, and let it cool.")


def _check_calibration(exam: Examination) -> Iterator[Finding]:
    calibrate = f"simreal calibrate --port {exam.port}"
    if exam.arm is None and len(exam.servos) < len(JOINTS):
        return
    if exam.arm is None:
        problem = "No calibration file was given, and none in LeRobot's folders matches these servos."
        yield Finding("note", "calibration", problem, f"Pass --calibration, or run `{calibrate}`.")
        return
    yield from checks.check_calibration(exam.servos, exam.arm.calibration, exam.port)
    if not checks.offsets_match(exam.servos, exam.arm.calibration):
        if other := identify(exam.servos):
            problem = f"These servos hold the calibration of the {other.role} in {other.path}."
            yield Finding("note", "calibration", problem, "Use that file with this port.")
        return
    try:
        rest = load_profile(exam.arm.path).rest
    except InputError as error:
        yield Finding("error", "profile", str(error), "Or delete it, and record the poses again.")
        return
    if exam.arm.role == "follower" and rest is None:
        problem = "No rest pose is recorded, so this arm cannot park itself."
        yield Finding("note", "profile", problem, f"Run `{calibrate} --poses-only {exam.arm.path}`.")
