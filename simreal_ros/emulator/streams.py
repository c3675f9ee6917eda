"""The emulated rig's cameras as MJPEG streams on loopback, and requests that reset its object.

``GET /cameras/NAME``, or just ``/top`` and ``/wrist``, streams, and takes ``?size=WxH&fps=N``.
``POST /place?seed=N`` puts the task on a start. ``GET /object`` gives the true pose, against which a tracker
can be checked.
"""

import contextlib
import logging
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from typing import Any

import flask
import mujoco
import numpy as np
from flask.typing import ResponseReturnValue
from werkzeug.serving import WSGIRequestHandler, make_server

from simreal_ros.arm.cameras import CAMERAS, parse_size
from simreal_ros.emulator.scene import Scene
from simreal_ros.errors import InputError
from simreal_ros.twin.poses import PoseHistory
from simreal_ros.twin.render import Size, check_size, gl_problem, update_poses
from simreal_ros.vision.images import encode_image
from simreal_ros.vision.matching import BenchView

SIZE = (640, 480)
RATE = 30.0
MAX_RATE = 120.0

_MIN_MOTION = 2e-5
"""Radians or metres: far less than a pixel. A scene that moved no more is not drawn again."""
_UNKNOWN = {"error": "Try /top, /wrist, /cameras/NAME, /object or POST /place?seed=N."}, HTTPStatus.NOT_FOUND

logger = logging.getLogger(__name__)


class Streams(contextlib.AbstractContextManager["Streams"]):
    """The HTTP server, which runs until the context ends. A camera is rendered only for a viewer."""

    def __init__(self, scene: Scene) -> None:
        self._scene, self._problem = scene, gl_problem()
        self._lenses = scene.bench.cameras if scene.bench else {}
        self._closing, self._rendering = threading.Event(), threading.Lock()
        self._gl_thread = ThreadPoolExecutor(max_workers=1)
        if self._problem:
            logger.warning("%s", self._problem)
        else:
            self._renderer = self._gl_thread.submit(BenchView, scene.model, scene.bench).result()
            # The first frame compiles shaders, which is better done before the servos must answer on time.
            for camera in dict.fromkeys([CAMERAS[0], *self._lenses]):
                next(self.frames(camera))
        app = flask.Flask(__name__, static_folder=None)
        for status in (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED):
            app.register_error_handler(status, lambda _: _UNKNOWN)
        app.register_error_handler(ValueError, lambda error: ({"error": str(error)}, HTTPStatus.BAD_REQUEST))
        app.get("/object")(self._get_pose)
        app.get("/<any(top, wrist):camera>")(self._get_stream)
        app.get("/cameras/<camera>")(self._get_stream)
        app.post("/place")(self._post_place)
        self._server = make_server("127.0.0.1", 0, app, threaded=True, request_handler=_StreamHandler)
        self.url = f"http://127.0.0.1:{self._server.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True).start()

    def frames(self, camera: str, size: Size = SIZE, rate: float = RATE) -> Iterator[bytes]:
        """JPEGs from now on. A viewer that is slow misses frames, and holds up nobody."""
        data, drawn, due = mujoco.MjData(self._scene.model), None, time.monotonic()
        past = PoseHistory(self._lenses[camera].lag if camera in self._lenses else 0.0)
        while not self._closing.wait(due - time.monotonic()):
            now, present, seed = time.monotonic(), self._scene.poses(), self._scene.seed
            past.ago(past.span, now, present).write(data)
            past.record(now, present)
            poses = np.concatenate([data.qpos, data.mocap_pos.ravel(), data.mocap_quat.ravel()])
            if drawn is None or np.abs(poses - drawn).max() > _MIN_MOTION:
                update_poses(self._scene.model, data)
                with self._rendering:
                    if self._closing.is_set():
                        return
                    rgb = self._gl_thread.submit(self._renderer.render, data, camera, size, seed).result()
                jpeg, drawn = encode_image(rgb), poses
            yield jpeg
            due = max(due + 1 / rate, time.monotonic())

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._server.shutdown()
        with self._rendering, self._gl_thread:
            if not self._problem:
                self._gl_thread.submit(self._renderer.close)

    def _get_stream(self, camera: str) -> ResponseReturnValue:
        if mujoco.mj_name2id(self._scene.model, mujoco.mjtObj.mjOBJ_CAMERA, camera) < 0:
            return _UNKNOWN
        if self._problem:
            return {"error": self._problem}, HTTPStatus.SERVICE_UNAVAILABLE
        options = flask.request.args
        size = self._lenses[camera].size if camera in self._lenses else SIZE
        size = parse_size(options["size"], smallest=1) if "size" in options else size
        if not 1 <= (rate := float(options.get("fps", RATE))) <= MAX_RATE:
            raise InputError(f"Ask as in ?size=320x240&fps=10, for 1 to {MAX_RATE:g} frames a second.")
        check_size(size)
        head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
        parts = (head % len(jpeg) + jpeg + b"\r\n" for jpeg in self.frames(camera, size, rate))
        headers = {"Content-Type": "multipart/x-mixed-replace; boundary=frame", "Cache-Control": "no-store"}
        return flask.Response(parts, headers=headers)

    def _get_pose(self) -> ResponseReturnValue:
        pose = self._scene.object_pose()
        return {"pose": None if pose is None else pose.tolist()}

    def _post_place(self) -> ResponseReturnValue:
        # Browsers mark their requests so, and any site could send one to loopback.
        if "Origin" in flask.request.headers:
            return {"error": "A web page may not move the object."}, HTTPStatus.FORBIDDEN
        if not (seed := flask.request.args.get("seed", "")).isdecimal() or len(seed) > 20:
            raise InputError("Give a whole number from 0, as in /place?seed=3.")
        try:
            self._scene.place(int(seed))
        except InputError as error:
            return {"error": str(error)}, HTTPStatus.CONFLICT
        return self._get_pose()


class _StreamHandler(WSGIRequestHandler):
    protocol_version = "HTTP/1.0"  # Unchunked, as webcam servers send it.
    timeout = 30
    disable_nagle_algorithm = True

    def log(self, type: str, message: str, *args: Any) -> None:
        logger.debug(message, *args)
