"""Loading a checkpoint into a policy server."""

import importlib.metadata
import importlib.util
import logging
import os
from collections.abc import Callable
from functools import partial

from simreal_ros.errors import InputError, SimrealError
from simreal_ros.plugins import describe_error
from simreal_ros.policies.wire import API_KEY_VARIABLE
from simreal_ros.serving.checkpoint import TrainingSettings, describe_checkpoint, find_checkpoint
from simreal_ros.serving.server import ModelSession, PolicyServer
from simreal_ros.serving.zero import OldZeroSession

logger = logging.getLogger(__name__)


def load_server(checkpoint: str, given: TrainingSettings, *, device: str | None, host: str) -> PolicyServer:
    """A warmed-up server for a checkpoint's folder or Hub name. Warns if ``host`` would be open to all."""
    if importlib.util.find_spec("lerobot") is None:
        raise SimrealError(
            "LeRobot is not installed here. In LeRobot's environment, from a clone of simreal_ros, run\n"
            "  pip install beautifulsoup4 msgpack pydantic pyyaml 'websockets>=15'\n"
            "  pip install --no-deps .\n"
            "and then `simreal serve` there."
        )
    folder = find_checkpoint(checkpoint)
    announcement = describe_checkpoint(folder, given).model_copy(update={"checkpoint": checkpoint[-500:]})
    key = os.environ.get(API_KEY_VARIABLE, "").strip()
    if not key and not host.startswith("127.") and host not in ("localhost", "::1"):
        logger.warning(
            "Anyone who can reach this host may use the policy. Set %s to stop that.", API_KEY_VARIABLE
        )
    logger.info("Loading %s", folder)
    # LeRobot gives the root logger a handler, which would print our lines a second time.
    logging.getLogger("simreal_ros").propagate = False
    os.environ["TORCH_FORCE_WEIGHTS_ONLY_LOAD"] = "1"
    try:
        from simreal_ros.serving.lerobot_model import LeRobotModel
    except Exception as error:
        raise SimrealError(
            f"Cannot import {_lerobot()}, whatever the checkpoint: {describe_error(error)}. Serving needs "
            "LeRobot 0.4 or later, with its dependencies."
        ) from error
    try:
        model = LeRobotModel(folder, device)
        announcement = announcement.model_copy(update={"history": model.history})
        new_session: Callable[[], ModelSession] = model.new_session
        if announcement.old_zero:
            new_session = partial(OldZeroSession, new_session, announcement)
        server = PolicyServer(new_session, announcement, key)
        steps = len(server.warm_up())
    except Exception as error:
        raise InputError(
            f"LeRobot cannot run {folder}: {describe_error(error)}. This is {_lerobot()}."
        ) from error
    cameras = [
        f"{name} at {size[0]}x{size[1]}" for name, c in announcement.cameras.items() if (size := c.size)
    ]
    logger.info(
        f"{announcement.family} on {model.device}: {announcement.units} at {announcement.rate:g} Hz, "
        f"{steps} actions a call, cameras: {', '.join(cameras) or 'none'}."
    )
    return server


def _lerobot() -> str:
    try:
        return f"LeRobot {importlib.metadata.version('lerobot')}"
    except importlib.metadata.PackageNotFoundError:
        return "an uninstalled copy of LeRobot"
