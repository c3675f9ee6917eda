"""Loading a checkpoint's model into a policy server."""

import importlib.metadata
import logging
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from simreal_ros.errors import InputError, SimrealError
from simreal_ros.plugins import describe_error
from simreal_ros.policies.served import Served
from simreal_ros.policies.wire import API_KEY_VARIABLE
from simreal_ros.serving.server import ModelSession, PolicyServer
from simreal_ros.serving.zero import OldZeroSession


def load_model(folder: Path, served: Served, device: str | None) -> tuple[PolicyServer, str]:
    """A warmed-up server, and a sentence that says what it serves."""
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
        announced: dict[str, Any] = served.announced | {"history": model.history}
        served = replace(served, announced=announced, history=model.history)
        new_session: Callable[[], ModelSession] = model.new_session
        if served.old_zero:
            new_session = partial(OldZeroSession, new_session, served)
        server = PolicyServer(new_session, served, os.environ.get(API_KEY_VARIABLE, "").strip())
        steps = len(server.warm_up())
    except Exception as error:
        raise InputError(
            f"LeRobot cannot run {folder}: {describe_error(error)}. This is {_lerobot()}."
        ) from error
    cameras = ["{} at {}x{}".format(name, *camera["size"]) for name, camera in announced["cameras"].items()]
    return server, (
        f"{announced['family']} on {model.device}: {announced['units']} at {announced['rate']:g} Hz, "
        f"{steps} actions a call, cameras: {', '.join(cameras) or 'none'}."
    )


def _lerobot() -> str:
    try:
        return f"LeRobot {importlib.metadata.version('lerobot')}"
    except importlib.metadata.PackageNotFoundError:
        return "LeRobot, which pip does not list here"
