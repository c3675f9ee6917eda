"""Recording the excitation on a rig, and stopping if the arm does not follow it."""

import contextlib
from collections import deque
from pathlib import Path

import numpy as np
from tqdm import tqdm

from simreal_ros.arm.joints import JOINTS, FloatArray, JointVector
from simreal_ros.errors import SimrealError
from simreal_ros.policies.protocol import Observation, PolicySpec
from simreal_ros.rig.protocol import Rig
from simreal_ros.sysid.excitation import MOTIONS, RATE, USUAL

MAX_TRACKING_ERROR = np.radians(12)
TRACKING_SECONDS = 0.6
"""Tracking error is measured from the goals of this last period. A healthy joint lags by a quarter of it."""
_LONGEST_TICK = 3 / RATE


class Excitation:
    """A policy that plays planned goals, and checks that the arm follows them."""

    spec = PolicySpec(rate=RATE, family="capture")
    never_blocks = True

    def __init__(self, goals: FloatArray) -> None:
        self._goals = goals
        self.duration = len(goals) / RATE
        self.reset(0)

    def reset(self, seed: int) -> None:
        self.played = 0.0
        self.problem: str | None = None
        self._recent: deque[tuple[float, JointVector]] = deque([(0.0, self._goals[0])])

    def act(self, observation: Observation) -> JointVector:
        # Pause if the host stalls: skipping ahead would leave the collision-checked path.
        self.played += min(observation.time - self._recent[-1][0], _LONGEST_TICK)
        goal = self._goals[min(round(self.played * RATE), len(self._goals) - 1)]
        self._recent.append((observation.time, goal))
        while self._recent[1][0] < observation.time - TRACKING_SECONDS:
            self._recent.popleft()
        return goal

    def over(self, observation: Observation) -> bool:
        recent = np.array([goal for _, goal in self._recent])
        errors = np.abs(observation.position - np.clip(observation.position, recent.min(0), recent.max(0)))
        if errors.max() > MAX_TRACKING_ERROR:
            self.problem = (
                f"{JOINTS[errors.argmax()]} has a tracking error of {np.degrees(errors.max()):.0f}°. "
                "Check that nothing is in its way, and run `simreal doctor`."
            )
        return self.problem is not None or self.played >= self.duration


def capture(
    rig: Rig, *, motions: str = "servos", duration: float = USUAL, seed: int = 0, progress: bool = False
) -> Path:
    """Home the enabled arm, record the excitation, and return the bag. An abort freezes the arm."""
    rig.home()
    policy = Excitation(MOTIONS[motions](rig.position(), rig.calibration, duration=duration, seed=seed))
    rig.start_recording({"policy": "capture", "seed": seed, "rate": RATE})
    with tqdm(
        total=round(policy.duration), desc="Capturing", unit="s", disable=not progress, leave=False
    ) as bar:

        def over(observation: Observation) -> bool:
            bar.update(int(policy.played) - bar.n)
            return policy.over(observation)

        outcome = rig.run_policy(policy, seed=seed, until=over)
    if problem := policy.problem or outcome.arm_fault or outcome.failure:
        # Stopping a disconnected arm fails too. Report the original fault.
        with contextlib.suppress(SimrealError):
            rig.stop()
        bag = rig.stop_recording({"failure": str(problem)})
        raise SimrealError(f"The capture was aborted after {policy.played:.0f} s, and is in {bag}. {problem}")
    return rig.stop_recording({"timing": dict(outcome.timing)})
