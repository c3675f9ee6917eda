"""The clips of a verdict's trials: which come first, which are kept from before, and making the rest."""

import hashlib
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from simreal_ros import files
from simreal_ros.errors import InputError, SimrealError
from simreal_ros.panels.folder import Panel
from simreal_ros.panels.plan import Run
from simreal_ros.panels.pool import Message
from simreal_ros.panels.results import Result
from simreal_ros.panels.scores import ScoreRow
from simreal_ros.trials.log import SETTLED, Attempt, TrialLog
from simreal_ros.twin.render import gl_problem
from simreal_ros.verdict.evidence import TaskEvidence

DEFAULT_SECONDS = 30.0
_BATCH = 8
"""Clips are made this many at a time, policy by policy, since loading a checkpoint is slow."""


@dataclass(kw_only=True, eq=False)
class TrialClip:
    log: TrialLog
    attempt: Attempt
    sim: ScoreRow | None
    """The twin's run of the same policy from the same start."""
    panel: Path | None
    video: Path | None = None
    beside_twin: bool = False
    remark: str = ""
    """How the twin's run in the clip differs from the one that was scored."""
    problem: str = ""
    """Why there is no video, or no twin in it."""
    postponed: bool = False
    """Whether more time would add to it."""

    @property
    def disagreement(self) -> float | None:
        """The gap in progress between the trial and the twin, plus 1 if only one of them succeeded."""
        if self.sim is None or self.attempt.status != "scored":
            return None
        return sum(abs(self.attempt.value(one) - self.sim.value(one)) for one in ("progress", "success"))

    @property
    def bag(self) -> Path:
        return self.log.folder / self.attempt.recording

    def path_in(self, folder: Path, *, beside_twin: bool) -> Path:
        """Named for what it shows, so that another study's clip is never taken for it. It names no policy."""
        plan, one = self.log.plan, self.attempt
        shown = plan.created, plan.hardware_type, plan.twin, one.time, one.seed, one.policy, one.recording
        digest = hashlib.sha256(repr(shown).encode()).hexdigest()[:8]
        return folder / f"attempt_{one.attempt:06d}-{digest}{'-twin' if beside_twin else ''}.mp4"


def ranked_trials(task: TaskEvidence) -> list[TrialClip]:
    """The recorded trials, the largest disagreement first. Those without a twin follow, the worst first."""
    clips = [
        TrialClip(log=runs.log, attempt=one, sim=runs.sim.get(one.seed), panel=runs.panel)
        for name, runs in task.policies.items()
        if runs.log
        for one in runs.log.attempts
        if one.policy == name and one.status in SETTLED and one.recording and one.review != "pending"
    ]

    def rank(clip: TrialClip) -> tuple[float, ...]:
        one, gap = clip.attempt, clip.disagreement
        merit = one.value("success") + one.value("progress") if one.status == "scored" else 3.0
        return gap is None, -(gap or 0), merit, one.attempt

    return sorted(clips, key=rank)


def clips_folder(report: Path) -> Path:
    return report.with_name(f"{report.stem}-clips")


def film_trials(
    tasks: Sequence[TaskEvidence], folder: Path, seconds: float = DEFAULT_SECONDS, *, trial: int | None = None
) -> list[list[TrialClip]]:
    """Each task's ``ranked_trials``, with the clips in ``folder``. No new one is begun after ``seconds``.

    A clip that cannot be made has a ``problem``, and stops nothing. Ctrl-C leaves the rest postponed.
    ``trial`` keeps to the policies' runs on that one start.
    """
    ranked = [[one for one in ranked_trials(task) if trial in (None, one.attempt.trial)] for task in tasks]
    for clips in ranked:
        for clip in clips:
            _find_video(clip, folder)
    busy = {log: _sitting_problem(log) for task in tasks for log in task.logs}
    wanted = []
    for clip in _filming_order(ranked):
        if clip.video and (clip.beside_twin or clip.sim is None):
            continue
        clip.problem = busy[clip.log] if clip.bag.exists() else "The recording is missing."
        clip.postponed = not clip.problem
        if clip.postponed:
            wanted.append(clip)
    if wanted and seconds > 0:
        deadline = time.monotonic() + seconds
        with suppress(KeyboardInterrupt), ExitStack() as stack:
            camera = _Filming(folder, stack)
            for clip in stack.enter_context(tqdm(wanted, "Clips (Ctrl-C skips)", leave=False, disable=None)):
                camera.film(clip)
                clip.postponed = False
                if time.monotonic() >= deadline:
                    break
    return ranked


