"""How well ``mirror`` recovers a wrist camera, from real videos and from renderings whose camera is known.

The held-out error is that of docs/mirror-cameras.md. The renderings are those of ``hidden_cameras``. The dark
wrist's values are percent times π/100, and its stamps run up to 1.8 s ahead of its videos, so a copy is read
in percent and with stamps at its frame rate. Clone adamya-singh/SO-ARM-101 at 08951ed24b as ``dark-wrist``.

The method was developed with both real recordings and the rendering ``cubes-1`` in view. Only ``desk-3`` is
unseen. Within a recording, no corner is scored by a fit that saw it.
"""

import json
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import hidden_cameras, public
from benchmarks.rows import Row
from simreal_ros.arm import links
from simreal_ros.arm.geometry import DEFAULT_GEOMETRY
from simreal_ros.arm.joints import WRIST_ROLL
from simreal_ros.episodes.source import Source, load_source
from simreal_ros.mirror.cameras.footage import find_footage
from simreal_ros.mirror.cameras.wrist.fit import WristFit, fit_wrist
from simreal_ros.mirror.cameras.wrist.model import degrees_apart, from_gripper_link, rolled_calibration

DARK = public.FOLDER / "dark-wrist" / "imitation-learning" / "datasets" / "so101_pickplace_v1"
RENDERED = (("cubes", 1, 6), ("desk", 3, 4))
"""The recorded motion, the seed of the hidden bench, and the number of episodes."""
PIXELS, FOCAL = 3.1, 0.05


def _fit(source: Source) -> WristFit:
    [footage] = [one for one in find_footage(source) if one.name == "wrist"]
    return fit_wrist(footage, DEFAULT_GEOMETRY)


def _described(fit: WristFit) -> str:
    if not (placed := fit.camera.calibration):
        return f"not placed: {' '.join(fit.camera.doubts)}"
    roll = "not determined" if fit.roll is None else f"{np.degrees(fit.roll):.0f}°"
    return (
        f"{fit.camera.held_out_pixels:.2f} px; focal {placed.focal[0]:.0f} × {placed.focal[1]:.0f} px, "
        f"lag {1000 * placed.lag:.0f} ms, roll zero {roll}"
    )


def cluttered_desk() -> Iterator[Row]:
    began = time.process_time()
    fit = _fit(load_source(public.CLUTTERED_DESK))
    camera = fit.camera
    met = camera.calibration is not None and (camera.held_out_pixels or np.inf) <= PIXELS
    yield Row("Cluttered desk, held-out error at 640x480", _described(fit), f"≤ {PIXELS} px", met)
    met = 0 in camera.inconsistent and not {8, 9} & set(camera.inconsistent)
    yield Row("Cluttered desk, inconsistent episodes", str(list(camera.inconsistent)), "0, not 8 or 9", met)
    yield Row("Cluttered desk, processor time", f"{time.process_time() - began:.0f} s")


def dark_wrist(folder: Path) -> Iterator[Row]:
    for name in ("meta", "videos"):
        (folder / name).symlink_to(DARK / name)
    for path in DARK.glob("data/*/*.parquet"):
        columns = pq.read_table(path).to_pydict()
        for key in ("action", "observation.state"):
            columns[key] = (np.array(columns[key]) * 100 / np.pi).tolist()
        columns["timestamp"] = np.array(columns["frame_index"]) / 30
        (copy := folder / path.relative_to(DARK)).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), copy)
    yield Row("Dark wrist, held-out error at 256x256", _described(_fit(load_source(folder, units="percent"))))


def rendered(dataset: Path) -> Row:
    truth = json.loads((dataset / "truth.json").read_text())
    known, fit = truth["cameras"]["wrist"], _fit(load_source(dataset))
    measure, target = f"Rendered, {dataset.name}: errors", f"focal ≤ {FOCAL:.0%}"
    if fit.camera.calibration is None:
        return Row(measure, _described(fit), target, False)
    found = rolled_calibration(fit.camera.calibration, fit.roll or 0.0)
    focal = float(np.abs(np.divide(found.focal, known["focal"]) - 1).max())
    metres = np.linalg.norm(found.position - from_gripper_link(known["position"]))
    rotation = links.rotation_matrix(links.GRIPPER_FRAME_QUATERNION).T @ known["rotation"]
    roll = "open" if fit.roll is None else f"{abs(np.degrees(fit.roll - truth['offsets'][WRIST_ROLL])):.1f}°"
    result = (
        f"focal {focal:.1%}, {1000 * metres:.1f} mm, {degrees_apart(found.rotation, rotation):.1f}°, "
        f"lag {1000 * abs(found.lag - known['lag']):.0f} ms, roll zero {roll}"
    )
    return Row(measure, result, target, focal <= FOCAL)


def run(quick: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        if not quick and public.CLUTTERED_DESK.exists():
            yield from cluttered_desk()
        elif not quick:
            yield Row("Cluttered desk", public.NO_CLUTTERED_DESK)
        if not quick and DARK.exists():
            yield from dark_wrist(Path(scratch))
        if not (hidden_cameras.MODEL.exists() and public.CUBES.exists()):
            yield Row("Rendered", "not run: it needs the makers' meshes and the cubes recordings")
            return
        for motion, seed, episodes in RENDERED[:1] if quick else RENDERED:
            dataset, moves = Path(scratch) / f"{motion}-{seed}", hidden_cameras.motion(motion, episodes)
            hidden_cameras.write_dataset(dataset, seed, moves[:2] if quick else moves, ["wrist"])
            yield rendered(dataset)
