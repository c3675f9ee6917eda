"""Contact fidelity: how many held-out demonstrations carry the object in the twin, and a control."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from tqdm import tqdm

from simreal_ros.episodes.source import Source
from simreal_ros.mirror.demonstrations import Demonstration, find_demonstrations
from simreal_ros.mirror.objects import fit_object
from simreal_ros.mirror.replay import ObjectReplay, Replayed
from simreal_ros.sysid.limits import assumed_range
from simreal_ros.twin.file import Twin

FOLDS = 3
DISPLACEMENT = 0.04
"""Metres. A real arm that replays a demonstration misses a 30 mm cube from about 20 mm."""
_SEED = 0

Refit = Callable[[Collection[int]], Twin]
"""A twin fitted without the episodes of these numbers."""


@dataclass(frozen=True, eq=False)
class ContactFidelity:
    lifts: int
    """Episodes with a grasp that rises. With only one, nothing is left to fit its object on."""
    in_place: Sequence[Replayed]
    displaced: Sequence[Replayed]

    @property
    def failures(self) -> list[Replayed]:
        return [replayed for replayed in self.in_place if not replayed.carried]

    def summary(self) -> dict[str, Any]:
        return {
            "episodes": len(self.in_place),
            "carried": sum(replayed.carried for replayed in self.in_place),
            "carried_displaced": sum(replayed.carried for replayed in self.displaced),
        }

    def causes(self) -> Counter:
        return Counter(replayed.outcome for replayed in self.failures)


def displacement(episode: int, distance: float = DISPLACEMENT) -> tuple[float, float]:
    """A horizontal shift whose direction depends on the episode's number alone."""
    angle = np.random.default_rng([_SEED, episode % 2**32]).uniform(0, 2 * math.pi)
    return distance * math.cos(angle), distance * math.sin(angle)


def folds(
    demonstrations: Sequence[Demonstration],
) -> Iterator[tuple[list[Demonstration], list[Demonstration]]]:
    """Demonstrations to fit on, and others to replay. Each is replayed in exactly one fold."""
    for fold in range(min(FOLDS, len(demonstrations)) if len(demonstrations) > 1 else 0):
        held_out = list(demonstrations[fold::FOLDS])
        yield [one for one in demonstrations if one not in held_out], held_out


def score_contacts(
    source: Source, twin: Twin, *, refit: Refit | None = None, progress: bool = False
) -> ContactFidelity:
    """Replay each demonstration with an object fitted on others: where it was grasped, and displaced.

    ``refit`` gives each fold a twin of its own. Without it, ``twin`` is scored as it is.
    """
    demonstrations = find_demonstrations(source.episodes, twin.geometry_on())
    assumed = assumed_range(source, twin.likely_calibration)
    in_place, displaced = [], []
    with tqdm(total=len(demonstrations), desc="Grasping", disable=not progress, leave=False, delay=2) as bar:
        for fitted, held_out in folds(demonstrations):
            model = refit({one.episode.index for one in held_out}) if refit else twin
            replay = ObjectReplay(model, fit_object(model, fitted, assumed), assumed)
            for demonstration in held_out:
                in_place.append(replay.run(demonstration))
                displaced.append(replay.run(demonstration, displacement(demonstration.episode.index)))
                bar.update()
    in_place.sort(key=lambda replayed: replayed.episode)
    return ContactFidelity(len(demonstrations), in_place, displaced)
