"""The one place that says which nodes run with which parameters."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from simreal_ros.arm.cameras import CAMERAS, CameraConfig, format_cameras, format_size
from simreal_ros.errors import InputError
from simreal_ros.graph.options import LOOP_OPTIONS, OPTIONS, GraphOptions
from simreal_ros.graph.process import Process, Stage
from simreal_ros.share import share_path

logger = logging.getLogger(__name__)

_REAL_ONLY = ("usb_port", "top_camera", "wrist_camera")
EMULATOR_START_S = 120.0
"""The first start compiles the emulator's dynamics."""
PAIRED_DURATION_S = 10.0


def plan_graph(
    options: GraphOptions,
    scratch: Path,
    *,
    paired: bool = False,
    cameras: Sequence[str] | None = None,
    command: Sequence[str] = (),
    driven: bool = False,
    blind: bool = False,
) -> list[Process]:
    """The processes of a graph. ``scratch`` is a folder that lasts as long as they do.

    ``cameras`` are the ones to record, if not all. ``command`` is a ``simreal`` command to run on the graph,
    and ``driven`` means that the caller is such a command. That command starts the episodes.
    ``blind`` is for the viewer.
    """
    root = _root(options)
    given = [name for name in _REAL_ONLY if getattr(options, name) not in ("", OPTIONS[name].default)]
    given += [f"the source of {camera.name}" for camera in options.cameras if camera.source]
    if given and options.hardware_type != "real":
        logger.warning(
            "Ignoring %s: hardware_type is %s, which has its own arm and cameras. For yours, make it real.",
            " and ".join(given),
            options.hardware_type,
        )
    if options.hardware_type == "emulated" and not options.calibration:
        options = replace(options, calibration=str(share_path("config", "emulated_calibration.json")))
    if paired:
        return [*_paired(options, root, scratch), *plan_viewer(options, root, paired=True)]
    processes = [*_arm(options, root, scratch), *plan_viewer(options, root, blind=blind)]
    if options.leader_port:
        processes.append(
            _node("leader", root, usb_port=options.leader_port, calibration=options.leader_calibration)
        )
    if options.record:
        auto_start = not (options.policy or command or driven)
        processes.append(_recorder(options, root, cameras, auto_start=auto_start))
    if options.policy:
        processes.append(_policy(options, root, "", episodes=options.episodes, record=bool(options.record)))
    if command:
        flags = ["--attach", f"--namespace={root}", f"--hardware-type={options.hardware_type}"]
        if options.network:
            flags.append("--network")
        processes.append(Process(name=command[0], arguments=(*command, *flags)))
    return processes


def _root(options: GraphOptions) -> str:
    """The graph's namespace, which is not the given one if that is left to an external policy's node."""
    given = join_namespace(options.namespace)
    if not options.policy:
        return given
    from simreal_ros.policies.loading import arm_namespace  # which loads numpy

    return arm_namespace(given, [options.policy])


def join_namespace(*parts: str) -> str:
    return "/" + "/".join(name for part in parts for name in part.split("/") if name)


def _node(
    kind: str, namespace: str, *, name: str = "", stage: Stage = Stage.CLIENT, **parameters: Any
) -> Process:
    return Process(
        name=name or kind, arguments=("node", kind), namespace=namespace, stage=stage, parameters=parameters
    )


def _picked(options: GraphOptions, *names: str) -> dict[str, Any]:
    return {name: getattr(options, name) for name in names}


def _arm(options: GraphOptions, namespace: str, scratch: Path, **backend: Any) -> list[Process]:
    """One backend, with its cameras, tracker, emulator and RViz."""
    backend |= _picked(options, "hardware_type", "calibration", "geometry") | {"auto_enable": options.enables}
    cameras = _cameras(options)
    # A source may hold a password, and the backend publishes this list.
    backend["cameras"] = format_cameras(replace(camera, source="") for camera in cameras.values())
    if options.hardware_type == "mujoco":
        backend |= _picked(options, "twin", "task", "seed", "bench", "lockstep")
        backend |= _picked(options, "use_cameras", "camera_size", "camera_fps")
        others = []
    elif options.hardware_type == "real":
        backend |= _picked(options, "usb_port", "bench")
        others = [
            _camera(options, namespace, camera, source=camera.source, rotation=camera.rotation)
            for camera in cameras.values()
            if camera.source
        ]
        if options.bench and "top" in cameras and _has_object(options):
            others.append(_node("tracker", namespace, **_picked(options, "task", "bench")))
    else:
        link = str(scratch / "emulated-arm")
        backend |= {"usb_port": link, "usb_port_timeout": EMULATOR_START_S}
        others = _virtual_rig(options, namespace, link, list(cameras.values()))
    viewers = [_rviz(namespace)] if options.use_rviz else []
    return [_node("backend", namespace, stage=Stage.ARM, **backend), *others, *viewers]


