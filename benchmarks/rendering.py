"""One 640x480 frame of our model against one of the stock model. The target is for a machine with no GPU.

Each is drawn from the same camera at HOME, in turn, through our ``Renderer``, and the best of several frames
counts. The stock model has no light or floor of its own, so it is timed as it comes, which is its fastest,
and with a floor and one light at MuJoCo's defaults, which is how it is used. The benchmark needs the makers'
files in ``$SIMREAL_TEST_DATA``.
"""

import contextlib
import os
import time
from pathlib import Path

import mujoco
import numpy as np

from benchmarks.rows import Row
from simreal_ros.arm.joints import HOME
from simreal_ros.twin.model import build_spec
from simreal_ros.twin.render import gl_problem, update_poses
from simreal_ros.vision.bench import Bench
from simreal_ros.vision.matching import BenchView
from support import ROOT
from support.camera_bench import webcam

TARGET = 15


def _stock(path: Path, *, staged: bool) -> mujoco.MjSpec:
    spec, ours = mujoco.MjSpec.from_file(str(path)), build_spec()
    top = ours.camera("top")
    spec.worldbody.add_camera(name="top", pos=top.pos, quat=top.quat, fovy=top.fovy)
    if staged:
        spec.worldbody.add_light(pos=(0, 0, 1.5), dir=(0, 0, -1))
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(2, 2, 0.05))
    return spec


def _best_times(scenes: list[tuple[mujoco.MjSpec, Bench]], rounds: int) -> list[float]:
    times: list[list[float]] = [[] for _ in scenes]
    with contextlib.ExitStack() as stack:
        views = []
        for spec, bench in scenes:
            bench.apply(spec)
            data = mujoco.MjData(model := spec.compile())
            data.qpos[:] = HOME
            update_poses(model, data)
            views.append((stack.enter_context(BenchView(model, bench)), data))
        for _ in range(rounds):
            for (view, data), taken in zip(views, times, strict=True):
                for _ in range(3):
                    start = time.perf_counter()
                    view.render(data, "top", (640, 480))
                    taken.append(time.perf_counter() - start)
    return [min(taken) for taken in times]


def run(quick: bool = False) -> list[Row]:
    data = Path(os.environ.get("SIMREAL_TEST_DATA", ROOT.parent / "shared" / "data"))
    path = data / "so101-model" / "so101_new_calib.xml"
    if problem := gl_problem() or (None if path.is_file() else "no stock model; set SIMREAL_TEST_DATA"):
        return [Row("640x480 frame", f"not run: {problem}")]
    photographed = Bench(cameras={"top": webcam()}, backgrounds={"top": (np.zeros((480, 640, 3), np.uint8),)})
    scenes = [(build_spec(), Bench()), (build_spec(), photographed)]
    scenes += [(_stock(path, staged=staged), Bench()) for staged in (True, False)]
    ours, composited, staged, bare = _best_times(scenes, 2 if quick else 15)

    def against(measure: str, stock: float) -> Row:
        result = f"{stock / ours:.0f}× ({ours * 1000:.1f} ms against {stock * 1000:.0f} ms)"
        return Row(measure, result, f"≥ {TARGET}×", stock / ours >= TARGET)

    return [
        against("640x480 frame, against the stock model with a floor and a light", staged),
        against("The same, against the stock model alone", bare),
        Row("The same through a calibrated lens, over a photograph", f"{composited * 1000:.1f} ms"),
    ]
