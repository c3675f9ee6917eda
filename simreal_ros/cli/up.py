"""Start one arm on any backend, with an optional policy and recorder.

This is what bringup.launch.py starts. With a policy and a duration or a task, it rests the arm and ends when
the episodes are done. Otherwise it runs until Ctrl-C, which freezes the arm where it is.

Example:
  simreal up --hardware-type mujoco --policy sweep --duration 10 --record out/sweep
  simreal up --hardware-type real --usb-port /dev/ttyACM0 --calibration my_follower
"""

import argparse

from simreal_ros.cli._policy import add_loop_arguments, read_loop_options
from simreal_ros.cli._rig import add_graph_arguments, graph_options
from simreal_ros.graph.options import BRINGUP_OPTIONS
from simreal_ros.nodes.startup import run_graph


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_graph_arguments(parser, BRINGUP_OPTIONS)
    add_loop_arguments(parser)


def run(args: argparse.Namespace) -> None:
    run_graph(graph_options(args, BRINGUP_OPTIONS, **vars(read_loop_options(args))), yes=args.yes)
