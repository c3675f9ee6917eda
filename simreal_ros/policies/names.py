"""Parsing a ``--policy`` name into a checkpoint, class, server, ROS node, replay or YAML."""

import hashlib
import inspect
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from simreal_ros import plugins
from simreal_ros.arm.calibration import DEFAULT_CALIBRATION, Calibration
from simreal_ros.episodes.episode import Episode
from simreal_ros.errors import InputError, unknown_choice
from simreal_ros.policies import arguments, builtin, external, remote, weights
from simreal_ros.policies.adapter import Adapted
from simreal_ros.policies.builtin import BUILT_IN
from simreal_ros.policies.checkpoints.description import TrainingSettings
from simreal_ros.policies.checkpoints.folders import is_checkpoint, run_steps
from simreal_ros.policies.checkpoints.source import CheckpointSource, TrainingData, with_options
from simreal_ros.policies.interface import (
    Announcement,
    CameraInput,
    Interface,
    combine,
    digest_files,
    read_policy_file,
)
from simreal_ros.policies.protocol import Policy, spec_of

_INSTALLED = Path(__file__).parents[2]
_CLASS_NAME = re.compile(plugins.CLASS_PATTERN + r"(?::(?P<options>.*))?")
_OTHER_FORMS = (
    "a checkpoint's folder, module:Class, file.py:Class, a policy YAML, replay:SOURCE, a ws:// address, "
    "external, or the command that starts a ROS node"
)
_REPLAY_OPTIONS = ("episode", "arm", "units", "calibration")


class PolicySource(Protocol):
    def check(self) -> None: ...

    def load(self, task: object, calibration: Calibration) -> Policy: ...

    def identity(self) -> Any:
        """Plain data that changes when the policy does."""


def parse(name: str, folder: Path = Path(), trained_on: TrainingData | None = None) -> PolicySource:
    """Relative paths and modules are looked up from ``folder``."""
    head, _, rest = name.partition(":")
    if head.lower() in ("ws", "wss"):
        return remote.ServerSource(name)
    if head == "replay":
        return _parse_replay(rest, folder)
    if node := external.parse_node(name, folder):
        return node
    if head in BUILT_IN and (not rest or "=" in rest.partition(":")[0]):
        return _BuiltIn(
            head, f"{builtin.__name__}.{head}", plugins.class_name(head), _options(rest, name), _INSTALLED
        )
    if checkpoint := _parse_checkpoint(name, folder, trained_on):
        return checkpoint
    if match := _CLASS_NAME.fullmatch(name):
        label = f"{match['module']}:{match['name']}"
        return _Class(label, match["module"], match["name"], _options(match["options"] or "", name), folder)
    if _is_yaml(name):
        return _parse_file(folder / Path(name).expanduser(), trained_on)
    path, _ = _split_options(name)
    if os.path.isdir(folder / os.path.expanduser(path)) and path:
        raise InputError(
            f"{path} is a folder, but neither a LeRobot checkpoint nor a training run: it has no "
            f"config.json, pretrained_model or checkpoints. For a recording, give replay:{path}."
        )
    if "/" in path and ":" not in path:
        raise InputError(
            f"There is no folder {path}. Check the path, or give {_OTHER_FORMS}. "
            "Download a model from the Hub first, with `hf download NAME --local-dir DIR`."
        )
    raise InputError(f"{unknown_choice('policy', name, BUILT_IN)} Or give {_OTHER_FORMS}.")


def names_in_run(name: str, folder: Path) -> list[str]:
    """A name for each checkpoint of a training run, with the run's options. Empty for any other name."""
    path, options = _split_options(name)
    if not path or path in BUILT_IN:
        return []
    run = folder / os.path.expanduser(path)
    return [",".join([str(path / step.relative_to(run)), *options]) for step in run_steps(run)]


def _split_options(text: str) -> tuple[str, list[str]]:
    """A path, and each ``key=value`` after it. Either may hold commas of its own."""
    path, *options = re.split(r",(?=\s*[\w-]+\s*=)", text)
    return path, options


