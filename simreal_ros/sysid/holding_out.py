"""Holding out a fifth of the data, and measuring a fit's error on it."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from simreal_ros.arm.joints import GRIPPER, JOINTS, FloatArray
from simreal_ros.arm.kinematics import gripper_pose
from simreal_ros.sysid.measures import pose_errors
from simreal_ros.sysid.replay import Schedule, play
from simreal_ros.sysid.rollouts import Example, total_seconds
from simreal_ros.twin.file import BUILT_IN, HeldOut, Twin, load_twin


def split(examples: Sequence[Example]) -> tuple[list[Example], list[Example], str]:
    """Return the training set, the test set, and a description of the test set."""
    chosen = range(2, len(examples), 5)
    testing = [examples[number] for number in chosen]
    if len(examples) >= 5 and 0.1 < total_seconds(testing) / total_seconds(examples) < 0.35:
        training = [example for number, example in enumerate(examples) if number not in chosen]
        return training, testing, f"every fifth episode ({len(testing)} of {len(examples)})"
    training, testing = [], []
    for example in examples:
        count = len(example.samples.position)
        tested = np.isin(np.arange(count)[:, None] * 10 // count, (2, 7))
        training.append(dataclasses.replace(example, samples=example.samples.only(~tested)))
        testing.append(dataclasses.replace(example, samples=example.samples.only(tested)))
    return training, testing, "the third and eighth tenths of each episode"


def held_out_error(twin: Twin, examples: Sequence[Example], data: str) -> HeldOut | None:
    real = np.concatenate([example.samples.position for example in examples])
    scored = np.concatenate([example.samples.seconds > 0 for example in examples])
    of_arm = scored & (np.arange(len(JOINTS)) < GRIPPER)
    if not of_arm.any():
        return None

    def predict(model: Twin) -> FloatArray:
        schedules = (Schedule.of(one.samples.episode, one.assumed, model.stops) for one in examples)
        return np.where(scored, np.concatenate(play(model, schedules)), real)

    predicted = predict(twin)
    errors = np.abs(predicted - real)
    distances, _ = pose_errors(gripper_pose(real), gripper_pose(predicted))
    return HeldOut(
        data=data,
        error=errors[of_arm].mean(),
        joints={name: errors[scored[:, j], j].mean() for j, name in enumerate(JOINTS) if scored[:, j].any()},
        gripper_frame=distances[of_arm.any(axis=1)].mean(),
        baselines={name: np.abs(predict(load_twin(name)) - real)[of_arm].mean() for name in BUILT_IN},
    )
