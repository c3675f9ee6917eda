"""Our fit beside SIMPLER's annealer and ``mujoco.sysid``, on the same data in one run.

Each fits the right arm's episodes 0-4 of ``two-arm-desk`` once, and is replayed open loop on 40-49. Five
episodes keep the slower two within minutes. Times are processor seconds, after compiling.

- Ours starts from a twin of the left arm alone, since the default twin has seen these episodes.
- The annealer is ``--method anneal``. It borrows our fast rollouts and our stops: through MuJoCo, its 6,000
  replays would take many times longer.
- ``mujoco.sysid`` runs its own rollouts and optimiser on the exported MJCF, for each joint's kp, damping,
  friction and armature. It starts from the same left-arm twin, and is given that twin's mean delay.
"""

import contextlib
import dataclasses
import io
import time
from collections.abc import Callable
from typing import Any, TypeVar

import mujoco
import numpy as np
from mujoco import sysid

from benchmarks.desk import ABSENT, FOLDER, HELD_OUT, compare, desk, figures, pooled_twin
from benchmarks.rows import Row
from simreal_ros.arm.joints import JOINTS
from simreal_ros.episodes.episode import Episode
from simreal_ros.sysid import anneal, fit
from simreal_ros.sysid.fidelity import PredictionErrors
from simreal_ros.sysid.mjcf import export_mjcf, replay_mjcf
from simreal_ros.sysid.samples import command_at
from simreal_ros.twin.parameters import TIMESTEP

ResultT = TypeVar("ResultT")
_RANGES = {"kp": (1, 100), "damping": (0.05, 5), "frictionloss": (0.001, 1), "armature": (0.002, 0.2)}


def _timed(work: Callable[[], ResultT]) -> tuple[ResultT, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def _parameter(spec: mujoco.MjSpec, joint: str, name: str) -> Any:
    def modify(spec: mujoco.MjSpec, parameter: Any) -> None:
        value = parameter.value[0]
        if name == "kp":
            spec.actuator(joint).set_to_position(kp=value, kv=0)
        elif name == "damping":
            spec.joint(joint).damping[0] = value
        else:
            setattr(spec.joint(joint), name, value)

    now = spec.actuator(joint).gainprm if name == "kp" else getattr(spec.joint(joint), name)
    lowest, highest = _RANGES[name]
    nominal = np.clip(np.ravel(now)[0], 1.5 * lowest, highest / 1.5)
    return sysid.Parameter(f"{joint}_{name}", nominal, lowest, highest, modifier=modify)


def _mujoco_sysid(spec: mujoco.MjSpec, episodes: list[Episode], iterations: int) -> str:
    model, states, controls, readings = spec.compile(), [], [], []
    for episode in episodes:
        steps = np.arange(0, episode.time[-1] + TIMESTEP, TIMESTEP)
        states.append(sysid.create_initial_state(model, episode.position[0], np.zeros(6), np.zeros(0)))
        controls.append(sysid.TimeSeries(steps, command_at(episode, steps)))
        readings.append(sysid.TimeSeries.from_names(episode.time, episode.position, model))
    names = [str(episode.index) for episode in episodes]
    residual = sysid.build_residual_fn(
        models_sequences=[sysid.ModelSequences("desk", spec, names, states, controls, readings)]
    )
    start = sysid.ParameterDict()
    for joint in JOINTS:
        for name in _RANGES:
            start.add(_parameter(spec, joint, name))
    with contextlib.redirect_stdout(io.StringIO()):
        found, _ = sysid.optimize(start, residual, verbose=False, max_iters=iterations, x_scale="jac")
    for parameter in found.values():
        parameter.apply_modifier(spec)
    return spec.to_xml()


def _undelayed(xml: str) -> tuple[mujoco.MjSpec, float]:
    """With sensors, and with its delay taken out, which is applied to the commands instead."""
    spec = mujoco.MjSpec.from_string(xml)
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT
    delay = float(np.mean([actuator.delay for actuator in spec.actuators]))
    for actuator in spec.actuators:
        actuator.delay = actuator.nsample = 0
        kind, joint = mujoco.mjtSensor.mjSENS_JOINTPOS, mujoco.mjtObj.mjOBJ_JOINT
        spec.add_sensor(name=actuator.name, type=kind, objtype=joint, objname=actuator.name)
    return spec, delay


def run(quick: bool = False) -> list[Row]:
    if not FOLDER.is_dir():
        return [Row("Our fit beside two others", ABSENT)]
    chosen = "0" if quick else "0-4"
    source, test = desk("right", chosen), desk("right", "40" if quick else HELD_OUT)
    prior = pooled_twin([desk("left", "0" if quick else "0-9")])
    # That fit left the geometry alone, so its kernels have yet to be compiled.
    fit.estimate(fit.prepare([desk("left", "0")])[0], prior)
    ours, seconds = _timed(lambda: fit.estimate(fit.prepare([source])[0], prior))
    steps = 20 if quick else anneal.STEPS
    annealed, annealing = _timed(lambda: fit.annealed(fit.prepare([source])[0], prior, steps=steps))
    mine, theirs = compare(ours, test), compare(annealed, test)
    errors, times = mine.arm_error / theirs.arm_error, seconds / annealing
    rows = [
        Row(f"Ours, fitted on episodes {chosen}", f"{figures(mine)} in {seconds:.1f} s"),
        Row("SIMPLER's annealer", f"{figures(theirs)} in {annealing:.0f} s"),
        Row("Our error over the annealer's", f"{errors:.2f}", "≤ 0.5", errors <= 0.5),
        Row("Our time over the annealer's", f"{times:.3f}", "≤ 0.1", times <= 0.1),
    ]
    # Without its own dependencies, the package imports as an empty one.
    if not hasattr(sysid, "ModelSequences"):
        return [*rows, Row("mujoco.sysid", "not run: install mujoco[sysid]")]
    spec, delay = _undelayed(export_mjcf(prior).xml)
    late, late_test = (
        [dataclasses.replace(episode, command_time=episode.command_time + delay) for episode in part.episodes]
        for part in (source, test)
    )
    xml, spent = _timed(lambda: _mujoco_sysid(spec, late, 1 if quick else 8))
    scored = PredictionErrors.of(test.episodes, replay_mjcf(xml, late_test))
    return [*rows, Row("mujoco.sysid, 8 iterations", f"{figures(scored)} in {spent:.0f} s")]
