"""Planning trials from a panel, or checking that an existing plan can resume."""

import contextlib
import logging
import os
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from simreal_ros import files
from simreal_ros.errors import InputError
from simreal_ros.panels import scores
from simreal_ros.panels.folder import Panel
from simreal_ros.stats.planning import EXTRA_PER_TRIAL
from simreal_ros.stats.samples import check_alpha
from simreal_ros.trials import log as trial_log
from simreal_ros.trials import plan as trial_plan
from simreal_ros.trials.operator.blinding import divert_output
from simreal_ros.trials.plan import DEFAULT_ALPHA, DEFAULT_SCORE, DEFAULT_TRIALS, MAX_TRIALS, TrialPlan

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class TrialRequest:
    """What the user asked for. None is the plan's value, or the default for a new plan."""

    policies: Sequence[str] | None = None
    trials: int | None = None
    alpha: float | None = None
    score: str | None = None
    stop_early: bool | None = None
    seed: int | None = None

    def __post_init__(self) -> None:
        if self.trials is not None and not 1 <= self.trials <= MAX_TRIALS:
            raise InputError(f"The number of trials is from 1 to {MAX_TRIALS}, not {self.trials}.")
        if self.seed is not None and self.seed < 0:
            raise InputError(f"A seed is a whole number from 0, not {self.seed}.")
        if self.alpha is not None:
            check_alpha(self.alpha)


def prepare(panel: Panel, folder: Path, request: TrialRequest, hardware_type: str) -> TrialPlan:
    """The folder's plan, or a new one, not yet written, for which the panel is first extended."""
    plan = trial_plan.read_plan(folder) if trial_plan.has_plan(folder) else None
    names = list(plan.policies if plan else dict.fromkeys(request.policies or panel.policies))
    for name in names:
        panel.check_policy(name)
    if plan is not None:
        _check_unchanged(plan, panel, folder, request)
        return plan
    ours = (scores.FILE_NAME, trial_log.FILE_NAME)
    if taken := [name for name in ours if (folder / name).exists()]:
        raise InputError(f"{folder} has a {taken[0]} but no plan of trials. Give another folder with --out.")
    trials = request.trials or DEFAULT_TRIALS
    seed = secrets.randbits(32) if request.seed is None else request.seed
    if len(panel.seeds) < (wanted := (1 + EXTRA_PER_TRIAL) * trials) or panel.missing():
        logger.info(
            "Extending the panel to %d seeds, %d unpaired for each trial. Its report is redrawn only by "
            "`simreal panel`.",
            wanted,
            EXTRA_PER_TRIAL,
        )
        folder.mkdir(parents=True, exist_ok=True)
        with divert_output(folder) as terminal, contextlib.redirect_stderr(terminal):  # for the progress bar
            panel.extend(wanted)
    document = {
        "created": trial_log.now(),
        "panel": os.path.relpath(panel.folder.resolve(), folder.resolve()),
        "task": panel.task.name,
        "task_digest": panel.task.digest,
        "twin": panel.twin.digest,
        "twin_fitted": panel.twin.fitted,
        "hardware_type": hardware_type,
        "policies": {name: panel.policies[name] for name in names},
        "checkpoints": {name: served for name in names if (served := panel.plan.policies[name].checkpoint)},
        "trials": trials,
        "alpha": request.alpha or DEFAULT_ALPHA,
        "score": request.score or DEFAULT_SCORE,
        "stop_early": bool(request.stop_early),
        "seed": seed,
        "starts": trial_plan.drawn(panel.seeds, f"{seed} starts")[:trials],
    }
    return files.validate(TrialPlan, document, source="The plan")


def commit(panel: Panel, folder: Path, plan: TrialPlan, hardware_type: str) -> TrialPlan:
    """Write a new plan with the type that the rig reports, since a port may turn out to be an emulator's."""
    if trial_plan.has_plan(folder):
        if plan.hardware_type != hardware_type:
            raise InputError(
                f"The trials in {folder} are {plan.hardware_type}, and this rig is {hardware_type}. "
                "They must not be mixed: give another folder with --out."
            )
        return plan
    plan = plan.model_copy(update={"hardware_type": hardware_type})
    rows = [row for row in panel.rows() if row.policy in plan.policies]
    scores.write_scores(folder / trial_plan.SIM_FILE_NAME, rows)
    trial_plan.write_plan(folder, plan)
    return plan


def _check_unchanged(plan: TrialPlan, panel: Panel, folder: Path, request: TrialRequest) -> None:
    digests = {name: panel.policies[name] for name in plan.policies}
    now = {"twin": panel.twin.digest, "task_digest": panel.task.digest, "policies": digests}
    for key, value in now.items():
        if value != getattr(plan, key):
            raise InputError(
                f"The panel in {panel.folder} is not the one that {folder} was planned on: they differ in "
                f"{key.removesuffix('_digest')}. Give that panel, or plan new trials with --out."
            )
    for key, asked in vars(request).items():
        planned = getattr(plan, key)
        if key == "policies":
            asked, planned = asked and sorted(set(asked)), sorted(planned)
        if asked is not None and asked != planned:
            raise InputError(
                f"The plan in {folder} has {key} {planned}, not {asked}. A plan cannot change once results "
                "may have been seen: leave the flag out to resume it, or plan new trials with --out."
            )


@contextlib.contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Create and lock the folder. It is removed again if it stays empty."""
    folder.mkdir(parents=True, exist_ok=True)
    with files.locked(folder, busy=f"Trials are already running in {folder}. End them first."):
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                folder.rmdir()
