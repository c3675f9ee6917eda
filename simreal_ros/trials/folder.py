"""Planning a study, resuming one, or letting a race go on with a larger budget and more policies."""

import contextlib
import logging
import os
import secrets
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from simreal_ros import files
from simreal_ros.errors import InputError
from simreal_ros.panels import scores
from simreal_ros.panels.folder import Panel
from simreal_ros.panels.run import add_policies
from simreal_ros.stats.race.planning import shortlist_size
from simreal_ros.stats.race.rounds import MAX_POLICIES, check_margin
from simreal_ros.stats.samples import check_alpha
from simreal_ros.tasks.task import Task
from simreal_ros.trials import log as trial_log
from simreal_ros.trials import plan as trial_plan
from simreal_ros.trials import race
from simreal_ros.trials.log import TrialLog
from simreal_ros.trials.plan import DEFAULT_ALPHA, DEFAULT_SCORE, DEFAULT_TRIALS, MAX_TRIALS, TrialPlan
from simreal_ros.trials.schedule import policies_to_load
from simreal_ros.trials.starts import fixed_starts, off_the_shortlist, race_starts
from simreal_ros.trials.study import Study

logger = logging.getLogger(__name__)


class PolicySource(Protocol):
    """The task and policies of a study: a ``Panel``, which brings a twin, or a ``Study``."""

    @property
    def task(self) -> Task: ...

    @property
    def policies(self) -> Mapping[str, str]:
        """Each policy's digest, by name."""

    @property
    def checkpoints(self) -> Mapping[str, str]:
        """The checkpoint that each served policy is, by name."""

    def check_policy(self, name: str) -> None:
        """Refuse a policy that is unknown, or no longer has its digest."""


@dataclass(frozen=True, kw_only=True)
class TrialRequest:
    """What the user asked for. None is the plan's value, or the default for a new plan."""

    policies: Sequence[str] | None = None
    trials: int | None = None
    alpha: float | None = None
    score: str | None = None
    stop_early: bool | None = None
    seed: int | None = None
    no_twin: bool | None = None
    budget: int | None = None
    margin: float | None = None
    shortlist: int | None = None

    def __post_init__(self) -> None:
        for what, count in (("number of trials", self.trials), ("budget", self.budget)):
            if count is not None and not 1 <= count <= MAX_TRIALS:
                raise InputError(f"The {what} is from 1 to {MAX_TRIALS}, not {count}.")
        if self.seed is not None and self.seed < 0:
            raise InputError(f"A seed is a whole number from 0, not {self.seed}.")
        if self.shortlist is not None and self.shortlist < 2:
            raise InputError(f"A shortlist has at least 2 policies, not {self.shortlist}.")
        if self.alpha is not None:
            check_alpha(self.alpha)
        if self.margin is not None:
            check_margin(self.margin)

    def check_kind(self, *, is_race: bool, what: str) -> None:
        """Refuse the flags of the other kind of study. ``what`` says why it is of this kind."""
        for key in ("trials", "stop_early") if is_race else ("budget", "margin", "shortlist"):
            if getattr(self, key) is not None:
                raise InputError(f"--{key.replace('_', '-')} does not apply: {what}.")


def prepare(source: PolicySource, folder: Path, request: TrialRequest, hardware_type: str) -> TrialLog:
    """The folder's log, with its plan as the request leaves it. ``commit`` writes that plan.

    A panel is first given the seeds and policies that the plan needs.
    """
    if trial_plan.has_plan(folder):
        log = TrialLog(folder, trial_plan.read_plan(folder))
        _check_unchanged(log.plan, source, folder, request)
        for name in policies_to_load(log):
            source.check_policy(name)
        if log.plan.race:
            _continue_race(source, log, request)
    else:
        if taken := [name for name in (scores.FILE_NAME, trial_log.FILE_NAME) if (folder / name).exists()]:
            raise InputError(
                f"{folder} has a {taken[0]} but no plan of trials. Give another folder with --out."
            )
        log = TrialLog(folder, _new_plan(source, folder, request, hardware_type))
    if isinstance(source, Study):
        log.plan = log.plan.model_copy(update={"study": source.inputs})
    if isinstance(source, Panel) and log.plan.twin and log.plan != _stored_plan(folder):
        for row in source.rows():
            if row.policy in log.plan.policies:
                log.simulated.setdefault(row.policy, {}).setdefault(row.seed, row)  # Frozen rows stay.
    return log


