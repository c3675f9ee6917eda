"""The twin under /sim and the arm under /real, in one bag. `simreal ab` starts the same graph."""

from launch import LaunchDescription

from simreal_ros.graph.launching import describe_launch
from simreal_ros.graph.options import AB_DEFAULTS, AB_OPTIONS, LOOP_OPTIONS


def generate_launch_description() -> LaunchDescription:
    return describe_launch(AB_OPTIONS + LOOP_OPTIONS, defaults=AB_DEFAULTS, paired=True)
