"""A graph's options, from which both launch arguments and command-line flags are made."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from simreal_ros.arm.cameras import CAMERAS, MAX_CAMERAS, CameraConfig, parse_cameras, parse_size, turned
from simreal_ros.errors import InputError, unknown_choice
from simreal_ros.policies.options import EXECUTIONS, LoopOptions

HARDWARE_TYPES = ("mujoco", "real", "emulated")
MODES = ("closed_loop", "shadow")
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_LOOP = LoopOptions()


def _option(default: Any, kind: type, description: str, choices: tuple[str, ...] = ()) -> Any:
    return field(default=default, metadata={"kind": kind, "description": description, "choices": choices})


@dataclass(frozen=True, kw_only=True)
class GraphOptions:
    hardware_type: str = _option(
        "mujoco", str, "the twin, a physical arm, or the driver on a virtual rig", HARDWARE_TYPES
    )
    usb_port: str = _option("/dev/ttyACM0", str, "the real arm's serial port")
    calibration: str = _option(
        "",
        str,
        "a LeRobot calibration file or id; if not given, a real arm's is found and the twin has its own",
    )
    twin: str = _option("default", str, "a twin file, default or stock")
    geometry: str = _option("", str, "a twin file, default or release, whose zeros and table the arm has")
    namespace: str = _option("", str, "the namespace of every node")
    auto_enable: bool | None = _option(
        None, bool, "switch torque on at the start; true unless the arm is real"
    )
    network: bool = _option(False, bool, "let other hosts see the topics, and so move the arm")
    use_rviz: bool = _option(False, bool, "show the arm in RViz")
    view: bool = _option(False, bool, "show the arm, its cameras and its angles in a browser")
    view_file: str = _option("", str, "an .rrd file in which to save that view, with or without showing it")

    use_cameras: bool = _option(True, bool, "publish and record the cameras")
    cameras: tuple[CameraConfig, ...] = _option(
        (), tuple, "cameras by your own names, as in 'front=0 side=2,size=480x640,rotation=90'"
    )
    top_camera: str = _option("", str, "the real top camera: an index, a device, a stream URL or a file")
    wrist_camera: str = _option("", str, "the real wrist camera")
    camera_size: str = _option("640x480", str, "width x height of a camera with no size of its own")
    camera_fps: float = _option(30.0, float, "frames a second of a camera with no fps of its own")
    bench: str = _option("", str, "a bench file: the cameras' calibration and the scene's looks")

    policy: str = _option(
        "",
        str,
        "a checkpoint, a built-in name, module:Class, ws://host:port, a YAML or a ROS node",
    )
    execution: str = _option(_LOOP.execution, str, "ask for a chunk after the last, or during it", EXECUTIONS)
    horizon: int = _option(0, int, "steps of each chunk to use; 0 is all")
    prefetch: float = _option(_LOOP.prefetch, float, "async asks again when this share of a chunk is left")
    blend: float = _option(_LOOP.blend, float, "seconds over which async fades into the next chunk")
    deadline: float = _option(0.0, float, "seconds that a call may take; 0 is the default")
    latency: float = _option(_LOOP.latency, float, "seconds for which each answer is kept back")
    task: str = _option("", str, "a task's name or file, which sets the scene and the instruction")
    instruction: str = _option("", str, "what the policy is told, if not the task's instruction")
    seed: int = _option(0, int, "the first episode's seed")
    episodes: int = _option(1, int, "how many episodes to run")
    duration: float = _option(
        0.0, float, "seconds an episode; 0 is the task's time limit, or else the default"
    )
    record: str = _option("", str, "a folder to record into, one bag an episode")
    lockstep: bool = _option(False, bool, "step the twin once a command, so that a run repeats bit for bit")
    mode: str = _option(
        "closed_loop", str, "one policy on each backend, or the twin copying the arm's commands", MODES
    )

    leader_port: str = _option("", str, "the leader arm's serial port")
    leader_calibration: str = _option("", str, "the leader's LeRobot calibration: a file or its id")

    def __post_init__(self) -> None:
        for option in fields(self):
            choices, value = option.metadata["choices"], getattr(self, option.name)
            if choices and value not in choices:
                raise unknown_choice(option.name, value, choices)
        if not re.fullmatch(r"/?([A-Za-z_]\w*/?)*", self.namespace, re.ASCII):
            raise InputError(f"namespace {self.namespace!r} is no ROS name. Use letters, digits, _ and /.")
        if self.lockstep and self.hardware_type != "mujoco":
            raise InputError("Only the twin runs in lockstep: an arm cannot wait. Use hardware_type mujoco.")
        for name, least in (("episodes", 1), ("duration", 0), ("seed", 0), ("camera_fps", 1)):
            if not least <= getattr(self, name) < math.inf:
                raise InputError(f"{name} must be {least} or more, not {getattr(self, name)}.")
        parse_size(self.camera_size)
        self._check_cameras()
        loop_options({name: getattr(self, name) for name in LOOP_OPTIONS})

    def _check_cameras(self) -> None:
        cameras = self._named_cameras()
        names = [camera.name for camera in cameras]
        if len(names) > MAX_CAMERAS:
            raise InputError(f"A rig has at most {MAX_CAMERAS} cameras, not {len(names)}.")
        if twice := [name for name in names if names.count(name) > 1]:
            raise InputError(f"Two cameras are named {twice[0]}. Give each a name of its own.")
        devices = [f"/dev/video{one.source}" if one.source.isdecimal() else one.source for one in cameras]
        if shared := [path for path in devices if path.startswith("/dev/") and devices.count(path) > 1]:
            raise InputError(f"Two cameras cannot share {shared[0]}. `ls /dev/v4l/by-id` lists the devices.")

    def _named_cameras(self) -> list[CameraConfig]:
        sources = {"top": self.top_camera, "wrist": self.wrist_camera}
        flagged = [CameraConfig(name=name, source=source) for name, source in sources.items() if source]
        return [*self.cameras, *flagged]

    @property
    def rig_cameras(self) -> dict[str, CameraConfig]:
        """The cameras that this rig has, by name, each with its size and rate.

        A real rig has those that were named. So has the emulated one, or else ``top`` and ``wrist``. The twin
        has those two, and its bench file's.
        """
        named = {camera.name: camera for camera in self._named_cameras()}
        if self.hardware_type == "mujoco" or (self.hardware_type == "emulated" and not self.cameras):
            drawn = {name: CameraConfig(name=name) for name in CAMERAS} | self._bench_cameras()
            named = {
                name: replace(given := named.get(name, camera), size=given.size or camera.size)
                for name, camera in drawn.items()
            }
        return {name: self._completed(camera) for name, camera in named.items()}

    def _bench_cameras(self) -> dict[str, CameraConfig]:
        """Those that the twin draws, at their own sizes unless ``camera_size`` was changed."""
        path = Path(self.bench).expanduser()
        if self.hardware_type != "mujoco" or not path.is_file():
            return {}
        from simreal_ros.vision.bench_file import read_bench_file  # which loads OpenCV

        bench = read_bench_file(path)
        own_sizes = self.camera_size == OPTIONS["camera_size"].default
        return {
            name: CameraConfig(name=name, mount=camera.mount, size=camera.size if own_sizes else None)
            for name, camera in bench.cameras.items()
            if bench.version > 1
        }

    def _completed(self, camera: CameraConfig) -> CameraConfig:
        size = camera.size or turned(parse_size(self.camera_size), camera.rotation)
        return replace(camera, size=size, fps=camera.fps or self.camera_fps)

    def with_cameras(self, sizes: Mapping[str, tuple[int, int] | None]) -> "GraphOptions":
        """These options for the cameras that a dataset or a policy has, given with their sizes where known.

        A camera takes its size from ``sizes`` unless it has its own. A virtual rig gains the cameras that it
        lacks. A real one cannot, since only the user knows their sources.
        """
        named = {camera.name: camera for camera in self._named_cameras()}
        for name, size in sizes.items():
            if name in named or self.hardware_type != "real":
                camera = named.get(name, CameraConfig(name=name))
                named[name] = replace(camera, size=camera.size or size)
        return replace(self, cameras=tuple(named.values()), top_camera="", wrist_camera="")

    @property
    def has_viewer(self) -> bool:
        return self.view or bool(self.view_file)

    @property
    def enables(self) -> bool:
        return self.hardware_type != "real" if self.auto_enable is None else self.auto_enable


@dataclass(frozen=True, kw_only=True)
class RigOptions:
    """How a program that drives the arm itself gets its graph."""

    graph: GraphOptions
    attach: bool = False
    """Join the graph that already runs in the namespace, rather than start one."""
    yes: bool = False
    """Move a real arm without asking first."""
    blind: bool = False
    """Keep out of the viewer whatever could tell one policy from another."""


OPTIONS = {option.name: option for option in fields(GraphOptions)}

ARM_OPTIONS = ("hardware_type", "usb_port", "calibration", "twin", "namespace", "auto_enable", "network")
CAMERA_OPTIONS = ("cameras", "top_camera", "wrist_camera", "camera_size", "camera_fps", "bench")
_POLICY = ("policy", "task", "instruction", "seed", "episodes", "duration")
LOOP_OPTIONS = ("execution", "horizon", "prefetch", "blend", "deadline", "latency")
LEADER_OPTIONS = ("leader_port", "leader_calibration")
VIEW_OPTIONS = ("view", "view_file")
RIG_OPTIONS = (*ARM_OPTIONS, *CAMERA_OPTIONS)
BRINGUP_OPTIONS = (
    *RIG_OPTIONS,
    "use_cameras",
    "use_rviz",
    *_POLICY,
    "record",
    "lockstep",
    "geometry",
    *LEADER_OPTIONS,
    *VIEW_OPTIONS,
)
AB_OPTIONS = (*RIG_OPTIONS, "use_cameras", "use_rviz", *_POLICY, "record", "mode", *VIEW_OPTIONS)
AB_DEFAULTS = {"hardware_type": "emulated", "policy": "sweep", "record": "recordings"}


def parse_option(name: str, text: str) -> Any:
    """An option's value from its text. Empty text is the default."""
    option = OPTIONS[name]
    kind = option.metadata["kind"]
    if not text:
        return option.default
    if name == "cameras":
        return parse_cameras(text)
    try:
        return _BOOLEANS[text.lower()] if kind is bool else kind(text)
    except (KeyError, ValueError):
        expected = {bool: "true or false", int: "a whole number", float: "a number"}[kind]
        raise InputError(f"{name} should be {expected}, not {text!r}.") from None


def loop_options(values: Mapping[str, Any]) -> LoopOptions:
    """ROS parameters cannot be None, so 0 stands for it."""
    return LoopOptions(
        **{**values, "horizon": values["horizon"] or None, "deadline": values["deadline"] or None}
    )
