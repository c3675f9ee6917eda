"""Bundle adjustment of a wrist camera, whose motion the kinematics give."""

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from simreal_ros.arm.joints import FloatArray
from simreal_ros.mirror.cameras.wrist import model as m
from simreal_ros.mirror.cameras.wrist.model import WristModel
from simreal_ros.mirror.cameras.wrist.sightings import NEAREST, Sightings, root_mean_square
from simreal_ros.vision.images import Size

_INDEPENDENT = 150
"""Sightings that count in full. Links bend and servos lag, so more of them share their errors."""
_LEAST_NOISE = 0.3
"""Pixels."""
_Triangulated = tuple[FloatArray, FloatArray, FloatArray]


@dataclass(frozen=True, eq=False)
class Prior:
    mean: FloatArray
    spread: FloatArray
    """Standard deviations. A parameter with none stays as it is."""

    def changed(self, index: int | slice, spread: ArrayLike, mean: ArrayLike | None = None) -> "Prior":
        prior = Prior(self.mean.copy(), self.spread.copy())
        prior.spread[index] = spread
        if mean is not None:
            prior.mean[index] = mean
        return prior


def usual_prior() -> Prior:
    """Any lens, on any side of the hand, on an arm whose joints read true."""
    prior = Prior(np.zeros(m.COUNT), np.zeros(m.COUNT))
    for index, spread, mean in (
        (m.TURN, 100.0, 0.0),
        (m.POSITION, (0.03, 0.05, 0.05), (-0.06, 0.0, 0.0)),
        (m.FOCAL, 0.5, -0.4),
        (m.ASPECT, 0.2, 0.0),
        (m.CENTRE, 0.02, 0.0),
        (m.BEND, 0.6, 0.7),
        (m.EDGE_BEND, 0.02, 0.0),
        (m.LAG, 0.2, 0.03),
    ):
        prior = prior.changed(index, spread, mean)
    return prior


def free_arm_prior() -> Prior:
    """The joints may be a little off too, which would otherwise bend the lens.

    No motion shows the pan's zero, and the roll's cannot be told from the angle of the camera's mount.
    """
    return usual_prior().changed(m.ZEROS, np.radians([0, 4, 4, 4, 0])).changed(m.GAINS, 0.01)


def search(sightings: Sightings, size: Size) -> WristModel:
    """The best camera from no guess: every orientation is tried, and the best few are adjusted."""
    few, prior = sightings.thinned(150), usual_prior()
    turns = Rotation.create_group("I").as_rotvec()
    tried = []
    for focal, lag in itertools.product((-0.8, -0.1), (0.03, 0.25)):
        start = WristModel(size, prior.mean).changed(m.FOCAL, focal).changed(m.BEND, 0.3).changed(m.LAG, lag)
        moves = few.hand_moves(start)
        for turn in turns:
            model = start.changed(m.TURN, turn)
            misses = few.triangulate(model, few.sight_lines(model, moves), steps=1)[1]
            tried.append((_typical(root_mean_square(misses) / few.travel), model))
    best = [model for _, model in sorted(tried, key=lambda pair: pair[0])[:5]]
    some, rough = sightings.thinned(400), prior.changed(m.CENTRE, 0).changed(m.EDGE_BEND, 0)
    adjusted = [adjust(some, model, rough, steps=12) for model in best]
    return min(adjusted, key=lambda model: _typical(some.errors(model)))


def _typical(errors: FloatArray) -> float:
    return float(np.mean(np.log(errors + 1e-3)))


def adjust(sightings: Sightings, model: WristModel, prior: Prior, steps: int = 25) -> WristModel:
    """Levenberg-Marquardt with a Cauchy loss, which corners on things that move cannot pull far."""
    free = np.flatnonzero(prior.spread)
    share, damping = _share(sightings), 1e-3
    solved = sightings.triangulate(model, sightings.sight_lines(model))

    def cost(candidate: WristModel, misses: FloatArray, noise: float) -> float:
        pull = (candidate.values - prior.mean)[free] / prior.spread[free]
        return float(3 * share * np.log1p((root_mean_square(misses) / noise) ** 2).sum() + pull @ pull)

    for _ in range(steps):
        hessian, gradient, noise = _linearised(sightings, model, solved, prior)
        before, gain = cost(model, solved[1], noise), 0.0
        while gain <= 0 and damping < 1e3:
            values = model.values.copy()
            values[free] -= np.linalg.solve(hessian + damping * np.diag(np.diag(hessian)), gradient)
            candidate = WristModel(model.size, values)
            trial = sightings.triangulate(candidate, sightings.sight_lines(candidate))
            if (gain := float(np.nan_to_num(before - cost(candidate, trial[1], noise)))) > 0:
                model, solved = candidate, trial
            damping *= 0.2 if gain > 0 else 10
        if gain < 0.05:
            break
    return model


def deviations(sightings: Sightings, model: WristModel, prior: Prior) -> FloatArray:
    """Each parameter's standard deviation about an adjusted model. Those of the turn are radians."""
    solved = sightings.triangulate(model, sightings.sight_lines(model))
    spread = np.zeros(m.COUNT)
    spread[prior.spread > 0] = np.sqrt(
        np.diag(np.linalg.inv(_linearised(sightings, model, solved, prior)[0]))
    )
    return spread


def _share(sightings: Sightings) -> float:
    return min(_INDEPENDENT / len(sightings), 1.0)


def _linearised(
    sightings: Sightings, model: WristModel, solved: _Triangulated, prior: Prior
) -> tuple[FloatArray, FloatArray, float]:
    """The Hessian and the gradient in the free parameters, and the noise in pixels that weighed them."""
    free, errors = np.flatnonzero(prior.spread), root_mean_square(solved[1])
    noise = max(float(np.median(errors)), _LEAST_NOISE)
    weights = np.sqrt(_share(sightings) / (noise**2 + errors**2))[:, None]
    jacobian = (_jacobian(sightings, model, solved, free) * weights).reshape(len(free), -1)
    precision = prior.spread[free] ** -2.0
    gradient = jacobian @ (solved[1] * weights).ravel() + (model.values - prior.mean)[free] * precision
    return jacobian @ jacobian.T + np.diag(precision), gradient, noise


def _jacobian(
    sightings: Sightings,
    model: WristModel,
    solved: _Triangulated,
    free: ArrayLike,
) -> FloatArray:
    """Shape (free, N, 6), less what a corner's distance would make up for (variable projection)."""
    nearness, misses, slopes = solved
    moves, columns = sightings.hand_moves(model), []
    for index in np.asarray(free).tolist():
        nudged = model.changed(index, model.values[index] + 1e-6)
        lines = sightings.sight_lines(nudged, moves if index < m.LAG else None)
        columns.append((sightings.misses(nudged, lines, nearness) - misses) / 1e-6)
    jacobian = np.array(columns)
    along = slopes / (np.linalg.norm(slopes, axis=1, keepdims=True) + 1e-9)
    along *= ((nearness > 0) & (nearness < 1 / NEAREST))[:, None]
    return jacobian - (jacobian * along).sum(axis=2, keepdims=True) * along
