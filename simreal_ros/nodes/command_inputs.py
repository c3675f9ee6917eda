"""Every topic and action by which the backend is commanded, and noticing two senders among them."""

import importlib.util
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rclpy.subscription import Subscription
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

from simreal_ros.arm.envelope import Refusal
from simreal_ros.arm.following import TrajectoryFollower
from simreal_ros.arm.joints import ARM_JOINTS
from simreal_ros.episodes.bags.messages import stamp_ns
from simreal_ros.graph.plan import join_namespace
from simreal_ros.nodes import topics, trajectories
from simreal_ros.nodes.base import GraphNode
from simreal_ros.nodes.clocks import JointCommand
from simreal_ros.nodes.senders import SenderWatch

FIGHT_S = 4.0
"""How long two senders stay in the diagnostics after their last clash."""

_GOALS: dict[str, tuple[type, Callable[[Any], JointCommand]]] = {
    topics.JOINT_COMMANDS: (JointState, lambda m: JointCommand(m.position, m.name, stamp_ns(m))),
    topics.BARE_COMMANDS: (Float64MultiArray, lambda m: JointCommand(m.data, bare=True)),
    topics.BARE_ARM_COMMANDS: (Float64MultiArray, lambda m: JointCommand(m.data, ARM_JOINTS, bare=True)),
}


class CommandInputs:
    def __init__(
        self,
        node: GraphNode,
        follower: TrajectoryFollower,
        *,
        command: Callable[[JointCommand], None],
        arm_time: Callable[[], int],
        refused: Callable[[Refusal], None],
        warn: Callable[[str], None],
    ) -> None:
        self._node, self._follower = node, follower
        self._command, self._arm_time, self._refused, self._warn = command, arm_time, refused, warn
        self._senders, self._fight = SenderWatch(), ""
        for topic, (kind, _) in _GOALS.items():
            self._subscribe(kind, topic)
        for topic in topics.TRAJECTORIES:
            self._subscribe(JointTrajectory, topic)
        if importlib.util.find_spec("control_msgs"):  # It has no wheel.
            from simreal_ros.nodes.actions import serve_actions

            serve_actions(node, follower, arm_time, refused)

    @property
    def fight(self) -> str:
        """What to say of two senders that clashed just now. Empty if none did."""
        return self._fight if time.monotonic() - self._senders.fought_at < FIGHT_S else ""

    def forget_senders(self) -> None:
        self._senders = SenderWatch()

    def _subscribe(self, kind: type, topic: str) -> None:
        def on_message(message: Any, info: Mapping[str, Any]) -> None:
            names, known = self._take(topic, message), self.fight
            # Before rclpy 9.1.1 there is no publisher's ID, and each topic counts as one sender.
            sender = topic, str(info.get("publisher_gid"))
            if self._senders.hear(sender, names, time.monotonic()) and not known:
                self._report_fight()

        # Humble gives a callback the message alone.
        callback = on_message if hasattr(Subscription, "CallbackType") else lambda m: on_message(m, {})
        self._node.create_subscription(kind, topic, callback, topics.RELIABLE)

    def _take(self, topic: str, message: Any) -> Sequence[str]:
        """Act on a message, and return the joints that it names."""
        if topic in _GOALS:
            self._command(command := _GOALS[topic][1](message))
            return command.names
        try:
            trajectories.follow(self._follower, message, self._arm_time())
        except Refusal as refusal:
            self._refused(refusal)
        return list(message.joint_names)

    def _report_fight(self) -> None:
        node = self._node
        names = {
            join_namespace(publisher.node_namespace, publisher.node_name)
            for topic in (*_GOALS, *topics.TRAJECTORIES)
            for publisher in node.get_publishers_info_by_topic(join_namespace(node.get_namespace(), topic))
        }
        self._fight = (
            f"Two senders are commanding the same joints. End all but one of {', '.join(sorted(names))}."
        )
        self._warn(self._fight)
