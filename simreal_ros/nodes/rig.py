"""The ``Rig`` protocol over ROS. The policy node, capture, teleop and trials drive an arm through it."""

import contextlib
import json
import math
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from sensor_msgs.msg import CameraInfo
from std_msgs.msg import String
from std_srvs.srv import SetBool, Trigger

from simreal_ros.arm.calibration import Calibration
from simreal_ros.arm.cameras import CameraConfig
from simreal_ros.arm.fault import Fault
from simreal_ros.arm.joints import FloatArray, JointVector
from simreal_ros.arm.mode import Mode
from simreal_ros.arm.profile import ArmProfile
from simreal_ros.arm.settings import ServoSettings
from simreal_ros.episodes.bags.messages import camera_topic, cameras_among
from simreal_ros.errors import SimrealError
from simreal_ros.nodes import topics, virtual_rig
from simreal_ros.nodes.base import GraphNode, ros_context, spinning
from simreal_ros.nodes.calls import RecorderClient, ServiceCaller
from simreal_ros.nodes.commands import CommandSender
from simreal_ros.nodes.conversions import image_array, joint_message
from simreal_ros.nodes.status import Status
from simreal_ros.nodes.stepping import SILENCE_S, RosArm
from simreal_ros.nodes.subscriptions import FRAMES_KEPT, SensorSubscriptions
from simreal_ros.policies.loop import PolicyLoop
from simreal_ros.policies.options import LoopOptions
from simreal_ros.policies.protocol import Observation, Policy, PolicySpec, spec_of
from simreal_ros.rig.checks import Offered, check_rig
from simreal_ros.rig.episode import WATCH_RATE, EpisodeOutcome, EpisodeStepper, run_episode, start_pose
from simreal_ros.rig.scores import episode_score

if TYPE_CHECKING:
    from simreal_ros.tasks.task import Task

STATUS_LAG_S = 1.0
APPEAR_S = 15.0
"""For a camera or the tracker to come up after the arm has."""
FIRST_LOOK_S = 1.0
"""For the tracker to see the object's start, before the arm can hide it."""
_FOREVER_S = 1e9


