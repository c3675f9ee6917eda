"""SIMPLER's system identification (arXiv 2405.05941): stiffness and damping by simulated annealing."""

import math
from collections.abc import Callable

import numpy as np

from simreal_ros.arm.joints import GRIPPER, JOINTS, FloatArray
from simreal_ros.arm.kinematics import gripper_pose
from simreal_ros.sysid.measures import pose_errors, simpler_losses
from simreal_ros.sysid.rollouts import Rollouts
from simreal_ros.twin.file import Twin
from simreal_ros.twin.parameters import PARAMETERS

ROUNDS = 3
STEPS = 2000
INITIAL_TEMPERATURE = 1.5
_ROWS = [PARAMETERS.index("kp"), PARAMETERS.index("damping")]
_INITIAL_RANGE = np.array([[1.0, 0.05], [60.0, 5.0]])
"""Lower, then upper bounds of kp and damping. They include all published figures but the stock kp."""
_NARROWING = 0.4
"""The range shrinks around the best point by this factor each round. The authors do it by hand."""


def anneal(rollouts: Rollouts, stock: Twin, on_step: Callable[[], object], steps: int) -> Twin:
    """Return ``stock`` with the best kp and damping that the search visited."""
    table = stock.table()
    table[PARAMETERS.index("kd")] = 0
    loss = _loss_function(rollouts, table)
    rng = np.random.default_rng(0)
    lowest, highest = np.repeat(_INITIAL_RANGE[:, :, None], len(JOINTS), axis=2)
    best = (lowest + highest) / 2
    for _ in range(ROUNDS):
        best = _round(loss, best, lowest, highest, steps, rng, on_step)
        reach = (highest - lowest) * _NARROWING / 2
        lowest, highest = np.maximum(lowest, best - reach), np.minimum(highest, best + reach)
    table[_ROWS] = best
    # The gripper frame does not move with the jaw, so the loss cannot identify it.
    table[:, GRIPPER] = stock.table()[:, GRIPPER]
    return stock.with_table(table)


def _loss_function(rollouts: Rollouts, table: FloatArray) -> Callable[[FloatArray], float]:
    used = rollouts.seconds[:, :-1].any(axis=1)
    episode = np.repeat(np.arange(len(rollouts.lengths)), rollouts.lengths)[used]
    # The mean over each episode's steps, and then over episodes.
    weights = 1 / (np.bincount(episode)[episode] * len(np.unique(episode)))
    real, left_out = rollouts.position[used], rollouts.seconds[used] == 0
    pose = gripper_pose(real)
    joints, servos = np.arange(len(JOINTS)), table.copy()

    def loss(gains: FloatArray) -> float:
        servos[_ROWS] = gains
        angles = np.where(left_out, real, rollouts.angles(joints, servos, np.zeros(len(JOINTS)))[used])
        return float(np.sum(weights * simpler_losses(*pose_errors(pose, gripper_pose(angles)))))

    return loss


def _round(
    loss: Callable[[FloatArray], float],
    start: FloatArray,
    lowest: FloatArray,
    highest: FloatArray,
    steps: int,
    rng: np.random.Generator,
    on_step: Callable[[], object],
) -> FloatArray:
    current = best = start
    current_loss = best_loss = loss(start)
    for temperature in np.linspace(INITIAL_TEMPERATURE, 0, steps, endpoint=False):
        step = (highest - lowest) * rng.uniform(-0.5, 0.5, start.shape)
        proposal = np.clip(current + step, lowest, highest)
        proposal_loss = loss(proposal)
        if rng.random() < math.exp(min(0.0, (current_loss - proposal_loss) / temperature)):
            current, current_loss = proposal, proposal_loss
        if proposal_loss < best_loss:
            best, best_loss = proposal, proposal_loss
        on_step()
    return best
