"""How often a verdict on a table of successes is wrong, and how often it names the best.

Each table has 30 trials of each policy, on shared starts or not, and goes through the verdict's own code at
α = 0.05. With partial credit, one score in thirty lies between 0 and 1, so that the scores themselves decide
whether the exact methods apply. A claim is wrong if an interval misses, or if a policy is called better than
one that it does not beat.
"""

from collections.abc import Sequence

import numpy as np

from benchmarks.rows import Row
from simreal_ros.panels.scores import ScoreRow
from simreal_ros.verdict.claims import decide
from simreal_ros.verdict.evidence import TaskEvidence

ALPHA, TRIALS = 0.05, 30
MODELS = {
    "two equal, paired": ((0.5, 0.5), True, 0.0),
    "three equal, unpaired": ((0.5, 0.5, 0.5), False, 0.0),
    "two equal, with partial credit": ((0.5, 0.5), True, 1 / TRIALS),
    "0.5 against 0.4, unpaired": ((0.5, 0.4), False, 0.0),
    "0.8 against 0.4, paired": ((0.8, 0.4), True, 0.0),
}
"""The true means, whether starts are shared, and the chance of partial credit."""


def measure(means: Sequence[float], paired: bool, partial: float, repeats: int) -> list[float]:
    """The shares of verdicts with a wrong claim, with too small a shortfall, and that name a best."""
    rng, outcomes = np.random.default_rng(0), []
    truth = {f"policy {number}": mean for number, mean in enumerate(means)}
    for _ in range(repeats):
        evidence = TaskEvidence("task", hardware_type="real")
        for number, (name, mean) in enumerate(truth.items()):
            scores = np.where(rng.random(TRIALS) < partial, mean, rng.random(TRIALS) < mean)
            for seed, value in enumerate(scores.tolist(), 0 if paired else number * TRIALS):
                row = ScoreRow(
                    task="task", policy=name, seed=seed, backend="real", progress=value, success=None
                )
                evidence.runs(name).real[seed] = row
        (task,) = decide([evidence], alpha=ALPHA).tasks
        missed = any(
            not one.interval.low <= truth[name] <= one.interval.high for name, one in task.tried.items()
        )
        false_win = any(
            one.established_by and truth[one.first] <= truth[one.second] for one in task.differences
        )
        short = max(means) - truth[task.choice.recommended] > task.choice.shortfall
        outcomes.append((missed or false_win, short, task.best is not None))
    return np.mean(outcomes, axis=0).tolist()


def run(quick: bool = False) -> list[Row]:
    rows = []
    for name, model in MODELS.items():
        wrong, short, named = measure(*model, repeats=100 if quick else 1000)
        result = f"{wrong:.1%}, {short:.1%} ({named:.1%} name a best)"
        rows.append(
            Row(f"{name}: wrong claim, wrong shortfall", result, "≤ 5% each", max(wrong, short) <= ALPHA)
        )
    return rows
