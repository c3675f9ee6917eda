"""Serve a LeRobot checkpoint over openpi's websocket protocol.

Run it in LeRobot's environment; it needs no ROS. Any command then takes --policy ws://127.0.0.1:8000.
If SIMREAL_API_KEY is set, clients must have the same key. It serves until interrupted.

Example:
  simreal serve outputs/train/act_pick --units degrees --rate 30 --camera front=top
"""

import argparse
import importlib.util
import logging
import os
import re
from pathlib import Path

from simreal_ros.arm.units import UNITS
from simreal_ros.errors import InputError, SimrealError
from simreal_ros.plugins import describe_error
from simreal_ros.policies.interface import Announcement
from simreal_ros.policies.wire import API_KEY_VARIABLE
from simreal_ros.serving.checkpoint import Given, describe_checkpoint, find_checkpoint
from simreal_ros.serving.server import PolicyServer

logger = logging.getLogger(__name__)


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
        metavar="NAME=top|wrist|none",
        help="which camera of the rig stands for one of the checkpoint's; may be repeated",
    )
    trained.add_argument("--image-size", type=_size, metavar="WxH", help="the size of the recorded frames")


def _camera(text: str) -> tuple[str, str]:
    theirs, equals, ours = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write it like front=top, not {text!r}")
    return theirs.removeprefix("observation.images."), ours


def _size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+)[xX](\d+)", text)):
        raise argparse.ArgumentTypeError(f"write it like 640x480, not {text!r}")
    return int(match[1]), int(match[2])


def run(args: argparse.Namespace) -> None:
    if importlib.util.find_spec("lerobot") is None:
        raise SimrealError(
            "LeRobot is not installed here. In LeRobot's environment, from a clone of simreal_ros, run\n"
            "  pip install msgpack pydantic pyyaml 'websockets>=15' && pip install --no-deps .\n"
            "and then `simreal serve` there."
        )
    folder = find_checkpoint(args.checkpoint)
    given = Given(
        units=args.units,
        rate=args.rate,
        cameras=dict(args.camera),
        image_size=args.image_size,
        dataset=args.dataset,
        instruction=args.instruction,
    )
    announcement = describe_checkpoint(folder, given).model_copy(
        update={"checkpoint": args.checkpoint[-500:]}
    )
    key = os.environ.get(API_KEY_VARIABLE, "").strip()
    if not key and not args.host.startswith("127.") and args.host not in ("localhost", "::1"):
        logger.warning(
            "Anyone who can reach this host may use the policy. Set %s to stop that.", API_KEY_VARIABLE
        )
    server = _load(folder, announcement, args.device, key)
    server.run(args.host, args.port, lambda url: print(f"Serving at {url}", flush=True))


def _load(folder: Path, announcement: Announcement, device: str | None, key: str) -> PolicyServer:
    logger.info("Loading %s", folder)
    # LeRobot gives the root logger a handler, which would print our lines a second time.
    logging.getLogger("simreal_ros").propagate = False
    os.environ["TORCH_FORCE_WEIGHTS_ONLY_LOAD"] = "1"
    try:
        from simreal_ros.serving.lerobot_model import LeRobotModel

        model = LeRobotModel(folder, device)
        announcement = announcement.model_copy(update={"history": model.history})
        server = PolicyServer(model.new_session, announcement, key)
        steps = len(server.warm_up())
    except Exception as error:
        raise InputError(f"LeRobot cannot run {folder}: {describe_error(error)}") from error
    cameras = [
        f"{name} at {size[0]}x{size[1]}" for name, c in announcement.cameras.items() if (size := c.size)
    ]
    logger.info(
        f"{announcement.family} on {model.device}: {announcement.units} at {announcement.rate:g} Hz, "
        f"{steps} actions a call, cameras: {', '.join(cameras) or 'none'}."
    )
    return server
