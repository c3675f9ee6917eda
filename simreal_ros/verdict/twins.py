"""Judging several twins against the same trials. It describes them, and claims nothing."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from simreal_ros import stats
from simreal_ros.stats.ranking import correlation
from simreal_ros.verdict.estimates import FEWEST_TO_MEASURE, Estimate
from simreal_ros.verdict.evidence import TaskEvidence, TwinRuns


@dataclass(frozen=True, kw_only=True)
class TwinScore:
    twin: str
    source: str
    """The panel or table that it came from."""
    used: bool
    """Whether the verdict's intervals use it."""
    means: Mapping[str, float]
    """Its mean score of each policy that is compared."""
    mean_gap: float
    """The mean distance of those from the trials' means."""
    mmrv: float | None
    pearson: float | None
    correlation: float | None
    """With the trials, start by start, averaged over the policies. This is what saves trials."""


def judge_twins(task: TaskEvidence, tried: Sequence[Estimate], score: str) -> list[TwinScore]:
    """The closest first, on the policies that every twin ran. Empty if no twin stands beside the one used."""
    used = task.twin if any(one.runs.sim for one in tried) else None
    shared = [one for one in tried if all(one.runs.name in twin.runs for twin in task.twins.values())]
    if not shared or set(task.twins) <= {used}:
        return []
    found = [_judge(name, twin, shared, score, used=name == used) for name, twin in task.twins.items()]
    return sorted(found, key=lambda one: (one.mmrv or 0.0, one.mean_gap, one.twin))


def _judge(name: str, twin: TwinRuns, tried: Sequence[Estimate], score: str, *, used: bool) -> TwinScore:
    means, correlations = {}, []
    for one in tried:
        sim = {seed: row.value(score) for seed, row in twin.runs[one.runs.name].items()}
        means[one.runs.name] = fmean(sim.values())
        pairs = [
            (real, sim[seed]) for seed, real in one.scores.items() if seed in sim and not math.isnan(real)
        ]
        if len(pairs) >= FEWEST_TO_MEASURE and not math.isnan(r := float(correlation(*np.transpose(pairs)))):
            correlations.append(r)
    real, simulated = [fmean(one.scored) for one in tried], list(means.values())
    measures = stats.agreement(real=real, sim=simulated) if len(tried) > 1 else None
    return TwinScore(
        twin=name,
        source=str(twin.source),
        used=used,
        means=means,
        mean_gap=float(np.abs(np.subtract(real, simulated)).mean()),
        mmrv=measures.mmrv if measures else None,
        pearson=measures.pearson if measures and len(tried) > 2 else None,
        correlation=fmean(correlations) if correlations else None,
    )
