"""Score a twin against recordings, or a paired recording's two sides against each other.

Each episode is replayed open loop from its first position, as `simreal replay` does it. Those in
which the arm picks something up are replayed again with an object, to count how often the twin carries it.

Example:
  simreal fidelity my-lerobot-dataset --episodes 40-49 --twin twin.yaml --report fidelity.html
  simreal fidelity today --twin twin.yaml --earlier last-month
"""

import argparse
from functools import partial
from pathlib import Path

from simreal_ros.cli._flags import SOURCE_HELP, TWIN_HELP, add_source_arguments, check_output, read_source
from simreal_ros.cli._output import add_json_argument, emit
from simreal_ros.mirror.validation import score_contacts
from simreal_ros.report import contacts as contact_report
from simreal_ros.report.fidelity_tables import as_text
from simreal_ros.sysid.fidelity import score_fidelity
from simreal_ros.sysid.summary import summarise
from simreal_ros.twin.file import load_twin


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help=SOURCE_HELP)
    parser.add_argument(
        "--twin", help=f"{TWIN_HELP}; without it, a pair's sim side, or else the default twin"
    )
    parser.add_argument("--report", type=Path, metavar="F.html", help="also write a page with plots")
    parser.add_argument(
        "--earlier",
        metavar="SOURCE",
        help="all of an earlier recording of this arm, to measure drift since then",
    )
    add_source_arguments(parser)
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    if args.report:
        check_output(args.report, args.source, args.twin, args.earlier, args.calibration)
    twin = load_twin(args.twin) if args.twin else None
    read = partial(read_source, args=args, likely_calibration=twin.likely_calibration if twin else None)
    source = read(args.source)
    earlier = read(args.earlier, episodes=None) if args.earlier else None
    fidelity = score_fidelity(source, twin, earlier=earlier, progress=True)
    contacts = score_contacts(source, fidelity.twin, progress=True) if fidelity.twin else None
    summary = summarise(fidelity) | {"replay": contacts and contacts.summary()}
    if args.report:
        from simreal_ros.report.fidelity import write_fidelity_report  # matplotlib is slow to import.

        write_fidelity_report(args.report, fidelity, summary, contacts)
    wrote = f"Wrote {args.report}." if args.report else ""
    grasps = contact_report.as_text(contacts) if contacts and contacts.lifts else ()
    emit(args, {**summary, "report": args.report}, *as_text(summary), *grasps, wrote)
