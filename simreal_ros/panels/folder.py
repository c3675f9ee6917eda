"""A panel: a folder of scores in which every policy has met the same seeded starts in the twin."""

import contextlib
import logging
import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from tqdm import tqdm

from simreal_ros import files
from simreal_ros.arm.calibration import Calibration
from simreal_ros.arm.geometry import RELEASE_GEOMETRY, driving
from simreal_ros.errors import InputError, SimrealError, unknown_choice
from simreal_ros.panels import plan as panel_plan
from simreal_ros.panels import scores
from simreal_ros.panels.plan import PanelPlan, Run, Setup
from simreal_ros.panels.pool import Message, Pool
from simreal_ros.panels.results import Result, file_of, read_results, write_results
from simreal_ros.policies.failure import Failure, FailureKind
from simreal_ros.policies.loading import load_policy, policy_digest
from simreal_ros.policies.options import LoopOptions
from simreal_ros.policies.protocol import Policy
from simreal_ros.tasks.loading import absolute_name, load_task
from simreal_ros.tasks.task import Task
from simreal_ros.twin.file import Twin, load_twin

logger = logging.getLogger(__name__)

SAVE_EVERY = 1.0
"""Seconds between saves, and so the most work that a crash loses. A large panel saves less often."""


class Panel:
    """A panel's folder, opened. Names are looked up from the directory in which the panel was last run."""

    def __init__(self, folder: Path) -> None:
        self.folder = Path(folder)
        self.plan = panel_plan.read_plan(self.folder)
        self.results = read_results(self.folder, self.plan)

    @property
    def policies(self) -> dict[str, str]:
        """Each policy's digest, by name."""
        return {name: entry.digest for name, entry in self.plan.policies.items()}

    @property
    def checkpoints(self) -> dict[str, str]:
        """The checkpoint that each served policy was, by name."""
        return {name: entry.checkpoint for name, entry in self.plan.policies.items() if entry.checkpoint}

    @property
    def seeds(self) -> range:
        return range(self.plan.seeds)

    @property
    def options(self) -> LoopOptions:
        return self.plan.setup.options

    @property
    def calibration(self) -> Calibration:
        return Calibration.from_dict(self.plan.setup.calibration, source=self.folder / panel_plan.FILE_NAME)

    @property
    def directory(self) -> Path:
        recorded = Path(self.plan.setup.directory)
        return recorded if recorded.is_dir() else Path.cwd()

    @property
    def bench_path(self) -> Path | None:
        bench = self.plan.setup.bench
        return None if bench is None else self.directory / Path(bench.given).expanduser()

    @cached_property
    def twin(self) -> Twin:
        path = self.folder / panel_plan.TWIN_FILE_NAME
        twin = load_twin(path)
        self._refuse_change(f"twin in {path}", self.plan.setup.twin, twin.digest)
        return twin

    @cached_property
    def task(self) -> Task:
        named = self.plan.setup.task
        with files.inside(self.directory), driving(self.plan.setup.geometry):
            task = load_task(named.given)
        self._refuse_change(f"task {named.given}", named.digest, task.digest)
        return task

    @property
    def task_name(self) -> str:
        """Named so that a node in any directory finds it."""
        return absolute_name(self.plan.setup.task.given, self.directory)

    def rig_geometry(self, hardware_type: str) -> str:
        """The graph's ``geometry`` option for trials of this panel. Empty leaves the rig its own."""
        if self.plan.setup.geometry == RELEASE_GEOMETRY:
            return "release"
        is_this_arms = hardware_type == "real" and self.twin.geometry is not None
        return str((self.folder / panel_plan.TWIN_FILE_NAME).resolve()) if is_this_arms else ""

    def check_policy(self, name: str) -> None:
        """Refuse a policy that is not the panel's, or has changed since it was scored."""
        if name not in self.policies:
            raise InputError(f"{self.folder}: {unknown_choice('policy', name, self.policies)}")
        with files.inside(self.directory):
            entry, now = self.plan.policies[name], policy_digest(name)
        if not entry.is_unchanged(now):
            self._refuse_change(entry.label(name), entry.wider_digest or entry.digest, now)

    def load_policy(self, name: str, calibration: Calibration | None = None) -> Policy:
        """The policy that was scored, for an arm with this calibration."""
        self.check_policy(name)
        with files.inside(self.directory):
            return load_policy(name, task=self.task, calibration=calibration or self.calibration)

    def _refuse_change(self, what: str, recorded: str, now: str) -> None:
        if now != recorded:
            raise changed_error(self.folder, [f"{what} ({recorded}, now {now})"])

    def rows(self) -> list[scores.ScoreRow]:
        """The unperturbed scores."""
        path = self.folder / scores.FILE_NAME
        return scores.read_scores(path) if path.exists() else []

    def missing(self) -> list[Run]:
        return [run for run in self.plan.runs() if run not in self.results]

    def require_complete(self) -> None:
        if missing := self.missing():
            raise InputError(
                f"{self.folder} was interrupted with {len(missing)} episodes to go. "
                "Run its `simreal panel` command again to finish it."
            )

    def _pool(self, *, workers: int | None = None, scheduler: str | None = None) -> Pool:
        return Pool(opening(self.plan.setup, self.twin), workers=workers, scheduler=scheduler)

    def rerun(self, outputs: Mapping[Run, Message], *, workers: int | None = None) -> dict[Run, Result]:
        """Run episodes on this machine, each writing the files of its ``clips.Outputs``."""
        with self._pool(workers=workers) as pool:
            answers = pool.map((run, self._request(run, wanted)) for run, wanted in outputs.items())
            shown = tqdm(answers, "Replays", len(outputs), leave=False, disable=None)
            return {run: self._result(run, answer) for run, answer in shown}

    @contextlib.contextmanager
    def replaying(self) -> Iterator[Callable[[Run, Message], Result]]:
        """Yield ``rerun`` for one episode at a time. The policy that ran last stays loaded."""
        with self._pool(workers=1) as pool:

            def replay(run: Run, outputs: Message) -> Result:
                return self._result(run, dict(pool.map([(run, self._request(run, outputs))]))[run])

            yield replay

    def _request(self, run: Run, outputs: Mapping[str, Any] | None = None) -> Message:
        entry = self.plan.policies[run.policy]
        return {
            "method": "run",
            "run": run,
            "digest": entry.wider_digest or entry.digest,
            "outputs": outputs,
        }

    def extend(
        self,
        seeds: int,
        *,
        only: Sequence[str] = (),
        workers: int | None = None,
        scheduler: str | None = None,
    ) -> None:
        """Score every policy on the first ``seeds`` seeds at least, keeping every row that exists.

        With ``only``, the other policies and the panel's report stay as they are.
        """
        with locked(self.folder):
            plan = panel_plan.read_plan(self.folder)
            grown = dict(plan)
            if only:
                grown["race_seeds"] = plan.race_seeds | {
                    name: max(seeds, plan.seeds_of(name)) for name in only
                }
            else:
                grown["seeds"] = max(seeds, plan.seeds)
            self.plan = files.validate(PanelPlan, grown, source=self.folder)
            self.results = read_results(self.folder, self.plan)
            for name in dict.fromkeys(run.policy for run in self.missing()):
                self.check_policy(name)
            panel_plan.write_plan(self.folder, self.plan)
            with self._pool(workers=workers, scheduler=scheduler) as pool:
                self.fill(pool)

    def fill(self, pool: Pool) -> None:
        """Run what is missing. Whatever interrupts it, the finished episodes are saved."""
        missing = self.missing()
        needed = [run for run in missing if not self.plan.is_blind_to(run)]
        unsaved: set[str] = set()
        save_at = 0.0
        slowness: dict[str, Mapping[str, float]] = {}
        absent: dict[str, str] = {}
        try:
            answers = pool.map((run, self._request(run)) for run in needed if run.policy not in absent)
            for run, answer in tqdm(answers, "Episodes", len(needed), disable=None if needed else True):
                if reason := _why_absent(answer):
                    absent.setdefault(run.policy, reason)
                    continue
                self.results[run] = self._result(run, answer)
                slowness[run.policy] = answer.get("timing", {})
                unsaved.add(file_of(run))
                if (began := time.monotonic()) >= save_at:
                    self._save(unsaved)
                    save_at = began + max(SAVE_EVERY, 50 * (time.monotonic() - began))
            for run in filter(self.plan.is_blind_to, missing):
                if run.unperturbed in self.results:
                    self.results[run] = self.results[run.unperturbed]
                    unsaved.add(file_of(run))
        finally:
            self._save(unsaved)
        for name, timing in slowness.items():
            _note_slowness(name, timing)
        if absent:
            left = Counter(run.policy for run in self.missing())
            reasons = " ".join(
                f"{left[name]} episodes of {name} could not run: {absent[name]}" for name in absent
            )
            raise SimrealError(
                f"The panel in {self.folder} is unfinished. {reasons} They are not scored, and the others "
                "are kept: run the same command again to resume."
            )

    def _result(self, run: Run, answer: Message) -> Result:
        if reason := _why_absent(answer):
            raise SimrealError(f"Policy {run.policy} could not run: {reason}")
        if answer.get("hung"):
            values: Message = {"failure": str(Failure(FailureKind.LATE, "a call hung in native code"))}
        elif "died" in answer:
            values = {"failure": str(Failure(FailureKind.CRASHED, f"its process died ({answer['died']})"))}
        else:
            values = answer["result"]
        if "start_x" not in values:
            start = self.task.start(run.seed)
            values |= {"start_x": start.x, "start_y": start.y, "start_yaw": round(math.degrees(start.yaw), 1)}
        return Result.rounded(values)

    def _save(self, names: set[str]) -> None:
        for name in sorted(names):
            write_results(self.folder, name, self.plan, self.results)
        names.clear()


