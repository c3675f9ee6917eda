"""A rough camera from nothing: the one under which the arm's known motion best explains the optical flow.

Flow needs neither the arm's colours nor a picture of the empty bench, and whatever moves on its own is merely
left unexplained.
"""

from collections.abc import Sequence

import numpy as np
from numba import njit
from scipy.spatial.transform import Rotation

from simreal_ros.arm.geometry import Geometry
from simreal_ros.arm.joints import FloatArray
from simreal_ros.mirror.cameras.fixed import view as terms
from simreal_ros.mirror.cameras.fixed.moments import Moment, poses
from simreal_ros.mirror.cameras.fixed.shape import arm_shape
from simreal_ros.mirror.cameras.fixed.view import Projection

_GUESSES = 60_000
_ROUNDS = ((96, 5, 1.0, 4), (24, 10, 0.7, 2), (8, 24, 0.5, 1))
"""Cameras kept, generations, first step as a share of ``_STEPS``, and the stride through the pictures."""
_STEPS = np.array([0.2, 0.2, 0.2, 0.04, 0.04, 0.12, 0.35, 0.04])
_OFFSPRING, _PARENTS = 20, 5
_NEARNESS = (0.5, 5.0)
_FOCAL = (0.45, 4.0)
"""In half diagonals: lenses of 130° to 28° across the diagonal."""
_FLOW_NOISE = 1.0
"""Squared pixels."""
_MISS = 0.15
"""The cost of a cell that should move and does not, where one that moves as it should earns 1."""


@njit(cache=True, fastmath=True)
def _explained(
    cameras: FloatArray, balls: FloatArray, radii: FloatArray, flow: FloatArray, cell: float
) -> FloatArray:
    """For each camera matrix (3, 4): how many cells move as the balls (T, N, 2, 3) over them do."""
    count, rows, columns, _ = flow.shape
    scores, best, seen = np.zeros(len(cameras)), np.zeros((rows, columns)), np.full((rows, columns), -1)
    ends = np.empty((2, 3))
    for index, camera in enumerate(cameras):
        focal = np.linalg.norm(np.cross(camera[0, :3], camera[2, :3]))
        for moment in range(count):
            stamp = index * count + moment
            for ball, radius in enumerate(radii):
                for end in range(2):
                    for axis in range(3):
                        ends[end, axis] = camera[axis, 3]
                        for k in range(3):
                            ends[end, axis] += camera[axis, k] * balls[moment, ball, end, k]
                if min(ends[0, 2], ends[1, 2]) < 0.04:
                    continue
                x, y, reach = ends[0, 0] / ends[0, 2], ends[0, 1] / ends[0, 2], radius * focal / ends[0, 2]
                u, v = (ends[1, 0] / ends[1, 2] - x) * cell, (ends[1, 1] / ends[1, 2] - y) * cell
                speed = u * u + v * v
                miss = _MISS * speed / (speed + _FLOW_NOISE)
                for row in range(max(int(y - reach + 0.5), 0), min(int(y + reach + 0.5), rows)):
                    for column in range(max(int(x - reach + 0.5), 0), min(int(x + reach + 0.5), columns)):
                        a, b = flow[moment, row, column, 0], flow[moment, row, column, 1]
                        alike = max(2 * (a * u + b * v) / (a * a + b * b + speed + _FLOW_NOISE), 0.0)
                        gain = alike**4 - miss
                        if seen[row, column] != stamp:
                            seen[row, column], best[row, column] = stamp, gain
                            scores[index] += gain
                        elif gain > best[row, column]:
                            scores[index] += gain - best[row, column]
                            best[row, column] = gain
    return scores


