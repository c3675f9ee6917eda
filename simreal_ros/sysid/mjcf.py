"""Exporting a twin as plain MJCF for any MuJoCo program, and measuring what that loses."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import mujoco
import numpy as np

from simreal_ros.arm.calibration import DEFAULT_CALIBRATION
from simreal_ros.arm.joints import HOME, JOINTS, FloatArray
from simreal_ros.episodes.episode import Episode
from simreal_ros.policies.builtin.sweep import Sweep
from simreal_ros.policies.protocol import Observation
from simreal_ros.sysid.fidelity import PredictionErrors
from simreal_ros.sysid.fit import estimate
from simreal_ros.sysid.posterior import NAMES
from simreal_ros.sysid.replay import Schedule, play
from simreal_ros.sysid.rollouts import Example, LinkLoads
from simreal_ros.sysid.samples import Samples, command_at, interpolate
from simreal_ros.twin.file import Twin, load_twin
from simreal_ros.twin.model import build_spec
from simreal_ros.twin.parameters import PARAMETERS, TIMESTEP
from simreal_ros.twin.simulation import add_mechanics, with_jaws_met

INEXPRESSIBLE = {
    "max_velocity": "the goal's speed limit",
    "max_acceleration": "the goal's acceleration limit",
    "dead_band": "the dead band",
    "start_torque": "the start torque",
    "stiction": "stiction",
    "load_friction": "friction that grows with load",
}
REFITTED = ("delay", "damping", "friction")
"""Fitted again, to compensate for the terms that MJCF lacks."""

_SWEEP_SECONDS, _SWEEP_RATE = 40, 30


@dataclass(frozen=True)
class MjcfExport:
    xml: str
    lost: list[str]
    cost: float
    """The arm joints' mean error against the twin, in radians, on a held-out sweep."""


def export_mjcf(twin: Twin) -> MjcfExport:
    plain = twin.table()
    rows = [PARAMETERS.index(name) for name in INEXPRESSIBLE]
    plain[rows] = load_twin("stock").table()[rows]
    lost = [INEXPRESSIBLE[PARAMETERS[row]] for row in rows if np.any(plain[row] != twin.table()[row])]
    nearest = twin.with_table(plain)
    if lost:
        # Without the ramp, the derivative term sees only steps. It becomes part of the damping.
        plain[PARAMETERS.index("kd")] = 0
        lost.append("the derivative term's response to a moving goal")
        sweep = _sweep(twin, seed=0)
        example = Example(
            Samples.of(sweep),
            np.array(DEFAULT_CALIBRATION.limits),
            LinkLoads(twin.geometry_on()).along(sweep),
        )
        fixed = {*NAMES, "stops", "geometry"} - set(REFITTED)
        nearest = estimate([example], twin.with_table(plain), fixed=fixed).model_copy(
            update={"stops": twin.stops}
        )
    xml = _spec(nearest, twin).to_xml()
    sweep = _sweep(twin, seed=1)
    cost = PredictionErrors.of([sweep], replay_mjcf(xml, [sweep])).arm_error
    return MjcfExport(_note(twin, lost, cost) + xml, lost, cost)


def _spec(nearest: Twin, twin: Twin) -> mujoco.MjSpec:
    limits = np.array((twin.likely_calibration or DEFAULT_CALIBRATION).limits)
    for name, stops in twin.stops.items():
        for side, stop in enumerate((stops.lower, stops.upper)):
            if stop is not None:
                limits[side, JOINTS.index(name)] = stop
    spec = build_spec(geometry := twin.geometry_on())
    add_mechanics(spec, nearest, with_jaws_met(limits, geometry))
    for name, duty in zip(JOINTS, twin.max_duty, strict=True):
        servo = nearest.joints[name]
        spec.joint(name).damping[0] = servo.damping
        actuator = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        actuator.set_to_position(kp=servo.kp, kv=servo.kd)
        actuator.forcerange = (-servo.max_torque * duty, servo.max_torque * duty)
        if servo.delay > 0:
            actuator.delay, actuator.nsample = servo.delay, math.ceil(servo.delay / TIMESTEP) + 2
    spec.add_key(name="home", qpos=HOME, ctrl=HOME)
    return spec


def describe_losses(lost: list[str], cost: float) -> Iterator[str]:
    """How the export differs from the twin. The file's header says this, and so does the command."""
    if lost:
        yield f"MJCF cannot express: {'; '.join(lost)}."
        yield f"To make up for them, these were fitted again: {', '.join(REFITTED)}."
    yield f"The cost: a mean error of {np.degrees(cost):.2f} degrees against the twin, on a joint sweep."
    yield "Its table is solid. To replay recordings, which often dip below it, remove the geom 'table'."


def _note(twin: Twin, lost: list[str], cost: float) -> str:
    lines = [f"An SO-101 twin from simreal_ros, digest {twin.digest}. Controls are goal angles in radians."]
    lines += describe_losses(lost, cost)
    if twin.emulated:
        lines.append("The twin is of an emulated arm.")
    return "<!-- " + "\n     ".join(lines) + " -->\n"


def _sweep(twin: Twin, seed: int) -> Episode:
    """The twin's response to the built-in ``sweep`` policy."""
    policy, time = Sweep(), np.arange(_SWEEP_SECONDS * _SWEEP_RATE) / _SWEEP_RATE
    policy.reset(seed)
    command = np.array([policy.act(Observation(time=now, position=HOME)) for now in time])
    blank = Episode(
        index=0, time=time, position=np.tile(HOME, (len(time), 1)), command_time=time, command=command
    )
    [position] = play(twin, [Schedule.of(blank, np.array(DEFAULT_CALIBRATION.limits), {})])
    return replace(blank, position=position)


def replay_mjcf(xml: str, episodes: Sequence[Episode]) -> list[FloatArray]:
    """Predict as ``replay`` does, but with the exported model in plain MuJoCo."""
    model = mujoco.MjModel.from_xml_string(xml)
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT
    data = mujoco.MjData(model)
    predictions = []
    for episode in episodes:
        times = np.arange(episode.time[0], episode.time[-1] + TIMESTEP, TIMESTEP)
        mujoco.mj_resetData(model, data)
        data.qpos[:] = data.ctrl[:] = episode.position[0]
        # This fills the delay lines, which begin at zero.
        for _ in range(int(model.actuator_history[:, 0].max())):
            mujoco.mj_step(model, data)
            data.qpos[:], data.qvel[:] = episode.position[0], 0
        angles = np.empty((len(times), len(JOINTS)))
        for row, goal in enumerate(command_at(episode, times + TIMESTEP / 2)):
            angles[row], data.ctrl[:] = data.qpos, goal
            mujoco.mj_step(model, data)
        predictions.append(interpolate(episode.time, times, angles))
    return predictions
