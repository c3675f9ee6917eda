"""Intervals on a policy's real mean score, and on the difference between two policies."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import NormalDist
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv

from simreal_ros.arm.joints import FloatArray
from simreal_ros.errors import InputError, unknown_choice
from simreal_ros.stats import betting
from simreal_ros.stats.confidence_sequence import sequence_bounds
from simreal_ros.stats.samples import as_pairs, as_scores, chance_of_repeat, check_alpha, shuffles

Method = Literal["blocked", "real-only", "suresim", "wsr", "ppi"]
METHODS: tuple[Method, ...] = get_args(Method)

COMMON_DATA = 3e-4
"""Data with a higher ``chance_of_repeat`` get several shuffles."""
MISMATCH_Z = 2.576
"""The two-sided 1% critical value, for paired and extra simulated means that differ."""


@dataclass(frozen=True, kw_only=True)
class Interval:
    estimate: float
    low: float
    high: float
    method: str
    """The method used: ``real-only`` where the simulator could not be."""
    note: str = ""
    """A caveat to show with the interval."""
    empty: bool = False
    """Every value was rejected, so the data cannot be in random order. The bounds are then the widest."""

    @property
    def width(self) -> float:
        return self.high - self.low


def real_interval(
    *,
    real: ArrayLike,
    paired_sim: ArrayLike | None = None,
    extra_sim: ArrayLike | None = None,
    alpha: float = 0.05,
    method: Method = "blocked",
    shuffle: bool = True,
    planned: int | None = None,
) -> Interval:
    """An interval that holds the real mean score with probability 1 - alpha, however bad the simulator.

    ``real[i]`` and ``paired_sim[i]`` share a start, and ``extra_sim`` ran on other starts. All starts must
    be random draws from one distribution.

    ``method`` is ``blocked`` betting; ``real-only``, the same without the simulator; ``suresim``
    (arXiv 2510.04354); ``wsr``, that paper's real-only baseline; or ``ppi`` (PPI++, arXiv 2311.01453), a
    cross-check that can cover less than it says.

    Rows are shuffled by a hash of the sorted data, so their order does not matter, and their number must
    have been fixed beforehand. For trials that may stop early, give them in trial order with
    ``shuffle=False``, and the number that was ``planned``: the interval then holds at any stopping time.
    """
    check_alpha(alpha)
    if method not in METHODS:
        raise unknown_choice("method", method, METHODS)
    scores = as_scores(real, "real")
    extra = as_scores([] if extra_sim is None else extra_sim, "extra_sim", at_least=0)
    paired = as_scores([] if paired_sim is None else paired_sim, "paired_sim", at_least=0)
    if len(paired) or len(extra):
        as_pairs(real=scores, paired_sim=paired, at_least=0)
    total = _planned_total(planned, len(scores), in_order=not shuffle and method not in ("suresim", "ppi"))
    if method in ("real-only", "wsr"):
        return _real_only(scores, method, total, alpha, shuffle)
    if len(extra) < total:
        note = f"Real-only interval: the {len(extra)} extra simulated runs are fewer than the {total} pairs."
        interval = _real_only(scores, "real-only", total, alpha, shuffle)
        return replace(interval, note=f"{note} {interval.note}".strip())
    if method == "suresim":
        return _suresim(scores, paired, extra, alpha)
    if method == "ppi":
        return _ppi(scores, paired, extra, alpha)
    return _blocked(scores, paired, extra, total, alpha, shuffle)


def difference_interval(
    *, first: ArrayLike, second: ArrayLike, alpha: float = 0.05, shuffle: bool = True
) -> Interval:
    """A betting interval, within -1..1, on the mean of ``first - second``, paired by start.

    The number of pairs must have been fixed beforehand; where it was not, use ``compare``.
    """
    check_alpha(alpha)
    ones, others = as_pairs(first=first, second=second)
    gains = ones - others
    # The shuffle must not depend on which policy was named first.
    sign = 1 if np.sort(gains + 0.0).tobytes() <= np.sort(0.0 - gains).tobytes() else -1
    bounds = partial(betting.adaptive_bounds, planned=len(gains), alpha=alpha)
    low, high = _shuffled_bounds(bounds, (1 + sign * gains) / 2, shuffle=shuffle)
    low, high = (2 * low - 1, 2 * high - 1) if sign > 0 else (1 - 2 * high, 1 - 2 * low)
    return _interval(_mean(gains), (round(low, 12) + 0.0, round(high, 12) + 0.0), "paired", least=-1.0)


def sequence_interval(
    real: FloatArray, *, simulated: FloatArray | None = None, pilot: Sequence[float] = (), alpha: float
) -> Interval:
    """A confidence sequence's latest interval. The arguments are those of ``sequence_bounds``."""
    seen = ~np.isnan(real)
    estimate = _mean(real[seen])
    if simulated is not None:
        estimate = _ppi_estimate(real[seen], simulated[seen, 0], np.append(pilot, simulated[:, 1:]))[0]
    return _interval(
        estimate, sequence_bounds(real, simulated=simulated, pilot=pilot, alpha=alpha), "sequence"
    )


def exact_bounds(rate: float, trials: float, alpha: float) -> tuple[float, float]:
    """Clopper and Pearson's interval on a success rate."""
    wins, losses = rate * trials, (1 - rate) * trials
    low = betaincinv(wins, losses + 1, alpha / 2) if wins > 0 else 0.0
    high = betaincinv(wins + 1, losses, 1 - alpha / 2) if losses > 0 else 1.0
    return float(low), float(high)


