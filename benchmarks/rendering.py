"""One 640x480 frame of our model against one of the stock model. The target is for a machine with no GPU.

Each is drawn from the same camera at HOME, in turn, through our ``Renderer``, and the best of several frames
counts. The stock model has no light or floor of its own, so it is timed as it comes, which is its fastest,
and with a floor and one light at MuJoCo's defaults, which is how it is used. The benchmark needs the makers'
files in ``$SIMREAL_TEST_DATA``.
"""

import contextlib
import os
import time
from dataclasses import replace
from pathlib import Path

import mujoco

from benchmarks.rows import Row
from simreal_ros.arm.joints import HOME
from simreal_ros.twin.model import build_spec
from simreal_ros.twin.render import gl_problem, update_poses
from simreal_ros.twin.skin import find_meshes
from simreal_ros.vision.bench import Bench
from simreal_ros.vision.matching import BenchView
from support import ROOT
from support.camera_bench import cluttered_bench

TARGET = 15
SKIN_TARGET = 8
FULL, SMALL = (640, 480), (96, 72)


def _stock(path: Path, *, staged: bool) -> mujoco.MjSpec:
    spec, ours = mujoco.MjSpec.from_file(str(path)), build_spec()
    top = ours.camera("top")
    spec.worldbody.add_camera(name="top", pos=top.pos, quat=top.quat, fovy=top.fovy)
    if staged:
        spec.worldbody.add_light(pos=(0, 0, 1.5), dir=(0, 0, -1))
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(2, 2, 0.05))
    return spec


def _best_times(scenes: list[tuple[mujoco.MjSpec, Bench, str, tuple[int, int]]], rounds: int) -> list[float]:
    times: list[list[float]] = [[] for _ in scenes]
    with contextlib.ExitStack() as stack:
        views = []
        for spec, bench, camera, size in scenes:
            bench.apply(spec)
            data = mujoco.MjData(model := spec.compile())
            data.qpos[:] = HOME
            update_poses(model, data)
            views.append((stack.enter_context(BenchView(model, bench)), data, camera, size))
        for _ in range(rounds):
            for (view, data, camera, size), taken in zip(views, times, strict=True):
                for _ in range(3):
                    start = time.perf_counter()
                    view.render(data, camera, size)
                    taken.append(time.perf_counter() - start)
    return [min(taken) for taken in times]


def run(quick: bool = False) -> list[Row]:
    data = Path(os.environ.get("SIMREAL_TEST_DATA", ROOT.parent / "shared" / "data"))
    path = data / "so101-model" / "so101_new_calib.xml"
    if problem := gl_problem() or (None if path.is_file() else "no stock model; set SIMREAL_TEST_DATA"):
        return [Row("640x480 frame", f"not run: {problem}")]
    bench = replace(cluttered_bench(0, FULL), meshes=find_meshes(str(path.parent)))
    scenes = [(build_spec(), Bench(), "top", FULL)]
    scenes += [(_stock(path, staged=staged), Bench(), "top", FULL) for staged in (True, False)]
    scenes += [(build_spec(), bench, camera, size) for size in (FULL, SMALL) for camera in bench.cameras]
    ours, staged, bare, fixed, wrist, *small = _best_times(scenes, 1 if quick else 15)

    def against(measure: str, taken: float, stock: float, target: int) -> Row:
        result = f"{stock / taken:.0f}× ({taken * 1000:.1f} ms against {stock * 1000:.0f} ms)"
        return Row(measure, result, f"≥ {target}×", stock / taken >= target)

    return [
        against("640x480 frame, against the stock model with a floor and a light", ours, staged, TARGET),
        against("The same, against the stock model alone", ours, bare, TARGET),
        against(
            "With meshes, lens, background and colour map, against it with a floor",
            fixed,
            staged,
            SKIN_TARGET,
        ),
        against("The same, against the stock model alone", fixed, bare, SKIN_TARGET),
        against("From the wrist, through a fisheye, against it with a floor", wrist, staged, SKIN_TARGET),
        Row("The same, against the stock model alone", f"{bare / wrist:.0f}×"),
        Row("Those two cameras at 96x72", " and ".join(f"{1000 * taken:.1f} ms" for taken in small)),
    ]
