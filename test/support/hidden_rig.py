"""Demonstrations of carrying a cube, by a scripted operator who sees where a rig's hand truly is."""

import itertools
import math
from contextlib import closing

import mujoco
import numpy as np

from simreal_ros.arm.calibration import Calibration
from simreal_ros.arm.geometry import DEFAULT_GEOMETRY, Geometry, Zeros
from simreal_ros.arm.joints import ARM_JOINTS, GRIPPER, HOME
from simreal_ros.arm.kinematics import gripper_pose, solve_ik
from simreal_ros.arm.links import FINGERTIP
from simreal_ros.arm.motion import smoothstep
from simreal_ros.episodes.episode import Episode
from simreal_ros.servo.follower import ServoFollower
from simreal_ros.sysid.geometry import MAKERS_STOPS
from simreal_ros.tasks.jaws import angle_for
from simreal_ros.twin.file import load_twin
from simreal_ros.twin.model import build_spec
from simreal_ros.twin.simulation import Simulation
from support.emulator import CALIBRATION, fresh, threaded_arm

RATE, EDGE = 30, 0.025
AREA = ((0.16, -0.1), (0.28, 0.1))
GOAL = (0.2, -0.15)
MOST_TILT = math.radians(25)
PAN_AXIS = 0.0388


def hidden_geometry(seed, most_degrees=8.0):
    """Every arm joint's zero up to this far from the default, and a table from 30 mm below to 15 mm above."""
    rng = np.random.default_rng(seed)
    zeros = DEFAULT_GEOMETRY.offsets[:GRIPPER] + np.radians(rng.uniform(-most_degrees, most_degrees, 5))
    return Geometry(zeros=Zeros(**dict(zip(ARM_JOINTS, zeros, strict=True))), table=rng.uniform(-0.03, 0.015))


def scene(geometry):
    spec = build_spec(geometry)
    cube = spec.worldbody.add_body(name="cube", pos=(0.25, 0, EDGE / 2))
    cube.add_freejoint(name="cube")
    cube.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=[EDGE / 2] * 3, mass=0.015)
    return spec


def reach_for(x, y, z, tilt, geometry):
    """The hand leans outward by ``tilt``, and its jaws open sideways about the point."""
    bearing = math.atan2(y, x - PAN_AXIS)
    approach = (math.sin(tilt) * math.cos(bearing), math.sin(tilt) * math.sin(bearing), -math.cos(tilt))
    roll, offset = math.pi / 2 - geometry.zeros.wrist_roll, (0, 0, EDGE / 2 + 0.003)
    return solve_ik((x, y, z), seed=HOME, approach=approach, roll=roll, offset=offset, geometry=geometry)


def fingertip_errors(found, truth):
    """Metres, over the task's area: as they are, and after a turn about the base to the true pan."""
    grid = np.random.default_rng(0).uniform((*AREA[0], 0.005, 0), (*AREA[1], 0.06, MOST_TILT), (200, 4))
    poses = np.array([reach_for(*row, truth) for row in grid])
    turned = found.model_copy(
        update={"zeros": found.zeros.model_copy(update={"shoulder_pan": truth.zeros.shoulder_pan})}
    )

    def tips(geometry):
        place, rotation = gripper_pose(poses, geometry)
        return place + rotation @ FINGERTIP

    return [np.linalg.norm(tips(geometry) - tips(truth), axis=1) for geometry in (found, turned)]


def on_emulator(link, truth, episodes, *, seed=0, landings=0.5, folds=False):
    """Demonstrations through the driver's serial path, on an emulator whose time passes only between frames.

    With ``folds`` the arm has the makers' stops, inside a wider calibration, and rests on two of them.
    """
    calibration, rest = CALIBRATION, HOME
    if folds:
        wide = {
            name: joint | {"range_min": 700, "range_max": 3396}
            for name, joint in CALIBRATION.to_dict().items()
            if name in MAKERS_STOPS
        }
        calibration = Calibration.from_dict(CALIBRATION.to_dict() | wide, source="wide")
        rest = np.radians([0, -108, 93, 40, 0, 0]) - truth.offsets
    with (
        threaded_arm(link, spec=scene(truth), calibration=calibration) as emulator,
        closing(ServoFollower(str(link), calibration)) as arm,
    ):
        if folds:
            with emulator.lock:
                for name, stops in MAKERS_STOPS.items():
                    emulator.mechanism.model.joint(name).range = stops - getattr(truth.zeros, name)
        fresh(arm)
        arm.set_torque(True)
        frames = itertools.count(1)

        def cycle(goal):
            arm.write(goal)
            emulator.advance(next(frames) / RATE - emulator.time)
            return fresh(arm).position

        return Operator(cycle, emulator.mechanism.data, truth, landings, rest).demonstrate_all(episodes, seed)


