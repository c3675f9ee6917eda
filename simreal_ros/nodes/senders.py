"""Telling when two senders command the same joint. It needs no ROS."""

import math
from collections.abc import Hashable, Sequence

from simreal_ros.arm.joints import JOINTS

TURNS_S = 1.5
"""A sender that was silent for longer had handed over. `ros2 topic pub` sends once a second."""


class SenderWatch:
    """Two senders fight when one comes back to a joint that another has commanded in between.

    One that takes over from another does not, and nor do two that share the joints out.
    """

    def __init__(self) -> None:
        self._heard: dict[Hashable, tuple[float, Sequence[str]]] = {}
        self.fought_at = -math.inf

    def hear(self, sender: Hashable, names: Sequence[str], now: float) -> bool:
        """Note a command, which without ``names`` is for every joint. Returns whether it is in a fight."""
        names = names or JOINTS
        self._heard = {one: heard for one, heard in self._heard.items() if now - heard[0] < TURNS_S}
        before, _ = self._heard.pop(sender, (math.inf, ()))
        if any(at > before and not set(names).isdisjoint(theirs) for at, theirs in self._heard.values()):
            self.fought_at = now
        self._heard[sender] = now, names
        return self.fought_at == now
