"""Any ROS node as a ``Policy``: observations go out on the usual topics, and commands come back as actions.

The node never meets the arm. One that we start has a DDS domain to itself, and the arm's graph leaves its
namespace to one that the user starts. So a command has no way to the arm but through ``act``.
"""

import contextlib
import logging
import os
import subprocess
import sys
import threading
import time

from rclpy.duration import Duration

from simreal_ros.arm.envelope import Refusal
from simreal_ros.arm.joints import JointVector
from simreal_ros.errors import InputError, ServerError, SimrealError
from simreal_ros.graph import keeper
from simreal_ros.graph.isolation import claim_namespace, dds_environment, private_domain
from simreal_ros.graph.plan import join_namespace
from simreal_ros.graph.supervisor import start_child
from simreal_ros.nodes import topics
from simreal_ros.nodes.gate_goals import NodeGoals
from simreal_ros.nodes.gate_node import Command, gate_node
from simreal_ros.policies.chunks import BadAction
from simreal_ros.policies.external import NodeSource
from simreal_ros.policies.protocol import Observation, PolicySpec

logger = logging.getLogger(__name__)

APPEAR_S = 100.0
DISCOVERY_S = 1.0
"""For the rest of a node's topics to be discovered, once one has been."""
HEAD_START_S = 0.1
"""For a node to take in that an episode has begun or ended."""
ANSWER_SHARE = 1 / 3
"""Of a period. A command that comes within it goes out on the same tick."""
NATIVE_SIZE = (640, 480)


