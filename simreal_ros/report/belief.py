"""Whether a policy takes a twin for real, in the same words for a check, a panel and a verdict."""

from collections.abc import Iterator, Mapping
from typing import Any

from simreal_ros.check.record import CONFIDENCE, LIMIT, Belief, Shift
from simreal_ros.report import counted, listed

_CONCLUSIONS = {
    "real": "{} takes the twin's pictures for real",
    "not_real": "{} does not take the twin for real",
    "unclear": "It is unclear whether {} takes the twin for real",
}


def interval(shift: Shift) -> str:
    return f"{shift.low:.2f} to {shift.high:.2f}"


def finding(label: str, belief: Belief) -> str:
    together = belief.together
    text = (
        f"{_CONCLUSIONS[belief.conclusion].format(label)}: the twin's pictures move its actions "
        f"{together.ratio:.2f} times as far as they vary between episodes ({CONFIDENCE:.0%} interval "
        f"{interval(together)}, over {counted(belief.episodes, 'episode')} of {belief.source}; the limit "
        f"is {LIMIT:g})."
    )
    if belief.conclusion == "not_real":
        if len(belief.cameras) > 1:
            worst = max(belief.cameras, key=lambda camera: belief.cameras[camera].ratio)
            text += f" The {worst} camera moves them most."
        text += " Its score in this twin may say little about the arm."
    return " ".join([text, *_drawing(belief)])


def findings(beliefs: Mapping[str, Belief | None], *, real: bool) -> list[str]:
    """Of the policies, by label, that take the twin for real, or of the other checked ones."""
    return [
        finding(label, one) for label, one in beliefs.items() if one and (one.conclusion == "real") == real
    ]


def _drawing(belief: Belief) -> Iterator[str]:
    if belief.stand_ins:
        views = listed(f"its {own} for {camera}" for camera, own in belief.stand_ins.items())
        yield f"The twin lacks a camera of the source's, and drew {views}."
    if not belief.object_drawn:
        yield "No object was drawn, since the task has no scene or too few episodes lift one."
    elif not belief.subject.task:
        yield "The check had no --task, and guessed the object from the demonstrations."


def unchecked(labels: list[str]) -> str:
    """For camera policies that have no finding on this very twin, bench and task."""
    return (
        f"Whether {listed(labels, 6)} {'takes' if len(labels) == 1 else 'take'} this twin's pictures for "
        "real has not been checked."
    )


def as_json(belief: Belief | None) -> dict[str, Any] | None:
    if belief is None:
        return None
    return {"conclusion": belief.conclusion, "limit": LIMIT} | belief.model_dump(
        mode="json", exclude={"version"}
    )
