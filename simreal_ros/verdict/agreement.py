"""How well the mean scores of a simulator or other evaluator agree with real ones."""

import itertools
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from simreal_ros import stats
from simreal_ros.errors import InputError
from simreal_ros.stats.samples import check_alpha
from simreal_ros.stats.two_sample import fisher_p
from simreal_ros.verdict.agreement_table import Entry, read_agreement_table

MAX_MMRV = 0.06
MIN_PEARSON = 0.9
MIN_POLICIES = 3
"""Any two policies correlate perfectly, one way or the other."""
LARGE_GAP = 0.2
MEASURES = ("mmrv", "pearson", "spearman", "r2", "slope", "max_gap")


@dataclass(frozen=True, kw_only=True)
class Gap:
    task: str
    policy: str
    real: float
    sim: float
    beyond_chance: bool | None
    """By Fisher's exact test. None without trial counts."""


@dataclass(frozen=True, kw_only=True)
class TaskAgreement:
    entries: Sequence[Entry]
    """One for each policy."""
    measures: stats.Agreement
    gaps: Sequence[Gap]

    @property
    def within_bands(self) -> bool | None:
        return within_bands(self.measures, len(self.entries))


@dataclass(frozen=True, kw_only=True)
class SeverityOrder:
    """Whether conditions that hurt a policy more in reality also hurt it more under the evaluator."""

    task: str
    policy: str
    among: str
    """A perturbation, whose severities are compared, or ``perturbations`` for them against each other."""
    kept: bool
    mmrv: float
    swapped: Sequence[tuple[str, str]]
    """Pairs of conditions whose first is harder in reality, but not for the evaluator."""


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """One evaluator's results."""

    tasks: Mapping[str, TaskAgreement]
    skipped: Mapping[str, str]
    """The reason, by task."""
    severity_orders: Sequence[SeverityOrder]

    @property
    def gaps(self) -> list[Gap]:
        return [gap for task in self.tasks.values() for gap in task.gaps]

    @property
    def mean(self) -> dict[str, float | None]:
        """Each measure, over the tasks where it is defined."""
        found = {name: [getattr(task.measures, name) for task in self.tasks.values()] for name in MEASURES}
        defined = {name: [value for value in values if value is not None] for name, values in found.items()}
        return {name: fmean(values) if values else None for name, values in defined.items()}


def within_bands(measures: stats.Agreement, policies: int) -> bool | None:
    """Whether MMRV and Pearson pass. None if the policies are too few or too alike."""
    if measures.mmrv > MAX_MMRV + 1e-9:
        return False
    if policies < MIN_POLICIES or measures.pearson is None:
        return None
    return measures.pearson >= MIN_PEARSON


def is_large(gap: float) -> bool:
    return abs(gap) >= LARGE_GAP - 1e-9


def evaluate_table(path: Path, evaluators: Sequence[str], alpha: float) -> dict[str, Evaluation]:
    """Compare each evaluator of an agreement CSV with its real scores."""
    check_alpha(alpha)
    found = {
        name: _evaluate(rows, name, alpha) for name, rows in read_agreement_table(path, evaluators).items()
    }
    if not any(evaluation.tasks for evaluation in found.values()):
        raise InputError(f"Every task in {path} has blank scores. Fill them in, or remove those rows.")
    return found


def _evaluate(by_task: Mapping[str, Sequence[Entry]], evaluator: str, alpha: float) -> Evaluation:
    tasks, skipped, orders = {}, {}, []
    for task, entries in by_task.items():
        if blank := [entry.policy for entry in entries if math.isnan(entry.real + entry.sim)]:
            skipped[task] = f"blank real or {evaluator} cells for {', '.join(dict.fromkeys(blank))}"
            continue
        by_policy = defaultdict(list)
        for entry in entries:
            by_policy[entry.policy].append(entry)
        orders += [order for own in by_policy.values() for order in _severity_orders(own)]
        tasks[task] = _task_agreement(_ranked_entries(list(by_policy.values())), alpha)
    return Evaluation(tasks=tasks, skipped=skipped, severity_orders=orders)


def _ranked_entries(policies: Sequence[Sequence[Entry]]) -> list[Entry]:
    """The unperturbed rows if every policy has one, and otherwise each policy's mean over its rows."""
    plain = [[entry for entry in own if entry.unperturbed] for own in policies]
    return [Entry.pooled(own) for own in (plain if all(plain) else policies)]


def _task_agreement(entries: Sequence[Entry], alpha: float) -> TaskAgreement:
    n_real, n_sim = [entry.n_real for entry in entries], [entry.n_sim for entry in entries]
    measures = stats.agreement(
        real=[entry.real for entry in entries],
        sim=[entry.sim for entry in entries],
        n_real=None if math.isnan(sum(n_real)) else n_real,
        n_sim=None if math.isnan(sum(n_sim)) else n_sim,
        alpha=alpha,
    )
    risk = alpha / len(entries)
    gaps = [_gap(entry, risk) for entry in entries if is_large(entry.real - entry.sim)]
    return TaskAgreement(entries=entries, measures=measures, gaps=gaps)


def _gap(entry: Entry, alpha: float) -> Gap:
    apart = None
    if not math.isnan(entry.n_real + entry.n_sim):
        sides = [(entry.real, round(entry.n_real)), (entry.sim, round(entry.n_sim))]
        (low, n_low), (high, n_high) = sorted(sides)
        # A mean that is no count of successes, even allowing for two decimals, is rounded toward the other.
        wins = min(round(high * n_high), math.floor((high + 0.005) * n_high))
        rival_wins = max(round(low * n_low), math.ceil((low - 0.005) * n_low))
        apart = fisher_p(wins, n_high, rival_wins, n_low) <= alpha / 2
    return Gap(task=entry.task, policy=entry.policy, real=entry.real, sim=entry.sim, beyond_chance=apart)


def _severity_orders(entries: Sequence[Entry]) -> list[SeverityOrder]:
    """Check one policy's rows on one task."""
    plain = [entry for entry in entries if entry.unperturbed]
    baseline = {"none": Entry.pooled(plain)} if plain else {}
    ramps: dict[str, dict[str, Entry]] = defaultdict(dict)
    for entry in entries:
        if not entry.unperturbed:
            ramps[entry.perturbation or "severity"][entry.severity or entry.perturbation] = entry
    groups = [(name, {**baseline, **levels}) for name, levels in ramps.items()]
    if len(ramps) > 1:
        groups.append(("perturbations", {name: Entry.pooled(list(ramps[name].values())) for name in ramps}))
    return [_severity_order(among, conditions) for among, conditions in groups if len(conditions) > 1]


def _severity_order(among: str, conditions: Mapping[str, Entry]) -> SeverityOrder:
    swapped = [
        (name, other_name)
        for (name, one), (other_name, other) in itertools.permutations(conditions.items(), 2)
        if one.real < other.real - 1e-9 and one.sim >= other.sim - 1e-9
    ]
    entries = list(conditions.values())
    return SeverityOrder(
        task=entries[0].task,
        policy=entries[0].policy,
        among=among,
        kept=not swapped,
        mmrv=stats.mmrv(real=[entry.real for entry in entries], sim=[entry.sim for entry in entries]),
        swapped=swapped,
    )
