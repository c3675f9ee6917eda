"""Regression testing: whether a new panel scores worse than an old one on the same seeds."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from simreal_ros.arm.joints import FloatArray
from simreal_ros.errors import InputError, unknown_choice
from simreal_ros.panels.folder import Panel
from simreal_ros.panels.plan import LEVELS, Run
from simreal_ros.panels.scores import SCORES
from simreal_ros.stats import difference_interval
from simreal_ros.tasks.factors import FACTORS, VARIANTS

_EXACT_UP_TO = 14
_RANDOM_FLIPS = 20_000

Pair = tuple[str, str]
Scores = dict[str, tuple[FloatArray, FloatArray]]
"""Old and new scores, one per seed, by the name of what is compared."""


@dataclass(frozen=True, kw_only=True)
class Change:
    """New minus old, in one score under one condition."""

    old: float
    new: float
    change: float
    seeds: int
    p_value: float
    """For a fall, adjusted for everything compared: see ``fall_p_values``."""
    low: float
    """A lower confidence bound on the change."""
    regressed: bool
    """It fell by more than the margin, and not by chance."""
    cleared: bool
    """A fall of more than the margin is ruled out."""


@dataclass(frozen=True)
class PolicyComparison:
    old_policy: str
    new_policy: str
    changes: dict[str, Change]
    """For ``progress``, ``success``, and then progress on each ramp and in the variants that both have."""
    lost_seeds: list[int]
    """Where the old policy succeeded and the new one did not."""
    gained_seeds: list[int]
    regressed: bool

    @property
    def cleared(self) -> bool:
        return all(self.changes[score].cleared for score in SCORES) and not self.regressed


@dataclass(frozen=True)
class RegressionCheck:
    task: str
    regressed: bool
    passed: bool
    alpha: float
    margin: float
    comparisons: list[PolicyComparison]
    not_compared: list[str]


def compare_panels(
    old: Panel,
    new: Panel,
    old_policy: str | None = None,
    new_policy: str | None = None,
    *,
    margin: float,
    alpha: float,
    strict: bool = False,
) -> RegressionCheck:
    """``alpha`` bounds the chance of any false alarm. ``strict`` passes only what is ``cleared``."""
    if not 0 <= margin < 1:
        raise InputError(f"The margin is a score from 0 to below 1, not {margin:g}.")
    if not 0.001 <= alpha <= 0.25:
        raise InputError(f"alpha is a risk from 0.001 to 0.25, not {alpha:g}.")
    _check_comparable(old, new, alpha)
    scores = {pair: _scores(old, new, pair) for pair in _pairs(old, new, old_policy, new_policy)}
    gains = [after - before for found in scores.values() for before, after in found.values()]
    p_values = iter(fall_p_values(gains).tolist())
    comparisons = []
    for pair, found in scores.items():
        changes = {name: _change(*both, next(p_values), margin, alpha) for name, both in found.items()}
        before, after = found["success"]
        lost, gained = np.flatnonzero(before > after).tolist(), np.flatnonzero(before < after).tolist()
        fell = any(change.regressed for change in changes.values())
        comparisons.append(PolicyComparison(*pair, changes, lost, gained, regressed=fell))
    regressed = any(one.regressed for one in comparisons)
    passed = all(one.cleared for one in comparisons) if strict else not regressed
    paired = {name for pair in scores for name in pair}
    unpaired = [name for name in {**old.policies, **new.policies} if name not in paired]
    return RegressionCheck(new.plan.task_name, regressed, passed, alpha, margin, comparisons, unpaired)


def _check_comparable(old: Panel, new: Panel, alpha: float) -> None:
    old.require_complete()
    new.require_complete()
    # The loop options may differ, as part of what is compared. The world may not.
    same_options = new.plan.setup.model_copy(update={"options": old.options})
    if differences := old.plan.setup.differences(same_options):
        raise InputError(
            f"{old.folder} and {new.folder} differ in {', '.join(differences)}, so a change in score would "
            "not be the policy's. Score the old policy again under the new conditions."
        )
    if 0.5 ** (seeds := min(old.plan.seeds, new.plan.seeds)) > alpha:
        raise InputError(
            f"The panels share only {seeds} seeds, on which even losing every one could be chance. "
            f"Run both with --seeds {int(np.ceil(-np.log2(alpha)))} at the very least."
        )


def _pairs(old: Panel, new: Panel, old_policy: str | None, new_policy: str | None) -> list[Pair]:
    """Policies of the same name, or each panel's only one, or those that were asked for."""
    if old_policy is None and new_policy is None:
        shared = [(name, name) for name in old.policies if name in new.policies]
        gone = [name for name in old.policies if name not in new.policies]
        added = [name for name in new.policies if name not in old.policies]
        # A renamed checkpoint beside an unchanged control must not pass on the control's score.
        if len(gone) == len(added) == 1:
            return [*shared, (gone[0], added[0])]
        if not (gone and added):
            return shared
    before = choose_policy(old, old_policy, "--old-policy", new_policy)
    return [(before, choose_policy(new, new_policy, "--new-policy", old_policy))]


