"""A twin's servos driving a MuJoCo arm: what the bridge, ``replay`` and panels step."""

import math

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.arm.backend import ArmState
from simreal_ros.arm.calibration import DEFAULT_CALIBRATION, Calibration
from simreal_ros.arm.geometry import Geometry
from simreal_ros.arm.joints import GRIPPER, HOME, JOINTS, FloatArray, JointVector
from simreal_ros.errors import InputError
from simreal_ros.twin import dynamics
from simreal_ros.twin.file import Twin
from simreal_ros.twin.model import build_spec
from simreal_ros.twin.parameters import PARAMETERS, TIMESTEP

PAYLOAD_POSITION = (0.0, 0.0, -0.04)
"""In the gripper body's frame: on the roll axis, about where a wrist camera sits along it."""

# As stiff as MuJoCo allows. With its defaults, a joint that friction should hold creeps under its load.
_STIFF_SOLREF = (2 * TIMESTEP, 1.0)
_STIFF_SOLIMP = (0.9999, 0.9999, 0.001, 0.5, 2.0)
_NO_PAYLOAD_INERTIA = 1e-9

# An unpowered motor has no back-EMF, and recordings of a powered one say little of its gears alone.
# These are Rhoban/bam's measurements of an STS3215.
_LIMP = {
    dynamics.MAX_DUTY: 0.0,
    dynamics.DAMPING: 0.059,
    dynamics.FRICTION: 0.052,
    dynamics.STICTION: 0.0,
    dynamics.LOAD_FRICTION: 0.0,
}


def add_mechanics(spec: mujoco.MjSpec, twin: Twin, limits: ArrayLike) -> None:
    """Give an arm from ``build_spec`` the twin's gearboxes, stops and payload, but no actuators."""
    spec.option.timestep = TIMESTEP
    for name, lower, upper in zip(JOINTS, *np.asarray(limits), strict=True):
        joint = spec.joint(name)
        joint.range = (lower, upper)
        joint.armature = twin.joints[name].armature
        joint.frictionloss = twin.joints[name].friction
        joint.solref_friction = joint.solref_limit = _STIFF_SOLREF
        joint.solimp_friction = joint.solimp_limit = _STIFF_SOLIMP
    if twin.payload > 0:
        add_payload(spec, twin.payload)


def with_jaws_met(stops: FloatArray, geometry: Geometry) -> FloatArray:
    """``stops``, shape (2, 6), with the gripper's no lower than where its fingertips touch."""
    stops = np.array(stops)
    if geometry.revision > 1:
        stops[0, GRIPPER] = min(max(stops[0, GRIPPER], geometry.jaws_meet), stops[1, GRIPPER] - 0.01)
    return stops


def add_payload(spec: mujoco.MjSpec, mass: float) -> None:
    body = spec.body("gripper").add_body(name="payload", pos=PAYLOAD_POSITION)
    body.explicitinertial = True
    body.mass, body.ipos, body.inertia = mass, (0, 0, 0), [_NO_PAYLOAD_INERTIA] * 3


