"""A budget of trials, as text."""

from typing import Any

from simreal_ros.report import Block, TextTable, number


def as_text(budget: dict[str, Any]) -> list[Block]:
    needed = {"no twin": budget["real_only"]}
    needed |= {f"{one['correlation']:g}": one["trials"] for one in budget["with_twin"]}
    rows = [[label, trials, trials * budget["policies"]] for label, trials in needed.items()]
    heading = "Real trials for intervals {width:g} wide on average, each with α = {alpha_per_claim:.2g}:"
    return [heading.format(**budget), TextTable(["correlation", "each policy", "in all"], rows)]


def race_as_text(outlook: dict[str, Any]) -> list[Block]:
    rows = [
        [
            "none" if one["correlation"] is None else f"ranks rightly, correlation {one['correlation']:g}",
            one["raced"],
            number(one["gap"], 2, "none is enough"),
            f"{one['shortfall']:.2f}",
        ]
        for one in (outlook["without_twin"], outlook["with_twin"])
    ]
    return [
        "What a race of {budget} trials tells of {policies} policies' mean {score}, at α = {alpha:g}:".format(
            **outlook
        ),
        TextTable(["twin", "policies raced", "lead that wins", "shortfall in a tie"], rows),
        "A policy with that lead over all the others is named best four times in five. With less, you "
        "still get one to use, and a shortfall: how far it can be behind the best. A larger budget continues "
        "the race.",
    ]
