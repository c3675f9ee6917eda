"""The log of a set of trials: one row for every attempt, whatever became of it."""

import math
from dataclasses import asdict, dataclass, fields
from datetime import datetime, timezone
from pathlib import Path

from simreal_ros import tables
from simreal_ros.panels import scores
from simreal_ros.panels.scores import ScoreRow
from simreal_ros.trials.plan import TrialPlan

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


_COLUMNS = [column.name for column in fields(Attempt)]


class TrialLog:
    """A folder's attempts. Each change, and the scores that follow, is on disk before the call returns."""

    def __init__(self, folder: Path, plan: TrialPlan) -> None:
        self.folder, self.plan = folder, plan
        path = folder / FILE_NAME
        self.attempts = _read_attempts(path, plan) if path.exists() else []

    def begin(self, trial: int, policy: str, placed_by: str) -> Attempt:
        seed, number = self.plan.starts[trial - 1], len(self.attempts) + 1
        attempt = Attempt(
            attempt=number, time=now(), trial=trial, seed=seed, policy=policy, placed_by=placed_by
        )
        self.attempts.append(attempt)
        self.save()
        return attempt

    def update(self, attempt: Attempt) -> Attempt:
        self.attempts[attempt.attempt - 1] = attempt
        self.save()
        return attempt

    def save(self) -> None:
        tables.write_table(self.folder / FILE_NAME, _COLUMNS, map(asdict, self.attempts))
        scores.write_scores(self.folder / scores.FILE_NAME, self.score_rows())

    def settled(self, policy: str) -> list[Attempt]:
        """The policy's finished attempts in trial order, up to the first trial that it has yet to run."""
        own = {one.trial: one for one in self.attempts if one.policy == policy and one.status in SETTLED}
        done = next(count for count in range(len(own) + 1) if count + 1 not in own)
        return [own[trial] for trial in range(1, done + 1)]

    def score_rows(self) -> list[ScoreRow]:
        plan = self.plan
        shared = {"twin": plan.twin, "planned": plan.trials}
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


def _read_attempts(path: Path, plan: TrialPlan) -> list[Attempt]:
    table = tables.read_table(path, _COLUMNS)
    columns: dict[str, list] = {name: table.text(name) for name in _COLUMNS}
    for name in ("attempt", "trial", "seed"):
        columns[name] = table.integers(name).tolist()
    for name in ("progress", "success", "proposed_progress", "proposed_success"):
        kind = bool if name.endswith("success") else float
        values = scores.unit_scores(table, name, blanks=True)
        columns[name] = [None if math.isnan(value) else kind(value) for value in values]
    attempts = [Attempt(**{name: columns[name][row] for name in _COLUMNS}) for row in range(len(table))]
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
    if strays := [row for row, number in enumerate(columns["attempt"]) if not 1 <= number <= len(attempts)]:
        raise table.error(strays[0], "attempt", "shows that rows were removed. Restore the log")
    return sorted(attempts, key=lambda one: one.attempt)
