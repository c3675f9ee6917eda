"""An arm's own geometry: the most probable one, given its recordings and how arms usually are.

Heights determine the zeros of the three joints that pitch, and the table. No height depends on the zero of
``shoulder_pan``, and hardly any on that of ``wrist_roll``, so those two keep the prior's.
"""

import dataclasses
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import ndtr
from threadpoolctl import threadpool_limits

from simreal_ros.arm.geometry import Geometry
from simreal_ros.arm.joints import JOINTS, FloatArray
from simreal_ros.arm.kinematics import fingertip_height, gripper_pose
from simreal_ros.sysid.geometry_evidence import Evidence, Poses, gather, shut_reading
from simreal_ros.sysid.samples import Samples
from simreal_ros.twin.file import GeometryFit, Stops

MAKERS_STOPS = {
    "shoulder_lift": np.radians([-105.5, 101.7]),
    "elbow_flex": np.radians([-101.7, 90.7]),
    "wrist_flex": np.radians([-103.2, 101.6]),
}
"""The makers' angles at which their meshes touch: see ``benchmarks/zeros.py``."""
_PITCHING = [JOINTS.index(name) for name in MAKERS_STOPS]

# The unknowns are in degrees and millimetres, in which all are of like size. The zeros are relative to the
# prior's. The scatters are logarithms.
_ZEROS = slice(0, 3)
_TABLE, _GRASP_HEIGHT, _RELEASE_HEIGHT, _TOUCH_SCATTER, _GRASP_SCATTER, _RELEASE_SCATTER = range(3, 9)
_SCATTERS = slice(_TOUCH_SCATTER, None)
_USUAL_SCATTER, _LEAST_SCATTER = np.log([2.0, 4.0, 5.0]), np.log([0.3, 0.5, 0.5])
_MOST_SCATTER = np.log([4.0, 100.0, 100.0])

_SOUND, _AT_STOP, _UNSOUND = 1.3, 1.0, 6.0
"""Standard deviations of a zero in degrees: about the default if the calibration reached both stops, about
what a stop implies, and about the default if the calibration missed one.
"""
_ON_TABLE, _ON_STAND = 4.0, 25.0
"""The scales of the table's height in millimetres, for an arm that stands on it and one that does not."""
_DETERMINED = np.array([2.0, 2.0, 2.0, 6.0])
"""A zero or a table whose standard deviation is larger is reported as not determined."""
_RIGID = 1.0
"""Millimetres. Touches that agree better show an arm that hardly bends, so that like poses share no error."""
_RIGID_TOUCHES = 10
"""Fewer may agree merely because four unknowns were fitted to them."""
_ON_OBJECTS = (0.2, 0.9)
"""The share of touches that are of something on the table: some operators touch little else."""


@dataclass(frozen=True, eq=False)
class GeometryEstimate:
    geometry: Geometry
    fit: GeometryFit
    held_up: list[NDArray[np.bool_]]
    """For each episode, the frames in which the fingers press on something."""


def estimate_geometry(
    episodes: Sequence[Samples], free: Sequence[FloatArray], stops: Mapping[str, Stops], prior: Geometry
) -> GeometryEstimate:
    """``free`` is where a twin goes in each episode with no table, and ``stops`` are those that it found."""
    shut = shut_reading(episodes, prior.jaws_meet)
    if shut is not None:
        prior = prior.model_copy(update={"jaws_meet": float(np.clip(shut, -1.0, 1.5))})
    evidence = gather(episodes, free, prior)
    at_stops = _zeros_at_stops(stops, prior)
    posterior = _Posterior(evidence, at_stops, prior)
    point = posterior.peak()
    if (scatter := np.exp(point[_TOUCH_SCATTER])) < _RIGID and evidence.places_touched >= _RIGID_TOUCHES:
        touches = Poses(evidence.touches.position, evidence.touches.weight * min((_RIGID / scatter) ** 2, 6))
        posterior = _Posterior(dataclasses.replace(evidence, touches=touches), at_stops, prior)
        point = posterior.peak()
    deviations = posterior.deviations(point)
    if (weak := deviations[_ZEROS] > _DETERMINED[_ZEROS]).any():
        # An operator's habits could have moved such a zero far. What the heights do fix outweighs this pull.
        posterior.unsound = np.where(weak, _DETERMINED[_ZEROS], _UNSOUND)
        point = posterior.peak()
    names = [*MAKERS_STOPS, "table"]
    known = [name for name, sure in zip(names, deviations <= _DETERMINED, strict=True) if sure]
    known += [] if shut is None else ["jaws_meet"]
    in_si = np.append(np.radians(deviations[_ZEROS]), deviations[_TABLE] / 1000)
    fit = GeometryFit(
        undetermined=[name for name in (*JOINTS[:-1], "jaws_meet", "table") if name not in known],
        uncertainty=dict(zip(names, in_si.tolist(), strict=True)),
        stops=[name for name in MAKERS_STOPS if name in stops],
        touches=evidence.places_touched,
        grasps=len(evidence.grasps.weight),
    )
    return GeometryEstimate(posterior.geometry(point), fit, evidence.held_up)