def _find_video(clip: TrialClip, folder: Path) -> None:
    for beside_twin in (True, False):
        if (path := clip.path_in(folder, beside_twin=beside_twin)).is_file():
            from simreal_ros.verdict.side_by_side import remark_of  # which loads the codecs

            if (remark := remark_of(path)) is not None:
                clip.video, clip.beside_twin, clip.remark = path, beside_twin, remark
                return


def _sitting_problem(log: TrialLog) -> str:
    """Filming would take the cores from the control loop, and could reset a served policy in mid-trial."""
    try:
        with files.locked(log.folder, busy="No clip is made while the trials are running."):
            return ""
    except SimrealError as error:
        return str(error)


def _filming_order(ranked: Sequence[Sequence[TrialClip]]) -> Iterator[TrialClip]:
    for start in range(0, max(map(len, ranked), default=0), _BATCH):
        for batch in (clips[start : start + _BATCH] for clips in ranked):
            for policy in dict.fromkeys(clip.attempt.policy for clip in batch):
                yield from (clip for clip in batch if clip.attempt.policy == policy)


class _Filming:
    """Makes clips. It keeps each panel's worker, and tries no policy again that could not run."""

    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self._folder, self._stack = folder, stack
        self._panels: dict[Path, tuple[Panel, Callable[[Run, Message], Result]]] = {}
        self._failed: dict[tuple[Path | None, str], str] = {}

    def film(self, clip: TrialClip) -> None:
        try:
            with tempfile.TemporaryDirectory() as scratch:
                self._film(clip, Path(scratch, "twin.mp4"))
        except (SimrealError, OSError) as error:
            clip.problem = str(error)

    def _film(self, clip: TrialClip, twin: Path) -> None:
        from simreal_ros.verdict import side_by_side  # which loads the codecs

        key, panel, remark = (clip.panel, clip.attempt.policy), None, ""
        if clip.sim and key not in self._failed:
            try:
                panel, replay = self._open_panel(clip)
            except SimrealError as error:
                self._failed[key] = str(error)
        clip.problem = self._failed.get(key, "")
        if clip.video and panel is None:
            return
        study = panel.plan.setup if panel else clip.log.plan.study
        footage = side_by_side.TrialFootage(
            clip.bag, preferred=_fixed_cameras(panel), latency=study.options.latency if study else 0.0
        )
        if panel and clip.sim:
            outputs = {"camera": footage.camera, "size": footage.size, "fps": side_by_side.FPS}
            try:
                again = replay(Run(clip.attempt.policy, clip.attempt.seed), {**outputs, "video": str(twin)})
            except SimrealError as error:
                clip.problem = self._failed[key] = str(error)
            else:
                remark = _difference(again, clip.sim)
                clip.problem = "" if twin.exists() else f"In the twin, the policy {again.failure}."
        if twin.exists() or not clip.video:
            path = clip.path_in(self._folder, beside_twin=twin.exists())
            shown = twin if twin.exists() else None
            side_by_side.write_clip(path, footage, clip.log.plan.hardware_type, shown, remark)
            clip.video, clip.beside_twin, clip.remark = path, twin.exists(), remark

    def _open_panel(self, clip: TrialClip) -> tuple[Panel, Callable[[Run, Message], Result]]:
        """The panel that can repeat the twin's run of this trial, and the function that does."""
        if clip.panel is None or not clip.panel.is_dir():
            raise InputError("The trials' panel is missing.")
        if problem := gl_problem():
            raise SimrealError(problem)
        if clip.panel not in self._panels:
            panel = Panel(clip.panel)
            self._panels[clip.panel] = panel, self._stack.enter_context(panel.replaying())
        (panel, replay), plan, name = self._panels[clip.panel], clip.log.plan, clip.attempt.policy
        planned = plan.twin, plan.task_digest, plan.policies[name]
        if (panel.plan.setup.twin, panel.plan.setup.task.digest, panel.policies.get(name)) != planned:
            raise InputError(f"{panel.folder} is no longer the panel that the trials were planned with.")
        if panel.plan.policies[name].real_time:
            raise InputError("A ROS node runs in real time, so its run in the twin cannot be repeated.")
        panel.check_policy(name)
        return panel, replay


def _fixed_cameras(panel: Panel | None) -> list[str]:
    """Those that the twin sees the bench through, so that both sides can have one point of view."""
    from simreal_ros.vision.bench_file import read_bench_file

    if panel is None or panel.bench_path is None or not panel.bench_path.is_file():
        return []
    return [name for name, one in read_bench_file(panel.bench_path).cameras.items() if not one.on_wrist]


def _difference(again: Result, scored: ScoreRow) -> str:
    if abs(again.progress - scored.progress) < 0.005 and again.success == scored.success:
        return ""
    outcome = "a success" if again.success else "no success"
    return f"The twin's run did not repeat: the one shown has progress {again.progress:.2f} and {outcome}."
