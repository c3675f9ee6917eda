"""Run one episode of a panel again, and write it as a video or a bag.

Example:
  simreal episode runs/panel --policy scripted --seed 7 --video seed7.mp4
  simreal episode runs/panel --policy scripted --seed 7 --factor shove --level 0.75 --bag seed7
"""

import argparse
import logging
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from simreal_ros.cli._output import add_json_argument, emit
from simreal_ros.errors import InputError
from simreal_ros.tasks.factors import FACTORS, VARIANTS

if TYPE_CHECKING:
    from simreal_ros.panels.folder import Panel
    from simreal_ros.panels.plan import Run

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("panel", type=Path, metavar="PANEL_DIR")
    parser.add_argument("--policy", metavar="NAME", help="needed where the panel has several")
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--video", type=Path, metavar="F.mp4", help="the top and wrist views, side by side")
    parser.add_argument("--bag", type=Path, metavar="DIR", help="a new folder, for a rosbag2 recording")
    change = parser.add_mutually_exclusive_group()
    change.add_argument("--factor", choices=FACTORS, metavar="FACTOR", help="a factor of the ramps")
    change.add_argument("--variant", choices=VARIANTS, metavar="VARIANT", help=", ".join(VARIANTS))
    parser.add_argument("--level", type=float, help="the factor's, from 0 (none) to 1 (severe)")
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    from simreal_ros.panels.folder import Panel

    _check_outputs(args.video, args.bag)
    panel = Panel(args.panel)
    episode = _choose(panel, args)
    panel.check_policy(episode.policy)
    outputs = {"video": args.video, "bag": args.bag}
    paths = {kind: str(path.resolve()) for kind, path in outputs.items() if path is not None}
    result = panel.rerun({episode: paths}, workers=1)[episode]
    if not all(Path(path).exists() for path in paths.values()):
        raise InputError(f"The episode could not be written, because its policy {result.failure}.")
    recorded = panel.results.get(episode)
    repeated = recorded and (recorded.progress, recorded.final_distance) == (
        result.progress,
        result.final_distance,
    )
    if recorded and not repeated:
        logger.warning("This run differs from the panel's, whose progress was %.3f.", recorded.progress)
    text = f"Progress {result.progress:.3f}, {'a success' if result.success else 'no success'}."
    emit(
        args,
        {**episode._asdict(), **asdict(result), "repeated": repeated, **outputs},
        text + (f" Failure: {result.failure}" if result.failure else ""),
    )
    logger.info("Wrote %s", " and ".join(str(path) for path in outputs.values() if path))


def _check_outputs(video: Path | None, bag: Path | None) -> None:
    if video is None and bag is None:
        raise InputError("Say what to write, with --video F.mp4, --bag DIR or both.")
    if video is not None and video.suffix.lower() != ".mp4":
        raise InputError(f"The video is an MP4 file, so {video} should end in .mp4.")
    if bag is not None and bag.exists():
        raise InputError(f"{bag} exists, and a bag is never overwritten. Give a new folder.")


def _choose(panel: "Panel", args: argparse.Namespace) -> "Run":
    from simreal_ros.panels.plan import Run
    from simreal_ros.tasks.factors import Perturbation

    if args.policy is None and len(panel.policies) > 1:
        raise InputError(
            f"{args.panel} has the policies {', '.join(panel.policies)}. Choose one with --policy."
        )
    if args.seed not in panel.seeds:
        raise InputError(f"{args.panel} has the seeds 0 to {panel.seeds[-1]}, and not {args.seed}.")
    if (args.factor is None) != (args.level is None):
        raise InputError("--factor and --level go together, as in --factor mass --level 0.5.")
    policy = args.policy or next(iter(panel.policies))
    if args.factor is None or not Perturbation(args.factor, args.level).level:
        return Run(policy, args.seed, variant=args.variant or "")
    return Run(policy, args.seed, args.factor, args.level)
