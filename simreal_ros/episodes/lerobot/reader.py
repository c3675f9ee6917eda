"""Reading LeRobot datasets, v2.0 to v3.0, without LeRobot."""

import functools
import json
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pydantic

from simreal_ros import files
from simreal_ros.arm.calibration import Calibration
from simreal_ros.arm.joints import JOINTS, FloatArray
from simreal_ros.episodes import naming
from simreal_ros.episodes.lerobot.frames import ParquetFrames, VideoFrames
from simreal_ros.episodes.lerobot.sidecar import MAX_META_BYTES, OBJECT_POSE, SIDECAR, read_sidecar
from simreal_ros.episodes.raw import MAX_FRAMES, CameraFrames, Contents, Notes, RawEpisode, Rows, group_rows
from simreal_ros.episodes.resampling import measured_rate
from simreal_ros.episodes.selection import ReadOptions, describe
from simreal_ros.errors import InputError

_STATE_KEYS = ("observation.state", "state", "observation.joint_positions", "observation.qpos")
_ACTION_KEYS = ("action", "actions")
_SO101 = re.compile(r"so[-_ ]?(arm)?[-_ ]?10[01]|so_(follower|leader)|lekiwi|xlerobot|unknown", re.I)
_LIST = pa.ListType | pa.LargeListType | pa.FixedSizeListType


class _Feature(files.Document, extra="ignore"):
    dtype: str = ""
    shape: list[int] | int | None = None
    names: Any = None


class _Info(files.Document, extra="ignore"):
    fps: float = pydantic.Field(gt=0, le=10_000)
    features: dict[str, _Feature]
    robot_type: str | None = None
    total_episodes: int | None = None
    chunks_size: int = pydantic.Field(default=1000, gt=0)
    video_path: str | None = None


def data_files(path: Path) -> list[Path]:
    """The parquet files of frames that ``path`` is or holds."""
    if path.is_file():
        return [path] if path.suffix.lower() == ".parquet" else []
    patterns = ("data/**/[!.]*.parquet", "chunk-*/[!.]*.parquet", "[!.]*.parquet")
    return next(filter(None, (sorted(path.glob(pattern)) for pattern in patterns)), [])


def read_lerobot(path: Path, options: ReadOptions, notes: Notes) -> Contents:
    """``path`` is a dataset, a part of its ``data/``, or parquet files that have lost their ``meta/``."""
    above = (folder.parent for folder in (path.absolute(), *path.absolute().parents) if folder.name == "data")
    root = next((folder for folder in (path, *above) if (folder / "meta" / "info.json").is_file()), path)
    try:
        return _Dataset(root, data_files(path), options, notes).read(whole=root == path)
    except pa.ArrowException as error:
        raise InputError(f"{path} has a parquet file that is not as LeRobot writes it: {error}.") from error


