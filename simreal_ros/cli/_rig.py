"""The flags of the commands that drive an arm themselves: capture, teleop and trials."""

import argparse
from collections.abc import Sequence

from simreal_ros.cli._graph import add_graph_arguments, graph_options
from simreal_ros.graph.options import LEADER_OPTIONS, RIG_OPTIONS, RigOptions

_OPTIONS = tuple(name for name in RIG_OPTIONS if name != "auto_enable")


def add_rig_arguments(
    parser: argparse.ArgumentParser, *, leader: bool = False, without: Sequence[str] = ()
) -> None:
    """``without`` names the options that the command does not offer, or defines itself."""
    names = _OPTIONS + LEADER_OPTIONS if leader else _OPTIONS
    add_graph_arguments(parser, [name for name in names if name not in without])
    parser.add_argument(
        "--attach", action="store_true", help="use the graph that already runs in the namespace"
    )


def rig_options(args: argparse.Namespace) -> RigOptions:
    return RigOptions(graph=graph_options(args, _OPTIONS + LEADER_OPTIONS), attach=args.attach, yes=args.yes)