def _why_absent(answer: Message) -> str | None:
    """Why the policy was not there to be scored, as a sentence."""
    if "died" in answer and not answer["begun"]:
        return f"its process died while it loaded ({answer['died']})."
    return answer["absent"].rstrip(".") + "." if "absent" in answer else None


def opening(setup: Setup, twin: Twin) -> Message:
    return {"setup": setup.model_dump(mode="json"), "twin": twin.model_dump(mode="json")}


def changed_error(folder: Path, what: Iterable[str]) -> InputError:
    return InputError(
        f"Changed since the panel in {folder} was made: {', '.join(what)}. Scores from before and after must "
        "not be mixed. Put things back as they were, or start a panel in another folder."
    )


def _note_slowness(name: str, timing: Mapping[str, float]) -> None:
    inference = timing.get("inference_median_ms", 0.0)
    if (speed := timing.get("real_time_factor", 1.0)) < 0.9:
        logger.warning(
            "The twin ran at %.2f times real time for %s, which so had longer to act than on an arm. Use "
            "fewer --workers or smaller images.",
            *(speed, name),
        )
    if inference > timing.get("period_ms", math.inf) and not timing["imposed_latency_ms"]:
        logger.warning(
            "%s took %.0f ms an answer, more than its %.0f ms period. The twin waited for it, and a real arm "
            "will not: impose the delay with --latency.",
            *(name, inference, timing["period_ms"]),
        )


def locked(folder: Path) -> contextlib.AbstractContextManager[None]:
    return files.locked(folder, busy=f"Another panel is running in {folder}. Wait for it to end.")
