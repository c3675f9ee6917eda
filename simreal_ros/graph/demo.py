"""The commands that ``simreal demo`` runs, and running them in turn."""

import itertools
import logging
import re
import shlex
import shutil
import signal
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from simreal_ros.arm.profile import profile_path
from simreal_ros.errors import SimrealError
from simreal_ros.graph.isolation import private_domain
from simreal_ros.graph.supervisor import signals_interrupt, simreal_command, start_child
from simreal_ros.share import share_path

logger = logging.getLogger(__name__)

PANEL, VERDICT = "panel", "verdict.html"
_CALIBRATION = "arm.json"
_RESULT = re.compile(r"^warning: .*|Progress \d.*success\.|No score: .*", re.MULTILINE)
"""What is shown of a log: the command's own warnings, and the scores that ``up`` only logs."""
_PROGRESS = re.compile(r"\d+ of \d+ runs are done|Running \S+ with seed \d+")


@dataclass(frozen=True)
class DemoStep:
    title: str
    why: str
    command: str
    page: str = ""


@dataclass(frozen=True, kw_only=True)
class FinishedStep:
    step: DemoStep
    output: str
    seconds: float
    log: Path


_RIG = "--hardware-type emulated --camera top --camera-fps 10"
# A race takes 12 trials at the least, in real time. So the policies are far apart, and the trials are short.
STEPS = (
    DemoStep(
        "Record demonstrations",
        "A script stands in for your hand, and drives the emulated arm through the real driver.",
        f"up {_RIG} --task pick_place --policy scripted --episodes 4 --duration 6 --seed 1000 --record demos",
    ),
    DemoStep(
        "Mirror the bench",
        "The joints alone give a twin of the arm, and the task. These policies need no pictures.",
        "mirror demos --no-videos --time-limit 7 --out bench",
        "bench/report.html",
    ),
    DemoStep(
        "Rank the policies in the twin",
        "A good script and a clumsy one stand in for your checkpoints, and meet the same starts.",
        f"panel --task bench/task.yaml --twin bench/twin.yaml --calibration {_CALIBRATION} "
        f"--policy scripted --policy scripted:skill=0.2 --seeds 210 --out {PANEL}",
        f"{PANEL}/report.html",
    ),
    DemoStep(
        "Race them on the arm",
        "Trials in random order, scored by the camera, until the best is known or 20 are spent.",
        f"trials {PANEL} {_RIG} --budget 20 --score success --seed 1 --unattended --reset hand",
    ),
    DemoStep(
        "Give the verdict",
        "What the trials allow you to claim, and how well the twin foresaw them.",
        f"verdict {PANEL} --clip-seconds 1 --report {VERDICT}",
        VERDICT,
    ),
)


def run_demo(out: Path, steps: Sequence[DemoStep] = STEPS) -> tuple[Path, list[FinishedStep]]:
    """Run the steps in a new folder under ``out``, and return it with what each one gave."""
    folder = next(path for number in itertools.count(1) if not (path := out / f"run-{number}").exists())
    (folder / "logs").mkdir(parents=True)
    calibration = share_path("config", "emulated_calibration.json")
    shutil.copy(calibration, folder / _CALIBRATION)
    shutil.copy(profile_path(calibration), profile_path(folder / _CALIBRATION))
    logger.info("No hardware is used: the arm is emulated. The files and logs go to %s", folder)
    finished = []
    with signals_interrupt(), private_domain():
        for number, step in enumerate(steps, start=1):
            print(f"\n[{number}/{len(steps)}] {step.title}. {step.why}\n$ simreal {step.command}", flush=True)
            finished.append(
                _run_step(step, folder, folder / "logs" / f"{number}-{step.command.split()[0]}.log")
            )
    return folder, finished


def _run_step(step: DemoStep, folder: Path, log: Path) -> FinishedStep:
    """Show the command's result, or its whole log if it fails."""
    command, start = [*simreal_command(), *shlex.split(step.command)], time.monotonic()
    with (
        log.open("wb") as stderr,
        start_child(command, stdout=subprocess.PIPE, stderr=stderr.fileno(), folder=folder) as child,
    ):
        try:
            printed = _wait(child, log)
        except KeyboardInterrupt:
            child.send_signal(signal.SIGINT)
            child.communicate()
            raise
    logged = log.read_text(errors="replace")
    output = "\n".join([*_RESULT.findall(logged), printed]).strip()
    if child.returncode:
        logger.info("%s", (printed + logged).rstrip())
        raise SimrealError(f"`simreal {step.command}` failed. Its log is above, and in {log}.")
    print(output, flush=True)
    return FinishedStep(step=step, output=output, seconds=time.monotonic() - start, log=log)


def _wait(child: subprocess.Popen[bytes], log: Path) -> str:
    """Return what the child printed. Until then, a terminal shows the time and how far it has got."""
    with tqdm(bar_format="{elapsed} {desc}", leave=False, disable=None) as status:
        while True:
            try:
                return child.communicate(timeout=1)[0].decode()
            except subprocess.TimeoutExpired:
                status.set_description_str("".join(_PROGRESS.findall(log.read_text(errors="replace"))[-1:]))
