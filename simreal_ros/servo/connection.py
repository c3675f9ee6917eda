"""Six checked servos on one port: reading them, noticing that they are gone, and finding them again."""

import collections
import logging
import os
import threading
import time

import numpy as np

from simreal_ros.arm.backend import ArmState
from simreal_ros.arm.calibration import Calibration
from simreal_ros.arm.profile import ArmProfile
from simreal_ros.errors import ArmLostError, BusError, InputError
from simreal_ros.servo import checks, feedback
from simreal_ros.servo.bus import Bus, BusCounters, NoReplyError
from simreal_ros.servo.inventory import ROLL_CALL_SECONDS, RollCall, Servo
from simreal_ros.servo.port import stable_name
from simreal_ros.servo.registers import Register

logger = logging.getLogger(__name__)

SILENT_SECONDS = 0.33
"""The arm is lost after this long without a reply: under half a second with the last timeout."""
UNUSABLE_SECONDS = 2.0
"""The longer limit that applies while late replies show that the host or the link is only slow."""
RETRY_SECONDS, REFUSED_SECONDS = 0.2, 1.0
"""Pauses before reconnecting: to a lost arm, and to one that failed its checks."""


class Connection:
    """The part that a follower and a leader share. The constructor raises InputError for an unfit arm."""

    passive = False

    def __init__(
        self, port: str | os.PathLike[str], calibration: Calibration, profile: ArmProfile | None = None
    ):
        self.port = os.fspath(port)
        self.calibration = calibration
        self.servos: dict[str, Servo] = {}
        self._ids = tuple(joint.id for joint in calibration.joints)
        self._feedback = feedback.Feedback(calibration, (profile or ArmProfile()).trim_rad)
        self._lock = threading.RLock()
        self._counters = BusCounters()
        self._counts: collections.Counter[str] = collections.Counter()
        self._read_seconds: collections.deque[float] = collections.deque(maxlen=500)
        self._lost: str | None = None
        self._closed = False
        self._failures = self._late_replies = 0
        self._failing_since = self._silent_since = self._retry_at = 0.0
        self._names = [stable_name(self.port) or self.port, self.port]
        self._bus = Bus(self.port, passive=self.passive, counters=self._counters)
        try:
            self._start(ROLL_CALL_SECONDS)
        except BaseException:
            self._bus.close()
            raise

    def read(self) -> ArmState:
        """A fresh sample, or BusError. While the arm is lost, each call looks for it again."""
        with self._lock:
            if self._lost:
                self._reconnect(self._lost)
            start = time.monotonic()
            self._counts["cycles"] += 1
            try:
                state = self._sample(start)
            except BusError as error:
                self._counts["dropped_cycles"] += 1
                raise self._judge(error, start) from None
            self._failures = 0
            self._read_seconds.append(time.monotonic() - start)
            return state

    def diagnostics(self) -> dict[str, float | int | str]:
        milliseconds = np.array(list(self._read_seconds) or [0.0]) * 1000
        return {
            "port": self.port,
            "connection": "lost" if self._lost else "connected",
            "firmware": ", ".join(sorted({servo.firmware for servo in self.servos.values()})),
            **{name: self._counts[name] for name in ("cycles", "dropped_cycles", "reconnections")},
            **{name: getattr(self._counters, name) for name in BusCounters.__slots__},
            "position_jumps": self._feedback.jumps,
            "read_ms_median": round(float(np.median(milliseconds)), 3),
            "read_ms_max": round(float(milliseconds.max()), 3),
        }

    def close(self) -> None:
        """Leaves torque as it is."""
        with self._lock:
            self._closed, self._lost = True, f"The port {self.port} was closed."
            self._bus.close()

    def _configure(self) -> None:
        """Make the checked servos ready, without moving them."""

    def _sample(self, now: float) -> ArmState:
        replies = self._bus.sync_read(self._ids, feedback.START, feedback.END - feedback.START)
        return self._feedback.decode(replies, feedback.START, now)

    def _start(self, timeout: float) -> None:
        """Check the servos, then configure them. Checks come first, since this may be the wrong arm."""
        servos = checks.read_all(self._bus, self._ids, timeout)
        findings = [
            *checks.check_servos(servos),
            *checks.check_calibration(servos, self.calibration, self.port),
        ]
        checks.refuse(findings)
        self.servos = servos
        self._configure()
        remaining = {finding.check for finding in checks.check_servos(self.servos)}
        for finding in findings:
            if finding.check in ("mode", "multi-turn") and finding.check not in remaining:
                logger.info("%s That is now mended.", finding.problem)
            elif finding.severity == "warning":
                logger.warning("%s", finding)
        self._feedback.restart([servo[Register.TEMPERATURE] for servo in servos.values()])
        self._failures = 0

    def _judge(self, error: BusError, start: float) -> BusError:
        """The error for a failed cycle: ArmLostError once failures have gone on for too long."""
        if isinstance(error, ArmLostError):
            self._lose(str(error))
            return error
        if not self._failures:
            self._failing_since = self._silent_since = start
        elif self._counters.late_replies > self._late_replies:
            self._silent_since = start
        self._late_replies = self._counters.late_replies
        self._failures += 1
        now = time.monotonic()
        silent = now - self._silent_since > SILENT_SECONDS and self._failures >= 4
        if silent or (now - self._failing_since > UNUSABLE_SECONDS and self._failures >= 20):
            return self._lose(self._explain(error))
        return error

    def _explain(self, error: BusError) -> str:
        if not isinstance(error, NoReplyError) or error.garbled or not error.missing:
            return (
                f"The arm on {self.port} gives no usable replies. {error} Check its cables and power supply."
            )
        roll = RollCall([id_ for id_ in self._ids if id_ not in error.missing], [], list(error.missing))
        return str(next(checks.check_roll_call(roll, self._ids, self.port)))

    def _lose(self, reason: str, pause: float = RETRY_SECONDS) -> ArmLostError:
        self._lost = reason
        self._retry_at = time.monotonic() + pause
        return ArmLostError(reason)

    def _reconnect(self, reason: str) -> None:
        if self._closed or time.monotonic() < self._retry_at:
            raise ArmLostError(reason)
        try:
            if not self._bus.port.is_open:
                self._bus = Bus(self._present_name(reason), passive=self.passive, counters=self._counters)
            # One quick question first, so that a silent bus does not hold up the caller.
            self._bus.sync_read(self._ids, Register.POSITION.address, Register.POSITION.size)
            self._start(timeout=0.2)
        except BusError as error:
            raise self._lose(
                self._explain(error) if isinstance(error, NoReplyError) else str(error)
            ) from None
        except InputError as error:
            # Another arm may have taken this name, and its own driver will want the port.
            self._bus.close()
            raise self._lose(f"The arm cannot be taken back. {error}", REFUSED_SECONDS) from None
        self._lost = None
        self._counts["reconnections"] += 1

    def _present_name(self, reason: str) -> str:
        """The port name to reopen. A replugged adapter may come back under another number."""
        if not (names := [name for name in self._names if os.path.exists(name)]):
            raise ArmLostError(reason)
        # In turns, since adapters without a serial number share one stable name.
        self._names.append(self._names.pop(self._names.index(names[0])))
        return names[0]
