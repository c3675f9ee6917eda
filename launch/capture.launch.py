"""Record excitation for `simreal sysid` on any backend. This is `simreal capture` on a launched graph."""

from launch import LaunchDescription

from simreal_ros.graph.launching import describe_launch
from simreal_ros.graph.options import ARM_OPTIONS

PASSED = ("record", "duration", "seed")


def generate_launch_description() -> LaunchDescription:
    return describe_launch(
        (*ARM_OPTIONS, "use_cameras", "cameras", "use_rviz", *PASSED),
        defaults={"record": "capture", "duration": "", "use_cameras": False},
        command="capture",
        passed=PASSED,
    )
