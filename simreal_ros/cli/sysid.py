"""Fit a twin to recordings of one arm.

A first fit leaves a fifth of the data out, and its error there is reported. The twin is then fitted on
everything.

Example:
  simreal sysid recordings/capture --out twin.yaml
  simreal sysid my-lerobot-dataset --arm right --episodes 0-39 --out twin.yaml
"""

import argparse
import logging
from pathlib import Path

from simreal_ros.cli._flags import SOURCE_HELP, add_source_arguments, check_output, read_source
from simreal_ros.cli._output import add_json_argument, emit
from simreal_ros.report.fit import as_json, as_text
from simreal_ros.sysid.fit import METHODS, fit_twin
from simreal_ros.sysid.plausibility import doubts
from simreal_ros.sysid.screening import below_table
from simreal_ros.twin.file import save_twin

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", nargs="+", metavar="SOURCE", help=SOURCE_HELP)
    parser.add_argument("--out", type=Path, required=True, metavar="TWIN.yaml", help="the twin file to write")
    parser.add_argument(
        "--method",
        choices=METHODS,
        default="bayes",
        help="anneal is SIMPLER's method: slower, and of kp and damping alone (default: bayes)",
    )
    add_source_arguments(parser)
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    check_output(args.out, *args.sources, args.calibration)
    sources = [read_source(path, args) for path in args.sources]
    twin = fit_twin(*sources, method=args.method, name=args.out.stem, progress=True)
    save_twin(args.out, twin)
    for note in filter(None, (below_table(source, twin.geometry_on()) for source in sources)):
        logger.info("%s", note)
    summary = as_json(twin, args.out) | {"warnings": doubts(twin, sources)}
    emit(args, summary, *as_text(twin, args.out, args.calibration))
