"""The comparison of two panels, as text."""

from collections.abc import Iterator

from simreal_ros.panels.regression import PolicyComparison, RegressionCheck
from simreal_ros.report import Block, TextTable, counted

_MOST_SEEDS_LISTED = 20


def as_text(check: RegressionCheck) -> Iterator[Block]:
    for one in check.comparisons:
        yield f"{one.old_policy} -> {one.new_policy}, in simulation"
        yield _table(one)
        for label, seeds in (("No longer succeeds", one.lost_seeds), ("Now succeeds", one.gained_seeds)):
            if seeds:
                listed = ", ".join(map(str, seeds[:_MOST_SEEDS_LISTED]))
                more = ", ..." if len(seeds) > _MOST_SEEDS_LISTED else ""
                yield f"{label} on {counted(len(seeds), 'seed')}: {listed}{more}"
    if check.not_compared:
        yield f"Not compared: {', '.join(check.not_compared)}."
    if check.regressed:
        yield "The new panel has regressed. `simreal episode` shows what happens on a seed."
    elif check.passed:
        yield "No regression was found. A fall as large as 'at worst' is not ruled out."
    else:
        yield f"A fall of more than {check.margin:g} is not ruled out. More seeds tighten the bound."


def _table(one: PolicyComparison) -> TextTable:
    rows = []
    for name, c in one.changes.items():
        figures = [f"{c.old:.3f}", f"{c.new:.3f}", f"{c.change:+.3f}", f"{c.low:+.3f}", f"{c.p_value:.4f}"]
        rows.append([name, c.seeds, *figures, "REGRESSED" if c.regressed else ""])
    return TextTable(["", "seeds", "old", "new", "change", "at worst", "p", ""], rows)
