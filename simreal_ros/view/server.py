"""Serves Rerun's web viewer on loopback, in a page that can reach no other host.

Rerun's own page loads fonts and a visit counter from the internet, and its web viewer has no switch for
analytics. Ours takes only the viewer's code, and has the browser refuse every other connection.
"""

import contextlib
import http.client
import logging
import os
import socket
import subprocess
import sys
import threading
import time
import webbrowser
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import flask
from werkzeug.serving import make_server

from simreal_ros.errors import SimrealError
from simreal_ros.graph import keeper
from simreal_ros.graph.supervisor import start_child

logger = logging.getLogger(__name__)

HOST = "127.0.0.1"
START_S = 120.0
NICENESS = 10


@dataclass(frozen=True)
class Addresses:
    page: str
    relay: str
    """Takes the data, and keeps the last GiB of it for pages that open later."""


def silence_analytics() -> None:
    """Of Rerun in this process and its children. Its only other switch is a setting of the user's own."""
    os.environ["CI"] = "true"
    os.environ.pop("FORCE_RERUN_ANALYTICS", None)


@contextlib.contextmanager
def serve_viewer(*, blind: bool = False) -> Iterator[Addresses]:
    """Serve while the block runs, and open the page if there is a screen."""
    with _rerun_server() as (relay, assets):
        logging.getLogger("werkzeug").setLevel(logging.WARNING)
        server = make_server(HOST, 0, _page(relay, assets, blind=blind), threaded=True)
        threading.Thread(target=server.serve_forever, args=(0.1,), name="viewer", daemon=True).start()
        addresses = Addresses(f"http://{HOST}:{server.server_port}/", _relay_url(relay))
        logger.info("The viewer is at %s", addresses.page)
        # With no screen, this would start a text browser on the terminal.
        if sys.platform == "darwin" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
            threading.Thread(target=webbrowser.open, args=(addresses.page,), daemon=True).start()
        try:
            yield addresses
        finally:
            server.shutdown()
            server.server_close()


def _relay_url(port: int) -> str:
    return f"rerun+http://{HOST}:{port}/proxy"


@contextlib.contextmanager
def _rerun_server() -> Iterator[tuple[int, int]]:
    """Yield the ports of the relay and of the viewer's code.

    This is Rerun's command, since before 0.46 the servers of its Python API listen on every interface.
    """
    with socket.create_server((HOST, 0)) as first, socket.create_server((HOST, 0)) as second:
        relay, assets = first.getsockname()[1], second.getsockname()[1]
    silence_analytics()
    quietly = ["env", f"RUST_LOG={os.environ.get('RUST_LOG', 'error')}", "nice", "-n", str(NICENESS)]
    rerun = [sys.executable, "-m", "rerun_cli", "--serve-web", f"--bind={HOST}"]
    ports = [f"--port={relay}", f"--web-viewer-port={assets}"]
    child = start_child([sys.executable, "-I", keeper.__file__, *quietly, *rerun, *ports], folder=Path("/"))
    try:
        for port in (relay, assets):
            _await_port(port, child)
        yield relay, assets
    finally:
        child.terminate()
        child.wait()


def _await_port(port: int, child: "subprocess.Popen[bytes]") -> None:
    deadline = time.monotonic() + START_S
    while child.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError), socket.create_connection((HOST, port), timeout=1):
            return
        time.sleep(0.05)
    raise SimrealError("Rerun's server did not start. `rerun --serve-web` should say why.")


def _page(relay: int, assets: int, *, blind: bool) -> flask.Flask:
    app = flask.Flask(__name__, static_folder=None, template_folder=".")
    policy = (
        "default-src 'self' 'unsafe-inline' 'wasm-unsafe-eval' data: blob:; "
        f"connect-src 'self' http://{HOST}:{relay}; frame-ancestors 'none'"
    )

    @app.get("/")
    def page() -> tuple[str, dict[str, str]]:
        text = flask.render_template("page.html", relay=_relay_url(relay), blind=blind)
        return text, {"Content-Security-Policy": policy, "Cache-Control": "no-store"}

    @app.get("/<any('re_viewer.js', 're_viewer_bg.wasm'):name>")
    def code(name: str) -> flask.Response:
        with contextlib.closing(http.client.HTTPConnection(HOST, assets)) as connection:
            connection.request("GET", f"/{name}")
            answer = connection.getresponse()
            return flask.Response(answer.read(), answer.status, content_type=answer.getheader("Content-Type"))

    return app
