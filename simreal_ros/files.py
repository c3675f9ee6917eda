"""Reading text, JSON and YAML files with clear errors, and writing files atomically."""

import contextlib
import difflib
import io
import json
import logging
import os
import re
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import pydantic
import yaml
from bs4.dammit import UnicodeDammit

from simreal_ros.errors import InputError, SimrealError

MAX_DOCUMENT_BYTES = 1 << 20
MAX_DOCUMENT_VALUES = 200_000

# The unquoted values that YAML 1.1 and 1.2 read alike. Any other (010, 1e3, no, 2026-01-05) stays text until
# a model gives it its key's type. That is 1.2's reading, and keeps a digest such as 12e45678 whole.
_TYPED = re.compile(r"|~|null|true|false|<<|[-+]?(0|[1-9]\d*|0x[\da-f]+|\d*\.(\d*(e.\d+)?|inf|nan))", re.I)
_COMMENTED_VALUE = re.compile(r" +(#[\da-f]+)[ \t]*( #|$)", re.I | re.M)

# Latin-1 decodes any bytes, so bs4 warns of lost characters only where a file is empty.
logging.getLogger("bs4.dammit").setLevel(logging.ERROR)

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
    text = UnicodeDammit(raw, user_encodings=["utf-8", "windows-1252", "latin-1"]).unicode_markup or ""
    if "\0" in text:
        raise InputError(f"{path} is not a text file. Save it as UTF-8 text.")
    return io.IncrementalNewlineDecoder(None, translate=True).decode(text, final=True)


def read_json(path: Path, *, max_bytes: int = MAX_DOCUMENT_BYTES) -> dict[str, Any]:
    """A JSON object. A key given twice is refused, since either reading could be wrong."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        _refuse_repeats(key for key, _ in pairs)
        return dict(pairs)

    text = read_text(path, max_bytes=max_bytes)
    with _parsing(path):
        document = json.loads(text, object_pairs_hook=unique)
    return _mapping(document, path)


class YamlLoader(yaml.composer.Composer, yaml.CSafeLoader):
    """libyaml's parser, with YAML 1.2's values and our limits."""

    def __init__(self, text: str) -> None:
        yaml.CSafeLoader.__init__(self, text)
        self.anchors, self._text, self._values = {}, text, 0
        self._sizes: dict[yaml.Node, int] = {}

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        is_text = kind is yaml.ScalarNode and not _TYPED.fullmatch(value)
        return self.DEFAULT_SCALAR_TAG if is_text else super().resolve(kind, value, implicit)

    def compose_node(self, parent: Any, index: Any) -> Any:
        """An alias counts as all that it stands for, so that a small file cannot expand into a huge one."""
        before, is_alias = self._values, self.check_event(yaml.AliasEvent)
        node: Any = super().compose_node(parent, index)
        self._values += self._sizes.get(node, MAX_DOCUMENT_VALUES) if is_alias else 1
        self._sizes[node] = self._values - before
        if self._values > MAX_DOCUMENT_VALUES:
            raise ValueError(f"it holds more than {MAX_DOCUMENT_VALUES:,} values")
        if isinstance(node, yaml.MappingNode):
            _refuse_repeats(key.value for key, _ in node.value if isinstance(key.value, str))
        elif node.tag.endswith(":null") and (
            lost := _COMMENTED_VALUE.match(self._text, node.start_mark.index)
        ):
            problem = f"# starts a comment, so {lost[1]} needs quotes: '{lost[1]}'"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
        return node


def read_yaml(path: Path, loader: type[YamlLoader] = YamlLoader) -> dict[str, Any]:
    """A YAML mapping of plain values. A key given twice is refused."""
    text = read_text(path)
    with _parsing(path):
        document = yaml.load(text, loader)  # noqa: S506 (it is a safe loader)
    return _mapping(document, path)


@contextlib.contextmanager
def _parsing(path: Path) -> Iterator[None]:
    """Turn a parser's errors into messages that name the file."""
    try:
        yield
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}). Mend it.") from error
    except yaml.MarkedYAMLError as error:
        # libyaml puts the end of the file on a line of its own.
        mark = error.context_mark if "flow" in str(error.context) else error.problem_mark
        where = f"{path}, line {mark.line + 1}" if mark else path
        raise InputError(f"{where}: not valid YAML ({error.problem}). Mend it.") from error
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply. Is it the right file?") from error
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:  # as a mistagged value raises
        raise InputError(f"Cannot read {path}: {str(error).partition(';')[0]}. Mend it.") from error


def _refuse_repeats(keys: Iterable[str]) -> None:
    if repeated := [key for key, count in Counter(keys).items() if count > 1]:
        raise ValueError(f"it gives the key {repeated[0]!r} twice")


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
    if not re.fullmatch(r"\d{1,9}(\.0)?", str(given)) or (version := int(float(given))) < 1:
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


def write_yaml(path: Path, document: Mapping[str, Any], *, header: str = "") -> None:
    """``header`` is lines of comment."""
    text = yaml.safe_dump(dict(document), sort_keys=False, default_flow_style=None, allow_unicode=True)
    write_text(path, header + text)


@contextlib.contextmanager
def locked(folder: Path, *, busy: str) -> Iterator[None]:
    """Keep a second process out of a folder. ``busy`` is the message that it gets."""
    import portalocker  # slow to import, and absent where `serve` runs

    descriptor: Any = os.open(folder, os.O_RDONLY)
    try:
        with contextlib.suppress(portalocker.LockException):  # Some network file systems have no locks.
            try:
                portalocker.lock(descriptor, portalocker.LOCK_EX | portalocker.LOCK_NB)
            except portalocker.AlreadyLocked:
                raise SimrealError(busy) from None
        yield
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def inside(directory: Path) -> Iterator[None]:
    """``contextlib.chdir``, which Python 3.10 lacks."""
    here = os.getcwd()
    os.chdir(directory)
    try:
        yield
    finally:
        os.chdir(here)
