"""A precise camera from a rough one, by laying the model's outline on the arm's in every picture."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from simreal_ros.arm.geometry import Geometry
from simreal_ros.arm.joints import FloatArray
from simreal_ros.mirror.cameras.fixed import view as terms
from simreal_ros.mirror.cameras.fixed.foreground import arm_likelihood
from simreal_ros.mirror.cameras.fixed.moments import Moment, poses
from simreal_ros.mirror.cameras.fixed.shape import Indices, arm_shape
from simreal_ros.mirror.cameras.fixed.view import Projection
from simreal_ros.vision.images import Image

ROUGH = ((10, 8, 8), (6, 5, 4))
FINE = ((4, 3, 3), (3, 3, 3))
"""Pixels within which the outline is sought, step by step. The background is renewed for each group."""

_SIDE = 3
"""Pixels on each side of an edge that must show the arm, and the background."""
_LEAST_STEP = 0.25
_CLOSE = 1.5
"""Pixels."""
_SPREAD = np.full(terms.TERMS, np.inf)
_SPREAD[terms.NEARNESS :] = 2.0, 0.2, 0.05, 0.2, 0.06, 0.06, 0.06, 2.0, 0.15, 0.002
"""Of each term before the pictures are seen."""
_FEWEST_POINTS = 300
_INDEPENDENT = 2000
"""Neighbouring points share their errors, so that all together count as this many."""
_ROUGH_STIFFNESS, _FINE_STIFFNESS = 3.0, 0.15
"""How many sightings the model's word on a point's place is worth."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Matches:
    """Points of the model's outline, and the picture's edge along each one's normal."""

    moment: Indices
    point: Indices
    pixel: FloatArray
    normal: FloatArray
    offset: FloatArray
    """Pixels outward to the edge."""
    weight: FloatArray
    """Zero where no edge was found."""

    @property
    def distance(self) -> FloatArray:
        return np.where(self.weight > 0, np.abs(self.offset), np.inf)

    @property
    def close(self) -> NDArray[np.bool_]:
        return self.distance < _CLOSE

    @property
    def support(self) -> float:
        """The share of the model's outline that lies on an edge."""
        return float(self.close.sum() / max(len(self.point), _FEWEST_POINTS))


