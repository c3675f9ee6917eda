"""The race on arrays of scores."""

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.arm.joints import FloatArray
from simreal_ros.errors import InputError
from simreal_ros.stats.control_variate import BLOCK_RUNS, PILOT_RUNS
from simreal_ros.stats.race.rounds import Race, RaceResult


def find_best(
    *,
    real: ArrayLike,
    paired_sim: ArrayLike | None = None,
    extra_sim: ArrayLike | None = None,
    alpha: float = 0.05,
    margin: float = 0.0,
    budget: int | None = None,
) -> RaceResult:
    """Race the policies, and return which is best, or which to use and how much that choice can cost.

    Each array has a row for each start, in the order drawn, and a column for each policy. A row of ``real``
    is one round, and only the cells of the policies that would have run it are read: the others may be NaN.
    The race ends when one policy is left, the shortfall is within ``margin``, the rows run out, or the next
    round would take the trials over ``budget``. More rows may be added after any look at the result.

    ``paired_sim`` has the twin's scores on the same starts, and ``extra_sim`` on other draws from the same
    distribution. The first 100 extra rows choose the first bets, and each round then takes ten while they
    last. So give 100 and ten for each round, if you mean to add rounds later.
    """
    race = Race(alpha=alpha, margin=margin)
    if budget is not None and not budget >= 0:
        raise InputError(f"budget is a number of trials, such as 60, not {budget!r}.")
    scores = _as_table(real, "real")
    policies = scores.shape[1]
    paired = None if paired_sim is None else _as_table(paired_sim, "paired_sim")
    extra = np.zeros((0, policies)) if extra_sim is None else _as_table(extra_sim, "extra_sim")
    if paired is not None and paired.shape != scores.shape:
        raise InputError(
            f"real has shape {scores.shape} and paired_sim {paired.shape}. Give the twin's score for each "
            "start and policy, in the same order."
        )
    if extra.shape[1] != policies:
        raise InputError(f"real has {policies} policies (columns), but extra_sim has {extra.shape[1]}.")
    race.join(_read(extra, "extra_sim", range(min(PILOT_RUNS, len(extra))), list(range(policies))))
    for row in range(len(scores)):
        lineup = race.lineup()
        if not lineup or (budget is not None and race.trials + len(lineup) > budget):
            break
        block = range(PILOT_RUNS + row * BLOCK_RUNS, PILOT_RUNS + (row + 1) * BLOCK_RUNS)
        own, simulated = range(row, row + 1), None
        if paired is not None and block.stop <= len(extra):
            simulated = np.vstack(
                [_read(paired, "paired_sim", own, lineup), _read(extra, "extra_sim", block, lineup)]
            )
        race.add_round(lineup, _read(scores, "real", own, lineup)[0], simulated=simulated)
    return race.result()


def _as_table(values: ArrayLike, name: str) -> FloatArray:
    try:
        table = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} should be a table of numbers in 0..1, with rows of one length: {error}."
        ) from None
    if table.ndim != 2 or not table.shape[1]:
        raise InputError(
            f"{name} should have a row for each start and a column for each policy, but has shape "
            f"{table.shape}."
        )
    if len(bad := np.argwhere((table < 0) | (table > 1))):
        row, column = bad[0]
        raise InputError(
            f"{name}[{row}, {column}] is {table[row, column]:g}, but scores must lie in 0..1. "
            "Map them there by a rule that was fixed before the trials."
        )
    return table


def _read(table: FloatArray, name: str, rows: range, policies: list[int]) -> FloatArray:
    cells = table[rows.start : rows.stop, policies]
    if np.isnan(cells).any():
        row, column = np.argwhere(np.isnan(cells))[0]
        raise InputError(
            f"{name}[{rows[row]}, {policies[column]}] is NaN, but the race needs that score. "
            "Fill it in, or give only the rows before it."
        )
    return cells