def _parse_checkpoint(name: str, folder: Path, trained_on: TrainingData | None) -> CheckpointSource | None:
    label, options = _split_options(name)
    path = folder / os.path.expanduser(label)
    if not label or not (steps := [path] if is_checkpoint(path) else run_steps(path)):
        return None
    if len(steps) > 1:
        raise InputError(
            f"{label} is a training run with {len(steps)} checkpoints, and only one policy fits here. Name "
            f"one, such as {label / steps[-1].relative_to(path)}. `trials` and `panel` take a whole run."
        )
    source = CheckpointSource(label=label, path=steps[0], settings=TrainingSettings(), trained_on=trained_on)
    pairs = (option.partition("=") for option in options)
    return with_options(source, ((key.strip(), value.strip()) for key, _, value in pairs), folder)


def further_weights(source: PolicySource) -> list[Path]:
    """The files of a class's weights that its ``identity`` does not cover."""
    inner = source.inner if isinstance(source, _WithInterface) else source
    return inner.further_weights() if isinstance(inner, _Class) else []


def _is_yaml(name: str) -> bool:
    return name.lower().endswith((".yaml", ".yml"))


def _options(text: str, name: str) -> dict[str, Any]:
    return {key: arguments.word(value) for key, value in _pairs(text, name).items()}


def _pairs(text: str, name: str) -> dict[str, str]:
    pairs = {}
    for pair in filter(None, text.split(",")):
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not equals or not key.isidentifier():
            raise InputError(f"Policy {name}: options are key=value with commas between, not {pair!r}.")
        pairs[key] = value
    return pairs


@dataclass(frozen=True)
class _Class:
    label: str
    module: str
    name: str
    options: Mapping[str, Any]
    folder: Path

    def check(self) -> None:
        plugins.find_source(self.module, self.folder)

    @cached_property
    def factory(self) -> Any:
        return plugins.find_class(self.module, self.name, self.folder, having="act")

    def load(self, task: object, calibration: Calibration) -> Policy:
        keywords = self._keywords({"task": task, "calibration": calibration})
        try:
            policy = self.factory(**keywords)
        except (Exception, SystemExit) as error:
            reason = plugins.describe_error(error).rstrip(".")
            raise InputError(f"Policy {self.label} did not start: {reason}.") from error
        if missing := [method for method in ("reset", "act") if not callable(getattr(policy, method, None))]:
            raise InputError(
                f"Policy {self.label} has no {' or '.join(missing)} method. "
                "A policy needs reset(self, seed) and act(self, observation)."
            )
        spec_of(policy)
        return policy

    def _keywords(self, context: Mapping[str, Any]) -> dict[str, Any]:
        """The user's options, and those parts of ``context`` that the constructor names."""
        parameters = inspect.signature(self.factory).parameters
        settable = [name for name in parameters if name not in context]
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
        for key in self.options:
            if key not in parameters and not takes_any:
                hint = unknown_choice("option", key, settable) if settable else "It takes no options."
                raise InputError(f"Policy {self.label}: {hint}")
        keywords = {key: value for key, value in context.items() if key in parameters and value is not None}
        keywords |= {key: self._option(key) for key in self.options}
        needs_task = "task" in parameters and parameters["task"].default is inspect.Parameter.empty
        if needs_task and "task" not in keywords:
            raise InputError(f"Policy {self.label} needs a task. Give one with --task.")
        return keywords

    def _option(self, key: str) -> Any:
        try:
            return arguments.convert(self.factory, key, self.options[key])
        except InputError as error:
            raise InputError(f"Policy {self.label}: {error}.") from error

    def _digested_options(self) -> dict[str, Any]:
        """The options to digest: converted as the release did, or as text where that loses digits."""
        options = arguments.each_word(self.options, lambda word: word.guess)
        for key, value in arguments.each_word(self.options, lambda word: word.value).items():
            if value != options[key] and self._option(key) != options[key]:
                options[key] = value
        return options

    def identity(self) -> Any:
        options = self._digested_options()
        source = plugins.find_source(self.module, self.folder)
        return [self.name, options, digest_files([source, *weights.direct_weights(options, self.folder)])]

    def further_weights(self) -> list[Path]:
        return weights.further_weights(self._digested_options(), self.folder)


class _BuiltIn(_Class):
    def identity(self) -> Any:
        revision = vars(self.factory).get("revision")
        return super().identity() if revision is None else [self.label, self._digested_options(), revision]


