"""The fifth of the data that a first fit leaves out, and its error there."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from simreal_ros.arm.joints import GRIPPER, JOINTS
from simreal_ros.arm.kinematics import gripper_pose
from simreal_ros.sysid.measures import pose_errors
from simreal_ros.sysid.replay import Schedule, play
from simreal_ros.sysid.rollouts import Example, total_seconds
from simreal_ros.twin.file import HeldOut, Twin


def split(examples: Sequence[Example]) -> tuple[list[Example], list[Example], str]:
    """What to fit first, what to test that on, and the latter in words."""
    chosen = range(2, len(examples), 5)
    testing = [examples[number] for number in chosen]
    if len(examples) >= 5 and 0.1 < total_seconds(testing) / total_seconds(examples) < 0.35:
        training = [example for number, example in enumerate(examples) if number not in chosen]
        return training, testing, f"every fifth episode ({len(testing)} of {len(examples)})"
    training, testing = [], []
    for example in examples:
        count = len(example.samples.position)
        tested = (np.arange(count)[:, None] * 10 // count) % 5 == 2
        training.append(dataclasses.replace(example, samples=example.samples.only(~tested)))
        testing.append(dataclasses.replace(example, samples=example.samples.only(tested)))
    return training, testing, "the third and eighth tenths of each episode"


def held_out_error(twin: Twin, examples: Sequence[Example], data: str) -> HeldOut | None:
    schedules = (Schedule.of(example.samples.episode, example.assumed, twin.stops) for example in examples)
    real = np.concatenate([example.samples.position for example in examples])
    scored = np.concatenate([example.samples.seconds > 0 for example in examples])
    if not scored[:, :GRIPPER].any():
        return None
    predicted = np.where(scored, np.concatenate(play(twin, schedules)), real)
    errors = np.abs(predicted - real)
    distances, _ = pose_errors(gripper_pose(real), gripper_pose(predicted))
    return HeldOut(
        data=data,
        error=errors[:, :GRIPPER][scored[:, :GRIPPER]].mean(),
        joints={name: errors[scored[:, j], j].mean() for j, name in enumerate(JOINTS) if scored[:, j].any()},
        gripper_frame=distances[scored[:, :GRIPPER].any(axis=1)].mean(),
    )
