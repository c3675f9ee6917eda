"""Grasps as the joints show them: the jaws close, and then stand still, short of their goal."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import find_objects, label

from simreal_ros.arm.joints import GRIPPER, GRIPPER_CLOSED_RAD, FloatArray
from simreal_ros.episodes.episode import Episode
from simreal_ros.sysid.samples import command_at

SHORTEST_GRASP = 0.3
"""Seconds."""
_STILL_SPEED = np.radians(5)
_STILL_SECONDS = 0.1
_MARGIN = np.radians(0.5)
"""Six encoder ticks, or 0.7 mm at the fingertips: the thinnest object that shows."""
_MOST_FRICTION = np.radians(4)
"""Friction alone keeps no jaws further than this from their goal."""
_LEAST_FRICTION = np.radians(0.7)
_TRAVEL = np.radians(2)
"""Jaws have closed on something only if they came from at least this much wider."""
_AJAR = np.radians(10)
"""Jaws that stand this far above their calibrated end need not be shut."""


@dataclass(frozen=True)
class Grasp:
    first: int
    end: int
    """The frames ``first:end`` of the episode are those in which the jaws held."""
    jaw: float
    """The gripper's median reading in them, in radians."""


def find_grasps(episodes: Sequence[Episode]) -> list[list[Grasp]]:
    """Each episode's grasps, in order.

    Give all of a recording: a thin object keeps the jaws only a degree from where they stand when empty,
    and that is learnt from all episodes together.
    """
    if not episodes:
        return []
    goals = [command_at(episode, episode.time)[:, GRIPPER] for episode in episodes]
    jaws = [episode.position[:, GRIPPER] for episode in episodes]
    friction = _friction(episodes, goals)
    for shut in _shut_readings(jaws, goals):
        found = [
            _grasps(episode.time, jaw, (jaw - goal > friction + _MARGIN) & (jaw - shut > _MARGIN))
            for episode, jaw, goal in zip(episodes, jaws, goals, strict=True)
        ]
        if 2 * sum(map(bool, found)) > len(found):
            break
    return found


def _shut_readings(jaws: Sequence[FloatArray], goals: Sequence[FloatArray]) -> list[float]:
    """Likeliest first. It is the lowest reading, unless the jaws reach that by pressing on an object."""
    jaw, goal = np.concatenate(jaws), np.concatenate(goals)
    lowest = float(np.quantile(jaw, 0.01))
    near = jaw < lowest + _TRAVEL
    if np.median((jaw - goal)[near]) < _MOST_FRICTION:
        return [lowest]
    squeezed = float(np.median(goal[near]))
    pressed = [one[0] - aim[0] for one, aim in zip(jaws, goals, strict=True) if one[0] < lowest + _TRAVEL]
    if not pressed:
        return [squeezed]
    # Jaws that begin there, unpressed, may merely have been left as wide as the object.
    is_ajar = max(pressed) < _MOST_FRICTION and lowest > GRIPPER_CLOSED_RAD + _AJAR
    return [lowest, squeezed] if is_ajar else [lowest]


def _friction(episodes: Sequence[Episode], goals: Sequence[FloatArray]) -> float:
    """How far friction keeps jaws from their goal, where no object can: at the start, and on opening."""
    starts, openings = [], []
    for episode, goal in zip(episodes, goals, strict=True):
        time, jaw = episode.time, episode.position[:, GRIPPER]
        starts.append(jaw[0] - goal[0])
        openings.append((goal - jaw)[(goal > jaw) & _is_still(time, jaw) & _is_still(time, jaw, ahead=False)])
    usual = [
        float(np.quantile(short[short < _MOST_FRICTION], 0.75))
        for short in (np.array(starts), np.concatenate(openings))
        if np.any(short < _MOST_FRICTION)
    ]
    return max([_LEAST_FRICTION, *usual])


def _is_still(time: FloatArray, jaw: FloatArray, *, ahead: bool = True) -> np.ndarray:
    other = np.interp(time + (_STILL_SECONDS if ahead else -_STILL_SECONDS), time, jaw)
    return np.abs(other - jaw) < _STILL_SPEED * _STILL_SECONDS


def _grasps(time: FloatArray, jaw: FloatArray, pressing: np.ndarray) -> list[Grasp]:
    still = _is_still(time, jaw)
    grasps: list[Grasp] = []
    for (span,) in find_objects(label(pressing)[0]):
        standing = span.start + np.flatnonzero(still[span])
        if not len(standing):
            continue
        reading, end = float(np.median(jaw[standing])), int(standing[-1]) + 1
        first = span.start + int(np.argmax(jaw[span] < reading + _TRAVEL))
        since = jaw[grasps[-1].end if grasps else 0 : first + 1]
        if grasps and np.abs(since - grasps[-1].jaw).max() < _TRAVEL and since.min() > reading - _MARGIN:
            # The operator eased the trigger without letting go.
            grasps[-1] = Grasp(grasps[-1].first, end, grasps[-1].jaw)
        elif since.max() > reading + _TRAVEL and time[end - 1] - time[standing[0]] >= SHORTEST_GRASP:
            grasps.append(Grasp(first, end, reading))
    return grasps