def _planned_total(planned: int | None, done: int, *, in_order: bool) -> int:
    if planned is None or planned == done:
        return done
    if not float(planned).is_integer() or planned < done:
        raise InputError(
            f"{done} trials were given, but {planned} planned. An analysis cannot be extended after a look: "
            "plan new trials."
        )
    if not in_order:
        raise InputError(
            "An interval on trials that stopped early holds only in trial order. "
            "Pass shuffle=False, with the method blocked, real-only or wsr."
        )
    return int(planned)


def _interval(estimate: float, bounds: tuple[float, float], method: str, *, least: float = 0.0) -> Interval:
    estimate = min(max(estimate, least), 1.0)
    low, high = bounds
    if low > high:
        note = "The interval is empty: the scores drift, or are sorted. Nothing is claimed of their mean."
        return Interval(estimate=estimate, low=least, high=1.0, method=method, note=note, empty=True)
    # A lucky run early on can push a bound past the estimate. Widening never costs coverage.
    low, high = max(min(low, estimate), least), min(max(high, estimate), 1.0)
    return Interval(estimate=estimate, low=low, high=high, method=method)


def _mean(values: FloatArray) -> float:
    """A mean whose rounding does not depend on the order."""
    return math.fsum(values) / len(values)


def _shuffled_bounds(
    bounds: Callable[..., tuple[float, float]], *tables: FloatArray, shuffle: bool
) -> tuple[float, float]:
    """``bounds`` of the tables, shuffled if that is asked for.

    The same data always get the same shuffle. Where many people get the same data, such as 15
    successes in 30, one unlucky shuffle would fail them all, so the bounds also cover the median shuffle's.
    """
    if not shuffle:
        return bounds(*tables)
    count = 25 if chance_of_repeat(*tables) > COMMON_DATA else 1
    lows, highs = np.transpose([bounds(*order) for order in itertools.islice(shuffles(*tables), count)])
    return float(min(lows[0], np.median(lows))), float(max(highs[0], np.median(highs)))


def _real_only(real: FloatArray, method: Method, planned: int, alpha: float, shuffle: bool) -> Interval:
    function = betting.wsr_bounds if method == "wsr" else betting.adaptive_bounds
    bounds = partial(function, planned=planned, alpha=alpha)
    return _interval(_mean(real), _shuffled_bounds(bounds, real, shuffle=shuffle), method)


def _blocked(
    real: FloatArray, paired: FloatArray, extra: FloatArray, planned: int, alpha: float, shuffle: bool
) -> Interval:
    def bounds(pairs: FloatArray, others: FloatArray) -> tuple[float, float]:
        scores, sims = pairs.T.copy()
        return betting.blocked_bounds(scores, sims, others, planned=planned, alpha=alpha)

    found = _shuffled_bounds(bounds, np.column_stack([real, paired]), extra, shuffle=shuffle)
    interval = _interval(_ppi_estimate(real, paired, extra)[0], found, "blocked")
    error = np.concatenate([paired, extra]).std() * math.sqrt(1 / len(paired) + 1 / len(extra))
    if interval.empty or abs(paired.mean() - extra.mean()) <= MISMATCH_Z * error + 1e-9:
        return interval
    alone = _real_only(real, "real-only", planned, alpha, shuffle)
    note = (
        f"The paired simulated runs average {paired.mean():.2f} and the extra ones {extra.mean():.2f}, which "
        "chance seldom does. The interval was widened to cover the real-only one. It is void if the "
        "starts were picked by hand."
    )
    return replace(interval, low=min(interval.low, alone.low), high=max(interval.high, alone.high), note=note)


def _suresim(real: FloatArray, paired: FloatArray, extra: FloatArray, alpha: float) -> Interval:
    scale = (len(real) + len(extra)) / len(real)
    # Always shuffled: with the paired rows first or last, a biased simulator leaves no coverage at all.
    terms, span = np.concatenate([paired + scale * (real - paired), extra]), 1 + 2 * scale
    bounds = partial(betting.wsr_bounds, planned=len(terms), alpha=alpha)
    low, high = _shuffled_bounds(bounds, (terms + scale) / span, shuffle=True)
    return _interval(_mean(terms), (max(low * span - scale, 0), min(high * span - scale, 1)), "suresim")


def _ppi(real: FloatArray, paired: FloatArray, extra: FloatArray, alpha: float) -> Interval:
    estimate, error = _ppi_estimate(real, paired, extra)
    margin = NormalDist().inv_cdf(1 - alpha / 2) * error
    note = "PPI++ is a cross-check: with few trials or rare events it covers less often than it says."
    return replace(_interval(estimate, (estimate - margin, estimate + margin), "ppi"), note=note)


def _ppi_estimate(real: FloatArray, paired: FloatArray, extra: FloatArray) -> tuple[float, float]:
    """PPI++'s estimate and its standard error. A constant simulator gets no weight."""
    order = np.lexsort([paired, real])  # So that not even rounding depends on the order given.
    real, paired, extra = real[order], paired[order], np.sort(extra)
    spread = (1 + len(real) / len(extra)) * np.concatenate([paired, extra]).var(ddof=1)
    covariance = np.mean((real - real.mean()) * (paired - paired.mean()))
    weight = float(np.clip(covariance / spread, 0, 1)) if spread > 1e-18 else 0.0
    residual = real - weight * paired
    variance = residual.var() / len(real) + weight**2 * extra.var() / len(extra)
    return float(residual.mean() + weight * extra.mean()), math.sqrt(variance)
