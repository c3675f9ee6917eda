"""The one family of errors that users see as a message rather than a traceback."""

import difflib
from collections.abc import Iterable


class SimrealError(Exception):
    """Something that the user can mend. The message says what was seen and what to do."""


class InputError(SimrealError, ValueError):
    """A file, argument or array that cannot be used."""


class BusError(SimrealError):
    """One exchange with the arm failed. The next may work."""


class ArmLostError(BusError):
    """The arm's port or power is gone."""


class OvercurrentError(ArmLostError):
    """A servo cut its own torque, because a joint pushed too hard."""


class ServerError(SimrealError):
    """A policy server could not be reached, hung up, or reported an error."""


def unknown_choice(kind: str, given: str, choices: Iterable[str]) -> InputError:
    """The error for a name that is none of ``choices``, with the nearest one suggested."""
    names = list(choices)
    nearest = difflib.get_close_matches(given, names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {given!r}.{hint} Choose from: {', '.join(names)}.")


def check_type(argument: str, value: object, *kinds: type) -> None:
    """For the public API, where a swapped argument would otherwise fail far from its cause."""
    if not isinstance(value, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise InputError(f"The argument {argument} should be a {wanted}, not a {type(value).__name__}.")
