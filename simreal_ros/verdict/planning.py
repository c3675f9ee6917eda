"""How many real trials to plan for intervals of a given width."""

from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from simreal_ros.errors import InputError
from simreal_ros.panels import scores
from simreal_ros.stats import trials_needed
from simreal_ros.stats.samples import check_alpha
from simreal_ros.trials.plan import count_claims

CORRELATIONS = (0.0, 0.6, 0.8, 0.95)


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


def _most_variable(path: Path, score: str) -> list[float]:
    by_policy = defaultdict(list)
    for row in scores.read_scores(path / scores.FILE_NAME if path.is_dir() else path):
        by_policy[row.task, row.policy, row.backend].append(row.value(score))
    if not by_policy:
        raise InputError(f"{path} holds no scores. Run the panel, or leave --like out.")
    return max(by_policy.values(), key=np.var)
