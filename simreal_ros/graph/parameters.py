"""Every node's ROS parameters: their defaults, their descriptions, and which may change while it runs."""

import difflib
from dataclasses import dataclass, replace
from typing import Any

from simreal_ros.graph.options import LOOP_OPTIONS, OPTIONS


@dataclass(frozen=True)
class Parameter:
    default: Any
    """Its type is the parameter's. None and [] stand for a truth value and a pose that depend on the arm."""
    description: str
    settable: bool = False
    option: str | None = None
    """The launch argument that sets it."""

    @property
    def kind(self) -> type:
        return bool if self.default is None else type(self.default)

    def convert(self, value: Any) -> Any:
        """``value`` as this parameter's type. A whole number will do for a float or a text."""
        kind: Any = self.kind
        if kind is list:
            if not isinstance(value, str | bytes) and hasattr(value, "__iter__"):
                return [Parameter(0.0, "").convert(item) for item in value]
        elif type(value) is kind or (type(value) is int and kind in (float, str)):
            return kind(value)
        expected = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
        raise ValueError(f"should be {expected.get(kind, 'a list of numbers')}, not {value!r}")


def _option(name: str) -> Parameter:
    default = OPTIONS[name].default
    return Parameter("" if default == () else default, OPTIONS[name].metadata["description"], option=name)


def _options(*names: str) -> dict[str, Parameter]:
    return {name: _option(name) for name in names}


_SEED = replace(_option("seed"), settable=True)
_EMULATOR = Parameter("", "the port of the emulator whose cameras to use")

PARAMETERS: dict[str, dict[str, Parameter]] = {
    "backend": {
        **_options("hardware_type", "usb_port", "calibration", "auto_enable", "twin", "geometry", "task"),
        **_options("bench", "lockstep", "use_cameras", "cameras", "camera_size", "camera_fps"),
        "usb_port_timeout": Parameter(0.0, "seconds to wait for the serial port to appear"),
        "publish_tf": Parameter(True, "publish tf and tf_static, where tf2_msgs is installed"),
        "shadow": Parameter(False, "step the twin at the stamps of another arm's commands"),
        "seed": _SEED,
        "rate": Parameter(30.0, "the twin's steps a second in lockstep, from the next reset", settable=True),
        "position": Parameter([], "the six angles at which reset puts the twin", settable=True),
        "target": Parameter([], "the six angles to which follower/move goes", settable=True),
    },
    "policy": {
        **_options("policy", "task", "instruction", "episodes", "duration", *LOOP_OPTIONS),
        "seed": _SEED,
        "record": Parameter(False, "have the recorder write a bag of each episode"),
        "on_request": Parameter(False, "run an episode only when the run service is called"),
        "node_namespace": Parameter("", "where the node of an external policy runs, if not beside the arm"),
    },
    "episode_recorder": {
        "directory": Parameter("recordings", "the folder of the next bag", settable=True, option="record"),
        "task": Parameter(
            "", "the instruction to store, where no policy or command gives one", settable=True
        ),
        "metadata": Parameter("", "a JSON object to store in the bag", settable=True),
        "cameras": Parameter("", "the cameras to record, as in top,wrist"),
        "auto_start": Parameter(False, "record from the arm's first state, with no call"),
        "paired": Parameter(False, "record the arms under sim and real"),
    },
    "camera": {
        "camera": Parameter("top", "its name, which sets its topics"),
        "source": Parameter("0", "an index, a device, a stream URL or a file"),
        "rotation": Parameter(0, "degrees clockwise to turn each frame: 0, 90, 180 or 270"),
        "camera_size": replace(_option("camera_size"), option=None),
        "camera_fps": replace(_option("camera_fps"), option=None),
        "bench": _option("bench"),
        "emulator": _EMULATOR,
    },
    "leader": {
        "usb_port": replace(_option("leader_port"), default=OPTIONS["usb_port"].default),
        "calibration": _option("leader_calibration"),
    },
    "tracker": {**_options("task", "bench", "use_cameras"), "emulator": _EMULATOR},
    "viewer": {
        "show": Parameter(True, "serve the view to a browser on this host"),
        "file": Parameter("", "an .rrd file in which to save the view", option="view_file"),
        "task": _option("task"),
        "paired": Parameter(False, "show the arm under real, and the one under sim as a ghost"),
        "blind": Parameter(False, "show only the present, with no plots and no timeline"),
    },
    "pair": _options("mode", "episodes", "seed", "task"),
}
"""By each node's default name."""


def misspelling(node: str, name: str) -> str | None:
    """A warning if no node has this parameter. One meant for another node may come through ``/**``."""
    known = {each for parameters in PARAMETERS.values() for each in parameters}
    if name in known or name == "use_sim_time" or name.startswith(("qos_overrides.", "start_type_")):
        return None
    nearest = difflib.get_close_matches(name, PARAMETERS.get(node, known), n=1)
    advice = f"Did you mean {nearest[0]!r}?" if nearest else "docs/topics.md lists the parameters."
    return f"The parameter {name!r} is ignored. {advice}"
