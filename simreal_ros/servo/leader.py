"""The arm that a person moves."""

import logging

from simreal_ros.servo import configuration
from simreal_ros.servo.connection import Connection

logger = logging.getLogger(__name__)


class ServoLeader(Connection):
    """It is only read. Its bus refuses to carry a goal, or to switch torque on."""

    passive = True

    def _configure(self) -> None:
        if any(servo.holding for servo in self.servos.values()):
            logger.warning(
                "The leader on %s is holding. Do not force it: release it with `simreal rest --port %s`.",
                self.port,
                self.port,
            )
            return
        for name, servo in self.servos.items():
            self.servos[name] = configuration.store(self._bus, servo, configuration.common_values(servo))