class _Dataset:
    def __init__(self, root: Path, paths: Sequence[Path], options: ReadOptions, notes: Notes) -> None:
        self._root, self._paths, self._options, self._notes = root, paths, options, notes
        described = (info := root / "meta" / "info.json").is_file()
        self._info = _read_info(info) if described else self._infer_info()
        self._stretch = self._info.fps / (options.true_fps or self._info.fps)
        """True seconds for each second that the dataset states."""
        self._sidecar = read_sidecar(root)
        self._tasks = self._meta_rows("tasks.parquet", "tasks.jsonl", "task_index")
        self._episodes = self._meta_rows("episodes/*/*.parquet", "episodes.jsonl", "episode_index")

    def _infer_info(self) -> _Info:
        """What ``meta/info.json`` would say, from the first file's columns and timestamps."""
        table = _read_parquet(self._paths[0])
        features = {}
        for name, column in zip(table.column_names, table.columns, strict=True):
            width = pc.max(pc.list_value_length(column)).as_py() if isinstance(column.type, _LIST) else 1
            is_image = pa.types.is_struct(column.type) and column.type.get_field_index("bytes") >= 0
            features[name] = _Feature(dtype="image" if is_image else "", shape=width)
        rate = measured_rate(_scalars(table["timestamp"])[:100]) if "timestamp" in features else 0.0
        if 0.1 <= rate <= 1000:
            fps, origin = round(rate) if math.isclose(rate, round(rate), rel_tol=1e-3) else rate, "timestamps"
        elif self._options.true_fps and rate == 0:
            fps, origin = self._options.true_fps, "--true-fps"
        else:
            problem = f"timestamps {1 / rate:.3g} apart, which are not seconds" if rate else "no timestamps"
            remedy = "Convert them" if rate else "Give the frame rate with --true-fps"
            raise InputError(f"{self._root} has no meta/info.json, and {problem}. {remedy}.")
        self._notes.warn(
            f"{self._root} has no meta/info.json. It is assumed to be an SO-101's LeRobot data at {fps:.4g} "
            f"frames a second (from {origin}), without videos."
        )
        return _Info(fps=fps, features=features)

    def read(self, *, whole: bool) -> Contents:
        options = self._options
        state, action = self._key(options.positions, _STATE_KEYS), self._key(options.commands, _ACTION_KEYS)
        if state == action:
            raise InputError(f"{state!r} cannot be both the positions and the commands of {self._root}.")
        arm, state_columns, action_columns = naming.pair_arm(
            self._arms(state, action), self._arms(action, state), options.arm, self._root
        )
        if not _SO101.search(robot := self._info.robot_type or "unknown"):
            self._notes.warn(f"{self._root} was recorded on a {robot!r}, which may not be an SO-101.")
        by_file = self._episodes_by_file()
        available = {index for groups in by_file.values() for index in groups}
        chosen = set(options.episodes.choose(available, self._root, self._notes))
        runs = Counter(index for groups in by_file.values() for index in groups for _ in groups[index])
        if repeated := [index for index in chosen if runs[index] > 1]:
            self._notes.warn(
                f"{self._root} has several runs under the episode numbers {describe(repeated)}. Each is "
                "split where its clock restarts."
            )
        if whole and (listed := self._info.total_episodes or 0) > runs.total():
            self._notes.warn(f"{self._root} lists {listed} episodes, but has the data of {len(available)}.")
        frames = sum(len(rows) for groups in by_file.values() for n in chosen for rows in groups.get(n, ()))
        if frames > MAX_FRAMES:
            raise InputError(
                f"{self._root} has {frames:,} frames, over the limit of {MAX_FRAMES:,}. "
                "Choose some with --episodes."
            )
        raw_episodes = []
        for path, groups in by_file.items():
            if wanted := {index: rows for index, rows in groups.items() if index in chosen}:
                columns = {state: state_columns, action: action_columns}
                raw_episodes += self._raw_episodes(path, wanted, columns, repeated)
        calibration, sidecar = self._sidecar.calibration if self._sidecar else None, self._root / SIDECAR
        return Contents(
            raw_episodes=sorted(raw_episodes, key=lambda raw: raw.index),
            arm=arm,
            rate=options.true_fps or self._info.fps,
            units=self._sidecar.units if self._sidecar else None,
            calibration=Calibration.from_dict(calibration, source=sidecar) if calibration else None,
        )

    def _key(self, given: str | None, usual: Sequence[str]) -> str:
        candidates = [given] if given else usual
        for key in candidates:
            if key in self._info.features:
                return key
        raise InputError(
            f"{self._root} has no feature {candidates[0]!r}, only: {', '.join(self._info.features)}. "
            "It needs joint positions in observation.state and their goals in action, or else in the "
            "features that --positions and --commands name."
        )

    def _arms(self, key: str, other: str) -> naming.Arms:
        feature, sibling = self._info.features[key], self._info.features[other]
        width = int(np.prod(feature.shape or 0))
        names = _flat_names(feature.names)
        if len(names) < min(width, len(JOINTS)) or not names:
            names = _flat_names(sibling.names) if feature.shape == sibling.shape else []
        if len(names) >= len(JOINTS):
            arms = naming.find_arms(names)
        else:
            arms = naming.arms_in_order(range(min(width, 13)))
            if arms:
                self._notes.say(f"{self._root} names no joints, so they are taken as {', '.join(JOINTS)}.")
        if not arms:
            raise InputError(
                f"{self._root}: {key} holds "
                f"{', '.join(names[:14]) or f'{width} unnamed values'}, which lacks "
                f"the SO-101's {', '.join(naming.missing_joints(names))}. Use a dataset of joint positions."
            )
        return arms

    def _episodes_by_file(self) -> dict[Path, dict[int, list[Rows]]]:
        """Each data file's runs by episode. The lists in ``meta/`` go stale when people edit a dataset."""
        found: dict[Path, dict[int, list[Rows]]] = {}
        damaged = []
        # Loose files without the column are one episode each.
        required = ["episode_index"] if (self._root / "meta").is_dir() else []
        for number, path in enumerate(self._paths):
            try:
                table = _read_parquet(path, ["episode_index", "frame_index"], required=required)
            except InputError as error:
                damaged.append(error)
                continue
            columns = {name: _scalars(table[name]) for name in table.column_names}
            index = columns.get("episode_index", np.full(len(table), number))
            groups = group_rows(np.nan_to_num(index, nan=-1).astype(np.int64))
            found[path] = {n: _runs(rows, columns.get("frame_index")) for n, rows in groups.items()}
        if not found:
            missing = InputError(f"{self._root} has no data/*/*.parquet. Download it whole.")
            raise damaged[0] if damaged else missing
        for problem in damaged:
            self._notes.warn(f"{problem} Its episodes are left out.")
        return found

    def _raw_episodes(
        self,
        path: Path,
        groups: Mapping[int, list[Rows]],
        columns: Mapping[str, list[int]],
        repeated: Sequence[int],
    ) -> list[RawEpisode]:
        extras = ["timestamp", "frame_index", "task_index", "next.success"]
        table = _read_parquet(path, [*columns, *extras], required=list(columns))
        position, command = (_matrix(table[key], places, f"{path}: {key}") for key, places in columns.items())
        scalars = {name: _scalars(table[name]) for name in extras if name in table.column_names}
        has_poses = self._info.features.get(OBJECT_POSE, _Feature()).shape in (7, [7])
        raw_episodes = []
        for index, rows in ((index, rows) for index, runs in groups.items() for rows in runs):
            own = {name: values[rows] for name, values in scalars.items()}
            time = self._times(own, len(rows)) * self._stretch
            raw_episodes.append(
                RawEpisode(
                    index=index,
                    time=time,
                    position=position[rows],
                    command=command[rows],
                    cameras=self._cameras(index, time, path, rows, has_video=index not in repeated),
                    object_poses=functools.partial(_object_poses, path, rows, time) if has_poses else None,
                    metadata=self._metadata(index, own),
                )
            )
        return raw_episodes

    def _times(self, scalars: Mapping[str, FloatArray], count: int) -> FloatArray:
        nominal = scalars.get("frame_index", np.arange(count)) / self._info.fps
        stamps = scalars.get("timestamp", nominal)
        if count > 1 and not np.any(np.diff(stamps) > 0):
            self._notes.warn(f"{self._root} has timestamps that never rise, so its fps sets the times.")
            return nominal
        # Stamps are float32, so the exact ones are better wherever they agree.
        return np.where(np.abs(stamps - nominal) < 1e-4, nominal, stamps)

    def _metadata(self, index: int, scalars: Mapping[str, FloatArray]) -> dict[str, Any]:
        metadata: dict[str, Any] = {}
        listed = self._episodes.get(index, {}).get("tasks")
        row = self._tasks.get(scalars["task_index"][0], {}) if "task_index" in scalars else {}
        task = row.get("task", row.get("__index_level_0__"))  # pandas' name for an index that has none
        if task := task or (listed[0] if isinstance(listed, list) and listed else None):
            metadata["instruction"] = str(task)
        if "next.success" in scalars:
            metadata["success"] = bool(np.any(scalars["next.success"] > 0))
        if self._sidecar:
            own = self._sidecar.episodes[index] if 0 <= index < len(self._sidecar.episodes) else {}
            metadata |= {"backend": self._sidecar.backend, **own}
        return metadata

    def _cameras(
        self, index: int, time: FloatArray, data: Path, rows: Rows, *, has_video: bool
    ) -> dict[str, CameraFrames]:
        """``has_video`` is false for runs that share a number, since the video is only one run's."""
        cameras: dict[str, CameraFrames] = {}
        for key, feature in self._info.features.items():
            name = re.sub(r"^observation\.(images?[._])?", "", key)
            if feature.dtype == "image":
                cameras[name] = ParquetFrames(time, data, key, rows)
            elif feature.dtype == "video":
                row = self._episodes.get(index, {})
                start = row.get(f"videos/{key}/from_timestamp") or 0.0
                path = self._video(key, index, row)
                captured = time if has_video and path.is_file() else time[:0]
                cameras[name] = VideoFrames(captured, path, start, self._info.fps, self._stretch)
        return cameras

    def _video(self, key: str, index: int, row: Mapping[str, Any]) -> Path:
        values = {
            "video_key": key,
            "episode_index": index,
            "episode_chunk": index // self._info.chunks_size,
            "chunk_index": row.get(f"videos/{key}/chunk_index", "unlisted"),
            "file_index": row.get(f"videos/{key}/file_index", "unlisted"),
        }
        # Not str.format, which would let a downloaded file reach into attributes.
        name = re.sub(
            r"\{(\w+)(?::0(\d)d)?\}",
            lambda field: str(values.get(field[1], "")).zfill(int(field[2] or 0)),
            self._info.video_path or "videos",
        )
        return self._root.joinpath(*(part for part in name.split("/") if part != ".."))

    def _meta_rows(self, pattern: str, json_lines: str, key: str) -> dict[int, dict[str, Any]]:
        """A table of ``meta/`` by its column ``key``, from v3's parquet files or else v2's JSON lines."""
        meta, rows = self._root / "meta", []
        for path in sorted(meta.glob(pattern)):
            try:
                rows += _read_parquet(path).to_pylist()
            except InputError as error:
                self._notes.warn(f"{error} Task text and videos may be missing.")
        rows = rows or self._json_lines(meta / json_lines)
        # An edit through pandas or by hand may leave an index as 3.0 or "3".
        matches = ((re.fullmatch(r"([0-9]{1,15})(\.0)?", str(row.get(key))), row) for row in rows)
        return {int(match[1]): row for match, row in matches if match}

    def _json_lines(self, path: Path) -> list[dict[str, Any]]:
        rows, bad = [], []
        text = files.read_text(path, max_bytes=MAX_META_BYTES) if path.exists() else ""
        for number, line in enumerate(text.split("\n"), 1):
            try:
                rows.append(json.loads(line.strip() or "{}"))
            except (ValueError, RecursionError):
                bad.append(number)
        if bad:
            self._notes.warn(f"{path}, line {bad[0]}: not valid JSON, so task text may be missing.")
        return [row for row in rows if isinstance(row, dict)]


