"""The accuracy of camera calibration and of the tracker, on rendered views. None of it is about hardware.

Calibration: random webcams (place, focal length, centre, distortion) photograph the board in eight hand-held
poses and on the table, with noise and JPEG. The touches are rounded to encoder ticks.

Tracker, still: ``simreal emulate`` holds its arm at HOME and puts the object on seeded starts. Frames come
through its MJPEG stream and ``Camera``, and the truth from ``/object``.

Tracker, moving: every fifth tick of the scripted policy's episodes in the twin, as JPEG. The arm hides and
carries the object, and every pose that the tracker does give is compared with the true one in 3D.
"""

import contextlib
import math
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.rows import Row
from simreal_ros import files
from simreal_ros.arm.joints import HOME
from simreal_ros.policies.loading import load_policy
from simreal_ros.policies.loop import PolicyLoop
from simreal_ros.rig.twin_arm import Tick, TwinArm
from simreal_ros.tasks.loading import load_task
from simreal_ros.tasks.task import Task
from simreal_ros.tasks.world import World
from simreal_ros.twin.file import load_twin
from simreal_ros.twin.render import gl_problem
from simreal_ros.vision import calibrating
from simreal_ros.vision.board import find_board
from simreal_ros.vision.calibration import rendered_camera
from simreal_ros.vision.camera import Camera
from simreal_ros.vision.tracker import ObjectTracker
from support import camera_bench as bench
from support.emulator import emulated_arm


def _calibration(count: int) -> list[Row]:
    rng, errors = np.random.default_rng(1), []
    board = calibrating.place_board(list(bench.touches(bench.table_pose())))
    for _ in range(count):
        true = bench.webcam(
            eye=rng.uniform((0.35, -0.25, 0.38), (0.55, 0.25, 0.55)),
            focal=rng.uniform(480, 660),
            centre=rng.uniform((305, 225), (335, 255)),
            k1=rng.uniform(-0.25, 0.05),
        )
        pictures = [p + rng.normal(0, 4, p.shape) for p in bench.photograph_boards(true, rng)]
        *held, on_table = (find_board(bench.through_jpeg(p.clip(0, 255).astype(np.uint8))) for p in pictures)
        lens = calibrating.fit_lens([view for view in (*held, on_table) if view])
        errors.append(bench.pose_error(calibrating.place_camera(lens, on_table, board), true))
    millimetres, degrees = np.max(errors, axis=0)
    result, met = f"{millimetres:.1f} mm, {degrees:.2f}°", bool(millimetres <= 5 and degrees <= 1)
    return [Row(f"Camera pose from rendered views, worst of {count} webcams", result, "≤ 5 mm, 1°", met)]


def _on_the_stream(kind: str, task: Task, count: int) -> Row:
    tracker, errors = ObjectTracker(rendered_camera(), task.target), []
    with tempfile.TemporaryDirectory() as folder:
        files.write_yaml(Path(folder, "task.yaml"), task.definition.model_dump(mode="json"))
        with emulated_arm(Path(folder, "arm"), "--task", Path(folder, "task.yaml")) as arm:
            arm.hold(HOME)
            for seed in range(count):
                bench.ask_scene(arm.url, "POST", f"/place?seed={seed}")
                # A new connection can hold no frame from before the object was placed.
                with Camera(f"{arm.url}/top") as camera:
                    pose = tracker.locate(camera.fresh_frame(60).rgb)
                true = bench.ask_scene(arm.url, "GET", "/object")[1]["pose"]
                if pose is not None:
                    turn = 2 * (math.atan2(pose[6], pose[3]) - math.atan2(true[6], true[3]))
                    errors.append((math.dist(pose[:3], true[:3]), math.remainder(turn, task.target.symmetry)))
    metres, radians = np.abs(errors).max(axis=0)
    result = f"{metres * 1000:.1f} mm, {math.degrees(radians):.1f}°; seen on {len(errors)} of {count} starts"
    return Row(f"Tracker by {kind} on the emulated stream, worst", result, "≤ 5 mm", bool(metres <= 0.005))


def _in_episodes(name: str, count: int) -> Row:
    task = load_task(name)
    world, tracker = World(load_twin("default"), task), ObjectTracker(rendered_camera(), task.target)
    errors: list[float] = []

    def watch(tick: Tick) -> None:
        if round(tick.time * 30) % 5 == 0:
            pose = tracker.locate(bench.through_jpeg(world.image("top")), tick.state.position)
            errors.append(math.nan if pose is None else math.dist(pose[:3], world.object_pose()[:3]))

    loop = PolicyLoop(load_policy("scripted", task=task), simulated_time=True)
    with contextlib.closing(world), contextlib.closing(loop):
        for seed in range(count):
            arm = TwinArm(world, loop.spec, seed)
            arm.watchers.append(watch)
            arm.run(loop)
    worst, seen = np.nanmax(errors), np.isfinite(errors).mean()
    result = f"{worst * 1000:.1f} mm; a pose in {seen:.0%} of {len(errors)} frames"
    return Row(f"Tracker during `{name}` in the twin, worst", result, "≤ 5 mm", bool(worst <= 0.005))


def run(quick: bool = False) -> list[Row]:
    if problem := gl_problem():
        return [Row("Calibration and tracker", f"not run: {problem}")]
    objects = {"colour": bench.task_with({}), "marker": bench.task_with({"marker": 7})}
    return [
        *_calibration(2 if quick else 20),
        *(_on_the_stream(kind, task, 4 if quick else 100) for kind, task in objects.items()),
        *(_in_episodes(name, 1 if quick else 15) for name in ("push", "pick_place")),
    ]
