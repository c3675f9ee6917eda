"""Run the whole loop on the emulated rig, and write one report.

It captures the arm, fits a twin, scores its fidelity on a paired run that the fit never saw, ranks two
policies in the twin, tries them on the arm, and gives the verdict. Each command is printed as it is run.
It takes a private ROS domain on loopback, so it can never command a real arm.

Example:
  simreal demo --out out/demo
"""

import argparse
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
from simreal_ros.nodes import require_ros

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Step:
    title: str
    why: str
    command: str
    page: str = ""


_PAIR = "ab --hardware-type emulated --policy sweep --mode shadow --duration 6 --no-use-cameras"
STEPS = (
    Step(
        "Capture the arm",
        "Steps, chirps and slow ramps, through the real driver's serial path.",
        "capture --hardware-type emulated --duration 15 --out capture",
    ),
    Step(
        "Record a paired run",
        "One policy drives the arm, and the default twin shadows its commands.",
        f"{_PAIR} --seed 0 --out pair-before",
    ),
    Step(
        "Fit a twin",
        "The servo model is fitted to both recordings.",
        "sysid capture pair-before --out twin.yaml",
    ),
    Step(
        "Record another paired run",
        "Other motions, which the fit never saw, now shadowed by the fitted twin.",
        f"{_PAIR} --seed 1 --twin twin.yaml --out pair-after",
    ),
    Step(
        "Score the twin's fidelity",
        "How closely the twin predicts the arm from its commands alone.",
        "fidelity pair-after --twin twin.yaml --report fidelity.html",
        "fidelity.html",
    ),
    Step(
        "Rank the policies in the twin",
        "Both meet the same 60 seeded starts. These scores say nothing about the arm yet.",
        "panel --task pick_place --policy scripted --policy scripted:skill=0.4 --seeds 60 --twin twin.yaml "
        "--out panel",
        "panel/report.html",
    ),
    Step(
        "Try them on the arm",
        "Three of the panel's starts, blinded, in random order, and scored without an operator.",
        "trials panel --hardware-type emulated --trials 3 --seed 1 --unattended --reset hand --camera-fps 10",
    ),
    Step(
        "Give the verdict",
        "What the panel and the trials together allow you to claim, and what to run next.",
        "verdict panel --report verdict.html",
        "verdict.html",
    ),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("out/demo"),
        metavar="DIR",
        help="gets report.html, and a new folder for each run's files (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> None:
    require_ros()
    folder = _new_folder(args.out)
    logger.info("No hardware is used: the arm is emulated. Working in %s", folder)
    outputs = []
    with signals_interrupt(), private_domain():
        for number, step in enumerate(STEPS, start=1):
            logger.info(
                "\n[%d/%d] %s. %s\n$ simreal %s", number, len(STEPS), step.title, step.why, step.command
            )
            start = time.monotonic()
            outputs.append((step, _run_step(step, folder), time.monotonic() - start))
    from simreal_ros.report.page import write_page

    report = args.out / "report.html"
    write_page(report, "demo.html", emulated=True, folder=folder.name, steps=outputs)
    print(f"\nThe report, which links the rest: {report.resolve()}")


def _new_folder(out: Path) -> Path:
    folder = next(path for number in itertools.count(1) if not (path := out / f"run-{number}").exists())
    folder.mkdir(parents=True)
    return folder


def _run_step(step: Step, folder: Path) -> str:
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