def _runs(rows: Rows, frame_index: FloatArray | None) -> list[Rows]:
    """One episode's rows in order. Datasets that were joined by hand repeat a number, and restart frames."""
    if frame_index is None:
        return [rows]
    frames = frame_index[rows]
    restarts = np.flatnonzero(np.diff(frames) < 0) + 1
    # Rows that are only out of order repeat no frame, or go back far more often than episodes end.
    if len(np.unique(frames)) + len(restarts) < len(frames) and len(restarts) <= len(frames) / 10:
        return np.split(rows, restarts)
    return [rows[np.argsort(frames, kind="stable")]]


def _object_poses(path: Path, rows: Rows, time: FloatArray) -> tuple[FloatArray, FloatArray]:
    column = _read_parquet(path, [OBJECT_POSE], required=[OBJECT_POSE])[OBJECT_POSE]
    return time, _matrix(column, range(7), f"{path}: {OBJECT_POSE}")[rows]


def _read_info(path: Path) -> _Info:
    document = files.read_json(path)
    version = str(document.get("codebase_version", "")).strip().lower().removeprefix("v")
    if version.split(".")[0] not in ("2", "3"):
        raise InputError(
            f"{path} has codebase_version {document.get('codebase_version')!r}, and this simreal_ros reads "
            "v2.0, v2.1 and v3.0. Convert an older dataset with LeRobot; "
            "for a newer one, upgrade simreal_ros."
        )
    return files.validate(_Info, document, source=path)


