"""The servo model, and the compiled loops that step it.

They share a file because numba's cache notices a change only in the file of the function that it compiled.
The model runs on vector lanes: an arm's six joints, or many candidate parameter sets for one joint.
"""

import ctypes
import math
from functools import cache
from typing import Any

import mujoco
import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numpy.typing import NDArray

from simreal_ros.arm.joints import TICK_RAD, FloatArray
from simreal_ros.twin.parameters import PARAMETERS, TIMESTEP

HISTORY = 128
"""Steps of the ramp that are kept: more than the longest delay."""
LANES = 16
"""How many joints ``step_joints`` runs at once. Being fixed lets the compiler use vector instructions."""
STICTION_SPEED = 0.1
"""Radians a second at which half of the stiction is left."""

# A table has one column for each lane. Its rows are the parameters, the limits, and then the state.
ROWS = len(PARAMETERS) + 17
(
    DELAY, MAX_VELOCITY, MAX_ACCELERATION, DEAD_BAND, KP, KD, START_TORQUE, MAX_TORQUE, DAMPING, FRICTION,
    STICTION, LOAD_FRICTION, ARMATURE,
    MAX_DUTY, LOWEST_GOAL, HIGHEST_GOAL, LOWER_STOP, UPPER_STOP,
    GOAL, MEAN_GOAL, RAMP, TARGET, RAMP_VELOCITY, TARGET_VELOCITY, DRIVE,
    ANGLE, SPEED, WEIGHT, LOAD, COMPLIANCE,
) = range(ROWS)  # fmt: skip

_inlined = numba.njit(forceinline=True, error_model="numpy")
_compiled = numba.njit(cache=True, nogil=True, error_model="numpy")


@_inlined
def _clip(value: float, bound: float) -> float:
    return min(max(value, -bound), bound)


@_inlined
def _send(table: FloatArray, lane: int, goal: float, step: int, now: float) -> None:
    """Replace the goal. The new one counts for what is left of this step."""
    table[MEAN_GOAL, lane] += (goal - table[GOAL, lane]) * min(step + 1 - now / TIMESTEP, 1.0)
    table[GOAL, lane] = goal


@_inlined
def _ramp(table: FloatArray, lane: int) -> None:
    """Approach the goal within the limits of speed and acceleration."""
    goal = min(max(table[MEAN_GOAL, lane], table[LOWEST_GOAL, lane]), table[HIGHEST_GOAL, lane])
    table[MEAN_GOAL, lane] = table[GOAL, lane]
    arriving = (goal - table[RAMP, lane]) * (1 / TIMESTEP)
    change = table[MAX_ACCELERATION, lane] * TIMESTEP
    # The fastest speed from which whole steps of braking still stop on the goal.
    stoppable = math.sqrt(2 * change * abs(arriving) + change * change / 4) - change / 2
    wanted = _clip(arriving, min(stoppable, table[MAX_VELOCITY, lane]))
    table[RAMP_VELOCITY, lane] += _clip(wanted - table[RAMP_VELOCITY, lane], change)
    table[RAMP, lane] += table[RAMP_VELOCITY, lane] * TIMESTEP


@_inlined
def _delay(table: FloatArray, history: FloatArray, lane: int, step: int) -> None:
    """Set the target to the delayed ramp. Delaying the goal would be the same, but only by whole steps."""
    history[lane, step % HISTORY] = table[RAMP, lane]
    steps = table[DELAY, lane] * (1 / TIMESTEP)
    whole = int(steps)
    newer, older = history[lane, (step - whole) % HISTORY], history[lane, (step - whole - 1) % HISTORY]
    target = newer + (older - newer) * (steps - whole)
    table[TARGET_VELOCITY, lane] = (target - table[TARGET, lane]) * (1 / TIMESTEP)
    table[TARGET, lane] = target


@_inlined
def _servo(table: FloatArray, lane: int) -> tuple[float, float]:
    """The torque toward the target, and the most that dry friction can resist."""
    speed = table[SPEED, lane]
    error = table[TARGET, lane] - table[ANGLE, lane]
    error -= _clip(error, table[DEAD_BAND, lane])
    drive = (
        table[KP, lane] * error
        + table[KD, lane] * (table[TARGET_VELOCITY, lane] - speed)
        + table[START_TORQUE, lane] * _clip(error * (1 / TICK_RAD), 1.0)
    )
    table[DRIVE, lane] = _clip(drive, table[MAX_TORQUE, lane] * table[MAX_DUTY, lane])
    torque = table[DRIVE, lane] - table[DAMPING, lane] * speed
    friction = (
        table[FRICTION, lane]
        + table[STICTION, lane] * STICTION_SPEED**2 / (STICTION_SPEED**2 + speed * speed)
        + table[LOAD_FRICTION, lane] * abs(table[WEIGHT, lane])
    )
    return torque, friction


@_inlined
def _whole_steps(time: float) -> int:
    return int(time / TIMESTEP + 1e-6)


@cache
def mj_step_address() -> int:
    # The bindings link against the library, wherever it was installed, so its symbols are found there.
    function = ctypes.CDLL(mujoco._functions.__file__).mj_step
    return ctypes.cast(function, ctypes.c_void_p).value or 0


