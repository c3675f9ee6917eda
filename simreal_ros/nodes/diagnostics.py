"""The ``diagnostics`` topic."""

from collections.abc import Mapping

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

from simreal_ros.arm.backend import ArmState
from simreal_ros.arm.joints import JOINTS
from simreal_ros.arm.protection import WARM_C
from simreal_ros.nodes import topics
from simreal_ros.nodes.base import GraphNode
from simreal_ros.nodes.conversions import to_time

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
PERIOD_S = 0.5
TEMPERATURE = "temperature_c"


class Diagnostics:
    def __init__(self, node: GraphNode, hardware_id: str) -> None:
        self._node = node
        self._hardware_id = hardware_id
        self._publisher = node.create_publisher(DiagnosticArray, topics.DIAGNOSTICS, 20)

    def publish(self, *entries: DiagnosticStatus) -> None:
        message = DiagnosticArray(status=list(entries))
        message.header.stamp = to_time(self._node.now_ns())
        for status in entries:
            status.hardware_id = self._hardware_id
        self._publisher.publish(message)


def entry(name: str, level: bytes, message: str, values: Mapping[str, object]) -> DiagnosticStatus:
    pairs = [KeyValue(key=key, value=_text(value)) for key, value in values.items() if value is not None]
    return DiagnosticStatus(name=name, level=level, message=message, values=pairs)


def _text(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def joint_entries(arm: str, state: ArmState) -> list[DiagnosticStatus]:
    entries = []
    for joint, name in enumerate(JOINTS):
        alarms = [alarm.kind.value for alarm in state.alarms if alarm.joint == name]
        degrees = None if state.temperature is None else state.temperature[joint]
        volts = None if state.voltage is None else state.voltage[joint]
        warm = degrees is not None and degrees >= WARM_C
        level, message = (WARN, "warm") if warm else (OK, "ok")
        if alarms:
            level, message = ERROR, f"alarm: {', '.join(alarms)}"
        values = {"load": state.load[joint], TEMPERATURE: degrees, "voltage_v": volts}
        entries.append(entry(f"{arm}: {name}", level, message, values))
    return entries


def hottest(message: DiagnosticArray) -> float | None:
    """The highest temperature of the follower's servos, if this message has any."""
    servos = [status for status in message.status if status.name.startswith("follower: ")]
    return max(
        (float(pair.value) for s in servos for pair in s.values if pair.key == TEMPERATURE), default=None
    )