def _zeros_at_stops(stops: Mapping[str, Stops], prior: Geometry) -> FloatArray:
    """For each pitching joint, the degrees by which its stops would move the prior's zero, or NaN."""
    shifts = np.full(len(MAKERS_STOPS), np.nan)
    for row, (name, ends) in enumerate(MAKERS_STOPS.items()):
        if name in stops:
            implied = ends - np.array([stops[name].lower, stops[name].upper], float)
            shifts[row] = np.degrees(np.nanmean(implied) - getattr(prior.zeros, name))
    return shifts


def _normal(error: FloatArray, scale: FloatArray | float) -> FloatArray:
    return np.exp(-0.5 * (error / scale) ** 2) / (scale * np.sqrt(2 * np.pi))


def _student(error: FloatArray, scale: FloatArray | float) -> FloatArray:
    """The density of Student's t with four degrees of freedom, which forgives the odd episode."""
    return 0.375 / scale * (1 + (error / scale) ** 2 / 4) ** -2.5


def _one_millimetre_up(position: FloatArray, geometry: Geometry) -> FloatArray:
    """For each pose, the change of angles that raises the gripper and keeps its reach and pitch."""
    ahead, nudges = position * (0, 1, 1, 1, 1, 1), np.eye(len(JOINTS))[_PITCHING]
    moved = (
        gripper_pose(ahead[:, None] + 1e-4 * nudges, geometry)[0] - gripper_pose(ahead, geometry)[0][:, None]
    )
    jacobian = np.stack([moved[..., 2] / 1e-4, moved[..., 0] / 1e-4, np.ones(moved.shape[:2])], axis=1)
    return np.linalg.pinv(jacobian)[:, :, 0] @ nudges / 1000


class _Heights:
    """Some poses' heights in millimetres, to second order in the zeros. Each is a sum of sines of them."""

    def __init__(self, height: Callable[[FloatArray], FloatArray], poses: Poses, prior: Geometry) -> None:
        steps = np.radians(8) * np.array(list(itertools.product((-1, 0, 1), repeat=3)))
        position = np.repeat(poses.position[None], len(steps), axis=0)
        position[:, :, _PITCHING] += steps[:, None]
        fit = 1000 * np.linalg.pinv(self._terms(np.degrees(steps)))
        self._coefficients = fit @ height(position)
        self._stretches = (
            fit @ height(position + _one_millimetre_up(poses.position, prior)) - self._coefficients
        )
        self.weight = poses.weight

    @staticmethod
    def _terms(zeros: FloatArray) -> FloatArray:
        padded = np.column_stack([np.ones(len(zeros)), zeros])
        return (padded[:, :, None] * padded[:, None, :]).reshape(len(zeros), -1)

    def above_table(self, points: FloatArray) -> FloatArray:
        """Shape (points, poses)."""
        return self._terms(points[:, _ZEROS]) @ self._coefficients - points[:, [_TABLE]]

    def log_likelihood(self, points: FloatArray, densities: FloatArray) -> FloatArray:
        """Of the readings, from the densities of their heights.

        Without the change of variable, zeros would win merely by shrinking all differences in height.
        """
        stretches = np.clip(self._terms(points[:, _ZEROS]) @ self._stretches, 0.3, 3)
        return np.log(densities * stretches) @ self.weight


