"""The flags that shape a graph, and running one until it ends."""

import argparse
import dataclasses
import logging
import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from simreal_ros.arm.calibration import find_calibration, load_calibration
from simreal_ros.arm.profile import load_profile
from simreal_ros.cli._policy import read_loop_options
from simreal_ros.errors import InputError
from simreal_ros.graph.isolation import claim_namespace, dds_environment
from simreal_ros.graph.options import OPTIONS, GraphOptions
from simreal_ros.graph.plan import join_namespace, plan_graph
from simreal_ros.graph.supervisor import Supervisor, signals_interrupt
from simreal_ros.nodes import require_ros
from simreal_ros.policies.loading import check_policy_name
from simreal_ros.rig.terminal import confirm
from simreal_ros.twin.file import load_twin

logger = logging.getLogger(__name__)

_METAVARS = {"duration": "SECONDS", "record": "DIR", "usb_port": "PORT", "leader_port": "PORT"}


def add_graph_arguments(
    parser: argparse.ArgumentParser, names: Sequence[str], defaults: Mapping[str, Any] | None = None
) -> None:
    """One flag for each of these launch arguments."""
    for name in names:
        about, default = OPTIONS[name].metadata, (defaults or {}).get(name, OPTIONS[name].default)
        flags = [f"--{name.replace('_', '-')}", *["--port"] * (name == "usb_port")]
        text = about["description"] + (
            f" (default: {default})" if default and about["kind"] is not bool else ""
        )
        if about["kind"] is bool:
            parser.add_argument(*flags, action=argparse.BooleanOptionalAction, default=default, help=text)
        else:
            choices = about["choices"] or None
            metavar = None if choices else _METAVARS.get(name, name.rpartition("_")[2].upper())
            parser.add_argument(
                *flags, type=about["kind"], default=default, choices=choices, metavar=metavar, help=text
            )
    parser.add_argument("--yes", action="store_true", help="move a real arm without asking first")


def graph_options(args: argparse.Namespace, names: Sequence[str], **overrides: Any) -> GraphOptions:
    given = {name: value for name in names if (value := getattr(args, name, None)) is not None}
    return GraphOptions(**given | overrides)


def loop_values(args: argparse.Namespace) -> dict[str, Any]:
    """The flags of ``add_loop_arguments``, as graph options."""
    values = dataclasses.asdict(read_loop_options(args))
    return {name: value for name, value in values.items() if value is not None}


def check_options(options: GraphOptions) -> None:
    """Refuse bad files and names in one message, before any process starts."""
    require_ros()
    if options.calibration:
        load_calibration(options.calibration)
        load_profile(find_calibration(options.calibration))
    if options.policy:
        check_policy_name(options.policy)
    if options.task:
        from simreal_ros.tasks.loading import load_task  # which loads MuJoCo

        load_task(options.task)
    load_twin(options.twin)
    ports = [options.usb_port] * (options.hardware_type == "real") + [options.leader_port]
    for port in filter(None, ports):
        if not Path(port).exists():
            raise InputError(
                f"There is no port {port}. Plug the arm in, or run `simreal doctor` to find its port."
            )


def prepare_environment(options: GraphOptions) -> None:
    """For this process and the nodes that it starts."""
    os.environ.update(dds_environment(network=options.network))
    os.environ.setdefault("RCUTILS_CONSOLE_OUTPUT_FORMAT", "[{severity}] {name}: {message}")


def run_graph(options: GraphOptions, *, yes: bool, paired: bool = False) -> None:
    check_options(options)
    if options.hardware_type == "real" and options.auto_enable is None:
        claim_namespace(join_namespace(options.namespace, "real" * paired)).close()
        does = f"{options.policy} will move it" if options.policy else "It will follow commands"
        enable = yes or confirm(f"Enable the arm on {options.usb_port}? {does}. Ctrl-C freezes it.")
        if not enable:
            logger.info("--yes enables the arm at the start.")
        options = dataclasses.replace(options, auto_enable=bool(enable))
    prepare_environment(options)
    with (
        signals_interrupt(),
        tempfile.TemporaryDirectory(prefix="simreal-") as scratch,
        Supervisor(plan_graph(options, Path(scratch), paired=paired)) as supervisor,
    ):
        supervisor.wait()
