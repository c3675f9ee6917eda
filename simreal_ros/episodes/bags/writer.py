"""Writing one episode as a rosbag2 with MCAP storage, so that neither a crash nor a full disk spoils it.

Every flush ends the file with a footer, which the next overwrites, and renews ``metadata.yaml``. The bag
on disk is therefore whole at all times but during a write. Closing adds the index, so a bag without one
is read as ``interrupted``.
"""

import contextlib
import copy
import io
import json
import os
import re
import struct
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from mcap.writer import Writer
from rosbags.typesys import TypesysError

from simreal_ros import files
from simreal_ros.episodes.bags.messages import typestore
from simreal_ros.errors import InputError, SimrealError

VERSION = 1
METADATA_RECORD = "simreal_ros"
"""The MCAP metadata record whose ``json`` entry describes the episode. The last one counts."""

MARKS_FILE = "marks.json"
"""In a bag's folder: what a person said of the episode after it was closed. It overrides the record."""

FLUSH_BYTES = 4 << 20

# The newest layout that Humble reads. Later releases read it too.
_ROSBAG2_VERSION = 5
# DataEnd with no CRC, then a Footer with no summary, then the magic.
_TRAILER = struct.pack("<BQI", 0x0F, 4, 0) + struct.pack("<BQQQI", 0x02, 20, 0, 0, 0) + b"\x89MCAP0\r\n"
_FOREVER = {"sec": 9223372036, "nsec": 854775807}
_QOS = yaml.safe_dump(
    [
        {
            "history": 1,  # keep last
            "depth": 10,
            "reliability": 1,  # reliable
            "durability": 2,  # volatile
            "deadline": dict(_FOREVER),
            "lifespan": dict(_FOREVER),
            "liveliness": 1,  # automatic
            "liveliness_lease_duration": dict(_FOREVER),
            "avoid_ros_namespace_conventions": False,
        }
    ],
    sort_keys=False,
).strip()


class BagWriteError(SimrealError):
    """The disk took no more. The bag is closed, and holds all up to the last flush."""


def bag_folders(root: Path) -> list[Path]:
    """The ``episode_NNNNNN`` folders of a recording, in order."""
    found = [path for path in Path(root).glob("episode_*") if re.fullmatch(r"episode_[0-9]+", path.name)]
    return sorted(found, key=bag_number)


def bag_number(folder: Path) -> int:
    return int(folder.name.removeprefix("episode_"))


def next_bag_folder(root: Path) -> Path:
    """The name after the highest in ``root``, so that collection resumes. Nothing is created."""
    return Path(root) / f"episode_{max(map(bag_number, bag_folders(root)), default=-1) + 1:06d}"


def mark_success(folder: Path, success: bool) -> None:
    if not folder.is_dir():
        raise InputError(f"{folder} is gone, or on another host, so it cannot be marked.")
    files.write_json(folder / MARKS_FILE, {"version": VERSION, "success": success})


class _Pending(io.BytesIO):
    """Buffers what the MCAP library writes until ``BagWriter`` puts it on disk, at ``offset``."""

    offset = 0

    def tell(self) -> int:
        return self.offset + super().tell()


