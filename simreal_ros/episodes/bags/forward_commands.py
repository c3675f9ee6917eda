"""A bag's ``forward_controller/commands``, for tools that read an arm's actions from that topic alone."""

from simreal_ros.episodes.bags import messages

PERIOD_NS = 20_000_000
"""so101-ros-physical-ai's converter makes a frame of each, at 50 Hz, or drops a frame with none in 50 ms."""


class ForwardCommands:
    """Copies of one arm's applied commands in one bag, unless a node sends on that topic itself."""

    def __init__(self) -> None:
        self.sent_by_another = False
        self._period = -1

    def copy(self, applied: bytes) -> bytes | None:
        """The message to write beside this JointState, if one is due."""
        if self.sent_by_another:
            return None
        message = messages.decode(messages.JOINT_STATE, applied)
        period, self._period = self._period, messages.stamp_ns(message) // PERIOD_NS
        return None if period == self._period else messages.encode_applied_copy(message.position)
