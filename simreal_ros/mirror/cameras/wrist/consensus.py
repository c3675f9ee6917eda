"""Which episodes' pictures move as their joints say: those that one camera explains together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simreal_ros.arm.geometry import Geometry
from simreal_ros.episodes.raw import Rows
from simreal_ros.mirror.cameras.tracks import Stretch, hand_motion
from simreal_ros.mirror.cameras.wrist.bundle import adjust, free_arm_prior, search
from simreal_ros.mirror.cameras.wrist.model import WristModel
from simreal_ros.mirror.cameras.wrist.sightings import Sightings

LEAST_SIGHTINGS = 30
"""To judge an episode by."""
MOST_UNEXPLAINED = 0.18
"""A corner's error over its travel, at the median. Sound real episodes have 0.1 or less."""

_SINGLE_TRIES = 4
_FROZEN = 0.3
"""Grey levels of mean difference between two pictures that are the same but for their compression."""


@dataclass(frozen=True, eq=False)
class Consensus:
    sound: tuple[int, ...]
    contradicted: dict[int, float]
    """By episode: the share of the scene's motion that its joints leave unexplained."""


def find_consensus(stretches: Sequence[Stretch], sightings: Sightings) -> Consensus:
    """Episodes with too few corners are in neither part."""
    episode_of = np.array([stretch.clip.episode.index for stretch in stretches])
    frozen = dict.fromkeys(_frozen(stretches, episode_of, sightings.geometry), 1.0)
    own = {
        n: sightings.of(np.flatnonzero(episode_of == n)) for n in sorted({*episode_of.tolist()} - {*frozen})
    }
    own = {n: seen.thinned(400) for n, seen in own.items() if len(seen) >= LEAST_SIGHTINGS}
    if not own:
        return Consensus((), frozen)

    def unexplained(model: WristModel) -> dict[int, float]:
        return {n: float(np.median(seen.errors(model) / seen.travel)) for n, seen in own.items()}

    def sound(shares: dict[int, float]) -> list[int]:
        return [n for n, share in shares.items() if share <= MOST_UNEXPLAINED]

    def among(episodes: Sequence[int]) -> Sightings:
        return sightings.of(np.flatnonzero(np.isin(episode_of, episodes))).thinned(1000)

    def grown_from(episodes: Sequence[int]) -> dict[int, float]:
        model = search(among(episodes), stretches[0].clip.size)
        for _ in range(2):
            model = adjust(among(episodes), model, free_arm_prior())
            episodes = sound(shares := unexplained(model)) or episodes
        return shares

    best = grown_from(list(own))
    # Bad episodes may have spoilt the fit on all, so some of those that it rejects get a fit of their own.
    rejected = [n for n in own if n not in sound(best)] if len(own) > 1 else []
    for single in rejected[:: -(-len(rejected) // _SINGLE_TRIES) or 1]:
        if 2 * len(sound(best)) > len(own):
            break
        best = max(best, grown_from([single]), key=lambda shares: len(sound(shares)))
    contradicted = {n: share for n, share in best.items() if share > MOST_UNEXPLAINED}
    return Consensus(tuple(sound(best)), contradicted | frozen)


def _frozen(stretches: Sequence[Stretch], episode_of: Rows, geometry: Geometry) -> list[int]:
    """The episodes in which the picture mostly stays the same while the hand moves."""
    same: dict[int, list[bool]] = {}
    for stretch, episode in zip(stretches, episode_of.tolist(), strict=True):
        moved = hand_motion(stretch.clip.positions(stretch.frames), geometry) > 0.05
        pictures = np.array([shot.picture[::4, ::4] for shot in stretch.shots], dtype=np.int16)
        change = np.abs(np.diff(pictures, axis=0)).mean(axis=(1, 2, 3))
        same.setdefault(episode, []).extend(change[moved] < _FROZEN)
    return [episode for episode, votes in same.items() if len(votes) >= 4 and np.mean(votes) > 0.5]
