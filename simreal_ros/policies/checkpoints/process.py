"""A checkpoint's server, as a process of LeRobot's Python that ends with its owner."""

import contextlib
import dataclasses
import json
import logging
import os
import signal
import subprocess
from pathlib import Path

import msgpack
import websockets

import simreal_ros
from simreal_ros.errors import InputError
from simreal_ros.policies.checkpoints.environment import PYTHON_VARIABLE, environ_for, find_python
from simreal_ros.policies.served import Served

logger = logging.getLogger(__name__)

_LENT = (simreal_ros, msgpack, websockets)
"""All that the server needs beyond LeRobot. Each works without its compiled parts, and so in any Python."""


class ServerProcess:
    """Returns once the model has loaded and run. On Linux it ends when the thread that made it does."""

    def __init__(self, folder: Path, served: Served, device: str | None) -> None:
        python = find_python()
        lent = {package.__name__: str(Path(package.__path__[0]).absolute().parent) for package in _LENT}
        self._process = subprocess.Popen(
            [python, Path(__file__).with_name("borrow.py"), "simreal_ros.serving.owned", json.dumps(lent)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environ_for(python),
            start_new_session=True,  # Ctrl-C would look like the policy's crash.
        )
        try:
            answer = self._ask(
                {"folder": str(folder), "served": dataclasses.asdict(served), "device": device}
            )
            if "url" not in answer:
                raise InputError(
                    f"{answer.get('error') or self._death(folder)} It ran in {python}; "
                    f"{PYTHON_VARIABLE} names another environment."
                )
        except BaseException:
            self.close()
            raise
        self.url: str = answer["url"]
        logger.info("%s: %s", served.announced.get("checkpoint", folder), answer["summary"])

    def _ask(self, request: dict[str, object]) -> dict[str, str]:
        """Empty if the process ends without an answer."""
        assert self._process.stdin is not None and self._process.stdout is not None
        with contextlib.suppress(OSError):
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
            self._process.stdin.flush()
        # A wrapper script may print before Python starts.
        return json.loads(next((line for line in self._process.stdout if line.startswith(b"{")), b"{}"))

    def _death(self, folder: Path) -> str:
        code = self._process.wait()
        how = f"exit code {code}" if code >= 0 else signal.Signals(-code).name
        hint = " Memory may have run out." if code == -signal.SIGKILL else ""
        return f"The server of {folder} died while it loaded ({how}).{hint}"

    def close(self) -> None:
        """Kill it: it has nothing to save, and torch is slow to end by itself."""
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        with contextlib.suppress(OSError), self._process:  # which closes the pipes, and waits
            pass
