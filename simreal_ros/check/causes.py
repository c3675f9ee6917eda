"""The usual causes of a large action error, each found by asking the policy again with it put right."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from tqdm import tqdm

from simreal_ros.arm.joints import GRIPPER, FloatArray
from simreal_ros.arm.units import UNITS, Units
from simreal_ros.check.asking import Asker, Condition, DamagedVideo, OutOfTime, PolicyFailed, ZeroPose
from simreal_ros.check.imitation import Actions, Imitation, bias, compare
from simreal_ros.check.moments import Moments

REMAINING_SHARE = 2 / 3
"""A remedy must leave at most this much of the error."""
_LEAST_GAIN = 0.3
"""Degrees."""
_LEAST_OFFSET = np.radians(2)
_SCREENED_ON, _CONFIRMED_ON = 2, 8
"""Episodes. A change that does not help in the first few is tried no further."""
_NEEDED_ABOVE = 1.2
"""A part of a remedy is named only if the error is this many times larger without it."""
_KINDS = {
    "units": "units",
    "zero": "zero_pose",
    "offsets": "zero_pose",
    "cameras": "swapped_cameras",
    "reversed_colours": "colour_order",
}


@dataclass(frozen=True, kw_only=True)
class Attempt:
    condition: Condition
    episodes: int = 0
    error: float | None = None
    error_as_given: float | None = None
    """Degrees, on the same episodes. Both are None where the policy failed."""
    failure: str = ""


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    as_given: Condition
    remedy: Attempt | None
    """The changes that together explain the error, if any do."""
    attempts: tuple[Attempt, ...]
    finished: bool
    """False if time ran out with changes still to try."""

    @property
    def causes(self) -> list[str]:
        """Of ``units``, ``zero_pose``, ``swapped_cameras`` and ``colour_order``."""
        fields = _changed(self.remedy.condition, self.as_given) if self.remedy else []
        return list(dict.fromkeys(_KINDS[field] for field in fields))


def _changed(condition: Condition, base: Condition) -> list[str]:
    return [field for field in _KINDS if getattr(condition, field) != getattr(base, field)]


def diagnose(asker: Asker, actions: Actions, *, progress: bool = False) -> Diagnosis:
    """Keep the change that helps most, and try the others on top of it, until none helps."""
    best, finished = asker.as_given, False
    with tqdm(desc="Usual causes", unit="episode", leave=False, disable=None if progress else True) as bar:
        search = _Search(asker, actions, bar)
        with contextlib.suppress(OutOfTime):
            while True:
                helpful = []
                try:
                    for change in search.changes(best):
                        helpful += [change] if search.helps(change, best) else []
                    if not helpful and search.helps(offset := search.with_offsets(best), best):
                        helpful = [offset]
                finally:
                    best = min(helpful, key=search.error, default=best)
                if not helpful:
                    break
                best = search.pruned(best)
            finished = True
    return Diagnosis(
        as_given=asker.as_given,
        remedy=search.attempts[best] if best != asker.as_given and search.explains(best) else None,
        attempts=tuple(one for one in search.attempts.values() if one.condition != asker.as_given),
        finished=finished,
    )


class _Search:
    def __init__(self, asker: Asker, actions: Actions, bar: tqdm) -> None:
        self._asker, self._bar = asker, bar
        self._episodes = list(actions)[:_CONFIRMED_ON]
        self._answers: dict[Condition, dict[Moments, FloatArray]] = {asker.as_given: dict(actions)}
        self.attempts: dict[Condition, Attempt] = {}

    def changes(self, base: Condition) -> Iterator[Condition]:
        """Swapped cameras are also tried with reversed colours, since either alone may help nothing."""
        cameras = tuple(self._asker.spec.cameras)
        for units, zero in self._conventions():
            yield replace(base, units=units, zero=zero)
        for chosen in dict.fromkeys([cameras, *((camera,) for camera in cameras)]):
            yield replace(base, reversed_colours=tuple(sorted({*base.reversed_colours} ^ {*chosen})))
        for feeds in self._swaps(base):
            yield replace(base, cameras=feeds)
            yield replace(base, cameras=feeds, reversed_colours=tuple(sorted(cameras)))

    def _conventions(self) -> Iterator[tuple[Units, ZeroPose]]:
        yield from ((units, "middle") for units in UNITS)
        calibration = self._asker.calibration
        # An assumed calibration has tick 2048 at the middle of each range.
        is_apart = np.abs((calibration.range_min + calibration.range_max)[:GRIPPER] / 2 - 2048).max() > 1
        for units in ("degrees", "radians"):
            yield units, "old"
            if is_apart:
                yield units, "2048"

    def _swaps(self, base: Condition) -> Iterator[tuple[tuple[str, str], ...]]:
        """Each exchange of two of the source's cameras, of which the policy reads at least one."""
        feeds = {camera: camera for camera in self._asker.spec.cameras} | dict(base.cameras)
        filmed = set.intersection(*(set(moments.clips) for moments in self._episodes))
        for first, second in itertools.combinations(sorted(filmed), 2):
            other = {first: second, second: first}
            if other.keys() & feeds.values():
                swapped = ((camera, other.get(feed, feed)) for camera, feed in feeds.items())
                yield tuple((camera, feed) for camera, feed in swapped if camera != feed)

    def with_offsets(self, base: Condition) -> Condition:
        """The zeros of another calibration, fitted on half of the episodes.

        A policy that partly follows its state shows only a part of the offset, so a secant step follows.
        """
        half = self._episodes[::2]
        first = bias(self._actions(base, half))
        if np.abs(first).max() < _LEAST_OFFSET / 4 or any(base.offsets):
            return base
        try:
            second = bias(self._actions(replace(base, offsets=tuple(first.tolist())), half))
        except (PolicyFailed, DamagedVideo):
            return base
        shown = 1 - np.divide(second, first, out=np.zeros_like(first), where=first != 0)
        offsets = np.where(shown > 0.1, first / np.clip(shown, 0.1, 1), 0)
        offsets[(np.abs(offsets) < _LEAST_OFFSET) | (np.abs(offsets) > np.pi * 1.1)] = 0
        return replace(base, offsets=tuple(offsets.tolist()))

    def helps(self, change: Condition, base: Condition) -> bool:
        if change == base or self._try(change, self._episodes[:_SCREENED_ON]) is None:
            return False
        screened = self._episodes[:_SCREENED_ON]
        if self._compare(change, screened).error.mean > 0.9 * self._compare(base, screened).error.mean:
            return False
        if (after := self._try(change, self._episodes)) is None:
            return False
        before = self.error(base)
        better = [
            self._compare(change, [one]).error.mean < self._compare(base, [one]).error.mean
            for one in self._episodes
        ]
        # A smaller unit shrinks any policy's steps to nothing, which beats a bad policy and explains nothing.
        moves = after.motion > after.holding.mean / 4
        gains = after.error.mean <= min(REMAINING_SHARE * before, before - _LEAST_GAIN)
        return bool(moves and gains and np.mean(better) >= 0.75)

    def pruned(self, found: Condition) -> Condition:
        """Without the parts that only came along with one that helps."""
        given = self._asker.as_given
        for field in _changed(found, given):
            simpler = replace(found, **{field: getattr(given, field)})
            without = self._try(simpler, self._episodes)
            if simpler != given and without and without.error.mean <= _NEEDED_ABOVE * self.error(found):
                found = simpler
        return found

    def explains(self, condition: Condition) -> bool:
        """Whether the policy then follows the demonstrations, and is not merely less wrong."""
        found = self._compare(condition, self._episodes)
        trivial = min(found.holding.mean, found.mean_pose)
        return found.followed > 0.25 and found.error.mean < max(0.9 * trivial, found.mean_pose / 2)

    def error(self, condition: Condition) -> float:
        return self._compare(condition, self._episodes).error.mean

    def _try(self, condition: Condition, episodes: Sequence[Moments]) -> Imitation | None:
        earlier = self.attempts.get(condition)
        if earlier and earlier.failure:
            return None
        try:
            found = self._compare(condition, episodes)
        except (PolicyFailed, DamagedVideo) as error:
            self.attempts[condition] = Attempt(condition=condition, failure=str(error))
            return None
        if not earlier or earlier.episodes < len(episodes):
            self.attempts[condition] = Attempt(
                condition=condition,
                episodes=len(episodes),
                error=found.error.mean,
                error_as_given=self._compare(self._asker.as_given, episodes).error.mean,
            )
        return found

    def _compare(self, condition: Condition, episodes: Sequence[Moments]) -> Imitation:
        return compare(self._actions(condition, episodes))

    def _actions(self, condition: Condition, episodes: Sequence[Moments]) -> Actions:
        answers = self._answers.setdefault(condition, {})
        for moments in episodes:
            if moments not in answers:
                answers[moments] = self._asker.actions(moments, condition)
                self._bar.update()
        return {moments: answers[moments] for moments in episodes}
