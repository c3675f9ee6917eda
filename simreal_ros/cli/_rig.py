"""A running arm for the commands that drive one themselves: capture, teleop and trials."""

import argparse
import contextlib
import logging
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from simreal_ros.arm.cameras import CAMERAS
from simreal_ros.cli._graph import add_graph_arguments, check_options, graph_options, prepare_environment
from simreal_ros.errors import SimrealError
from simreal_ros.graph.options import LEADER_OPTIONS, RIG_OPTIONS
from simreal_ros.graph.plan import join_namespace, plan_graph
from simreal_ros.graph.process import Stage
from simreal_ros.graph.supervisor import Supervisor, signals_interrupt
from simreal_ros.nodes import require_ros
from simreal_ros.policies.options import LoopOptions
from simreal_ros.rig.terminal import confirm

if TYPE_CHECKING:
    from simreal_ros.nodes.rig import RosRig

logger = logging.getLogger(__name__)

_OPTIONS = tuple(name for name in RIG_OPTIONS if name != "auto_enable")


def add_rig_arguments(
    parser: argparse.ArgumentParser, *, leader: bool = False, without: Sequence[str] = ()
) -> None:
    """``without`` names the options that the command does not offer, or defines itself."""
    add_graph_arguments(parser, [name for name in _OPTIONS + LEADER_OPTIONS * leader if name not in without])
    parser.add_argument(
        "--attach", action="store_true", help="use the graph that already runs in the namespace"
    )


@contextlib.contextmanager
def open_rig(
    args: argparse.Namespace,
    *,
    record: Path | None = None,
    task: str | None = None,
    cameras: bool | Sequence[str] = False,
    options: LoopOptions | None = None,
    question: str = "The arm will move.",
    enable: bool = True,
) -> Iterator["RosRig"]:
    """Start the graph, ask first if the arm is real, and enable it.

    A block that runs to its end rests the arm. Any other way out, Ctrl-C included, freezes it. ``task`` is a
    name or a file; its object is tracked where the rig can. ``cameras`` are the ones to record.
    """
    recorded = CAMERAS if cameras is True else tuple(cameras or ())
    graph = graph_options(
        args,
        _OPTIONS + LEADER_OPTIONS,
        auto_enable=False,
        record=str(record or ""),
        task=task or "",
        use_cameras=bool(recorded or task),
    )
    if not args.attach:
        check_options(graph)
    require_ros()
    prepare_environment(graph)
    from simreal_ros.nodes.rig import connect_rig

    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="simreal-")))
        processes = [] if args.attach else plan_graph(graph, scratch, cameras=recorded, driven=True)
        supervisor = Supervisor(processes)
        # The arm freezes before the command has tidied up.
        stack.enter_context(signals_interrupt(first=lambda: supervisor.signal(Stage.ARM)))
        stack.enter_context(supervisor)
        namespace = join_namespace(graph.namespace)
        rig = stack.enter_context(
            connect_rig(namespace, check=supervisor.check, record=record, options=options)
        )
        try:
            if enable:
                _consent(rig, args, question)
                rig.enable()
            yield rig
            _park(rig)
        except BaseException:
            if args.attach:
                rig.freeze()
            supervisor.signal(Stage.ARM)
            raise


def _consent(rig: "RosRig", args: argparse.Namespace, question: str) -> None:
    # The flag counts too: an emulator behind `--hardware-type real` is how people rehearse.
    if "real" in (rig.hardware_type, args.hardware_type) and not args.yes:
        answer = confirm(f"{question} Clear the space around it; Ctrl-C freezes it. Go on?")
        if not answer:
            raise SimrealError(
                "Nothing was moved." + " With no terminal to ask on, give --yes." * (answer is None)
            )


def _park(rig: "RosRig") -> None:
    try:
        rig.rest()
    except SimrealError as error:
        logger.warning("%s", error)
        if confirm("Hold the arm in your hand. Release its torque now?"):
            rig.release()
