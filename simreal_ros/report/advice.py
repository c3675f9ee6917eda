"""What to run next, and how many more trials would settle the choice. Each command runs as printed."""

import itertools
import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from simreal_ros.panels.plan import has_plan
from simreal_ros.policies.options import LoopOptions
from simreal_ros.report import counted, listed
from simreal_ros.report import race as race_wording
from simreal_ros.stats.race.planning import shortlist_size, trials_for_new_race
from simreal_ros.trials.log import TrialLog
from simreal_ros.trials.plan import (
    DEFAULT_ALPHA,
    DEFAULT_SCORE,
    DEFAULT_TRIALS,
    MAX_TRIALS,
    TASK_FILE_NAME,
    StudyInputs,
    default_folder,
)
from simreal_ros.trials.schedule import most_trials_left
from simreal_ros.verdict.claims import TaskVerdict, Verdict
from simreal_ros.verdict.estimates import FEWEST_TO_MEASURE
from simreal_ros.verdict.evidence import panel_folder
from simreal_ros.verdict.race import RaceClaims
from simreal_ros.verdict.validation import SPOT_CHECK_TRIALS

SHORTLIST, MOST_RACED_AGAIN = 3, 6
ROUNDS_TO_BEGIN_WITH = 20

_LOOP = LoopOptions()
_TOO_CLOSE = f"If the leaders are as close as they look, {MAX_TRIALS} trials would not settle it."
_TOO_FEW = "The scores are too few to say how many more trials would settle it."
_RIG_FLAGS = "Add your rig's flags to a trials command where you need them, such as --usb-port or --camera."


@dataclass(frozen=True)
class NextStep:
    advice: str
    command: str = ""


