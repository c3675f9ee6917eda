"""Run one policy on the twin and on the arm, and record both sides in one bag an episode.

This is what ab.launch.py starts. Each episode waits for the arm to be enabled, homes it, and copies its pose
to the twin. `shadow` gives the twin the arm's applied commands, which isolates the control gap; `closed_loop`
gives each side its own instance of the policy, with the same seed. Episodes last 10 s unless told otherwise.

Example:
  simreal ab --policy sweep --mode shadow --out out/pair
  simreal ab --hardware-type real --calibration my_follower --policy sweep --episodes 3 --out out/ab
"""

import argparse

from simreal_ros.cli._policy import add_loop_arguments, read_loop_options
from simreal_ros.cli._rig import add_graph_arguments, graph_options
from simreal_ros.graph.options import AB_DEFAULTS, AB_OPTIONS
from simreal_ros.nodes.startup import run_graph


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_graph_arguments(parser, [name for name in AB_OPTIONS if name != "record"], AB_DEFAULTS)
    parser.add_argument(
        "--out", "--record", dest="record", required=True, metavar="DIR", help="where the bags go"
    )
    add_loop_arguments(parser)


def run(args: argparse.Namespace) -> None:
    run_graph(graph_options(args, AB_OPTIONS, **vars(read_loop_options(args))), yes=args.yes, paired=True)
