"""An arm over ROS as an episode steps it: in real time, or in lockstep with the twin."""

import time
from collections.abc import Callable

from sensor_msgs.msg import JointState

from simreal_ros.arm.envelope import Envelope
from simreal_ros.arm.joints import JointVector
from simreal_ros.arm.mode import Mode
from simreal_ros.nodes import topics
from simreal_ros.nodes.calls import ServiceCaller
from simreal_ros.nodes.conversions import joint_message
from simreal_ros.nodes.inbox import Received
from simreal_ros.nodes.subscriptions import SensorSubscriptions, Snapshot
from simreal_ros.policies.protocol import PolicySpec

SILENCE_S = 5.0
"""The longest wait for a message that should come at once."""


class RosArm:
    """A ``SteppedArm`` for one episode."""

    diverged = False

    def __init__(
        self,
        caller: ServiceCaller,
        inputs: SensorSubscriptions,
        publish: Callable[[JointState], None],
        spec: PolicySpec,
    ) -> None:
        self._caller, self._inputs, self._publish, self._spec = caller, inputs, publish, spec
        status = inputs.status
        self.simulated_time, self.tracked = status.lockstep, status.backend != "mujoco"
        # The backend's own count of refusals comes late, and includes other senders' commands.
        self._envelope = Envelope(status.arm_calibration(), trim=status.trim)
        self._has_pose = spec.needs_object_pose or inputs.is_published(topics.OBJECT_POSE)
        self._last: Snapshot | None = None

    def start(self) -> None:
        self._started, self._ticks = time.monotonic(), 0
        self._observe()

    def goal_pose(self) -> None:
        """No topic carries a prop's pose."""

    def admit(self, goal: JointVector) -> None:
        self._envelope.admit(goal, previous=goal)

    def step(self, goal: JointVector | None, rate: float) -> None:
        if goal is not None or self.simulated_time:
            message, frames = joint_message(self.sensors.stamp, goal), self.sensors.frame_stamps
            # Stamps alone cannot tell an exporter which frames had arrived.
            message.header.frame_id = " ".join(f"{camera}={stamp}" for camera, stamp in frames.items())
            self._publish(message)
        if not self.simulated_time:
            # Ticks lie on a fixed grid. Those that a slow host missed are skipped.
            time.sleep(1 / rate - (time.monotonic() - self._started) % (1 / rate))
        self._ticks += 1
        self._observe()

    def _observe(self) -> None:
        caller, inputs = self._caller, self._inputs
        if self.simulated_time:
            state = caller.wait(self._next_whole_observation, "the twin's next observation")
            self.sensors = Snapshot(inputs, state, self._ticks / self._spec.rate, lambda: state.stamp)
        else:
            caller.wait(lambda: self._fault() or inputs.fresh("state"), "the arm's position", SILENCE_S)
            seconds = time.monotonic() - self._started
            self.sensors = Snapshot(inputs, inputs.state, seconds, caller.node.now_ns, self._last)
        self._last, self.true_position, self.fault = self.sensors, self.sensors.position, self._fault()

    def _next_whole_observation(self) -> Received | None:
        """A new state, once the frames and the pose with its stamp have come too."""
        inputs, state = self._inputs, self._inputs.state
        parts = [inputs.frame(camera) for camera in self._spec.cameras]
        if self._has_pose:
            parts.append(inputs.fresh("pose"))
        is_new = self._last is None or state.stamp > self._last.stamp
        return state if is_new and all(part and part.stamp == state.stamp for part in parts) else None

    def _fault(self) -> str | None:
        self._caller.check()
        status = self._inputs.status
        return None if status.mode is Mode.ACTIVE else status.reason
