"""The frames of a LeRobot dataset's cameras, from its videos or from images inside its parquet files."""

import math
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from simreal_ros.arm.joints import FloatArray
from simreal_ros.episodes.bags.messages import Image, decode_picture
from simreal_ros.episodes.raw import Rows
from simreal_ros.errors import InputError

_SHORTEST_SEEK = 0.3
"""Seconds. Decoding this far costs about as much as a seek."""


@dataclass(frozen=True, eq=False)
class VideoFrames:
    time: FloatArray
    """Empty where the video was not downloaded."""
    path: Path
    start: float
    """Where the episode begins in a file that may hold many."""
    fps: float
    stretch: float
    """Seconds of ``time`` for each second of the video."""

    def frames(self, numbers: Sequence[int]) -> Generator[Image, None, None]:
        import av

        wanted = self.start + self.time[list(numbers)] / self.stretch
        try:
            with av.open(str(self.path), format="mp4") as container:
                stream = container.streams.video[0]
                frame, key_time, key_spacing = None, math.inf, math.inf
                for moment in wanted - 0.5 / self.fps:
                    # A seek goes back to a key frame, so it saves nothing unless one lies on the way.
                    if frame is None or moment - frame.time > max(2 * key_spacing, _SHORTEST_SEEK):
                        container.seek(int(max(moment, 0) * av.time_base))
                        decoded = container.decode(stream)
                        frame = next(decoded)
                        key_time = frame.time
                    while frame.time < moment:
                        frame = next(decoded)
                        if frame.key_frame:
                            key_time, key_spacing = frame.time, frame.time - key_time
                    yield np.asarray(frame.to_ndarray(format="rgb24"), dtype=np.uint8)
        except (av.FFmpegError, IndexError, StopIteration, UnicodeError) as error:
            raise InputError(f"{self.path} is damaged, or ends before its episode does") from error


@dataclass(frozen=True, eq=False)
class ParquetFrames:
    time: FloatArray
    path: Path
    column: str
    rows: Rows

    def frames(self, numbers: Sequence[int]) -> Generator[Image, None, None]:
        with pq.ParquetFile(self.path) as file:
            if self.column not in file.schema_arrow.names:
                raise InputError(f"{self.path} lacks the column {self.column!r}")
            cells = (cell for batch in file.iter_batches(32, columns=[self.column]) for cell in batch[0])
            at, cell = -1, None
            for row in self.rows[list(numbers)]:
                if row < at:
                    raise InputError(f"{self.path} holds its frames out of order")
                while at < row:
                    at, cell = at + 1, next(cells)
                picture = cell.as_py() if cell is not None else None
                yield decode_picture(picture.get("bytes") or b"" if isinstance(picture, dict) else b"")
