"""An arm over ROS as an episode steps it: in real time, or in lockstep with the twin."""

import time
from collections.abc import Callable

from simreal_ros.arm.envelope import Envelope
from simreal_ros.arm.fault import Cause, Fault
from simreal_ros.arm.joints import FloatArray, JointVector
from simreal_ros.arm.mode import Mode
from simreal_ros.nodes import topics
from simreal_ros.nodes.calls import ServiceCaller
from simreal_ros.nodes.commands import CommandSender
from simreal_ros.nodes.conversions import joint_message
from simreal_ros.nodes.inbox import Received
from simreal_ros.nodes.subscriptions import SensorSubscriptions, Snapshot
from simreal_ros.policies.protocol import PolicySpec

SILENCE_S = 5.0
"""The longest wait for a message that should come at once."""
CAMERA_SILENCE_S = 2.5
"""A camera has died after this long without a frame: before the policy loop would blame the policy."""
_SECOND_SENDER = "Another node sent commands to the arm during the episode. End that node."


class RosArm:
    """A ``SteppedArm`` for one episode. It calls ``stop`` for the faults that the driver cannot see."""

    diverged = False

    def __init__(
        self,
        caller: ServiceCaller,
        inputs: SensorSubscriptions,
        commands: CommandSender,
        spec: PolicySpec,
        stop: Callable[[], None],
    ) -> None:
        self._caller, self._inputs, self._commands, self._spec = caller, inputs, commands, spec
        self._stop = stop
        self._found: Fault | None = None
        status = inputs.status
        self.simulated_time, self.tracked = status.lockstep, status.backend != "mujoco"
        # The backend's own count of refusals comes late, and includes other senders' commands.
        self._envelope = Envelope(status.arm_calibration(), trim=status.trim)
        self._has_pose = spec.needs_object_pose or inputs.is_published(topics.OBJECT_POSE)
        self._has_goal = inputs.is_published(topics.GOAL_POSE)
        self._last: Snapshot | None = None

    def start(self) -> None:
        self._started, self._ticks = time.monotonic(), 0
        # The policy's cameras, and any other that works now: the tracker or the operator may score by it.
        working = [camera for camera in list(self._inputs.frames) if self._inputs.frame(camera)]
        self._cameras = [] if self.simulated_time else sorted({*self._spec.cameras, *working})
        self._commands.listen()
        self._observe()

    def goal_pose(self) -> FloatArray | None:
        return self._inputs.goal_pose()

    def admit(self, goal: JointVector) -> None:
        self._envelope.admit(goal, previous=goal)

    def step(self, goal: JointVector | None, rate: float) -> None:
        if goal is not None or self.simulated_time:
            message, frames = joint_message(self.sensors.stamp, goal), self.sensors.frame_stamps
            # Stamps alone cannot tell an exporter which frames had arrived.
            message.header.frame_id = " ".join(f"{camera}={stamp}" for camera, stamp in frames.items())
            self._commands.send(message)
        if not self.simulated_time:
            # Ticks lie on a fixed grid. Those that a slow host missed are skipped.
            time.sleep(1 / rate - (time.monotonic() - self._started) % (1 / rate))
        self._ticks += 1
        self._observe()

    def end(self) -> None:
        if not self.simulated_time:
            ended = self._caller.node.now_ns(), time.monotonic()
            self._caller.wait(
                lambda: self._is_broken() or self._is_heard_since(*ended), "the arm's position", SILENCE_S
            )
            self.fault = self._fault()

    def _is_broken(self) -> bool:
        fault = self._fault()
        return self._inputs.status.mode is Mode.LOST or (fault is not None and fault.of_rig)

    def _is_heard_since(self, stamp: int, at: float) -> bool:
        return self._inputs.state.stamp > stamp and all(
            self._frame_at(camera) > at for camera in self._cameras
        )

    def _frame_at(self, camera: str) -> float:
        frames = self._inputs.frames.get(camera)
        return frames[-1].at if frames else self._started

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
        if self._has_goal:
            parts.append(inputs.fresh("goal"))
        is_new = self._last is None or state.stamp > self._last.stamp
        return state if is_new and all(part and part.stamp == state.stamp for part in parts) else None

    def _fault(self) -> Fault | None:
        self._caller.check()
        status = self._inputs.status
        if self._found is None and (found := self._find_fault()):
            self._found = found
            self._stop()
        # The arm may also have been sent home or to rest, which the driver does not count as a fault.
        obeys = status.mode is Mode.ACTIVE
        return self._found or (None if obeys else status.fault or Fault(Cause.STOP, status.reason))

    def _find_fault(self) -> Fault | None:
        if self._commands.heard_another():
            return Fault(Cause.SECOND_SENDER, _SECOND_SENDER)
        for camera in self._cameras:
            if time.monotonic() - self._frame_at(camera) > CAMERA_SILENCE_S:
                return Fault(Cause.CAMERA, f"The {camera} camera has stopped giving frames. Check its cable.")
        return None