class FlowSearch:
    def __init__(self, moments: Sequence[Moment], projection: Projection, geometry: Geometry) -> None:
        self._moments, self._projection, self._geometry = moments, projection, geometry
        self._flow = np.array([moment.flow for moment in moments])
        self._cell = projection.size[0] / self._flow.shape[2]
        self._rng = np.random.default_rng(0)
        self._use_lag(0.05)

    def _use_lag(self, lag: float) -> None:
        self._blank = np.zeros(terms.TERMS)
        self._blank[terms.LAG] = lag
        links = (poses(self._moments, self._blank, self._geometry, later=later) for later in (False, True))
        self._balls = np.stack([arm_shape().balls.placed(placed) for placed in links], axis=2)

    def scores(self, views: FloatArray, stride: int = 1, coarseness: int = 1) -> FloatArray:
        """The share of the moving cells that each view explains, less its misses."""
        rotation, translation = self._projection.extrinsics(views)
        cameras = np.concatenate([rotation, translation[..., None]], axis=-1)
        cameras[:, :2] *= self._projection.focal(views)[..., None]
        cameras[:, :2] += cameras[:, 2:] * (self._projection.centre[:, None] + 0.5)
        cameras[:, :2] /= (cell := self._cell * coarseness)
        start = coarseness // 2
        flow = self._flow[::stride, start::coarseness, start::coarseness].copy()
        moving = np.count_nonzero((flow**2).sum(axis=-1) > _FLOW_NOISE)
        return _explained(cameras, self._balls[::stride].copy(), arm_shape().radii, flow, cell) / (moving + 1)

    def _plausible(self, views: FloatArray) -> FloatArray:
        scale = np.exp(views[:, terms.LOG_SCALE])
        nearness = np.clip(views[:, terms.NEARNESS], scale / _FOCAL[1], scale / _FOCAL[0])
        views[:, terms.NEARNESS] = np.clip(nearness, *_NEARNESS)
        views[:, terms.LOG_ASPECT] = np.clip(views[:, terms.LOG_ASPECT], -0.65, 0.35)
        return views

    def _guesses(self) -> FloatArray:
        """From a random side, two balls are laid on two moving cells. That sets the roll, scale and shift."""
        rng, projection = self._rng, self._projection
        moving = np.argwhere((self._flow**2).sum(axis=-1) > 4 * _FLOW_NOISE)
        if not len(moving):
            return np.empty((0, terms.TERMS))
        moment, row, column = moving[rng.integers(len(moving), size=(2, _GUESSES))].transpose(2, 0, 1)
        pixel = (column + 0.5 + 1j * (row + 0.5)) * self._cell - complex(*projection.size) / 2
        speeds = np.linalg.norm(np.diff(self._balls, axis=2), axis=-1).mean(axis=(0, 2))
        ball = rng.choice(len(speeds), (2, _GUESSES), p=speeds / speeds.sum())
        angles = [rng.uniform(-np.pi, np.pi, _GUESSES), np.arccos(rng.uniform(-1, 0.15, _GUESSES))]
        side = Rotation.from_euler("zx", np.column_stack(angles))
        nearness = rng.uniform(1.0, 2.8, _GUESSES)
        optical = np.einsum("nij,enkj->enki", side.as_matrix(), self._balls[moment, ball] - projection.middle)
        flat = (optical[..., 0] + 1j * optical[..., 1]) / np.maximum(
            1 + nearness[:, None] * optical[..., 2], 0.1
        )
        similarity = (pixel[0] - pixel[1]) / (flat[0, :, 0] - flat[1, :, 0] + 1e-9)
        predicted, measured = (
            similarity * (flat[..., 1] - flat[..., 0]),
            self._flow[moment, row, column] @ [1, 1j],
        )
        misfit = (np.abs(predicted - measured) / (np.abs(predicted) + np.abs(measured))).max(axis=0)
        shift = (pixel[0] - similarity * flat[0, :, 0]) / projection.half_diagonal
        views = np.tile(self._blank, (_GUESSES, 1))
        views[:, terms.TURN] = (
            Rotation.from_rotvec(np.outer(np.angle(similarity), [0, 0, 1])) * side
        ).as_rotvec()
        views[:, terms.SHIFT] = np.column_stack([shift.real, shift.imag])
        views[:, terms.LOG_SCALE] = np.log(np.abs(similarity) / projection.half_diagonal + 1e-9)
        views[:, terms.NEARNESS] = nearness
        likely = np.flatnonzero(np.abs(views[:, terms.LOG_SCALE] - 0.9) < 1.5)
        return self._plausible(views[likely[np.argsort(misfit[likely])[: _GUESSES // 10]]])

    def _evolve(self, views: FloatArray, generations: int, step: float, stride: int) -> FloatArray:
        """An evolution strategy on each view. The score is too rough for gradients."""
        for size in np.geomspace(step, step / 4, generations):
            offspring = np.repeat(views, _OFFSPRING, axis=0)
            offspring[:, : len(_STEPS)] += (
                size * _STEPS * self._rng.normal(size=(len(offspring), len(_STEPS)))
            )
            scores = self.scores(self._plausible(offspring), stride, min(stride, 2)).reshape(len(views), -1)
            parents = np.argsort(-scores)[:, :_PARENTS] + _OFFSPRING * np.arange(len(views))[:, None]
            views = offspring[parents].mean(axis=1)
        return views

    def _distinct(self, views: FloatArray, scores: FloatArray, count: int) -> FloatArray:
        """The best views, of which no two look from one side at one place."""
        turns = Rotation.from_rotvec(views[:, terms.TURN]).as_quat()
        kept: list[int] = []
        left = np.argsort(-scores)
        while len(left) and len(kept) < count:
            kept.append(best := left[0])
            turned = np.abs(turns[left] @ turns[best]) < np.cos(np.radians(20) / 2)
            shifted = np.linalg.norm(views[left, terms.SHIFT] - views[best, terms.SHIFT], axis=1) > 0.2
            left = left[turned | shifted]
        return views[kept]

    def run(self) -> tuple[FloatArray, FloatArray]:
        """Distinct views and their scores, the best first. None if nothing moves in the pictures."""
        if not len(views := self._guesses()):
            return views, np.empty(0)
        scores = self.scores(views, 4, 2)
        for count, generations, step, stride in _ROUNDS:
            views = self._evolve(self._distinct(views, scores, count), generations, step, stride)
            views[:, terms.LAG] = self._best_lag(views[[self.scores(views).argmax()]])
            scores = self.scores(views)
        views = self._distinct(views, scores, len(views))
        return views, self.scores(views)

    def _best_lag(self, view: FloatArray) -> float:
        scores = {}
        for lag in np.arange(-0.1, 0.35, 0.025):
            self._use_lag(lag)
            scores[lag] = self.scores(view)[0]
        self._use_lag(best := max(scores, key=lambda lag: scores[lag]))
        return best
