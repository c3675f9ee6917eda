import math
import threading

import mujoco
import numpy as np
import pytest

from simreal_ros.arm.joints import HOME
from simreal_ros.emulator.scene import Scene
from simreal_ros.emulator.streams import Streams
from simreal_ros.tasks.loading import load_task
from simreal_ros.twin.model import build_spec
from simreal_ros.vision.calibration import rendered_camera
from simreal_ros.vision.camera import Camera
from simreal_ros.vision.tracker import ObjectTracker
from support import wait_for
from support.camera_bench import ask_scene, cluttered_bench, needs_gl
from support.emulator import emulated_arm

TASK = load_task("push")


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    with emulated_arm(tmp_path_factory.mktemp("rig") / "arm", "--task", "push", "--seed", 3) as running:
        assert (
            math.dist(ask_scene(running.url, "GET", "/object")[1]["pose"][:2], TASK.start(3).pose[:2]) < 1e-3
        )
        running.hold(HOME)
        yield running


@needs_gl
def test_the_tracker_is_within_5_mm_on_the_stream(arm):
    tracker = ObjectTracker(rendered_camera(), TASK.target)
    with Camera(f"{arm.url}/top") as camera:
        last = np.zeros(2)

        def moved():
            pose = tracker.locate(camera.fresh_frame(60).rgb)
            return pose is not None and math.dist(pose[:2], last) > 0.002 and pose[:2].tolist()

        for seed in (3, 4, 5, 6, 7, 8):
            assert ask_scene(arm.url, "POST", f"/place?seed={seed}")[0] == 200
            last = wait_for(moved, "the object on its new start")
            true = ask_scene(arm.url, "GET", "/object")[1]["pose"]
            assert math.dist(true[:2], TASK.start(seed).pose[:2]) < 1e-3
            assert math.dist(last, true[:2]) < 0.005


@needs_gl
def test_the_wrist_view_follows_the_arm_at_the_size_asked_for(arm):
    with Camera(f"{arm.url}/wrist?size=160x120&fps=15") as camera:
        before = camera.fresh_frame(60).rgb.astype(int)
        assert before.shape == (120, 160, 3)
        arm.hold([*HOME[:5], 1.5])
        wait_for(lambda: np.abs(camera.fresh_frame(60).rgb - before).mean() > 2, "the jaw to open")
    arm.hold(HOME)


@pytest.mark.parametrize(
    ("method", "path", "headers", "status"),
    [
        ("GET", "/place?seed=1", {}, 404),
        ("POST", "/place?seed=-1", {}, 400),
        ("POST", "/place", {}, 400),
        ("POST", "/place?seed=1", {"Origin": "null"}, 403),
        pytest.param("GET", "/top?size=0x9", {}, 400, marks=needs_gl),
        pytest.param("GET", "/top?fps=nan", {}, 400, marks=needs_gl),
    ],
)
def test_a_bad_request_is_explained(arm, method, path, headers, status):
    answer = ask_scene(arm.url, method, path, headers)
    assert answer[0] == status and answer[1]["error"]


@needs_gl
def test_a_bench_gives_the_rig_its_cameras_their_lag_and_the_latest_starts_background():
    bench = cluttered_bench(0, (160, 120))
    bench.cameras["front"] = bench.cameras["front"].model_copy(update={"lag": 1.0})
    scene, spec = Scene("pick_place", 0, bench), build_spec()
    scene.add_to(spec)
    data = mujoco.MjData(model := spec.compile())
    scene.attach(model, data, threading.Lock())
    with Streams(scene) as streams:
        frames = streams.frames("front", (160, 120), rate=120)
        first = next(frames)
        data.qpos[0] = 1.0
        assert next(frames) == first
        wait_for(lambda: next(frames) != first, "the turn to show")
        scene.place(2)
        with Camera(f"{streams.url}/cameras/front") as camera:
            seen = camera.fresh_frame(60).rgb.astype(int)
    assert np.argmin([np.median(np.abs(seen - one)) for one in bench.backgrounds["front"]]) == 2


class CountingLock:
    def __init__(self):
        self.taken, self._lock = 0, threading.Lock()

    def __enter__(self):
        self._lock.acquire()
        self.taken += 1

    def __exit__(self, *_):
        self._lock.release()


@needs_gl
def test_nothing_is_drawn_unwatched_and_closing_ends_a_stream():
    scene, model, lock = Scene(), build_spec().compile(), CountingLock()
    scene.attach(model, mujoco.MjData(model), lock)
    with Streams(scene) as streams:
        taken = lock.taken
        for _ in range(20):
            assert ask_scene(streams.url, "GET", "/object") == (200, {"pose": None})
        assert ask_scene(streams.url, "POST", "/place?seed=1")[0] == 409
        assert lock.taken == taken
        frames = streams.frames("top")
        assert next(frames).startswith(b"\xff\xd8") and lock.taken > taken
    assert list(frames) == []
