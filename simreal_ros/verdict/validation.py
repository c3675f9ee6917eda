"""Validating a twin against trials, for one task and one family of policies."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from simreal_ros import stats
from simreal_ros.errors import InputError, unknown_choice
from simreal_ros.verdict.agreement import MAX_MMRV, MIN_POLICIES, within_bands
from simreal_ros.verdict.estimates import Estimate
from simreal_ros.verdict.evidence import TaskEvidence

SPOT_CHECK_TRIALS = 10


@dataclass(frozen=True, kw_only=True)
class Validation:
    family: str
    """Empty for policies without one, whose validation covers no other policy."""
    policies: Sequence[str]
    """Those with enough trials to count."""
    status: Literal["validated", "failed", "not tested"]
    agreement: stats.Agreement | None


@dataclass(frozen=True, kw_only=True)
class Swap:
    better: str
    worse: str
    """Known to be the worse of the two, though the panel scores it no lower."""
    beyond_chance: bool


@dataclass(frozen=True, kw_only=True)
class OrderCheck:
    """The panel against an order that the user already knows, such as that of checkpoints."""

    kept: bool
    order: Sequence[str]
    swaps: Sequence[Swap]
    spearman: float | None


def agreement_of(estimates: Sequence[Estimate], alpha: float) -> stats.Agreement | None:
    """The agreement between the trials' means and the whole panel's."""
    tried = [one for one in estimates if one.scored and one.runs.sim]
    if len(tried) < 2:
        return None
    return stats.agreement(
        real=[fmean(one.scored) for one in tried],
        sim=[one.sim_mean or 0.0 for one in tried],
        n_real=[len(one.scored) for one in tried],
        n_sim=[len(one.runs.sim) for one in tried],
        alpha=alpha,
    )


def validate(estimates: Sequence[Estimate], alpha: float) -> dict[str, Validation]:
    """Validate each family."""
    families = defaultdict(list)
    for one in estimates:
        if one.runs.sim:
            families[one.runs.family].append(one)
    found = {}
    for family, members in families.items():
        counted = [one for one in members if len(one.scored) >= SPOT_CHECK_TRIALS]
        measures = agreement_of(counted, alpha) if len(counted) >= MIN_POLICIES else None
        within = None if measures is None else within_bands(measures, len(counted))
        if within and not _can_fail(counted):
            within = False if all(one.large_gap for one in counted) else None
        found[family] = Validation(
            family=family,
            policies=[one.runs.name for one in counted],
            status="not tested" if within is None else "validated" if within else "failed",
            agreement=measures,
        )
    return found


def _can_fail(estimates: Sequence[Estimate]) -> bool:
    """Whether the policies differ enough on the arm for the reversed ranking to fall outside MMRV's band."""
    real = [fmean(one.scored) for one in estimates]
    return stats.mmrv(real=real, sim=[1 - mean for mean in real]) > MAX_MMRV


def check_order(task: TaskEvidence, order: Sequence[str], score: str, alpha: float) -> OrderCheck:
    """Check the panel against ``order``, best first. This is no claim, so it has its own ``alpha``."""
    if len(order) < 2 or len(set(order)) < len(order):
        raise InputError("A known order names two or more different policies, the best first.")
    simulated = {name: runs.sim for name, runs in task.policies.items() if runs.sim}
    for name in order:
        if name not in simulated:
            raise unknown_choice(f"simulated policy of task {task.name}", name, simulated)
    if not (seeds := sorted(set.intersection(*(set(simulated[name]) for name in order)))):
        raise InputError(
            f"The policies of the known order share no seed of task {task.name!r}. Run one panel."
        )
    scores = {name: [simulated[name][seed].value(score) for seed in seeds] for name in order}
    means, pairs = {name: fmean(scores[name]) for name in order}, list(itertools.combinations(order, 2))
    swaps = []
    for better, worse in pairs:
        if means[better] <= means[worse]:
            gain = stats.difference_interval(
                first=scores[worse], second=scores[better], alpha=alpha / len(pairs)
            )
            swaps.append(Swap(better=better, worse=worse, beyond_chance=gain.low > 0))
    ranks = [1 - place / len(order) for place in range(len(order))]
    spearman = stats.agreement(real=ranks, sim=list(means.values())).spearman
    return OrderCheck(kept=not swaps, order=order, swaps=swaps, spearman=spearman)
