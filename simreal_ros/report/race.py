"""The wording of what a race claims."""

import math
from collections.abc import Callable, Iterator

from simreal_ros.report import counted, with_confidence
from simreal_ros.trials.plan import MAX_TRIALS
from simreal_ros.verdict.race import RaceClaims

ROUNDS_TO_SUGGEST = 15
"""Where there are too few trials to forecast from."""

Label = Callable[[str], str]
"""A policy's short name."""


def guarantee(race: RaceClaims, label: Label, *, alpha: float) -> str:
    policies = len(race.candidates) + len(race.dropped_after)
    if policies == 1:
        return f"The interval holds {with_confidence(alpha)}, however often you look."
    text = (
        f"The race has counted {counted(race.trials, 'trial')} of its budget of {race.budget}, in "
        f"{counted(race.rounds, 'round')}. The risk that it dropped every best policy, or understates the "
        f"shortfall, is at most {alpha:g}, however often you look or raise the budget. "
        f"The {policies} intervals carry a separate risk of {alpha:g} together."
    )
    if joins := len(set(race.joined.values())):
        text += (
            f" That covers {', '.join(map(label, race.joined))}, which joined late, unless the results "
            f"so far prompted it: the race's risk is then at most {min((1 + joins) * alpha, 1):g}."
        )
    return text


def status(race: RaceClaims, policy: str) -> str:
    """A policy's place in the race, for a table's cell."""
    if policy in race.dropped_after:
        return f"out after round {race.dropped_after[policy]}"
    if policy not in race.candidates:
        return "never tried"
    if policy == race.best:
        return "best"
    return "recommended" if policy == race.recommended else "may be best"


def unknowns(race: RaceClaims, label: Label) -> Iterator[str]:
    if race.left_out:
        yield (
            "Anything about those off the shortlist, which were never tried: "
            f"{', '.join(map(label, race.left_out))}. The best policy on the arm may be there."
        )
    if len(race.candidates) > 1:
        yield f"Which of {', '.join(map(label, race.candidates))} is the best. Undecided does not mean equal."
    if len(race.dropped_after) > 1:
        yield "The order of the policies that are out. A race asks only which is best."


def next_steps(race: RaceClaims, label: Label) -> Iterator[tuple[str, list[str]]]:
    """Advice for a race that has ended, each with the flags to add to the command that resumes it."""
    spent = race.trials
    if race.ended == "budget" and len(race.candidates) > 1:
        for advice, flags in _go_on(race, label):
            spent = int(flags[1])  # The next command must still run after this one.
            yield advice, flags
    if race.ended and race.left_out:
        budget = spent + ROUNDS_TO_SUGGEST * (len(race.candidates) + 1)
        if budget <= MAX_TRIALS:
            flags = ["--policy", race.left_out[0], "--budget", str(max(budget, race.budget))]
            yield f"To try {label(race.left_out[0])}, the twin's next choice, let it join the race.", flags


def _go_on(race: RaceClaims, label: Label) -> Iterator[tuple[str, list[str]]]:
    if race.more_trials:
        yield (
            f"Raise the budget. If the policies differ as much as they seem to, {race.more_trials} more "
            "trials settle it four times in five, and the race stops as soon as it can.",
            ["--budget", str(race.trials + race.more_trials)],
        )
        return
    if race.too_close:
        # A shortfall falls about as 1/√trials, so twice the trials take a quarter off it.
        margin = math.ceil(75 * race.shortfall) / 100
        advice = (
            f"If the leaders are as close as they look, {MAX_TRIALS} trials would not name a winner. Use "
            f"{label(race.recommended)}, or go on until it is sure to be within {margin:g} of the best."
        )
        budget, flags = min(3 * race.trials, MAX_TRIALS), ["--margin", f"{margin:g}"]
    else:
        advice = "Raise the budget. The trials are too few to say how many more would settle it."
        budget, flags = min(race.trials + ROUNDS_TO_SUGGEST * len(race.candidates), MAX_TRIALS), []
    if budget >= race.trials + len(race.candidates):
        yield advice, ["--budget", str(budget), *flags]
