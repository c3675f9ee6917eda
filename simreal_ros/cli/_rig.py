"""The flags that shape a graph, and those of the commands that drive an arm through one."""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from simreal_ros.arm.cameras import parse_camera
from simreal_ros.cli._flags import check_output, explained
from simreal_ros.graph.options import (
    LEADER_OPTIONS,
    OPTIONS,
    RIG_OPTIONS,
    VIEW_OPTIONS,
    GraphOptions,
    RigOptions,
)
from simreal_ros.view import check_viewer

_METAVARS = {"duration": "SECONDS", "blend": "SECONDS", "prefetch": "SHARE", "record": "DIR"}
_CAMERA_HELP = (
    "a camera by your own name, as in front=0; may be repeated. SOURCE is an index, a device, a stream's URL "
    "or a file, and the emulated rig needs none. After it may come ,size=WxH ,rotation=90 ,fps=N and "
    ",mount=fixed or wrist"
)
_DRIVEN = tuple(name for name in RIG_OPTIONS if name != "auto_enable")


def add_option(parser: argparse._ActionsContainer, name: str, default: Any = None) -> None:
    """The flag for one launch argument."""
    if name == "cameras":
        add_camera_option(parser, _CAMERA_HELP)
        return
    about, default = OPTIONS[name].metadata, default or OPTIONS[name].default
    flags = ["--usb-port", "--port"] if name == "usb_port" else [f"--{name.replace('_', '-')}"]
    text, choices = about["description"], about["choices"] or None
    if about["kind"] is bool:
        parser.add_argument(*flags, action=argparse.BooleanOptionalAction, default=default, help=text)
        return
    if default:
        text += f" (default: {default})"
    metavar = None if choices else _METAVARS.get(name, name.rpartition("_")[2].upper())
    parser.add_argument(
        *flags, type=about["kind"], default=default, choices=choices, metavar=metavar, help=text
    )


def add_camera_option(parser: argparse._ActionsContainer, about: str, metavar: str = "NAME=SOURCE") -> None:
    camera = explained(parse_camera)
    parser.add_argument("--camera", dest="cameras", type=camera, action="append", metavar=metavar, help=about)


def add_graph_arguments(
    parser: argparse.ArgumentParser, names: Sequence[str], defaults: Mapping[str, Any] | None = None
) -> None:
    for name in names:
        add_option(parser, name, (defaults or {}).get(name))
    parser.add_argument("--yes", action="store_true", help="move a real arm without asking first")


def graph_options(args: argparse.Namespace, names: Sequence[str], **others: Any) -> GraphOptions:
    given = {name: getattr(args, name, None) for name in names} | others
    given["cameras"] = tuple(given.get("cameras") or ())
    options = GraphOptions(**{name: value for name, value in given.items() if value is not None})
    check_view(options)
    return options


def check_view(options: GraphOptions) -> None:
    """The graph would go on without a viewer that fails, so its faults are found beforehand."""
    if options.has_viewer:
        check_viewer(options.view_file)
    if options.view_file:
        check_output(Path(options.view_file).expanduser())


def add_rig_arguments(
    parser: argparse.ArgumentParser, *, leader: bool = False, view: bool = False, without: Sequence[str] = ()
) -> None:
    """``without`` names the options that the command does not offer, or defines itself."""
    names = _DRIVEN + LEADER_OPTIONS if leader else _DRIVEN
    names += VIEW_OPTIONS if view else ()
    add_graph_arguments(parser, [name for name in names if name not in without])
    parser.add_argument(
        "--attach", action="store_true", help="use the graph that already runs in the namespace"
    )


def rig_options(args: argparse.Namespace) -> RigOptions:
    graph = graph_options(args, _DRIVEN + LEADER_OPTIONS + VIEW_OPTIONS)
    return RigOptions(graph=graph, attach=args.attach, yes=args.yes)
