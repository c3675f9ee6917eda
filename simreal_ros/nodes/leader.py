"""Publishes a leader arm's position. It only ever reads."""

import logging

from sensor_msgs.msg import JointState

from simreal_ros.arm.backend import ArmState
from simreal_ros.arm.calibration import find_calibration, load_calibration
from simreal_ros.arm.profile import load_profile
from simreal_ros.errors import ArmLostError, BusError, InputError
from simreal_ros.nodes import diagnostics, topics
from simreal_ros.nodes.base import GraphNode
from simreal_ros.nodes.conversions import joint_message
from simreal_ros.servo.leader import ServoLeader

logger = logging.getLogger(__name__)

RATE = 100.0


class LeaderNode(GraphNode):
    def __init__(self) -> None:
        super().__init__("leader")
        port, name = self.option("usb_port"), self.option("calibration")
        if not name:
            raise InputError(
                "A leader arm needs its calibration: give `leader_calibration` a LeRobot file or id."
            )
        path = find_calibration(name, "leader")
        self._leader = ServoLeader(port, load_calibration(path), load_profile(path))
        self._state: ArmState | None = None
        self._lost = ""
        self._dropped = 0
        self._states = self.create_publisher(JointState, topics.LEADER_STATES, topics.RELIABLE)
        self._diagnostics = diagnostics.Diagnostics(self, port)
        self.create_timer(1 / RATE, self._cycle)
        self.create_timer(diagnostics.PERIOD_S, self._diagnose)

    def _cycle(self) -> None:
        stamp = self.now_ns()
        try:
            self._state = self._leader.read()
        except BusError as error:
            self._dropped += 1
            if isinstance(error, ArmLostError) and str(error) != self._lost:
                self._state, self._lost = None, str(error)
                logger.error("The leader is lost, so the follower holds. %s", error)
                self._diagnose()
            return
        if self._lost:
            self._lost = ""
            logger.info("The leader is connected again.")
        self._states.publish(joint_message(stamp, self._state.position, self._state.velocity))

    def _diagnose(self) -> None:
        level = diagnostics.ERROR if self._lost else diagnostics.OK
        self._diagnostics.publish(
            diagnostics.entry("leader", level, self._lost or "ok", {"dropped_cycles": self._dropped}),
            *(diagnostics.joint_entries("leader", self._state) if self._state else ()),
        )

    def close(self) -> None:
        self._leader.close()
