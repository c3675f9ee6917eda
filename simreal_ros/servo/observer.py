"""Reading a follower's joint angles without ever moving it."""

import numpy as np

from simreal_ros.arm.calibration import find_calibration
from simreal_ros.arm.geometry import DEFAULT_GEOMETRY, Geometry
from simreal_ros.arm.joints import JointVector
from simreal_ros.arm.profile import load_profile
from simreal_ros.errors import ArmLostError, BusError, InputError
from simreal_ros.servo.connection import Connection
from simreal_ros.servo.identity import follower_on

_SAMPLES = 9


def geometry_of(calibration: str | None, port: str | None = None) -> Geometry:
    """The geometry in the profile of the arm that is named or on this port. With neither, the default."""
    if port:
        return load_profile(follower_on(port, calibration or "").path).geometry
    return load_profile(find_calibration(calibration)).geometry if calibration else DEFAULT_GEOMETRY


class ServoObserver(Connection):
    """A follower on a bus that refuses to carry a goal. With ``limp``, one that is holding is refused."""

    passive = True

    def __init__(self, port: str, calibration: str | None, *, limp: bool = False) -> None:
        known = follower_on(port, calibration or "")
        super().__init__(port, known.calibration, load_profile(known.path))
        if limp and any(servo.holding for servo in self.servos.values()):
            self.close()
            raise InputError(
                f"The arm on {port} is holding its pose, and must be moved by hand here. Release it "
                f"with `simreal rest --port {port}`."
            )

    def angles(self) -> JointVector:
        """The median of several reads."""
        positions: list[JointVector] = []
        # A bus that goes on failing ends this with ArmLostError.
        while len(positions) < _SAMPLES:
            try:
                positions.append(self.read().position)
            except BusError as error:
                if isinstance(error, ArmLostError):
                    raise
        return np.median(positions, axis=0)
