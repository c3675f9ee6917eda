"""Checkpoints with the zero pose that LeRobot used before mid-2025: recognising and converting them."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from simreal_ros.arm.joints import JOINTS, FloatArray
from simreal_ros.arm.units import Units
from simreal_ros.episodes.convention import Convention
from simreal_ros.errors import InputError

Statistics = Mapping[str, FloatArray]
"""One feature's statistics by LeRobot's names, such as ``mean`` and ``q99``."""

_LIFT_AND_ELBOW = [JOINTS.index("shoulder_lift"), JOINTS.index("elbow_flex")]
_MAX_MEAN_PITCH = np.radians(130)
"""From today's zero, shoulder_lift plus elbow_flex is the forearm's pitch below level. No task has it
pointing down and backward on average. From the old zero, a working arm's sum is near 220°."""


def trained_from_old_zero(statistics: Statistics, units: Units, *, old_name: bool, source: Path) -> bool:
    """Which zero keeps the arm within its reach, as for a dataset. Joints are in the order of ``JOINTS``."""
    today, old = Convention(units), Convention(units, old_zero=True)
    pairs = [pair for pair in (("q01", "q99"), ("min", "max")) if set(pair) <= set(statistics)]
    spans, backward = [np.array([statistics[low], statistics[high]]) for low, high in pairs], False
    # A glitch can spoil the extremes, and LeRobot's migration of an old checkpoint may keep only these two.
    if (mean := statistics.get("mean")) is not None and (std := statistics.get("std")) is not None:
        spans.append(np.array([mean - std, mean + std]))
        backward = today.to_radians(mean)[_LIFT_AND_ELBOW].sum() > _MAX_MEAN_PITCH
    for span in spans:
        if old.within_reach(span) and (old_name or backward or not today.within_reach(span)):
            return True
        if today.within_reach(span):
            return False
    if spans:
        raise InputError(
            f"{source} was trained on angles of shoulder_lift and elbow_flex that an SO-101 cannot reach "
            "from today's zero pose, nor from the one that LeRobot used before mid-2025. Train it on a "
            "dataset with angles from the middle of each joint's range."
        )
    return False


def old_zero_map(units: Units, joints: Sequence[str]) -> tuple[list[float], list[float]]:
    """The scale and offset that take values from today's zero to the old one, in the order of ``joints``."""
    radians = Convention(units).to_radians(np.array([np.zeros(len(JOINTS)), np.ones(len(JOINTS))]))
    at_0, at_1 = Convention(units, old_zero=True).from_radians(radians)[:, list(map(JOINTS.index, joints))]
    return (at_1 - at_0).tolist(), at_0.tolist()
