"""The log of a set of trials: one row for every attempt, whatever became of it."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime, timezone
from functools import cached_property
from pathlib import Path
from typing import Any

from simreal_ros import tables
from simreal_ros.errors import InputError
from simreal_ros.panels import scores
from simreal_ros.panels.scores import ScoreRow
from simreal_ros.trials.plan import SIM_FILE_NAME, TrialPlan, has_plan

FILE_NAME = "log.csv"
SETTLED = ("scored", "unscored", "discarded")
"""Statuses that use up a policy's turn on a start. Only the first gives it a score."""
REPEATED = ("redone", "interrupted")
STATUSES = ("running", *SETTLED, *REPEATED)


def now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="seconds")


@dataclass(frozen=True, kw_only=True)
class Attempt:
    attempt: int
    """Counts from 1, as does ``trial``."""
    time: str
    trial: int
    seed: int
    policy: str
    status: str = "running"
    progress: float | None = None
    success: bool | None = None
    scored_by: str = ""
    """``tracker`` or ``operator``."""
    proposed_progress: float | None = None
    proposed_success: bool | None = None
    reason: str = ""
    failure: str = ""
    """Why the policy stopped acting, if it did."""
    placed_by: str = ""
    recording: str = ""
    lineup: str = ""
    """In a race, who was chosen to run this start: their places in the plan, from 1, such as ``1+3``."""
    scored_late: bool = False
    """Whether its score was given after a later start had been begun."""
    review: str = ""
    """``pending`` once the operator is asked for the score, and ``confirmed`` once they answer."""
    duration: float | None = None
    """Seconds for which the policy had the arm."""
    ended_by: str = ""
    """``done`` or ``stop`` from the operator, the policy's ``failure``, or the time ``limit``."""
    camera_shift: float | None = None
    """Pixels by which the worst fixed camera was out of place as it began. None if none was measured."""
    camera_notes: str = ""
    """Which fixed cameras had moved, or could not be measured."""

    def value(self, score: str) -> float:
        """NaN without a score."""
        return float(getattr(self, score)) if self.status == "scored" else math.nan


_COLUMNS = [column.name for column in fields(Attempt)]
_REQUIRED = _COLUMNS[: _COLUMNS.index("lineup")]
"""The columns of version 1. A later one that is missing reads as empty."""


class TrialLog:
    """A folder's attempts. Each change, and the scores that follow, is on disk before the call returns."""

    def __init__(self, folder: Path, plan: TrialPlan) -> None:
        self.folder, self.plan = folder, plan
        path = folder / FILE_NAME
        self.attempts = _read_attempts(path, plan) if path.exists() else []
        self._saved_scores: list[ScoreRow] | None = None

    @cached_property
    def simulated(self) -> dict[str, dict[int, ScoreRow]]:
        """The plan's frozen copy of the twin's runs, by policy and seed."""
        frozen: dict[str, dict[int, ScoreRow]] = {}
        if not self.plan.twin or not has_plan(self.folder):
            return frozen
        for row in scores.read_scores(self.folder / SIM_FILE_NAME):
            frozen.setdefault(row.policy, {})[row.seed] = row
        if not self.plan.race:  # A race's losers are not simulated on its later rounds.
            for policy in self.plan.policies:
                self._require(frozen, policy, self.plan.starts)
        return frozen

    def simulated_scores(self, policy: str, seeds: Sequence[int]) -> list[float]:
        self._require(self.simulated, policy, seeds)
        return [self.simulated[policy][seed].value(self.plan.score) for seed in seeds]

    def _require(self, frozen: dict[str, dict[int, ScoreRow]], policy: str, seeds: Sequence[int]) -> None:
        if missing := [seed for seed in seeds if seed not in frozen.get(policy, ())]:
            raise InputError(
                f"{self.folder / SIM_FILE_NAME} lacks seed {min(missing)} of policy {policy!r}, which leaves "
                "a trial unpaired. Restore the file."
            )

    def lineup(self, attempt: Attempt) -> tuple[str, ...]:
        return _lineup(attempt, self.plan)

    def begin(
        self, trial: int, policy: str, placed_by: str, lineup: Sequence[str] = (), **cells: Any
    ) -> Attempt:
        """``cells`` are further fields of the attempt."""
        seed, number = self.plan.starts[trial - 1], len(self.attempts) + 1
        places = "+".join(str(place) for place, name in enumerate(self.plan.policies, 1) if name in lineup)
        attempt = Attempt(
            attempt=number,
            time=now(),
            trial=trial,
            seed=seed,
            policy=policy,
            placed_by=placed_by,
            lineup=places,
            **cells,
        )
        self.attempts.append(attempt)
        self.save()
        return attempt

    def update(self, attempt: Attempt) -> Attempt:
        if attempt.status == "scored" and any(one.trial > attempt.trial for one in self.attempts):
            attempt = replace(attempt, scored_late=True)
        self.attempts[attempt.attempt - 1] = attempt
        self.save()
        return attempt

    def save(self) -> None:
        tables.write_table(self.folder / FILE_NAME, _COLUMNS, map(vars, self.attempts))
        if (rows := self.score_rows()) != self._saved_scores:
            scores.write_scores(self.folder / scores.FILE_NAME, rows)
            self._saved_scores = rows

    def settled(self, policy: str) -> list[Attempt]:
        """The policy's finished attempts in trial order, up to the first trial that it has yet to run."""
        own = {one.trial: one for one in self.attempts if one.policy == policy and one.status in SETTLED}
        due: Sequence[int] = range(1, self.plan.trials + 1)
        if self.plan.race:
            due = sorted({one.trial for one in self.attempts if policy in self.lineup(one)})
        return [own[trial] for trial in itertools.takewhile(own.__contains__, due)]

    def score_rows(self) -> list[ScoreRow]:
        plan = self.plan
        shared = {"twin": plan.twin, "planned": "race" if plan.race else plan.trials}
        return [
            ScoreRow(
                task=plan.task,
                policy=one.policy,
                seed=one.seed,
                backend=plan.backend,
                progress=one.progress,
                success=bool(one.success),
                extra={"trial": one.trial, **shared, "scored_by": one.scored_by, "recording": one.recording},
            )
            for one in self.attempts
            if one.status == "scored" and one.progress is not None
        ]


