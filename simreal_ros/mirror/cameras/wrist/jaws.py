"""Finding the jaws in a wrist camera's pictures, by laying the fingers' outlines on the edges that last.

Motion gives the camera's orientation on the wrist, but not how the hand is rolled beneath it, and its
position only roughly. The jaws give both.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from simreal_ros.arm.geometry import JAWS_TOUCH_RAD, Geometry
from simreal_ros.arm.joints import GRIPPER, FloatArray
from simreal_ros.mirror.cameras.tracks import rescale
from simreal_ros.mirror.cameras.wrist.edges import Edges
from simreal_ros.mirror.cameras.wrist.model import WristModel, rolled
from simreal_ros.mirror.cameras.wrist.outlines import FIXED_FINGER, moving_finger, outline
from simreal_ros.vision.images import Image, size_of

# A guess is the roll, the gripper frame's origin as a pixel of the footage and the logarithm of its distance,
# errors of the gripper's zero and of its scale, and the hand's tilt about the gripper frame's y and z.
_ROLL, _PIXEL, _DISTANCE, _OPENING, _SCALE, _TILT = 0, slice(1, 3), 3, 4, 5, slice(6, 8)
_SPREADS = np.array([1.0, 0.6, 0.25, 0.25])
"""Of the last four. At these, a match loses two fifths."""
_DISTANCES = (0.065, 0.085, 0.11, 0.14, 0.18)
_ROLLS = np.radians(np.arange(-180, 180, 15))
_OTHER_SIDE = np.radians(35)
_OPENING_ERRORS = np.radians(np.arange(-42, 43, 2))
"""A recording that never shuts the jaws leaves their zero this uncertain."""
_MOST_SHIFT = 0.04
"""Metres from where motion alone put the camera, at which a match loses two fifths."""
_ASKEW = 0.15
"""The share of its match that a camera loses if it is 45° askew. Nearly all mounts are square to the hand."""
_ROUNDS, _TRIES = 16, 20
_BLURS = (4.0, 2.0, 0.8)


@dataclass(frozen=True, kw_only=True, eq=False)
class Jaws:
    roll: float
    """Radians to add to the zero of ``wrist_roll``."""
    position: FloatArray
    """The camera's, in the gripper frame before that is added."""
    opening: float
    """Radians by which the jaws look more open than the geometry has them."""
    match: float
    """How well the outlines lie on lasting edges: 0 by chance, and 1 at most."""
    rival: float
    """The best match with the hand rolled another way."""
    guess: FloatArray


