"""How far a twin's pictures move a policy's actions, against how much those vary between episodes."""

import contextlib
import time
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit
from tqdm import tqdm

from simreal_ros.arm.joints import JOINTS, TICK_RAD, FloatArray
from simreal_ros.check.asking import Asker, OutOfTime
from simreal_ros.check.imitation import Actions
from simreal_ros.check.moments import Moments
from simreal_ros.check.record import CONFIDENCE, Shift
from simreal_ros.vision.images import Image

FEWEST_EPISODES = 2
_SHOWN = 4


@dataclass(frozen=True, kw_only=True, eq=False)
class FramePair:
    camera: str
    episode: int
    seconds: float
    shift: float
    """Degrees by which this picture alone moved the actions."""
    real: Image
    rendered: Image


@dataclass(frozen=True, kw_only=True, eq=False)
class TwinAnswers:
    """A policy's actions in radians, each of shape (episodes, moments, steps, 6)."""

    episodes: list[Moments]
    real: FloatArray
    repeated: FloatArray
    """On the real pictures again."""
    rendered: dict[tuple[str, ...], FloatArray]
    """By the cameras whose pictures were the twin's."""

    @property
    def noise(self) -> float:
        return float(np.degrees(np.sqrt(np.nanmean((self.repeated - self.real) ** 2))))

    def around_grasps(self) -> NDArray[np.bool_]:
        return np.stack([moments.around_grasps(self.real.shape[2]) for moments in self.episodes])[..., None]

    def by_joint(self, cameras: tuple[str, ...]) -> dict[str, Shift]:
        found = {joint: self.shift(cameras, np.array(JOINTS) == joint) for joint in JOINTS}
        return {joint: shift for joint, shift in found.items() if shift}

    def shift(self, cameras: tuple[str, ...], where: NDArray[np.bool_] | bool = True) -> Shift | None:
        """Of the actions that ``where`` selects. None if it leaves too few episodes.

        Each joint's spread is the smaller of the actions' own, and that of the actions less the position.
        Either alone can be just the position's, which would flatter any twin: the first for a policy that
        stays near where it is, and the second for one that always asks for the same pose.
        """
        motion = self.real - np.stack([one.positions(one.ticks) for one in self.episodes])[:, :, None]
        known = np.isfinite(motion + self.repeated + self.rendered[cameras]) & where
        peers = known.sum(axis=0)
        known &= peers >= FEWEST_EPISODES
        used = known.any(axis=(1, 2, 3))
        if (count := int(used.sum())) < FEWEST_EPISODES:
            return None

        def by_episode(squares: FloatArray) -> FloatArray:
            return np.where(known, squares, 0).sum(axis=(1, 2, 3))[used] * count / known.sum()

        def deviations(values: FloatArray) -> FloatArray:
            usual = np.where(known, values, 0).sum(axis=0) / np.maximum(peers, 1)
            return np.where(known, values - usual, 0) ** 2 * peers / np.maximum(peers - 1, 1)

        own, relative_to_arm = deviations(self.real), deviations(motion)
        is_smaller = own.sum(axis=(0, 1, 2)) < relative_to_arm.sum(axis=(0, 1, 2))
        noise = by_episode((self.repeated - self.real) ** 2)
        moved = by_episode((self.rendered[cameras] - self.real) ** 2) - noise
        varied = by_episode(np.where(is_smaller, own, relative_to_arm)) - noise / 2
        variance = max(varied.mean(), TICK_RAD**2)
        squared = max(moved.mean(), 0) / variance
        # The delta method for a ratio of means, with episodes as the independent units.
        error = np.std(moved - squared * varied, ddof=1) / np.sqrt(count) / variance
        margin = stdtrit(count - 1, (1 + CONFIDENCE) / 2) * error
        # On a log scale, or an uncertain spread would let even a huge ratio reach down to zero. A ratio
        # near zero has no such scale, so upward the factor is capped.
        relative = margin / max(squared, 1e-12)
        return Shift(
            shift=np.degrees(np.sqrt(squared * variance)),
            spread=np.degrees(np.sqrt(variance)),
            ratio=np.sqrt(squared),
            low=np.sqrt(squared * np.exp(-relative)),
            high=np.sqrt(max(squared, margin) * np.exp(min(relative, 1))),
        )


def show_twin(asker: Asker, actions: Actions, *, until: float, progress: bool = False) -> TwinAnswers | None:
    """Each camera alone, then all together. No episode is begun after ``until``, once there are enough."""
    cameras = tuple(asker.spec.cameras)
    choices = list(dict.fromkeys([*((camera,) for camera in cameras), cameras]))
    answers: dict[Moments, list[FloatArray]] = {}
    with contextlib.suppress(OutOfTime):
        for moments in tqdm(actions, "Twin", unit="episode", leave=False, disable=None if progress else True):
            if len(answers) > FEWEST_EPISODES and time.monotonic() > until:
                break
            conditions = [replace(asker.as_given, rendered=chosen) for chosen in [(), *choices]]
            answers[moments] = [asker.actions(moments, condition) for condition in conditions]
    if len(answers) < FEWEST_EPISODES:
        return None
    repeated, *rendered = np.swapaxes(list(answers.values()), 0, 1)
    return TwinAnswers(
        episodes=list(answers),
        real=np.stack([actions[moments] for moments in answers]),
        repeated=repeated,
        rendered=dict(zip(choices, rendered, strict=True)),
    )


def worst_frames(asker: Asker, answers: TwinAnswers) -> list[FramePair]:
    """For each camera, the moments at which its picture moved the actions most, one an episode."""
    pairs = []
    for camera in asker.spec.cameras:
        shifts = np.sqrt(np.nanmean((answers.rendered[camera,] - answers.real) ** 2, axis=(2, 3)))
        for row in np.argsort(-shifts.max(axis=1), kind="stable")[:_SHOWN]:
            moments = answers.episodes[row]
            tick = moments.ticks[[shifts[row].argmax()]]
            pairs.append(
                FramePair(
                    camera=camera,
                    episode=moments.episode.index,
                    seconds=float(tick[0] / moments.rate),
                    shift=float(np.degrees(shifts[row].max())),
                    real=next(asker.pictures.real(moments, tick, camera, camera)),
                    rendered=next(asker.pictures.rendered(moments, tick, camera)),
                )
            )
    return pairs