def _cameras(options: GraphOptions) -> dict[str, CameraConfig]:
    """One arm's cameras, with a warning for each that was named and will give no pictures."""
    if not options.use_cameras:
        return {}
    if options.hardware_type == "emulated" and options.cameras and _has_object(options):
        options = options.with_cameras({"top": None})  # for the tracker
    cameras = options.rig_cameras
    if undrawn := [camera.name for camera in options.cameras if camera.name not in cameras]:
        logger.warning(
            "The twin does not know the view of %s. Give it a bench file with that camera, as `simreal "
            "mirror` writes. The emulated rig takes any camera.",
            ", ".join(undrawn),
        )
    for name, camera in cameras.items():
        if options.hardware_type == "real" and not camera.source:
            logger.warning(
                "The %s camera has no source, so a driver of your own must publish it. Or give %s=SOURCE.",
                *(name, name),
            )
    return cameras


def _has_object(options: GraphOptions) -> bool:
    if not options.task:
        return False
    from simreal_ros.tasks.loading import read_task  # which loads numba

    return read_task(options.task).has_scene


def _virtual_rig(
    options: GraphOptions, namespace: str, link: str, cameras: Sequence[CameraConfig]
) -> list[Process]:
    arguments = ["emulate", f"--link={link}", f"--calibration={options.calibration}"]
    if options.geometry:
        arguments.append(f"--geometry={options.geometry}")
    processes = []
    if options.use_cameras:
        arguments.append("--streams")
        arguments += [f"--camera={CameraConfig(name=one.name, mount=one.mount)}" for one in cameras]
        # Its views are upright already, as a real camera's are after its rotation.
        processes += [_camera(options, namespace, camera, emulator=link) for camera in cameras]
    if _has_object(options):
        arguments += [f"--task={options.task}", f"--seed={options.seed}"]
        processes.append(
            _node("tracker", namespace, emulator=link, **_picked(options, "task", "use_cameras"))
        )
    return [*processes, Process(name="emulator", arguments=tuple(arguments), stage=Stage.EMULATOR)]


def _camera(options: GraphOptions, namespace: str, camera: CameraConfig, **source: Any) -> Process:
    assert camera.size is not None
    return _node(
        "camera",
        namespace,
        name=f"{camera.name}_camera",
        camera=camera.name,
        camera_size=format_size(camera.size),
        camera_fps=camera.fps,
        bench=options.bench,
        **source,
    )


def _policy(options: GraphOptions, root: str, side: str, **parameters: Any) -> Process:
    shared = _picked(options, "policy", "task", "instruction", "seed", "duration", *LOOP_OPTIONS)
    if root != join_namespace(options.namespace):
        shared["node_namespace"] = join_namespace(options.namespace, side)
    return _node("policy", join_namespace(root, side), **shared, **parameters)


def _recorder(
    options: GraphOptions, namespace: str, cameras: Sequence[str] | None, **parameters: Any
) -> Process:
    if cameras is None:
        # top and wrist even where they were not named, since the user's own driver may publish them.
        cameras = list(dict.fromkeys([*CAMERAS, *options.rig_cameras]))
    return _node(
        "recorder",
        namespace,
        name="episode_recorder",
        stage=Stage.RECORDER,
        directory=options.record,
        task=options.instruction,
        cameras=",".join(cameras) if options.use_cameras else "",
        **parameters,
    )


def _paired(options: GraphOptions, root: str, scratch: Path) -> list[Process]:
    if options.hardware_type == "mujoco":
        raise InputError("A paired run sets the twin beside an arm: hardware_type must be real or emulated.")
    if not (options.policy and options.record):
        raise InputError("A paired run needs a policy, such as sweep, and a folder to record into.")
    duration = options.duration or (0.0 if options.task else PAIRED_DURATION_S)
    options = replace(options, duration=duration)
    sim, real = join_namespace(root, "sim"), join_namespace(root, "real")
    shadow = options.mode == "shadow"
    twin = _arm(replace(options, hardware_type="mujoco", auto_enable=True), sim, scratch, shadow=shadow)
    if shadow:
        copied = {"follower/joint_commands": f"{real}/follower/applied_commands"}
        twin[0] = replace(twin[0], remappings=copied)
    return [
        *twin,
        *_arm(options, real, scratch),
        *(
            _policy(options, root, side, on_request=True)
            for side in (["real"] if shadow else ["sim", "real"])
        ),
        _recorder(options, root, None, paired=True),
        _node("pair", root, **_picked(options, "mode", "episodes", "seed", "task")),
    ]


def plan_viewer(
    options: GraphOptions, namespace: str, *, paired: bool = False, blind: bool = False
) -> list[Process]:
    """The viewer, if one was asked for. The graph goes on without it."""
    shown: dict[str, Any] = {"show": options.view, "file": options.view_file, "task": options.task}
    viewer = _node("viewer", namespace, **shown, paired=paired, blind=blind)
    return [replace(viewer, essential=False)] if options.has_viewer else []


def _rviz(namespace: str) -> Process:
    """Each arm keeps its transforms under its own namespace, so that a pair's two do not mix."""
    return Process(
        name="rviz",
        package=("rviz2", "rviz2"),
        arguments=("-d", str(share_path("config", "so101.rviz"))),
        namespace=namespace,
        remappings={"/tf": "tf", "/tf_static": "tf_static"},
        essential=False,
    )
