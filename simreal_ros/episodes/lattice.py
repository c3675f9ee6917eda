"""Fitting the quantisation of joint values. Encoder ticks form a lattice that reveals the unit and span."""

import math
from dataclasses import dataclass

import numpy as np

from simreal_ros.arm.joints import FloatArray

SIGNIFICANT = -14.0
"""The log of the chance, about one in a million, below which a fit is taken to be no accident."""

_MAX_VALUES = 120
_MANY_VALUES = 20
_MAX_RESIDUAL = 0.15
_SPANS = np.arange(600, 4096)


@dataclass(frozen=True)
class LatticeFit:
    """How well one joint's values sit on one lattice."""

    log_chance: float
    """The log probability of so close a fit by accident. Zero where the values do not fit."""
    half: bool = False
    """Whether they sit halfway between whole steps, as they do when a range has an odd span."""
    span: int = 0


def informative(values: FloatArray) -> list[FloatArray]:
    """Some distinct values of each column, without round ones: those sit on many lattices.

    A column of many round values beside columns of others is kept: 2,000 ticks make steps of exactly 0.1.
    """
    columns = [np.unique(column[np.abs(column) < 1e4]) for column in values.T]
    uneven = [column[np.abs(column * 10 - np.rint(column * 10)) > 1e-4] for column in columns]
    if sum(len(column) > _MANY_VALUES for column in uneven) > len(columns) / 2:
        uneven = [
            whole if len(whole) > _MANY_VALUES else part for whole, part in zip(columns, uneven, strict=True)
        ]
    # At random, since every second one of consecutive ticks would make a coarser lattice.
    return [np.random.default_rng(0).permutation(column)[:_MAX_VALUES] for column in uneven]


def _log_chance(steps: FloatArray, hypotheses: int, finest: float = 1e-4) -> float:
    """A tenth of the values may be off the lattice, as glitches and interpolated frames are."""
    residuals = np.sort(np.abs(steps - np.rint(steps)))
    kept = len(residuals) - len(residuals) // 10
    if not kept or residuals[kept - 1] > _MAX_RESIDUAL:
        return 0.0
    return min(0.0, kept * math.log(2 * max(residuals[kept - 1], finest)) + math.log(hypotheses))


def fit_step(values: FloatArray, step: float) -> LatticeFit:
    """Fit ``informative`` values to the multiples of a known step, whole or offset by a half."""
    # Lattices share points, as degrees do with percentages of a full turn, so one exact value proves little.
    whole, half = (_log_chance(values / step + offset, 2, finest=0.01) for offset in (0.0, 0.5))
    return LatticeFit(min(whole, half), half < whole)


def fit_span(shares: FloatArray, usual: float, *, either_phase: bool = False) -> LatticeFit:
    """The span in ticks that makes whole ticks of these shares of a range, which lie in 0..1."""
    if not len(shares):
        return LatticeFit(0.0)
    coherence = np.cos(2 * np.pi * np.outer(_SPANS, shares)).mean(axis=1)
    best = int(_SPANS[np.argmax(np.abs(coherence) if either_phase else coherence)])
    # Every multiple of the true span fits as well, so take the smallest that does.
    for span in (
        best // parts for parts in range(6, 0, -1) if best % parts == 0 and best // parts >= _SPANS[0]
    ):
        for offset in (0.0, 0.5) if either_phase else (0.0,):
            if (chance := _log_chance(shares * span + offset, 2 * len(_SPANS))) < 0:
                # A few values may all be on even ticks by chance, so there the usual span decides.
                multiple = max(1, round(usual / span)) if len(shares) < _MANY_VALUES else 1
                return LatticeFit(chance, offset > 0, span * min(multiple, int(_SPANS[-1]) // span))
    return LatticeFit(0.0)
