"""Export a twin as plain MJCF, and say what MJCF cannot express and what that costs.

The file needs only MuJoCo. Its six position actuators take goal angles in radians.

Example:
  simreal mjcf twin.yaml --out so101.xml
"""

import argparse
import math
from pathlib import Path

from simreal_ros import files
from simreal_ros.cli._flags import TWIN_HELP, check_output
from simreal_ros.cli._output import add_json_argument, emit
from simreal_ros.sysid.mjcf import describe_losses, export_mjcf
from simreal_ros.twin.file import load_twin


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("twin", metavar="TWIN", help=TWIN_HELP)
    parser.add_argument("--out", type=Path, required=True, metavar="F.xml", help="the file to write")
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    check_output(args.out, args.twin)
    twin = load_twin(args.twin)
    export = export_mjcf(twin)
    files.write_text(args.out, export.xml)
    cost = math.degrees(export.cost)
    wrote = f"Wrote {args.out}, the twin of an emulated arm." if twin.emulated else f"Wrote {args.out}."
    result = {"out": args.out, "emulated": twin.emulated, "cannot_express": export.lost, "cost_deg": cost}
    emit(args, result, "\n".join([wrote, *describe_losses(export.lost, export.cost)]))
