"""Finding a recorded arm's mechanical stops, which a dataset seldom states."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from simreal_ros.arm.calibration import DEFAULT_CALIBRATION, Calibration
from simreal_ros.arm.joints import JOINTS, TICK_RAD, FloatArray, JointVector, constant
from simreal_ros.episodes.source import Source
from simreal_ros.sysid.samples import Samples
from simreal_ros.twin.file import Stops

_OUTWARD = constant([[-1.0], [1.0]])
ANY_ANGLE = constant(_OUTWARD * np.full(len(JOINTS), 7.0))
# Without a calibration, widen the ranges that vary between arms. The rest end where the arm folds.
_RANGE_MARGIN = constant([[0.2, 0, 0, 0, 3.5, 0], [0.2, 0, 0, 0, 3.5, 0.4]])
_GOAL_PAST_STOP = 0.03
"""Radians by which a goal may pass a detected stop, pressing the joint against it."""
_OTHER_ARM = 0.1
"""A twin's stop is ignored in an episode that starts this far beyond it."""
_NEAR_END = constant(np.radians([8, 11, 11, 11, 8, 3]))
_STOP_FLEX = np.radians(1.5)
"""How far printed parts let a joint be forced past its stop."""


@dataclass(frozen=True, eq=False)
class Limits:
    """Each has shape (2, 6): lower, then upper."""

    goals: FloatArray
    stops: FloatArray


def assumed_range(source: Source, likely: Calibration | None) -> FloatArray:
    """Joint limits, shape (2, 6). They use no recorded position, which a prediction must not see."""
    if source.calibration_known:
        return np.array(source.calibration.limits)
    unsure = source.units in ("percent", "ticks") or source.convention.old_zero
    # Percentages never leave the range, and ticks and the old convention have no known zero.
    return (
        ANY_ANGLE if unsure else np.array((likely or DEFAULT_CALIBRATION).limits) + _OUTWARD * _RANGE_MARGIN
    )


def limits_for(start: JointVector, assumed: FloatArray, seen: Mapping[str, Stops]) -> Limits:
    """The limits of an episode from ``start``: the stops ``seen``, or else the ``assumed`` range."""
    assumed = np.array([np.minimum(assumed[0], start), np.maximum(assumed[1], start)])
    stops = np.array(
        [[seen.get(name, Stops()).lower, seen.get(name, Stops()).upper] for name in JOINTS], float
    ).T
    applies = _OUTWARD * (start - stops) < _OTHER_ARM
    return Limits(
        goals=np.where(applies, stops + _OUTWARD * _GOAL_PAST_STOP, assumed),
        stops=np.where(applies, stops, assumed),
    )


def find_stops(episodes: Sequence[Samples], unstopped: FloatArray) -> dict[str, Stops]:
    """Find stops near the usual limits, where a joint stayed although its servo should have gone on.

    ``unstopped`` is the prediction of a twin without stops. Commands alone cannot tell a stop from sag.
    """
    position = np.concatenate([episode.position for episode in episodes])
    seconds = np.concatenate([episode.seconds for episode in episodes])
    found = {}
    for joint, name in enumerate(JOINTS):
        used = seconds[:, joint] > 0
        ends = {}
        for side, sign, usual in zip(("lower", "upper"), (-1, 1), DEFAULT_CALIBRATION.limits, strict=True):
            stop = _stop(sign * position[used, joint], sign * unstopped[used, joint], seconds[used, joint])
            if stop is not None and stop > sign * usual[joint] - _NEAR_END[joint]:
                ends[side] = round(sign * stop, 5)
        if ends:
            found[name] = Stops(**ends)
    return found


def _stop(position: FloatArray, unstopped: FloatArray, seconds: FloatArray) -> float | None:
    """The upper stop that removes the most error, or None if none removes enough."""
    if not len(position):
        return None
    furthest = np.quantile(position, 0.999)
    near = position > furthest - _STOP_FLEX
    if seconds[near].sum() < 1.0:
        return None
    position, unstopped = position[near], unstopped[near]
    candidates = furthest - np.arange(0, _STOP_FLEX, TICK_RAD)
    errors = [np.abs(np.minimum(unstopped, stop) - position).mean() for stop in candidates]
    before = np.abs(unstopped - position).mean()
    return (
        float(candidates[np.argmin(errors)]) if min(errors) < min(0.7 * before, before - TICK_RAD) else None
    )