def _lineup(attempt: Attempt, plan: TrialPlan) -> tuple[str, ...]:
    places = attempt.lineup.split("+")
    return tuple(name for place, name in enumerate(plan.policies, 1) if str(place) in places)


def _read_attempts(path: Path, plan: TrialPlan) -> list[Attempt]:
    table = tables.read_table(path, _REQUIRED)
    columns: dict[str, list] = {name: table.text(name) for name in _COLUMNS if name in table.columns}
    for name in ("attempt", "trial", "seed"):
        columns[name] = table.integers(name).tolist()
    for name in ("progress", "success", "proposed_progress", "proposed_success"):
        kind = bool if name.endswith("success") else float
        values = scores.unit_scores(table, name, blanks=True)
        columns[name] = [None if math.isnan(value) else kind(value) for value in values]
    for name in columns.keys() & {"duration", "camera_shift"}:
        numbers = table.numbers(name, blanks=True).tolist()
        columns[name] = [None if math.isnan(value) else value for value in numbers]
    if "scored_late" in columns:
        columns["scored_late"] = [cell.lower() in ("1", "true") for cell in columns["scored_late"]]
    attempts = [Attempt(**{name: columns[name][row] for name in columns}) for row in range(len(table))]
    taken = set()
    for row, one in enumerate(attempts):
        if not 1 <= one.trial <= plan.trials or one.seed != plan.starts[one.trial - 1]:
            raise table.error(row, "seed", "is not that trial's start in the plan. Restore both files")
        if one.policy not in plan.policies:
            raise table.error(row, "policy", "is not in the plan. Restore both files")
        if one.status not in STATUSES:
            raise table.error(row, "status", f"should be one of {', '.join(STATUSES)}")
        if one.status == "scored" and None in (one.progress, one.success):
            raise table.error(row, "status", "needs a progress and a success")
        if (one.trial, one.policy) in taken:
            raise table.error(row, "trial", "is a duplicate: that policy had already run it. Restore the log")
        if one.status in SETTLED:
            taken.add((one.trial, one.policy))
    if plan.race:
        _check_lineups(table, attempts, plan)
    if strays := [row for row, number in enumerate(columns["attempt"]) if not 1 <= number <= len(attempts)]:
        raise table.error(strays[0], "attempt", "shows that rows were removed. Restore the log")
    return sorted(attempts, key=lambda one: one.attempt)


def _check_lineups(table: tables.Table, attempts: Sequence[Attempt], plan: TrialPlan) -> None:
    assert plan.race is not None
    lineups = {one.trial: one.lineup for one in attempts}
    for row, one in enumerate(attempts):
        lineup = _lineup(one, plan)
        too_early = any(plan.race.joined.get(name, 1) > one.trial for name in lineup)
        if one.policy not in lineup or one.lineup != lineups[one.trial] or too_early:
            raise table.error(
                row, "lineup", "does not match the plan and the rest of its round. Restore both files"
            )
        if one.trial > len(lineups):
            raise table.error(row, "trial", "shows that a round was removed. Restore the log")
