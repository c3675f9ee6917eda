"""The moments of a source at which a policy is asked: the same stages of the task in every episode."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from simreal_ros.arm.geometry import Geometry
from simreal_ros.arm.joints import FloatArray
from simreal_ros.episodes.episode import Episode
from simreal_ros.episodes.source import Source
from simreal_ros.errors import InputError
from simreal_ros.mirror.cameras.footage import Clip, Footage, find_footage
from simreal_ros.mirror.demonstrations import find_demonstrations
from simreal_ros.mirror.moments import object_poses
from simreal_ros.policies.protocol import PolicySpec
from simreal_ros.sysid.grasps import find_grasps
from simreal_ros.sysid.samples import command_at, interpolate
from simreal_ros.tasks.task import Task
from simreal_ros.vision.images import same_shape

logger = logging.getLogger(__name__)

MOST_EPISODES = 20
AROUND_GRASP = (-1.0, 0.5)
"""Seconds from the moment at which the jaws took hold."""
_APPROACH, _AFTERWARDS = np.array([0.1, 0.3, 0.5, 0.7]), np.array([0.2, 0.5, 0.8])
"""Shares of the time before the first grasp, and of the time after it."""
_CLOSING = np.array([-0.8, -0.4, -0.1])
"""Seconds from the first grasp."""
PER_EPISODE = len(_APPROACH) + len(_CLOSING) + len(_AFTERWARDS)

Ticks = NDArray[np.intp]


@dataclass(frozen=True, kw_only=True, eq=False)
class Moments:
    """One episode's. A tick is one of the policy's periods, counted from the episode's start."""

    episode: Episode
    rate: float
    ticks: Ticks
    grasps: FloatArray
    """When the jaws took hold, on the episode's clock."""
    clips: Mapping[str, Clip]
    object_poses: tuple[FloatArray, FloatArray] | None
    """Times and poses, for a policy that reads them."""
    instruction: str

    def time(self, ticks: Ticks) -> FloatArray:
        return self.episode.time[0] + ticks / self.rate

    def positions(self, ticks: Ticks) -> FloatArray:
        return interpolate(self.time(ticks), self.episode.time, self.episode.position)

    def frames(self, camera: str, ticks: Ticks) -> Ticks:
        """The number of the camera's latest frame at each tick."""
        return _latest(self.clips[camera].time, self.time(ticks))

    def object_pose(self, tick: int) -> FloatArray | None:
        if self.object_poses is None:
            return None
        times, poses = self.object_poses
        return poses[_latest(times, self.time(np.array([tick])))[0]].copy()

    def step_times(self, steps: int) -> FloatArray:
        """Shape (moments, steps): when each step of each moment's chunk is due."""
        return self.time(self.ticks[:, None] + np.arange(steps))

    def demonstrated(self, steps: int) -> FloatArray:
        """Shape (moments, steps, 6): the commands that followed each moment. NaN past the episode's end."""
        # A command is sent just after the position that it answers was read.
        slack = min(1 / self.rate, float(np.median(np.diff(self.episode.time)))) / 2
        times = self.step_times(steps)
        commands = command_at(self.episode, times + slack)
        commands[times > self.episode.time[-1] + slack] = np.nan
        return commands

    def around_grasps(self, steps: int) -> NDArray[np.bool_]:
        """Shape (moments, steps)."""
        since = self.step_times(steps)[..., None] - self.grasps
        return np.asarray(((since >= AROUND_GRASP[0]) & (since <= AROUND_GRASP[1])).any(axis=-1))


def _latest(stamps: FloatArray, times: FloatArray) -> Ticks:
    """A millisecond allows for stamps that were stored as float32."""
    return np.maximum(np.searchsorted(stamps, times + 1e-3, "right") - 1, 0)


