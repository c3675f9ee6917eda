"""Validating scores, and shuffling them independently of their input order."""

import hashlib
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from simreal_ros.arm.joints import FloatArray
from simreal_ros.errors import InputError


def as_scores(values: ArrayLike, name: str, *, at_least: int = 1) -> FloatArray:
    try:
        scores = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} should be a list of numbers in 0..1: {error}.") from None
    if scores.ndim != 1:
        raise InputError(f"{name} should be a flat list of scores, but has shape {scores.shape}.")
    if len(scores) < at_least:
        raise InputError(f"{name} has {len(scores)} scores, and needs at least {at_least}.")
    if len(bad := np.flatnonzero(~((scores >= 0) & (scores <= 1)))):
        raise InputError(
            f"{name}[{bad[0]}] is {scores[bad[0]]:g}, but scores must lie in 0..1. "
            "Map them there by a rule that was fixed before the trials."
        )
    # The sum is a contiguous copy in which -0.0 is 0.0, so equal scores hash alike.
    return scores + 0.0


def as_pairs(*, at_least: int = 1, **columns: ArrayLike) -> list[FloatArray]:
    """Validate columns of scores that must be equally long."""
    scores = {name: as_scores(values, name, at_least=at_least) for name, values in columns.items()}
    if len(set(map(len, scores.values()))) > 1:
        counts = " and ".join(f"{name} has {len(column)}" for name, column in scores.items())
        raise InputError(f"Scores must come in pairs, but {counts}. Give one of each, in the same order.")
    return list(scores.values())


def check_alpha(alpha: float) -> None:
    if not 0 < alpha < 1:
        raise InputError(f"alpha is a risk between 0 and 1, such as 0.05, not {alpha!r}.")


def shuffles(*tables: FloatArray) -> Iterator[list[FloatArray]]:
    """Endless shuffles of each table's rows, seeded by a hash of the sorted data."""
    ordered = [_sorted_rows(table) for table in tables]
    digest = hashlib.sha256()
    for table in ordered:
        digest.update(f"{table.shape}".encode() + table.astype("<f8").tobytes())
    # NumPy promises that a bit generator's raw stream never changes; it does not promise that of shuffle().
    bits = np.random.PCG64(int.from_bytes(digest.digest(), "little"))
    while True:
        yield [table[np.argsort(bits.random_raw(len(table)), kind="stable")] for table in ordered]


def sorts_before(first: FloatArray, second: FloatArray) -> bool:
    """A canonical order of two columns, so that swapping them gives the same shuffle."""
    forward, backward = np.column_stack([first, second]), np.column_stack([second, first])
    return _sorted_rows(forward).tobytes() <= _sorted_rows(backward).tobytes()


def chance_of_repeat(*tables: FloatArray) -> float:
    """The probability that a resample has the same rows. It is high for coarse scores."""
    log_chance = 0.0
    for table in tables:
        counts = np.unique(table, axis=0, return_counts=True)[1]
        log_chance += gammaln(len(table) + 1) + np.sum(
            counts * np.log(counts / len(table)) - gammaln(counts + 1)
        )
    return float(np.exp(log_chance))


def _sorted_rows(table: FloatArray) -> FloatArray:
    return np.sort(table) if table.ndim == 1 else table[np.lexsort(table.T[::-1])]