class RosRig:
    def __init__(
        self, caller: ServiceCaller, *, record: Path | None = None, options: LoopOptions | None = None
    ) -> None:
        """Wait for the arm's first state. ``caller``'s node must be spinning."""
        self._caller = caller
        self._options = options or LoopOptions()
        self._recorder = RecorderClient(caller, record)
        self.inputs = SensorSubscriptions(caller)
        self._commands = CommandSender(caller)
        self._scores = caller.node.create_publisher(String, caller.name(topics.SCORE), topics.LATCHED)
        # Made ahead, so that `stop` never waits for discovery.
        caller.client(SetBool, "follower/enable")
        for service in ("stop", "home", "rest"):
            caller.client(Trigger, f"follower/{service}")
        self.inputs.connect()
        self._readers = 1

    @property
    def status(self) -> Status:
        return self.inputs.status

    @property
    def hardware_type(self) -> str:
        return self.status.backend

    @property
    def calibration(self) -> Calibration:
        return self.status.arm_calibration()

    @property
    def settings(self) -> ServoSettings:
        return self.status.settings

    @property
    def profile(self) -> ArmProfile:
        return self.status.profile

    @property
    def fault(self) -> Fault | None:
        return self.status.fault

    @property
    def cameras(self) -> dict[str, CameraConfig]:
        started = {camera.name: camera for camera in self.status.cameras}
        # The user's own driver may publish on a camera's topic too.
        node = self._caller.node
        published = [topic for topic, _ in node.get_topic_names_and_types() if node.count_publishers(topic)]
        found = cameras_among(published, self._caller.name(""))
        return started | {name: CameraConfig(name=name) for name in found if name not in started}

    def position(self) -> JointVector:
        if (position := self._caller.poll(lambda: self.inputs.joints("state"), SILENCE_S)) is None:
            silent = "The arm has stopped publishing its position."
            raise SimrealError(silent if self.status.mode is Mode.ACTIVE else self.status.reason)
        return position

    def leader_position(self) -> JointVector | None:
        return self.inputs.joints("leader")

    def image(self, camera: str) -> NDArray[np.uint8] | None:
        if camera not in self.inputs.frames and self.inputs.is_published(camera_topic(camera)):
            self._caller.poll(lambda: self.inputs.frame(camera), APPEAR_S)
        return image_array(frame.message) if (frame := self.inputs.frame(camera)) else None

    def has_leader(self) -> bool:
        return bool(self._caller.poll(lambda: self.inputs.is_published(topics.LEADER_STATES), 1.0))

    def await_camera(self, camera: str) -> bool:
        # Listens to its camera_info, so that no frame is sent here.
        topic, heard = topics.camera_info(camera_topic(camera)), threading.Event()
        if self._caller.poll(lambda: self.inputs.is_published(topic), SILENCE_S) is None:
            return False
        self._caller.node.create_subscription(
            CameraInfo, self._caller.name(topic), lambda _: heard.set(), topics.LATEST
        )
        return bool(self._caller.poll(heard.is_set, APPEAR_S))

    def object_pose(self) -> FloatArray | None:
        return self.inputs.object_pose()

    def temperature(self) -> float | None:
        return self.inputs.temperature

    def enable(self) -> None:
        self._caller.set_bool("follower/enable", True)
        self._await_mode(Mode.ACTIVE)

    def release(self) -> None:
        """Switch torque off where the arm is. A raised arm falls."""
        self._caller.set_bool("follower/enable", False)

    def home(self) -> None:
        self._caller.trigger("follower/home")
        self._await_mode(Mode.ACTIVE)

    def move_to(self, pose: JointVector) -> None:
        self._caller.set_parameters("backend", target=np.asarray(pose, float).tolist())
        self._caller.trigger("follower/move")
        self._await_mode(Mode.ACTIVE)

    def start_pose(self, task: "Task | None") -> JointVector:
        return start_pose(task, self.calibration, self.profile)

    def go_to_start(self, task: "Task | None") -> None:
        if task is None or task.arm_start is None:
            self.home()
        else:
            self.move_to(self.start_pose(task))

    def rest(self) -> None:
        self._caller.trigger("follower/rest")
        self._await_mode(Mode.OFF)

    def stop(self) -> None:
        self._caller.trigger("follower/stop")
        # Or a caller that waits for the next enable would take the old status for it.
        self._caller.poll(lambda: self.fault, STATUS_LAG_S)

    def freeze(self) -> None:
        """Stop the arm and any recording on the way out, when their nodes may be gone already."""
        self._caller.attempt(Trigger, "follower/stop")
        self._recorder.abandon()

    def _await_mode(self, mode: Mode) -> None:
        """Wait for the status to show a mode, since a service's answer can overtake it."""
        self._caller.poll(lambda: self.status.mode is mode, SILENCE_S)

    def await_enable(self) -> None:
        """Wait, for as long as it takes, until someone has enabled the arm."""
        self._caller.poll(lambda: self.status.mode is Mode.ACTIVE, math.inf)

    def command(self, goal: JointVector) -> None:
        self._commands.send(joint_message(0, goal))

    def applied_goal(self) -> JointVector:
        """The goal that the enabled arm holds now."""
        self.inputs.listen("applied")
        asked = self._caller.node.now_ns()
        self._caller.wait(lambda: (goal := self.inputs.fresh("applied")) and goal.stamp > asked, "a goal")
        return self._caller.wait(lambda: self.inputs.joints("applied"), "a goal")

    def reset_twin(self, seed: int, position: JointVector, **parameters: Any) -> None:
        """Start the bridge's scene afresh, and wait until it is seen to have."""
        self._caller.set_parameters("backend", seed=int(seed), position=position.tolist(), **parameters)
        stamp = int(self._caller.trigger("backend/reset"))
        self._caller.wait(lambda: self.inputs.state.stamp >= stamp, "the reset twin")
        self._await_mode(Mode.ACTIVE)

    def reset_lockstep(self, seed: int, spec: PolicySpec, task: "Task | None" = None) -> None:
        """Reset the twin as a panel does, to step at the policy's rate and render at its sizes."""
        sizes = {f"{camera}_size": f"{width}x{height}" for camera, (width, height) in spec.cameras.items()}
        self.reset_twin(
            seed, self.start_pose(task), rate=float(spec.rate), **({} if spec.resizes_images else sizes)
        )

    def place_object(self, seed: int) -> bool:
        port = self.status.port
        if port is None:
            self.reset_twin(seed, self.position())
        elif not virtual_rig.place_object(port, seed):
            return False
        # A pose that was seen before now is of the old place.
        placed = self._caller.node.now_ns()
        self._caller.poll(
            lambda: (pose := self.inputs.fresh("pose")) and pose.stamp > placed + 2e8, SILENCE_S
        )
        return True

    def start_recording(self, metadata: Mapping[str, Any]) -> Path:
        self._readers = 2
        return self._recorder.start(metadata)

    def stop_recording(self, metadata: Mapping[str, Any] | None = None) -> Path:
        return self._recorder.stop(metadata)

    def discard_recording(self) -> None:
        self._recorder.discard()

    def check(self, spec: PolicySpec, *, warn: bool = True) -> None:
        inputs, poll = self.inputs, self._caller.poll
        cameras: dict[str, tuple[int, int] | None] = {}
        rates = {}
        for camera in spec.cameras:
            inputs.watch(camera)
        poll(lambda: all(len(inputs.frames[camera]) == FRAMES_KEPT for camera in spec.cameras), APPEAR_S)
        for camera in spec.cameras:
            if seen := list(inputs.frames[camera].copy()):
                image, seconds = seen[-1].message, seen[-1].at - seen[0].at
                cameras[camera] = None if inputs.status.lockstep else (image.width, image.height)
                if warn and seconds and not inputs.status.lockstep:
                    rates[camera] = (len(seen) - 1) / seconds
        tracked = spec.needs_object_pose and poll(lambda: inputs.is_published(topics.OBJECT_POSE), APPEAR_S)
        if tracked:
            poll(lambda: inputs.fresh("pose"), APPEAR_S)
        offered = Offered(
            cameras={name: None for name in self.cameras if name not in spec.cameras} | cameras,
            camera_rates=rates,
            object_pose=bool(tracked),
            rate=inputs.status.rate,
            hardware_type=self.hardware_type,
        )
        check_rig(spec, offered)

    def run_policy(
        self,
        policy: Policy,
        *,
        seed: int = 0,
        task: "Task | None" = None,
        duration: float | None = None,
        instruction: str = "",
        until: Callable[[Observation], bool] | None = None,
    ) -> EpisodeOutcome:
        spec, poll = spec_of(policy), self._caller.poll
        self.check(spec, warn=False)  # A warning now would tell a trial's operator whose turn it is.
        self._commands.listen()
        poll(lambda: self._commands.readers >= self._readers, SILENCE_S)
        if task is not None and self.inputs.is_published(topics.OBJECT_POSE):
            poll(self.object_pose, FIRST_LOOK_S)
        arm = RosArm(self._caller, self.inputs, self._commands, spec, self.stop)
        with contextlib.closing(PolicyLoop(policy, self._options, simulated_time=arm.simulated_time)) as loop:
            outcome = run_episode(
                arm, loop, seed=seed, instruction=instruction, task=task, duration=duration, until=until
            )
        self._publish_score(outcome, task, seed)
        return outcome

    def watch(self, task: "Task", seed: int, until: Callable[[], bool]) -> EpisodeOutcome:
        """Score an episode in which this arm is sent nothing, as a shadow copies another's commands."""
        arm = RosArm(self._caller, self.inputs, self._commands, PolicySpec(), self.stop)
        episode = EpisodeStepper(arm, WATCH_RATE, task=task.for_seed(seed), duration=_FOREVER_S)
        while episode.acting and not until():
            episode.step(None)
        self._publish_score(outcome := episode.finish(), task, seed)
        return outcome

    def score_of(self, outcome: EpisodeOutcome, task: "Task") -> dict[str, Any]:
        return episode_score(outcome, task, tracked=self.hardware_type != "mujoco")

    def _publish_score(self, outcome: EpisodeOutcome, task: "Task | None", seed: int) -> None:
        if task is not None:
            score = {"task": task.name, "seed": int(seed), **self.score_of(outcome, task)}
            self._scores.publish(String(data=json.dumps(score)))


@contextlib.contextmanager
def connect_rig(
    namespace: str,
    *,
    check: Callable[[], None] = lambda: None,
    record: Path | None = None,
    options: LoopOptions | None = None,
) -> Iterator[RosRig]:
    """Join a running graph from a process that is not otherwise a node."""
    with ros_context():
        node = GraphNode(f"simreal_{os.getpid()}")
        try:
            with spinning(node):
                yield RosRig(ServiceCaller(node, namespace, check), record=record, options=options)
        finally:
            node.destroy_node()
