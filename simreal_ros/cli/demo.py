"""Find the better of two policies on the emulated rig, in about four minutes.

It records demonstrations, mirrors them into a twin and a task, ranks the policies in that twin, and races
them on the arm. Each command is shown with its result, and its log is kept in a file. The page opens with the
verdict, and clips of the rig beside the twin. It takes a private ROS domain on loopback, so it can never
command a real arm.

Example:
  simreal demo --out out/demo
"""

import argparse
import math
from collections.abc import Sequence
from pathlib import Path

from simreal_ros.graph.demo import PANEL, VERDICT, FinishedStep, run_demo
from simreal_ros.nodes import require_ros
from simreal_ros.report.demo import write_demo_page
from simreal_ros.report.verdict import task_sections
from simreal_ros.verdict.claims import decide
from simreal_ros.verdict.clips import clips_folder, film_trials
from simreal_ros.verdict.gathering import gather


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        default="out/demo",
        metavar="DIR",
        help="gets report.html, and a new folder for each run's files (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> None:
    require_ros()
    folder, steps = run_demo(args.out)
    conclude(args.out / "report.html", folder, steps)


def conclude(page: Path, folder: Path, steps: Sequence[FinishedStep]) -> None:
    """Film the first round, which is chosen for no result, and write the page."""
    verdict = decide(gather([folder / PANEL]))
    [task], [section] = verdict.tasks, task_sections(verdict)
    [clips] = film_trials([task.evidence], clips_folder(folder / VERDICT), math.inf, trial=1)
    write_demo_page(page, folder, steps, task, section, clips)
    print(f"\n{section.choice} {section.confidence}\nThat answer, with clips: {page.resolve()}")
