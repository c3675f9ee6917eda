"""The one node that serves an arm's topics, over either backend."""

import logging
import time
from collections.abc import Callable
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from std_srvs.srv import SetBool, Trigger

from simreal_ros.arm.cameras import parse_cameras
from simreal_ros.arm.controller import Controller
from simreal_ros.arm.envelope import Refusal
from simreal_ros.arm.fault import Fault
from simreal_ros.arm.following import TrajectoryFollower
from simreal_ros.arm.mode import Mode
from simreal_ros.errors import SimrealError
from simreal_ros.graph.isolation import claim_namespace
from simreal_ros.nodes import diagnostics, topics
from simreal_ros.nodes.arms import open_arm
from simreal_ros.nodes.base import GraphNode
from simreal_ros.nodes.clocks import RATE, Clock, JointCommand, LockstepClock, RealTimeClock, ShadowClock
from simreal_ros.nodes.command_inputs import CommandInputs
from simreal_ros.nodes.conversions import joint_message
from simreal_ros.nodes.description import DescriptionPublisher
from simreal_ros.nodes.status import Status

logger = logging.getLogger(__name__)

READ_NS = 2_000_000
"""A read that took longer than this was tried again, and its sample is from its end."""
COMPLAINT_S = 2.0


class BackendNode(GraphNode):
    def __init__(self) -> None:
        super().__init__("backend")
        self._claim = claim_namespace(self.get_namespace())
        self._arm = open_arm(self)
        self._bridge = self._arm.bridge
        self._lockstep = self._bridge is not None and self._bridge.lockstep
        self._cameras = self._bridge.cameras if self._bridge else parse_cameras(self.option("cameras"))
        self._auto_enable = self.parameter("auto_enable", self._arm.hardware_type != "real")
        self._controller = self._new_controller()
        self._follower = TrajectoryFollower(lambda: self._controller)
        self._arm_clock = self._choose_clock()

        self._refusal, self._complained_at = "", -COMPLAINT_S
        self._overran, self._acted_at = False, time.monotonic()
        self._cycles, self._counted_since, self._rate = 0, time.monotonic(), RATE
        self._announced: tuple[tuple[Mode, str, Fault | None] | None, set[str]] = None, set()
        self._moves: list[Future] = []
        self._advertise()

    def _choose_clock(self) -> Clock:
        if self._lockstep:
            return LockstepClock(self)
        if self._bridge is not None and self.option("shadow"):
            return ShadowClock(self, self.now_ns)
        return RealTimeClock(self, self.now_ns)

    def _advertise(self) -> None:
        qos = topics.LOSSLESS if self._lockstep else topics.RELIABLE
        self._states = self.create_publisher(JointState, topics.JOINT_STATES, qos)
        self._applied = self.create_publisher(JointState, topics.APPLIED_COMMANDS, qos)
        self._status = self.create_publisher(String, topics.STATUS, topics.LATCHED)
        self._diagnostics = diagnostics.Diagnostics(self, self._arm.hardware_type)
        self._description = DescriptionPublisher(self, self._arm, self._controller.envelope, self._cameras)
        self._inputs = CommandInputs(
            self,
            self._follower,
            command=self._arm_clock.command,
            arm_time=lambda: self._arm_clock.stamp if self._lockstep else self.now_ns(),
            refused=self._complain,
            warn=self._warn,
        )
        self.create_service(SetBool, "follower/enable", self._on_enable)
        self.create_service(Trigger, "follower/stop", self._on_stop)
        # These answer on arrival, and the control cycle and `stop` must run meanwhile.
        slow = ReentrantCallbackGroup()
        self.create_service(Trigger, "follower/home", self._on_home, callback_group=slow)
        self.parameter("target", self._arm.profile.home_rad.tolist())
        self.create_service(Trigger, "follower/move", self._on_move, callback_group=slow)
        self.create_service(Trigger, "follower/rest", self._on_rest, callback_group=slow)
        if self._bridge is not None:
            self.create_service(Trigger, "~/reset", self._on_reset)
        self.create_timer(1 / RATE, self._on_timer)
        self.create_timer(diagnostics.PERIOD_S, self._diagnose)

    def _new_controller(self) -> Controller:
        arm = self._arm
        # A real arm's envelope rests on its profile alone, so that no estimate moves its floor.
        return Controller(arm.backend, arm.calibration, arm.profile, arm.geometry if arm.bridge else None)

    def run(self) -> None:
        # The first use loads compiled code, which must not stall a cycle while the arm moves.
        arm = self._arm
        self._controller.envelope.obstacle(arm.profile.home_rad, start=arm.profile.home_rad)
        logger.info("The backend is %s, %s.", arm.hardware_type, f"on {arm.port}" if arm.port else "a twin")
        if self._auto_enable:
            self._controller.enable()
        if self._lockstep:
            self.observe(self._arm_clock.stamp)
        self._announce()
        super().run()

    def close(self) -> None:
        self._controller.stop("The node is shutting down.")
        if self._arm.backend.torque_on and self._arm.release_advice:
            logger.warning("The arm holds where it is. %s", self._arm.release_advice)
        self._arm.close()

    # The control cycle

    def _on_timer(self) -> None:
        started = time.monotonic()
        # The executor takes one command between cycles that overrun. Skipping the next cycle lets it take
        # them all, or the arm would follow ever older ones.
        if not self._overran:
            self._arm_clock.tick()
            self._announce()
        self._overran = time.monotonic() - started > 1 / RATE

    # The ClockedArm protocol

    def step_seconds(self) -> float:
        return 1 / RATE if self._bridge is None else self._bridge.period

    def moves_unprompted(self) -> bool:
        return self._follower.busy or self._controller.mode in (Mode.HOMING, Mode.RESTING)

    def advance(self, seconds: float) -> None:
        if self._bridge is not None:
            self._bridge.world.advance(seconds)

    def observe(self, stamp: int) -> None:
        if (state := self._controller.sense()) is not None:
            self._cycles += 1
            if self._bridge is None:
                stamp = max(stamp, self.now_ns() - READ_NS)
            else:
                self._bridge.publish(stamp)
            self._description.publish(stamp, state.position)
            self._states.publish(joint_message(stamp, state.position, state.velocity))

    def accept(self, command: JointCommand, age: float = 0.0) -> bool:
        try:
            self._controller.command(command.values, names=command.names, age=age)
        except Refusal as refusal:
            self._complain(refusal)
            return False
        self._follower.preempt(command.names, "A command for the same joints took over.")
        return True

    def act(self, stamp: int, dt: float) -> None:
        # A simulator takes the goal at the instant that it was sampled; a bus, once the read is over.
        if self._bridge is None:
            # A system clock that is set forward must not age a stall or a slow move.
            stamp, now = self.now_ns(), time.monotonic()
            dt, self._acted_at = min(dt, now - self._acted_at + 1 / RATE), now
        self._follower.step(dt)
        if (goal := self._controller.act(dt)) is not None:
            self._applied.publish(joint_message(stamp, goal))
        self._announce()

    # Services

    def _attempt(self, action: Callable[[], None], response: Any) -> Any:
        try:
            action()
            response.success, response.message = True, self._controller.reason
        except SimrealError as error:
            response.success, response.message = False, str(error)
        self._announce()
        return response

    def _on_enable(self, request: SetBool.Request, response: SetBool.Response) -> SetBool.Response:
        return self._attempt(self._controller.enable if request.data else self._controller.disable, response)

    def _on_stop(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        return self._attempt(self._controller.stop, response)

    async def _on_home(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        if (await self._move(self._controller.home, Mode.ACTIVE, response)).success:
            response.message = "The arm is home, and follows commands."
        return response

    async def _on_move(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        target = self.option("target")
        return await self._move(lambda: self._controller.move_to(target), Mode.ACTIVE, response)

    async def _on_rest(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        return await self._move(self._controller.rest, Mode.OFF, response)

    async def _move(
        self, start: Callable[[], None], arrived: Mode, response: Trigger.Response
    ) -> Trigger.Response:
        if self._attempt(start, response).success and self._controller.mode is not arrived:
            self._moves.append(ended := Future())
            mode, response.message = await ended
            response.success = mode is arrived
        return response

    def _on_reset(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        """Start the scene afresh, from this node's ``seed``, ``position`` and ``rate`` parameters."""

        def reset() -> None:
            assert self._bridge is not None
            self._bridge.reset()
            self._controller = self._new_controller()
            self._inputs.forget_senders()
            self._controller.enable()
            if isinstance(self._arm_clock, LockstepClock):
                self._arm_clock.restart()

        if self._attempt(reset, response).success:
            response.message = str(self._arm_clock.stamp)
        return response

    # Status and diagnostics

    def _complain(self, refusal: Refusal) -> None:
        self._refusal = f"A command was refused. {refusal}"
        if time.monotonic() - self._complained_at > COMPLAINT_S:
            self._complained_at = time.monotonic()
            logger.warning("%s", self._refusal)
            self._diagnose()

    def _warn(self, problem: str) -> None:
        logger.warning("%s", problem)
        self._diagnose()

    def _announce(self) -> None:
        """Publish and log what has changed."""
        self._follower.review()
        controller = self._controller
        warnings = controller.warnings
        mode, kinds = (controller.mode, controller.reason, controller.fault), set(warnings)
        old_mode, old_kinds = self._announced
        if (mode, kinds) == self._announced:
            return
        self._announced = mode, kinds
        for kind in kinds - old_kinds:
            logger.warning("%s", warnings[kind])
        if mode != old_mode:
            self._announce_mode()
        self._diagnose()

    def _announce_mode(self) -> None:
        mode, reason, arm = self._controller.mode, self._controller.reason, self._arm
        if mode is Mode.STOPPED:
            logger.warning("%s To release it, call follower/enable and then follower/rest.", reason)
        else:
            logger.log(logging.ERROR if mode is Mode.LOST else logging.INFO, "%s", reason)
        status = Status(
            mode=mode,
            reason=reason,
            fault=self._controller.fault,
            torque=arm.backend.torque_on,
            backend=arm.hardware_type,
            calibration=arm.calibration.to_dict(),
            trim=arm.profile.trim_rad.tolist(),
            profile=arm.profile,
            geometry=arm.geometry,
            settings=arm.backend.settings,
            rate=None if self._lockstep else RATE,
            twin=arm.twin,
            port=arm.port,
            cameras=self._cameras,
        )
        self._status.publish(String(data=status.model_dump_json()))
        moves, self._moves = self._moves, []
        for ended in moves:
            ended.set_result((mode, reason))

    def _diagnose(self) -> None:
        controller, now = self._controller, time.monotonic()
        if now - self._counted_since > diagnostics.PERIOD_S / 2:
            self._rate = self._cycles / (now - self._counted_since)
            self._cycles, self._counted_since = 0, now
        problems = list(controller.warnings.values())
        if now - self._complained_at < 2 * COMPLAINT_S:
            problems.append(self._refusal)
        if fight := self._inputs.fight:
            problems.append(fight)
        level = diagnostics.WARN if problems or controller.mode is Mode.STOPPED else diagnostics.OK
        if controller.mode is Mode.LOST:
            level = diagnostics.ERROR
        values = {
            "mode": controller.mode.value,
            "rate_hz": self._rate,
            "dropped_cycles": controller.dropped_cycles,
            **controller.interventions,
            **self._arm.backend.diagnostics(),
        }
        message = " ".join([controller.reason, *problems])
        self._diagnostics.publish(
            diagnostics.entry("follower", level, message, values),
            *(diagnostics.joint_entries("follower", controller.state) if controller.state else ()),
        )
