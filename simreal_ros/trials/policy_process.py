"""A trial's policy in a process of its own, where it can die, hang or print and harm nothing else.

The arm's Stop button, the log and the operator's terminal all stay in the process that runs the trials.
"""

import contextlib
import json
import logging
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from simreal_ros.arm.calibration import Calibration
from simreal_ros.arm.geometry import Geometry
from simreal_ros.arm.joints import FloatArray
from simreal_ros.errors import InputError, ServerError, SimrealError
from simreal_ros.policies import wire
from simreal_ros.policies.caller import CLOSE_DEADLINE
from simreal_ros.policies.checkpoints.source import TrainingData
from simreal_ros.policies.chunks import BadAction
from simreal_ros.policies.external import Namespaces
from simreal_ros.policies.protocol import Observation, PolicySpec

logger = logging.getLogger(__name__)

_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from simreal_ros.trials.policy_host import main; main(*map(int, sys.argv[2:]))"
)
_ERRORS = {kind.__name__: kind for kind in (ServerError, BadAction, InputError)}


@dataclass(frozen=True, kw_only=True)
class PolicySetting:
    """What every policy of a sitting is loaded with."""

    task: str
    calibration: Calibration
    geometry: Geometry
    directory: Path
    """Where names are looked up."""
    output: Path
    """The file that takes what policies print."""
    trained_on: TrainingData | None = None
    namespaces: Namespaces | None = None


class _Host:
    """One life of the process. A call that was left hanging keeps this one, and never meets the next."""

    def __init__(self, setting: PolicySetting) -> None:
        ours, theirs = socket.socketpair()
        path = json.dumps([os.path.abspath(entry) for entry in sys.path])
        with theirs, setting.output.open("ab") as output:
            self._process = subprocess.Popen(
                [sys.executable, "-u", "-c", _START, path, str(theirs.fileno()), str(os.getpid())],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[theirs.fileno()],
                cwd=setting.directory,
                start_new_session=True,  # Ctrl-C would look like the policy's crash.
            )
        self._connection = Connection(ours.detach())
        self.busy = self.died = False

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def send(self, **request: Any) -> None:
        self.busy = True
        with contextlib.suppress(OSError):  # `receive` says what became of it.
            self._connection.send_bytes(wire.pack(request))

    def receive(self) -> dict[str, Any]:
        try:
            answer = wire.unpack(self._connection.recv_bytes())
        except (OSError, EOFError, ValueError):
            self.died = True
            code = self.end(patience=1.0)
            how = f"exit code {code}" if code >= 0 else signal.Signals(-code).name
            raise SimrealError(f"its process died ({how})") from None
        self.busy = False
        if "error" in answer:
            raise _ERRORS.get(answer["kind"], SimrealError)(answer["error"])
        return answer

    def end(self, patience: float = 0.0) -> int:
        """Kill it, with any process that it started. Returns its exit code."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(patience)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        return self._process.wait()


class PolicyProcess:
    """A ``Policy``, once ``await_loaded`` has returned.

    Call ``start`` from the main thread, since the process is killed when the thread that started it ends.
    """

    def __init__(self, name: str, digest: str, setting: PolicySetting) -> None:
        self._name, self._digest, self._setting = name, digest, setting
        self._host: _Host | None = None
        self._loading = False
        self.spec, self.warmup = PolicySpec(), 0.0
        self.on_episode: Callable[..., None] | None = None
        self._started = self.load_seconds = 0.0
        """How long its last load took, however late that was awaited."""

    @property
    def died(self) -> bool:
        """Whether a call has found the process dead."""
        return self._host is not None and self._host.died

    def start(self) -> None:
        """Begin loading the policy, unless it is running. Several can load at once."""
        if self._host is not None and self._host.alive:
            return
        self.unload()
        setting, self._started = self._setting, time.monotonic()
        self._host, self._loading = _Host(setting), True
        self._host.send(
            method="load",
            name=self._name,
            digest=self._digest,
            task=setting.task,
            calibration=setting.calibration.to_dict(),
            geometry=setting.geometry.model_dump(),
            trained_on=setting.trained_on and asdict(setting.trained_on),
            namespaces=setting.namespaces and list(setting.namespaces),
        )

    def await_loaded(self) -> list[tuple[int, str]]:
        """Returns the level and text of what loading logged, which may name the policy."""
        if not self._loading:
            return []
        self._loading = False
        try:
            answer = self._receive()
        except SimrealError as error:
            died = self.died
            self.unload()
            if died:
                raise InputError(
                    f"Policy {self._name} did not load: {error}. See {self._setting.output}."
                ) from None
            raise
        self.load_seconds = answer["time"] - self._started
        cameras = {camera: tuple(size) for camera, size in answer["spec"]["cameras"].items()}
        self.spec = PolicySpec(**answer["spec"] | {"cameras": cameras})
        self.on_episode = self._on_episode if answer["on_episode"] else None
        return [(level, text) for level, text in answer["logged"]]

    def reset(self, seed: int) -> None:
        self._call(method="reset", seed=seed)

    def _on_episode(self, **state: Any) -> None:
        if self._host is not None and self._host.alive and not self._host.busy:
            self._call(method="on_episode", **state)

    def act(self, observation: Observation) -> FloatArray:
        return self._call(method="act", observation=_as_fields(observation))["chunk"]

    def end_episode(self, *, failed: bool) -> None:
        """Kill a process that failed or is still in a call, or the next trial would pay for this one."""
        if self._host is not None and (failed or self._host.busy):
            self.unload()

    def close(self) -> None:
        if self._host is not None and not self._host.busy:
            self._host.send(method="close")
            self._host.end(patience=CLOSE_DEADLINE + 1)
        self.unload()

    def _call(self, **request: Any) -> dict[str, Any]:
        assert self._host is not None, "start it first"
        self._host.send(**request)
        return self._receive()

    def _receive(self) -> dict[str, Any]:
        assert self._host is not None
        answer = self._host.receive()
        self.warmup = answer["warmup"]
        return answer

    def unload(self) -> None:
        """Kill its process at once, and with it a checkpoint's server."""
        host, self._host = self._host, None
        if host is not None:
            host.end()


def _as_fields(observation: Observation) -> dict[str, Any]:
    earlier = [_as_fields(one) for one in observation.earlier]
    return vars(observation) | {"images": dict(observation.images), "earlier": earlier}
