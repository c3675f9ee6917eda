"""How closely a twin, or the sim side of a paired recording, follows a recorded arm."""

import dataclasses
import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simreal_ros.arm.joints import GRIPPER, FloatArray, JointVector
from simreal_ros.arm.kinematics import gripper_pose
from simreal_ros.episodes.episode import Episode
from simreal_ros.episodes.selection import describe
from simreal_ros.episodes.source import Source
from simreal_ros.errors import InputError
from simreal_ros.sysid import screening
from simreal_ros.sysid.measures import lags, pose_errors, simpler_losses
from simreal_ros.sysid.replay import replay
from simreal_ros.sysid.samples import Samples, command_at, interpolate
from simreal_ros.twin.file import BUILT_IN, Twin, load_twin, settings_warning

logger = logging.getLogger(__name__)

_CLEARLY_WORSE = 1.1
_SAME_CLOCK = 1.0
"""If the two sides of a pair start within this many seconds, they share a clock."""


@dataclass(frozen=True, eq=False)
class PredictionErrors:
    """Predicted minus recorded angles, with every frame weighted equally."""

    episodes: Sequence[Episode]
    predictions: Sequence[FloatArray]
    errors: FloatArray
    """Shape (frames, 6), in radians."""
    distances: FloatArray
    rotations: FloatArray
    """The gripper frame's errors, in metres and radians."""

    @classmethod
    def of(cls, episodes: Sequence[Episode], predictions: Sequence[FloatArray]) -> "PredictionErrors":
        real, predicted = np.concatenate([e.position for e in episodes]), np.concatenate(predictions)
        frame_errors = pose_errors(gripper_pose(real), gripper_pose(predicted))
        return cls(episodes, predictions, predicted - real, *frame_errors)

    @property
    def arm_error(self) -> float:
        """The mean absolute error of the five arm joints."""
        return float(np.abs(self.errors[:, :GRIPPER]).mean())

    @property
    def simpler_loss(self) -> float:
        return float(np.mean(list(self.by_episode(simpler_losses(self.distances, self.rotations)).values())))

    def lags(self) -> JointVector:
        return lags(self.episodes, self.predictions)

    def by_episode(self, values: FloatArray) -> dict[int, float]:
        """Average per-frame values over each episode, joining the segments of a split one."""
        indices = np.concatenate([np.full(len(episode.time), episode.index) for episode in self.episodes])
        numbers, which = np.unique(indices, return_inverse=True)
        means = np.bincount(which, values) / np.bincount(which)
        return dict(zip(numbers.tolist(), means.tolist(), strict=True))

    def ranked_episodes(self) -> list[tuple[int, float]]:
        """Each episode's number and arm error, the worst first."""
        errors = self.by_episode(np.abs(self.errors[:, :GRIPPER]).mean(axis=1))
        return sorted(errors.items(), key=lambda item: -item[1])


@dataclass(frozen=True, kw_only=True, eq=False)
class Fidelity:
    source: Source
    twin: Twin | None
    """None where the recording's own sim side is scored."""
    scored: PredictionErrors
    baselines: dict[str, PredictionErrors]
    """``command`` (position equals command), ``stock``, ``default``, and a pair's ``sim_side``."""
    earlier: PredictionErrors | None
    """As ``scored``, for an earlier recording of the arm."""
    also_fitted: list[int]
    """Scored episodes that the twin was fitted on."""
    warnings: list[str]

    @property
    def emulated(self) -> bool:
        return self.source.backend == "emulated" or (self.twin is not None and self.twin.emulated)


def score_fidelity(
    source: Source, twin: Twin | None = None, *, earlier: Source | None = None, progress: bool = False
) -> Fidelity:
    """Score a twin on a source. Without one, score a pair's sim side, or else the default twin."""
    if twin is None and not source.sim_episodes:
        logger.info("%s is not a paired recording, so the default twin is scored.", source.path)
        twin = load_twin("default")
    episodes = source.episodes
    scored = _compare(source, twin, progress)
    baselines = {"command": PredictionErrors.of(episodes, [command_at(e, e.time) for e in episodes])}
    for name in BUILT_IN:
        built_in = load_twin(name)
        same = twin is not None and built_in.digest == twin.digest
        baselines[name] = scored if same else _compare(source, built_in, progress)
    if twin is not None and (sides := compare_sides(source)):
        baselines["sim_side"] = sides
    known = {word for fitted in twin.fitted_on for word in fitted.fingerprints.split()} if twin else set()
    also_fitted = sorted({episode.index for episode in episodes if screening.fingerprint(episode) in known})
    warnings = _warnings(source, twin, also_fitted)
    if twin and twin.fitted and scored.arm_error > _CLEARLY_WORSE * baselines["default"].arm_error:
        warnings.append(
            f"The default twin predicts {source.path} better than {twin.name!r} does. If this is another "
            "arm, or the arm has changed, fit a twin to it."
        )
    for warning in warnings:
        logger.warning("%s", warning)
    return Fidelity(
        source=source,
        twin=twin,
        scored=scored,
        baselines=baselines,
        earlier=_compare(earlier, twin, progress) if earlier else None,
        also_fitted=also_fitted,
        warnings=warnings,
    )


def _compare(source: Source, twin: Twin | None, progress: bool) -> PredictionErrors:
    if twin is not None:
        return PredictionErrors.of(source.episodes, replay(twin, source, progress=progress))
    if (sides := compare_sides(source)) is None:
        raise InputError(
            f"{source.path} has no sim side for the times of its real side. Give a --twin to score."
        )
    return sides


def _warnings(source: Source, twin: Twin | None, also_fitted: list[int]) -> list[str]:
    found = []
    if also_fitted:
        found.append(
            f"Episodes {describe(also_fitted)} were also fitted on, so the figures flatter the twin. "
            "Score other episodes."
        )
    if twin is not None and (mismatch := settings_warning(twin, source.settings, str(source.path))):
        found.append(mismatch)
    if copied := screening.copied_state(source):
        found.append(f"The actions copy the {copied}, so these figures say nothing of the servos.")
    for name in screening.joints_not_following([Samples.of(episode) for episode in source.episodes]):
        found.append(f"{name} {screening.NOT_FOLLOWING}, which no twin predicts. Its error is counted.")
    return found


def compare_sides(source: Source) -> PredictionErrors | None:
    """Compare a pair's sim side with its real side, where they overlap in time."""
    episodes, predictions = [], []
    for real in source.episodes:
        for sim in (episode for episode in source.sim_episodes if episode.index == real.index):
            offset = (sim.metadata.get("origin_ns", 0) - real.metadata.get("origin_ns", 0)) / 1e9
            time = sim.time + (offset if abs(offset) < _SAME_CLOCK else 0.0)
            both = (real.time >= time[0]) & (real.time <= time[-1])
            if both.sum() > 1:
                episodes.append(dataclasses.replace(real, time=real.time[both], position=real.position[both]))
                predictions.append(interpolate(real.time[both], time, sim.position))
    return PredictionErrors.of(episodes, predictions) if episodes else None
