"""A policy on a server that speaks openpi's websocket protocol."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from socket import SHUT_RDWR
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from websockets.exceptions import ConnectionClosed, InvalidStatus, InvalidURI, WebSocketException
from websockets.sync.client import ClientConnection, connect
from websockets.uri import parse_uri

from simreal_ros.arm.calibration import Calibration
from simreal_ros.errors import InputError, ServerError
from simreal_ros.policies import wire
from simreal_ros.policies.adapter import Adapted
from simreal_ros.policies.chunks import BadAction
from simreal_ros.policies.interface import Announcement, Interface, combine, read_announcement
from simreal_ros.policies.protocol import Observation, PolicySpec

CONNECT_TIMEOUT = 8.0
FIRST_CALL_SECONDS = 120.0
"""openpi compiles its model during the first call."""
OPENPI_IMAGE_KEYS = {"top": "observation/image", "wrist": "observation/wrist_image"}

_EXAMPLE = """
    policy: {url}
    units: degrees
    rate: 30
    cameras:
      top: {{key: observation/image, size: [224, 224], fit: pad}}
      wrist: {{key: observation/wrist_image, size: [224, 224], fit: pad}}"""


@dataclass(frozen=True)
class ServerSource:
    """A policy named by its server's address. ``given`` is what the policy YAML ``source`` says of it."""

    url: str
    given: Interface = field(default_factory=Interface)
    source: str = "--policy"

    def check(self) -> None:
        try:
            parse_uri(self.url)
        except (InvalidURI, ValueError) as error:
            problem = f"{self.url} is not a server's address. Write it like ws://127.0.0.1:8000."
            raise InputError(problem) from error

    def announcement(self) -> Announcement:
        self.check()
        with _connection(self.url) as (_, announced):
            return announced

    def load(
        self, task: object, calibration: Calibration, on_close: Callable[[], None] = lambda: None
    ) -> Adapted:
        """``on_close`` ends a server that belongs to the policy."""
        url, announced = self.url, self.announcement()
        interface = combine(announced, self.given, f"the server at {url}", self.source)
        if missing := [key for key in ("units", "rate") if getattr(interface, key) is None]:
            raise InputError(
                f"The server at {url} does not state its {' or '.join(missing)}, and a wrong guess would "
                f"move the arm with no error. Give --policy a YAML file such as:\n{_EXAMPLE.format(url=url)}"
            )
        policy = RemotePolicy(url, interface, announced, on_close)
        return Adapted(policy, interface, calibration, doubt_units=announced.units is None)

    def identity(self) -> Any:
        """The URL stands in for a digest of the weights where the server announces none."""
        announced = self.announcement()
        return [announced.digest or self.url, announced.stated, self.given.stated]


