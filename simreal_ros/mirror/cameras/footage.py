"""A source's videos beside its joints. Pictures are decoded one at a time, and only those asked for."""

import contextlib
import dataclasses
import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from simreal_ros.arm.cameras import camera_name
from simreal_ros.arm.joints import FloatArray
from simreal_ros.episodes.episode import Episode
from simreal_ros.episodes.raw import CameraFrames, Rows
from simreal_ros.episodes.source import Source
from simreal_ros.errors import InputError
from simreal_ros.vision.images import Image, Size, size_of

logger = logging.getLogger(__name__)

_LEAST_FRAMES = 10


@dataclass(frozen=True, kw_only=True, eq=False)
class Clip:
    """One camera's frames during one continuous episode, numbered from 0."""

    episode: Episode
    time: FloatArray
    """Each frame's stamp, on the episode's clock."""
    size: Size
    stored: CameraFrames
    rows: Rows
    """Each frame's number in ``stored``."""
    damage: list[str] = field(default_factory=list)
    """Why reading stopped short, once it has."""

    def positions(self, frames: ArrayLike | slice = slice(None), lag: float = 0.0) -> FloatArray:
        """The joints' readings (..., 6) that these frames show, if pictures are ``lag`` seconds old."""
        moments = self.time[frames if isinstance(frames, slice) else np.asarray(frames)] - lag
        joints = [np.interp(moments, self.episode.time, angles) for angles in self.episode.position.T]
        return np.stack(joints, axis=-1)

    def pictures(self, frames: Sequence[int] | Rows, size: Size | None = None) -> Iterator[Image]:
        """RGB pictures of rising frame numbers, stretched to ``size``. A damaged video ends early."""
        if not len(frames):
            return
        try:
            with contextlib.closing(self.stored.frames(self.rows[np.asarray(frames)].tolist())) as decoded:
                for picture in decoded:
                    if size_of(picture) != self.size:
                        raise InputError(f"Episode {self.episode.index} has pictures of another size")
                    if size not in (None, self.size):
                        picture = np.asarray(cv2.resize(picture, size, interpolation=cv2.INTER_AREA))
                    yield picture
        except InputError as error:
            if not self.damage:
                logger.warning("%s. The rest of that episode's pictures are left out.", error)
                self.damage.append(str(error))


@dataclass(frozen=True, kw_only=True, eq=False)
class Shot:
    """One picture, and where it came from."""

    clip: Clip
    frame: int
    picture: Image

    def position(self, lag: float = 0.0) -> FloatArray:
        return self.clip.positions(self.frame, lag)


@dataclass(frozen=True, kw_only=True, eq=False)
class Footage:
    """All that one camera filmed."""

    name: str
    """The rig's name for it."""
    size: Size
    """Of its pictures as stored; (0, 0) if there are none."""
    clips: tuple[Clip, ...]
    missing: tuple[int, ...]
    """The episodes whose video is absent or unreadable."""

    def without(self, episodes: Collection[int]) -> "Footage":
        return dataclasses.replace(
            self, clips=tuple(clip for clip in self.clips if clip.episode.index not in episodes)
        )

    def size_within(self, longest: int) -> Size:
        """The pictures' size, scaled down until no side is over ``longest``."""
        scale = min(longest / max(self.size), 1.0)
        return max(round(self.size[0] * scale), 1), max(round(self.size[1] * scale), 1)

    def spread(self, most: int) -> list[Clip]:
        """Up to ``most`` clips, evenly spread over the recording."""
        count = min(most, len(self.clips))
        return [self.clips[n * len(self.clips) // count] for n in range(count)]

    def shots(self, count: int, size: Size | None = None, *, most_clips: int = 20) -> Iterator[Shot]:
        """About ``count`` pictures, evenly spread over up to ``most_clips`` clips, with a progress bar."""
        clips = self.spread(min(most_clips, count))
        for clip in tqdm(clips, f"Reading {self.name}", unit="episode", leave=False, disable=None):
            share = -(-count // len(clips))
            frames = np.unique(((np.arange(share) + 0.5) * len(clip.time) / share).astype(np.intp))
            for frame, picture in zip(frames.tolist(), clip.pictures(frames, size), strict=False):
                yield Shot(clip=clip, frame=frame, picture=picture)


def find_footage(source: Source) -> list[Footage]:
    """One for each camera that the source names, even if all its videos are absent."""
    found: dict[str, Footage] = {}
    for key in dict.fromkeys(key for segment in source.segments for key in segment.raw.cameras):
        try:
            name = camera_name(key)
        except InputError as error:
            logger.warning("A camera is left out: %s", error)
            continue
        if name in found:
            logger.warning("The camera %r is left out: another is also named %s.", key, name)
        else:
            found[name] = _footage(source, key, name)
    return list(found.values())


def _footage(source: Source, key: str, name: str) -> Footage:
    clips: list[Clip] = []
    size = None
    for segment in source.segments:
        episode, stored = segment.episode, segment.raw.cameras.get(key)
        if stored is None:
            continue
        rising = stored.time > np.fmax.accumulate(np.append(-np.inf, stored.time))[:-1]
        rows = np.flatnonzero(rising & (stored.time >= episode.time[0]) & (stored.time <= episode.time[-1]))
        if len(rows) >= _LEAST_FRAMES and (size := size or _size(stored, int(rows[0]))):
            clips.append(Clip(episode=episode, time=stored.time[rows], size=size, stored=stored, rows=rows))
    missing = {episode.index for episode in source.episodes} - {clip.episode.index for clip in clips}
    return Footage(name=name, size=size or (0, 0), clips=tuple(clips), missing=tuple(sorted(missing)))


def _size(stored: CameraFrames, row: int) -> Size | None:
    try:
        with contextlib.closing(stored.frames([row])) as pictures:
            return size_of(next(pictures))
    except InputError as error:
        logger.warning("%s. That episode's pictures are left out.", error)
        return None
