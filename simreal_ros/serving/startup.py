"""What ``simreal serve`` does before it listens."""

import importlib.util
import logging
import os

from simreal_ros.errors import SimrealError
from simreal_ros.policies.checkpoints.description import (
    TrainingSettings,
    describe_checkpoint,
    find_checkpoint,
)
from simreal_ros.policies.wire import API_KEY_VARIABLE
from simreal_ros.serving.loading import load_model
from simreal_ros.serving.server import PolicyServer

logger = logging.getLogger(__name__)


def load_server(checkpoint: str, given: TrainingSettings, *, device: str | None, host: str) -> PolicyServer:
    """A warmed-up server for a checkpoint's folder or Hub name. Warns if ``host`` would be open to all."""
    if importlib.util.find_spec("lerobot") is None:
        raise SimrealError(
            "LeRobot is not installed here. On this host no server is needed: give --policy the checkpoint's "
            "folder. To serve another, in LeRobot's environment and from a clone of simreal_ros, run\n"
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
    server, summary = load_model(folder, announcement.served(), device)
    logger.info("%s", summary)
    return server