class OutlineFit:
    def __init__(self, moments: Sequence[Moment], projection: Projection, geometry: Geometry) -> None:
        self.moments, self._projection, self._geometry = moments, projection, geometry
        self._pictures = np.array([moment.picture for moment in moments])
        self._shape = arm_shape()

    def masks(self, view: FloatArray) -> list[Image]:
        corners = self._shape.corners.placed(poses(self.moments, view, self._geometry))
        size = self._projection.size
        return [self._shape.mask(pixels, size) for pixels in self._projection.project(view, corners)[0]]

    def likelihood(self, view: FloatArray) -> Image:
        return arm_likelihood(self._pictures, self.masks(view))

    def check(self, view: FloatArray) -> Matches:
        return self.match(view, self.likelihood(view), 5)

    def refine(
        self, view: FloatArray, schedule: Sequence[Sequence[int]], held: Sequence[int] = ()
    ) -> FloatArray:
        """``held`` are the terms that stay as they are."""
        for reaches in schedule:
            likelihood = self.likelihood(view)
            for reach in reaches:
                view = self._solve(view, self.match(view, likelihood, reach), reach, held)
        return view

    def _outline(self, view: FloatArray) -> tuple[Indices, Indices, FloatArray, FloatArray]:
        """The moments, points, pixels and outward normals of the edges that border on the background."""
        shape, projection = self._shape, self._projection
        links = poses(self.moments, view, self._geometry)
        eye = np.einsum("tlji,tlj->tli", links[..., :3], projection.position(view) - links[..., 3])
        sight = eye.swapaxes(0, 1)[shape.edges.link] - shape.edges.local[:, None]
        facing = (sight @ shape.faces.swapaxes(1, 2)).swapaxes(0, 1) > 0
        moment, point = np.nonzero(facing[..., 0] != facing[..., 1])
        local = shape.edges.local[point]
        nudged = np.array(
            [local, local + 1e-3 * shape.tangents[point], local + 1e-3 * shape.faces[point].sum(1)]
        )
        pixel, along, outward = projection.project(view, _placed(links, moment, point, nudged))[0]
        normal = (along - pixel)[:, ::-1] * [1, -1]
        normal *= np.sign(((outward - pixel) * normal).sum(axis=1, keepdims=True))
        normal /= np.linalg.norm(normal, axis=1, keepdims=True) + 1e-12
        keep = ((pixel > 5) & (pixel < np.array(projection.size) - 6)).all(axis=1)
        masks = np.array(self.masks(view))
        for distance in (1.5, 3.5):
            x, y = np.round(pixel[keep] + distance * normal[keep]).astype(np.intp).T
            keep[keep] = masks[moment[keep], y, x] == 0
        return moment[keep], point[keep], pixel[keep], normal[keep]

    def match(self, view: FloatArray, likelihood: Image, reach: int) -> Matches:
        """The edge is where the colour changes fastest, with the arm inside and the background outside."""
        moment, point, pixel, normal = self._outline(view)
        steps = np.arange(-reach - _SIDE, reach + _SIDE + 1)
        lines = (pixel[:, None] + steps[:, None] * normal[:, None]).astype(np.float32)
        colour, arm = np.zeros((*lines.shape[:2], 3), np.float32), np.zeros(lines.shape[:2], np.float32)
        for index in np.unique(moment):
            own = slice(*np.searchsorted(moment, [index, index + 1]))
            x, y = lines[own, :, 0], lines[own, :, 1]
            colour[own] = cv2.remap(self._pictures[index], x, y, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
            arm[own] = cv2.remap(likelihood[index], x, y, cv2.INTER_NEAREST)
        sides = np.lib.stride_tricks.sliding_window_view(arm / 255, 2 * _SIDE + 1, axis=1)
        step = sides @ -np.sign(np.arange(-_SIDE, _SIDE + 1)) / _SIDE
        slope = np.linalg.norm(colour[:, 2:] - colour[:, :-2], axis=2)[:, _SIDE - 2 : 2 - _SIDE or None]
        nearness = np.exp(-0.5 * (steps[_SIDE:-_SIDE] / reach) ** 2)
        best = np.argmax(step * np.sqrt(slope[:, 1:-1]) * nearness, axis=1)
        rows = np.arange(len(best))
        before, at, after = (slope[rows, best + k] for k in range(3))
        within = np.clip((after - before) / (2 * np.maximum(2 * at - before - after, 1e-3)), -1, 1)
        weight = np.where(step[rows, best] > _LEAST_STEP, step[rows, best], 0)
        return Matches(
            moment=moment,
            point=point,
            pixel=pixel,
            normal=normal,
            offset=best - reach + within,
            weight=weight,
        )

    def _solve(self, view: FloatArray, matches: Matches, reach: int, held: Sequence[int]) -> FloatArray:
        """One Gauss-Newton step."""
        local = self._shape.edges.local[matches.point]

        def points(trial: FloatArray) -> FloatArray:
            return _placed(poses(self.moments, trial, self._geometry), matches.moment, matches.point, local)

        def outward(trial: FloatArray, placed: FloatArray) -> FloatArray:
            pixel, depth = self._projection.project(trial, placed)
            swell = trial[terms.SWELL] * self._projection.focal(trial).mean() / depth
            return np.einsum("ni,ni->n", pixel - matches.pixel, matches.normal) + swell

        free, placed = np.delete(np.arange(terms.TERMS), list(held)), points(view)
        now, jacobian = outward(view, placed), np.empty((len(local), len(free)))
        for column, term in enumerate(free):
            trial = view + 1e-5 * (np.arange(terms.TERMS) == term)
            moved = points(trial) if terms.LAG <= term < terms.SWELL else placed
            jacobian[:, column] = (outward(trial, moved) - now) / 1e-5
        step = _robust_step(jacobian, matches.offset - now, matches, reach, view[free], _SPREAD[free])
        solved = view.copy()
        solved[free] += step
        solved[terms.NEARNESS] = max(solved[terms.NEARNESS], 0.2)
        return solved


def _robust_step(
    jacobian: FloatArray,
    errors: FloatArray,
    matches: Matches,
    reach: int,
    values: FloatArray,
    spread: FloatArray,
) -> FloatArray:
    """Reweighted least squares, in which each point of the model has an offset of its own, eliminated first.

    The model's boxes are a millimetre or two off the real parts, alike in every picture. Taken at their word,
    they bias the camera's distance by up to a tenth.
    """
    scale, stiffness = reach / 4, _FINE_STIFFNESS if reach <= FINE[0][0] else _ROUGH_STIFFNESS
    share = _INDEPENDENT / max(len(errors), _INDEPENDENT) / scale**2
    prior, step = spread**-2.0, np.zeros_like(values)
    centred = system = np.column_stack([jacobian, errors])
    for _ in range(5):
        weight = matches.weight / (1 + ((centred[:, -1] - centred[:, :-1] @ step) / scale) ** 2)
        sums = np.column_stack([np.bincount(matches.point, weight * column) for column in system.T])
        centred = system - (sums / (np.bincount(matches.point, weight) + stiffness)[:, None])[matches.point]
        normal = share * (jacobian.T * weight) @ centred
        step[:] = np.linalg.solve(normal[:, :-1] + np.diag(prior + 1e-3), normal[:, -1] - prior * values)
    return step


def _placed(links: FloatArray, moment: Indices, point: Indices, local: FloatArray) -> FloatArray:
    pose = links[moment, arm_shape().edges.link[point]]
    return sum((pose[..., axis] * local[..., axis, None] for axis in range(3)), pose[..., 3])
