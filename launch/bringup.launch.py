"""One arm on any backend, with an optional policy and recorder. `simreal up` starts the same graph."""

from launch import LaunchDescription

from simreal_ros.graph.launching import describe_launch
from simreal_ros.graph.options import BRINGUP_OPTIONS, LOOP_OPTIONS


def generate_launch_description() -> LaunchDescription:
    return describe_launch(BRINGUP_OPTIONS + LOOP_OPTIONS)
