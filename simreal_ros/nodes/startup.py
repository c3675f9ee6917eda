"""Starting a graph from a command: to run by itself, or as a rig for the command to drive."""

import contextlib
import logging
import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from simreal_ros.arm.calibration import find_calibration, load_calibration
from simreal_ros.arm.geometry import driving
from simreal_ros.arm.profile import load_profile
from simreal_ros.errors import InputError, SimrealError
from simreal_ros.graph.isolation import claim_namespace, dds_environment
from simreal_ros.graph.options import GraphOptions, RigOptions
from simreal_ros.graph.plan import join_namespace, plan_graph, plan_viewer
from simreal_ros.graph.process import Stage
from simreal_ros.graph.supervisor import Supervisor, signals_interrupt
from simreal_ros.nodes import require_ros
from simreal_ros.policies.loading import as_checkpoint, check_policy_name
from simreal_ros.policies.options import LoopOptions
from simreal_ros.rig.terminal import confirm
from simreal_ros.twin.file import load_geometry, load_twin

if TYPE_CHECKING:
    from simreal_ros.nodes.rig import RosRig
    from simreal_ros.tasks.task import Task

logger = logging.getLogger(__name__)


def run_graph(options: GraphOptions, *, yes: bool, paired: bool = False) -> None:
    """Run a graph until it ends. A real arm is enabled only after asking, or with ``yes``."""
    require_ros()
    _check_files(options)
    if checkpoint := as_checkpoint(options.policy):
        options = options.with_cameras(checkpoint.cameras())
    task = _load_task(options.task)
    if options.hardware_type == "real" and options.auto_enable is None:
        claim_namespace(join_namespace(options.namespace, "real" if paired else "")).close()
        does = f"{options.policy} will move it" if options.policy else "It will follow commands"
        if options.policy and task and task.arm_start is not None:
            does = f"It will go slowly to the task's start pose, and then {does}"
        enable = yes or confirm(f"Enable the arm on {options.usb_port}? {does}. Ctrl-C freezes it.")
        if not enable:
            logger.info("--yes enables the arm at the start.")
        options = replace(options, auto_enable=bool(enable))
    _set_environment(options)
    with (
        signals_interrupt(),
        tempfile.TemporaryDirectory(prefix="simreal-") as scratch,
        Supervisor(plan_graph(options, Path(scratch), paired=paired)) as supervisor,
    ):
        supervisor.wait()


@contextlib.contextmanager
def open_rig(
    options: RigOptions,
    *,
    record: Path | None = None,
    task: str | None = None,
    cameras: Sequence[str] = (),
    loop: LoopOptions | None = None,
    question: str = "The arm will move.",
) -> Iterator["RosRig"]:
    """Start the graph, ask first if the arm is real, and enable it.

    A block that runs to its end rests the arm. Any other way out, Ctrl-C included, freezes it. ``task`` is a
    name or a file; its object is tracked where the rig can. ``cameras`` are the ones to record.
    """
    require_ros()
    graph = replace(
        options.graph,
        auto_enable=False,
        record=str(record or ""),
        task=task or "",
        use_cameras=bool(cameras or task),
    )
    if not options.attach:
        _check_files(graph)
    loaded = _load_task(graph.task)
    if loaded and loaded.arm_start is not None and not graph.leader_port:
        question += " Before each episode it goes slowly to the task's start pose."
    _set_environment(graph)
    from simreal_ros.nodes.rig import connect_rig  # which loads rclpy

    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="simreal-")))
        namespace = join_namespace(graph.namespace)
        if options.attach:
            processes = plan_viewer(graph, namespace, blind=options.blind)
        else:
            processes = plan_graph(graph, scratch, cameras=cameras, driven=True, blind=options.blind)
        supervisor = Supervisor(processes)
        # The arm freezes before the command has tidied up.
        stack.enter_context(signals_interrupt(first=lambda: supervisor.signal(Stage.ARM)))
        stack.enter_context(supervisor)
        rig = stack.enter_context(connect_rig(namespace, check=supervisor.check, record=record, options=loop))
        # A graph that was joined has not been told the geometry.
        stack.enter_context(driving(load_geometry(graph.geometry) if graph.geometry else rig.status.geometry))
        try:
            rig.start_pose(loaded)  # A pose that this arm cannot take is refused before the question.
            # The option counts too: an emulator behind `--hardware-type real` is how people rehearse.
            if "real" in (rig.hardware_type, graph.hardware_type) and not options.yes:
                _ask_consent(question)
            rig.enable()
            yield rig
            _park(rig)
        except BaseException:
            if options.attach:
                rig.freeze()
            supervisor.signal(Stage.ARM)
            raise


def _check_files(options: GraphOptions) -> None:
    """Refuse bad files and names in one message, before any process starts."""
    if options.calibration:
        load_calibration(options.calibration)
        load_profile(find_calibration(options.calibration))
    if options.policy:
        check_policy_name(options.policy)
    load_twin(options.twin)
    for port in (options.usb_port if options.hardware_type == "real" else "", options.leader_port):
        if port and not Path(port).exists():
            raise InputError(
                f"There is no port {port}. Plug the arm in, or run `simreal doctor` to find its port."
            )


def _load_task(name: str) -> "Task | None":
    if not name:
        return None
    from simreal_ros.tasks.loading import load_task  # which loads numba

    return load_task(name)


def _set_environment(options: GraphOptions) -> None:
    """Configure DDS and ROS's log, for this process and the nodes that it starts."""
    os.environ.update(dds_environment(network=options.network))
    os.environ.setdefault("RCUTILS_CONSOLE_OUTPUT_FORMAT", "[{severity}] {name}: {message}")


def _ask_consent(question: str) -> None:
    answer = confirm(f"{question} Clear the space around it; Ctrl-C freezes it. Go on?")
    if answer is None:
        raise SimrealError("Nothing was moved. With no terminal to ask on, give --yes.")
    if not answer:
        raise SimrealError("Nothing was moved.")


def _park(rig: "RosRig") -> None:
    try:
        rig.rest()
    except SimrealError as error:
        logger.warning("%s", error)
        if confirm("Hold the arm in your hand. Release its torque now?"):
            rig.release()