def commit(log: TrialLog, hardware_type: str) -> None:
    """Write the plan with the type that the rig reports, since a port may turn out to be an emulator's."""
    stored = _stored_plan(log.folder)
    if stored and stored.hardware_type != hardware_type:
        raise InputError(
            f"The trials in {log.folder} are {stored.hardware_type}, and this rig is {hardware_type}. "
            "They must not be mixed: give another folder with --out."
        )
    log.plan = log.plan.model_copy(update={"hardware_type": hardware_type})
    if log.plan != stored:
        if log.plan.twin:
            rows = [row for own in log.simulated.values() for row in own.values()]
            scores.write_scores(log.folder / trial_plan.SIM_FILE_NAME, rows)
        trial_plan.write_plan(log.folder, log.plan)


def _stored_plan(folder: Path) -> TrialPlan | None:
    return trial_plan.read_plan(folder) if trial_plan.has_plan(folder) else None


def _new_plan(source: PolicySource, folder: Path, request: TrialRequest, hardware_type: str) -> TrialPlan:
    budget, panel = request.budget, source if isinstance(source, Panel) else None
    if budget:
        request.check_kind(is_race=True, what="--budget plans a race, in which losers leave by themselves")
    else:
        request.check_kind(is_race=False, what="only a race has one. Add --budget N, the most trials in all")
    names = list(dict.fromkeys(request.policies or source.policies))
    simulator = None if request.no_twin else panel
    if request.shortlist and not simulator:
        raise InputError("--shortlist needs a twin to rank the policies. Without one, choose with --policy.")
    seed = secrets.randbits(32) if request.seed is None else request.seed
    score, rules = request.score or DEFAULT_SCORE, None
    if budget:
        size = min(request.shortlist or shortlist_size(budget), len(names)) if simulator else len(names)
        _check_room(budget, used=0, lineup=size, policies=size)
        _admit(source, names)
        rest = off_the_shortlist(simulator, names, score, size=size) if simulator else []
        names = [name for name in names if name not in rest]
        left_out = {name: source.policies[name] for name in rest}
        rules = {"budget": budget, "margin": request.margin or 0.0, "left_out": left_out}
        starts = race_starts(simulator, names, seed, rounds=budget // min(size, 2))
    else:
        for name in names:
            source.check_policy(name)
        starts = fixed_starts(simulator, seed, request.trials or DEFAULT_TRIALS)
    document = {
        "created": trial_log.now(),
        "panel": os.path.relpath(panel.folder.resolve(), folder.resolve()) if panel else None,
        "task": source.task.name,
        "task_digest": source.task.digest,
        "twin": simulator.twin.digest if simulator else "",
        "twin_fitted": bool(simulator and simulator.twin.fitted),
        "hardware_type": hardware_type,
        **_entries(source, names),
        "trials": len(starts),
        "alpha": request.alpha or DEFAULT_ALPHA,
        "score": score,
        "stop_early": bool(request.stop_early),
        "seed": seed,
        "race": rules,
        "starts": starts,
    }
    return files.validate(TrialPlan, document, source="The plan")


def _continue_race(source: PolicySource, log: TrialLog, request: TrialRequest) -> None:
    """Give the log's plan the budget, margin and further policies that were asked for."""
    plan, rules = log.plan, log.plan.race
    assert rules is not None
    budget, joining = request.budget or rules.budget, _joining(plan, request)
    begun, used = len(race.begun_rounds(log)), race.committed_trials(log)
    lineup = len(race.replay(log).candidates) + len(joining) if joining else 0
    _check_room(budget, used=used, lineup=lineup, policies=len(plan.policies) + len(joining))
    _admit(source, joining)
    rounds = begun + (budget - used) // min(len(plan.policies) + len(joining), 2)
    starts = list(plan.starts)
    in_play = [*race.policies_in_play(log), *joining]
    is_won = len(in_play) == 1 < len(plan.policies)
    if joining or (rounds > plan.trials and not is_won):
        simulator = source if isinstance(source, Panel) and plan.twin else None
        starts = race_starts(simulator, in_play, plan.seed, rounds=max(rounds, plan.trials))
    entries = _entries(source, joining)
    changes = {
        "policies": plan.policies | entries["policies"],
        "checkpoints": plan.checkpoints | entries["checkpoints"],
        "trials": len(starts),
        "starts": starts,
        "race": {
            "budget": budget,
            "margin": rules.margin if request.margin is None else request.margin,
            "joined": rules.joined | dict.fromkeys(joining if begun else (), begun + 1),
            "left_out": {name: digest for name, digest in rules.left_out.items() if name not in joining},
        },
    }
    log.plan = files.validate(TrialPlan, dict(plan) | changes, source="The plan")


def _joining(plan: TrialPlan, request: TrialRequest) -> list[str]:
    assert plan.race is not None
    named, left_out = list(dict.fromkeys(request.policies or ())), list(plan.race.left_out)
    joining = [name for name in named if name not in plan.policies]
    first_named = {*plan.policies, *left_out} - set(plan.race.joined)
    if first_named <= set(named):  # The study's first command again, which leaves out the same policies.
        joining = [name for name in joining if name not in left_out]
    room = max((request.shortlist or 0) - len(plan.policies) - len(joining), 0)
    return joining + [name for name in left_out if name not in joining][:room]


def _check_room(budget: int, *, used: int, lineup: int, policies: int) -> None:
    if policies > MAX_POLICIES:
        raise InputError(f"A race takes at most {MAX_POLICIES} policies, not {policies}. Name fewer.")
    if budget < used:
        raise InputError(f"The study has begun {used} trials, so its budget in all cannot be {budget}.")
    if budget < used + lineup:
        spent = f", of which {used} are used," if used else ""
        raise InputError(
            f"A budget of {budget} trials in all{spent} has no room for a round of {lineup} policies. "
            f"Give a larger one, such as --budget {min(used + 15 * lineup, MAX_TRIALS)}."
        )


def _admit(source: PolicySource, names: Sequence[str]) -> None:
    if isinstance(source, Panel) and (new := [name for name in names if name not in source.policies]):
        logger.info("Adding %s to the panel.", ", ".join(new))
        add_policies(source, new)
    for name in names:
        source.check_policy(name)


def _entries(source: PolicySource, names: Sequence[str]) -> dict[str, Any]:
    return {
        "policies": {name: source.policies[name] for name in names},
        "checkpoints": {name: source.checkpoints[name] for name in names if name in source.checkpoints},
    }


def _check_unchanged(plan: TrialPlan, source: PolicySource, folder: Path, request: TrialRequest) -> None:
    panel = source if isinstance(source, Panel) else None
    if panel and plan.study:
        raise InputError(f"The trials in {folder} have no panel. Resume them with `simreal trials {folder}`.")
    changed = {
        "twin": plan.twin and not (panel and panel.twin.digest == plan.twin),
        "task": source.task.digest != plan.task_digest,
        "policies": any(
            source.policies.get(name, digest) != digest for name, digest in plan.policies.items()
        ),
    }
    if differing := [key for key, differs in changed.items() if differs]:
        given = f"The panel in {panel.folder} is not the one" if panel else "These are not the inputs"
        raise InputError(
            f"{given} that {folder} was planned on: they differ in {differing[0]}. Give the same again, or "
            "plan new trials with --out."
        )
    fixed = {key: (getattr(request, key), getattr(plan, key)) for key in ("alpha", "score", "seed")}
    fixed["--no-twin"] = (request.no_twin, not plan.twin)
    if plan.race:
        request.check_kind(is_race=True, what=f"{folder} holds a race. Give it a larger --budget to go on")
    else:
        what = f"{folder} holds a plan of fixed size, which cannot become a race. Start one with --out DIR"
        request.check_kind(is_race=False, what=what)
        fixed |= {key: (getattr(request, key), getattr(plan, key)) for key in ("trials", "stop_early")}
        fixed["policies"] = (request.policies and sorted(set(request.policies)), sorted(plan.policies))
    for key, (asked, planned) in fixed.items():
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
