"""Corners of the still scene, each seen four times, and how well a wrist camera explains where they went."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from simreal_ros.arm.geometry import Geometry
from simreal_ros.arm.joints import FloatArray
from simreal_ros.arm.kinematics import gripper_pose
from simreal_ros.episodes.raw import Rows
from simreal_ros.mirror.cameras.tracks import Stretch
from simreal_ros.mirror.cameras.wrist.model import WristModel

NEAREST = 0.03
"""Metres from the camera to the nearest thing that it may track."""
LEAST_TRAVEL = 20 / 640
"""Of the picture's longer side. A corner that moves less may be on the jaws, or on what they hold."""

_LAGS = np.arange(-0.3, 0.701, 1 / 120)


@dataclass(frozen=True, kw_only=True, eq=False)
class Sightings:
    pixels: FloatArray
    """Shape (N, 4, 2)."""
    shots: Rows
    """Shape (N, 4): rows of ``readings``."""
    stretch: Rows
    """Shape (N,): the number of the stretch that each came from."""
    readings: FloatArray
    """Shape (lags, shots, 6): the joints in each picture, for each of ``_LAGS``."""
    geometry: Geometry

    def __len__(self) -> int:
        return len(self.pixels)

    def take(self, rows: Rows | NDArray[np.bool_]) -> "Sightings":
        return dataclasses.replace(
            self, pixels=self.pixels[rows], shots=self.shots[rows], stretch=self.stretch[rows]
        )

    def of(self, stretches: Sequence[int] | Rows) -> "Sightings":
        return self.take(np.isin(self.stretch, stretches))

    def thinned(self, most: int) -> "Sightings":
        """As evenly among the stretches as they allow, so that one rich in corners outvotes no other."""
        shuffled = np.random.default_rng(0).permutation(len(self))
        grouped = shuffled[np.argsort(self.stretch[shuffled], kind="stable")]
        rank = np.arange(len(self)) - np.searchsorted(self.stretch[grouped], self.stretch[grouped])
        return self.take(grouped[np.argsort(rank, kind="stable")[:most]])

    @property
    def travel(self) -> FloatArray:
        return np.linalg.norm(self.pixels[:, -1] - self.pixels[:, 0], axis=1)

    def hand_moves(self, model: WristModel) -> tuple[FloatArray, FloatArray]:
        """The first gripper frame in each of the three later ones: (N, 3, 3, 3) and (N, 3, 3)."""
        at = np.interp(model.lag, _LAGS, np.arange(len(_LAGS)))
        row = min(int(at), len(_LAGS) - 2)
        readings = self.readings[row] + (at - row) * (self.readings[row + 1] - self.readings[row])
        place, rotation = gripper_pose(model.corrected(readings), self.geometry)
        first, later = self.shots[:, :1], self.shots[:, 1:]
        back = rotation[later].swapaxes(-1, -2)
        return back @ rotation[first], np.einsum("nkij,nkj->nki", back, place[first] - place[later])

    def sight_lines(
        self, model: WristModel, moves: tuple[FloatArray, FloatArray] | None = None
    ) -> tuple[FloatArray, FloatArray]:
        """A corner at distance d from the first view is along ``far + shift / d`` in each later one."""
        turn, travel = moves or self.hand_moves(model)
        rays = model.rays(self.pixels[:, 0]) @ (rotation := model.rotation).T
        far = np.einsum("nkij,nj->nki", turn, rays)
        shift = np.einsum("nkij,j->nki", turn, model.position) + travel - model.position
        return _turned(far, rotation), _turned(shift, rotation)

    def misses(
        self, model: WristModel, lines: tuple[FloatArray, FloatArray], nearness: FloatArray
    ) -> FloatArray:
        """Pixels (N, 6) by which the later views are missed. ``nearness`` is 1 / distance."""
        seen = model.project(lines[0] + nearness[:, None, None] * lines[1])
        return (seen - self.pixels[:, 1:]).reshape(-1, 6)

    def triangulate(
        self, model: WristModel, lines: tuple[FloatArray, FloatArray], steps: int = 3
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Each corner's best nearness, its misses there, and their slopes by nearness."""
        nearness = np.full(len(self), 2.0)
        for step in range(steps + 1):
            misses = self.misses(model, lines, nearness)
            slopes = (self.misses(model, lines, nearness + 1e-4) - misses) / 1e-4
            if step < steps:
                change = -(slopes * misses).sum(axis=1) / ((slopes**2).sum(axis=1) + 1e-6)
                nearness = np.clip(nearness + change, 0, 1 / NEAREST)
        return nearness, misses, slopes

    def errors(self, model: WristModel, steps: int = 5) -> FloatArray:
        """For each corner, the RMS of its three misses in pixels, at the distance that suits it best."""
        return root_mean_square(self.triangulate(model, self.sight_lines(model), steps)[1])


def root_mean_square(misses: FloatArray) -> FloatArray:
    return np.sqrt((misses**2).sum(axis=1) / 3)


def _turned(vectors: FloatArray, rotation: FloatArray) -> FloatArray:
    return (vectors.reshape(-1, 3) @ rotation).reshape(vectors.shape)


def find_sightings(
    stretches: Sequence[Stretch], geometry: Geometry, strides: Sequence[int] = (1,)
) -> Sightings:
    """Every corner that travels far enough through four key pictures, ``strides`` apart."""
    pixels, shots, numbers = [np.empty((0, 4, 2))], [np.empty((0, 4), np.intp)], [np.empty(0, np.intp)]
    readings = [np.empty((len(_LAGS), 0, 6))]
    first_shot = 0
    for number, stretch in enumerate(stretches):
        count = len(stretch.shots)
        views = [start + stride * np.arange(4) for stride in strides for start in range(count - 3 * stride)]
        keys = np.array(views, dtype=np.intp).reshape(-1, 4)
        seen = stretch.pixels[:, keys]
        travel = np.nan_to_num(np.linalg.norm(seen[:, :, -1] - seen[:, :, 0], axis=-1))
        corner, view = np.nonzero(travel >= LEAST_TRAVEL * max(stretch.clip.size))
        pixels.append(seen[corner, view])
        shots.append(first_shot + keys[view])
        numbers.append(np.full(len(corner), number))
        readings.append(np.stack([stretch.clip.positions(stretch.frames, lag) for lag in _LAGS]))
        first_shot += count
    return Sightings(
        pixels=np.concatenate(pixels),
        shots=np.concatenate(shots),
        stretch=np.concatenate(numbers),
        readings=np.concatenate(readings, axis=1),
        geometry=geometry,
    )