@intrinsic
def _call(_typing: Any, function: Any, model: Any, data: Any) -> Any:
    """Call ``void function(model*, data*)`` by address. A ctypes function would keep numba from caching."""

    def generate(context: Any, builder: Any, _signature: Any, addresses: Any) -> Any:
        pointer = ir.IntType(8).as_pointer()
        target = builder.inttoptr(addresses[0], ir.FunctionType(ir.VoidType(), [pointer] * 2).as_pointer())
        builder.call(target, [builder.inttoptr(address, pointer) for address in addresses[1:]])
        return context.get_dummy_value()

    return numba.void(function, model, data), generate


@_compiled
def step_arm(
    addresses: tuple[int, int, int],
    views: tuple[FloatArray, FloatArray, FloatArray, FloatArray, FloatArray],
    table: FloatArray,
    history: FloatArray,
    now: float,
    ends: FloatArray,
    goals: FloatArray,
    angles: FloatArray,
) -> None:
    """Step the whole arm in MuJoCo: hold ``goals[i]`` until ``ends[i]``, and write ``angles[i]`` there.

    Times need not fall on steps: an angle between two steps is extrapolated from the earlier one.
    """
    qpos, qvel, bias, ctrl, frictionloss = views
    step = _whole_steps(now)
    for event in range(len(ends)):
        for joint in range(6):
            _send(table, joint, goals[event, joint], step, now)
        now = ends[event]
        while step < _whole_steps(now):
            for joint in range(6):
                _ramp(table, joint)
                _delay(table, history, joint, step)
                table[ANGLE, joint], table[SPEED, joint] = qpos[joint], qvel[joint]
                table[WEIGHT, joint] = bias[joint]
                ctrl[joint], frictionloss[joint] = _servo(table, joint)
            _call(addresses[0], addresses[1], addresses[2])  # type: ignore[call-arg]
            step += 1
        for joint in range(6):
            angles[event, joint] = qpos[joint] + qvel[joint] * (now - step * TIMESTEP)


@_compiled
def read_arm(
    table: FloatArray, angles: FloatArray, speeds: FloatArray, encoders: FloatArray, sample: FloatArray
) -> None:
    """Fill the rows of ``sample`` with the position, as ``Calibration.quantise`` gives it, speed and load.

    The rows of ``encoders`` are each joint's radians a tick, and its tick at zero.
    """
    for joint in range(6):
        step, zero = encoders[0, joint], encoders[1, joint]
        sample[0, joint] = (np.rint(angles[joint] / step + zero) - zero) * step
        sample[1, joint] = speeds[joint]
        sample[2, joint] = table[DRIVE, joint] / table[MAX_TORQUE, joint]


@_inlined
def _move(table: FloatArray, lane: int) -> None:
    """What ``mj_step`` does for a lone hinge with stiff friction and stops."""
    torque, friction = _servo(table, lane)
    speed = table[SPEED, lane] + (torque - table[LOAD, lane]) * table[COMPLIANCE, lane]
    speed -= _clip(speed, friction * table[COMPLIANCE, lane])
    angle = min(max(table[ANGLE, lane] + speed * TIMESTEP, table[LOWER_STOP, lane]), table[UPPER_STOP, lane])
    table[SPEED, lane] = (angle - table[ANGLE, lane]) * (1 / TIMESTEP)
    table[ANGLE, lane] = angle


@_compiled
def step_joints(
    start: FloatArray,
    joints: NDArray[np.int64],
    payloads: FloatArray,
    ends: FloatArray,
    goals: FloatArray,
    loads: FloatArray,
    angles: FloatArray,
) -> None:
    """As ``step_arm`` from time zero, but each lane is a lone joint under loads that are known beforehand.

    ``loads[i, joint]`` has shape (2, 3): the weight, whole load and inertia that the joint meets until
    ``ends[i]``, for the bare arm and for each kilogram of payload.
    """
    table = np.empty((ROWS, LANES))
    history = np.empty((LANES, HISTORY))
    for lane in range(LANES):
        for row in range(ROWS):
            table[row, lane] = start[row, lane]
        for step in range(HISTORY):
            history[lane, step] = start[RAMP, lane]
    # Loops of a constant length would be unrolled, and then not vectorised.
    lanes, step, now = len(joints), 0, 0.0
    for event in range(len(ends)):
        for lane in range(lanes):
            joint, mass = joints[lane], payloads[lane]
            _send(table, lane, goals[event, joint], step, now)
            table[WEIGHT, lane] = loads[event, joint, 0, 0] + mass * loads[event, joint, 1, 0]
            table[LOAD, lane] = loads[event, joint, 0, 1] + mass * loads[event, joint, 1, 1]
            inertia = loads[event, joint, 0, 2] + mass * loads[event, joint, 1, 2]
            table[COMPLIANCE, lane] = TIMESTEP / (table[ARMATURE, lane] + inertia)
        now = ends[event]
        while step < _whole_steps(now):
            for lane in range(lanes):
                _ramp(table, lane)
            for lane in range(lanes):
                _delay(table, history, lane, step)
            for lane in range(lanes):
                _move(table, lane)
            step += 1
        for lane in range(lanes):
            angles[event, lane] = table[ANGLE, lane] + table[SPEED, lane] * (now - step * TIMESTEP)


def hold(table: FloatArray, goal: FloatArray) -> None:
    """Put the servos in the steady state for this goal."""
    table[GOAL:] = 0
    table[[GOAL, MEAN_GOAL, RAMP, TARGET]] = goal
