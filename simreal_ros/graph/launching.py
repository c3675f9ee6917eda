"""Turns a planned graph into launch actions. The files in ``launch/`` are one call each to this."""

import dataclasses
import difflib
import json
import os
import signal
import subprocess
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
from simreal_ros.graph.isolation import check_unclaimed
from simreal_ros.graph.launch_request import LaunchRequest
from simreal_ros.graph.options import OPTIONS
from simreal_ros.graph.process import Process, Stage
from simreal_ros.graph.supervisor import STAGE_TIMEOUT_S, find_executable, simreal_command
from simreal_ros.signals import LAUNCHED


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

    texts = {name: _text((defaults or {}).get(name, OPTIONS[name].default)) for name in names}
    arguments = [*map(_argument, texts, texts.values()), *_own_arguments(command)]
    given: dict[str, str] = {}

    def note_given(context: LaunchContext) -> None:
        """Runs before the declarations, after which a default looks like a choice."""
        ours, found = [argument.name for argument in arguments], context.launch_configurations
        _warn_of_misspellings(found, ours)
        given.update({name: found[name] for name in ours if name in found})

    def start(context: LaunchContext) -> list[Any]:
        scratch = tempfile.TemporaryDirectory(prefix="simreal-")
        request = LaunchRequest(
            defaults=texts,
            given=given,
            pushed_namespace=context.launch_configurations.get("ros_namespace") or "",
            scratch=scratch.name,
            paired=paired,
            command=command,
            passed=passed,
        )
        processes, environment = _plan(request)
        check_unclaimed(processes)
        # Launch would find one missing only after it had started the backend, and leave that running.
        for package in filter(None, (process.package for process in processes)):
            find_executable(*package)
        shuts_down = context.launch_configurations["shutdown_on_exit"].lower() == "true"
        return _Graph(processes, environment, scratch, shuts_down=shuts_down).actions

    return LaunchDescription(
        [OpaqueFunction(function=note_given), *arguments, OpaqueFunction(function=start)]
    )


def _plan(request: LaunchRequest) -> tuple[list[Process], dict[str, str]]:
    """The processes, and the variables that they need."""
    path = Path(request.scratch, "plan.json")
    question = json.dumps(dataclasses.asdict(request))
    done = subprocess.run([*_simreal(), "_launch", path], input=question, stderr=subprocess.PIPE, text=True)
    said, _, error = done.stderr.partition("error: ")
    for line in said.splitlines():
        get_logger("simreal_ros").warning(line.removeprefix("warning: "))
    if done.returncode:
        raise SimrealError(error.strip() or "The graph could not be planned, for the reason given above.")
    answer = json.loads(path.read_text())
    return [Process.from_json(entry) for entry in answer["processes"]], answer["environment"]


def _warn_of_misspellings(given: Iterable[str], names: Sequence[str]) -> None:
    """Warn of unknown arguments that resemble ours. Any others may belong to an including file."""
    for name in given:
        if name not in names and (nearest := difflib.get_close_matches(name, names, n=1, cutoff=0.75)):
            get_logger("simreal_ros").warning(
                f"The argument {name!r} is ignored. Did you mean {nearest[0]!r}?"
            )


def _text(default: object) -> str:
    text = "" if default in (None, ()) else str(default)
    return text.lower() if isinstance(default, bool) else text


def _argument(name: str, default: str) -> DeclareLaunchArgument:
    about = OPTIONS[name].metadata
    return DeclareLaunchArgument(
        name, default_value=default, description=about["description"], choices=list(about["choices"]) or None
    )


def _own_arguments(command: str) -> list[DeclareLaunchArgument]:
    """Those that no command has as a flag."""
    arguments = [
        DeclareLaunchArgument(
            "params_file", default_value="", description="a ROS parameter file, as in config/params.yaml"
        ),
        DeclareLaunchArgument(
            "shutdown_on_exit",
            default_value="true",
            description="when these nodes end, end the whole launch; false leaves an including file running",
            choices=["true", "false", "True", "False"],
        ),
    ]
    flags = DeclareLaunchArgument("flags", default_value="", description="more flags for the command")
    return [*arguments, flags] if command else arguments


def _simreal() -> list[str]:
    """The ``simreal`` command. Colcon's script comes first: ``ros2``'s Python may lack our libraries."""
    for prefix in filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)):
        if (script := Path(prefix, "lib", "simreal_ros", "simreal")).is_file():
            return [str(script)]
    return simreal_command()


class _Graph:
    """The running processes. When an essential one ends, the others stop stage by stage."""

    def __init__(
        self, processes: Sequence[Process], environment: Mapping[str, str], scratch: Any, *, shuts_down: bool
    ) -> None:
        self._scratch = scratch  # removed when launch exits
        # Launch logs each redrawing of a progress bar.
        self._environment = {**environment, LAUNCHED: "1", "TQDM_MININTERVAL": "5"}
        self._shuts_down = shuts_down
        self._deadline: TimerAction | None = None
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
        if context.is_shutdown:
            # Ctrl-C has reached them all, but the virtual rig waits for those that use it.
            last = all(other.stage is Stage.EMULATOR for other in self._running.values())
            return self._signal(Stage.EMULATOR, signal.SIGTERM) if last else []
        if self._stopping is None and not process.essential:
            return []
        if self._stopping is None and event.returncode:
            self._failed = process.label
        stage = min((other.stage for other in self._running.values()), default=None)
        if stage is not None and stage is self._stopping:
            return []
        if self._deadline is not None:
            self._deadline.cancel()
        if stage is None:
            return self._finish(process)
        self._stopping = stage
        self._deadline = TimerAction(period=STAGE_TIMEOUT_S, actions=self._signal(stage, "SIGKILL"))
        return [*self._signal(stage, signal.SIGTERM), self._deadline]

    def _signal(self, stage: Stage, number: signal.Signals | str) -> list[EmitEvent]:
        return [
            EmitEvent(event=SignalProcess(signal_number=number, process_matcher=matches_action(action)))
            for action, process in self._running.items()
            if process.stage is stage
        ]

    def _finish(self, last: Process) -> list[Any]:
        failure = f"The {self._failed} process failed, for the reason given above."
        if self._failed and self._shuts_down:
            raise SimrealError(failure)  # Nothing but an exception makes `ros2 launch` exit with an error.
        if self._failed:
            get_logger("simreal_ros").error(failure)
        return [Shutdown(reason=f"{last.label} ended")] if self._shuts_down else []
