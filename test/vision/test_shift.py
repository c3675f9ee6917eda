import contextlib

import cv2
import numpy as np
import pytest

from simreal_ros.twin.render import gl_problem
from simreal_ros.vision.shift import CameraShift, measure_shift
from support.moved_camera import bench_world, clutter, moved, picture_pair


@pytest.mark.skipif(bool(gl_problem()), reason="needs OpenGL")
@pytest.mark.parametrize("table", ["plain", "wooden"])
def test_a_turned_camera_is_flagged_and_the_arm_a_hand_and_the_object_are_not(table):
    with contextlib.closing(bench_world(table)) as world:
        for seed in range(3):
            assert measure_shift(*picture_pair(world, seed, 0)) == CameraShift()
            assert measure_shift(*picture_pair(world, seed, 1)).moved


@pytest.mark.parametrize(
    ("size", "right", "down", "clockwise", "tolerance"),
    [
        ((640, 480), 12, -5, 0, 1),
        ((640, 480), 0, 0, 2, 1),
        ((640, 480), -90, 40, 0, 4),
        ((1280, 720), 0, 20, 0, 2),
    ],
)
def test_the_shift_is_given_in_the_live_pictures_pixels(size, right, down, clockwise, tolerance):
    picture = clutter(size)
    shift = measure_shift(picture, moved(picture, right, down, clockwise))
    assert (shift.right, shift.down) == pytest.approx((right, down), abs=tolerance)
    assert shift.clockwise_deg == pytest.approx(clockwise, abs=0.5)


def test_a_cloth_that_slides_across_most_of_the_picture_is_no_moved_camera():
    picture = clutter()
    later = picture.copy()
    later[:, 140:] = moved(picture, 9, 0)[:, 140:]
    assert measure_shift(picture, later) == CameraShift()


def test_a_reference_of_another_size_is_scaled():
    picture = clutter()
    assert (
        measure_shift(cv2.resize(picture, (320, 240), interpolation=cv2.INTER_AREA), picture) == CameraShift()
    )


def test_nothing_is_said_of_a_dark_tiny_or_unrelated_picture():
    picture, dark = clutter(), np.full((480, 640, 3), 8, np.uint8)
    for pair in ((picture, dark), (dark, dark), (picture, clutter(seed=1)), (picture[:16, :16],) * 2):
        assert measure_shift(*pair) is None
