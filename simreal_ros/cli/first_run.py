"""Go through the first-run checklist on a physical arm, and write one file for a report.

The steps are doctor, the table and the rest pose, a small motion, a stop, and only then a capture and a fit.
It asks before each motion, and ends at the first step that does not pass, with exit code 1.
first-run.json holds what each step found, and no pictures or personal paths.

Example:
  simreal first-run --port /dev/ttyACM0
  simreal first-run --port /dev/ttyACM0 --calibration my_follower --out first-run
"""

import argparse
import contextlib
from pathlib import Path

from simreal_ros.cli._flags import HELD_CALIBRATION_HELP, add_port_argument
from simreal_ros.cli._output import format_table
from simreal_ros.first_run.checklist import TWIN, Checklist
from simreal_ros.first_run.report import FirstRunReport
from simreal_ros.graph.options import GraphOptions, RigOptions
from simreal_ros.nodes import require_ros
from simreal_ros.nodes.startup import open_rig
from simreal_ros.rig import terminal
from simreal_ros.rig.protocol import Rig
from simreal_ros.servo.identity import KnownArm, named_arm
from simreal_ros.sysid.excitation import USUAL, check_duration


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_port_argument(parser)
    parser.add_argument("--calibration", metavar="F", help=HELD_CALIBRATION_HELP)
    parser.add_argument(
        "--out", type=Path, default="first-run", metavar="DIR", help="where to write (default: first-run)"
    )
    parser.add_argument(
        "--duration",
        type=float,
        default=USUAL,
        metavar="SECONDS",
        help=f"of the capture (default: {USUAL:g})",
    )


def run(args: argparse.Namespace) -> int:
    def rig(arm: KnownArm, record: Path) -> contextlib.AbstractContextManager[Rig]:
        graph = GraphOptions(hardware_type="real", usb_port=args.port, calibration=str(arm.path))
        return open_rig(RigOptions(graph=graph, yes=True), record=record)  # The checklist has asked.

    require_ros()
    check_duration(args.duration)
    arm = named_arm(args.calibration) if args.calibration else None
    checklist = Checklist(args.port, arm, args.out, prompter=terminal, open_rig=rig)
    terminal.say("Clamp the base, check the supply against the servos' label, and keep a hand near its plug.")
    try:
        checklist.run(args.duration)
    finally:
        print(_text(checklist.report))
    return 0 if checklist.report.passed else 1


def _text(report: FirstRunReport) -> str:
    steps = report.steps
    lines = ["", format_table(("step", "outcome"), [(name, s["outcome"].value) for name, s in steps.items()])]
    lines += [step["problem"] for step in steps.values() if "problem" in step]
    if held_out := steps["fit"].get("held_out"):
        twin = report.path.with_name(TWIN)
        lines.append(
            f"{twin} follows this {report.backend} arm to {held_out['mae_deg']:.2f}° on held-out data."
        )
    return "\n".join([*lines, f"Attach {report.path} to any report. It has no pictures or personal paths."])