class Simulation:
    """A ``Backend`` whose time passes only in ``advance``. It starts at home, holding.

    ``spec`` is ``build_spec(geometry)`` with anything added; it is copied, not changed. The arm's joints come
    first in ``qpos``, and its motors last in ``ctrl``. ``geometry`` is by default the twin's.
    """

    def __init__(
        self,
        twin: Twin,
        spec: mujoco.MjSpec | None = None,
        *,
        calibration: Calibration = DEFAULT_CALIBRATION,
        geometry: Geometry | None = None,
    ) -> None:
        self.twin, self.settings = twin, twin.settings
        self.calibration, self.geometry = calibration, geometry or twin.geometry_on()
        spec = build_spec(self.geometry) if spec is None else spec.copy()
        add_mechanics(spec, twin, calibration.limits)
        for name in JOINTS:
            spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        self.model = spec.compile()
        self.data = mujoco.MjData(self.model)
        self._addresses = (dynamics.mj_step_address(), self.model._address, self.data._address)
        self._views = (
            self.data.qpos,
            self.data.qvel,
            self.data.qfrc_bias,
            self.data.ctrl[-len(JOINTS) :],
            self.model.dof_frictionloss,
        )
        self._table = np.zeros((dynamics.ROWS, len(JOINTS)))
        self._history = np.zeros((len(JOINTS), dynamics.HISTORY))
        self._end, self._goal, self._position = np.zeros(1), np.zeros((1, 6)), np.zeros((1, 6))
        self._angles, self._speeds = self._position[0], self.data.qvel
        self._encoders = np.array([calibration.step_rad, calibration.zero_tick])
        self.torque_on = True
        self.time = 0.0
        self.set_torque(True)
        self.set_limits(goals=np.array(calibration.limits), stops=np.array(calibration.limits))
        self.restart(HOME)
        # These compile their loops now, rather than in a control cycle.
        self.advance(0.0)
        Simulation.read(self)

    def set_limits(self, *, goals: FloatArray, stops: FloatArray) -> None:
        """Where the firmware clamps goals, and where the joints stop: each is lower and upper, (2, 6)."""
        self._table[[dynamics.LOWEST_GOAL, dynamics.HIGHEST_GOAL]] = goals
        self.model.jnt_range[: len(JOINTS)] = with_jaws_met(stops, self.geometry).T

    def restart(self, position: ArrayLike = HOME, goal: ArrayLike | None = None) -> None:
        """Start again at time zero, at rest, holding ``goal`` or else the position. Torque stays as it is."""
        angles = np.clip(_joint_vector(position), *self.model.jnt_range[: len(JOINTS)].T)
        mujoco.mj_resetData(self.model, self.data)
        self.model.dof_frictionloss[: len(JOINTS)] = self._table[dynamics.FRICTION]
        self.data.qpos[: len(JOINTS)] = self._position[0] = angles
        self.time = 0.0
        self._hold(angles if goal is None else _joint_vector(goal))
        mujoco.mj_forward(self.model, self.data)

    def advance(self, seconds: float) -> None:
        if not 0 <= seconds < math.inf:
            raise InputError(f"A simulation can advance by zero or more seconds, not by {seconds}.")
        self._end[0] = end = self.time + float(seconds)
        self._step(self._end, self._goal, self._position)
        self.time = end

    def play(self, ends: FloatArray, goals: FloatArray) -> FloatArray:
        """``write(goals[i])``, then advance to the time ``ends[i]``, for each i. Returns the angles there."""
        positions = np.empty_like(goals)
        self._step(ends, goals, positions)
        self.time, self._goal[0], self._position[0] = float(ends[-1]), goals[-1], positions[-1]
        return positions

    def read(self) -> ArmState:
        sample = np.empty((3, len(JOINTS)))
        dynamics.read_arm(self._table, self._angles, self._speeds, self._encoders, sample)
        return ArmState(sample[0], sample[1], sample[2])

    def write(self, goal_rad: JointVector) -> None:
        self._goal[0] = goal_rad

    def set_torque(self, on: bool) -> None:
        if on and not self.torque_on:
            self._hold(self._angles)
        self.torque_on = on
        self._table[: len(PARAMETERS)] = self.twin.table()
        self._table[dynamics.MAX_DUTY] = self.twin.max_duty
        if not on:
            for row, value in _LIMP.items():
                self._table[row] = value

    def diagnostics(self) -> dict[str, float | int | str]:
        return {"twin": self.twin.name, "simulated_time": self.time}

    def close(self) -> None:
        """There is no device to release."""

    def _hold(self, goal: JointVector) -> None:
        dynamics.hold(self._table, goal)
        self._goal[0] = goal
        self._history[:] = goal[:, None]

    def _step(self, ends: FloatArray, goals: FloatArray, positions: FloatArray) -> None:
        dynamics.step_arm(
            self._addresses, self._views, self._table, self._history, self.time, ends, goals, positions
        )


def _joint_vector(values: ArrayLike) -> JointVector:
    vector = np.asarray(values, dtype=float)
    if vector.shape != (len(JOINTS),) or not np.isfinite(vector).all():
        raise InputError(f"A position is six finite angles, not {values!r}.")
    return vector