class RemotePolicy:
    """Works in the server's own units. Each episode has its own connection, as the protocol has no reset."""

    def __init__(
        self, url: str, interface: Announcement, announced: Announcement, on_close: Callable[[], None]
    ) -> None:
        self._on_close = on_close
        self.spec = PolicySpec(repeatable=announced.seeded)
        self.warmup = 0.0 if announced.digest else FIRST_CALL_SECONDS
        self._url, self._interface, self._announced = url, interface, announced
        self._open = contextlib.ExitStack()
        self._socket: ClientConnection | None = None
        self._answered = True
        self._first_request: dict[str, int] = {}
        self._object_pose: ArrayLike | None = None

    def reset(self, seed: int) -> None:
        self._disconnect()
        socket, announced = self._open.enter_context(_connection(self._url))
        if announced.stated != self._announced.stated:
            was = self._announced.checkpoint or "it did at the start"
            raise ServerError(f"{self._url} now serves another policy than {was}")
        self._socket, self._object_pose = socket, None
        self._first_request = {"seed": int(seed) % 2**63} if self._announced.seeded else {}

    def act(self, observation: Observation) -> ArrayLike:
        if self._socket is None:
            raise ServerError(f"{self._url} is not connected: call reset first")
        history = [self._request(earlier) for earlier in observation.earlier]
        request = self._request(observation) | self._first_request
        if self._interface.history > 1:
            request["history"] = history
        self._first_request = {}
        # The loop has the deadline for this exchange, and closing the socket ends it.
        self.warmup, self._answered = 0.0, False
        reply = _exchange(self._socket, self._url, wire.pack(request))
        self._answered = True
        if (key := self._interface.action_key) not in reply:
            raise BadAction(f"replied with {', '.join(map(str, reply))}, but not {key}: set `action_key`")
        return reply[key]

    def close(self) -> None:
        self._disconnect()
        self._on_close()

    def _disconnect(self) -> None:
        if self._socket is not None and not self._answered:
            # A polite close would wait behind a request that the server is not reading.
            with contextlib.suppress(OSError):
                self._socket.socket.shutdown(SHUT_RDWR)
        self._socket, self._answered = None, True
        self._open.close()

    def _request(self, observation: Observation) -> dict[str, Any]:
        interface = self._interface
        request: dict[str, Any] = {interface.state_key: observation.position.astype(np.float32)}
        for name, camera in interface.cameras.items():
            key = camera.key or OPENPI_IMAGE_KEYS.get(name, f"observation/{name}_image")
            request[key] = observation.images[name]
        # openpi falls back on its own default prompt only where the key is absent.
        if observation.instruction:
            request[interface.prompt_key] = observation.instruction
        if interface.object_pose_key is not None:
            if observation.object_pose is not None:
                self._object_pose = observation.object_pose
            if self._object_pose is None:
                raise ServerError(f"{self._url} reads the object's pose, but the object has not been seen")
            request[interface.object_pose_key] = np.asarray(self._object_pose, dtype=np.float32)
        return _nested(request) if any("::" in key for key in request) else request


def _nested(flat: dict[str, Any]) -> dict[str, Any]:
    """``images::cam_high`` is the key ``cam_high`` of the map ``images``, as openpi's ALOHA policies read."""
    nested: dict[str, Any] = {}
    for key, value in flat.items():
        outer, separator, inner = key.partition("::")
        nested[outer] = nested.get(outer, {}) | {inner: value} if separator else value
    return nested


@contextlib.contextmanager
def _connection(url: str) -> Iterator[tuple[ClientConnection, Announcement]]:
    key = os.environ.get(wire.API_KEY_VARIABLE, "").strip()
    with contextlib.ExitStack() as stack:
        try:
            socket = stack.enter_context(
                connect(
                    url,
                    additional_headers={"Authorization": f"Api-Key {key}"} if key else None,
                    compression=None,
                    max_size=wire.MAX_MESSAGE_BYTES,
                    open_timeout=CONNECT_TIMEOUT,
                    close_timeout=0.5,
                    # openpi's server answers no ping while it infers.
                    ping_interval=None,
                    proxy=None,
                )
            )
            metadata = _exchange(socket, url, None, timeout=CONNECT_TIMEOUT)
        except (OSError, WebSocketException, ValueError) as error:
            raise ServerError(_connection_problem(url, error)) from error
        yield socket, read_announcement(metadata, f"The metadata of {url}")


def _connection_problem(url: str, error: Exception) -> str:
    if isinstance(error, InvalidStatus) and error.response.status_code in (401, 403):
        return f"{url} refused the connection. Set {wire.API_KEY_VARIABLE} to the server's API key."
    reason = getattr(error, "strerror", None) or error
    return (
        f"No policy server answers at {url} ({reason}). "
        "Check the address, or start one with `simreal serve CHECKPOINT`."
    )


def _exchange(
    socket: ClientConnection, url: str, request: bytes | None, timeout: float | None = None
) -> dict[str, Any]:
    try:
        if request is not None:
            socket.send(request)
        frame = socket.recv(timeout)
    except ConnectionClosed as error:
        raise ServerError(f"{url} dropped the connection ({error})") from error
    if isinstance(frame, str):
        raise ServerError(f"{url} reported {_last_error(frame)}")
    try:
        return wire.unpack(frame)
    except ValueError as error:
        raise ServerError(f"{url} sent a message that cannot be read: {error}") from error


def _last_error(text: str) -> str:
    """A text frame is the server's traceback. Its error follows the last of its frames."""
    message = re.split(r'^  File ".*\n(?:    .*\n)*', text[-20_000:], flags=re.MULTILINE)[-1]
    return " ".join(message.split())[:400] or "an error"
