"""The flags that shape a graph."""

import argparse
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from simreal_ros.cli._policy import read_loop_options
from simreal_ros.graph.options import OPTIONS, GraphOptions

_METAVARS = {"duration": "SECONDS", "record": "DIR", "usb_port": "PORT", "leader_port": "PORT"}


def add_graph_arguments(
    parser: argparse.ArgumentParser, names: Sequence[str], defaults: Mapping[str, Any] | None = None
) -> None:
    """One flag for each of these launch arguments."""
    for name in names:
        about, default = OPTIONS[name].metadata, (defaults or {}).get(name, OPTIONS[name].default)
        flags = ["--usb-port", "--port"] if name == "usb_port" else [f"--{name.replace('_', '-')}"]
        text = about["description"] + (
            f" (default: {default})" if default and about["kind"] is not bool else ""
        )
        if about["kind"] is bool:
            parser.add_argument(*flags, action=argparse.BooleanOptionalAction, default=default, help=text)
        else:
            choices = about["choices"] or None
            metavar = None if choices else _METAVARS.get(name, name.rpartition("_")[2].upper())
            parser.add_argument(
                *flags, type=about["kind"], default=default, choices=choices, metavar=metavar, help=text
            )
    parser.add_argument("--yes", action="store_true", help="move a real arm without asking first")


def graph_options(args: argparse.Namespace, names: Sequence[str], **overrides: Any) -> GraphOptions:
    given = {name: value for name in names if (value := getattr(args, name, None)) is not None}
    return GraphOptions(**given | overrides)


def loop_values(args: argparse.Namespace) -> dict[str, Any]:
    """The flags of ``add_loop_arguments``, as graph options."""
    values = dataclasses.asdict(read_loop_options(args))
    return {name: value for name, value in values.items() if value is not None}
