"""The wording of what a race claims."""

import math
from collections.abc import Iterator

from simreal_ros.report import counted
from simreal_ros.trials.plan import MAX_TRIALS
from simreal_ros.verdict.race import RaceClaims

ROUNDS_TO_SUGGEST = 15
"""Where there are too few trials to forecast from."""


def headline(race: RaceClaims, *, score: str, where: str, alpha: float) -> str:
    """Which policy to use, and how sure that is. ``where`` is such as "on the real arm"."""
    field = f"the {len(race.candidates) + len(race.dropped_after)} " + (
        "shortlisted" if race.left_out else "tried"
    )
    if race.best:
        return (
            f"Use {race.best}. With {_confidence(alpha)}, it has the best mean {score} {where} of {field}, "
            "or is tied for it."
        )
    if race.shortfall >= 1:
        return (
            f"If you must choose now, use {race.recommended}. That is a guess: the trials cannot yet say how "
            f"far it is behind the best of {field}."
        )
    opening = "Use" if race.ended == "margin" else "If you must choose now, use"
    rivals = ", ".join(name for name in race.candidates if name != race.recommended)
    return (
        f"{opening} {race.recommended}. With {_confidence(alpha)}, its mean {score} {where} is at most "
        f"{_rounded_up(race.shortfall)} behind the best of {field}. These may still be better: {rivals}."
    )


def guarantee(race: RaceClaims, *, alpha: float) -> str:
    policies = len(race.candidates) + len(race.dropped_after)
    if policies == 1:
        return f"The interval holds with {_confidence(alpha)}, however often you look."
    text = (
        f"The race has counted {counted(race.trials, 'trial')} of its budget of {race.budget}, in "
        f"{counted(race.rounds, 'round')}. The risk that it dropped every best policy, or understates the "
        f"shortfall, is at most {alpha:g}, however often you look or raise the budget. "
        f"The {policies} intervals carry a separate risk of {alpha:g} together."
    )
    if joins := len(set(race.joined.values())):
        text += (
            f" That covers {', '.join(race.joined)}, which joined late, unless the results so far "
            f"prompted it: the race's risk is then at most {min((1 + joins) * alpha, 1):g}."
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


def unknowns(race: RaceClaims) -> Iterator[str]:
    if race.left_out:
        yield (
            f"Anything about those off the shortlist, which were never tried: {', '.join(race.left_out)}. "
            "The best policy on the arm may be there."
        )
    if len(race.candidates) > 1:
        yield f"Which of {', '.join(race.candidates)} is the best. Undecided does not mean equal."
    if len(race.dropped_after) > 1:
        yield "The order of the policies that are out. A race asks only which is best."


def next_steps(race: RaceClaims) -> Iterator[tuple[str, list[str]]]:
    """Advice for a race that has ended, each with the flags to add to the command that resumes it."""
    if race.ended == "budget" and len(race.candidates) > 1:
        yield from _go_on(race)
    if race.ended and race.left_out:
        budget = race.trials + ROUNDS_TO_SUGGEST * (len(race.candidates) + 1)
        if budget <= MAX_TRIALS:
            flags = ["--policy", race.left_out[0], "--budget", str(max(budget, race.budget))]
            yield f"To try {race.left_out[0]}, the twin's next choice, let it join the race.", flags


def _go_on(race: RaceClaims) -> Iterator[tuple[str, list[str]]]:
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
            f"{race.recommended}, or go on until it is sure to be within {margin:g} of the best."
        )
        budget, flags = min(3 * race.trials, MAX_TRIALS), ["--margin", f"{margin:g}"]
    else:
        advice = "Raise the budget. The trials are too few to say how many more would settle it."
        budget, flags = min(race.trials + ROUNDS_TO_SUGGEST * len(race.candidates), MAX_TRIALS), []
    if budget >= race.trials + len(race.candidates):
        yield advice, ["--budget", str(budget), *flags]


def _confidence(alpha: float) -> str:
    return f"{100 * (1 - alpha):g}% confidence"


def _rounded_up(bound: float) -> str:
    return f"{math.ceil(100 * bound - 1e-9) / 100:.2f}"
