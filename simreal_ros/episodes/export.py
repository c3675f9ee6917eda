"""Exporting any source as a LeRobot dataset."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from simreal_ros import files
from simreal_ros.arm.units import Units, from_radians
from simreal_ros.episodes.cleaning import Segment
from simreal_ros.episodes.lerobot.sidecar import OBJECT_POSE, Sidecar
from simreal_ros.episodes.lerobot.writer import DatasetWriter
from simreal_ros.episodes.raw import Notes
from simreal_ros.episodes.resampling import EXACT_RATE, Frames, resample, source_rate
from simreal_ros.episodes.selection import describe
from simreal_ros.episodes.source import Source
from simreal_ros.errors import InputError

NO_INSTRUCTION = "Unspecified task"

_KEPT_ELSEWHERE = ("calibration", "instruction", "origin_ns")
_INCIDENTS = {
    "interrupted": "Recording was interrupted",
    "leader_lost": "The leader was lost",
    "arm_fault": "The arm stopped obeying",
}
_ORIGINS = {
    "real": "It was recorded on a real SO-101.",
    "mujoco": "It was recorded in simulation, on a MuJoCo twin of the SO-101.",
    "emulated": "It was recorded on an emulated SO-101, and is no evidence about hardware.",
}


@dataclass(frozen=True, kw_only=True)
class Exported:
    path: Path
    episodes: int
    frames: int
    fps: int
    units: Units
    cameras: tuple[str, ...]
    codec: str
    object_pose: bool
    backend: str | None
    dropped_frames: dict[str, int]
    """For ``joints`` and each camera: frames that the source lacked, filled with the previous one."""
    notes: tuple[str, ...]


def export_dataset(
    source: Source,
    out: Path,
    *,
    units: Units = "degrees",
    fps: int | None = None,
    instruction: str | None = None,
    videos: bool = True,
    successful_only: bool = False,
    codec: str = "h264",
    object_pose: bool = False,
    robot_type: str = "so_follower",
) -> Exported:
    notes = Notes(source.notes)
    segments = [s for s in source.segments if s.episode.metadata.get("success") or not successful_only]
    if not segments:
        raise InputError(
            f"No episode of {source.path} is marked as a success. Score them with `simreal score`, or "
            "leave out --successful-only."
        )
    for key, what in _INCIDENTS.items():
        if affected := [segment.episode.index for segment in segments if segment.episode.metadata.get(key)]:
            notes.warn(f"{what} in episodes {describe(affected)}. --episodes can leave them out.")
    if object_pose and not any(segment.raw.object_poses for segment in segments):
        raise InputError(
            f"{source.path} has no poses of an object: no scene/object_pose topic, and no {OBJECT_POSE} of "
            "seven values. Record with a task, or leave out --object-pose."
        )
    cameras = _cameras(segments, notes) if videos else []
    fps = fps or source_rate(segments, source.rate, cameras)
    if fps != source.rate and not source.contents.own_clock and abs(source.frame_rate / fps - 1) > EXACT_RATE:
        notes.say(f"{source.path} has {source.frame_rate:.4g} frames a second, and is resampled to {fps}.")
    if not source.calibration_known and units in ("percent", "ticks") and units != source.units:
        notes.warn(f"Values in {units} depend on the arm's ranges, which are assumed. Give --calibration.")
    calibration = source.calibration.to_dict() if source.calibration_known else None
    sidecar = Sidecar(units=units, calibration=calibration, backend=source.backend)
    writer = DatasetWriter(out, fps, sidecar, codec=codec, robot_type=robot_type)
    dropped = Counter(dict.fromkeys(["joints", *cameras], 0))
    for segment in tqdm(segments, desc="Exporting", unit="episode", leave=False, disable=None):
        try:
            frames = _frames(segment, fps, cameras, object_pose=object_pose, nominal=fps == source.rate)
            _write(writer, source, segment, frames, instruction or _instruction(segment, notes))
        except InputError as error:
            notes.warn(f"Episode {segment.episode.index} is left out: {error}.")
        else:
            dropped.update(frames.dropped)
    if not writer.episodes:
        raise InputError(f"No episode of {source.path} could be exported, for the reasons above.")
    writer.finish()
    files.write_text(out / "README.md", _card(source, units, fps))
    if +dropped:
        listed = ", ".join(f"{count:,} of {name}" for name, count in (+dropped).items())
        notes.warn(f"Dropped frames, of {writer.frames:,}: {listed}. They are filled in, to keep time.")
    return Exported(
        path=out,
        episodes=writer.episodes,
        frames=writer.frames,
        fps=fps,
        units=units,
        cameras=tuple(cameras),
        codec=codec,
        object_pose=object_pose,
        backend=source.backend,
        dropped_frames=dict(dropped),
        notes=tuple(notes),
    )


def _has_video(segment: Segment, camera: str) -> bool:
    return camera in segment.raw.cameras and len(segment.raw.cameras[camera].time) > 0


def _cameras(segments: Sequence[Segment], notes: Notes) -> list[str]:
    """A dataset has the same cameras throughout: those that at least half of the episodes have."""
    kept = []
    for name in dict.fromkeys(name for segment in segments for name in segment.raw.cameras):
        lacking = [segment.episode.index for segment in segments if not _has_video(segment, name)]
        if not re.fullmatch(r"\w[\w. -]*", name):
            notes.warn(f"The camera {name!r} is left out, since its name cannot be a folder's.")
        elif 2 * len(lacking) > len(segments):
            notes.warn(
                f"The camera {name} is left out: its video is missing for episodes {describe(lacking)}."
            )
        else:
            kept.append(name)
    return kept


def _frames(segment: Segment, fps: int, cameras: Sequence[str], **options: bool) -> Frames:
    if lacking := [name for name in cameras if not _has_video(segment, name)]:
        raise InputError(f"it has no video of {', '.join(lacking)}. --no-videos exports it")
    frames = resample(segment, fps, cameras, **options)
    if len(frames.time) < 2:
        raise InputError("fewer than two of its observations are followed by a command")
    return frames


def _instruction(segment: Segment, notes: Notes) -> str:
    metadata = segment.episode.metadata
    if text := metadata.get("instruction") or metadata.get("task"):
        return str(text)
    notes.warn(f"Episodes with no task text get {NO_INSTRUCTION!r}. Give one with --instruction.")
    return NO_INSTRUCTION


def _write(writer: DatasetWriter, source: Source, segment: Segment, frames: Frames, task: str) -> None:
    values = from_radians(np.array([frames.position, frames.action]), writer.units, source.calibration)
    # float32 hides the rounding error of converting there and back, except around zero.
    state, action = np.where(np.abs(values) < 1e-10, 0.0, values)
    metadata = {key: value for key, value in segment.episode.metadata.items() if key not in _KEPT_ELSEWHERE}
    metadata |= {"source_episode": segment.episode.index, "dropped_frames": frames.dropped}
    images = {name: segment.raw.cameras[name].frames(rows.tolist()) for name, rows in frames.images.items()}
    poses = {} if frames.object_pose is None else {OBJECT_POSE: frames.object_pose}
    writer.add_episode({"action": action, "observation.state": state, **poses}, images, task, metadata)


def _card(source: Source, units: Units, fps: float) -> str:
    """The dataset card that the Hugging Face Hub shows."""
    gripper = ", with the gripper in 0..100" if units in ("degrees", "percent") else ""
    return (
        "---\ntask_categories:\n- robotics\ntags:\n- LeRobot\n- so101\n---\n\n"
        f"A LeRobot v3.0 dataset at {fps:g} frames a second, written by `simreal export`. "
        f"States and actions are in {units}{gripper}. {_ORIGINS.get(source.backend or '', '')}".rstrip()
        + "\n"
    )
