"""Stopping a moving arm on a person's word, and measuring that it froze."""

import math
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from simreal_ros.arm.joints import JOINTS, JointVector
from simreal_ros.errors import SimrealError
from simreal_ros.policies.protocol import Observation, PolicySpec
from simreal_ros.rig.protocol import Rig
from simreal_ros.servo.prompts import Prompter

SWING_DEG, PERIOD_S = 15.0, 5.0
LONGEST_S = 60.0
WATCH_S = PERIOD_S / 2
"""An arm that went on swinging would cover SWING_DEG or more in this time."""
MAX_TRAVEL_DEG = SWING_DEG / 2
_MOVING_DEG = 3.0
_PAN = np.eye(len(JOINTS))[JOINTS.index("shoulder_pan")]


@dataclass(frozen=True)
class Stop:
    answered_ms: float
    """From the key to the driver's word that it had stopped."""
    travel_deg: float
    """The furthest that any joint went after the key."""

    @property
    def froze(self) -> bool:
        return self.travel_deg <= MAX_TRAVEL_DEG


class _Swing:
    spec = PolicySpec(family="first_run")
    never_blocks = True

    def __init__(self, start: JointVector) -> None:
        self._start = start

    def reset(self, seed: int) -> None:
        pass

    def act(self, observation: Observation) -> JointVector:
        angle = math.radians(SWING_DEG) * math.sin(2 * math.pi * observation.time / PERIOD_S)
        return self._start + angle * _PAN


def check_stop(rig: Rig, prompter: Prompter) -> Stop:
    """Swing the enabled arm about its base until the person presses Enter. The arm is left stopped."""
    start, over = rig.position(), False
    with ThreadPoolExecutor(1) as pool:
        swinging = pool.submit(rig.run_policy, _Swing(start), duration=LONGEST_S, until=lambda _: over)

        def still_swinging() -> None:
            if swinging.done():
                fault = swinging.result().arm_fault
                raise SimrealError(str(fault or f"The arm was not stopped within {LONGEST_S:g} s."))

        try:
            while _travel(rig, start) < _MOVING_DEG:  # A stop proves nothing of an arm that stands still.
                still_swinging()
                time.sleep(0.02)
            prompter.ask("Press Enter to stop it.", unanswered="The input ended.", meanwhile=still_swinging)
            return _stop(rig)
        finally:
            over = True


def _stop(rig: Rig) -> Stop:
    position, pressed = rig.position(), time.monotonic()
    rig.stop()
    answered, travel = time.monotonic(), 0.0
    while time.monotonic() < answered + WATCH_S:
        travel = max(travel, _travel(rig, position))
        time.sleep(0.02)
    return Stop(round(1000 * (answered - pressed), 1), round(travel, 2))


def _travel(rig: Rig, start: JointVector) -> float:
    return math.degrees(np.abs(rig.position() - start).max())
