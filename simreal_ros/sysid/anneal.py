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
FIRST_TEMPERATURE = 1.5
_ROWS = [PARAMETERS.index("kp"), PARAMETERS.index("damping")]
_FIRST_RANGE = np.array([[1.0, 0.05], [60.0, 5.0]])
"""Lowest, then highest, of kp and damping. It holds the published figures, but for the stock kp."""
_NARROWING = 0.4
"""The authors narrow the ranges by hand between rounds. Here they close in on the best by this factor."""


def anneal(rollouts: Rollouts, stock: Twin, done: Callable[[], object], steps: int) -> Twin:
    """``stock`` with the kp and damping that were best visited. ``done`` is called after every step."""
    table = stock.table()
    table[PARAMETERS.index("kd")] = 0
    loss = _loss_function(rollouts, table)
    rng = np.random.default_rng(0)
    lowest, highest = np.repeat(_FIRST_RANGE[:, :, None], len(JOINTS), axis=2)
    best = (lowest + highest) / 2
    for _ in range(ROUNDS):
        best = _round(loss, best, lowest, highest, steps, rng, done)
        reach = (highest - lowest) * _NARROWING / 2
        lowest, highest = np.maximum(lowest, best - reach), np.minimum(highest, best + reach)
    table[_ROWS] = best
    # The gripper frame does not move with the jaw, so the loss says nothing of it.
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
    done: Callable[[], object],
) -> FloatArray:
    current = best = start
    current_loss = best_loss = loss(start)
    for temperature in np.linspace(FIRST_TEMPERATURE, 0, steps, endpoint=False):
        moved = np.clip(current + (highest - lowest) * rng.uniform(-0.5, 0.5, start.shape), lowest, highest)
        moved_loss = loss(moved)
        if rng.random() < math.exp(min(0.0, (current_loss - moved_loss) / temperature)):
            current, current_loss = moved, moved_loss
        if moved_loss < best_loss:
            best, best_loss = moved, moved_loss
        done()
    return best
