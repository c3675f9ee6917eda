"""Recordings of twins whose parameters are known."""

import numpy as np

from simreal_ros import tables
from simreal_ros.arm import units as conversions
from simreal_ros.arm.calibration import DEFAULT_CALIBRATION
from simreal_ros.arm.joints import HOME, JOINTS
from simreal_ros.episodes.episode import Episode
from simreal_ros.episodes.source import load_source
from simreal_ros.sysid.excitation import RATE, plan_excitation
from simreal_ros.twin.file import Twin, load_twin
from simreal_ros.twin.parameters import PARAMETERS
from simreal_ros.twin.simulation import Simulation


def changed(twin=None, *, times=None, **values):
    """A twin with parameters set to ``values`` or multiplied by ``times``: for all joints, or for each."""
    twin = twin or load_twin("default")
    table = twin.table()
    for name, factor in (times or {}).items():
        table[PARAMETERS.index(name)] *= factor
    payload = values.pop("payload", twin.payload)
    for name, value in values.items():
        table[PARAMETERS.index(name)] = value
    return Twin(joints=twin.joints, settings=twin.settings, payload=payload).with_table(table)


def weak_arm():
    """Far from the default twin, as on a 5 V supply behind a slow host."""
    strength = np.array([0.55, 0.6, 0.5, 0.6, 0.55, 0.55])
    factors = {"kp": strength, "max_torque": 0.7, "start_torque": 0.5, "kd": 0.5, "friction": 0.6}
    return changed(
        times=factors, delay=[0.05, 0.055, 0.045, 0.05, 0.06, 0.05], max_acceleration=25, payload=0
    )


def excitation(seconds=20, seed=0, rate=RATE):
    goals = plan_excitation(HOME, DEFAULT_CALIBRATION, duration=seconds, seed=seed)
    return goals[(np.arange(int(len(goals) / RATE * rate)) * RATE / rate).astype(int)]


def record(twin, goals, rate=RATE, index=0):
    """Step the twin as the bridge does: read, then write, then advance."""
    simulation = Simulation(twin)
    simulation.restart(goals[0])
    positions = []
    for goal in goals:
        positions.append(simulation.read().position)
        simulation.write(goal)
        simulation.advance(1 / rate)
    time = np.arange(len(goals)) / rate
    return Episode(index=index, time=time, position=np.array(positions), command_time=time, command=goals)


def write_csv(path, *episodes, units="radians"):
    header = ["episode", "time", *(f"{name}.{kind}" for kind in ("cmd", "pos") for name in JOINTS)]
    blocks = [
        np.column_stack([e.time, *(conversions.from_radians(x, units) for x in (e.command, e.position))])
        for e in episodes
    ]
    rows = [[e.index, *row] for e, block in zip(episodes, blocks, strict=True) for row in block.tolist()]
    tables.write_table(path, header, rows)
    return path


def as_source(path, *episodes):
    return load_source(write_csv(path, *episodes), units="radians")
