"""Subscriptions that are polled, instead of having a callback for each message.

rclpy's executor builds its wait set anew for every message, which costs a tenth of a core for each topic at
100 Hz. Messages that wait in DDS's own queue cost next to nothing.
"""

import threading
import time
from dataclasses import dataclass, field
from typing import Any

from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.node import Node

from simreal_ros.episodes.bags.messages import stamp_ns


@dataclass(frozen=True)
class Received:
    message: Any
    at: float = field(default_factory=time.monotonic)

    @property
    def stamp(self) -> int:
        return stamp_ns(self.message)


class NeverRun(MutuallyExclusiveCallbackGroup):
    """Keeps its members out of the executor's wait set."""

    def can_execute(self, entity: Any) -> bool:
        return False


class Inbox:
    """A polled subscription, as deep as ``qos``. Any thread may read it."""

    def __init__(self, node: Node, kind: type, topic: str, qos: Any, *, raw: bool = False) -> None:
        self._earliest = time.monotonic()
        """The earliest arrival time of any message not yet taken."""
        self._subscription = node.create_subscription(
            kind, topic, lambda _: None, qos, callback_group=NeverRun(), raw=raw
        )
        self._latest: Received | None = None
        self._reading = threading.Lock()

    def take(self) -> list[Received]:
        """What has arrived since the last reading, oldest first."""
        subscription, taken = self._subscription, []
        with self._reading, subscription.handle:
            began = time.monotonic()
            epoch = time.time() - began
            while pair := subscription.handle.take_message(subscription.msg_type, subscription.raw):
                message, info = pair
                # Cyclone DDS gives only the sender's time, which may be off, as may a clock that was set.
                at = (info["received_timestamp"] or info["source_timestamp"]) / 1e9 - epoch
                self._earliest = min(max(at, self._earliest), time.monotonic())
                self._latest = Received(message, self._earliest)
                taken.append(self._latest)
            self._earliest = max(began, self._earliest)
        return taken

    def latest(self) -> Received | None:
        self.take()
        return self._latest
