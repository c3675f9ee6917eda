"""Compare two panels seed by seed, and exit with 1 if the new one has lost a skill.

Policies are paired by name. Where each panel has one policy that the other lacks, those two are paired.
The exit code is 0 without a regression, 1 with one, and 2 for panels that cannot be compared.

Example:
  simreal compare runs/release runs/candidate
  simreal compare runs/panel runs/panel --old-policy old.yaml --new-policy new.yaml --margin 0.1 --strict
"""

import argparse
from dataclasses import asdict
from pathlib import Path

from simreal_ros.cli._output import add_json_argument, emit
from simreal_ros.panels.folder import Panel
from simreal_ros.panels.regression import compare_panels
from simreal_ros.report.regression import as_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", type=Path, metavar="OLD_PANEL")
    parser.add_argument("new", type=Path, metavar="NEW_PANEL")
    parser.add_argument("--old-policy", metavar="NAME", help="the policy of the old panel to compare")
    parser.add_argument("--new-policy", metavar="NAME", help="the policy of the new panel to compare")
    parser.add_argument(
        "--margin", type=float, default=0.05, help="a fall in score that is tolerated (default: 0.05)"
    )
    parser.add_argument("--alpha", type=float, default=0.05, help="the risk of a false alarm (default: 0.05)")
    parser.add_argument(
        "--strict", action="store_true", help="also fail unless a fall beyond the margin is ruled out"
    )
    add_json_argument(parser)


def run(args: argparse.Namespace) -> int:
    old, new = (Panel(path.parent if path.is_file() else path) for path in (args.old, args.new))
    policies = (args.old_policy, args.new_policy)
    check = compare_panels(old, new, *policies, margin=args.margin, alpha=args.alpha, strict=args.strict)
    emit(args, asdict(check), *as_text(check))
    return 0 if check.passed else 1
