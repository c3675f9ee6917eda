"""Drive any backend from a leader arm or the keyboard. This is `simreal teleop` on a launched graph."""

from launch import LaunchDescription

from simreal_ros.graph.launching import describe_launch
from simreal_ros.graph.options import ARM_OPTIONS, CAMERA_OPTIONS, LEADER_OPTIONS, VIEW_OPTIONS

PASSED = (
    "record",
    "instruction",
    "task",
    "episodes",
    "duration",
    "use_cameras",
    *CAMERA_OPTIONS,
    *LEADER_OPTIONS,
)


def generate_launch_description() -> LaunchDescription:
    return describe_launch(
        (*ARM_OPTIONS, "use_rviz", *VIEW_OPTIONS, *PASSED),
        defaults={"episodes": "", "duration": ""},
        command="teleop",
        passed=PASSED,
    )
