"""``JointTrajectory`` messages, from a topic or inside an action's goal."""

from builtin_interfaces.msg import Duration
from trajectory_msgs.msg import JointTrajectory

from simreal_ros.arm.following import TrajectoryFollower
from simreal_ros.arm.goals import Goal
from simreal_ros.arm.trajectory import Trajectory, Waypoint
from simreal_ros.episodes.bags.messages import stamp_ns


def seconds(duration: Duration) -> float:
    return float(duration.sec + duration.nanosec / 1e9)


def read_trajectory(message: JointTrajectory) -> Trajectory:
    waypoints = [
        Waypoint(seconds(point.time_from_start), point.positions, point.velocities, point.accelerations)
        for point in message.points
    ]
    return Trajectory(message.joint_names, waypoints)


def age(message: JointTrajectory, now_ns: int) -> float:
    """Seconds since it was due to start. A stamp of zero means now."""
    return (now_ns - stamp) / 1e9 if (stamp := stamp_ns(message)) else 0.0


def follow(follower: TrajectoryFollower, message: JointTrajectory, now_ns: int) -> None:
    """Follow a message from a topic, or raise Refusal. One without points ends the motion."""
    if message.points:
        follower.start(Goal(read_trajectory(message)), age=age(message, now_ns))
    else:
        follower.hold(message.joint_names, "An empty trajectory ended it.")
