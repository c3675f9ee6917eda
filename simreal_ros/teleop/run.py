"""Teleoperation from start to end: check the options, open the rig, choose the controls, run the session."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from simreal_ros.arm.calibration import Calibration, load_calibration
from simreal_ros.errors import InputError
from simreal_ros.graph.options import RigOptions
from simreal_ros.rig.protocol import Rig
from simreal_ros.rig.terminal import has_terminal, open_key_terminal
from simreal_ros.tasks.loading import load_task
from simreal_ros.teleop.controls import Controls, KeyboardControls, LeaderControls
from simreal_ros.teleop.session import TeleopOptions, TeleopSession, TeleopSummary

logger = logging.getLogger(__name__)


def teleoperate(
    options: TeleopOptions, rig_options: RigOptions, open_rig: Callable[..., AbstractContextManager[Rig]]
) -> TeleopSummary:
    """Run one session. Options that cannot work are refused before anything starts."""
    task = None
    if task_name := options.task:
        task = load_task(task_name)
        options = replace(options, instruction=options.instruction or task.instruction)
    leader = _leader_calibration(rig_options)
    if not has_terminal():
        _check_without_terminal(options, rig_options)
    filming = options.out and options.use_cameras
    watching = rig_options.graph.has_viewer and options.use_cameras
    cameras = list(rig_options.graph.rig_cameras) if filming or watching else []
    question = f"The arm will follow {'the leader' if rig_options.graph.leader_port else 'your keys'}."
    with open_rig(rig_options, record=options.out, task=task_name, cameras=cameras, question=question) as rig:
        for camera in rig.cameras if filming else ():
            if not rig.await_camera(camera):
                logger.warning("The %s camera gives no frames, so episodes will lack its video.", camera)
        controls = _controls(rig, rig_options, leader, options.fps)
        if isinstance(controls, KeyboardControls):
            rig.go_to_start(task)  # Home by default, since few keys can move a folded arm.
        with open_key_terminal() as terminal:
            summary = TeleopSession(rig, controls, terminal, options, task).run()
        logger.info("Moving the arm to rest.")
    return summary


def _leader_calibration(options: RigOptions) -> Calibration | None:
    graph = options.graph
    if not options.attach:
        if graph.leader_calibration and not graph.leader_port:
            raise InputError("--leader-calibration needs --leader-port, the leader's serial port.")
        if graph.leader_port and not graph.leader_calibration:
            raise InputError("--leader-port needs --leader-calibration, a LeRobot file or id.")
        same_port = Path(graph.leader_port).resolve() == Path(graph.usb_port).resolve()
        if graph.hardware_type == "real" and graph.leader_port and same_port:
            raise InputError(f"The leader and follower cannot share {graph.usb_port}. Give each its own.")
    return load_calibration(graph.leader_calibration, "leader") if graph.leader_calibration else None


def _check_without_terminal(options: TeleopOptions, rig_options: RigOptions) -> None:
    if not (rig_options.graph.leader_port or rig_options.attach):
        raise InputError("There is no terminal to read keys from. Run this in one, or give --leader-port.")
    if options.out and not options.unattended:
        raise InputError(
            "There is no terminal to read the episode keys from. Run this in one, or record unattended with "
            "--episodes N --duration SECONDS."
        )


def _controls(rig: Rig, options: RigOptions, leader: Calibration | None, rate: float) -> Controls:
    if options.graph.leader_port or leader or (options.attach and rig.has_leader()):
        return LeaderControls(rig.leader_position, rig.calibration, leader, rate=rate)
    if not has_terminal():
        raise InputError("The graph has no leader, and there is no terminal to read keys from.")
    return KeyboardControls(rig.calibration, rate=rate)
