"""The replay with an object, in words and drawings: for ``mirror`` and ``fidelity`` alike."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull

from simreal_ros.arm.joints import FloatArray
from simreal_ros.episodes.selection import describe
from simreal_ros.mirror.demonstrations import LEAST_RISE
from simreal_ros.mirror.replay import Outcome, Replayed, Snapshot
from simreal_ros.mirror.validation import DISPLACEMENT, ContactFidelity
from simreal_ros.report import Block, TextTable
from simreal_ros.stats.intervals import exact_bounds

FAITHFUL, USABLE, TOO_EASY = 0.9, 0.7, 0.2
FEW = 10
SHOWN_FAILURES = 6
AWAY = f"{1000 * DISPLACEMENT:g} mm"
RISE = f"{1000 * LEAST_RISE:g} mm"
CAUSES = {
    Outcome.KNOCKED: "The hand moved the object before the jaws closed",
    Outcome.MISSED: "The jaws did not lift it",
    Outcome.DROPPED: "It slipped out on the way",
    Outcome.RETRIED: "The operator tried again, and it was no longer there",
}
_HALF_VIEW = 55
"""Millimetres to either side of a drawing's middle."""


class View(NamedTuple):
    """SVG polygons, in millimetres with y down."""

    box: str
    fingers: list[str]
    item: str


class Moment(NamedTuple):
    time: float
    side: View
    above: View


def headline(contacts: ContactFidelity) -> str:
    counts = contacts.summary()
    if not (total := counts["episodes"]):
        found = "Only one episode has" if contacts.lifts else "No episode has"
        return f"{found} a grasp that rises {RISE}, so the twin's grasping was not tested."
    carried, displaced = counts["carried"], counts["carried_displaced"]
    return (
        f"The twin carries the object in {carried} of {total} demonstrations ({carried / total:.0%}), "
        f"and in {displaced} ({displaced / total:.0%}) with the object {AWAY} away."
    )


def is_trusted(contacts: ContactFidelity) -> bool:
    total, carried, displaced = contacts.summary().values()
    return total >= FEW and carried >= FAITHFUL * total and displaced <= TOO_EASY * total


def trust(contacts: ContactFidelity) -> str:
    """How far a panel's grasps can be believed. Empty where nothing was replayed."""
    total, carried, displaced = contacts.summary().values()
    if not total:
        return ""
    least, most = exact_bounds(1 - carried / total, total, 0.05)
    loses = f"Expect it to lose {least:.0%} to {most:.0%} of the grasps that your arm makes (95% interval)."
    if total < FEW:
        return f"These are too few demonstrations to trust the twin's grasps. {loses}"
    if displaced > TOO_EASY * total:
        return (
            "The twin may grasp more easily than your arm, so a panel can flatter a policy that aims badly. "
            f"Jaws that open far wider than the object also do this. {loses}"
        )
    if is_trusted(contacts):
        return f"The twin grasps much as your arm does. {loses}"
    if carried >= USABLE * total:
        return f"Trust a panel only for large differences between policies. {loses}"
    return f"Do not trust a panel's grasps: rank policies by real trials. {loses}"


def cause_table(contacts: ContactFidelity) -> TextTable | None:
    rows = [
        [CAUSES[outcome], count, describe(one.episode for one in contacts.failures if one.outcome is outcome)]
        for outcome, count in contacts.causes().most_common()
    ]
    return TextTable(["Failure", "Count", "Episodes"], rows) if rows else None


def as_text(contacts: ContactFidelity) -> Iterator[Block]:
    yield f"{headline(contacts)}\n{trust(contacts)}".strip()
    if table := cause_table(contacts):
        yield table


def shown_failures(contacts: ContactFidelity) -> list[Replayed]:
    """One of each cause, then a second of each, and so on."""
    failures = contacts.failures
    ranks = [
        [other.outcome for other in failures[:row]].count(one.outcome) for row, one in enumerate(failures)
    ]
    return [failures[row] for row in sorted(np.argsort(ranks, kind="stable")[:SHOWN_FAILURES])]


def moments(failure: Replayed) -> list[Moment]:
    return [Moment(shot.time, _view(shot, 2), _view(shot, 1)) for shot in failure.snapshots]


def _view(snapshot: Snapshot, upward: int) -> View:
    """With the jaws' opening across the page, and this axis up it. It stays on the object."""

    def polygon(corners: FloatArray) -> str:
        points = corners[:, [0, upward]] * (1000, -1000)
        return " ".join(f"{x:.1f},{y:.1f}" for x, y in points[ConvexHull(points).vertices])

    middle = 1000 * snapshot.item.mean(axis=0)
    top = -max(middle[2] + 40, 75) if upward == 2 else -middle[1] - 30
    box = f"{middle[0] - _HALF_VIEW:.0f} {top:.0f} {2 * _HALF_VIEW} {80 if upward == 2 else 60}"
    return View(box, list(map(polygon, snapshot.fingers)), polygon(snapshot.item))
