"""The outlines of the gripper's fingers in a picture, for many guesses at the camera at once."""

import itertools

import numpy as np
from scipy.spatial.transform import Rotation

from simreal_ros.arm import links
from simreal_ros.arm.joints import FloatArray
from simreal_ros.mirror.cameras.wrist.model import from_gripper_link
from simreal_ros.twin.fingers import HULLS

_OUTLINED = 0.055
"""Metres of each finger, from its tip."""
_ROUNDING = 0.0006
"""Metres by which the real fingers' rounded outer edges lie within their hulls'."""


def _slices(link: str) -> FloatArray:
    """A finger in slices of up to 5 mm, from its tip: shape (slices, 2 ends, 4 corners, 3), in its link."""
    slices: list[FloatArray] = []
    for hull in HULLS[link].values():
        for first, last in itertools.pairwise(hull.reshape(-1, 4, 3)):
            ends = np.linspace(first, last, 1 + int(np.ceil(np.abs(last - first).max() / 0.0051)))
            slices.extend(np.stack([ends[:-1], ends[1:]], axis=1))
    corners = np.array(slices)
    inward = corners.mean(axis=2, keepdims=True) - corners
    corners[:, :, 2:] += _ROUNDING * np.sign(inward.round(6))[:, :, 2:]
    middles = corners.mean(axis=(1, 2))
    return corners[np.linalg.norm(middles - middles[0], axis=1) < _OUTLINED]


FIXED_FINGER, _MOVING = from_gripper_link(_slices("gripper")), _slices("moving_jaw")


def moving_finger(angles: FloatArray) -> FloatArray:
    """Its slices in the gripper frame, at each of the makers' angles."""
    jaw = links.LINKS[-1]
    opened = Rotation.from_rotvec(np.outer(angles, (0, 0, 1))).as_matrix()
    turned = _MOVING.reshape(-1, 3) @ (links.rotation_matrix(jaw.quaternion) @ opened).swapaxes(1, 2)
    return from_gripper_link(turned + jaw.position).reshape(len(angles), *_MOVING.shape)


def outline(corners: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Points (guesses, N, 2) on the outline of projected slices, and the outward normal at each."""
    along = corners[:, 0, 0].mean(axis=1) - corners[:, -1, 1].mean(axis=1)
    along /= np.linalg.norm(along, axis=1, keepdims=True) + 1e-9
    middles = (corners[:, :, 0] + corners[:, :, 1]) / 2
    across = np.einsum("gsci,gi->gsc", middles, along[:, ::-1] * (-1, 1))
    guess, number = np.ogrid[: len(corners), : corners.shape[1]]
    points, normals = [], []
    for side in (1, -1):
        outermost = np.argmax(side * across, axis=2)
        edge = corners[guess, number, 0, outermost] - corners[guess, number, 1, outermost]
        points.append(middles[guess, number, outermost])
        normals.append(edge[..., ::-1] * (-side, side) / (np.linalg.norm(edge, axis=2, keepdims=True) + 1e-9))
    tip = corners[:, 0, 0].mean(axis=1, keepdims=True)
    return np.concatenate([*points, tip], axis=1), np.concatenate([*normals, along[:, None]], axis=1)
