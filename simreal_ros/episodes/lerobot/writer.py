"""Writing a LeRobot v3.0 dataset without LeRobot. It is whole after each episode, so a crash loses none."""

import json
import os
import shutil
from collections.abc import Iterable, Mapping
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from simreal_ros import files
from simreal_ros.arm.joints import FloatArray
from simreal_ros.episodes.bags.messages import Image
from simreal_ros.episodes.lerobot.sidecar import OBJECT_POSE, SIDECAR, Sidecar
from simreal_ros.episodes.trajectory import POSITION_COLUMNS
from simreal_ros.errors import InputError, SimrealError

FILES_PER_CHUNK = 1000

_FILE = "chunk-{chunk_index:03d}/file-{file_index:03d}"
_DATA_PATH = f"data/{_FILE}.parquet"
_VIDEO_PATH = f"videos/{{video_key}}/{_FILE}.mp4"
_QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
# Training reads frames at random, so every second one is a key frame. AV1's options are LeRobot's own.
_ENCODERS = {
    "h264": ("libx264", {"crf": "23", "g": "2", "bf": "0", "preset": "veryfast"}),
    "av1": ("libsvtav1", {"crf": "30", "g": "2", "preset": "12"}),
}
_POSE_NAMES = ["x", "y", "z", "qw", "qx", "qy", "qz"]
# LeRobot reads the task's text from the pandas index. Without this, it silently gets a row number.
_TASKS_AS_INDEX = {
    "index_columns": ["task"],
    "column_indexes": [],
    "columns": [
        {"name": name, "field_name": name, "pandas_type": kind, "numpy_type": dtype, "metadata": None}
        for name, kind, dtype in (("task_index", "int64", "int64"), ("task", "unicode", "object"))
    ],
    "pandas_version": "2.0.0",
}

Stats = dict[str, list[Any]]


def check_destination(root: Path) -> None:
    if root.exists() and (not root.is_dir() or any(root.iterdir())):
        raise InputError(f"{root} exists, and is never overwritten. Give --out a new folder.")


