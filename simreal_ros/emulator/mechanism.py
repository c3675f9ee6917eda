"""The arm that the virtual servos move: links under gravity, gearbox friction and mechanical stops."""

from collections.abc import Sequence

import mujoco
import numpy as np

from simreal_ros.arm.calibration import Calibration
from simreal_ros.arm.joints import FOLDED, JOINTS, TICK_RAD, JointVector
from simreal_ros.emulator import motor
from simreal_ros.emulator.firmware import VirtualServo

STEP_SECONDS = 0.002

_COUNT = len(JOINTS)
_WRIST_FLEX = JOINTS.index("wrist_flex")
_SEIZED_RAD = 0.002


class Mechanism:
    """The MuJoCo arm, with its stops and encoder offsets taken from the calibration."""

    def __init__(self, spec: mujoco.MjSpec, calibration: Calibration) -> None:
        self.model = model = spec.compile()
        self.data = mujoco.MjData(model)
        self.held: JointVector | None = None
        """The pose in which a hand holds the arm."""
        self._stops = np.column_stack(calibration.limits)
        model.opt.timestep = STEP_SECONDS
        model.jnt_range[:_COUNT] = self._stops
        model.jnt_solref[:_COUNT] = (2 * STEP_SECONDS, 1)
        model.dof_armature[:_COUNT] = motor.ARMATURE
        model.dof_damping[:_COUNT] = motor.VISCOUS
        model.dof_frictionloss[:_COUNT] = motor.COULOMB
        # By default MuJoCo's dry friction creeps, and a gearbox does not.
        model.dof_solref[:_COUNT] = (2 * STEP_SECONDS, 1)
        model.dof_solimp[:_COUNT, :2] = 0.9999
        mujoco.mj_setConst(model, self.data)
        self.position, self._speed = self.data.qpos[:_COUNT], self.data.qvel[:_COUNT]
        self._torque = self.data.qfrc_applied[:_COUNT]
        self._fold()
        zero = calibration.to_ticks(np.zeros(_COUNT))
        self._zero = (zero + [joint.homing_offset for joint in calibration.joints]).tolist()
        self._direction = np.sign(calibration.to_ticks(np.ones(_COUNT)) - zero).tolist()

    def _fold(self) -> None:
        """Lay the arm on its stops, with the wrist turned up until the fingers are out of the table."""
        model, data, table = self.model, self.data, self.model.geom("table").id
        self.position[:] = np.clip(FOLDED, *self._stops.T)
        arm = model.body_rootid[model.geom_bodyid] == model.body("base").id
        while self.position[_WRIST_FLEX] > self._stops[_WRIST_FLEX, 0]:
            mujoco.mj_kinematics(model, data)
            mujoco.mj_collision(model, data)
            if not any(table in pair and arm[pair].any() for pair in data.contact.geom):
                return
            self.position[_WRIST_FLEX] -= 0.005

    def step(self, servos: Sequence[VirtualServo]) -> None:
        if self.held is not None:
            self.position[:], self._speed[:] = self.held, 0.0
        self._torque[:] = [
            sign * servo.step(zero + sign * angle / TICK_RAD, sign * speed, STEP_SECONDS)
            for servo, zero, sign, angle, speed in zip(
                servos, self._zero, self._direction, self.position.tolist(), self._speed.tolist(), strict=True
            )
        ]
        if self.held is None:
            mujoco.mj_step(self.model, self.data)
        else:
            self.data.time += STEP_SECONDS

    def block(self, joint: int, angle: float | None) -> None:
        """Put something hard in a joint's way at an angle, or with None seize the joint where it is."""
        here = self.position[joint]
        if angle is None:
            self.model.jnt_range[joint] = (here - _SEIZED_RAD, here + _SEIZED_RAD)
        else:
            self.model.jnt_range[joint, int(angle > here)] = angle

    def unblock(self, joint: int) -> None:
        self.model.jnt_range[joint] = self._stops[joint]
