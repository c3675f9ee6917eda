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
        else:
            self.servos = configuration.store_common(self._bus, self.servos)
