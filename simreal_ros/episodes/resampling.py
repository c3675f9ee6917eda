"""Resampling an episode to a fixed rate. Each frame is an observation and the command that followed it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simreal_ros.arm.joints import FloatArray
from simreal_ros.episodes.cleaning import Segment, fill_forward, period
from simreal_ros.episodes.raw import Rows
from simreal_ros.errors import InputError

DEFAULT_FPS = 30

_SAME_RATE = 0.1
"""How far a source may run from the rate that it was set to, and still have each sample as one frame."""
EXACT_RATE = 0.021
"""The same for any other rate, which would otherwise be written as a false one."""
_SLOWEST_STREAM = 4.0
"""Commands that come less often a second than this are waypoints, and set no rate."""


@dataclass(frozen=True, eq=False)
class Frames:
    """Radians. Each camera's entry has the number, among its frames, of each frame's image."""

    time: FloatArray
    """When each frame's positions were sampled, on the episode's clock."""
    position: FloatArray
    action: FloatArray
    object_pose: FloatArray | None
    """Shape (N, 7): where the object was last seen. None unless asked for."""
    images: dict[str, Rows]
    dropped: dict[str, int]
    """Frames that the source lacks, for ``joints`` and by camera. The previous one fills each."""


def measured_rate(time: FloatArray) -> float:
    """Samples a second, ignoring gaps. 0 for fewer than two samples."""
    steps = np.diff(np.unique(time[np.isfinite(time)]))
    if not len(steps):
        return 0.0
    usual = steps[steps < 1.75 * np.median(steps)]
    return float(1 / usual.mean())


def source_rate(segments: Sequence[Segment], stated: float | None, cameras: Sequence[str]) -> int:
    """The rate that the source states, or else that of its slowest stream, as the integer LeRobot needs."""
    longest = max(segments, key=lambda segment: len(segment.rows))
    states = measured_rate(longest.episode.time)
    if longest.raw.command_time is None:
        rate = stated if stated and _same(stated, states) else states
    elif stated:
        rate = stated
    else:
        captured = [longest.raw.cameras[name].time for name in cameras if name in longest.raw.cameras]
        others = [measured_rate(time) for time in (_issued(longest)[0], *captured)]
        rate = min(states, *(other if other >= _SLOWEST_STREAM else DEFAULT_FPS for other in others))
        # A camera or a loop that is set to 30 seldom achieves it exactly.
        rate = next(
            (usual for usual in (10, 15, 20, 25, 30, 50, 60, 100) if abs(rate / usual - 1) < 0.02), rate
        )
    return round(rate) if abs(round(rate) / rate - 1) < 0.02 else max(int(rate), 1)


def _same(rate: float, other: float, tolerance: float = _SAME_RATE) -> bool:
    return abs(other / rate - 1) < tolerance


def _issued(segment: Segment) -> tuple[FloatArray, FloatArray]:
    """The commands as a policy or a person gave them, before the safety envelope."""
    episode = segment.episode
    if segment.goals is None:
        return episode.command_time, episode.command
    time, values = fill_forward(*segment.goals, episode.position[0])
    kept = (time >= episode.time[0]) & (time <= episode.time[-1] + period(episode.time))
    return time[kept], values[kept]


def resample(
    segment: Segment, fps: float, cameras: Sequence[str], *, object_pose: bool = False, nominal: bool = True
) -> Frames:
    """``nominal`` says that ``fps`` is the rate that the source states."""
    episode, tolerance = segment.episode, _SAME_RATE if nominal else EXACT_RATE
    sent, commands = _issued(segment)
    answered = _answers_observations(sent, episode.time, fps) and segment.raw.command_time is not None
    answered = answered and (nominal or _same(fps, measured_rate(sent), tolerance))
    by_state = not answered and _same(fps, measured_rate(episode.time), tolerance)
    if by_state:
        ticks, dropped = _fill_gaps(episode.time, fps)
    elif answered or _same(fps, measured_rate(sent), tolerance):
        ticks, dropped = _fill_gaps(np.unique(sent), fps)
    else:
        ticks, dropped = _grid(episode.time, sent, fps)
    samples = np.searchsorted(episode.time, ticks + 1e-9, "right") - 1
    answers = np.searchsorted(sent, episode.time[samples])
    kept = answers < len(sent)
    if len(sent):
        # Observations before the one that the first command answered were never acted on.
        kept &= samples >= np.searchsorted(episode.time, sent[0], "right") - 1
    if not by_state and segment.raw.command_time is not None:
        # No policy acts before its cameras have a frame.
        for name in cameras:
            kept &= _image_times(segment, name, episode.time[samples]) >= segment.raw.cameras[name].time.min()
    poses = _object_poses(segment, episode.time[samples]) if object_pose else None
    if poses is not None:
        kept &= np.isfinite(poses[:, 0])  # `serve` does not act before the object is seen.
    time = episode.time[samples[kept]]
    images = {name: _images(segment, name, time) for name in cameras}
    missed = {name: _dropped_images(segment.raw.cameras[name].time, time, fps) for name in cameras}
    return Frames(
        time=time,
        position=episode.position[samples[kept]],
        action=commands[answers[kept]],
        object_pose=None if poses is None else poses[kept],
        images=images,
        dropped={"joints": dropped, **missed},
    )


def _object_poses(segment: Segment, time: FloatArray) -> FloatArray:
    """Shape (N, 7): the newest pose at each time, as a live policy gets it. NaN before the first."""
    seen, poses = segment.raw.object_poses() if segment.raw.object_poses else (np.empty(0), np.empty((0, 7)))
    if not (seen <= time.max(initial=-np.inf)).any():
        raise InputError("its object was never seen. Without --object-pose it is exported")
    never = np.full(7, np.nan)
    seen, poses = fill_forward(seen, poses, never)
    return np.vstack([never, poses])[np.searchsorted(seen, time + 1e-9, "right")]


def _answers_observations(sent: FloatArray, sampled: FloatArray, fps: float) -> bool:
    """Whether the commands carry the stamps of their observations, as ours do, at no more than ``fps``."""
    slow_enough = len(sent) > 1 and len(sent) - 2 < (1 + _SAME_RATE) * fps * np.ptp(sent)
    return bool(slow_enough and np.isin(sent, sampled).mean() > 0.9)


def _fill_gaps(time: FloatArray, fps: float) -> tuple[FloatArray, int]:
    """The times with missing ticks interpolated, and their count. A tick that is only late is not missing."""
    steps = np.diff(time) * fps
    missing = np.minimum(np.rint(steps) - 1, np.rint(steps + np.append(steps[1:], 1)) - 2).clip(0).astype(int)
    slots = np.concatenate([[0], np.cumsum(missing + 1)])
    return np.interp(np.arange(slots[-1] + 1), slots, time), int(missing.sum())


def _grid(time: FloatArray, sent: FloatArray, fps: float) -> tuple[FloatArray, int]:
    """Even ticks from the first command on, and how many find no sample or no command since the last."""
    start = max(time[0], sent[0]) if len(sent) else time[0]
    ticks = start + np.arange(int(max(time[-1] - start, 0) * fps + 1e-6) + 1) / fps
    ticks = ticks[ticks <= sent.max(initial=start) + period(time)]
    silent = [np.diff(np.searchsorted(series, ticks + 1e-9)) == 0 for series in (time, sent)]
    return ticks, int(np.sum(silent[0] | silent[1]))


def _image_times(segment: Segment, camera: str, time: FloatArray) -> FloatArray:
    """For each observation, its own time, unless the recording names the very image that the policy saw."""
    seen = segment.raw.seen.get(camera, {})
    return np.array([seen.get(moment, moment) for moment in time.tolist()])


def _images(segment: Segment, camera: str, time: FloatArray) -> Rows:
    """The newest image at each observation, as a live policy gets it."""
    if segment.raw.command_time is None:
        return segment.rows[np.searchsorted(segment.raw.time[segment.rows], time)]
    captured = np.maximum.accumulate(segment.raw.cameras[camera].time)
    newest = np.maximum(np.searchsorted(captured, _image_times(segment, camera, time), "right") - 1, 0)
    # A frame that was filled in must not show a later image than the policy saw next.
    return np.minimum.accumulate(newest[::-1])[::-1]


def _dropped_images(captured: FloatArray, time: FloatArray, fps: float) -> int:
    """How many frames a camera dropped during the episode."""
    if len(time) < 2:
        return 0
    inside = captured[(captured > time[0]) & (captured < time[-1])]
    steps = np.diff(np.unique([time[0], *inside, time[-1]])) * fps
    usual = fps / (measured_rate(captured) or fps)
    if usual > 1 + _SAME_RATE:
        return max(len(time) - len(inside) - 2, 0)
    return int((np.rint(steps) - 1).clip(0).sum())
