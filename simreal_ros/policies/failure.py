"""Why a policy's episode went wrong."""

from dataclasses import dataclass
from enum import Enum


class FailureKind(Enum):
    ABSENT = "absent"
    """Its server was gone or replaced before the episode began."""
    CRASHED = "crashed"
    LATE = "late"
    INVALID = "invalid"
    """It returned something other than finite goals for six joints."""
    BLIND = "blind"
    """A camera that it reads gave no frames."""
    REFUSED = "refused"
    """A goal lay too far outside the arm's limits. The episode went on."""
    UNSTABLE = "unstable"
    """The simulation diverged."""


@dataclass(frozen=True)
class Failure:
    kind: FailureKind
    detail: str
    seconds: float | None = None
    """Into the episode, where that is known."""

    def __str__(self) -> str:
        """The wording that panels, recordings and logs of trials store."""
        when = "" if self.seconds is None else f", {self.seconds:.2f} s into the episode"
        return f"{self.kind.value}: {self.detail}{when}"

    @classmethod
    def from_cell(cls, text: str) -> "Failure":
        """The failure that a table stores as ``text``. Raises ValueError for an unknown kind."""
        kind, _, detail = text.partition(": ")
        return cls(FailureKind(kind), detail)


def was_absent(cell: str) -> bool:
    """Whether a stored failure means that the policy was never run, so that its row is no score.

    Panels of version 1 hold such rows, most of them as crashes.
    """
    return cell.startswith(("absent: ", "crashed: No policy server answers at "))
