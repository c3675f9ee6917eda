"""What a launch file asks for, and the graph that answers it.

`ros2 launch` may run under a Python that lacks our libraries, while planning reads tasks and parameter files.
So the request goes as JSON to the installed ``simreal``, which answers with the processes.
"""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from simreal_ros.graph.options import OPTIONS, GraphOptions, parse_option
from simreal_ros.graph.plan import join_namespace, plan_graph
from simreal_ros.graph.process import Process


@dataclass(frozen=True, kw_only=True)
class LaunchRequest:
    defaults: Mapping[str, str]
    """Of each of the file's graph options, as text."""
    given: Mapping[str, str] = field(default_factory=dict)
    """The arguments that the user or an including file set."""
    pushed_namespace: str = ""
    scratch: str
    paired: bool = False
    command: str = ""
    passed: Sequence[str] = ()


def plan_launch(request: LaunchRequest) -> tuple[GraphOptions, list[Process]]:
    """An argument that was given overrides the parameter file, which overrides the default."""
    namespace = _within(request.pushed_namespace, request.given.get("namespace", ""))
    parameters = None
    if path := request.given.get("params_file"):
        from simreal_ros.graph.parameter_file import ParameterFile  # which loads pydantic

        parameters = ParameterFile(Path(path).expanduser())
    chosen = {**request.defaults, **(parameters.arguments(namespace) if parameters else {}), **request.given}
    texts = {name: chosen[name] for name in request.defaults} | {"namespace": namespace}
    options = GraphOptions(**{name: parse_option(name, text) for name, text in texts.items()})
    flags = [flag for name in request.passed if texts[name] for flag in _flags(name, texts[name], options)]
    line = [request.command, *flags, *shlex.split(chosen.get("flags", ""))] if request.command else []
    processes = plan_graph(options, Path(request.scratch), paired=request.paired, command=line)
    return options, [parameters.applied_to(process) for process in processes] if parameters else processes


def _within(pushed: str, namespace: str) -> str:
    """As ROS does, an absolute namespace ignores the pushed one.

    A file that pushes its own ``namespace`` argument also hands that to its includes, so it counts once.
    """
    if namespace.startswith("/"):
        return namespace
    return pushed if pushed.endswith(join_namespace(namespace)) else join_namespace(pushed, namespace)


def _flags(name: str, text: str, options: GraphOptions) -> list[str]:
    if name == "cameras":
        return [f"--camera={camera}" for camera in options.cameras]
    flag = "out" if name == "record" else name.replace("_", "-")
    if OPTIONS[name].metadata["kind"] is bool:
        return [f"--{flag}" if getattr(options, name) else f"--no-{flag}"]
    return [f"--{flag}={text}"]
