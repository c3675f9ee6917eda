"""How often a fixed camera that was turned by 1° is flagged, and one that was left alone.

Each case is a pair of 640x480 JPEGs of the twin, between which the arm, the cube and the light have changed,
and a drawn forearm may have come or gone. The camera turns about a random axis. The thresholds were
chosen on other seeds. The real video is the cluttered desk's fixed camera in episode 0, once a second
against its first frame, as it is and with the first frame warped as a 1° pan would.
"""

import contextlib
import math

import av
import cv2
import numpy as np

from benchmarks.public import CLUTTERED_DESK, NO_CLUTTERED_DESK
from benchmarks.rows import Row
from simreal_ros.twin.render import gl_problem
from simreal_ros.vision.shift import CameraShift, measure_shift
from support.moved_camera import bench_world, picture_pair

VIDEO = CLUTTERED_DESK / "videos/observation.images.main/chunk-000/file-000.mp4"
USUAL_FOCAL = 580.0


def _row(measure: str, shifts: list[CameraShift | None], *, turned: bool) -> Row:
    flagged, unmeasured = sum(bool(one and one.moved) for one in shifts), shifts.count(None)
    result = f"{flagged} of {len(shifts)} flagged, {unmeasured} not measured"
    share = flagged / len(shifts)
    return Row(measure, result, "≥ 95%" if turned else "≤ 2%", share >= 0.95 if turned else share <= 0.02)


def _rendered_rows(table: str, cases: int) -> list[Row]:
    with contextlib.closing(bench_world(table)) as world:
        return [
            _row(
                f"Rendered, {table} table: a camera {'turned by 1°' if degrees else 'left alone'}",
                [measure_shift(*picture_pair(world, seed, degrees)) for seed in range(5000, 5000 + cases)],
                turned=bool(degrees),
            )
            for degrees in (1, 0)
        ]


def _real_rows() -> list[Row]:
    if not VIDEO.is_file():
        return [Row("Real video", NO_CLUTTERED_DESK)]
    with av.open(str(VIDEO)) as video:
        first, *later = (
            frame.to_ndarray(format="rgb24") for n, frame in enumerate(video.decode(video=0)) if n % 30 == 0
        )
    lens = np.array([[USUAL_FOCAL, 0, 320], [0, USUAL_FOCAL, 240], [0, 0, 1]])
    pan = lens @ cv2.Rodrigues(np.array([0, math.radians(1), 0]))[0] @ np.linalg.inv(lens)
    panned = cv2.warpPerspective(first, pan, (640, 480), borderMode=cv2.BORDER_REPLICATE)
    return [
        _row("Real video, as recorded", [measure_shift(first, one) for one in later], turned=False),
        _row("Real video, warped by 1°", [measure_shift(panned, one) for one in later], turned=True),
    ]


def run(quick: bool = False) -> list[Row]:
    if problem := gl_problem():
        return [Row("A moved camera", f"not run: {problem}")]
    cases = 10 if quick else 100
    return [*_rendered_rows("plain", cases), *_rendered_rows("wooden", cases), *_real_rows()]
