import cv2
import numpy as np
import pytest

from simreal_ros.vision import lens

FOCAL, CENTRE = (300.0, 410.0), (322.0, 236.0)
MATRIX = np.array([[300.0, 0, 322], [0, 410, 236], [0, 0, 1]])
POINTS = np.random.default_rng(0).uniform((-0.5, -0.4, 0.7), (0.5, 0.4, 1), (200, 3))


@pytest.mark.parametrize(
    ("distortion", "fisheye"), [((-0.2, 0.05, 1e-3, -2e-3, 0.01), False), ((-0.05, 0.01, -2e-3, 1e-4), True)]
)
def test_a_lens_projects_as_opencv_does_and_unprojects_to_the_same_rays(distortion, fisheye):
    theirs = (cv2.fisheye if fisheye else cv2).projectPoints
    expected = theirs(POINTS[None], np.zeros(3), np.zeros(3), MATRIX, np.array(distortion))[0].reshape(-1, 2)
    np.testing.assert_allclose(lens.project(POINTS, FOCAL, CENTRE, distortion, fisheye), expected, atol=1e-8)
    rays = lens.unproject(expected, FOCAL, CENTRE, distortion, fisheye)
    np.testing.assert_allclose(rays, POINTS / np.linalg.norm(POINTS, axis=1, keepdims=True), atol=1e-5)


def test_a_fisheye_sees_along_its_axis_and_behind_itself():
    rays = np.array([[0, 0, 1.0], [0.96, 0, -0.28]])
    pixels = lens.project(rays, FOCAL, CENTRE, fisheye=True)
    np.testing.assert_allclose(lens.unproject(pixels, FOCAL, CENTRE, fisheye=True), rays, atol=1e-6)