def in_twin(truth, episodes, *, seed=0, landings=0.5):
    """The same in the default twin, which is many times faster."""
    arm = Simulation(load_twin(), scene(truth), geometry=truth)

    def cycle(goal):
        arm.write(goal)
        arm.advance(1 / RATE)
        return arm.read().position

    return Operator(cycle, arm.data, truth, landings).demonstrate_all(episodes, seed)


class Operator:
    """Aims the pinch 10 ± 3 mm above the table, and in ``landings`` of the episodes lands on it first.

    ``cycle(goal)`` sends a goal, lets one frame pass and returns the reading. ``data`` holds the cube.
    """

    def __init__(self, cycle, data, geometry, landings=0.5, rest=HOME):
        self._cycle, self._cube, self._geometry, self._landings = (
            cycle,
            data.joint("cube"),
            geometry,
            landings,
        )
        self._aim, self._positions, self._commands = HOME.copy(), [], []
        self._correction = np.zeros(6)
        self._rest = np.append(rest[:GRIPPER], -0.17)
        self._move(self._rest, 3.0)

    def demonstrate_all(self, episodes, seed):
        rng = np.random.default_rng(seed)
        return [self._demonstrate(index, rng) for index in range(episodes)]

    def _demonstrate(self, index, rng):
        (x, y), tilt = rng.uniform(*AREA), rng.uniform(0, MOST_TILT)
        half = math.atan2(y, x - PAN_AXIS) / 2
        self._cube.qpos, self._cube.qvel = (x, y, EDGE / 2, math.cos(half), 0, 0, math.sin(half)), 0
        self._positions, self._commands = self._positions[-1:], []
        pinch, wide = rng.normal(0.01, 0.003), angle_for(EDGE + 0.02, self._geometry)
        self._go((x, y, 0.05, tilt), wide, 1.0, correct=0.5)
        if rng.random() < self._landings:
            self._go((x, y, rng.uniform(-0.012, -0.002), tilt), wide, 0.7, wait=0.4)
        self._go((x, y, pinch, tilt), wide, 0.5, correct=0.3)
        self._go((x, y, pinch, tilt), angle_for(EDGE, self._geometry) - 0.1, 0.4, wait=0.3)
        jaw, to = self._aim[GRIPPER], rng.normal(GOAL, 0.01)
        self._go((x, y, 0.06, tilt), jaw, 0.5)
        self._go((*to, 0.06, tilt), jaw, 0.7)
        self._go((*to, pinch + rng.uniform(0, 0.004), tilt), jaw, 0.5, correct=0.3)
        self._go((*to, pinch + 0.002, tilt), wide, 0.3)
        self._go((*to, 0.07, tilt), wide, 0.4)
        self._move(self._rest, 1.0, wait=0.5)
        time = np.arange(len(self._commands)) / RATE
        position, command = np.array(self._positions[:-1]), np.array(self._commands)
        return Episode(index=index, time=time, position=position, command_time=time, command=command)

    def _go(self, place, jaw, seconds, **after):
        self._move(np.append(reach_for(*place, self._geometry)[:GRIPPER], jaw), seconds, **after)

    def _move(self, to, seconds, wait=0.0, correct=0.0):
        start, steps = self._aim, round(seconds * RATE)
        for step in range(1, steps + round((wait + correct) * RATE) + 1):
            self._aim = start + (to - start) * smoothstep(min(step / steps, 1.0))
            if correct and step > steps + 3:
                self._correction[:GRIPPER] += 0.15 * (to - self._positions[-1])[:GRIPPER]
                self._correction = self._correction.clip(-0.05, 0.05)
            self._commands.append(self._aim + self._correction)
            self._positions.append(self._cycle(self._commands[-1]))