class JawSearch:
    """For a camera whose lens and orientation are known."""

    def __init__(self, model: WristModel, edges: Sequence[Edges], geometry: Geometry) -> None:
        self._model, self._edges, self._offset = model, edges, geometry.offsets[GRIPPER]
        self._openings = [one.opening for one in edges if one.opening is not None]
        self._size = size_of(edges[0].shot.picture)
        self._fields = {blur: [cv2.GaussianBlur(one.field, (0, 0), blur) for one in edges] for blur in _BLURS}

    def find(self) -> Jaws:
        """Try the fixed fingertip on every lasting edge, at every roll, and improve the best of each roll."""
        tips = rescale(self._likely_tips(), self._size, self._model.size)
        starts: list[FloatArray] = []
        for roll in _ROLLS:
            guesses = np.array([(roll, *tip, np.log(far), 0, 0, 0, 0) for tip in tips for far in _DISTANCES])
            starts.extend(guesses[np.argsort(-self._match(guesses, _BLURS[0], fingers=1))[:3]])
        guesses = self._improved(np.array(starts), _BLURS[0], fingers=1)
        for blur, kept in ((_BLURS[0], 24), (_BLURS[1], 16), (_BLURS[2], 8), (_BLURS[2], 4)):
            guesses = self._opened(guesses, blur)
            guesses = guesses[np.argsort(-self._match(guesses, blur))]
            elsewhere = self._elsewhere(guesses, guesses[0])
            guesses = np.vstack([guesses[~elsewhere][: kept // 2], guesses[elsewhere][: kept // 2]])
            guesses = self._improved(guesses, blur)
        return self._best(guesses)

    def refine(self, jaws: Jaws) -> Jaws:
        """The jaws that were found with a slightly different camera."""
        guesses = self._improved(self._improved(np.tile(_untilted(jaws.guess), (4, 1)), _BLURS[1]), _BLURS[2])
        return dataclasses.replace(self._best(guesses), rival=jaws.rival)

    def drawn(self, jaws: Jaws) -> Image:
        """A picture for each opening, side by side, with the outlines on it."""
        fixed, *moving = (points[0] for points, _ in self._outlines(jaws.guess[None]))
        pictures = []
        for edges, finger in zip(self._edges[1:4], moving, strict=False):
            pictures.append(picture := edges.shot.picture.copy())
            for points, colour in ((fixed, (0, 255, 255)), (finger, (255, 0, 255))):
                left, right = np.split(points[:-1], 2)
                line = np.vstack([left[::-1], points[-1], right])
                cv2.polylines(picture, [(16 * line).astype(np.int32)], False, colour, 1, cv2.LINE_AA, 4)
        return np.hstack(pictures)

    def _likely_tips(self, cell: int = 8, most: int = 120) -> FloatArray:
        strength = cv2.blur(np.linalg.norm(self._edges[0].field, axis=2) ** 2, (cell, cell))
        strength = strength[cell // 2 :: cell, cell // 2 :: cell]
        rows, columns = np.unravel_index(np.argsort(-strength, axis=None)[:most], strength.shape)
        return (np.column_stack([columns, rows]) + 0.5) * cell

    @staticmethod
    def _elsewhere(guesses: FloatArray, guess: FloatArray) -> NDArray[np.bool_]:
        return np.asarray(np.cos(guesses[:, _ROLL] - guess[_ROLL]) < np.cos(_OTHER_SIDE))

    def _best(self, guesses: FloatArray) -> Jaws:
        matches = self._match(guesses, _BLURS[-1])
        best = guesses[np.argmax(matches)]
        return Jaws(
            roll=float(best[_ROLL]),
            position=self._positions(_untilted(best)[None])[0],
            opening=float(self._angles(best[None], self._openings[0])[0] - self._openings[0] - self._offset),
            match=float(matches.max()),
            rival=float(matches[self._elsewhere(guesses, best)].max(initial=0)),
            guess=best,
        )

    def _opened(self, guesses: FloatArray, blur: float) -> FloatArray:
        """Each guess with the gripper's zero that suits it best."""
        tried = np.repeat(guesses[:, None], len(_OPENING_ERRORS) + 1, axis=1)
        tried[:, 1:, _OPENING] = _OPENING_ERRORS
        return self._best_of_each(tried, blur)

    def _best_of_each(self, tried: FloatArray, blur: float, fingers: int | None = None) -> FloatArray:
        matches = self._match(tried.reshape(-1, tried.shape[2]), blur, fingers).reshape(len(tried), -1)
        return tried[np.arange(len(tried)), np.argmax(matches, axis=1)]

    def _improved(self, guesses: FloatArray, blur: float, fingers: int | None = None) -> FloatArray:
        """A random search about each guess, whose steps take the shape of the best ones so far."""
        random, pixel = np.random.default_rng(0), self._model.size[0] / self._size[0]
        steps = blur * np.array([0.03, pixel, pixel, 0.03, 0.012, 0.03, 0.008, 0.008])
        covariance = np.tile(np.diag(steps**2), (len(guesses), 1, 1))
        for _ in range(_ROUNDS):
            moves = random.normal(size=(len(guesses), _TRIES, len(steps))) @ np.linalg.cholesky(
                covariance
            ).swapaxes(1, 2)
            moves[:, 0] = 0
            matches = self._match((guesses[:, None] + moves).reshape(-1, len(steps)), blur, fingers)
            best = np.argsort(-matches.reshape(-1, _TRIES))[:, :4, None]
            elite = np.take_along_axis(moves, best, axis=1)
            covariance = 0.7 * covariance + 0.3 * elite.swapaxes(1, 2) @ elite / 4
            guesses = guesses + elite[:, 0]
        return guesses

    def _poses(self, guesses: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The camera's rotation in the gripper frame, and that frame's origin in the optical frame."""
        tilt = Rotation.from_rotvec(np.pad(guesses[:, _TILT], ((0, 0), (1, 0)))).as_matrix()
        rotation = tilt @ rolled(self._model.rotation, np.zeros(3), guesses[:, _ROLL])[0]
        return rotation, self._model.rays(guesses[:, _PIXEL]) * np.exp(guesses[:, [_DISTANCE]])

    def _angles(self, guesses: FloatArray, opening: float) -> FloatArray:
        """The makers' angle of the gripper at a reading."""
        errors = guesses[:, _OPENING] + guesses[:, _SCALE] * (opening - self._openings[0])
        return np.maximum(opening + self._offset + errors, JAWS_TOUCH_RAD)

    def _positions(self, guesses: FloatArray) -> FloatArray:
        rotation, origin = self._poses(guesses)
        return rolled(rotation, -np.einsum("gij,gj->gi", rotation, origin), -guesses[:, _ROLL])[1]

    def _outlines(
        self, guesses: FloatArray, fingers: int | None = None
    ) -> list[tuple[FloatArray, FloatArray]]:
        rotation, origin = self._poses(guesses)
        outlines = []
        for edges in self._edges[:fingers]:
            if edges.opening is None:
                slices = FIXED_FINGER[None]
            else:
                slices = moving_finger(self._angles(guesses, edges.opening))
            optical = slices.reshape(len(slices), -1, 3) @ rotation + origin[:, None]
            pixels = rescale(self._model.project(optical), self._model.size, self._size)
            outlines.append(outline(pixels.reshape(len(guesses), -1, 2, 4, 2)))
        return outlines

    def _match(self, guesses: FloatArray, blur: float, fingers: int | None = None) -> FloatArray:
        """The mean edge along each finger's outline, less any just outside it."""
        total, seen_share = np.zeros(len(guesses)), np.zeros(len(guesses))
        weights = np.array([min(edges.count, 6) for edges in self._edges], dtype=float)
        weights = np.append(1, 1.5 * weights[1:] / weights[1:].sum())[:fingers]
        outlines = self._outlines(guesses, fingers)
        for (points, normals), field, weight in zip(outlines, self._fields[blur], weights, strict=False):
            x, y = np.moveaxis(normals, -1, 0)
            on, beside = (_sampled(field, points + out * normals) for out in (0, 3 + 2 * blur))
            on, beside = (seen[..., 0] * (x * x - y * y) + seen[..., 1] * 2 * x * y for seen in (on, beside))
            total += weight * (on - np.maximum(beside, 0)).mean(axis=1)
            seen_share += weight * ((points >= 0) & (points < self._size)).all(axis=2).mean(axis=1)
        # An outline that is partly out of the picture says less, but nothing against the guess.
        match = total / np.sqrt(np.maximum(seen_share, 0.3) * weights.sum())
        shift = np.linalg.norm(self._positions(guesses) - self._model.position, axis=1)
        across = self._poses(guesses)[0][:, 1:, 0]
        match *= 1 - _ASKEW * (2 * across[:, 0] * across[:, 1]) ** 2
        return match * np.exp(
            -0.5 * (shift / _MOST_SHIFT) ** 2 - 0.5 * ((guesses[:, _OPENING:] / _SPREADS) ** 2).sum(axis=1)
        )


def _untilted(guess: FloatArray) -> FloatArray:
    """With the orientation that motion gave, and the fingertip at the same pixel."""
    return np.append(guess[: _TILT.start], (0.0, 0.0))


def _sampled(field: NDArray, points: FloatArray) -> NDArray:
    return cv2.remap(field, points.astype(np.float32), np.empty(0), cv2.INTER_LINEAR)
