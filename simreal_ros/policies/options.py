"""How the policy loop schedules a policy, as plain data."""

import math
from dataclasses import dataclass
from typing import Literal

from simreal_ros.errors import InputError, unknown_choice

EXECUTIONS = ("sync", "async")
REAL_TIME_DEADLINE = 2.0
SIMULATED_TIME_DEADLINE = 10.0
"""Longer, since a simulator waits for the policy, and shares its cores with it."""
MAX_SECONDS = 3600.0


@dataclass(frozen=True, kw_only=True)
class LoopOptions:
    """``LoopOptions(**dataclasses.asdict(options))`` survives a trip through JSON."""

    execution: Literal["sync", "async"] = "sync"
    """``sync`` asks for a chunk when the last has run out; ``async`` asks while it is still running."""
    horizon: int | None = None
    """How many steps of each chunk to use. None is all."""
    prefetch: float = 0.5
    """``async`` asks again when this share of a chunk is left."""
    blend: float = 0.3
    """Seconds over which ``async`` fades from the old chunk into the new."""
    deadline: float | None = None
    """Seconds that a call may take. None is the default for real or for simulated time."""
    latency: float = 0.0
    """Seconds for which each answer is kept back, to the nearest tick."""

    def __post_init__(self) -> None:
        if self.execution not in EXECUTIONS:
            raise unknown_choice("execution", self.execution, EXECUTIONS)
        if self.horizon is not None and self.horizon < 1:
            raise InputError(f"The horizon is a number of steps from 1, not {self.horizon}.")
        if not 0 < self.prefetch <= 1:
            raise InputError(f"The prefetch is a share above 0 and up to 1, not {self.prefetch:g}.")
        if self.deadline is not None and not 0 < self.deadline <= MAX_SECONDS:
            raise InputError(f"The deadline is above 0 and up to {MAX_SECONDS:g} s, not {self.deadline:g}.")
        for name, seconds in (("blend", self.blend), ("latency", self.latency)):
            if not 0 <= seconds <= MAX_SECONDS:
                raise InputError(f"The {name} is 0 to {MAX_SECONDS:g} s, not {seconds:g}.")

    def latency_ticks(self, rate: float) -> int:
        """As in real time, where an answer within half a period goes out on the same tick."""
        return math.ceil(self.latency * rate - 0.5 - 1e-9)
