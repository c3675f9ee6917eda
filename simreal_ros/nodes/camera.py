"""Publishes one camera, and reports stalls. It is its own process, so it never blocks the arm."""

import logging
import time
from pathlib import Path

from simreal_ros.arm.cameras import camera_name, format_size, parse_rotation, parse_size
from simreal_ros.errors import InputError
from simreal_ros.nodes import diagnostics, virtual_rig
from simreal_ros.nodes.base import ScriptNode
from simreal_ros.nodes.images import CameraPublisher
from simreal_ros.vision.bench_file import read_bench_file
from simreal_ros.vision.calibration import CameraCalibration, rendered_camera
from simreal_ros.vision.camera import Camera

logger = logging.getLogger(__name__)

_LEVELS = {"ok": diagnostics.OK, "stalled": diagnostics.ERROR, "lost": diagnostics.ERROR}


class CameraNode(ScriptNode):
    """Reads ``source``, or the stream of the emulator whose port is ``emulator``."""

    def __init__(self) -> None:
        super().__init__("camera")
        self._name = camera_name(self.option("camera"))
        self._rotation = parse_rotation(str(self.option("rotation")))
        self._size, self._fps = parse_size(self.option("camera_size")), self.option("camera_fps")
        self._emulator = self.option("emulator")
        self._lens = self._calibration()
        self._publisher = CameraPublisher(self, self._name)
        self._diagnostics = diagnostics.Diagnostics(self, self._name)
        self._camera: Camera | None = None
        self._state = "opening"
        self.create_timer(diagnostics.PERIOD_S, self._diagnose)

    def _calibration(self) -> CameraCalibration | None:
        if self._emulator:
            return rendered_camera().resized(self._size) if self._name == "top" else None
        bench = self.option("bench")
        camera = read_bench_file(Path(bench).expanduser()).cameras.get(self._name) if bench else None
        try:
            return camera.for_frames(self._size, f"The {self._name} camera's picture") if camera else None
        except InputError as error:
            if self._name == "top":  # which the tracker measures by
                raise
            logger.warning("%s Until then its camera_info is all zeros.", error)
            return None

    def script(self) -> None:
        source = self.option("source")
        if self._emulator:
            source = f"{virtual_rig.server_url(self._emulator, wait=True)}/cameras/{self._name}"
            source += f"?size={format_size(self._size)}&fps={self._fps:g}"
            # The emulator renders for as long as it has a client, which takes much of a core.
            while not self._publisher.wanted:
                time.sleep(0.05)
        lens = () if self._lens is None else (self._lens.matrix, self._lens.distortion)
        with Camera(source, size=self._size, fps=self._fps, rotation=self._rotation) as self._camera:
            while True:
                if frame := self._camera.wait_frame(0.1):
                    self._publisher.publish(frame.stamp_ns, frame.rgb, *lens)

    def _diagnose(self) -> None:
        if self._camera is None:
            return
        status = self._camera.status()
        level = _LEVELS.get(status.state, diagnostics.WARN)
        # Changes between ok and slow are not logged: they can be many.
        if status.state != self._state and {status.state, self._state} != {"ok", "slow"}:
            logger.log(logging.INFO if status.state == "ok" else logging.WARNING, "%s", status.message)
        self._state = status.state
        values = {
            "state": status.state,
            "rate_hz": status.rate,
            "frames": status.frames,
            "reconnects": status.reconnects,
        }
        self._diagnostics.publish(diagnostics.entry(f"camera: {self._name}", level, status.message, values))
