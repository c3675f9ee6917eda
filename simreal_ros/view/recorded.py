"""A source's episodes in the viewer, end to end on one timeline."""

import contextlib
import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from simreal_ros.arm.geometry import driving
from simreal_ros.arm.joints import FloatArray
from simreal_ros.episodes.episode import Episode
from simreal_ros.episodes.raw import CameraFrames, RawEpisode
from simreal_ros.episodes.source import Source
from simreal_ros.errors import InputError
from simreal_ros.panels.recorded import recorded_geometry
from simreal_ros.tasks import BUILT_IN
from simreal_ros.tasks.loading import read_task
from simreal_ros.tasks.objects import TableObject
from simreal_ros.tasks.task import Task
from simreal_ros.twin.file import Twin
from simreal_ros.view.layout import BACKENDS, layout, legend
from simreal_ros.view.pictures import as_jpeg
from simreal_ros.view.scene import Scene, Side
from simreal_ros.vision.images import Image

logger = logging.getLogger(__name__)

MAX_FRAMES = 300_000
MAX_PICTURES = 6000
"""A browser holds the whole view in memory."""
PAUSE_S = 1.0
"""Between episodes."""


@dataclass(frozen=True)
class Prediction:
    twin: Twin
    positions: Sequence[FloatArray]
    """For each of the source's episodes, at its times."""


def check_size(source: Source) -> None:
    if (frames := sum(len(episode.time) for episode in source.episodes)) > MAX_FRAMES:
        raise InputError(
            f"{source.path} has {frames:,} frames, and the viewer holds {MAX_FRAMES:,}. "
            "Choose some episodes with --episodes."
        )


class SourceView:
    """The ghost is the prediction, or else a pair's twin. No policy is named: these may be blinded trials."""

    def __init__(
        self, scene: Scene, source: Source, prediction: Prediction | None = None, task: Task | None = None
    ) -> None:
        self._scene, self._source, self._prediction = scene, source, prediction
        self._item = _object_of(task, source)
        self._pieces: dict[RawEpisode, list[int]] = {}
        for number, segment in enumerate(source.segments):
            self._pieces.setdefault(segment.raw, []).append(number)
        self.starts: dict[int, float] = {}
        """Where each episode begins on the timeline."""
        self._shifts: dict[RawEpisode, float] = {}
        end = -PAUSE_S
        for raw in self._pieces:
            first, last = self._span(raw)
            self.starts[raw.index] = start = math.ceil(end + PAUSE_S)
            self._shifts[raw], end = start - first, start + last - first
        self.duration = end
        named = (name for raw in self._pieces for name, frames in raw.cameras.items() if len(frames.time))
        self.cameras = list(dict.fromkeys(named))

    def _span(self, raw: RawEpisode) -> tuple[float, float]:
        episodes = [self._source.episodes[number] for number in self._pieces[raw]]
        return min(one.time[0] for one in episodes), max(one.time[-1] for one in episodes)

    def send(self, title: str = "") -> None:
        """All motion first, since pictures take far longer. ``title`` replaces the episode's number."""
        self._scene.stream.send_blueprint(layout(self.cameras, live=False, duration=self.duration))
        for raw in self._pieces:
            self._send_motion(raw, title or f"Episode {raw.index}")
        count = sum(len(frames.time) for raw in self._pieces for frames in raw.cameras.values())
        if (step := math.ceil(count / MAX_PICTURES)) > 1:
            logger.info("Showing one picture in %d. For more, choose fewer episodes with --episodes.", step)
        with tqdm(total=count, desc="Pictures", unit="", leave=False, delay=2) as bar:
            for raw in self._pieces:
                for name, frames in raw.cameras.items():
                    try:
                        for time, image in self._pictures(raw, frames, step or 1):
                            self._scene.show(name, time, as_jpeg(image))
                            bar.update(step)
                    except InputError as error:
                        logger.warning("Episode %d lacks pictures of %s: %s.", raw.index, name, error)

    def _send_motion(self, raw: RawEpisode, title: str) -> None:
        shift, prediction, ghost = self._shifts[raw], self._prediction, None
        with driving(prediction.twin.geometry_on()) if prediction else contextlib.nullcontext():
            geometry = recorded_geometry(raw.metadata)
        for number in self._pieces[raw]:
            episode = self._source.episodes[number]
            time = episode.time + shift
            self._scene.move_arm("arm", time, episode.position, geometry)
            self._scene.plot("measured", time, episode.position)
            self._scene.plot("commanded", *_commands(episode, shift))
            if prediction:
                ghost = f"the prediction of the twin {prediction.twin.name!r}"
                self._scene.move_arm("twin", time, prediction.positions[number], geometry)
                self._scene.plot("twin", time, prediction.positions[number])
        self._send_object("arm", raw, shift)
        for sim in [] if prediction else self._source.contents.sim_raw_episodes:
            if sim.index == raw.index:
                ghost = "the twin"
                self._send_twin(sim, shift + (sim.metadata["origin_ns"] - raw.metadata["origin_ns"]) / 1e9)
        backend = BACKENDS.get(str(raw.metadata.get("backend")))
        heading = f"{title} ({backend})" if backend else title
        instruction = str(raw.metadata.get("instruction") or "").strip().removesuffix(".")
        heading += f": {instruction}." if instruction else "."
        self._scene.caption(self.starts[raw.index], f"{heading} {legend(ghost)}")

    def _send_twin(self, raw: RawEpisode, shift: float) -> None:
        for episode in self._source.sim_episodes:
            if episode.index == raw.index:
                time = episode.time + shift
                shown = time >= self.starts[raw.index]
                if shown.any():
                    geometry = recorded_geometry(raw.metadata)
                    self._scene.move_arm("twin", time[shown], episode.position[shown], geometry)
                    self._scene.plot("twin", time[shown], episode.position[shown])
        self._send_object("twin", raw, shift)

    def _send_object(self, side: Side, raw: RawEpisode, shift: float) -> None:
        if raw.object_poses:
            time, poses = raw.object_poses()
            if (seen := np.isfinite(poses).all(axis=1)).any():
                time = np.maximum(time[seen] + shift, self.starts[raw.index])
                self._scene.move_object(side, time, poses[seen], self._item)

    def _pictures(self, raw: RawEpisode, frames: CameraFrames, step: int) -> Iterator[tuple[float, Image]]:
        numbers = np.flatnonzero(np.isfinite(frames.time))[::step]
        if not len(numbers):
            return
        times = np.maximum(frames.time[numbers] + self._shifts[raw], self.starts[raw.index])
        times[0] = self.starts[raw.index]  # or the last episode's picture would open this one
        with contextlib.closing(frames.frames(numbers.tolist())) as images:
            yield from zip(times, images, strict=True)


def _commands(episode: Episode, shift: float) -> tuple[FloatArray, FloatArray]:
    return np.clip(episode.command_time, episode.time[0], episode.time[-1]) + shift, episode.command


def _object_of(task: Task | None, source: Source) -> TableObject | None:
    """A recording may name a built-in task. Any other name could be code, which only the user may choose."""
    names = {str(episode.metadata.get("task")) for episode in source.episodes}
    if task is None and len(names) == 1 and names <= set(BUILT_IN):
        task = read_task(names.pop())
    return task.target if task and task.has_scene else None
