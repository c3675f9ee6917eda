"""Run one ROS node, for launch files of your own.

Launch files and `simreal up` start these for you. docs/topics.md lists each node's parameters.
This command leaves DDS as your environment has it.

Example:
  simreal node backend --ros-args -p hardware_type:=mujoco -r __ns:=/left
"""

import argparse
import gc
import importlib

from simreal_ros.nodes import NODES, require_ros


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", choices=NODES)
    parser.add_argument("--ros-args", nargs=argparse.REMAINDER, default=[], help="parameters and remappings")


def run(args: argparse.Namespace) -> None:
    require_ros()
    gc.disable()  # until the node spins: imports make many objects, and no garbage
    from simreal_ros.nodes.base import run_node

    module = importlib.import_module(f"simreal_ros.nodes.{args.kind}")
    run_node(getattr(module, NODES[args.kind]), ["--ros-args", *args.ros_args])
