"""The time and memory of a whole ``simreal mirror`` on 50 episodes with two cameras, with the makers' meshes.

No public recording has all its videos within reach, so ``hidden_cameras`` draws a fixed and a wrist camera
over the first five episodes of the desk's left arm. They are enlarged to 640x480, stored as AV1 with
LeRobot's settings, and listed ten times over. ``mirror`` does not notice repeats, so it does the whole work.
"""

import json
import multiprocessing
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.desk import ABSENT
from benchmarks.hidden_cameras import MODEL, motion, write_dataset
from benchmarks.measured import measure
from benchmarks.rows import Row
from simreal_ros import files

DRAWN, EPISODES, SEED, SIZE = 5, 50, 100, (640, 480)
SECONDS, GIGABYTES = 300, 2


def _with(table: pa.Table, values: dict[str, object]) -> pa.Table:
    return pa.table(table.to_pydict() | values, schema=table.schema)


def repeat_episodes(root: Path, total: int) -> int:
    """List the dataset's episodes again, with the same videos, up to ``total``. Returns its frames."""
    info = json.loads((root / "meta" / "info.json").read_text())
    drawn, frames = info["total_episodes"], info["total_frames"]
    for number in range(drawn, total):
        old, new = (f"chunk-000/file-{one:03d}.parquet" for one in (number % drawn, number))
        data, row = (pq.read_table(root / folder / old) for folder in ("data", "meta/episodes"))
        first, frames = frames, frames + len(data)
        columns = {"episode_index": [number] * len(data), "index": range(first, frames)}
        pq.write_table(_with(data, columns), root / "data" / new)
        place = {key: [number] for key in ("episode_index", "data/file_index", "meta/episodes/file_index")}
        place |= {"dataset_from_index": [first], "dataset_to_index": [frames]}
        pq.write_table(_with(row, place), root / "meta/episodes" / new)
    files.write_json(root / "meta" / "info.json", info | {"total_episodes": total, "total_frames": frames})
    return frames


def run(quick: bool = False) -> Iterator[Row]:
    if not MODEL.is_dir():
        yield Row("`mirror` with two cameras", ABSENT)
        return
    drawn, episodes = (2, 4) if quick else (DRAWN, EPISODES)
    with tempfile.TemporaryDirectory() as scratch:
        dataset = Path(scratch) / "dataset"
        # As root, the AV1 encoder gives its process real-time priority, which `mirror` would inherit.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(write_dataset, (dataset, SEED, motion("desk", drawn)), {"size": SIZE, "codec": "av1"})
        frames = repeat_episodes(dataset, episodes)
        found = measure("mirror", dataset, "--skin", MODEL, "--out", Path(scratch) / "bench", "--json")
    placed = sum(one["position"] is not None for one in json.loads(found.printed)["cameras"].values())
    label = f"Rendered, {episodes} episodes ({frames:,} frames), two cameras at 640x480"
    result = f"{found.seconds:.0f} s, with {placed} of 2 cameras placed"
    yield Row(f"{label}: time", result, f"≤ {SECONDS} s", found.seconds <= SECONDS and placed == 2)
    gigabytes = (found.peak_bytes + found.child_peak_bytes) / 1e9
    yield Row("The same: memory", f"{gigabytes:.2f} GB", f"≤ {GIGABYTES} GB", gigabytes <= GIGABYTES)