def choose_moments(source: Source, spec: PolicySpec, task: Task | None, geometry: Geometry) -> list[Moments]:
    """Of the episodes that have all that the policy reads, shuffled so that any first few are a sample."""
    clips = _clips(source, spec)
    grasps = dict(zip(source.episodes, find_grasps(source.episodes), strict=True))
    filmed = [episode for episode in source.episodes if set(spec.cameras) <= set(clips[episode])]
    if not filmed:
        raise InputError(
            f"No episode of {source.path} has pictures from {' and '.join(spec.cameras)}, which the policy "
            "reads. Download the dataset's videos, or choose other --episodes."
        )
    poses = _object_poses(source, task, geometry) if spec.needs_object_pose else {}
    if spec.needs_object_pose and not (filmed := [episode for episode in filmed if episode in poses]):
        raise InputError(
            f"The policy reads the object's pose, which {source.path} neither recorded nor shows by a grasp "
            "of the task's object. Give --task, or a recording with a tracked object."
        )
    # Of an episode that was split at gaps, the longest piece.
    pieces = {episode.index: episode for episode in sorted(filmed, key=lambda episode: episode.duration)}
    usable = [pieces[index] for index in sorted(pieces)]
    # An episode without a grasp, among many with one, is likely a failed demonstration.
    grasping = [episode for episode in usable if grasps[episode]]
    usable = grasping if 2 * len(grasping) > len(usable) else usable
    chosen = [usable[n] for n in np.random.default_rng(0).permutation(len(usable))[:MOST_EPISODES]]
    held = {episode: episode.time[[grasp.first for grasp in grasps[episode]]] for episode in chosen}
    by_grasp = all(len(times) for times in held.values())
    return [
        Moments(
            episode=episode,
            rate=spec.rate,
            ticks=(_seconds(episode, held[episode], by_grasp=by_grasp) * spec.rate).astype(np.intp),
            grasps=held[episode],
            clips=clips[episode],
            object_poses=poses.get(episode),
            instruction=str(episode.metadata.get("instruction") or (task.instruction if task else "")),
        )
        for episode in chosen
    ]


def _seconds(episode: Episode, grasps: FloatArray, *, by_grasp: bool) -> FloatArray:
    if not by_grasp:
        return (np.arange(PER_EPISODE) + 0.5) / PER_EPISODE * episode.duration
    grasp = grasps[0] - episode.time[0]
    seconds = [_APPROACH * grasp, grasp + _CLOSING, grasp + _AFTERWARDS * (episode.duration - grasp)]
    return np.maximum(np.concatenate(seconds), 0.0)


def _clips(source: Source, spec: PolicySpec) -> dict[Episode, dict[str, Clip]]:
    footage = find_footage(source) if spec.cameras else []
    _check_cameras(source, spec, footage)
    clips: dict[Episode, dict[str, Clip]] = {episode: {} for episode in source.episodes}
    for camera in footage:
        for clip in camera.clips:
            clips[clip.episode][camera.name] = clip
    return clips


def _check_cameras(source: Source, spec: PolicySpec, footage: Sequence[Footage]) -> None:
    sizes = {camera.name: camera.size for camera in footage}
    if missing := [name for name in spec.cameras if name not in sizes]:
        spare = [name for name in sizes if name not in spec.cameras]
        remedy = "Give the dataset that it was trained on."
        if spare:
            remedy = (
                f"If {missing[0]} is {spare[0]}, add ,camera={missing[0]}={spare[0]} to a checkpoint's path, "
                "or rename it in the policy's spec or YAML."
            )
        raise InputError(
            f"The policy reads the camera {' and '.join(missing)}, and {source.path} has "
            f"{' and '.join(sizes) or 'no camera'}. {remedy}"
        )
    for name, size in spec.cameras.items():
        if all(sizes[name]) and not spec.resizes_images and not same_shape(sizes[name], size):
            logger.warning(
                "The policy expects %dx%d from %s, and the source's %dx%d frames are stretched to that.",
                *(*size, name, *sizes[name]),
            )


def _object_poses(
    source: Source, task: Task | None, geometry: Geometry
) -> dict[Episode, tuple[FloatArray, FloatArray]]:
    """As they were recorded, or else as the grasps show them."""
    poses = {}
    if task is not None and task.has_scene:
        for shown in find_demonstrations(source.episodes, geometry):
            poses[shown.episode] = shown.episode.time, object_poses(shown, task, geometry)
    for segment in source.segments:
        if segment.raw.object_poses and len((recorded := segment.raw.object_poses())[0]):
            poses[segment.episode] = recorded
    return poses