class _Posterior:
    def __init__(self, evidence: Evidence, at_stops: FloatArray, prior: Geometry) -> None:
        self._prior, self._at_stops = prior, at_stops
        self.unsound: FloatArray | float = _UNSOUND

        def tip(position: FloatArray) -> FloatArray:
            return fingertip_height(position, prior)

        def pinch(position: FloatArray) -> FloatArray:
            return gripper_pose(position, prior)[0][..., 2]

        self._touches, self._lowest = (
            _Heights(tip, evidence.touches, prior),
            _Heights(tip, evidence.lowest, prior),
        )
        self._grasps, self._releases = (
            _Heights(pinch, evidence.grasps, prior),
            _Heights(pinch, evidence.releases, prior),
        )
        self._half_width = max(1000 * evidence.width / 2, 5.0)

    def geometry(self, point: FloatArray) -> Geometry:
        shifts = zip(MAKERS_STOPS, np.radians(point[_ZEROS]).tolist(), strict=True)
        zeros = {name: getattr(self._prior.zeros, name) + shift for name, shift in shifts}
        table = float(np.clip(self._prior.table + point[_TABLE] / 1000, -0.3, 0.3))
        return self._prior.model_copy(
            update={"zeros": self._prior.zeros.model_copy(update=zeros), "table": table}
        )

    def _residuals(self, points: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Millimetres by which each touch, grasp and release is too high, at each of ``points``."""
        grasped, released = self._grasps.above_table(points), self._releases.above_table(points)
        # An object that is set down again is held as high as it was picked up, whatever the operator's habit.
        rise = released - grasped[:, : released.shape[1]] - points[:, [_RELEASE_HEIGHT]]
        return self._touches.above_table(points), grasped - points[:, [_GRASP_HEIGHT]], rise

    def _log_likelihood(self, points: FloatArray) -> FloatArray:
        """Of the heights, at each of ``points``. It includes the priors of all but the geometry itself."""
        touch, grasp, release = np.exp(points[:, _SCATTERS]).T[:, :, None]
        touched, grasped, rise = self._residuals(points)
        on_table, on_object = _student(touched, touch), ndtr(touched / touch) / 60
        total = np.logaddexp(
            *(
                self._touches.log_likelihood(points, (1 - share) * on_table + share * on_object)
                for share in _ON_OBJECTS
            )
        )
        # Pressed fingers bend, so the lowest of many poses may compute as a little below the table.
        sunk = np.minimum(self._lowest.above_table(points) + 2 * touch, 0)
        total += np.log(_student(sunk, touch) / _student(0 * sunk, touch)) @ self._lowest.weight
        total += self._grasps.log_likelihood(points, _student(grasped, grasp))
        total += self._releases.log_likelihood(points, _student(rise, release))
        # People pinch an object about half its width above the table, but it may be tall.
        pinched = (points[:, _GRASP_HEIGHT] - self._half_width) / self._half_width
        total -= np.log1p(pinched**2) + np.log1p((points[:, _RELEASE_HEIGHT] / 50) ** 2)
        return total - 0.5 * ((points[:, _SCATTERS] - _USUAL_SCATTER) ** 2).sum(axis=1)

    def _log_prior(self, points: FloatArray) -> FloatArray:
        zeros, table = points[:, _ZEROS], points[:, _TABLE]
        density = 0.6 * _normal(zeros, _SOUND) + 0.4 * _normal(zeros, self.unsound)
        # What stopped a joint may have been the arm itself, or the end of a calibration that fell short.
        at_stop = 0.5 * _normal(zeros - np.nan_to_num(self._at_stops), _AT_STOP) + 0.5 * density
        density = np.where(np.isnan(self._at_stops), density, at_stop)
        bench = 0.5 * _normal(table, _ON_TABLE) + 0.5 * _student(table, _ON_STAND)
        return np.log(density).sum(axis=1) + np.log(bench)

    def peak(self) -> FloatArray:
        # L-BFGS-B wakes BLAS's threads for its tiny matrices, and they then spin on every other core.
        with threadpool_limits(1):
            return min(map(self._descend, self._starts()), key=lambda peak: self._cost_and_gradient(peak)[0])

    def _cost_and_gradient(self, point: FloatArray) -> tuple[float, FloatArray]:
        points = point + np.vstack([0 * point, 1e-6 * np.eye(len(point))])
        costs = -self._log_likelihood(points) - self._log_prior(points)
        return float(costs[0]), (costs[1:] - costs[0]) / 1e-6

    def _starts(self) -> list[FloatArray]:
        """The posterior has several peaks: each zero is tried where it usually is, and far to each side."""
        corners = itertools.product((-5.0, 5.0), repeat=3)
        zeros = np.array([np.zeros(3), np.zeros(3), np.nan_to_num(self._at_stops), *corners])
        points = np.column_stack([zeros, np.zeros((len(zeros), 3)), np.tile(_USUAL_SCATTER, (len(zeros), 1))])
        points[1:, _TABLE] = self._lowest.above_table(points).min(axis=1)[1:]
        grasped, released = self._grasps.above_table(points), self._releases.above_table(points)
        if grasped.size:
            points[:, _GRASP_HEIGHT] = np.median(grasped, axis=1)
        if released.size:
            points[:, _RELEASE_HEIGHT] = np.median(released - grasped[:, : released.shape[1]], axis=1)
        return list(points)

    def _descend(self, point: FloatArray) -> FloatArray:
        bounds = [(-25, 25)] * 3 + [(None, None)] * 3 + [*zip(_LEAST_SCATTER, _MOST_SCATTER, strict=True)]
        options = {"maxiter": 300, "maxcor": 20}
        return minimize(self._cost_and_gradient, point, jac=True, bounds=bounds, options=options).x

    def deviations(self, point: FloatArray) -> FloatArray:
        """Of the zeros and the table, from the heights' information, with no trust in the calibration."""
        count, step = _SCATTERS.start, 0.01
        points = point + np.vstack([0 * point, step * np.eye(len(point))[:count]])
        touched, grasped, rise = self._residuals(points)
        touch, grasp, release = np.exp(point[_SCATTERS])
        agrees = np.abs(point[_ZEROS] - self._at_stops) < 2 * _AT_STOP
        spreads = np.array([*np.where(agrees, _AT_STOP, _UNSOUND), _ON_STAND, self._half_width, 50])
        information = np.diag(spreads**-2.0)
        for residuals, weight in (
            (touched / touch, self._touches.weight * (np.abs(touched[0]) < 3 * touch)),
            (grasped / grasp, self._grasps.weight),
            (rise / release, self._releases.weight),
        ):
            slopes = (residuals[1:] - residuals[0]) / step
            information += (slopes * weight) @ slopes.T
        return np.sqrt(np.diag(np.linalg.inv(information)))[: _TABLE + 1]
