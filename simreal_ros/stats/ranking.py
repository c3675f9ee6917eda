"""How well a simulator's scores of several policies agree with their real ones."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.arm.joints import FloatArray
from simreal_ros.errors import InputError
from simreal_ros.stats.samples import as_pairs, check_alpha

DRAWS = 2000
_CONSTANT = 1e-12


@dataclass(frozen=True, kw_only=True)
class Agreement:
    """Measures of sim-to-real agreement. Those that constant scores leave undefined are None."""

    mmrv: float
    pearson: float | None
    spearman: float | None
    r2: float | None
    """Of the least-squares line of real on simulated scores."""
    slope: float | None
    """Of that line."""
    max_gap: float
    """The largest absolute difference between a policy's two scores."""
    intervals: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """Approximate, by the name of the measure. Empty without trial counts."""


def mmrv(*, real: ArrayLike, sim: ArrayLike) -> float:
    """Mean maximum rank violation (arXiv 2405.05941), in the units of ``real``. One score per policy."""
    return float(_mmrv(*as_pairs(real=real, sim=sim)))


def agreement(
    *,
    real: ArrayLike,
    sim: ArrayLike,
    n_real: ArrayLike | None = None,
    n_sim: ArrayLike | None = None,
    alpha: float = 0.05,
) -> Agreement:
    """Compare mean scores, one for each policy.

    With ``n_real``, the trials behind each mean, every measure gets an interval: its spread when the true
    means are drawn from their Jeffreys posteriors. That treats scores as binary, the case of greatest
    variance. Without ``n_sim`` the simulated means count as exact.
    """
    check_alpha(alpha)
    reals, sims = as_pairs(real=real, sim=sim)
    found = {name: float(value) for name, value in _measures(reals, sims).items()}
    intervals = {}
    if n_real is not None:
        order, rng = np.lexsort([sims, reals]), np.random.default_rng(0)
        real_draws = _posterior_draws(reals, n_real, "n_real", order, rng)
        drawn = _measures(real_draws, _posterior_draws(sims, n_sim, "n_sim", order, rng))
        for name, value in found.items():
            if not math.isnan(value):
                low, high = np.nanquantile(drawn[name], [alpha / 2, 1 - alpha / 2])
                intervals[name] = (min(float(low), value), max(float(high), value))
    measures: dict[str, Any] = {name: None if math.isnan(value) else value for name, value in found.items()}
    return Agreement(**measures, intervals=intervals)


def correlation(first: FloatArray, second: FloatArray) -> FloatArray:
    """Pearson's r along the last axis; NaN where either is constant."""
    return np.clip(_covariance(first, second) / np.sqrt(_variance(first) * _variance(second)), -1, 1)


def _posterior_draws(
    means: FloatArray, counts: ArrayLike | None, name: str, order: np.ndarray, rng: np.random.Generator
) -> FloatArray:
    """Shape (DRAWS, policies), with the policies in ``order`` so that the order given does not matter."""
    if counts is None:
        return np.tile(means[order], (DRAWS, 1))
    try:
        trials = np.broadcast_to(np.asarray(counts, dtype=float), means.shape)
    except (TypeError, ValueError):
        raise InputError(f"{name} should be one count of trials, or one for each policy.") from None
    if not np.all(np.isfinite(trials) & (trials >= 1)):
        raise InputError(f"{name} should hold counts of at least 1, not {trials.tolist()}.")
    wins, losses = (means * trials)[order], ((1 - means) * trials)[order]
    return rng.beta(wins + 0.5, losses + 0.5, size=(DRAWS, len(means)))


def _measures(real: FloatArray, sim: FloatArray) -> dict[str, FloatArray]:
    from scipy.stats import rankdata  # Slow to import, and only this needs it.

    pearson = correlation(real, sim)
    return {
        "mmrv": _mmrv(real, sim),
        "pearson": pearson,
        "spearman": correlation(rankdata(real, axis=-1), rankdata(sim, axis=-1)),
        "r2": pearson**2,
        "slope": _covariance(real, sim) / _variance(sim),
        "max_gap": np.abs(real - sim).max(axis=-1),
    }


def _mmrv(real: FloatArray, sim: FloatArray) -> FloatArray:
    worst = []
    for policy in range(real.shape[-1]):
        own_real, own_sim = real[..., policy, None], sim[..., policy, None]
        violated = (own_sim > sim) != (own_real > real)
        worst.append((np.abs(own_real - real) * violated).max(axis=-1))
    return np.mean(worst, axis=0)


def _covariance(first: FloatArray, second: FloatArray) -> FloatArray:
    product = (first - first.mean(axis=-1, keepdims=True)) * (second - second.mean(axis=-1, keepdims=True))
    return product.mean(axis=-1)


def _variance(values: FloatArray) -> FloatArray:
    return np.where(np.ptp(values, axis=-1) > _CONSTANT, values.var(axis=-1), np.nan)