class Advice:
    """One task's ``steps``, and its ``outlook``: a sentence on the ``more_trials`` that would settle it."""

    def __init__(self, task: TaskVerdict, verdict: Verdict, folders: set[Path]) -> None:
        """``folders`` collects those that new studies are given, so that no two commands share one."""
        self._task, self._verdict, self._folders = task, verdict, folders
        self.steps: list[NextStep] = []
        self.outlook = ""
        self.more_trials: int | None = None
        left = sum(map(self._finish, task.evidence.logs))
        if task.race:
            self._go_on(task.race, left)
        if task.order_check and not task.order_check.kept:
            self._refit("The panel does not keep the order that you know. Before spending real trials")
        if task.evidence.hardware_type == "real":
            self._after_real_trials(left)
        else:
            self._first_real_trials()

    @property
    def footnote(self) -> str:
        return _RIG_FLAGS if any("--hardware-type real" in step.command for step in self.steps) else ""

    def _finish(self, log: TrialLog) -> int:
        """Advise on a plan's remaining work, and return the most trials that it has left."""
        if left := most_trials_left(log):
            count = ("up to " if log.plan.stop_early or log.plan.race else "") + counted(left, "trial")
            self._resume(log, f"Finish the plan, which has {count} left.")
        elif any(one.status == "unscored" for one in log.attempts):
            self._resume(log, "Score the unscored trials yourself, from their photographs.")
        return left

    def _go_on(self, race: RaceClaims, left: int) -> None:
        log = self._task.evidence.race_log
        assert log is not None
        for advice, flags in race_wording.next_steps(race, self._task.label):
            self._resume(log, advice, *flags)
        if race.ended in ("best", "margin"):
            self._settled()
        elif len(race.candidates) > 1:
            self.more_trials = race.more_trials
            self.outlook = _TOO_CLOSE if race.too_close else _TOO_FEW
            if race.more_trials:
                self.outlook = f"About {counted(race.more_trials, 'more trial')} would settle it."
            if left:
                self.outlook += f" The budget has {left} left."

    def _settled(self) -> None:
        self.more_trials = 0
        self.outlook = f"No more {self._task.evidence.hardware_type} trials are needed to choose."

    def _first_real_trials(self) -> None:
        task = self._task
        leaders = task.ranking[:SHORTLIST]
        if len(leaders) == 1:
            self._new_study(
                f"Try {listed(map(task.label, leaders))} on the real arm.",
                leaders,
                "--trials",
                DEFAULT_TRIALS,
            )
            return
        samples = [list(task.estimates[name].sim_scores.values()) for name in leaders]
        basis = "in the twin"
        if not all(samples):
            samples, basis = [task.estimates[name].scored for name in leaders], "here"
        budget, outlook = self._forecast(samples, "a race on the real arm")
        if not self.outlook:
            self.more_trials, self.outlook = budget, outlook
        advice = (
            f"Race {listed(map(task.label, leaders))} on the real arm, which stops once the best is known."
        )
        if budget:
            advice += (
                f" If they differ there as {basis}, {budget} trials in all name it four times in five; "
                "a real arm is noisier."
            )
        self._race(advice, leaders, budget)
        if task.evidence.hardware_type is None and task.order_check is None:
            self.steps.append(
                NextStep(
                    "Until then, if you know the order of some checkpoints, see whether the panel keeps it: "
                    "add --known-order and their names, the best first."
                )
            )

    def _after_real_trials(self, left: int) -> None:
        task = self._task
        if task.race is None:
            self._settle_fixed_size(left)
            if fresh := [name for name in task.unvalidated if name not in task.entered]:
                advice = f"Spot-check {listed(map(task.label, fresh))} on the arm."
                self._new_study(advice, fresh, "--trials", SPOT_CHECK_TRIALS)
        failed = any(one.status == "failed" for one in task.validations.values())
        if not task.drift and (failed or any(one.large_gap for one in task.estimates.values())):
            self._refit("The twin and the arm disagree. Before relying on another panel")
        if self.steps:
            return
        if task.race:
            self.steps.append(
                NextStep("Nothing more is needed. Another --policy may join the race at any time.")
            )
            return
        opening = "Nothing more is needed to choose. " if task.best else ""
        flags = ["--width", 0.1, "--policies", len(task.entered), *self._settings()]
        advice = f"{opening}For intervals 0.1 wide, see how many trials a new plan would take."
        self.steps.append(NextStep(advice, _command("plan", *flags)))

    def _settle_fixed_size(self, left: int) -> None:
        task = self._task
        if task.best and not task.drift:
            self._settled()
            return
        if left:
            self.outlook = f"The plan has {counted(left, 'trial')} left, which may settle it."
            return
        entered = [name for name in task.ranking if name in task.entered]
        open_field = [name for name in entered if task.drift or name in task.choice.candidates]
        names = (open_field if open_field[1:] else entered)[:MOST_RACED_AGAIN]
        if len(names) < 2:
            return
        if task.drift:
            self.outlook = "It takes new trials, on a steady bench, to settle it."
            self._race(f"Mend what drifted, then race {listed(map(task.label, names))} again.", names, None)
            return
        if unscored := [name for name in names if name not in task.tried]:
            self.outlook = f"It takes scored trials of {listed(map(task.label, unscored))} to settle it."
            self._race(
                f"Find out why {listed(map(task.label, unscored))} got no score, then race again.",
                names,
                None,
            )
            return
        samples = [task.estimates[name].scored for name in names]
        self.more_trials, self.outlook = self._forecast(samples, "a new race")
        if self.outlook == _TOO_CLOSE:
            self.steps.append(
                NextStep(f"Choose among {listed(map(task.label, names))} on other grounds, such as speed.")
            )
            return
        advice = (
            f"Race {listed(map(task.label, names))} in new trials; adding to these would void their claims."
        )
        if self.more_trials:
            advice += (
                f" If they differ as much as they seem to, {self.more_trials} trials in all decide it four "
                "times in five."
            )
        self._race(advice, names, self.more_trials)

    def _forecast(self, samples: Sequence[Sequence[float]], study: str) -> tuple[int | None, str]:
        """The trials that a race of policies with such scores would take, and a sentence on them."""
        if min(map(len, samples)) < FEWEST_TO_MEASURE:
            return None, _TOO_FEW
        ordered = [np.sort(sample) for sample in samples]
        trials = trials_for_new_race(ordered, alpha=self._verdict.alpha, most=MAX_TRIALS)
        return trials, f"About {trials} trials in {study} would settle it." if trials else _TOO_CLOSE

    def _refit(self, reason: str) -> None:
        self.steps.append(
            NextStep(
                f"{reason}, fit the twin to a new recording of this arm (simreal capture, then simreal "
                "sysid) and match its cameras. Never tune it on trials that a verdict uses."
            )
        )

    def _race(self, advice: str, names: Sequence[str], budget: int | None) -> None:
        budget = budget or ROUNDS_TO_BEGIN_WITH * len(names)
        shortlist = ["--shortlist", len(names)] if len(names) > shortlist_size(budget) else []
        self._new_study(advice, names, "--budget", budget, *shortlist)

    def _new_study(self, advice: str, names: Sequence[str], *flags: object) -> None:
        """There is a command only if the policies come from one panel, or one study that has none."""
        runs = [self._task.evidence.policies[name] for name in names]
        panels, logs = {one.panel for one in runs}, {one.log for one in runs}
        chosen = [*(word for name in names for word in ("--policy", name)), *flags, *self._settings()]
        if len(logs) == 1 and (log := logs.pop()) and (study := log.plan.study):
            like = os.path.abspath(log.folder) if log.folder.name in ("", "..") else log.folder
            folder = self._free_folder(Path(like if log.plan.hardware_type == "real" else f"{like}-real"))
            words = [*_study_flags(log, study), *chosen, "--hardware-type", "real", "--out", folder]
            if Path(study.directory) != Path.cwd():
                advice += f" The policies are named as from {study.directory}."
            self.steps.append(NextStep(advice, _command("trials", *words)))
        elif len(panels) == 1 and (panel := panels.pop()):
            self._trials(advice, panel, self._free_folder(default_folder(panel, "real")), "real", *chosen)
        else:
            self.steps.append(NextStep(advice))

    def _free_folder(self, usual: Path) -> Path:
        numbered = (usual.with_name(f"{usual.name}-{number}") for number in itertools.count(2))
        folder = next(
            one for one in itertools.chain([usual], numbered) if not (one.exists() or one in self._folders)
        )
        self._folders.add(folder)
        return folder

    def _resume(self, log: TrialLog, advice: str, *flags: str) -> None:
        if (panel := panel_folder(log)) is None:
            command = _command("trials", log.folder, "--hardware-type", log.plan.hardware_type, *flags)
            self.steps.append(NextStep(advice, command))
        else:
            self._trials(advice, panel, log.folder, log.plan.hardware_type, *flags)

    def _trials(self, advice: str, panel: Path, folder: Path, hardware_type: str, *flags: object) -> None:
        if not has_plan(panel):
            advice += f" First put the panel back in {panel.resolve()}."
        out = [] if folder.resolve() == default_folder(panel, hardware_type).resolve() else ["--out", folder]
        command = _command("trials", panel, "--hardware-type", hardware_type, *flags, *out)
        self.steps.append(NextStep(advice, command))

    def _settings(self) -> list[object]:
        """The verdict's score and α, which its forecasts assume."""
        score, alpha = self._verdict.score, self._verdict.alpha
        return [
            *([] if score == DEFAULT_SCORE else ["--score", score]),
            *([] if alpha == DEFAULT_ALPHA else ["--alpha", alpha]),
        ]


def _study_flags(log: TrialLog, study: StudyInputs) -> Iterator[object]:
    """Those that give a new study this one's task, starts, cameras and loop."""
    yield from ("--task", study.task or log.folder / TASK_FILE_NAME)
    settings = {key: value for key, value in asdict(study.options).items() if value != getattr(_LOOP, key)}
    if study.dataset:
        settings = {"dataset": study.dataset.path, **study.dataset.options, **settings}
    for key, value in settings.items():
        yield from (f"--{key.replace('_', '-')}", value)
    for camera in study.cameras if log.plan.hardware_type == "real" else ():
        yield from ("--camera", camera)


def _command(*words: object) -> str:
    spelled = ["simreal"]
    for word in words:
        if isinstance(word, Path) and str(word).startswith("-"):
            spelled.append(f"./{word}")
        elif spelled[-1] == "--policy" and str(word).startswith("-"):
            spelled[-1] = f"--policy={word}"
        else:
            spelled.append(str(word))
    return shlex.join(spelled)
