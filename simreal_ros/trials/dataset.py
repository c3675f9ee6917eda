"""The demonstrations that a study takes its task, cameras and starts from."""

import contextlib
import hashlib
import json
import logging
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from simreal_ros.arm.cameras import camera_name
from simreal_ros.episodes.raw import CameraFrames
from simreal_ros.episodes.source import load_source
from simreal_ros.errors import InputError
from simreal_ros.policies.checkpoints.source import TrainingData
from simreal_ros.tasks.recorded import recorded_task
from simreal_ros.trials.plan import DatasetEntry
from simreal_ros.vision.images import Image, size_of

logger = logging.getLogger(__name__)


class Dataset:
    """Any source, opened for its episodes' first frames. Each is decoded when it is asked for."""

    def __init__(self, path: Path, options: Mapping[str, Any]) -> None:
        """``options`` are the arguments of ``load_source``."""
        self._source = load_source(path, **options)
        # These bear only on the start pose, which the study's task keeps.
        self._options = {key: value for key, value in options.items() if key not in ("calibration", "zero")}
        self.path = self._source.path
        raws = {segment.raw.index: segment.raw for segment in reversed(self._source.segments)}
        self._frames: dict[int, dict[str, CameraFrames]] = {
            index: {camera_name(name): frames for name, frames in raws[index].cameras.items()}
            for index in sorted(raws)
        }
        self.sizes: dict[str, tuple[int, int] | None] = {}
        """Each camera's width and height. None for one whose videos are absent."""
        for index, cameras in self._frames.items():
            for name, frames in cameras.items():
                if not self.sizes.get(name):
                    self.sizes[name] = size_of(self.first_frame(index, name)) if len(frames.time) else None
        # Of the values as stored, which no flag that says how to read them changes.
        digest = hashlib.sha256(json.dumps([sorted(raws), sorted(self.sizes)]).encode())
        for index in sorted(raws):
            digest.update(raws[index].position.astype("<f4").tobytes())
        self.digest = digest.hexdigest()[:12]

    @property
    def as_training_data(self) -> TrainingData:
        return TrainingData(str(self.path.resolve()), self._source.units)

    def task_keys(self) -> dict[str, Any]:
        return {key: value for key, value in recorded_task(self._source.episodes).items() if value}

    def filmed(self, cameras: Collection[str]) -> list[int]:
        """The episodes that have frames from every one of these cameras."""
        return [
            index
            for index, own in self._frames.items()
            if cameras and all(name in own and len(own[name].time) for name in cameras)
        ]

    def first_frame(self, episode: int, camera: str) -> Image:
        with contextlib.closing(self._frames[episode][camera].frames([0])) as frames:
            return next(frames)

    def first_frames(self, most: int) -> dict[str, list[Image]]:
        """By camera, from episodes spread over the dataset."""
        found = {}
        for camera in self.sizes:
            if filmed := self.filmed([camera]):
                count = min(most, len(filmed))
                found[camera] = [
                    self.first_frame(filmed[n * len(filmed) // count], camera) for n in range(count)
                ]
        return found

    def entry(self, fixed: Collection[str]) -> DatasetEntry:
        """For a new plan, whose starts are the episodes that these fixed cameras filmed."""
        cameras = [name for name in fixed if self.sizes.get(name)]
        starts = self.filmed(cameras)
        if not starts:
            logger.warning(
                "%s has no pictures from a fixed camera of this rig, so it gives no starts. You will set "
                "the scene once a round. Download its videos to draw the starts from it.",
                self.path,
            )
        elif len(starts) < len(self._frames):
            logger.warning(
                "Starts are drawn from %d of the %d episodes in %s. The others' videos are absent.",
                *(len(starts), len(self._frames), self.path),
            )
        return DatasetEntry(
            path=str(self.path.resolve()),
            options=self._options,
            digest=self.digest,
            cameras=tuple(cameras),
            starts=tuple(starts),
        )

    def check_cameras(self, rig: Collection[str]) -> None:
        """Refuse a rig whose cameras seem misnamed. One that only lacks some may still suit its policies."""
        missing = [name for name in self.sizes if name not in rig]
        others = [name for name in rig if name not in self.sizes]
        if not missing:
            return
        flags = " ".join(f"--camera {name}=SOURCE" for name in missing)
        problem = (
            f"{self.path} was recorded with the cameras {', '.join(self.sizes)}, and this rig has "
            f"{', '.join(rig) or 'none'}. Policies know a camera by its name: give {flags}"
        )
        if others:
            raise InputError(f"{problem} in place of {', '.join(others)}.")
        if not rig:
            raise InputError(f"{problem}.")
        logger.warning("%s, unless no policy reads %s.", problem, " or ".join(missing))
