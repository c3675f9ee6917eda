"""Measuring a calibration, and storing one so that the servos and the file never disagree.

LeRobot writes the offsets first and sweeps afterwards. Here the sweep is followed in raw encoder counts, and
nothing is written until the end, so even a crash or a pulled cable leaves the old calibration whole.
"""

import contextlib
import logging
import signal
import time
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from simreal_ros.arm.calibration import DEFAULT_CALIBRATION, Calibration, JointCalibration
from simreal_ros.arm.joints import JOINTS, TICKS_PER_TURN, WRIST_ROLL, JointVector
from simreal_ros.errors import BusError, InputError, SimrealError
from simreal_ros.servo import configuration, feedback
from simreal_ros.servo.bus import ATTEMPTS, Bus, NoReplyError
from simreal_ros.servo.checks import Servos, listed
from simreal_ros.servo.inventory import read_servo
from simreal_ros.servo.registers import Register
from simreal_ros.signals import on_signals

logger = logging.getLogger(__name__)

Ticks = NDArray[np.int64]

MIDDLE = 2047
FULL_SHARE, LEAST_SHARE = 0.75, 0.1
"""Fractions of a joint's usual travel: a full sweep, and the least that a user may accept."""

_CALIBRATED = (Register.HOMING_OFFSET, Register.MIN_POSITION, Register.MAX_POSITION)
_USUAL_SPANS = DEFAULT_CALIBRATION.range_max - DEFAULT_CALIBRATION.range_min


class Encoders:
    """Reads raw encoder counts, without the homing offsets, and unwrapped past 0 and 4095."""

    def __init__(self, bus: Bus, servos: Servos) -> None:
        self.ids = tuple(servo.id for servo in servos.values())
        self._bus = bus
        self._offsets = np.array([servo[Register.HOMING_OFFSET] for servo in servos.values()])
        self._feedback = feedback.Feedback(DEFAULT_CALIBRATION, np.zeros(len(JOINTS)))

    def read(self) -> Ticks:
        for _ in range(2 * ATTEMPTS):
            with contextlib.suppress(BusError):
                return self._read()
        try:
            return self._read()
        except NoReplyError as error:
            raise BusError(f"{error} Check the power and the cables. Nothing was changed.") from error

    def angles(self, calibration: Calibration) -> JointVector:
        offsets = [joint.homing_offset for joint in calibration.joints]
        return calibration.to_radians((self.read() - offsets) % TICKS_PER_TURN)

    def _read(self) -> Ticks:
        replies = self._bus.sync_read(self.ids, feedback.START, feedback.END - feedback.START)
        self._feedback.decode(replies, feedback.START, time.monotonic())
        return self._feedback.ticks + self._offsets


class RangeSweep:
    """Each joint's travel, in ticks that read ``MIDDLE`` in the pose where it began."""

    def __init__(self, encoders: Encoders) -> None:
        self._encoders = encoders
        self._offsets = encoders.read() - MIDDLE
        self.now = self.low = self.high = np.full(len(JOINTS), MIDDLE)

    def update(self) -> None:
        self.now = self._encoders.read() - self._offsets
        self.low, self.high = np.minimum(self.low, self.now), np.maximum(self.high, self.now)

    def short_of(self, share: float) -> list[str]:
        """The joints that have covered less than this share of their usual travel. The roll is not swept."""
        short = self.high - self.low < share * _USUAL_SPANS
        return [name for joint, name in enumerate(JOINTS) if short[joint] and joint != WRIST_ROLL]

    def calibration(self) -> Calibration:
        return Calibration(tuple(self._joint(joint) for joint in range(len(JOINTS))))

    def _joint(self, joint: int) -> JointCalibration:
        low, high, offset = int(self.low[joint]), int(self.high[joint]), int(self._offsets[joint])
        if joint != WRIST_ROLL and high - low > TICKS_PER_TURN - 64:
            raise InputError(
                f"{JOINTS[joint]} turned full circle. Check that its horn is screwed to the link."
            )
        # Begun far from its middle, a joint would have the seam within its travel.
        shift = (low + high) // 2 - MIDDLE if low < 16 or high > TICKS_PER_TURN - 16 else 0
        wanted = (offset + (0 if joint == WRIST_ROLL else shift) + MIDDLE) % TICKS_PER_TURN - MIDDLE
        # Of the 4096 offsets, the register cannot hold 2048.
        stored = min(wanted, Register.HOMING_OFFSET.largest)
        shift += stored - wanted
        span = (0, TICKS_PER_TURN - 1) if joint == WRIST_ROLL else (low - shift, high - shift)
        return JointCalibration(
            id=self._encoders.ids[joint], homing_offset=stored, range_min=span[0], range_max=span[1]
        )


@contextlib.contextmanager
def storing(bus: Bus, servos: Servos, calibration: Calibration) -> Iterator[None]:
    """Write offsets and limits to limp servos, and put the old ones back unless the block succeeds."""
    try:
        for servo, joint in zip(servos.values(), calibration.joints, strict=True):
            values = (joint.homing_offset, joint.range_min, joint.range_max)
            _store(bus, servo.id, dict(zip(_CALIBRATED, values, strict=True)))
        yield
    except BaseException:
        # A second Ctrl-C must not leave half of each.
        with on_signals(signal.SIG_IGN):
            _roll_back(bus, servos)
        raise


def _store(bus: Bus, servo_id: int, values: configuration.Values) -> None:
    servo = read_servo(bus, servo_id)
    if servo.holding:
        raise SimrealError(f"Servo {servo_id} is holding, and a new offset would move it. Release it first.")
    configuration.store(bus, servo, values)


def _roll_back(bus: Bus, servos: Servos) -> None:
    failed = []
    for name, servo in servos.items():
        try:
            _store(bus, servo.id, {register: servo[register] for register in _CALIBRATED})
        except SimrealError:
            failed.append(name)
    if failed:
        logger.warning(
            "%s could not be given the old calibration again. Reconnect the arm, then run `simreal calibrate "
            "--port %s --restore FILE` with its old file.",
            listed(failed),
            bus.port.port_name,
        )
    else:
        logger.info("The servos hold their old calibration again.")
