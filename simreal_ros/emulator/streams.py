"""The emulated rig's cameras as MJPEG streams on loopback, and requests that reset its object.

``GET /top`` and ``GET /wrist`` stream, and take ``?size=WxH&fps=N``. ``POST /place?seed=N`` puts the task on
a start. ``GET /object`` gives the true pose, against which a tracker can be checked.
"""

import contextlib
import json
import logging
import threading
import time
from collections.abc import Generator
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs, urlsplit

import mujoco
import numpy as np

from simreal_ros.arm.cameras import CAMERAS, parse_size
from simreal_ros.arm.joints import FloatArray
from simreal_ros.emulator.scene import Scene
from simreal_ros.errors import InputError
from simreal_ros.twin.render import Renderer, Size, check_size, gl_problem, update_poses
from simreal_ros.vision.images import encode_image

SIZE = (640, 480)
RATE = 30.0
MAX_RATE = 120.0

_MIN_MOTION = 2e-5
"""Radians or metres: far less than a pixel. A scene that moved no more is not drawn again."""

logger = logging.getLogger(__name__)


@dataclass
class _Feed:
    """One camera at one size and rate, shared by all who watch it so."""

    camera: str
    size: Size
    rate: float
    viewers: int = 0
    due: float = 0.0
    number: int = 0
    jpeg: bytes = b""
    drawn: FloatArray | None = None
    """The poses that ``jpeg`` shows."""