def _flat_names(names: Any) -> list[str]:
    """The names in a list, ``{"motors": [...]}``, a list of lists, or a map from name to column."""
    if isinstance(names, Mapping):
        if all(isinstance(column, int) for column in names.values()):
            return sorted(names, key=names.__getitem__)
        shared = len(names) == 1
        return [name if shared else f"{key}_{name}" for key in names for name in _flat_names(names[key])]
    if isinstance(names, list):
        return [name for entry in names for name in _flat_names(entry)]
    return [] if names is None else [str(names)]


def _read_parquet(
    path: Path, wanted: Sequence[str] | None = None, *, required: Sequence[str] = ()
) -> pa.Table:
    """The ``wanted`` columns that it has, or else all but the bulky statistics."""
    try:
        with pq.ParquetFile(path) as file:
            names = file.schema_arrow.names
            if missing := [name for name in required if name not in names]:
                raise InputError(f"{path} lacks the column {missing[0]!r}. Download the dataset again.")
            if file.metadata.num_rows > 4 * MAX_FRAMES:
                raise InputError(f"{path} has more than {4 * MAX_FRAMES:,} rows. Split the dataset.")
            kept = [n for n in names if (not n.startswith("stats/") if wanted is None else n in wanted)]
            return file.read(kept, use_threads=False)
    except (pa.ArrowException, OSError) as error:
        if path.is_file() and path.stat().st_size < 300 and b"git-lfs" in path.read_bytes():
            raise InputError(f"{path} is a Git LFS pointer, not the data. Run `git lfs pull`.") from error
        raise InputError(
            f"{path} is not a whole parquet file. Download it again; a recording that was interrupted "
            "leaves one so."
        ) from error


def _scalars(column: pa.ChunkedArray) -> FloatArray:
    if isinstance(column.type, _LIST):
        return _matrix(column, [0], "a column")[:, 0]
    return np.array(pc.cast(column, pa.float64(), safe=False), dtype=float)


def _matrix(column: pa.ChunkedArray, places: Sequence[int], name: str) -> FloatArray:
    """These entries of each row. A row that is null or too short gives NaN."""
    if not isinstance(column.type, _LIST) or isinstance(column.type.value_type, _LIST):
        raise InputError(f"{name} should hold one list of numbers for each frame, but is {column.type}.")
    lengths = np.array(pc.fill_null(pc.list_value_length(column), 0), dtype=np.int64)
    values, whole = _scalars(pc.list_flatten(column)), lengths > max(places)
    if not whole.any():
        raise InputError(f"{name} has fewer values than meta/info.json names. Mend that file.")
    matrix = np.full((len(lengths), len(places)), np.nan)
    matrix[whole] = values[(np.cumsum(lengths) - lengths)[whole, None] + np.array(places)]
    return matrix
