"""A policy class's options, converted from the text that the user typed to its constructor's types."""

import contextlib
import inspect
import json
import re
import sys
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from types import SimpleNamespace
from typing import Any

import pydantic
import yaml

from simreal_ros import files
from simreal_ros.errors import InputError


@dataclass(frozen=True)
class Word:
    """An unquoted value, whose type is not known until the class is."""

    text: str
    guess: Any
    """The number, boolean or other value that the text looks like."""

    @property
    def loses_digits(self) -> bool:
        """Whether the guess is a number that no longer shows the text's digits, as for 010000 or 1.10."""
        if type(self.guess) not in (int, float) or re.search("[xbn]", self.text.lower()):
            return False
        padded = re.search(r"^[-+]?0[\d_]|\.\d+0$|:", self.text)
        return bool(padded) or len(self.text) > 400 or Decimal(self.text) != Decimal(repr(self.guess))

    @property
    def value(self) -> Any:
        return self.text if self.loses_digits else self.guess


def word(text: str) -> Word:
    """A value from the command line, where it may be any JSON."""
    for convert in (lambda text: json.loads(text.lower() if text.isalpha() else text), float):
        with contextlib.suppress(ValueError):
            return Word(text, convert(text))
    return Word(text, text)


class OptionsLoader(files.YamlLoader):
    """Reads each unquoted value under a policy YAML's ``options`` as a ``Word``."""

    def construct_document(self, node: Any) -> Any:
        document = super().construct_document(node)
        for key, options in node.value if isinstance(document, dict) else ():
            if str(key.value).strip().lower() == "options":
                document[key.value] = self._words(options, document[key.value])
        return document

    def _words(self, node: Any, value: Any) -> Any:
        if isinstance(value, dict):
            nodes = {self.construct_object(key): inner for key, inner in node.value}
            return {key: self._words(nodes[key], inner) for key, inner in value.items()}
        if isinstance(value, list):
            return list(map(self._words, node.value, value))
        if value is None or node.style:
            return value
        # yes, off and 1_000 convert as in YAML 1.1, since classes without annotations rely on it.
        tag = yaml.resolver.Resolver().resolve(yaml.ScalarNode, node.value, (True, False))
        is_typed = isinstance(value, str) and tag.endswith((":bool", ":int", ":float"))
        return Word(node.value, yaml.safe_load(node.value) if is_typed else value)


def each_word(value: Any, convert: Callable[[Word], Any]) -> Any:
    if isinstance(value, Mapping):
        return {key: each_word(inner, convert) for key, inner in value.items()}
    if isinstance(value, list):
        return [each_word(inner, convert) for inner in value]
    return convert(value) if isinstance(value, Word) else value


def _unannotated(option: Word) -> Any:
    is_exponent = option.guess == option.text and re.fullmatch(r"[-+]?\d*\.?\d+[eE][-+]?\d+", option.text)
    return (word(option.text) if is_exponent else option).value


def convert(factory: Any, name: str, option: Any) -> Any:
    """The option as the annotation of ``factory``'s parameter types it. A float default counts as one."""
    parameters = inspect.signature(factory).parameters
    parameter = parameters.get(name) or list(parameters.values())[-1]
    value, text = each_word(option, _unannotated), each_word(option, lambda option: option.text)
    if parameter.annotation is parameter.empty:
        wants_float = (
            isinstance(parameter.default, float) and isinstance(option, Word) and option.loses_digits
        )
        return word(text).guess if wants_float else value
    try:
        scope = getattr(factory.__init__, "__globals__", vars(sys.modules[factory.__module__]))
        holder = SimpleNamespace(__annotations__={name: parameter.annotation})
        adapter = pydantic.TypeAdapter(typing.get_type_hints(holder, scope, include_extras=True)[name])
    except Exception:  # a type that pydantic does not know, or that only a type checker imports
        return value
    for candidate in (value, text):
        try:
            typed = None if candidate is None else adapter.validate_python(candidate)
        except pydantic.ValidationError as error:
            problem = error.errors()[0]["msg"].partition(",")[0].removeprefix("Input ")
        else:
            # pydantic would make true the number 1, and hide the mistake from the class's own check.
            return candidate if isinstance(candidate, bool) and type(typed) in (int, float) else typed
    raise InputError(f"the option {name} {problem}, not {text!r}")
