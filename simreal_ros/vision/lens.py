"""OpenCV's two lens models, as functions of arrays: between the optical frame and pixels.

The optical frame has x to the right, y down and z ahead. Pixel centres are at whole numbers. ``distortion``
is k1, k2, p1, p2, k3 for a pinhole, and k1 to k4 for a fisheye. Any left off the end are zero.
"""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.arm.joints import FloatArray

_UNDISTORT = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 40, 1e-3)
_ANGLES = np.linspace(0, np.pi, 4096)


def project(
    points: ArrayLike, focal: ArrayLike, centre: ArrayLike, distortion: ArrayLike = (), fisheye: bool = False
) -> FloatArray:
    """Pixels (..., 2) of points (..., 3). For a pinhole they must lie ahead of the camera."""
    x, y, z = np.moveaxis(np.asarray(points, dtype=float), -1, 0)
    if fisheye:
        radius = np.maximum(np.hypot(x, y), 1e-12)
        scale = _fisheye_radius(np.arctan2(radius, z), distortion) / radius
        bent = x * scale, y * scale
    else:
        x, y = x / z, y / z
        k1, k2, p1, p2, k3 = _padded(distortion, 5)
        r2 = x * x + y * y
        radial = 1 + r2 * (k1 + r2 * (k2 + r2 * k3))
        bent = (
            x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x),
            y * radial + 2 * p2 * x * y + p1 * (r2 + 2 * y * y),
        )
    return np.stack(bent, axis=-1) * np.asarray(focal) + np.asarray(centre)


def unproject(
    pixels: ArrayLike, focal: ArrayLike, centre: ArrayLike, distortion: ArrayLike = (), fisheye: bool = False
) -> FloatArray:
    """Unit rays (..., 3) through pixels (..., 2)."""
    pixels = np.asarray(pixels, dtype=float)
    if not fisheye:
        flat = undistort(pixels, focal, centre, distortion).reshape(pixels.shape)
        rays = np.concatenate([flat, np.ones_like(flat[..., :1])], axis=-1)
        return rays / np.linalg.norm(rays, axis=-1, keepdims=True)
    bent = (pixels - np.asarray(centre)) / np.asarray(focal)
    radius = np.maximum(np.linalg.norm(bent, axis=-1, keepdims=True), 1e-12)
    radii = _fisheye_radius(_ANGLES, distortion)
    # Pixels beyond where the polynomial folds back take the ray at the fold.
    rising = 1 + np.count_nonzero(np.logical_and.accumulate(np.diff(radii) > 0))
    angle = np.interp(radius, radii[:rising], _ANGLES[:rising])
    return np.concatenate([bent * np.sin(angle) / radius, np.cos(angle)], axis=-1)


def undistort(pixels: ArrayLike, focal: ArrayLike, centre: ArrayLike, distortion: ArrayLike) -> FloatArray:
    """For a pinhole's pixels (N, 2): x/z and y/z of their rays."""
    points = np.ascontiguousarray(pixels, dtype=float).reshape(-1, 1, 2)
    if not len(points):
        return np.empty((0, 2))
    matrix = np.eye(3)
    matrix[[0, 1], [0, 1]], matrix[:2, 2] = focal, centre
    lens = (points, matrix, _padded(distortion, 5))
    # OpenCV 5 merged the two. The default of five iterations leaves pixels of error in a wide lens.
    if iterate := getattr(cv2, "undistortPointsIter", None):
        return iterate(*lens, None, None, _UNDISTORT).reshape(-1, 2)
    return cv2.undistortPoints(*lens, criteria=_UNDISTORT).reshape(-1, 2).astype(float)


def _fisheye_radius(angle: FloatArray, distortion: ArrayLike) -> FloatArray:
    """Kannala and Brandt's distance from the centre, in focal lengths, of rays this far off the axis."""
    k1, k2, k3, k4 = _padded(distortion, 4)
    a2 = angle * angle
    return angle * (1 + a2 * (k1 + a2 * (k2 + a2 * (k3 + a2 * k4))))


def _padded(distortion: ArrayLike, count: int) -> FloatArray:
    padded, given = np.zeros(count), np.ravel(distortion)
    padded[: len(given)] = given
    return padded
