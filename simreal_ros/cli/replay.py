"""Predict positions from a source's commands and each episode's first position.

Writes a trajectory CSV with one row for each row read, in the source's units. Later positions are never
read, and may be empty.

Example:
  simreal replay commands.csv --twin twin.yaml --out predicted.csv
"""

import argparse
import logging
from pathlib import Path

from simreal_ros.cli._flags import SOURCE_HELP, TWIN_HELP, add_source_arguments, check_output, read_source
from simreal_ros.cli._output import add_json_argument, emit

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help=SOURCE_HELP)
    parser.add_argument("--twin", default="default", help=TWIN_HELP)
    parser.add_argument("--out", type=Path, required=True, metavar="F.csv", help="the CSV to write")
    add_source_arguments(parser)
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    from simreal_ros.episodes.prediction import write_prediction
    from simreal_ros.sysid.replay import replay
    from simreal_ros.twin.file import load_twin, settings_warning

    check_output(args.out, args.source, args.twin, args.calibration)
    twin = load_twin(args.twin)
    source = read_source(args.source, args, commands_only=True, likely_calibration=twin.likely_calibration)
    if mismatch := settings_warning(twin, source.settings, str(source.path)):
        logger.warning("%s", mismatch)
    rows = write_prediction(args.out, source, replay(twin, source, progress=True))
    emulated = twin.emulated or source.backend == "emulated"
    result = {"out": args.out, "rows": rows, "units": source.units, "twin": twin.name, "emulated": emulated}
    text = f"Wrote {rows:,} rows in {source.units} to {args.out}, as the twin {twin.name!r} predicts them"
    emit(args, result, f"{text}{' (emulated)' if emulated else ''}.")
