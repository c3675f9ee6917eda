"""The files of weights that a policy class's options name, for its digest."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

_NETWORKS = (".safetensors", ".pt", ".pth", ".ckpt", ".bin", ".onnx")
SUFFIXES = (*_NETWORKS, ".npz", ".npy", ".pkl")
_NESTED_SUFFIXES = (*_NETWORKS, ".h5", ".keras", ".msgpack", ".gguf", ".tflite", ".engine")
"""Not arrays or pickles, which in a subfolder are more often the policy's own logs."""
_MAX_DEPTH = 3
"""Of folders, as in a training run's checkpoints/last/pretrained_model."""


def direct_weights(options: Mapping[str, Any], folder: Path) -> list[Path]:
    """Those that an option names, or that lie directly in a folder that it names."""
    named = [folder / value for value in options.values() if isinstance(value, str) and value]
    paths = named + [inner for path in named if os.path.isdir(path) for inner in sorted(path.iterdir())]
    return [path for path in paths if path.suffix in SUFFIXES and os.path.isfile(path)]


def further_weights(options: Mapping[str, Any], folder: Path) -> list[Path]:
    """All others: in subfolders, in other formats, under ``~``, or named within a list or a map."""
    direct = set(direct_weights(options, folder))
    named = [folder / os.path.expanduser(text) for text in _texts(options)]
    found = [path for path in named if path.suffix.lower() in SUFFIXES + _NESTED_SUFFIXES]
    found += [inner for path in named for inner in _inside(path, _MAX_DEPTH)]
    return [path for path in found if path not in direct and os.path.isfile(path)]


def is_same_policy(*, recorded: str, now: str) -> bool:
    """Whether a ``policy_digest`` is unchanged, in all that the recorded one covers."""
    return recorded in (now, now.partition("-")[0])


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping | list):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(inner)
    elif isinstance(value, str) and value:
        yield value


def _inside(folder: Path, depth: int) -> Iterator[Path]:
    if not os.path.isdir(folder):
        return
    for path in sorted(folder.glob("[!.]*")):
        # A LeRobot checkpoint's configuration and processors change its actions too.
        is_configuration = folder.name == "pretrained_model" and path.suffix == ".json"
        if is_configuration or path.suffix.lower() in _NESTED_SUFFIXES:
            yield path
        if depth and path.name != "training_state":
            yield from _inside(path, depth - 1)