class DatasetWriter:
    """Every episode has files of its own, and must have the same cameras."""

    def __init__(self, root: Path, fps: int, sidecar: Sidecar, *, codec: str, robot_type: str) -> None:
        check_destination(root)
        if _ENCODERS[codec][0] not in av.codecs_available:
            raise InputError(f"This PyAV has no {_ENCODERS[codec][0]} encoder. Run `pip install -U av`.")
        os.environ.setdefault("SVT_LOG", "1")  # or the AV1 encoder prints its settings for every video
        self._codec, self._robot_type = codec, robot_type
        self.root, self.fps, self.units = root, fps, sidecar.units
        self.episodes = self.frames = 0
        self._sidecar = sidecar.model_dump()
        self._staging = root / ".partial"
        self._tasks: dict[str, int] = {}
        self._sizes: dict[str, tuple[int, int]] = {}
        self._histograms: dict[str, NDArray[np.int64]] = {}
        self._columns: list[dict[str, NDArray[Any]]] = []
        self._frames_in_stats = 0

    def add_episode(
        self,
        vectors: Mapping[str, FloatArray],
        images: Mapping[str, Iterable[Image]],
        task: str,
        metadata: Mapping[str, Any],
    ) -> None:
        """``vectors`` has a row a frame, by feature. An InputError from ``images`` changes nothing."""
        chunk, file = divmod(self.episodes, FILES_PER_CHUNK)
        place = {"chunk_index": chunk, "file_index": file}
        try:
            self._staging.mkdir(parents=True)
            histograms = {}
            for camera, frames in images.items():
                key = f"observation.images.{camera}"
                histograms[key] = self._encode(key, frames, _VIDEO_PATH.format(video_key=key, **place))
            columns = self._frame_columns(vectors, self._tasks.setdefault(task, len(self._tasks)))
            row = self._episode_row(columns, histograms, task, place)
            pq.write_table(_frame_table(columns), self._staged(_DATA_PATH.format(**place)))
            pq.write_table(row, self._staged(f"meta/episodes/{_FILE.format(**place)}.parquet"))
            self.episodes += 1
            self.frames += len(columns["index"])
            self._columns.append(columns)
            self._sidecar["episodes"].append(dict(metadata))
            self._histograms = {key: self._histograms.get(key, 0) + new for key, new in histograms.items()}
            self._stage_meta()
            self._publish()
        except (OSError, av.FFmpegError) as error:
            raise SimrealError(
                f"Cannot write to {self.root}: {error.strerror or error}. Is the disk full? "
                "The episodes that were finished are whole."
            ) from error
        finally:
            shutil.rmtree(self._staging, ignore_errors=True)

    def finish(self) -> None:
        """Bring the statistics up to date."""
        if self._frames_in_stats < self.frames:
            files.write_json(self.root / "meta" / "stats.json", self._stats())

    def _staged(self, name: str) -> Path:
        path = self._staging / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _publish(self) -> None:
        """Move the finished files into place: each before any that refers to it, and the totals last."""
        order = ("videos/", "meta/tasks", "data/", "meta/episodes/", "meta/s", "meta/info")
        names = [
            path.relative_to(self._staging).as_posix() for path in self._staging.rglob("*") if path.is_file()
        ]
        for name in names:
            with open(self._staging / name, "rb") as written:
                os.fsync(written.fileno())
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        for name in (name for start in order for name in names if name.startswith(start)):
            os.replace(self._staging / name, self.root / name)

    def _encode(self, key: str, images: Iterable[Image], name: str) -> NDArray[np.int64]:
        """Write a video whose frame n is at exactly n / fps, and return a histogram of each colour."""
        encoder, options = _ENCODERS[self._codec]
        histogram = np.zeros((3, 256), dtype=np.int64)
        with av.open(str(self._staged(name)), "w", format="mp4") as container:
            stream: Any = container.add_stream(encoder, rate=self.fps, options=options)
            for number, image in enumerate(images):
                height, width = self._sizes.setdefault(key, image.shape[:2])
                if number == 0:
                    stream.width, stream.height, stream.pix_fmt = (
                        width,
                        height,
                        self._pixel_format(height, width),
                    )
                if image.shape[:2] != (height, width):
                    image = np.asarray(cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA))
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="rgb24")
                frame.pts, frame.time_base = number, Fraction(1, self.fps)
                container.mux(stream.encode(frame))
                stride = max(width // 80, 1)
                histogram += [
                    np.bincount(image[::stride, ::stride, c].ravel(), minlength=256) for c in range(3)
                ]
            container.mux(stream.encode())
        return histogram

    def _frame_columns(self, vectors: Mapping[str, FloatArray], task: int) -> dict[str, NDArray[Any]]:
        numbers = np.arange(len(vectors["action"]), dtype=np.int64)
        return {
            **{key: values.astype(np.float32) for key, values in vectors.items()},
            "timestamp": (numbers / self.fps).astype(np.float32),
            "frame_index": numbers,
            "episode_index": np.full_like(numbers, self.episodes),
            "index": numbers + self.frames,
            "task_index": np.full_like(numbers, task),
        }

    def _episode_row(
        self,
        columns: Mapping[str, NDArray[Any]],
        histograms: Mapping[str, NDArray[np.int64]],
        task: str,
        place: Mapping[str, int],
    ) -> pa.Table:
        length = len(columns["index"])
        row: dict[str, Any] = {
            "episode_index": self.episodes,
            "tasks": [task],
            "length": length,
            "dataset_from_index": self.frames,
            "dataset_to_index": self.frames + length,
        }
        for folder in ("data", "meta/episodes", *(f"videos/{key}" for key in histograms)):
            row |= {f"{folder}/{name}": number for name, number in place.items()}
        for key in histograms:
            row |= {f"videos/{key}/from_timestamp": 0.0, f"videos/{key}/to_timestamp": length / self.fps}
        for key, stats in _all_stats(columns, histograms).items():
            row |= {f"stats/{key}/{name}": value for name, value in stats.items()}
        return pa.Table.from_pylist([row])

    def _stage_meta(self) -> None:
        """Write the files of ``meta/`` that cover the whole dataset."""
        tasks = {"task_index": list(self._tasks.values()), "task": list(self._tasks)}
        table = pa.table(tasks, metadata={"pandas": json.dumps(_TASKS_AS_INDEX)})
        pq.write_table(table, self._staged("meta/tasks.parquet"))
        # Quantiles need every frame, so renewing them after each episode would take quadratic time.
        if self.frames > 1.25 * self._frames_in_stats:
            self._staged("meta/stats.json").write_text(json.dumps(self._stats(), indent=4))
        self._staged(SIDECAR).write_text(json.dumps(self._sidecar))
        self._staged("meta/info.json").write_text(json.dumps(self._info(), indent=4))

    def _stats(self) -> dict[str, Stats]:
        self._frames_in_stats = self.frames
        joined = {
            key: np.concatenate([columns[key] for columns in self._columns]) for key in self._columns[0]
        }
        return _all_stats(joined, self._histograms)

    def _info(self) -> dict[str, Any]:
        names = {"action": POSITION_COLUMNS, "observation.state": POSITION_COLUMNS, OBJECT_POSE: _POSE_NAMES}
        features = {
            key: {
                "dtype": str(values.dtype),
                "shape": list(values.shape[1:]) or [1],
                "names": names.get(key),
            }
            for key, values in self._columns[0].items()
        }
        return {
            "codebase_version": "v3.0",
            "robot_type": self._robot_type,
            "total_episodes": self.episodes,
            "total_frames": self.frames,
            "total_tasks": len(self._tasks),
            "chunks_size": FILES_PER_CHUNK,
            "data_files_size_in_mb": 100,
            "video_files_size_in_mb": 200,
            "fps": self.fps,
            "splits": {"train": f"0:{self.episodes}"},
            "data_path": _DATA_PATH,
            "video_path": _VIDEO_PATH if self._histograms else None,
            "features": features | {key: self._video_feature(*self._sizes[key]) for key in self._histograms},
        }

    def _video_feature(self, height: int, width: int) -> dict[str, Any]:
        return {
            "dtype": "video",
            "shape": [height, width, 3],
            "names": ["height", "width", "channels"],
            "info": {
                "video.height": height,
                "video.width": width,
                "video.codec": self._codec,
                "video.pix_fmt": self._pixel_format(height, width),
                "video.fps": self.fps,
                "video.channels": 3,
                "is_depth_map": False,
                "has_audio": False,
            },
        }

    def _pixel_format(self, height: int, width: int) -> str:
        """H.264 can halve the colour's resolution only where both sides are even."""
        return "yuv444p" if self._codec == "h264" and (height % 2 or width % 2) else "yuv420p"


def _frame_table(columns: Mapping[str, NDArray[Any]]) -> pa.Table:
    def arrow(values: NDArray[Any]) -> pa.Array:
        return pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])

    return pa.table({key: arrow(values) if values.ndim == 2 else values for key, values in columns.items()})


