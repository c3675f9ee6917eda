"""Reading the raw messages of a rosbag2, in MCAP or sqlite3, even if its recorder never closed it."""

import json
import re
import struct
from collections.abc import Generator
from pathlib import Path
from typing import Any, NamedTuple

import apsw
import zstandard
from mcap import records
from mcap.exceptions import McapError
from mcap.stream_reader import StreamReader
from rosbags.rosbag2 import Reader, ReaderError

from simreal_ros import files
from simreal_ros.episodes.bags.writer import MARKS_FILE, METADATA_RECORD, VERSION
from simreal_ros.errors import InputError

MAX_RECORD_BYTES = 1 << 30

_STORAGE_SUFFIXES = (".mcap", ".db3", ".zstd")
_MAX_DEPTH = 4
# lz4 raises RuntimeError, and a bad checksum or string ValueError.
_DAMAGE = (
    McapError,
    ReaderError,
    apsw.Error,
    zstandard.ZstdError,
    struct.error,
    EOFError,
    KeyError,
    OverflowError,
    RuntimeError,
    ValueError,
)


class Message(NamedTuple):
    topic: str
    type_name: str
    log_time: int
    data: bytes


class _Marks(files.Document):
    version: int = VERSION
    success: bool


def _natural_order(path: Path) -> list[str]:
    """A sort key by which part 10 follows part 9."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"([0-9]+)", str(path))]


def _storage_files(folder: Path) -> list[Path]:
    found = (path for path in folder.glob("[!.]*") if path.suffix in _STORAGE_SUFFIXES and path.is_file())
    return sorted(found, key=_natural_order)


def find_bags(path: Path, depth: int = _MAX_DEPTH) -> list[Path]:
    """The bag that ``path`` is, or those below it. A bag is a folder, or a storage file on its own."""
    if path.is_file():
        return [path] if path.suffix in _STORAGE_SUFFIXES[:2] else []
    stored = _storage_files(path)
    one_bag = len({re.sub(r"_[0-9]+\..*", "", file.name) for file in stored}) == 1
    if stored and ((path / "metadata.yaml").exists() or (one_bag and stored[0].stem.endswith("_0"))):
        return [path]
    folders = (
        sorted((child for child in path.glob("[!.]*") if child.is_dir()), key=_natural_order) if depth else []
    )
    return stored + [bag for folder in folders for bag in find_bags(folder, depth - 1)]


class Bag:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.metadata: dict[str, Any] = {}
        """What our recorder wrote of the episode. Like ``damage``, it is known once all messages are read."""
        self.damage: str | None = None

    def messages(self) -> Generator[Message, None, None]:
        """The messages in the order of recording, up to any damage."""
        for part in self._parts():
            try:
                yield from self._from_mcap(part) if part.suffix == ".mcap" else _through_rosbags(part)
            except InputError:
                raise
            except _DAMAGE as error:
                self.damage = f"{part} is cut short or damaged" + (f" ({error})" if str(error) else "")
                if self.metadata:
                    self.metadata["interrupted"] = True

    def marks(self) -> dict[str, Any]:
        is_part = self.path.name == f"{self.path.absolute().parent.name}_0.mcap"
        if not (path := (self.path.parent if is_part else self.path) / MARKS_FILE).is_file():
            return {}
        document = files.read_json(path)
        files.check_version(document, newest=VERSION, source=path)
        return files.validate(_Marks, document, source=path).model_dump(exclude={"version"})

    def _parts(self) -> list[Path]:
        """Storage files, which need no ``metadata.yaml``, unless rosbag2 itself compressed the bag."""
        if self.path.is_file():
            return [self.path]
        description = self.path / "metadata.yaml"
        text = description.read_bytes().lower() if description.is_file() else b""
        is_compressed = re.search(rb"compression_mode: \W?(file|message)", text)
        return [self.path] if is_compressed else _storage_files(self.path)

    def _from_mcap(self, path: Path) -> Generator[Message, None, None]:
        """A sequential scan, since rosbags needs the footer that a killed recorder never writes."""
        schemas: dict[int, str] = {0: ""}
        channels: dict[int, tuple[str, str]] = {}
        with open(path, "rb") as stream:
            for record in StreamReader(
                stream, validate_crcs=True, record_size_limit=MAX_RECORD_BYTES
            ).records:
                if isinstance(record, records.Message):
                    yield Message(*channels[record.channel_id], record.log_time, record.data)
                elif isinstance(record, records.Schema):
                    schemas[record.id] = record.name
                elif isinstance(record, records.Channel):
                    is_ros2 = record.message_encoding == "cdr"
                    channels[record.id] = (record.topic, schemas[record.schema_id] if is_ros2 else "")
                elif isinstance(record, records.Metadata) and record.name == METADATA_RECORD:
                    self.metadata = dict(json.loads(record.metadata["json"]))
                    files.check_version(self.metadata, newest=VERSION, source=path)
                elif isinstance(record, records.Footer) and self.metadata and not record.summary_start:
                    # Our recorder never closed it. On a full disk, or killed, it could write no other mark.
                    self.metadata["interrupted"] = True


def _through_rosbags(path: Path) -> Generator[Message, None, None]:
    with Reader(path) as reader:
        for connection, log_time, data in reader.messages():
            yield Message(connection.topic, connection.msgtype, log_time, bytes(data))
