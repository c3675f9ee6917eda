"""Reading users' text files as they really save them, and writing ours so that a crash loses nothing."""

import codecs
import contextlib
import difflib
import json
import os
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import pydantic
import yaml

from simreal_ros.errors import InputError, SimrealError

MAX_DOCUMENT_BYTES = 1 << 20
MAX_DOCUMENT_VALUES = 200_000

ModelT = TypeVar("ModelT", bound=pydantic.BaseModel)


class Document(pydantic.BaseModel):
    """Base of what we read from YAML and JSON: immutable, finite, and strict about misspelt keys."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def read_text(path: Path, *, max_bytes: int = MAX_DOCUMENT_BYTES) -> str:
    """Decode UTF-8, UTF-16 or Windows-1252 text, with any line ends made ``\\n``."""
    try:
        with open(path, "rb") as stream:
            too_large = os.fstat(stream.fileno()).st_size > max_bytes
            raw = b"" if too_large else stream.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if too_large or len(raw) > max_bytes:
        raise InputError(f"{path} is over the limit of {max_bytes / 2**20:g} MiB. Is it the right file?")
    try:
        text = raw.decode("utf-16" if raw[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig")
    except UnicodeDecodeError:
        text = raw.decode("cp1252", errors="replace")
    if "\0" in text:
        raise InputError(f"{path} is not a text file. Save it as UTF-8 text.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_json(path: Path, *, max_bytes: int = MAX_DOCUMENT_BYTES) -> dict[str, Any]:
    """A JSON object. A key given twice is refused, since either reading could be wrong."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        _refuse_repeats([key for key, _ in pairs], path)
        return dict(pairs)

    try:
        return _mapping(json.loads(read_text(path, max_bytes=max_bytes), object_pairs_hook=unique), path)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}). Mend it.") from error
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply. Is it the right file?") from error


def read_yaml(path: Path) -> dict[str, Any]:
    """A YAML mapping of plain values. A key given twice is refused."""
    text = read_text(path)
    try:
        _check_nodes(yaml.compose(text, yaml.SafeLoader), path)
        return _mapping(yaml.safe_load(text), path)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{path}, line {mark.line + 1}" if mark else str(path)
        problem = getattr(error, "problem", None) or error
        raise InputError(f"{where}: not valid YAML ({problem}). Mend it.") from error
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply. Is it the right file?") from error


def _check_nodes(root: yaml.Node | None, path: Path) -> None:
    """Walk aliases as a reader would, so that a small file cannot expand into a huge one."""
    pending = [root]
    for _ in range(MAX_DOCUMENT_VALUES):
        if not pending:
            return
        node = pending.pop()
        if isinstance(node, yaml.MappingNode):
            _refuse_repeats([key.value for key, _ in node.value if isinstance(key.value, str)], path)
            pending.extend(child for pair in node.value for child in pair)
        elif isinstance(node, yaml.SequenceNode):
            pending.extend(node.value)
    raise InputError(f"{path} holds more than {MAX_DOCUMENT_VALUES:,} values. Is it the right file?")


def _refuse_repeats(keys: list[str], path: Path) -> None:
    seen = set()
    for key in keys:
        if key in seen:
            raise InputError(f"{path} gives the key {key!r} twice. Keep one.")
        seen.add(key)


def _mapping(value: object, path: Path) -> dict[str, Any]:
    if not isinstance(value, dict):
        found = "nothing" if value is None else f"a {type(value).__name__}"
        raise InputError(f"{path} should hold keys and values, but holds {found}. Is it the right file?")
    return value


def lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def tidy_keys(section: Any) -> Any:
    """Keys in any letter case, and a key with no value as if it were left out."""
    if not isinstance(section, Mapping):
        return section
    plain = {lowered(key): value for key, value in section.items()}
    # Where two keys differ only by case, validation names the odd one.
    keyed = plain if len(plain) == len(section) else section
    return {key: value for key, value in keyed.items() if value is not None}


def check_version(document: Mapping[str, Any], *, newest: int, source: Path | str) -> int:
    """The document's ``version`` (1 if it gives none). One from a later release is refused."""
    given = document.get("version", 1)
    if not str(given).removesuffix(".0").isdecimal() or (version := int(float(given))) < 1:
        raise InputError(f"{source}: version should be a whole number from 1, not {given!r}.")
    if version > newest:
        raise InputError(
            f"{source} has format version {version}, and this simreal_ros reads up to {newest}. "
            "It was written by a newer release: upgrade simreal_ros."
        )
    return version


def validate(model: type[ModelT], document: Mapping[str, Any], *, source: Path | str) -> ModelT:
    """Build ``model`` from a document, or raise an error that names each bad key."""
    try:
        return model.model_validate(document)
    except pydantic.ValidationError as error:
        problems = [_explain(model, problem) for problem in error.errors()[:8]]
        raise InputError(f"{source}: {'; '.join(problems)}.") from None


def _explain(model: type[pydantic.BaseModel], problem: Mapping[str, Any]) -> str:
    key = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "missing":
        return f"the key {key!r} is missing"
    if problem["type"] == "extra_forbidden":
        nearest = difflib.get_close_matches(str(problem["loc"][-1]).lower(), _keys(model), n=1)
        return f"unknown key {key!r}" + (f" (did you mean {nearest[0]!r}?)" if nearest else "")
    message = problem["msg"].removeprefix("Value error, ").rstrip(".")
    seen = f", not {problem['input']!r}" if message.startswith("Input should") else ""
    return f"{key}: {message}{seen[:80]}" if key else message


def _keys(model: type[pydantic.BaseModel]) -> list[str]:
    schema = model.model_json_schema()
    return [key for part in (schema, *schema.get("$defs", {}).values()) for key in part.get("properties", {})]


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes ``path`` if the block succeeds: a crash leaves the old file."""
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        with open(scratch, "rb") as written:
            os.fsync(written.fileno())
        os.replace(scratch, path)
    except OSError as error:
        raise SimrealError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with contextlib.suppress(OSError):
            scratch.unlink()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, document: Mapping[str, Any]) -> None:
    write_text(path, json.dumps(document, indent=4, allow_nan=False) + "\n")


def write_yaml(path: Path, document: Mapping[str, Any]) -> None:
    write_text(
        path, yaml.safe_dump(dict(document), sort_keys=False, default_flow_style=None, allow_unicode=True)
    )


@contextlib.contextmanager
def locked(folder: Path, *, busy: str) -> Iterator[None]:
    """Keep a second process out of a folder. ``busy`` is what that one is told."""
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        # Some network file systems have no locks.
        with contextlib.suppress(OSError):
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise SimrealError(busy) from None
        yield
    finally:
        os.close(descriptor)
