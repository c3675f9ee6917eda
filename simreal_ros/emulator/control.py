"""Talking to a running emulator from another process: one line of JSON each way, on a private socket."""

import contextlib
import json
import os
import socket
import socketserver
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from simreal_ros.errors import InputError

_MAX_REQUEST_BYTES = 1 << 16
_TIMEOUT = 30.0


def ask(link: Path, action: str, *arguments: Any) -> Any:
    """Have the emulator behind ``link`` do one of its actions, and return the result."""
    try:
        with socket.socket(socket.AF_UNIX) as client, client.makefile("rb") as replies:
            client.settimeout(_TIMEOUT)
            client.connect(os.path.realpath(f"{link}.control"))
            client.sendall(json.dumps([action, *arguments]).encode() + b"\n")
            reply = json.loads(replies.readline())
    except (OSError, ValueError) as error:
        raise InputError(
            f"No emulator runs at {link}. Start one with `simreal emulate --link {link}`."
        ) from error
    if "error" in reply:
        raise InputError(reply["error"])
    return reply["result"]


def is_running(link: Path) -> bool:
    with contextlib.suppress(InputError):
        return bool(ask(link, "state"))
    return False


@contextlib.contextmanager
def listening(link: Path, actions: Mapping[str, Callable[..., Any]]) -> Iterator[None]:
    class Handler(socketserver.StreamRequestHandler):
        timeout = _TIMEOUT

        def handle(self) -> None:
            with contextlib.suppress(OSError):
                try:
                    action, *arguments = json.loads(self.rfile.readline(_MAX_REQUEST_BYTES))
                    reply = {"result": actions[action](*arguments)}
                except (ValueError, TypeError, KeyError) as error:
                    reply = {"error": str(error)}
                self.wfile.write(json.dumps(reply).encode() + b"\n")

    # A socket's path may be only about 100 bytes long, so it lives in a short folder, which is ours alone.
    with (
        tempfile.TemporaryDirectory(prefix="simreal-") as folder,
        socketserver.UnixStreamServer(f"{folder}/control", Handler) as server,
    ):
        address = Path(f"{link}.control")
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            address.unlink(missing_ok=True)
            address.symlink_to(f"{folder}/control")
            yield
        finally:
            server.shutdown()
            address.unlink(missing_ok=True)