@dataclass(frozen=True)
class _Replay:
    path: Path
    options: Mapping[str, Any]
    """Arguments of ``load_source``."""

    def check(self) -> None:
        if not os.path.exists(self.path):
            raise InputError(f"There is no {self.path} to replay. Check the path.")

    def load(self, task: object, calibration: Calibration) -> Policy:
        from simreal_ros.policies.replay import Replay  # which loads Arrow

        return Replay(self._episode(calibration), calibration)

    def identity(self) -> Any:
        episode = self._episode(DEFAULT_CALIBRATION)
        played = (episode.position[0], episode.command_time, episode.command)
        return [hashlib.sha256(values.tobytes()).hexdigest() for values in played]

    def _episode(self, rig: Calibration) -> Episode:
        """The chosen episode, or the first. Joint spans that the source does not tell are the ``rig``'s."""
        from simreal_ros.episodes.source import load_source  # which loads Arrow

        likely = None if rig == DEFAULT_CALIBRATION else rig
        source = load_source(self.path, **self.options, commands_only=True, likely_calibration=likely)
        return source.episodes[0]


def _parse_replay(text: str, folder: Path) -> _Replay:
    path, rest = _split_options(text)
    if not path:
        raise InputError("Say what to replay, as in replay:recordings/pick,episode=3.")
    options = _pairs(",".join(rest), "replay")
    for key in options:
        if key not in _REPLAY_OPTIONS:
            raise InputError(f"Policy replay: {unknown_choice('option', key, _REPLAY_OPTIONS)}")
    if "episode" in options:
        episode = options["episodes"] = options.pop("episode")
        if not episode.isdecimal():
            raise InputError(f"Policy replay: episode is one number, such as 3, not {episode!r}.")
    return _Replay(folder / Path(path).expanduser(), options)


@dataclass(frozen=True)
class _WithInterface:
    """A policy in this process, with the units and images that a policy YAML gives it."""

    inner: PolicySource
    given: Interface
    source: str

    def check(self) -> None:
        self.inner.check()

    def load(self, task: object, calibration: Calibration) -> Policy:
        policy = self.inner.load(task, calibration)
        own: dict[str, Any] = {}
        if spec := getattr(policy, "spec", None):
            own["rate"] = spec.rate
            if spec.cameras:
                own["cameras"] = {name: CameraInput(size=size) for name, size in spec.cameras.items()}
        if type(policy).__module__.startswith("simreal_ros."):
            own |= {"units": "radians", "joints": Interface().joints}
        interface = combine(Announcement(**own), self.given, "its policy's spec", self.source)
        return Adapted(policy, interface, calibration, doubt_units="units" not in own)

    def identity(self) -> Any:
        return [self.inner.identity(), self.given.stated]


def _parse_file(path: Path, trained_on: TrainingData | None) -> PolicySource:
    document = read_policy_file(path)
    if _is_yaml(document.policy) and not external.parse_node(document.policy.strip(), path.parent):
        raise InputError(f"{path}: policy names another YAML file. Name a checkpoint, a server or a class.")
    try:
        inner = parse(document.policy.strip(), path.parent, trained_on)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    if isinstance(inner, external.NodeSource):
        if unusable := set(document.stated) - {"rate", "family"}:
            raise InputError(
                f"{path}: a ROS node takes no {', '.join(sorted(unusable))}. It speaks radians on the usual "
                "topics, and its cameras and size go under options."
            )
        options = document.stated | arguments.each_word(document.options, lambda word: word.value)
        return external.with_options(inner, options, str(path))
    if isinstance(inner, _Class):
        # A path among the options is meant from the YAML's folder, wherever the command runs.
        options = {key: _beside(path, value) for key, value in {**inner.options, **document.options}.items()}
        inner = replace(inner, options=options)
    elif document.options:
        hint = " A checkpoint's follow its path." if isinstance(inner, CheckpointSource) else ""
        raise InputError(f"{path}: only a class takes options. Remove the key.{hint}")
    if isinstance(inner, CheckpointSource):
        return replace(inner, given=document, source=str(path))
    if isinstance(inner, remote.ServerSource):
        return remote.ServerSource(inner.url, document, str(path))
    return _WithInterface(inner, document, str(path))


def _beside(file: Path, option: Any) -> Any:
    """An option that names a file or folder next to ``file``, made absolute."""
    value = option.guess if isinstance(option, arguments.Word) else option
    is_path = isinstance(value, str) and ("/" in value or Path(value).suffix in weights.SUFFIXES)
    return str(file.parent.resolve() / value) if is_path and os.path.exists(file.parent / value) else option
