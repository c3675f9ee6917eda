"""Blocking service calls and waits, from a thread other than the one that runs the callbacks."""

import json
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.task import Future
from std_srvs.srv import SetBool, Trigger

from simreal_ros.errors import SimrealError
from simreal_ros.graph.plan import join_namespace
from simreal_ros.nodes.base import GraphNode

ResultT = TypeVar("ResultT")

START_S = 120.0
"""Seconds for a node to appear. On a first run, it compiles its dynamics."""
ANSWER_S = 30.0


class ServiceCaller:
    """Calls services under one namespace. Every wait has a deadline.

    ``check`` is called during waits, and raises if there is no point in going on.
    """

    def __init__(self, node: GraphNode, namespace: str, check: Callable[[], None] = lambda: None) -> None:
        self.node, self.namespace, self.check = node, namespace, check
        self.changed = threading.Event()
        """Set it to have a wait look again at once."""
        self._clients: dict[str, Any] = {}
        self._creating = threading.Lock()

    def name(self, relative: str) -> str:
        return join_namespace(self.namespace, relative)

    def poll(self, condition: Callable[[], ResultT | None], timeout: float) -> ResultT | None:
        """The first value of ``condition`` that is neither None nor False; None when the time is up."""
        deadline = time.monotonic() + timeout
        while True:
            self.changed.clear()
            if (value := condition()) is not None and value is not False:
                return value
            self.check()
            if time.monotonic() > deadline:
                return None
            self.changed.wait(0.02)

    def wait(self, condition: Callable[[], ResultT | None], what: str, timeout: float = ANSWER_S) -> ResultT:
        if (value := self.poll(condition, timeout)) is None:
            raise SimrealError(
                f"No sign of {what} within {timeout:g} s. Is the graph running in {self.namespace}?"
            )
        return value

    def client(self, kind: type, service: str) -> Any:
        with self._creating:
            if service not in self._clients:
                self._clients[service] = self.node.create_client(kind, self.name(service))
            return self._clients[service]

    def send(self, kind: Any, service: str, **request: Any) -> Future:
        client = self.client(kind, service)
        self.wait(client.service_is_ready, self.name(service), START_S)
        future = client.call_async(kind.Request(**request))
        future.add_done_callback(lambda _: self.changed.set())
        return future

    def answer(self, future: Future, service: str, timeout: float = ANSWER_S) -> str:
        """The message of a successful Trigger or SetBool. A failure is raised with its message."""
        self.wait(future.done, f"an answer from {self.name(service)}", timeout)
        if not future.result().success:
            raise SimrealError(future.result().message)
        return str(future.result().message)

    def attempt(self, kind: Any, service: str, **request: Any) -> None:
        """Call a service whose node may be gone already, and wait a second at most."""
        if (client := self.client(kind, service)).service_is_ready():
            answered = threading.Event()
            client.call_async(kind.Request(**request)).add_done_callback(lambda _: answered.set())
            answered.wait(1.0)

    def trigger(self, service: str) -> str:
        return self.answer(self.send(Trigger, service), service)

    def set_bool(self, service: str, value: bool) -> str:
        return self.answer(self.send(SetBool, service, data=value), service)

    def set_parameters(self, node: str, **values: Any) -> None:
        future = self.send(SetParameters, f"{node}/set_parameters", parameters=_parameters(**values))
        self.wait(future.done, f"an answer from {self.name(node)}")
        if reasons := [result.reason for result in future.result().results if not result.successful]:
            raise SimrealError(f"{self.name(node)} refused a parameter: {'; '.join(reasons)}")


class RecorderClient:
    def __init__(self, caller: ServiceCaller, directory: Path | None = None) -> None:
        self._caller = caller
        self._directory = {} if directory is None else {"directory": str(directory.absolute())}
        self._metadata: dict[str, Any] = {}
        self._recording = False

    def start(self, metadata: Mapping[str, Any]) -> Path:
        self._metadata = dict(metadata)
        # Made ahead, so that it has been discovered by the time it is needed.
        self._caller.client(Trigger, "episode_recorder/stop_recording")
        folder, self._recording = self._call("start_recording"), True
        return folder

    def stop(self, metadata: Mapping[str, Any] | None = None) -> Path:
        self._metadata |= metadata or {}
        self._recording = False
        return self._call("stop_recording")

    def discard(self) -> None:
        self._recording = False
        self._caller.trigger("episode_recorder/discard_episode")

    def abandon(self) -> None:
        """Close an episode that was cut short, in a graph that will outlive us."""
        if self._recording:
            parameters = _parameters(
                metadata=json.dumps(self._metadata | {"interrupted": True}, default=_plain)
            )
            self._caller.attempt(SetParameters, "episode_recorder/set_parameters", parameters=parameters)
            self._caller.attempt(Trigger, "episode_recorder/stop_recording")

    def _call(self, service: str) -> Path:
        metadata = json.dumps(self._metadata, default=_plain)
        self._caller.set_parameters("episode_recorder", metadata=metadata, **self._directory)
        return Path(self._caller.trigger(f"episode_recorder/{service}"))


def _parameters(**values: Any) -> list[Any]:
    return [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)