class Streams(contextlib.AbstractContextManager["Streams"]):
    """The HTTP server, which runs until ``close``. A camera is rendered only while it has a viewer."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.problem = gl_problem()
        """Why there are no pictures, if there are none."""
        self._feeds: dict[tuple[str, Size, float], _Feed] = {}
        self._changed = threading.Condition()
        self._closing = threading.Event()
        self._server = _StreamServer(self)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self._threads = [threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True)]
        ready = threading.Event()
        self._threads.append(threading.Thread(target=self._render_feeds, args=(ready,), daemon=True))
        for thread in self._threads:
            thread.start()
        # The first frame compiles shaders, which is better done before the servos must answer on time.
        ready.wait()

    def frames(self, camera: str, size: Size = SIZE, rate: float = RATE) -> Generator[bytes, None, None]:
        """JPEGs from now on. A viewer that is slow misses frames, and holds up nobody."""
        key = (camera, size, rate)
        with self._changed:
            feed = self._feeds.setdefault(key, _Feed(*key, due=time.monotonic()))
            feed.viewers += 1
            seen = feed.number
            self._changed.notify_all()
        try:
            while True:
                with self._changed:
                    while feed.number == seen and not self._closing.is_set():
                        self._changed.wait()
                    seen, jpeg = feed.number, feed.jpeg
                if self._closing.is_set():
                    return
                yield jpeg
        finally:
            with self._changed:
                feed.viewers -= 1
                if not feed.viewers:
                    del self._feeds[key]

    def _render_feeds(self, ready: threading.Event) -> None:
        try:
            if self.problem:
                logger.warning("%s", self.problem)
                return
            data = mujoco.MjData(self.scene.model)
            with Renderer(self.scene.model) as renderer:
                self._render(renderer, data, _Feed(CAMERAS[0], SIZE, RATE))
                ready.set()
                while feed := self._wait_for_turn():
                    self._render(renderer, data, feed)
                    feed.due = max(feed.due + 1 / feed.rate, time.monotonic())
        finally:
            self.problem = self.problem or "The cameras have stopped."
            self._stop_feeds()
            ready.set()

    def _wait_for_turn(self) -> _Feed | None:
        with self._changed:
            while not self._closing.is_set():
                feed = min(self._feeds.values(), key=lambda feed: feed.due, default=None)
                if feed and feed.due <= time.monotonic():
                    return feed
                self._changed.wait(feed.due - time.monotonic() if feed else None)
        return None

    def _render(self, renderer: Renderer, data: mujoco.MjData, feed: _Feed) -> None:
        self.scene.copy_poses(data)
        poses = np.concatenate([data.qpos, data.mocap_pos.ravel(), data.mocap_quat.ravel()])
        jpeg = feed.jpeg
        if feed.drawn is None or np.abs(poses - feed.drawn).max() > _MIN_MOTION:
            update_poses(self.scene.model, data)
            jpeg, feed.drawn = encode_image(renderer.render(data, feed.camera, feed.size)), poses
        with self._changed:
            feed.jpeg, feed.number = jpeg, feed.number + 1
            self._changed.notify_all()

    def _stop_feeds(self) -> None:
        with self._changed:
            self._closing.set()
            self._changed.notify_all()

    def close(self) -> None:
        self._stop_feeds()
        self._server.shutdown()
        self._server.server_close()
        for thread in self._threads:
            thread.join()

    def __exit__(self, *_: object) -> None:
        self.close()


def _stream_options(query: str) -> tuple[Size, float]:
    options = {key: values[0] for key, values in parse_qs(query).items()}
    size = parse_size(options["size"], smallest=1) if "size" in options else SIZE
    rate = float(options.get("fps", RATE))
    if not 1 <= rate <= MAX_RATE:
        raise InputError(f"Ask as in ?size=320x240&fps=10, for 1 to {MAX_RATE:g} frames a second.")
    check_size(size)
    return size, rate


class _StreamServer(ThreadingHTTPServer):
    def __init__(self, streams: Streams) -> None:
        super().__init__(("127.0.0.1", 0), _StreamHandler)
        self.streams = streams


class _StreamHandler(BaseHTTPRequestHandler):
    server: _StreamServer
    timeout = 30
    disable_nagle_algorithm = True

    def handle(self) -> None:
        # A stream ends by its viewer going away.
        with contextlib.suppress(OSError):
            super().handle()

    def do_GET(self) -> None:
        name, streams = urlsplit(self.path).path.strip("/"), self.server.streams
        if name == "object":
            self._send_pose()
        elif name not in CAMERAS:
            self._reply(HTTPStatus.NOT_FOUND, error="Try /top, /wrist, /object or POST /place?seed=N.")
        elif streams.problem:
            self._reply(HTTPStatus.SERVICE_UNAVAILABLE, error=streams.problem)
        else:
            self._stream(name)

    def do_POST(self) -> None:
        url = urlsplit(self.path)
        seed = parse_qs(url.query).get("seed", [""])[0]
        if url.path != "/place":
            self._reply(HTTPStatus.NOT_FOUND, error="Try POST /place?seed=N.")
        elif "Origin" in self.headers:
            # Browsers mark their requests so, and any site could send one to loopback.
            self._reply(HTTPStatus.FORBIDDEN, error="A web page may not move the object.")
        elif not seed.isdecimal() or len(seed) > 20:
            self._reply(HTTPStatus.BAD_REQUEST, error="Give a whole number from 0, as in /place?seed=3.")
        else:
            try:
                self.server.streams.scene.place(int(seed))
            except InputError as error:
                self._reply(HTTPStatus.CONFLICT, error=str(error))
            else:
                self._send_pose()

    def _send_pose(self) -> None:
        pose = self.server.streams.scene.object_pose()
        self._reply(HTTPStatus.OK, pose=None if pose is None else pose.tolist())

    def _stream(self, camera: str) -> None:
        try:
            size, rate = _stream_options(urlsplit(self.path).query)
        except ValueError as error:
            self._reply(HTTPStatus.BAD_REQUEST, error=str(error))
            return
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
        with contextlib.closing(self.server.streams.frames(camera, size, rate)) as frames:
            for jpeg in frames:
                self.wfile.write(head % len(jpeg) + jpeg + b"\r\n")

    def _reply(self, status: HTTPStatus, **document: Any) -> None:
        body = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        logger.debug(format, *args)
