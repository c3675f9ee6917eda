"""Serve a LeRobot checkpoint over openpi's websocket protocol.

--policy takes a checkpoint's folder, so this is needed only on another host, or to keep a model loaded.
Run it in LeRobot's environment; it needs no ROS. Any command then takes --policy ws://127.0.0.1:8000.
If SIMREAL_API_KEY is set, clients must have the same key. It serves until interrupted.

Example:
  simreal serve outputs/train/act_pick --units degrees --rate 30
  simreal serve outputs/train/act_pick --camera front=top   # its front is the rig's top
"""

import argparse
from pathlib import Path

from simreal_ros.arm.cameras import parse_size
from simreal_ros.arm.units import UNITS
from simreal_ros.cli._flags import explained, from_flags
from simreal_ros.policies.checkpoints.description import TrainingSettings
from simreal_ros.serving.startup import load_server


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checkpoint", help="a checkpoint's or a training run's folder, or a name on the Hub")
    parser.add_argument("--host", default="127.0.0.1", help="address to listen on (default: %(default)s)")
    parser.add_argument("--port", type=int, default=8000, help="0 takes a free one (default: %(default)s)")
    parser.add_argument("--device", help="such as cpu or cuda:1 (default: a GPU if there is one)")
    parser.add_argument("--instruction", default="", help="the prompt for requests that carry none")
    trained = parser.add_argument_group("what it was trained with, where its files do not say")
    trained.add_argument("--dataset", type=Path, metavar="DIR", help="the training dataset, if it has moved")
    trained.add_argument("--units", choices=UNITS)
    trained.add_argument("--rate", type=float, metavar="HZ")
    trained.add_argument(
        "--camera",
        type=_camera,
        action="append",
        default=[],
        metavar="NAME=RIG_NAME|none",
        help="the rig's camera for one of the checkpoint's, if its name differs; may be repeated",
    )
    size = explained(parse_size, smallest=1)
    trained.add_argument("--image-size", type=size, metavar="WxH", help="the size of the recorded frames")


def _camera(text: str) -> tuple[str, str]:
    theirs, equals, ours = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write it like front=top, not {text!r}")
    return theirs.removeprefix("observation.images."), ours


def run(args: argparse.Namespace) -> None:
    given = from_flags(TrainingSettings, args, cameras=dict(args.camera))
    server = load_server(args.checkpoint, given, device=args.device, host=args.host)
    server.run(args.host, args.port, lambda url: print(f"Serving at {url}", flush=True))
