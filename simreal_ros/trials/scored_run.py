"""One run of one policy on the rig, scored by the task's own scorer from what the tracker saw."""

import time
from dataclasses import dataclass

from simreal_ros.policies.protocol import Observation, Policy
from simreal_ros.rig.protocol import RunOutcome
from simreal_ros.tasks.scoring import END_WINDOW, SETTLE_TIME, Score
from simreal_ros.trials.operator.prompts import OperatorConsole

WATCH_TIME = SETTLE_TIME + END_WINDOW
"""A rig reports a pose for a second after it was seen. By the scorer's last window, none is left from before
the policy ended."""
_PERIOD = 1 / 30
_LOOK_FIRST = 1.0


@dataclass(frozen=True)
class TrialRun:
    outcome: RunOutcome
    score: Score | None
    """None where the tracker lost the object, or the arm did not see the trial through."""
    stopped: bool
    """By the operator."""


def run_trial(console: OperatorConsole, policy: Policy, seed: int) -> TrialRun:
    rig, task = console.rig, console.task
    scorer = task.scorer(tracked=rig.hardware_type != "mujoco")

    def watch(observation: Observation) -> bool:
        scorer.add(observation.time, observation.position, observation.object_pose)
        return console.stopped.is_set()

    deadline = time.monotonic() + _LOOK_FIRST
    while rig.object_pose() is None and time.monotonic() < deadline:
        time.sleep(_PERIOD)
    scorer.add(-_PERIOD, rig.position(), rig.object_pose())
    outcome = rig.run_policy(
        policy, seed=seed, duration=task.time_limit, instruction=task.instruction, until=watch
    )
    stopped = console.stopped.is_set()
    if outcome.arm_fault and not stopped:
        return TrialRun(outcome, None, stopped)
    ended, waited = time.monotonic(), 0.0
    while waited < WATCH_TIME:
        time.sleep(_PERIOD)
        waited = time.monotonic() - ended
        scorer.add(outcome.duration + waited, rig.position(), rig.object_pose())
    return TrialRun(outcome, scorer.score(), stopped)
