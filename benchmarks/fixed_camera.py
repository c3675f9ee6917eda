"""How well a fixed camera is placed from the arm's motion, on the renderings of ``hidden_cameras``.

Only the pictures that the fit asks for are drawn, and each goes through JPEG. The method was developed on
seeds below 100, which are not counted here.
"""

import multiprocessing
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks import desk, public
from benchmarks.hidden_cameras import FPS, HEIGHT, MOTIONS, WIDTH, HiddenBench, HiddenCamera, motion
from benchmarks.rows import Row
from simreal_ros.arm.calibration import DEFAULT_CALIBRATION
from simreal_ros.arm.geometry import DEFAULT_GEOMETRY
from simreal_ros.arm.joints import HOME, FloatArray
from simreal_ros.episodes.episode import Episode
from simreal_ros.episodes.source import load_source
from simreal_ros.mirror.cameras.fixed.place import fit_fixed
from simreal_ros.mirror.cameras.footage import Clip, Footage, find_footage
from simreal_ros.sysid.excitation import RATE, plan_camera_tour
from simreal_ros.vision.calibration import CameraCalibration
from simreal_ros.vision.images import Image

SEEDS, TOUR_SEEDS = range(100, 110), range(200, 203)
TARGET = (20.0, 3.0, 5.0)
"""Millimetres, degrees, and per cent of the focal length."""


@dataclass(frozen=True)
class _Drawn:
    bench: HiddenBench
    position: FloatArray

    def frames(self, rows: Sequence[int]) -> Iterator[Image]:
        for picture in self.bench.frames("front", self.position, rows):
            yield cv2.imdecode(
                cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 80])[1], cv2.IMREAD_COLOR
            )


def footage(bench: HiddenBench, episodes: Sequence[Episode]) -> Footage:
    size = (WIDTH, HEIGHT)
    clips = [
        Clip(
            episode=one,
            time=one.time,
            size=size,
            stored=_Drawn(bench, one.position),
            rows=np.arange(len(one.time)),
        )
        for one in episodes
    ]
    return Footage(name="front", size=size, clips=tuple(clips), missing=())


def tour(seed: int) -> list[Episode]:
    goals = plan_camera_tour(HOME, DEFAULT_CALIBRATION, duration=60, seed=seed)
    moments = np.arange(0, len(goals) / RATE, 1 / FPS)
    position = np.column_stack([np.interp(moments * RATE, np.arange(len(goals)), joint) for joint in goals.T])
    return [Episode(index=0, time=moments, position=position, command_time=moments, command=position)]


def errors(found: CameraCalibration, truth: HiddenCamera) -> FloatArray:
    """In the units of ``TARGET``."""
    return np.array(
        [
            1000 * np.linalg.norm(np.subtract(found.position, truth.position)),
            np.degrees(Rotation.from_matrix(found.rotation.T @ truth.rotation).magnitude()),
            100 * np.abs(np.divide(found.focal, truth.focal) - 1).max(),
        ]
    )


def _place(seed: int, episodes: Sequence[Episode]) -> tuple[list[float], float]:
    """The errors with the lag's, or none if it was not placed; and the processor time."""
    bench, began = HiddenBench(seed), time.process_time()
    camera, truth = fit_fixed(footage(bench, episodes), DEFAULT_GEOMETRY), bench.cameras["front"]
    found = camera.calibration and [*errors(camera.calibration, truth), 1000 * abs(camera.lag - truth.lag)]
    return found or [], time.process_time() - began


def _rows(name: str, cases: Sequence[tuple[int, Sequence[Episode]]]) -> Iterator[Row]:
    # A new process, since ``mujoco.Renderer`` chooses its OpenGL when MuJoCo is first imported.
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        results = pool.starmap(_place, cases)
    found, seconds = [one for one, _ in results if one], [one for _, one in results]
    table = np.reshape(found, (-1, 4))
    good = int((table[:, :3] <= TARGET).all(axis=1).sum())
    result = f"{good} of {len(cases)}; {len(cases) - len(table)} not placed"
    yield Row(f"{name}: within 20 mm, 3° and 5%", result, "all", good == len(cases))
    for word, figure in (("median", np.median), ("worst", np.max)) if found else ():
        yield Row(
            f"{name}: {word} error", "{:.0f} mm, {:.1f}°, {:.1f}%, {:.0f} ms".format(*figure(table, axis=0))
        )
    yield Row(f"{name}: processor time for a camera, drawing included", f"{np.median(seconds):.0f} s")


def run(quick: bool = False) -> Iterator[Row]:
    if not desk.FOLDER.exists() or not public.CUBES.exists():
        yield Row("Fixed cameras", public.NO_CUBES if desk.FOLDER.exists() else desk.ABSENT)
        return
    recorded = [motion(name, 20) for name in MOTIONS]
    yield from _rows(
        "20 demonstrations", [(seed, recorded[seed % 2]) for seed in SEEDS[: 1 if quick else None]]
    )
    if quick:
        return
    yield from _rows("A tour of 60 s", [(seed, tour(seed)) for seed in TOUR_SEEDS])
    if public.CLUTTERED_DESK.exists():
        source = load_source(public.CLUTTERED_DESK, episodes=0, units="degrees")
        camera = fit_fixed(next(one for one in find_footage(source) if one.name == "main"), DEFAULT_GEOMETRY)
        said = " ".join([*camera.findings, *camera.doubts])
        yield Row("Cluttered desk, episode 0", said, "not placed", camera.calibration is None)