class BagWriter(contextlib.AbstractContextManager["BagWriter"]):
    """One new bag. Use it from one thread at a time."""

    def __init__(self, folder: Path, metadata: Mapping[str, Any] | None = None) -> None:
        self.folder = Path(folder)
        self.metadata: dict[str, Any] = {"version": VERSION}
        self.counts: Counter[str] = Counter()
        """Messages written, by topic."""
        self._path = self.folder / f"{self.folder.name}_0.mcap"
        self._channels: dict[str, tuple[int, str]] = {}
        self._schemas: dict[str, int] = {}
        self._span: tuple[int, int] | None = None
        self._unflushed = 0
        self._pending = _Pending()
        self._mcap = Writer(self._pending, chunk_size=1 << 62)
        self._mcap.start(profile="ros2")
        self._file: int | None = self._create()
        self.update(metadata or {})

    def _create(self) -> int:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            if any(self.folder.iterdir()):
                raise FileExistsError
            return os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
        except FileExistsError:
            raise InputError(f"{self.folder} exists, and is never overwritten. Name a new folder.") from None
        except OSError as error:
            raise BagWriteError(f"Cannot record to {self.folder}: {error.strerror}.") from error

    def write(self, topic: str, type_name: str, log_time_ns: int, cdr_bytes: bytes) -> None:
        """``topic`` is a full name, and ``type_name`` a stock type such as ``sensor_msgs/msg/JointState``."""
        self._descriptor()
        topic, time = "/" + topic.lstrip("/"), int(log_time_ns)
        if topic not in self._channels:
            channel = self._mcap.register_channel(
                topic, "cdr", self._schema(type_name), {"offered_qos_profiles": _QOS}
            )
            self._channels[topic] = (channel, type_name)
        self._mcap.add_message(self._channels[topic][0], time, cdr_bytes, time, self.counts[topic] % 2**32)
        self.counts[topic] += 1
        first, last = self._span or (time, time)
        self._span = (min(first, time), max(last, time))
        self._unflushed += len(cdr_bytes)
        if self._unflushed > FLUSH_BYTES:
            self.flush()

    def _schema(self, type_name: str) -> int:
        if type_name not in self._schemas:
            try:
                definition, _ = typestore().generate_msgdef(type_name, ros_version=2)
            except (KeyError, TypesysError):
                raise InputError(f"{type_name!r} is not a stock ROS 2 message type.") from None
            self._schemas[type_name] = self._mcap.register_schema(type_name, "ros2msg", definition.encode())
        return self._schemas[type_name]

    def update(self, metadata: Mapping[str, Any]) -> None:
        """Add to the episode's metadata, and flush."""
        self._descriptor()
        merged = {**self.metadata, **metadata}
        self._mcap.add_metadata(METADATA_RECORD, {"json": json.dumps(merged, default=_plain)})
        self.metadata = merged
        self.flush()

    def flush(self) -> None:
        """Hand everything to the operating system: from here on it survives ``kill -9``."""
        self._descriptor()
        self._mcap.flush()
        self._commit(_TRAILER)

    def close(self) -> None:
        """Add the index, and wait for the disk. Does nothing to a closed bag, or one that failed."""
        if self._file is None:
            return
        self.flush()
        self._mcap.finish()
        self._commit(b"", sync=True)
        os.close(self._file)
        self._file = None

    def _descriptor(self) -> int:
        if self._file is None:
            raise BagWriteError(f"The recording {self.folder} is closed.")
        return self._file

    def _commit(self, trailer: bytes, *, sync: bool = False) -> None:
        file, pending = self._descriptor(), self._pending
        try:
            _write_at(file, pending.getvalue() + trailer, pending.offset)
            if sync:
                os.fsync(file)
            self._write_metadata_yaml()
        except OSError as error:
            self._roll_back(file)
            raise BagWriteError(
                f"Cannot write {self.folder}: {error.strerror}. Is the disk full? This episode ends here, "
                "and earlier ones are whole. Free some space, or record to another disk."
            ) from error
        pending.offset = pending.tell()
        pending.truncate(pending.seek(0))
        self._unflushed = 0

    def _roll_back(self, file: int) -> None:
        """Return to the last flush, whose footer is known to fit. A bag that never began is removed."""
        self._file = None
        with contextlib.suppress(OSError):
            (self.folder / ".metadata.partial").unlink(missing_ok=True)
            if self._pending.offset:
                os.ftruncate(file, self._pending.offset + len(_TRAILER))
                _write_at(file, _TRAILER, self._pending.offset)
            else:
                self._path.unlink()
                self.folder.rmdir()
        os.close(file)

    def _write_metadata_yaml(self) -> None:
        first, last = self._span or (0, 0)
        extent = {
            "starting_time": {"nanoseconds_since_epoch": first},
            "duration": {"nanoseconds": last - first},
            "message_count": self.counts.total(),
        }
        topics = [
            {
                "topic_metadata": {
                    "name": topic,
                    "type": type_name,
                    "serialization_format": "cdr",
                    "offered_qos_profiles": _QOS,
                },
                "message_count": self.counts[topic],
            }
            for topic, (_, type_name) in self._channels.items()
        ]
        description = {
            "version": _ROSBAG2_VERSION,
            "storage_identifier": "mcap",
            **copy.deepcopy(extent),  # or YAML would write an alias
            "topics_with_message_count": topics,
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": [self._path.name],
            "files": [{"path": self._path.name, **extent}],
            # Where so101-ros-physical-ai's converter looks for the instruction.
            "custom_data": {"task": str(self.metadata.get("instruction") or "")},
        }
        text = yaml.dump(
            {"rosbag2_bagfile_information": description}, Dumper=yaml.CSafeDumper, sort_keys=False
        )
        # Not files.write_text: waiting for the disk at each flush would hold up the recorder.
        scratch = self.folder / ".metadata.partial"
        scratch.write_text(text, encoding="utf-8")
        os.replace(scratch, self.folder / "metadata.yaml")

    def __exit__(self, *_: object) -> None:
        self.close()


def _write_at(file: int, data: bytes, offset: int) -> None:
    view = memoryview(data)
    while view:
        written = os.pwrite(file, view, offset)
        view, offset = view[written:], offset + written


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return dict(value) if isinstance(value, Mapping) else str(value)
