"""How many real trials intervals of a given width take, and what a race's budget can tell apart."""

from collections import defaultdict
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from simreal_ros.errors import InputError
from simreal_ros.panels import scores
from simreal_ros.stats import trials_needed
from simreal_ros.stats.race.planning import resolution, shortlist_size
from simreal_ros.stats.samples import check_alpha
from simreal_ros.trials.plan import MAX_TRIALS, count_claims

CORRELATIONS = (0.0, 0.6, 0.8, 0.95)
GOOD_TWIN_CORRELATION = 0.7


def budget_trials(
    width: float, policies: int, correlation: float | None, alpha: float, score: str, like: Path | None
) -> dict[str, Any]:
    """The trials for each policy, without a twin and at each correlation, as plain data."""
    check_alpha(alpha)
    if not 1 <= policies <= 100:
        raise InputError(f"--policies is a count from 1 to 100, not {policies}.")
    risk = alpha / count_claims(policies)
    usual = [0.0, 1.0] if score == "success" else None
    sample = _most_variable(like, score) if like else usual
    needed = partial(trials_needed, width=width, scores=sample, alpha=risk)
    correlations = CORRELATIONS if correlation is None else [correlation]
    return {
        "width": width,
        "policies": policies,
        "alpha_per_claim": risk,
        "real_only": needed(),
        "with_twin": [{"correlation": r, "trials": needed(correlation=r)} for r in correlations],
    }


def race_outlook(
    budget: int, policies: int, correlation: float | None, alpha: float, score: str, like: Path | None
) -> dict[str, Any]:
    """What a race of ``budget`` trials tells apart, without a twin and with one, as plain data."""
    check_alpha(alpha)
    if not 2 <= policies <= 100:
        raise InputError(f"A race has from 2 to 100 policies, not {policies}. Give --policies.")
    if not 2 <= budget <= MAX_TRIALS:
        raise InputError(f"--budget is a number of trials from 2 to {MAX_TRIALS}, not {budget}.")
    if correlation is not None and not -1 <= correlation <= 1:
        raise InputError(f"--correlation should lie in -1..1, not {correlation}.")
    usual = [0.0, 1.0] if score == "success" else np.linspace(0.005, 0.995, 100)
    sample = np.array(_most_variable(like, score) if like else usual)
    if not np.ptp(sample):
        raise InputError(f"No policy's {score} varies in {like}, so it shows no spread. Leave --like out.")

    def outlook(raced: int, twin: float | None) -> dict[str, Any]:
        found = resolution(budget=budget, policies=raced, sample=sample, correlation=twin, alpha=alpha)
        return {"raced": raced, "correlation": twin, **asdict(found)}

    twin = GOOD_TWIN_CORRELATION if correlation is None else correlation
    return {
        "budget": budget,
        "policies": policies,
        "alpha": alpha,
        "score": score,
        "without_twin": outlook(policies, None),
        "with_twin": outlook(min(policies, shortlist_size(budget)), twin),
    }


def _most_variable(path: Path, score: str) -> list[float]:
    by_policy = defaultdict(list)
    for row in scores.read_scores(path / scores.FILE_NAME if path.is_dir() else path):
        by_policy[row.task, row.policy, row.backend].append(row.value(score))
    if not by_policy:
        raise InputError(f"{path} holds no scores. Run the panel, or leave --like out.")
    return max(by_policy.values(), key=np.var)
