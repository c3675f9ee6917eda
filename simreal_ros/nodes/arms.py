"""Opens the backend that a node's parameters name."""

import logging
import os
import shlex
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from simreal_ros.arm.backend import Backend
from simreal_ros.arm.calibration import DEFAULT_CALIBRATION, Calibration, find_calibration, load_calibration
from simreal_ros.arm.geometry import Geometry
from simreal_ros.arm.joints import FOLDED, JOINTS
from simreal_ros.arm.motion import folded_on_table
from simreal_ros.arm.profile import ArmProfile, load_profile
from simreal_ros.errors import InputError, unknown_choice
from simreal_ros.graph.options import HARDWARE_TYPES
from simreal_ros.nodes.base import GraphNode

if TYPE_CHECKING:
    from simreal_ros.nodes.bridge import Bridge

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Arm:
    hardware_type: str
    backend: Backend
    calibration: Calibration
    profile: ArmProfile
    geometry: Geometry
    bridge: "Bridge | None" = None
    twin: str | None = None
    port: str | None = None
    release_advice: str = ""

    def close(self) -> None:
        if self.bridge is not None:
            self.bridge.close()
        self.backend.close()


def open_arm(node: GraphNode) -> Arm:
    hardware_type = node.option("hardware_type")
    if hardware_type not in HARDWARE_TYPES:
        raise unknown_choice("hardware_type", hardware_type, HARDWARE_TYPES)
    geometry = None
    if name := node.option("geometry"):
        from simreal_ros.twin.file import load_geometry  # which the driver seldom needs

        geometry = load_geometry(name)
    return _twin(node, geometry) if hardware_type == "mujoco" else _servos(node, hardware_type, geometry)


def _with_rest(profile: ArmProfile, calibration: Calibration, geometry: Geometry | None = None) -> ArmProfile:
    """The profile, with the folded pose as its rest pose if it has none."""
    folded = FOLDED.clip(*calibration.limits) + profile.trim_rad
    if geometry is not None:
        # A limp twin has too little friction to keep its hand in the air.
        folded = folded_on_table(geometry, folded)
    return profile.model_copy(
        update={"rest": profile.rest or dict(zip(JOINTS, folded.tolist(), strict=True))}
    )


# Each imports its backend late, so that the driver starts without MuJoCo and the twin without the SDK.


def _twin(node: GraphNode, geometry: Geometry | None) -> Arm:
    from simreal_ros.nodes.bridge import Bridge
    from simreal_ros.twin.file import load_twin

    name, twin = node.option("calibration"), load_twin(node.option("twin"))
    calibration = load_calibration(name) if name else twin.likely_calibration or DEFAULT_CALIBRATION
    profile = load_profile(find_calibration(name)) if name else ArmProfile()
    geometry = geometry or twin.geometry_on(profile)
    profile = _with_rest(profile, calibration, geometry)
    bridge = Bridge(node, twin, calibration, profile, geometry)
    return Arm(
        hardware_type="mujoco",
        backend=bridge.world,
        calibration=calibration,
        profile=profile,
        geometry=geometry,
        bridge=bridge,
        twin=twin.digest,
    )


def _servos(node: GraphNode, hardware_type: str, geometry: Geometry | None) -> Arm:
    from simreal_ros.servo.follower import ServoFollower
    from simreal_ros.servo.identity import follower_on

    port, name = node.option("usb_port"), node.option("calibration")
    if node.option("lockstep"):
        raise InputError("Only the twin runs in lockstep: an arm cannot wait.")
    deadline = time.monotonic() + node.option("usb_port_timeout")
    while not Path(port).exists() and time.monotonic() < deadline:
        time.sleep(0.02)
    virtual = os.path.realpath(port).startswith("/dev/pts/")
    if hardware_type == "emulated" and not virtual:
        raise InputError(
            f"{port} is no emulator's port. Give the link of `simreal emulate`, or hardware_type real."
        )
    known = follower_on(port, name)
    calibration, profile = known.calibration, load_profile(known.path)
    if hardware_type == "emulated":
        profile = _with_rest(profile, calibration)
    backend = ServoFollower(port, calibration, profile)
    if hardware_type == "real" and virtual:
        logger.warning(
            "%s is a pseudo-terminal, not a USB adapter, so its results are labelled emulated.", port
        )
        hardware_type = "emulated"
    command = shlex.join(["simreal", "rest", "--port", port, "--calibration", str(known.path)])
    return Arm(
        hardware_type=hardware_type,
        backend=backend,
        calibration=calibration,
        profile=profile,
        geometry=geometry or profile.geometry,
        port=port,
        release_advice=f"To release it: {command}",
    )
