"""A budget of trials, as text and JSON."""

from dataclasses import asdict
from typing import Any

from simreal_ros.report import Block, TextTable
from simreal_ros.verdict.planning import TrialBudget


def as_json(budget: TrialBudget) -> dict[str, Any]:
    with_twin = [{"correlation": r, "trials": trials} for r, trials in budget.with_twin.items()]
    return {**asdict(budget), "with_twin": with_twin}


def as_text(budget: TrialBudget) -> list[Block]:
    needed = {"no twin": budget.real_only} | {f"{r:g}": trials for r, trials in budget.with_twin.items()}
    rows = [[label, trials, trials * budget.policies] for label, trials in needed.items()]
    risk = budget.alpha_per_claim
    return [
        f"Real trials for intervals {budget.width:g} wide on average, each with α = {risk:.2g}:",
        TextTable(["correlation", "each policy", "in all"], rows),
    ]
