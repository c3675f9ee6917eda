"""The servo law, and the compiled loops that step it.

They share a file because numba's cache notices a change only in the file of the function that it compiled.
The law works on *lanes*: the six joints of an arm, or many guesses at one joint's parameters.
"""

import ctypes
import math
from functools import cache
from typing import Any

import mujoco
import numba
from llvmlite import ir
from numba.extending import intrinsic

from simreal_ros.arm.joints import TICK_RAD, FloatArray
from simreal_ros.twin.parameters import PARAMETERS, RANGES

TIMESTEP = 0.002
HISTORY = 128
"""Steps of past goals that are kept, which bounds the delay."""
assert RANGES["delay"].highest < (HISTORY - 2) * TIMESTEP

# Rows of a parameter table, which has one column for each lane.
ROWS = (*PARAMETERS, "max_duty", "lower", "upper")
(
    DELAY, MAX_VELOCITY, MAX_ACCELERATION, OFFSET, DEAD_BAND, KP, KD, START_TORQUE, MAX_TORQUE, DAMPING,
    FRICTION, MOTOR_FRICTION, LOAD_FRICTION, ARMATURE, MAX_DUTY, LOWER, UPPER,
) = range(len(ROWS))  # fmt: skip

# Rows of a state table.
STATE_ROWS = 6
RAMP, RAMP_VELOCITY, ERROR, DUTY, GOAL, MEAN_GOAL = range(STATE_ROWS)

_inlined = numba.njit(inline="always", error_model="numpy")
_compiled = numba.njit(cache=True, nogil=True, error_model="numpy")


@_inlined
def _clip(value: float, bound: float) -> float:
    return min(max(value, -bound), bound)


@_inlined
def _servo(
    table: FloatArray, state: FloatArray, lane: int, goal: float, angle: float, speed: float, load: float
) -> tuple[float, float]:
    """Advance one servo by a step. Returns its torque, and the most that dry friction can resist."""
    distance = min(max(goal, table[LOWER, lane]), table[UPPER, lane]) - state[RAMP, lane]
    change = table[MAX_ACCELERATION, lane] * TIMESTEP
    # The fastest speed from which whole steps of braking still stop on the goal.
    stoppable = math.sqrt(2 * change * abs(distance) / TIMESTEP + change * change / 4) - change / 2
    wanted = _clip(distance / TIMESTEP, min(stoppable, table[MAX_VELOCITY, lane]))
    state[RAMP_VELOCITY, lane] += _clip(wanted - state[RAMP_VELOCITY, lane], change)
    state[RAMP, lane] += state[RAMP_VELOCITY, lane] * TIMESTEP

    error = state[RAMP, lane] + table[OFFSET, lane] - angle
    error -= _clip(error, table[DEAD_BAND, lane])
    drive = (
        table[KP, lane] * error
        + table[KD, lane] * (state[RAMP_VELOCITY, lane] - speed)
        + table[START_TORQUE, lane] * _clip(error / TICK_RAD, 1.0)
    )
    drive = _clip(drive, table[MAX_TORQUE, lane] * table[MAX_DUTY, lane])
    state[DUTY, lane] = drive / table[MAX_TORQUE, lane]
    torque = drive - table[DAMPING, lane] * speed
    friction = (
        table[FRICTION, lane]
        + table[MOTOR_FRICTION, lane] * abs(torque)
        + table[LOAD_FRICTION, lane] * abs(load)
    )
    return torque, friction


@_inlined
def _delayed(history: FloatArray, step: int, delay: float) -> float:
    """The mean goal over one step, ``delay`` ago. ``history`` is a ring of such means."""
    whole = int(delay / TIMESTEP)
    newer, older = history[(step - whole) % HISTORY], history[(step - whole - 1) % HISTORY]
    return newer + (older - newer) * (delay / TIMESTEP - whole)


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
    state: FloatArray,
    history: FloatArray,
    now: float,
    ends: FloatArray,
    goals: FloatArray,
    positions: FloatArray,
) -> None:
    """Hold ``goals[i]`` until the time ``ends[i]``, and write the angles there to ``positions[i]``.

    Times need not fall on steps. A goal counts for the share of a step that it was in force, and a position
    between steps is extrapolated.
    """
    qpos, qvel, bias, ctrl, frictionloss = views
    step = _whole_steps(now)
    for event in range(len(ends)):
        for joint in range(6):
            rest_of_step = min(step + 1 - now / TIMESTEP, 1.0)
            state[MEAN_GOAL, joint] += (goals[event, joint] - state[GOAL, joint]) * rest_of_step
            state[GOAL, joint] = goals[event, joint]
        now = ends[event]
        while step < _whole_steps(now):
            for joint in range(6):
                history[joint, step % HISTORY] = state[MEAN_GOAL, joint]
                state[MEAN_GOAL, joint] = state[GOAL, joint]
                goal = _delayed(history[joint], step, table[DELAY, joint])
                ctrl[joint], frictionloss[joint] = _servo(
                    table, state, joint, goal, qpos[joint], qvel[joint], bias[joint]
                )
            _call(addresses[0], addresses[1], addresses[2])
            step += 1
        for joint in range(6):
            positions[event, joint] = qpos[joint] + qvel[joint] * (now - step * TIMESTEP)
