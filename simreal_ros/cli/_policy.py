"""The flags that every command which runs a policy shares."""

import argparse
import contextlib
import logging
import os
import statistics

from simreal_ros.cli._flags import from_flags
from simreal_ros.cli._rig import add_option
from simreal_ros.errors import InputError
from simreal_ros.policies.builtin import BUILT_IN
from simreal_ros.policies.options import REAL_TIME_DEADLINE, SIMULATED_TIME_DEADLINE, LoopOptions
from simreal_ros.policies.timing import measured_latency

logger = logging.getLogger(__name__)

POLICY_HELP = (
    f"a checkpoint's or a training run's folder[,units=degrees,...], {', '.join(BUILT_IN)}, "
    "scripted:skill=0.6, replay:SOURCE[,episode=N], module:Class, file.py:Class, ws://host:port, a YAML, "
    "the command that starts a ROS node, or external for one that you start"
)


def add_loop_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("action chunks and latency")
    for name in ("execution", "prefetch", "blend"):
        add_option(group, name)
    group.add_argument(
        "--horizon", type=int, metavar="STEPS", help="steps of each chunk to use (default: all)"
    )
    group.add_argument(
        "--deadline",
        type=float,
        metavar="SECONDS",
        help="the arm holds for the rest of the episode if a call takes longer "
        f"(default: {REAL_TIME_DEADLINE:g}, or {SIMULATED_TIME_DEADLINE:g} in simulated time)",
    )
    group.add_argument(
        "--latency",
        default="0",
        metavar="SECONDS|RECORDING",
        help="keep each answer back for this long, or for as long as answers took in a recording",
    )


def read_loop_options(args: argparse.Namespace) -> LoopOptions:
    return from_flags(LoopOptions, args, latency=read_latency(args.latency))


def read_latency(text: str) -> float:
    """Seconds, milliseconds as in ``80ms``, or the median over a recording's episodes."""
    with contextlib.suppress(ValueError):
        return float(text.removesuffix("ms")) / 1e3 if text.endswith("ms") else float(text.removesuffix("s"))
    if not os.path.exists(text):
        raise InputError(f"--latency takes seconds, such as 0.08, or a recording. There is no {text}.")
    from simreal_ros.episodes.source import load_source

    timings = [episode.metadata.get("timing") or {} for episode in load_source(text).episodes]
    measured = [measured_latency(timing) for timing in timings if "inference_median_ms" in timing]
    if not measured:
        raise InputError(
            f"{text} holds no policy's timing. Record one with `simreal up --policy P --record DIR`."
        )
    latency = statistics.median(measured)
    logger.info("Imposing %.1f ms of latency, as measured in %s.", 1e3 * latency, text)
    return latency
