"""The gate's side of a policy node's topics: it looks like an arm, and moves nothing."""

import contextlib
import functools
import json
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any

from geometry_msgs.msg import PoseStamped
from rcl_interfaces.srv import ListParameters
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.client import Client
from rclpy.context import Context
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.task import Future
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, String
from std_srvs.srv import SetBool, Trigger
from trajectory_msgs.msg import JointTrajectory

from simreal_ros.arm.joints import ARM_JOINTS, JointVector
from simreal_ros.episodes.bags.messages import TRAJECTORY, cameras_among, stamp_ns
from simreal_ros.graph.plan import join_namespace
from simreal_ros.nodes import topics
from simreal_ros.nodes.base import WAKE_S
from simreal_ros.nodes.conversions import joint_message, pose_message
from simreal_ros.nodes.gate_goals import NodeGoals
from simreal_ros.nodes.images import CameraPublisher
from simreal_ros.nodes.trajectories import read_trajectory
from simreal_ros.policies.protocol import Observation

Command = Callable[[NodeGoals, float], None]
"""Applies one message to the goals, given the episode's time at its stamp."""
OnCommand = Callable[[int, Command], None]
RETRY_S = 0.2

_COMMANDS: dict[str, tuple[type, Callable[[Any, NodeGoals, float], None]]] = {
    topics.JOINT_COMMANDS: (JointState, lambda m, goals, _: goals.set(m.position, m.name)),
    topics.BARE_COMMANDS: (Float64MultiArray, lambda m, goals, _: goals.set(m.data, ())),
    topics.BARE_ARM_COMMANDS: (Float64MultiArray, lambda m, goals, _: goals.set(m.data, ARM_JOINTS)),
    **dict.fromkeys(
        topics.TRAJECTORIES,
        (
            JointTrajectory,
            lambda m, goals, at: goals.follow(read_trajectory(m) if m.points else None, at),
        ),
    ),
}
_ANY_SENDER = QoSProfile(depth=50, reliability=ReliabilityPolicy.BEST_EFFORT)


def _take(read: Callable[..., None], on_command: OnCommand, message: Any) -> None:
    on_command(stamp_ns(message) if hasattr(message, "header") else 0, functools.partial(read, message))


class GateNode(Node):
    def __init__(self, context: Context, namespace: str, on_command: OnCommand) -> None:
        super().__init__(
            f"gate_{os.getpid()}",
            context=context,
            namespace=namespace,
            enable_rosout=False,
            start_parameter_services=False,
        )
        self.episode = self.create_publisher(String, topics.EPISODE, topics.LATCHED)
        self._states = self.create_publisher(JointState, topics.JOINT_STATES, topics.RELIABLE)
        self._poses = self.create_publisher(PoseStamped, topics.OBJECT_POSE, topics.RELIABLE)
        self._cameras: dict[str, CameraPublisher] = {}
        self._pings: dict[str, Future] = {}
        self._arm: str | None = None
        for topic, (kind, read) in _COMMANDS.items():
            self.create_subscription(kind, topic, functools.partial(_take, read, on_command), _ANY_SENDER)
        self.create_service(SetBool, "follower/enable", self._on_enable)

    def pass_stops_to(self, arm: str) -> None:
        """Keep ``follower/stop`` working under its usual name, for a person or for the node."""
        self._arm = arm
        group = ReentrantCallbackGroup()
        stop = self.create_client(Trigger, join_namespace(arm, "follower/stop"), callback_group=group)

        async def on_stop(request: Trigger.Request, _: Trigger.Response) -> Trigger.Response:
            return await self._insist(stop, request)

        self.create_service(Trigger, "follower/stop", on_stop, callback_group=group)

    def _on_enable(self, _: SetBool.Request, response: SetBool.Response) -> SetBool.Response:
        where = f" A person calls {join_namespace(self._arm, 'follower/enable')}." if self._arm else ""
        response.success, response.message = False, f"A policy cannot switch the arm's torque.{where}"
        return response

    # What is on the other side

    def _full(self, topic: str) -> str:
        return join_namespace(self.get_namespace(), topic)

    def senders(self) -> set[str]:
        """The full names of the nodes that publish commands."""
        found = (self.get_publishers_info_by_topic(self._full(topic)) for topic in _COMMANDS)
        return {join_namespace(one.node_namespace, one.node_name) for ones in found for one in ones}

    def senders_spin(self) -> bool:
        """Whether each sender with parameter services has answered. One that loads a model does not yet."""
        offered = {name for name, _ in self.get_service_names_and_types()}
        for service in {f"{sender}/list_parameters" for sender in self.senders()} & offered:
            if service not in self._pings:
                client = self.create_client(ListParameters, service)
                self._pings[service] = self._insist(client, ListParameters.Request())
        return all(ping.done() for service, ping in self._pings.items() if service in offered)

    def _insist(self, client: Client, request: Any) -> Future:
        """Ask again and again, since a request is lost if it outruns discovery."""
        answered = Future(executor=self.executor)

        def ask() -> None:
            client.call_async(request).add_done_callback(finish)

        def finish(answer: Future) -> None:
            if not answered.done():
                self.destroy_timer(timer)
                answered.set_result(answer.result())

        timer = self.create_timer(RETRY_S, ask)
        ask()
        return answered

    def has_an_arm(self) -> bool:
        return bool(self.count_publishers(self._full(topics.JOINT_STATES)) > 1)

    def is_read(self, topic: str) -> bool:
        return bool(self.count_subscribers(self._full(topic)))

    def cameras_read(self) -> list[str]:
        read = [topic for topic, _ in self.get_topic_names_and_types() if self.count_subscribers(topic)]
        return cameras_among(read, self.get_namespace())

    def topics_elsewhere(self) -> list[str]:
        """Topics that could be commands under another name."""
        kinds = {"sensor_msgs/msg/JointState", "std_msgs/msg/Float64MultiArray", TRAJECTORY}
        found = [topic for topic, types in self.get_topic_names_and_types() if kinds & set(types)]
        ours = (self._full(topics.JOINT_STATES), *([f"{self._arm}/"] if self._arm else []))
        return [topic for topic in found if self.count_publishers(topic) and not topic.startswith(ours)]

    # What it is told

    def add_camera(self, camera: str) -> None:
        self._cameras[camera] = CameraPublisher(self, camera)

    def announce(self, **episode: Any) -> None:
        self.episode.publish(String(data=json.dumps(episode)))

    def show(self, observation: Observation, velocity: JointVector, stamp: int) -> None:
        """The state goes last, since a node that answers it will want the rest by then."""
        for camera, publisher in self._cameras.items():
            publisher.publish(stamp, observation.images[camera])
        if observation.object_pose is not None:
            self._poses.publish(pose_message(stamp, observation.object_pose))
        self._states.publish(joint_message(stamp, observation.position, velocity))


@contextlib.contextmanager
def gate_node(namespace: str, on_command: OnCommand) -> Iterator[GateNode]:
    """A spinning node, in a ROS context of its own and the domain that the environment names."""
    context = Context()
    context.init(args=[], initialize_logging=False)
    node = GateNode(context, namespace, on_command)
    executor = SingleThreadedExecutor(context=context)
    executor.add_node(node)
    done = threading.Event()

    def spin() -> None:
        while not done.is_set():
            executor.spin_once(timeout_sec=WAKE_S)

    thread = threading.Thread(target=spin, name="gate", daemon=True)
    thread.start()
    try:
        yield node
    finally:
        done.set()
        thread.join()
        executor.shutdown()
        node.destroy_node()
        context.try_shutdown()
