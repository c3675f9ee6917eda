"""Names and qualities of service. All names are relative to an arm's namespace."""

from rclpy.qos import DurabilityPolicy, HistoryPolicy, QoSProfile, ReliabilityPolicy

JOINT_STATES = "follower/joint_states"
JOINT_COMMANDS = "follower/joint_commands"
BARE_COMMANDS = "follower/forward_controller/commands"
BARE_ARM_COMMANDS = "follower/arm_forward_controller/commands"
TRAJECTORIES = (
    "follower/arm_trajectory_controller/joint_trajectory",
    "follower/trajectory_controller/joint_trajectory",
)
TRAJECTORY_ACTIONS = (
    "follower/arm_trajectory_controller/follow_joint_trajectory",
    "follower/trajectory_controller/follow_joint_trajectory",
)
GRIPPER_ACTION = "follower/gripper_controller/gripper_cmd"
APPLIED_COMMANDS = "follower/applied_commands"
STATUS = "follower/status"
LEADER_STATES = "leader/joint_states"
OBJECT_POSE = "scene/object_pose"
GOAL_POSE = "scene/goal_pose"
EPISODE = "evaluation/episode"
SCORE = "evaluation/score"
DIAGNOSTICS = "diagnostics"
DESCRIPTION, TF, TF_STATIC, CLOCK = "robot_description", "tf", "tf_static", "clock"

BASE_FRAME = "base_link"

RELIABLE = QoSProfile(depth=200)
"""Two seconds of states, for a recorder that has fallen behind."""
FRAMES = QoSProfile(depth=4)
NEWEST_FRAME = QoSProfile(depth=1)
LATEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
LOSSLESS = QoSProfile(history=HistoryPolicy.KEEP_ALL, depth=0)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def camera_info(image_topic: str) -> str:
    return image_topic.removesuffix("image_raw") + "camera_info"
