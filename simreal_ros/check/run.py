"""Checking one policy on one source, and in a twin if one is given, within a time limit."""

import contextlib
import hashlib
import logging
import math
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tqdm import tqdm

from simreal_ros.arm.geometry import driving
from simreal_ros.arm.joints import FloatArray
from simreal_ros.check.asking import Asker, DamagedVideo, OutOfTime, PolicyFailed
from simreal_ros.check.belief import FEWEST_EPISODES, FramePair
from simreal_ros.check.causes import Diagnosis, diagnose
from simreal_ros.check.imitation import Actions, Imitation, compare
from simreal_ros.check.moments import Moments, choose_moments
from simreal_ros.check.record import Belief, Subject
from simreal_ros.check.twin import TwinFinding, TwinScene, judge_twin
from simreal_ros.episodes.source import Source
from simreal_ros.errors import InputError, SimrealError
from simreal_ros.mirror.run import TASK_FILE
from simreal_ros.policies.caller import close_policy
from simreal_ros.policies.checkpoints.source import TrainingData
from simreal_ros.policies.loading import expand_runs, load_policy, policy_digest
from simreal_ros.policies.options import LoopOptions
from simreal_ros.tasks.loading import load_task
from simreal_ros.tasks.task import Task
from simreal_ros.twin.file import load_twin
from simreal_ros.twin.render import gl_problem
from simreal_ros.vision.bench import load_bench

logger = logging.getLogger(__name__)

MAX_SECONDS = 86_400
_REAL_SHARE, _TWIN_SHARE = 0.2, 0.7
"""Of the time limit: when the real frames, and then the twin's, have had their turn."""


@dataclass(frozen=True, kw_only=True)
class CheckRequest:
    policy: str
    twin: str | None = None
    bench: str | None = None
    """With neither this nor ``twin``, only real frames are shown. Alone, it goes with the default twin."""
    task: str | None = None
    horizon: int | None = None
    max_seconds: float = 300.0
    """From when the policy has loaded."""

    def __post_init__(self) -> None:
        LoopOptions(horizon=self.horizon)
        if not 0 < self.max_seconds <= MAX_SECONDS:
            raise InputError(f"--max-seconds is above 0 and up to {MAX_SECONDS}, not {self.max_seconds:g}.")

    @property
    def has_twin(self) -> bool:
        return self.twin is not None or self.bench is not None

    @property
    def bench_path(self) -> Path | None:
        return None if self.bench is None else Path(self.bench).expanduser()


@dataclass(frozen=True, kw_only=True, eq=False)
class Check:
    policy: str
    subject: Subject
    request: CheckRequest
    source: Source
    actions: Actions
    """On the real frames."""
    planned_episodes: int
    rate: float
    steps: int
    has_memory: bool
    imitation: Imitation
    diagnosis: Diagnosis
    belief: Belief | None = None
    why_no_belief: str = ""
    """Where a twin was given."""
    pairs: Sequence[FramePair] = field(default_factory=list)

    @property
    def name(self) -> str:
        """For its files. A check of the same things replaces them."""
        words = re.sub(r"[^A-Za-z0-9]+", "-", self.policy)[-40:].strip("-")
        checked = f"{self.subject.model_dump_json()} {self.request.has_twin}"
        return f"{words or 'policy'}-{hashlib.sha256(checked.encode()).hexdigest()[:8]}"


def check_policy(request: CheckRequest, source: Source, *, progress: bool = False) -> Check:
    twin = load_twin(request.twin or "default")
    bench = load_bench(request.bench) if request.bench is not None else None
    trained_on = TrainingData(str(source.path.resolve()), source.units)
    *earlier, name = expand_runs([request.policy])
    if earlier:
        logger.info("Checking the last of the run's %d checkpoints, %s.", len(earlier) + 1, name)
    with driving(twin.geometry_on()), contextlib.ExitStack() as stack:
        task = _task(request)
        subject = Subject(
            policy=policy_digest(name, trained_on),
            twin=twin.digest,
            bench=bench.digest if bench else "",
            task=task.digest if task else "",
        )
        policy = load_policy(name, task=task, calibration=source.calibration, trained_on=trained_on)
        stack.callback(close_policy, policy)
        began = time.monotonic()
        asker = Asker(policy, source.calibration, horizon=request.horizon, until=began + request.max_seconds)
        stack.callback(asker.close)
        if request.has_twin and asker.spec.cameras and (problem := gl_problem()):
            raise SimrealError(f"The twin's pictures cannot be drawn. {problem}")
        if source.rate and not math.isclose(source.rate, asker.spec.rate, rel_tol=0.05):
            logger.warning(
                "The policy acts at %g Hz, and %s was recorded at %g. If it was trained on that, its chunks "
                "play at the wrong speed: state its rate.",
                *(asker.spec.rate, source.path, source.rate),
            )
        planned = choose_moments(source, asker.spec, task, twin.geometry_on())
        seen = TwinFinding()
        try:
            actions = _on_real_frames(asker, planned, began + _REAL_SHARE * request.max_seconds, progress)
            if request.has_twin:
                until = began + _TWIN_SHARE * request.max_seconds
                scene = TwinScene(source=source, twin=twin, bench=bench, task=task)
                seen = judge_twin(asker, actions, scene, name, subject, until=until, progress=progress)
        except PolicyFailed as error:
            raise InputError(f"Policy {name} failed on the moments of {source.path}: {error}.") from error
        return Check(
            policy=name,
            subject=subject,
            request=request,
            source=source,
            actions=actions,
            planned_episodes=len(planned),
            rate=asker.spec.rate,
            steps=asker.steps,
            has_memory=asker.has_memory,
            imitation=compare(actions),
            diagnosis=diagnose(asker, actions, progress=progress),
            belief=seen.belief,
            why_no_belief=seen.why_not,
            pairs=seen.pairs,
        )


def _task(request: CheckRequest) -> Task | None:
    """The one that was named, or the one that ``mirror`` wrote beside the bench or the twin."""
    if request.task is not None:
        return load_task(request.task)
    for path in (Path(name).expanduser() for name in (request.bench, request.twin) if name):
        if path.is_file() and (beside := path.parent / TASK_FILE).is_file():
            logger.info("Taking the task from %s.", beside)
            return load_task(beside)
    return None


def _on_real_frames(asker: Asker, planned: Sequence[Moments], until: float, progress: bool) -> Actions:
    actions: dict[Moments, FloatArray] = {}
    shown = tqdm(planned, "Real frames", unit="episode", leave=False, disable=None if progress else True)
    for moments in shown:
        if len(actions) > FEWEST_EPISODES and time.monotonic() > until:
            break
        try:
            if not actions:
                asker.probe(moments)
            actions[moments] = asker.actions(moments, asker.as_given)
        except DamagedVideo as error:
            logger.warning("%s, so it is left out.", error)
        except OutOfTime:
            if not actions:
                raise InputError(
                    "The policy did not get through one episode in the time allowed. If it is only slow, "
                    "raise --max-seconds."
                ) from None
            break
    if not actions:
        raise InputError("Every episode that was tried has a damaged video. Download the videos again.")
    return actions
