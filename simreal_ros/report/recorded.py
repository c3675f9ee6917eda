"""The scores of recorded episodes, and of a pair's two sides beside their tracking gap."""

import itertools
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence

from simreal_ros.panels.recorded import RecordedScore
from simreal_ros.report import Block, TextTable, counted

_SIDES = {"sim": "Twin", "real": "Real arm", "emulated": "Emulated arm"}


def _side(entry: RecordedScore) -> str:
    return "Shadow twin" if entry.shadow else _SIDES.get(entry.backend or "", "Arm")


def _score(entry: RecordedScore | None) -> str:
    if entry is None or entry.progress is None:
        return "no score"
    return f"{entry.progress:.2f}, {'success' if entry.success else 'failure'}"


def _gap(entry: RecordedScore) -> str:
    return "unknown" if entry.gap_deg is None else f"{entry.gap_deg:.2f}°, {entry.gap_mm:.1f} mm"


def pair_line(sides: Sequence[RecordedScore]) -> str:
    """One episode of a pair, for the log."""
    scored = [f"{_side(entry)}: {_score(entry)}." for entry in sides if entry.task]
    return " ".join([*scored, f"Tracking gap: {_gap(sides[0])}."])


def as_text(entries: Sequence[RecordedScore]) -> Iterator[Block]:
    sides = list(dict.fromkeys(_side(entry) for entry in entries if entry.task))
    paired = any(entry.gap_deg is not None for entry in entries)
    rows = []
    for episode, group in itertools.groupby(entries, lambda entry: entry.episode):
        by_side = {_side(entry): entry for entry in group}
        first = next(iter(by_side.values()))
        gap = [_gap(first)] if paired else []
        seed = "" if first.seed is None else first.seed
        rows.append([episode, seed, *(_score(by_side.get(side)) for side in sides), *gap])
    yield TextTable(["Episode", "Seed", *sides, *(["Tracking gap"] if paired else [])], rows)
    totals = [_total(side, [entry for entry in entries if _side(entry) == side]) for side in sides]
    if paired:
        totals.append("The gap is the sides' mean difference: in the five arm joints, and at the gripper.")
    if any(entry.backend == "emulated" for entry in entries):
        totals.append("The emulated arm is no evidence about hardware.")
    yield "\n".join(totals)


def _total(side: str, entries: Sequence[RecordedScore]) -> str:
    progress = [entry.progress for entry in entries if entry.progress is not None]
    sentences = []
    if progress:
        wins = counted(
            sum(bool(e.success) for e in entries if e.progress is not None), "success", "successes"
        )
        sentences.append(
            f"{wins} in {len(progress)}, with a mean progress of {statistics.mean(progress):.2f}."
        )
    for reason, count in Counter(entry.unscored for entry in entries if entry.unscored).items():
        sentences.append(f"{counted(count, 'episode')} without a score, since {reason}.")
    return f"{side}: {' '.join(sentences) or 'no scores.'}"
