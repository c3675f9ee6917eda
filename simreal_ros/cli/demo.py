"""Run the whole loop on the emulated rig, and write one report.

It captures the arm, fits a twin, scores its fidelity on a paired run that the fit never saw, ranks two
policies in the twin, tries them on the arm, and gives the verdict. Each command is printed as it is run.
It takes a private ROS domain on loopback, so it can never command a real arm.

Example:
  simreal demo --out out/demo
"""

import argparse
from pathlib import Path

from simreal_ros.graph.demo import run_demo
from simreal_ros.nodes import require_ros
from simreal_ros.report.page import write_page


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
    folder, outputs = run_demo(args.out)
    report = args.out / "report.html"
    write_page(report, "demo.html", emulated=True, folder=folder.name, steps=outputs)
    print(f"\nThe report, which links the rest: {report.resolve()}")
