"""Which calibration file belongs to the arm on a port. Six homing offsets are as good as a serial number."""

import contextlib
from dataclasses import dataclass
from pathlib import Path

from simreal_ros.arm.calibration import Calibration, Role, find_calibration, lerobot_path, load_calibration
from simreal_ros.arm.profile import profile_path
from simreal_ros.errors import InputError, SimrealError
from simreal_ros.servo.checks import Servos, offsets_match, stored_range
from simreal_ros.servo.inventory import DEFAULT_IDS
from simreal_ros.share import share_path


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


def named_arm(name: str | Path) -> KnownArm:
    """By a path, or by the LeRobot id of a follower or a leader."""
    only_leader = not lerobot_path(str(name)).is_file() and lerobot_path(str(name), "leader").is_file()
    path = find_calibration(name, "leader" if only_leader else "follower")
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
