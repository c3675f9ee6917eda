"""A trial's recording as a short video, with the twin's run of the same start to its right."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import av
import cv2
import numpy as np

from simreal_ros.episodes.bags.reader import read_bags
from simreal_ros.episodes.raw import Notes
from simreal_ros.episodes.selection import ReadOptions, Selection
from simreal_ros.errors import InputError
from simreal_ros.panels.clips import open_video
from simreal_ros.vision.images import Image, write_image

FPS = 10
HEIGHT = 288
QUALITY = 26
MAX_SECONDS = 600
"""Also bounds the work where a camera's clock has jumped."""
_BANNER = 32
_DARK = 30
_RIGS = {"real": "real arm", "emulated": "emulated rig", "mujoco": "MuJoCo rehearsal"}


class TrialFootage:
    """One camera of a trial's bag, at ``FPS`` from the policy's first observation.

    The recorder starts some time before the policy does, so time counts from the first command, less the
    imposed ``latency``. The camera is the first of ``preferred`` that the bag has, or else a fixed one.
    """

    def __init__(self, bag: Path, *, preferred: Sequence[str] = (), latency: float = 0.0) -> None:
        options = ReadOptions(
            episodes=Selection(None), arm=None, positions=None, commands=None, true_fps=None
        )
        (episode,) = read_bags(bag, [bag], options, Notes()).raw_episodes
        if not episode.cameras:
            raise InputError("The recording has no camera.")
        names = [*preferred, *sorted(episode.cameras, key=lambda name: name == "wrist")]
        self.camera = next(name for name in names if name in episode.cameras)
        self._frames = episode.cameras[self.camera]
        captured = np.maximum.accumulate(self._frames.time)
        start = episode.goals[0].min() - latency if episode.goals else captured[0]
        end = np.clip(captured[-1], start, start + MAX_SECONDS)
        times = np.arange(start, end + 0.5 / FPS, 1 / FPS)
        self._numbers = np.searchsorted((captured[:-1] + captured[1:]) / 2, times).tolist()
        with contextlib.closing(self._frames.frames([0])) as first:
            height, width = next(first).shape[:2]
        self.size = 2 * round(HEIGHT * width / height / 2), HEIGHT  # H.264 needs even sides.

    def pictures(self) -> Iterator[Image]:
        for picture in self._frames.frames(self._numbers):
            yield np.asarray(cv2.resize(picture, self.size, interpolation=cv2.INTER_AREA), np.uint8)


def write_clip(path: Path, trial: TrialFootage, hardware_type: str, twin: Path | None, remark: str) -> None:
    """Write the clip, and its last picture as ``poster_of(path)``. The side that ends first stands still.

    ``twin`` is a video of the trial's size, at ``FPS``. Each side is named in the picture, so that an
    emulated clip cannot pass for a real one.
    """
    sides = {_RIGS[hardware_type]: trial.pictures()} | ({"twin": _decoded(twin)} if twin else {})
    size = trial.size[0] * len(sides), HEIGHT + _BANNER
    with open_video(path, size, FPS, QUALITY, comment=remark) as write:
        latest: dict[str, tuple[Image, int]] = {}
        for number, pictures in enumerate(itertools.zip_longest(*sides.values())):
            for name, picture in zip(sides, pictures, strict=True):
                if picture is not None:
                    latest[name] = picture, number
            frame = np.hstack([_captioned(name, *latest[name]) for name in sides])
            frame[:, trial.size[0] : trial.size[0] + 4] = _DARK
            write(frame)
        write_image(poster_of(path), frame)


def poster_of(clip: Path) -> Path:
    return clip.with_suffix(".jpg")


def remark_of(clip: Path) -> str | None:
    """What ``write_clip`` stored, or None if the clip is missing or damaged."""
    try:
        with av.open(str(clip), format="mp4") as container:
            return container.metadata.get("comment", "") if container.streams.video else None
    except av.FFmpegError:
        return None


def _decoded(path: Path) -> Iterator[Image]:
    with av.open(str(path)) as container:
        for frame in container.decode(video=0):
            yield np.asarray(frame.to_ndarray(format="rgb24"), np.uint8)


def _captioned(name: str, picture: Image, number: int) -> Image:
    banner = np.full((_BANNER, picture.shape[1], 3), _DARK, np.uint8)
    text, scale = f"{name}  {number / FPS:.1f} s", min(0.8, picture.shape[1] / 440)
    cv2.putText(banner, text, (8, 23), cv2.FONT_HERSHEY_SIMPLEX, scale, (255, 255, 255), 2, cv2.LINE_AA)
    return np.vstack([banner, picture])
