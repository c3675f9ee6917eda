"""Real graphs for tests, and a plain rclpy node that sees them as any other program would."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
import time
import uuid
from collections import deque
from pathlib import Path

import numpy as np
import pytest

from simreal_ros.arm.joints import JOINTS
from support import SIMREAL, wait_for

rclpy = pytest.importorskip("rclpy", reason="needs ROS 2, sourced or from the ros extra")

from diagnostic_msgs.msg import DiagnosticArray  # noqa: E402
from rclpy.callback_groups import CallbackGroup  # noqa: E402
from rclpy.executors import SingleThreadedExecutor  # noqa: E402
from rclpy.qos import DurabilityPolicy, QoSProfile  # noqa: E402
from sensor_msgs.msg import JointState  # noqa: E402
from std_msgs.msg import Float64MultiArray, String  # noqa: E402
from std_srvs.srv import SetBool, Trigger  # noqa: E402

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def processes_marked(mark):
    """The living processes that inherited a mark, with their command lines."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if f"SIMREAL_TEST_MARK={mark}".encode() in (folder / "environ").read_bytes():
                found[int(folder.name)] = (folder / "cmdline").read_text().replace("\0", " ")
    return found


class Running:
    """A command in the background, with all that it starts."""

    def __init__(self, command, folder, **options):
        self.mark = uuid.uuid4().hex
        self._log = Path(folder) / f"{self.mark}.log"
        environment = {**options.pop("env", os.environ), "SIMREAL_TEST_MARK": self.mark}
        with open(self._log, "w") as log:
            self.process = subprocess.Popen(
                list(map(str, command)),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment,
                start_new_session=True,
                **options,
            )

    @property
    def log(self):
        return self._log.read_text()

    @property
    def processes(self):
        return processes_marked(self.mark)

    def pid(self, words):
        (pid,) = (pid for pid, line in self.processes.items() if words in line)
        return pid

    def wait_for_log(self, words):
        wait_for(lambda: words in self.log or self.process.poll() is not None, words, timeout=180)
        assert words in self.log, self.log

    def press_ctrl_c(self):
        os.killpg(self.process.pid, signal.SIGINT)

    def finish(self):
        """The exit code, once nothing is left."""
        code = self.process.wait(200)
        wait_for(lambda: not self.processes, "every process to end")
        assert "Traceback" not in self.log, self.log
        return code

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(30)
        for pid in self.processes:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        print(self.log, file=sys.stderr)


def background(folder, *arguments, **options):
    return Running([*SIMREAL, *arguments], folder, **options)


def seconds(message):
    return message.header.stamp.sec + message.header.stamp.nanosec / 1e9


class _Polled(CallbackGroup):
    """A callback for each message would take a third of a core."""

    def can_execute(self, entity):
        return False


class Probe:
    """Knows the documented names and stock message types, and none of our node code."""

    def __init__(self, namespace="/"):
        self._context = rclpy.Context()
        rclpy.init(args=[], context=self._context)
        self.node = rclpy.create_node(
            "probe", namespace=namespace, context=self._context, start_parameter_services=False
        )
        self._collected = []
        self.node.create_timer(0.02, self._take_all)
        self.states = self.collect(JointState, "follower/joint_states")
        self.applied = self.collect(JointState, "follower/applied_commands")
        self.diagnostics = self.collect(DiagnosticArray, "diagnostics")
        self._statuses = self.collect(String, "follower/status", LATCHED)
        self._named = self.node.create_publisher(JointState, "follower/joint_commands", 10)
        self._bare = self.node.create_publisher(Float64MultiArray, "follower/forward_controller/commands", 10)
        self._clients, self._publishers = {}, {}
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self._done = False
        self._thread = threading.Thread(target=self._spin, daemon=True)
        self._thread.start()

    def _spin(self):
        while not self._done:
            self._executor.spin_once()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._done = True
        self._thread.join()
        self._executor.shutdown()
        self.node.destroy_node()
        self._context.shutdown()

    def collect(self, kind, topic, qos=200, keep=5000):
        messages = deque(maxlen=keep)
        subscription = self.node.create_subscription(
            kind, topic, lambda _: None, qos, callback_group=_Polled()
        )
        self._collected.append((subscription, messages))
        return messages

    def stop_collecting(self):
        self._collected = []

    def _take_all(self):
        for subscription, messages in self._collected:
            while taken := subscription.handle.take_message(subscription.msg_type, False):
                messages.append(taken[0])

    def connect(self):
        wait_for(lambda: self.states and self._statuses, "the backend", timeout=180)
        wait_for(lambda: self._named.get_subscription_count() and self._bare.get_subscription_count())
        return self

    @property
    def status(self):
        """The last one heard, which may lag a service's answer or a command's exit: see ``hears``."""
        return json.loads(self._statuses[-1].data)

    def hears(self, **status):
        """Wait for a status with these values."""
        wait_for(lambda: self._statuses and status.items() <= self.status.items(), f"the status {status}")

    @property
    def position(self):
        return self._now(self.states)

    @property
    def goal(self):
        return self._now(self.applied)

    @staticmethod
    def _now(messages):
        """On a busy machine the probe falls behind, so wait for a message from after this call."""
        asked = time.time()
        wait_for(lambda: messages and seconds(messages[-1]) > asked, "a fresh message")
        return np.array(messages[-1].position)

    def said(self, words):
        """Whether a diagnostic has had these words."""
        return any(words in entry.message for array in self.diagnostics.copy() for entry in array.status)

    def command(self, position, names=JOINTS, stamp=0.0):
        message = JointState(name=list(names), position=list(map(float, position)))
        message.header.stamp.sec, message.header.stamp.nanosec = int(stamp), int(stamp % 1 * 1e9)
        self._named.publish(message)

    def command_bare(self, values):
        self._bare.publish(Float64MultiArray(data=list(map(float, values))))

    def publish(self, topic, message):
        """Once the topic has a subscriber."""
        if topic not in self._publishers:
            self._publishers[topic] = self.node.create_publisher(type(message), topic, 10)
        wait_for(self._publishers[topic].get_subscription_count, topic)
        self._publishers[topic].publish(message)

    def send(self, service, value=None):
        kind = Trigger if value is None else SetBool
        if service not in self._clients:
            self._clients[service] = self.node.create_client(kind, service)
        wait_for(self._clients[service].service_is_ready, service)
        return self._clients[service].call_async(
            kind.Request() if value is None else kind.Request(data=value)
        )

    def call(self, service, value=None):
        future = self.send(service, value)
        wait_for(future.done, f"an answer from {service}")
        return future.result()

    def cycles(self, count):
        """Let this many more states arrive."""
        since = time.time()
        wait_for(
            lambda: sum(seconds(state) > since for state in list(self.states)[-count:]) >= count, "states"
        )

    def reaches(self, pose, tolerance=0.1):
        wait_for(lambda: np.abs(self.position - pose).max() < tolerance, f"the arm to reach {pose}")
