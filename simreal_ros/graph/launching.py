"""Turns a planned graph into launch actions. The files in ``launch/`` are one call each to this."""

import difflib
import os
import shlex
import signal
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from launch import LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    EmitEvent,
    ExecuteProcess,
    OpaqueFunction,
    Shutdown,
    TimerAction,
)
from launch.events import matches_action
from launch.events.process import SignalProcess
from launch.logging import get_logger
from launch_ros.actions import Node

from simreal_ros.errors import SimrealError
from simreal_ros.graph.isolation import check_unclaimed, dds_environment
from simreal_ros.graph.options import OPTIONS, GraphOptions, parse_option
from simreal_ros.graph.plan import plan_graph
from simreal_ros.graph.process import Process, Stage
from simreal_ros.graph.supervisor import STAGE_TIMEOUT_S, find_executable, simreal_command


def describe_launch(
    names: Sequence[str],
    *,
    defaults: Mapping[str, object] | None = None,
    paired: bool = False,
    command: str = "",
    passed: Sequence[str] = (),
) -> LaunchDescription:
    """A launch description with the named options as its arguments.

    ``command`` is a ``simreal`` command to run on the graph. It gets the options in ``passed`` as flags,
    ``record`` as ``--out``, and whatever the user puts in the ``flags`` argument.
    """

    def start(context: LaunchContext) -> list[Any]:
        given = context.launch_configurations
        _warn_of_misspellings(given, names)
        options = GraphOptions(**{name: parse_option(name, given[name]) for name in names})
        scratch = tempfile.TemporaryDirectory(prefix="simreal-")
        flags = [flag for name in passed if given[name] for flag in _flags(name, given[name], options)]
        line = [command, *flags, *shlex.split(given["flags"])] if command else []
        processes = plan_graph(options, Path(scratch.name), paired=paired, command=line)
        check_unclaimed(processes)
        # Launch would find one missing only after it had started the backend, and leave that running.
        for package in filter(None, (process.package for process in processes)):
            find_executable(*package)
        return _Graph(processes, options, scratch).actions

    arguments = [_argument(name, (defaults or {}).get(name, OPTIONS[name].default)) for name in names]
    if command:
        arguments.append(
            DeclareLaunchArgument("flags", default_value="", description="more flags for the command")
        )
    return LaunchDescription([*arguments, OpaqueFunction(function=start)])


def _warn_of_misspellings(given: Iterable[str], names: Sequence[str]) -> None:
    """Warn of unknown arguments that resemble ours. Any others may belong to an including file."""
    for name in given:
        if name not in names and (nearest := difflib.get_close_matches(name, names, n=1, cutoff=0.75)):
            get_logger("simreal_ros").warning(
                f"The argument {name!r} is ignored. Did you mean {nearest[0]!r}?"
            )


def _argument(name: str, default: object) -> DeclareLaunchArgument:
    text = "" if default in (None, ()) else str(default)
    if isinstance(default, bool):
        text = text.lower()
    about = OPTIONS[name].metadata
    return DeclareLaunchArgument(
        name, default_value=text, description=about["description"], choices=list(about["choices"]) or None
    )


def _flags(name: str, text: str, options: GraphOptions) -> list[str]:
    if name == "cameras":
        return [f"--camera={camera}" for camera in options.cameras]
    flag = "out" if name == "record" else name.replace("_", "-")
    if OPTIONS[name].metadata["kind"] is bool:
        return [f"--{flag}" if getattr(options, name) else f"--no-{flag}"]
    return [f"--{flag}={text}"]


def _simreal() -> list[str]:
    """The ``simreal`` command. Colcon's script comes first: ``ros2``'s Python may lack our libraries."""
    for prefix in filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)):
        if (script := Path(prefix, "lib", "simreal_ros", "simreal")).is_file():
            return [str(script)]
    return simreal_command()


class _Graph:
    """The running processes. When an essential one ends, the others stop stage by stage."""

    def __init__(self, processes: Sequence[Process], options: GraphOptions, scratch: Any) -> None:
        self._scratch = scratch  # removed when launch exits
        self._environment = dds_environment(network=options.network)
        self._environment["TQDM_MININTERVAL"] = "5"  # launch logs each redrawing of a progress bar
        self._running = {self._action(process): process for process in processes}
        self._stopping: Stage | None = None
        self._failed: str | None = None
        self.actions = list(self._running)

    def _action(self, process: Process) -> ExecuteProcess:
        shared = {
            "output": "screen",
            "additional_env": self._environment,
            "on_exit": self._on_exit,
            "sigterm_timeout": str(STAGE_TIMEOUT_S),
            "sigkill_timeout": str(STAGE_TIMEOUT_S),
        }
        if process.namespace is None:
            return ExecuteProcess(cmd=[*_simreal(), *process.arguments], name=process.name, **shared)
        package, executable, *first = process.package or (None, *_simreal())
        return Node(
            package=package,
            executable=executable,
            arguments=[*first, *process.arguments],
            name=process.name,
            exec_name=process.label.replace("/", "."),
            namespace=process.namespace,
            ros_arguments=process.ros_arguments,
            **shared,
        )

    def _on_exit(self, event: Any, context: LaunchContext) -> list[Any]:
        process = self._running.pop(event.action)
        if context.is_shutdown or (self._stopping is None and not process.essential):
            return []
        if self._stopping is None and event.returncode:
            self._failed = process.label
        done = Shutdown(reason=f"{process.label} ended")
        if not self._running:
            if self._failed:
                # Nothing but an exception makes `ros2 launch` exit with an error.
                raise SimrealError(f"The {self._failed} process failed, for the reason given above.")
            return [done]
        stage = min(other.stage for other in self._running.values())
        if stage is self._stopping:
            return []
        self._stopping = stage
        stops = [
            EmitEvent(
                event=SignalProcess(signal_number=signal.SIGTERM, process_matcher=matches_action(action))
            )
            for action, other in self._running.items()
            if other.stage is stage
        ]
        return [*stops, TimerAction(period=STAGE_TIMEOUT_S, actions=[done])]
