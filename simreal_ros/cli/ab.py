"""Run one policy on the twin and on the arm, and record both sides in one bag an episode.

This is what ab.launch.py starts. Each episode waits for the arm to be enabled, homes it, and copies its pose
to the twin. `shadow` gives the twin the arm's applied commands, which isolates the control gap; `closed_loop`
gives each side its own instance of the policy, with the same seed. Episodes last 10 s unless told otherwise.
It ends with each episode's tracking gap and, given a task, both sides' scores. These go into DIR/scores.csv,
which `simreal verdict DIR` reads.

Example:
  simreal ab --policy sweep --mode shadow --out out/pair
  simreal ab --hardware-type real --calibration my_follower --policy sweep --episodes 3 --out out/ab
"""

import argparse
from dataclasses import asdict
from pathlib import Path

from simreal_ros.cli._output import add_json_argument, emit
from simreal_ros.cli._policy import add_loop_arguments, read_loop_options
from simreal_ros.cli._rig import add_graph_arguments, graph_options
from simreal_ros.episodes.bags.writer import bag_number, next_bag_folder
from simreal_ros.episodes.source import load_source
from simreal_ros.graph.options import AB_DEFAULTS, AB_OPTIONS
from simreal_ros.nodes.startup import run_graph
from simreal_ros.panels import scores
from simreal_ros.panels.recorded import read_rows, stored_scores
from simreal_ros.report.recorded import as_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_graph_arguments(parser, [name for name in AB_OPTIONS if name != "record"], AB_DEFAULTS)
    parser.add_argument(
        "--out", "--record", dest="record", required=True, metavar="DIR", help="where the bags go"
    )
    add_json_argument(parser)
    add_loop_arguments(parser)


def run(args: argparse.Namespace) -> None:
    options = graph_options(args, AB_OPTIONS, **vars(read_loop_options(args)))
    folder = Path(options.record).expanduser()
    table, first = folder / scores.FILE_NAME if options.task else None, next_bag_folder(folder)
    if table:
        read_rows(table)  # Refuses another table, before the arm moves.
    run_graph(options, yes=args.yes, paired=True)
    entries = stored_scores(load_source(folder, episodes=f"{bag_number(first)}-"))
    result = {"episodes": [asdict(entry) for entry in entries], "scores": table}
    emit(args, result, *as_text(entries), f"Wrote {table}, for `simreal verdict`." if table else "")
