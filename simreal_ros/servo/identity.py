"""Which calibration file belongs to the arm on a port. Six homing offsets are as good as a serial number."""

import contextlib
import logging
from dataclasses import dataclass
from pathlib import Path

from simreal_ros.arm.calibration import Calibration, Role, find_calibration, lerobot_path, load_calibration
from simreal_ros.arm.profile import profile_path
from simreal_ros.errors import InputError, SimrealError
from simreal_ros.servo.bus import Bus
from simreal_ros.servo.checks import Servos, offsets_match, read_all, stored_range
from simreal_ros.servo.inventory import DEFAULT_IDS
from simreal_ros.share import share_path

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class KnownArm:
    path: Path
    calibration: Calibration

    @property
    def role(self) -> Role:
        """The file does not say, so this goes by LeRobot's folders, and outside them by the file's name."""
        folder = self.path.resolve().parent.parent.name
        is_leader = folder == "teleoperators" or (folder != "robots" and "leader" in self.path.stem.lower())
        return "leader" if is_leader else "follower"


def named_arm(name: str | Path, preferred: Role = "follower") -> KnownArm:
    """By a path, or by a LeRobot id. A follower and a leader may share an id, and ``preferred`` decides."""
    roles: list[Role] = [preferred, "follower", "leader"]
    role = next((each for each in roles if lerobot_path(str(name), each).is_file()), preferred)
    path = find_calibration(name, role)
    return KnownArm(path, load_calibration(path))


def ids_of(arm: KnownArm | None) -> tuple[int, ...]:
    return DEFAULT_IDS if arm is None else tuple(joint.id for joint in arm.calibration.joints)


def identify(servos: Servos) -> KnownArm | None:
    """The file in LeRobot's folders, or among the package's own, that these servos hold."""
    if len(servos) < len(DEFAULT_IDS):
        return None
    root = lerobot_path("any").parents[2]
    paths = [*root.glob("robots/so*_follower/*.json"), *root.glob("teleoperators/so*_leader/*.json")]
    with contextlib.suppress(SimrealError):
        paths += share_path("config").glob("*calibration.json")
    found = []
    for path in paths:
        with contextlib.suppress(InputError):
            if offsets_match(servos, calibration := load_calibration(path)):
                found.append(KnownArm(path, calibration))

    def fit(arm: KnownArm) -> tuple[bool, bool, float]:
        ranges = [(joint.range_min, joint.range_max) for joint in arm.calibration.joints]
        same_ranges = ranges == [stored_range(servo) for servo in servos.values()]
        return same_ranges, profile_path(arm.path).exists(), arm.path.stat().st_mtime

    return max(found, key=fit, default=None)


def follower_on(port: str, name: str = "") -> KnownArm:
    """The named calibration or, with no name, the one that the servos hold. A leader's is refused."""
    arm = named_arm(name) if name else _held_on(port)
    if arm.role == "leader":
        raise InputError(
            f"{arm.path} is a leader arm's calibration, and a leader is never sent a goal. "
            "Give the follower's port and calibration."
        )
    return arm


def _held_on(port: str) -> KnownArm:
    with Bus(port, passive=True) as bus:
        arm = identify(read_all(bus, DEFAULT_IDS))
    if arm is None:
        raise InputError(
            f"No calibration in LeRobot's folder matches the arm on {port}. Give `calibration` its file, "
            f"or make one with `simreal calibrate --port {port}`."
        )
    logger.info("The arm on %s holds the calibration %s.", port, arm.path)
    return arm
