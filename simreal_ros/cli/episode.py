"""Run one episode of a panel again, and write it as a video or a bag.

Example:
  simreal episode runs/panel --policy scripted --seed 7 --video seed7.mp4
  simreal episode runs/panel --policy scripted --seed 7 --factor shove --level 0.75 --bag seed7
"""

import argparse
import logging
from dataclasses import asdict
from pathlib import Path

from simreal_ros.cli._output import add_json_argument, emit
from simreal_ros.panels.folder import Panel
from simreal_ros.panels.reruns import choose_run, write_episode
from simreal_ros.report.panel_tables import episode_outcome
from simreal_ros.tasks.factors import FACTORS, VARIANTS

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("panel", type=Path, metavar="PANEL_DIR")
    parser.add_argument("--policy", metavar="NAME", help="needed where the panel has several")
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--video", type=Path, metavar="F.mp4", help="the cameras' views, side by side")
    parser.add_argument("--bag", type=Path, metavar="DIR", help="a new folder, for a rosbag2 recording")
    change = parser.add_mutually_exclusive_group()
    change.add_argument("--factor", choices=FACTORS, metavar="FACTOR", help="a factor of the ramps")
    change.add_argument("--variant", choices=VARIANTS, metavar="VARIANT", help=", ".join(VARIANTS))
    parser.add_argument("--level", type=float, help="the factor's, from 0 (none) to 1 (severe)")
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    panel = Panel(args.panel)
    episode = choose_run(panel, args.policy, args.seed, args.factor, args.level, args.variant or "")
    result, repeated = write_episode(panel, episode, args.video, args.bag)
    outputs = {"video": args.video, "bag": args.bag}
    values = {**episode._asdict(), **asdict(result), "repeated": repeated, **outputs}
    emit(args, values, episode_outcome(result))
    logger.info("Wrote %s", " and ".join(str(path) for path in outputs.values() if path))