def choose_policy(panel: Panel, asked: str | None, flag: str, counterpart: str | None = None) -> str:
    """The policy asked for, or else the panel's only one, or else the one named ``counterpart``."""
    if asked is not None:
        if asked not in panel.policies:
            raise InputError(f"{panel.folder}: {unknown_choice('policy', asked, panel.policies)}")
        return asked
    if len(panel.policies) == 1:
        return next(iter(panel.policies))
    if counterpart is not None and counterpart in panel.policies:
        return counterpart
    raise InputError(f"{panel.folder} has the policies {', '.join(panel.policies)}. Choose one with {flag}.")


def _scores(old: Panel, new: Panel, pair: Pair) -> Scores:
    def both(seeds: int, conditions: Sequence[Run], score: str = "progress") -> tuple[FloatArray, FloatArray]:
        before = _by_seed(old, pair[0], seeds, conditions, score)
        return before, _by_seed(new, pair[1], seeds, conditions, score)

    found = {score: both(min(old.plan.seeds, new.plan.seeds), [Run("", 0)], score) for score in SCORES}
    for factor in FACTORS:
        if seeds := min(old.plan.ramps.get(factor, 0), new.plan.ramps.get(factor, 0)):
            found[factor] = both(seeds, [Run("", 0, factor, level) for level in LEVELS])
    if seeds := min(old.plan.variants, new.plan.variants):
        found["variants"] = both(seeds, [Run("", 0, variant=name) for name in VARIANTS])
    return found


def _by_seed(panel: Panel, policy: str, seeds: int, conditions: Sequence[Run], score: str) -> FloatArray:
    """Each seed's score, averaged over the conditions, since its runs are not independent."""
    runs = (run._replace(policy=policy, seed=seed) for seed in range(seeds) for run in conditions)
    values = np.array([getattr(panel.results[run], score) for run in runs], float)
    return values.reshape(seeds, -1).mean(axis=1)


def fall_p_values(gains: Sequence[FloatArray]) -> FloatArray:
    """A paired permutation test of each series of gains, adjusted for all by Westfall and Young's max-T.

    Swapping old and new on a seed flips the sign of its gain in every series at once.
    """
    table = np.zeros((max(map(len, gains)), len(gains)))
    for column, series in zip(table.T, gains, strict=True):
        column[: len(series)] = series / (np.linalg.norm(series) or 1.0)
    table = table[table.any(axis=1)]
    lowest = np.concatenate([(signs @ table).min(axis=1) for signs in _flips(len(table))])
    p_values = np.mean(lowest[:, None] <= table.sum(axis=0) + 1e-9, axis=0)
    return np.where(table.sum(axis=0) < 0, p_values, 1.0)


def _flips(seeds: int) -> Iterator[FloatArray]:
    """Rows of signs: all of them for few seeds, or else the identity and a fixed random sample."""
    if seeds <= _EXACT_UP_TO:
        yield np.array(list(itertools.product((1.0, -1.0), repeat=seeds)))
        return
    yield np.ones((1, seeds))
    stream = np.random.default_rng(0)
    for _ in range(_RANDOM_FLIPS // 100):
        yield stream.choice((1.0, -1.0), (100, seeds))


def _change(before: FloatArray, after: FloatArray, p_value: float, margin: float, alpha: float) -> Change:
    # 2α gives a one-sided bound at α. Clearing needs every bound to pass, so α is not divided.
    found = difference_interval(first=after, second=before, alpha=2 * alpha)
    return Change(
        old=float(before.mean()),
        new=float(after.mean()),
        change=found.estimate,
        seeds=len(before),
        p_value=p_value,
        low=found.low,
        regressed=found.estimate < -margin - 1e-9 and p_value <= alpha,
        cleared=found.low >= -margin,
    )
