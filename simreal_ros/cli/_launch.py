"""Plan a launch file's graph. Only `graph/launching.py` calls this."""

import argparse
import dataclasses
import json
import sys

from simreal_ros.cli._rig import check_view
from simreal_ros.graph.isolation import dds_environment
from simreal_ros.graph.launch_request import LaunchRequest, plan_launch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("answer", type=argparse.FileType("w"), help="a user's task may print to stdout")


def run(args: argparse.Namespace) -> None:
    options, processes = plan_launch(LaunchRequest(**json.load(sys.stdin)))
    check_view(options)
    answer = {
        "environment": dds_environment(network=options.network),
        "processes": [dataclasses.asdict(process) for process in processes],
    }
    with args.answer:
        json.dump(answer, args.answer)