class Gate:
    def __init__(self, source: NodeSource, task: object) -> None:
        self._options, self._task = source.options, getattr(task, "name", None)
        self._instruction = ""
        self._changed = threading.Condition()
        self._opened: int | None = None
        """The stamp at which this episode began. None while the gate is shut."""
        self._shut_at = 0.0
        self._goals = NodeGoals()
        self._last: Observation | None = None
        self._heard, self._echoed, self._stamp = 0, 0, 0
        self._problem = ""
        self._process: subprocess.Popen[bytes] | None = None
        self._stack = contextlib.ExitStack()
        try:
            if source.options.command:
                self._start(source)
            else:
                self._meet(source)
            self._node.announce(running=False, seed=None, instruction="", task=self._task)
            self._await_node()
            self.spec = self._spec()
        except BaseException:
            self.close()
            raise

    # Finding the node

    def _start(self, source: NodeSource) -> None:
        self._stack.enter_context(private_domain())
        command = [sys.executable, "-I", "-S", keeper.__file__, *source.words]
        self._process = start_child(command, stdout=2, folder=source.folder)
        self._stack.callback(self._process.wait)
        self._stack.callback(self._process.terminate)
        self._node = self._stack.enter_context(
            gate_node(join_namespace(self._options.namespace), self._on_command)
        )
        logger.info("Started the policy's node, alone in ROS domain %s.", os.environ["ROS_DOMAIN_ID"])

    def _meet(self, source: NodeSource) -> None:
        namespace, arm = source.namespace, source.namespaces and source.namespaces.arm
        if not arm:
            os.environ.update(dds_environment(network=False))
        try:
            self._stack.enter_context(claim_namespace(namespace))
        except SimrealError:
            raise _taken(namespace) from None
        self._node = self._stack.enter_context(gate_node(namespace, self._on_command))
        if arm:
            self._node.pass_stops_to(arm)

    def _await_node(self) -> None:
        node, deadline = self._node, time.monotonic() + APPEAR_S
        while not (node.senders() and (node.senders_spin() or self._heard)):
            if ended := self._ended():
                raise InputError(f"The policy's node did not start: {ended}, after any output of its own.")
            if time.monotonic() > deadline:
                raise ServerError(self._not_found())
            time.sleep(0.05)
        time.sleep(DISCOVERY_S)
        if node.has_an_arm():  # Another driver's, which would obey what the node says of our observations.
            raise _taken(node.get_namespace())

    def _not_found(self) -> str:
        node = self._node
        if senders := node.senders():
            return f"{' and '.join(sorted(senders))} did not begin to spin within {APPEAR_S:g} s."
        wanted = join_namespace(node.get_namespace(), topics.JOINT_COMMANDS)
        others = ", ".join(node.topics_elsewhere())
        remedy = f"If one of {others} holds its commands, remap it." if others else "Is it running?"
        return f"No node offered {wanted} or another topic of commands within {APPEAR_S:g} s. {remedy}"

    def _spec(self) -> PolicySpec:
        node, options = self._node, self._options
        cameras = node.cameras_read() if options.cameras is None else options.cameras
        for camera in cameras:
            node.add_camera(camera)
        if cameras:
            time.sleep(DISCOVERY_S)
        if not node.is_read(topics.EPISODE):
            logger.info(
                "The node does not read %s, so it is not told when an episode begins. What it remembers "
                "carries over to the next.",
                topics.EPISODE,
            )
        return PolicySpec(
            rate=options.rate,
            cameras=dict.fromkeys(cameras, options.size or NATIVE_SIZE),
            resizes_images=options.size is None,
            needs_object_pose=(
                node.is_read(topics.OBJECT_POSE) if options.object_pose is None else options.object_pose
            ),
            family=options.family,
            repeatable=options.lockstep,
            real_time=not options.lockstep,
        )

    def _ended(self) -> str:
        code = self._process and self._process.poll()
        return "" if code is None else f"its command ended with exit code {code}"

    def _gone(self) -> str:
        return self._ended() or ("" if self._node.senders() else "it has left the graph")

    # The Policy protocol

    def reset(self, seed: int) -> None:
        self._shut()
        if gone := self._gone():
            raise ServerError(f"The policy's node is gone: {gone}")
        if self._options.cameras is None and (late := {*self._node.cameras_read()} - {*self.spec.cameras}):
            logger.warning(
                "The node subscribed to a camera too late to get its frames. Give external:cameras=%s.",
                "+".join([*self.spec.cameras, *sorted(late)]),
            )
        self._seed = int(seed)

    def on_episode(self, *, running: bool, instruction: str) -> None:
        self._instruction = instruction
        if running:
            self._open()
        else:
            self._shut()

    def _open(self) -> None:
        # A command without a stamp does not say which episode it answers, so let the last one's arrive.
        time.sleep(max(0.0, self._shut_at + HEAD_START_S - time.monotonic()))
        with self._changed:
            self._opened = max(time.time_ns(), self._stamp + 10**9 if self._options.lockstep else 0)
            self._goals, self._last, self._heard, self._problem = NodeGoals(), None, 0, ""
        self._announce(running=True)
        self._node.episode.wait_for_all_acked(Duration(seconds=1))
        time.sleep(HEAD_START_S)

    def act(self, observation: Observation) -> JointVector:
        until = time.monotonic() + ANSWER_SHARE / self.spec.rate
        heard = self._heard
        self._show(observation)
        with self._changed:
            if self._options.lockstep:
                while not self._changed.wait_for(lambda: self._echoed == self._stamp or self._problem, 0.1):
                    self._check()
            else:
                self._changed.wait_for(lambda: self._heard > heard, until - time.monotonic())
            self._check()
            return self._goals.at(observation.time, observation.position)

    def _shut(self) -> None:
        with self._changed:
            was_open, self._opened = self._opened is not None, None
        if was_open:
            self._announce(running=False)
            self._shut_at = time.monotonic()
            if not self._heard:
                logger.warning("The node sent no command in the episode with seed %d.", self._seed)

    def close(self) -> None:
        self._opened = None
        self._stack.close()

    def _announce(self, *, running: bool) -> None:
        self._node.announce(running=running, seed=self._seed, instruction=self._instruction, task=self._task)

    def _show(self, observation: Observation) -> None:
        with self._changed:
            if self._last is None:
                self._origin = max(time.time_ns(), self._opened or 0)
            before, self._last = self._last or observation, observation
            simulated = self._origin + round(1e9 * observation.time)
            self._stamp = simulated if self._options.lockstep else time.time_ns()
        velocity = (observation.position - before.position) / (observation.time - before.time or 1.0)
        self._node.show(observation, velocity, self._stamp)

    def _check(self) -> None:
        if self._problem:
            raise BadAction(self._problem)
        if gone := self._gone():
            raise SimrealError(f"The policy's node is gone: {gone}")

    def _on_command(self, stamp: int, command: Command) -> None:
        with self._changed:
            if self._opened is None:
                self._heard += 1
                return
            if 0 < stamp < self._opened:  # It answers an earlier episode.
                return
            if self._options.lockstep and stamp != self._stamp:
                return
            # A trajectory starts at its stamp, or else at the tick that it answers.
            since = (stamp - self._stamp) / 1e9 if stamp and self._last else 0.0
            try:
                command(self._goals, (self._last.time if self._last else 0.0) + since)
            except Refusal as refusal:
                self._problem = self._problem or f"sent a bad command. {refusal}"
            self._heard, self._echoed = self._heard + 1, stamp
            self._changed.notify_all()


def _taken(namespace: str) -> InputError:
    return InputError(
        f"An arm or another evaluation already runs in {namespace}, where the node would command it with no "
        "gate between. End that, or give external:namespace=NAME and start the node there."
    )
