"""A budget of trials, as text."""

from typing import Any

from simreal_ros.report import Block, TextTable


def as_text(budget: dict[str, Any]) -> list[Block]:
    needed = {"no twin": budget["real_only"]}
    needed |= {f"{one['correlation']:g}": one["trials"] for one in budget["with_twin"]}
    rows = [[label, trials, trials * budget["policies"]] for label, trials in needed.items()]
    heading = "Real trials for intervals {width:g} wide on average, each with α = {alpha_per_claim:.2g}:"
    return [heading.format(**budget), TextTable(["correlation", "each policy", "in all"], rows)]
