"""Running an emulator as a process of its own, with its scene, camera streams and control socket."""

import contextlib
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from simreal_ros import files
from simreal_ros.arm.calibration import load_calibration
from simreal_ros.arm.cameras import CameraConfig
from simreal_ros.arm.joints import JointVector
from simreal_ros.emulator import control
from simreal_ros.emulator.faults import Fault
from simreal_ros.emulator.rig import Emulator
from simreal_ros.emulator.views import add_views
from simreal_ros.signals import LAUNCHED
from simreal_ros.twin.file import load_geometry
from simreal_ros.twin.model import build_spec

logger = logging.getLogger(__name__)


def run_emulator(
    link: Path,
    calibration_path: Path,
    *,
    faults: Iterable[Fault],
    seed: int,
    task: str | None,
    streams: bool,
    player: Callable[[float], JointVector] | None,
    geometry: str,
    cameras: Sequence[CameraConfig] = (),
    bench: Path | None = None,
) -> None:
    """Answer at ``link`` until a signal ends it. A ``player`` moves the arm as a hand moves a leader."""
    calibration, spec, scene = load_calibration(calibration_path), build_spec(load_geometry(geometry)), None
    add_views(spec, cameras)
    if task or streams or cameras or bench:
        from simreal_ros.emulator.scene import Scene  # which loads the tasks and numba
        from simreal_ros.vision.bench import load_bench

        scene = Scene(task, seed, None if bench is None else load_bench(bench))
        scene.add_to(spec)
    emulator = Emulator(link, calibration, spec=spec, faults=faults, seed=seed)
    emulator.player = player
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stop.set())
    if LAUNCHED in os.environ:  # Launch ends it after its driver, which would otherwise report a lost arm.
        signal.signal(signal.SIGINT, lambda *_: None)
    # A reply must not wait the default 5 ms, at every system call, for a thread that serves pictures.
    sys.setswitchinterval(0.0005)
    link.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        if scene is not None:
            from simreal_ros.emulator.streams import Streams  # which loads OpenCV

            scene.attach(emulator.mechanism.model, emulator.mechanism.data, emulator.lock)
            url, url_file = stack.enter_context(Streams(scene)).url, link.with_name(f"{link.name}.url")
            files.write_text(url_file, url)
            stack.callback(url_file.unlink, missing_ok=True)
            names = ", ".join(camera.name for camera in spec.cameras)
            logger.info("Its cameras (%s) are at %s/cameras/NAME.", names, url)
        actions = (emulator.inject, emulator.clear, emulator.hold, emulator.state, emulator.goals)
        stack.enter_context(control.listening(link, {action.__name__: action for action in actions}))
        logger.info("An emulated arm is at %s, calibrated as in %s. Ctrl-C ends it.", link, calibration_path)
        # Real servos never wait for the host's scheduler. On Linux this favours the replying thread alone.
        with contextlib.suppress(OSError):
            os.nice(-10)
        emulator.serve(stop)
