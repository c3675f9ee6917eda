"""Fitting a fixed camera to each half of the pictures apart, and accepting it only if the halves agree."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from simreal_ros.arm.geometry import Geometry
from simreal_ros.arm.joints import WRIST_ROLL, FloatArray
from simreal_ros.mirror.cameras.fixed import view as terms
from simreal_ros.mirror.cameras.fixed.moments import Moment
from simreal_ros.mirror.cameras.fixed.outline import FINE, ROUGH, OutlineFit
from simreal_ros.mirror.cameras.fixed.search import FlowSearch
from simreal_ros.mirror.cameras.fixed.view import Projection

STEPS = 5
"""How often ``fit_halves`` reports progress."""
AGREEMENT = (0.03, 3.0, 0.05)
"""Metres, degrees and share of the focal length. Both halves together err by about half as much."""
LEAST_SUPPORT = 0.55

_FEWEST_PICTURES = 12
_LEAST_FLOW = 0.04
_CANDIDATES = 3
_CONTENDING = 0.6
"""A rough view is refined if it explains this share of the flow that the best does."""
_RIVAL = 0.85
_ELSEWHERE = 0.15
"""Metres between two cameras that are not one."""
_EARLIEST = -0.06
"""Seconds of lag. An arm that moves before its joints do is the leader."""
_SQUARE = 0.06
_ROLL = terms.ZEROS.start + WRIST_ROLL - 1


class NotPlaced(Exception):
    """Says why, as a clause."""


@dataclass(frozen=True, kw_only=True, eq=False)
class AgreedView:
    view: FloatArray
    difference: tuple[float, float, float]
    """Between the halves, in the units of ``AGREEMENT``."""
    held_out_pixels: float
    """The median distance from one half's outline to the arm's, in the other half's pictures."""
    inconsistent: tuple[int, ...]


def fit_halves(
    halves: Sequence[Sequence[Moment]],
    projection: Projection,
    geometry: Geometry,
    *,
    start: FloatArray | None = None,
    tick: Callable[[], object] = lambda: None,
) -> AgreedView:
    """Each half finds the camera from nothing, or from ``start``. Raises ``NotPlaced``."""
    if min(map(len, halves)) < _FEWEST_PICTURES:
        raise NotPlaced("too few pictures show the arm in motion")
    fits, views = [OutlineFit(half, projection, geometry) for half in halves], []
    for fit in fits:
        starts = _rough_views(fit.moments, projection, geometry) if start is None else [start]
        tick()
        views.append(_best_view(fit, starts, projection))
        tick()
    square = abs(np.mean(views, axis=0)[terms.LOG_ASPECT]) < _SQUARE
    held = [terms.LOG_ASPECT] if square else []
    for view in views:
        view[held] = 0
    views = [fit.refine(view, FINE, held) for fit, view in zip(fits, views, strict=True)]
    crossed = [fit.check(view) for fit, view in zip(fits, views[::-1], strict=True)]
    metres, degrees, share = difference = projection.difference(*views)
    if np.any(np.greater(difference, AGREEMENT)):
        raise NotPlaced(
            f"two halves of the pictures put it {1000 * metres:.0f} mm and {degrees:.1f}° apart, with focal "
            f"lengths that differ by {share:.0%}"
        )
    if (support := min(matches.support for matches in crossed)) < LEAST_SUPPORT:
        raise NotPlaced(f"only {support:.0%} of the model's outline lies on the arm's")
    if views[0][terms.LAG] < _EARLIEST:
        raise NotPlaced("the arm in its pictures moves before the joints do, and may be the leader")
    whole = OutlineFit([*halves[0], *halves[1]], projection, geometry)
    view = whole.refine(views[0], FINE, held)
    inconsistent = _inconsistent(whole, view)
    tick()
    return AgreedView(
        view=view,
        difference=difference,
        held_out_pixels=float(np.median(np.concatenate([matches.distance for matches in crossed]))),
        inconsistent=inconsistent,
    )


def _rough_views(moments: Sequence[Moment], projection: Projection, geometry: Geometry) -> list[FloatArray]:
    views, scores = FlowSearch(moments, projection, geometry).run()
    if not len(views) or scores[0] < _LEAST_FLOW:
        raise NotPlaced("nothing in its pictures moves as the joints do")
    return list(views[scores >= _CONTENDING * scores[0]][:_CANDIDATES])


def _best_view(fit: OutlineFit, starts: Sequence[FloatArray], projection: Projection) -> FloatArray:
    views = [fit.refine(_rolled(fit, fit.refine(start, ROUGH[:1])), ROUGH[1:]) for start in starts]
    supports = [fit.check(view).support for view in views]
    best = views[int(np.argmax(supports))]
    for view, support in zip(views, supports, strict=True):
        if (
            support > max(_RIVAL * max(supports), LEAST_SUPPORT)
            and projection.difference(view, best)[0] > _ELSEWHERE
        ):
            raise NotPlaced("two places fit its pictures about as well, as when the leader is in view too")
    return best


def _rolled(fit: OutlineFit, view: FloatArray) -> FloatArray:
    """``wrist_roll``'s zero is however the hand was held at calibration, which is too far to refine."""
    turns = np.radians([0, 45, -45, 90, -90, 135, -135, 180])
    views = view + np.outer(turns, np.arange(terms.TERMS) == _ROLL)
    likelihood = fit.likelihood(view)
    return max(views, key=lambda turned: fit.match(turned, likelihood, 3).support)


def _inconsistent(fit: OutlineFit, view: FloatArray) -> tuple[int, ...]:
    """The episodes in whose pictures the arm is not where the camera and the joints put it."""
    matches = fit.check(view)
    episodes = np.array([moment.episode for moment in fit.moments])[matches.moment]
    numbers = np.unique(episodes).tolist()
    wrong = (
        len(np.unique(matches.moment[own])) >= 2 and matches.close[own].mean() < matches.support / 2
        for own in (episodes == number for number in numbers)
    )
    return tuple(itertools.compress(numbers, wrong))
