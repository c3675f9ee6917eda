"""Sending goals to an arm, and noticing when someone else does."""

from collections import deque

from action_msgs.msg import GoalStatus, GoalStatusArray
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

from simreal_ros.episodes.bags.messages import stamp_ns
from simreal_ros.nodes import topics
from simreal_ros.nodes.calls import ServiceCaller
from simreal_ros.nodes.inbox import Inbox

_OTHER_COMMANDS = (
    (Float64MultiArray, topics.BARE_COMMANDS),
    (Float64MultiArray, topics.BARE_ARM_COMMANDS),
    *((JointTrajectory, topic) for topic in topics.TRAJECTORIES),
)
_GOALS = [f"{action}/_action/status" for action in (*topics.TRAJECTORY_ACTIONS, topics.GRIPPER_ACTION)]


class CommandSender:
    """Knows its own commands by their content, since rclpy names a message's sender only from 9.1.1."""

    def __init__(self, caller: ServiceCaller) -> None:
        self._caller = caller
        self._publisher = caller.node.create_publisher(JointState, caller.name(topics.JOINT_COMMANDS), 100)
        self._sent: deque[tuple[int, bytes]] = deque(maxlen=topics.RELIABLE.depth)
        self._inboxes: list[Inbox] = []

    def send(self, message: JointState) -> None:
        self._sent.appendleft(_content(message))
        self._publisher.publish(message)

    def listen(self) -> None:
        """Begin listening for other senders, and forget what they have sent so far."""
        caller = self._caller
        self._inboxes = self._inboxes or [
            Inbox(caller.node, kind, caller.name(topic), topics.RELIABLE)
            for kind, topic in (
                (JointState, topics.JOINT_COMMANDS),
                *_OTHER_COMMANDS,
                *((GoalStatusArray, topic) for topic in _GOALS),
            )
        ]
        self.heard_another()

    def heard_another(self) -> bool:
        """Whether another sender has commanded the arm since the last call."""
        heard = [received.message for inbox in self._inboxes for received in inbox.take()]
        return any(map(self._is_anothers, heard))

    def _is_anothers(self, message: object) -> bool:
        if isinstance(message, GoalStatusArray):
            return any(goal.status == GoalStatus.STATUS_ACCEPTED for goal in message.status_list)
        return not isinstance(message, JointState) or _content(message) not in self._sent

    @property
    def readers(self) -> int:
        """How many subscriptions receive its commands, beside its own."""
        return int(self._publisher.get_subscription_count()) - bool(self._inboxes)


def _content(message: JointState) -> tuple[int, bytes]:
    return stamp_ns(message), bytes(message.position)
