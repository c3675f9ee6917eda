"""The commands that ``simreal demo`` runs, and running them in turn."""

import itertools
import logging
import shlex
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from simreal_ros.errors import SimrealError
from simreal_ros.graph.isolation import private_domain
from simreal_ros.graph.supervisor import signals_interrupt, simreal_command, start_child

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class DemoStep:
    title: str
    why: str
    command: str
    page: str = ""


_PAIR = "ab --hardware-type emulated --policy sweep --mode shadow --duration 6 --no-use-cameras"
STEPS = (
    DemoStep(
        "Capture the arm",
        "Steps, chirps and slow ramps, through the real driver's serial path.",
        "capture --hardware-type emulated --duration 15 --out capture",
    ),
    DemoStep(
        "Record a paired run",
        "One policy drives the arm, and the default twin shadows its commands.",
        f"{_PAIR} --seed 0 --out pair-before",
    ),
    DemoStep(
        "Fit a twin",
        "The servo model is fitted to both recordings.",
        "sysid capture pair-before --out twin.yaml",
    ),
    DemoStep(
        "Record another paired run",
        "Other motions, which the fit never saw, now shadowed by the fitted twin.",
        f"{_PAIR} --seed 1 --twin twin.yaml --out pair-after",
    ),
    DemoStep(
        "Score the twin's fidelity",
        "How closely the twin predicts the arm from its commands alone.",
        "fidelity pair-after --twin twin.yaml --report fidelity.html",
        "fidelity.html",
    ),
    DemoStep(
        "Rank the policies in the twin",
        "Both meet the same 60 seeded starts. These scores say nothing about the arm yet.",
        "panel --task pick_place --policy scripted --policy scripted:skill=0.4 --seeds 60 --twin twin.yaml "
        "--out panel",
        "panel/report.html",
    ),
    DemoStep(
        "Race them on the arm",
        "A budget of six trials, blinded, in random order, and scored without an operator.",
        "trials panel --hardware-type emulated --budget 6 --seed 1 --unattended --reset hand --camera-fps 10",
    ),
    DemoStep(
        "Give the verdict",
        "What the panel and the trials together allow you to claim, and what to run next.",
        "verdict panel --report verdict.html",
        "verdict.html",
    ),
)


def run_demo(out: Path) -> tuple[Path, list[tuple[DemoStep, str, float]]]:
    """Run the steps in a new folder under ``out``. Returns it, and each step with its output and seconds."""
    folder = next(path for number in itertools.count(1) if not (path := out / f"run-{number}").exists())
    folder.mkdir(parents=True)
    logger.info("No hardware is used: the arm is emulated. Working in %s", folder)
    outputs = []
    with signals_interrupt(), private_domain():
        for number, step in enumerate(STEPS, start=1):
            logger.info(
                "\n[%d/%d] %s. %s\n$ simreal %s", number, len(STEPS), step.title, step.why, step.command
            )
            start = time.monotonic()
            outputs.append((step, _run_step(step, folder), time.monotonic() - start))
    return folder, outputs


def _run_step(step: DemoStep, folder: Path) -> str:
    """Show what the command prints, and return it."""
    command = [*simreal_command(), *shlex.split(step.command)]
    with start_child(command, stdout=subprocess.PIPE, folder=folder) as child:
        try:
            output = child.communicate()[0].decode()
        except KeyboardInterrupt:
            child.send_signal(signal.SIGINT)
            child.communicate()
            raise
    print(output, end="", flush=True)
    if child.returncode:
        raise SimrealError(f"`simreal {step.command}` failed, for the reason given above.")
    return output
