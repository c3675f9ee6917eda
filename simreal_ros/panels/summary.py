"""Summarising a finished panel: the ranking, each policy's measures, and its breaking points."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from simreal_ros.check.record import Belief
from simreal_ros.panels.beliefs import find_beliefs
from simreal_ros.panels.folder import Panel
from simreal_ros.panels.plan import LEVELS, Run
from simreal_ros.panels.results import Result
from simreal_ros.stats import difference_interval, real_interval
from simreal_ros.tasks.factors import FACTORS, LAYERS, VARIANTS

BROKEN_BELOW = 0.75
"""A policy breaks when it keeps less than this share of its unperturbed progress."""
LEAST_BASELINE = 0.05
"""Below this unperturbed progress, the breaking point is undefined."""


@dataclass(frozen=True, kw_only=True)
class Ramp:
    levels: list[float]
    """Level 0 is the unperturbed panel on the same seeds."""
    progress: list[float]
    success: list[float]
    seeds: int
    breaking_point: float | None
    drop: float
    """Unperturbed progress minus the mean of the other levels."""
    sensed: bool
    """False where the policy reads no camera and the factor changes only the pictures."""


@dataclass(frozen=True, kw_only=True)
class PolicySummary:
    """A measure is None where no episode defines it."""

    progress: float
    low: float
    high: float
    success: float
    distance_closed: float | None
    placement_error: float | None
    drops: float
    regrasps: float
    interventions: float
    time_between_failures: float | None
    failures: dict[str, int]
    """Episodes in which the policy stopped acting, by cause."""
    repeatable: bool
    ramps: dict[str, Ramp]
    drop_by_layer: dict[str, float]
    shove_recovery: float | None
    variants: dict[str, float]
    variant_mean: float | None


@dataclass(frozen=True)
class PairedGain:
    first: str
    second: str
    estimate: float
    low: float
    high: float
    established: bool


@dataclass(frozen=True, kw_only=True)
class PanelSummary:
    alpha: float
    policies: dict[str, PolicySummary]
    """The best first."""
    differences: list[PairedGain]
    """Every pair, in ranking order. The intervals hold simultaneously at ``alpha``."""
    beliefs: dict[str, Belief | None]
    """For each policy that reads a camera, whether it takes this twin for real. None if unchecked."""


def unperturbed(panel: Panel, policy: str, seeds: int | None = None) -> list[Result]:
    return [panel.results[Run(policy, seed)] for seed in panel.seeds[:seeds]]


def summarise(panel: Panel, alpha: float = 0.05) -> PanelSummary:
    panel.require_complete()
    summaries = {name: _summarise_policy(panel, name, alpha) for name in panel.policies}
    ranked = sorted(summaries, key=lambda name: (-summaries[name].progress, -summaries[name].success))
    progress = {name: [result.progress for result in unperturbed(panel, name)] for name in ranked}
    risk = alpha / max(math.comb(len(ranked), 2), 1)
    differences = []
    for first, second in itertools.combinations(ranked, 2):
        found = difference_interval(first=progress[first], second=progress[second], alpha=risk)
        differences.append(PairedGain(first, second, found.estimate, found.low, found.high, found.low > 0))
    return PanelSummary(
        alpha=alpha,
        policies={name: summaries[name] for name in ranked},
        differences=differences,
        beliefs=find_beliefs(panel.folder, panel.plan),
    )


def _mean_if_any(values: Iterable[float]) -> float | None:
    known = [value for value in values if not math.isnan(value)]
    return fmean(known) if known else None


def _summarise_policy(panel: Panel, policy: str, alpha: float) -> PolicySummary:
    results, plan = unperturbed(panel, policy), panel.plan
    interval = real_interval(real=[result.progress for result in results], alpha=alpha)
    misses = sum(not result.success for result in results)
    ramps = {factor: _ramp(panel, policy, factor) for factor in FACTORS if factor in plan.ramps}
    drops = {layer: [r.drop for f, r in ramps.items() if FACTORS[f].layer == layer] for layer in LAYERS}
    variants = _variants(panel, policy)
    return PolicySummary(
        progress=fmean(result.progress for result in results),
        low=interval.low,
        high=interval.high,
        success=fmean(result.success for result in results),
        distance_closed=_mean_if_any(result.distance_closed for result in results),
        placement_error=_mean_if_any(result.final_distance for result in results if result.success),
        drops=fmean(result.drops for result in results),
        regrasps=fmean(result.regrasps for result in results),
        interventions=fmean(result.interventions for result in results),
        time_between_failures=len(results) * plan.time_limit / misses if misses else None,
        failures=dict(Counter(result.failure.kind.value for result in results if result.failure)),
        repeatable=plan.policies[policy].repeatable,
        ramps=ramps,
        drop_by_layer={layer: fmean(found) for layer, found in drops.items() if found},
        shove_recovery=_shove_recovery(panel, policy),
        variants=variants,
        variant_mean=_mean_if_any(variants.values()),
    )


def _ramp(panel: Panel, policy: str, factor: str) -> Ramp:
    seeds = panel.plan.ramps[factor]
    steps = [unperturbed(panel, policy, seeds)]
    steps += [[panel.results[Run(policy, seed, factor, level)] for seed in range(seeds)] for level in LEVELS]
    progress = [fmean(result.progress for result in step) for step in steps]
    return Ramp(
        levels=[0.0, *LEVELS],
        progress=progress,
        success=[fmean(result.success for result in step) for step in steps],
        seeds=seeds,
        breaking_point=breaking_point([0.0, *LEVELS], progress),
        drop=fmean(progress[0] - value for value in progress[1:]),
        sensed=not panel.plan.is_blind_to(Run(policy, 0, factor, 1.0)),
    )


def breaking_point(levels: Sequence[float], progress: Sequence[float]) -> float | None:
    """The level at which the curve first falls through ``BROKEN_BELOW`` of its start, by interpolation."""
    if progress[0] < LEAST_BASELINE:
        return None
    bar = BROKEN_BELOW * progress[0]
    for (left, before), (right, after) in itertools.pairwise(zip(levels, progress, strict=True)):
        if after < bar:
            return left + (right - left) * (before - bar) / (before - after)
    return None


def _shove_recovery(panel: Panel, policy: str) -> float | None:
    """Of the shoved episodes whose seed succeeds without a shove, the share that still succeed."""
    seeds = [
        seed for seed in range(panel.plan.ramps.get("shove", 0)) if panel.results[Run(policy, seed)].success
    ]
    return _mean_if_any(
        panel.results[Run(policy, seed, "shove", level)].success for seed in seeds for level in LEVELS
    )


def _variants(panel: Panel, policy: str) -> dict[str, float]:
    seeds = range(panel.plan.variants)
    return {
        name or "usual": fmean(panel.results[Run(policy, seed, variant=name)].progress for seed in seeds)
        for name in ("", *VARIANTS)
        if seeds
    }