def _all_stats(
    columns: Mapping[str, NDArray[Any]], histograms: Mapping[str, NDArray[np.int64]]
) -> dict[str, Stats]:
    frames = len(columns["index"])
    stats = {key: _column_stats(values.reshape(frames, -1).astype(float)) for key, values in columns.items()}
    stats |= {key: _image_stats(histogram) for key, histogram in histograms.items()}
    return {key: {**found, "count": [frames]} for key, found in stats.items()}


def _column_stats(values: FloatArray) -> Stats:
    found = {"min": values.min(0), "max": values.max(0), "mean": values.mean(0), "std": values.std(0)}
    found |= zip(_QUANTILES, np.quantile(values, list(_QUANTILES.values()), axis=0), strict=True)
    return {name: value.tolist() for name, value in found.items()}


def _image_stats(histogram: NDArray[np.int64]) -> Stats:
    """By colour, in 0..1, with the shape (3, 1, 1)."""
    levels, shares = np.arange(256) / 255, histogram / histogram.sum(axis=1, keepdims=True)
    mean = shares @ levels
    found = {"mean": mean, "std": np.sqrt(np.maximum(shares @ levels**2 - mean**2, 0))}
    for name, quantile in {"min": 1e-12, "max": 1 - 1e-12, **_QUANTILES}.items():
        found[name] = levels[np.argmax(shares.cumsum(axis=1) >= quantile, axis=1)]
    return {name: value.reshape(3, 1, 1).tolist() for name, value in found.items()}
