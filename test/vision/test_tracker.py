import contextlib
import math

import cv2
import numpy as np
import pytest

from simreal_ros.arm.calibration import DEFAULT_CALIBRATION
from simreal_ros.arm.joints import HOME
from simreal_ros.arm.kinematics import solve_ik
from simreal_ros.errors import InputError
from simreal_ros.tasks.objects import Start
from simreal_ros.twin.model import build_spec
from simreal_ros.vision.target import draw_ghost, silhouette
from simreal_ros.vision.tracker import ObjectTracker
from support.camera_bench import Studio, needs_gl, task_with, webcam, wooden_bench

pytestmark = needs_gl

CAMERA = webcam(eye=(0.5, 0.05, 0.42))
PLACE = Start(0.24, 0.08, 0.015, 0.4)
WEDGE = "v 0 0 0\nv .05 0 0\nv 0 .03 0\nv 0 0 .02\nv .05 0 .02\nv 0 .03 .02\n" + "".join(
    f"f {face}\n" for face in ("1 3 2", "4 5 6", "1 2 5", "1 5 4", "2 3 6", "2 6 5", "3 1 4", "3 4 6")
)


@contextlib.contextmanager
def watching(task):
    spec, bench = build_spec(), wooden_bench(CAMERA)
    task.add_to(spec)
    if task.target.colour[2] > 0.5:
        del bench.colours["object"]
    with contextlib.closing(Studio(bench, spec)) as studio:

        def photograph(pose, position=HOME):
            studio.data.joint("object").qpos[:] = pose
            return studio.photograph(position)

        yield photograph, ObjectTracker(CAMERA, task.target)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"marker": 7},
        {"size": [0.05, 0.02, 0.025]},
        {"shape": "cylinder", "size": [0.03, 0.04], "colour": "magenta"},
        {"shape": "sphere"},
        {"shape": "mesh", "size": None, "file": "wedge.obj"},
    ],
    ids=str,
)
def test_it_finds_place_and_yaw_through_a_distorting_lens(changes, tmp_path):
    (tmp_path / "wedge.obj").write_text(WEDGE)
    task = task_with(changes, tmp_path)
    with watching(task) as (photograph, tracker):
        for x, y, yaw in np.random.default_rng(0).uniform((0.16, -0.15, -3), (0.3, 0.15, 3), (5, 3)):
            true = Start(x, y, task.target.height / 2, yaw)
            pose = tracker.locate(photograph(true.pose), HOME)
            assert pose is not None, tracker.problem
            assert math.dist(pose[:3], true.pose[:3]) < 0.002
            if turn := task.target.symmetry:
                assert abs(math.remainder(2 * math.atan2(pose[6], pose[3]) - yaw, turn)) < math.radians(6)


@pytest.mark.parametrize("changes", [{}, {"marker": 7}], ids=str)
def test_it_says_nothing_rather_than_guess(changes):
    task = task_with(changes)
    with watching(task) as (photograph, tracker):
        clear = photograph(PLACE.pose)
        other = photograph(Start(0.28, -0.12, 0.015, 0).pose)
        absent = photograph(Start(3, 0, 0.015, 0).pose)
        high = photograph(Start(0.3, 0.08, 0.12, 0).pose)
    x, y = np.rint(CAMERA.project(PLACE.pose[:3])[0]).astype(int)
    half, crossed, two = clear.copy(), clear.copy(), clear.copy()
    half[:, x + 5 :], crossed[y - 12 : y - 4, : x + 8], two[:, :290] = 128, 128, other[:, :290]
    for picture, why in (
        (absent, "not in view"),
        (two, "more than on"),
        (half, ""),
        (crossed, ""),
        (high, ""),
    ):
        assert tracker.locate(clear) is not None and tracker.problem is None
        assert tracker.locate(picture) is None
        assert why in tracker.problem


def test_however_much_is_hidden_a_pose_is_right_or_absent():
    with watching(task_with({})) as (photograph, tracker):
        clear = photograph(PLACE.pose)
    centre, answers = CAMERA.project(PLACE.pose[:3])[0], []
    for offset in np.random.default_rng(0).uniform(-55, 55, (150, 2)):
        covered = cv2.circle(
            clear.copy(), np.rint(centre + offset).astype(int).tolist(), 30, (90, 90, 90), -1
        )
        answers.append(tracker.locate(covered))
    errors = [math.dist(pose[:2], PLACE.pose[:2]) for pose in answers if pose is not None]
    assert 20 < len(errors) < 130 and max(errors) < 0.003


def test_a_dim_noisy_frame_of_another_size_is_read():
    with watching(task_with({})) as (photograph, tracker):
        large = cv2.resize(photograph(PLACE.pose), (960, 720))
    noisy = np.clip(large * 0.55 + np.random.default_rng(0).normal(0, 4, large.shape), 0, 255).astype(
        np.uint8
    )
    assert math.dist(tracker.locate(noisy)[:2], PLACE.pose[:2]) < 0.002
    with pytest.raises(InputError, match="another shape"):
        tracker.locate(noisy[:540])


def test_an_object_in_the_raised_jaws_is_not_placed_on_the_table():
    lifted, limits = Start(0.24, 0.08, 0.04, 0.4), DEFAULT_CALIBRATION.limits
    holding = solve_ik(lifted.pose[:3], seed=HOME, limits=limits, approach=(0, 0, -1), offset=(0, 0, 0.015))
    with watching(task_with({})) as (photograph, tracker):
        picture = photograph(lifted.pose)
    assert tracker.locate(picture, holding) is None
    assert "gripper" in tracker.problem


def test_a_grey_object_needs_a_marker():
    with pytest.raises(InputError, match="marker"):
        ObjectTracker(CAMERA, task_with({"colour": "white"}).target)


def test_the_ghost_covers_the_object_that_stands_there():
    task = task_with({})
    with watching(task) as (photograph, _):
        there, empty = photograph(PLACE.pose), photograph(Start(3, 0, 0.015, 0).pose)
    original = empty.copy()
    drawn = np.any(draw_ghost(empty, CAMERA, task.target, PLACE.pose) != original, axis=-1)
    seen = np.abs(there.astype(int) - empty).sum(axis=-1) > 70
    shape = silhouette(CAMERA, task.target, PLACE.pose) > 0
    assert (seen & shape).sum() / (seen | shape).sum() > 0.88
    assert drawn[shape].all() and drawn.sum() < 1.4 * shape.sum()
    np.testing.assert_array_equal(empty, original)
